"""One module for each command. It parses, calls one function, and prints."""
