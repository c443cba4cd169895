"""Publishing: from a `Program` to a signed artifact in the registry.

`push` takes programs through the steps: `build` compiles each for a `build_target`, `verify` checks
it in a fresh process, and `upload` signs and sends it. `x86` builds for another CPU than this one.
`build_native` adds a shared library, which `native` compiles.
"""
