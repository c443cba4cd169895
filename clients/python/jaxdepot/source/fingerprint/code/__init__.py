"""A function's own code: what its `bytecode` reads, and the hash of its `syntax`."""
