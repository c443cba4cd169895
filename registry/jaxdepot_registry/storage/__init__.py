"""Stored bytes, in an S3 bucket or in a folder.

`store` defines the interface and the objects' keys, and `s3` and `folder` implement it. A push's
bytes arrive under a staging key or through the registry. Either way they become a blob only through
`verified.VerifiedWriter`.
"""
