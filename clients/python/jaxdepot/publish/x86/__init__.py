"""Building for other x86 CPUs: `restrict_isa` compiles, and `isa_scan` sees what is used."""
