"""The robot's disk.

`cache` joins each `store` of artifacts with the `metadata` that the registry gave, the `quarantine`
and the `spool` of reports. `eviction` holds it to its size, and `files` makes each write atomic.
"""
