"""Hashing a program without tracing it.

`identity` walks a `graph` of all that the function reaches. `values` describes each object, and
`code` each function's text. `code_origin` tells the user's code from a library's, and `impurity`
lists what leads outside the program. What cannot be described is a doubt, and is never left out.
"""
