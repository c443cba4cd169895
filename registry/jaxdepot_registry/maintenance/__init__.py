"""`jaxdepot gc` and `jaxdepot fsck`, each done in bounded steps that a cursor links.

`collection` runs the phases of a gc in order: those of `pruning` remove old rows, and those of
`sweeping` delete the bytes that no row and no push needs. `fsck` hashes the stored blobs again, and
marks the damaged ones.
"""
