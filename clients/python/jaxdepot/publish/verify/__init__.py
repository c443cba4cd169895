"""Checking a build in a fresh process before its upload: its `results`, and its `lookup_key`."""
