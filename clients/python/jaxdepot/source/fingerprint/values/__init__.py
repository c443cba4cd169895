"""Describing values for the hash. `objects` tells their kinds apart, and calls the others."""
