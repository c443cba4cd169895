"""Arguments and results as plain data, over NumPy.

A build's `interface` describes its parameters as `trees` of `arrays`, with hashes of their
`static_data`. `checks` compares a call with it, and names the leaf that differs.
"""
