"""Lowering a program as `jax.jit` does.

`trace` hoists its large `constants` and applies `pack_lowering`. `mutation` and `unsupported`
refuse what could not run or be stored.
"""
