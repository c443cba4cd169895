"""The jaxdepot registry: a SQL index of compiled JAX programs over a blob store.

`serve` opens the `resources` and runs the `app`. A request passes through `http` to a route in
`rest` or `web`, which calls one function of a feature: `catalog`, `releases`, `fleet`, `access` or
`maintenance`. Features keep rows in the `database`, and bytes in `storage`.
"""
