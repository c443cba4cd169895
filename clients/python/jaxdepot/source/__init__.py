"""All that needs the user's function. A boot by name imports none of it.

A program in `canonical` form gets its lookup key from `fingerprint`, and `libraries` says whether
this process meets a build's requirements. On a push or a miss, `tracing` lowers it under the
`audit`, and `bundle` puts the compiled result into blobs.
"""
