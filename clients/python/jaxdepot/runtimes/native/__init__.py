"""Running native builds, with NumPy and no jax.

A native build is stored as an `image.Image`: a shared library with its large constants cut out.
Once the image and the constants are verified, they are joined again. `library.Library` does that
in sealed memory and calls the result from Python. `export.write_library` does it on disk, beside
a header for C and C++. Both ways run the same bytes.

`runtime` offers this to the loader, and `dispatch` puts trees and their checks around a library.
"""
