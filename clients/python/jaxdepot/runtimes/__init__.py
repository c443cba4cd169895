"""Runtimes run compiled code. `protocol` says what the loader asks of one, and finds it by name."""
