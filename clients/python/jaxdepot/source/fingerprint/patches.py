"""The user's functions that have been put in place of JAX's or NumPy's own.

JAX counts by version alone, so a patch that only JAX calls would go unseen on a robot. Only the
numerical modules are searched: a patch to the tracer or the compiler, as tools make to count
compiles, leaves the program as it is.
"""

import sys
import types
from collections.abc import Iterator, Mapping
from typing import Any

import jax

from jaxdepot.source.fingerprint.code_origin import Origin, Origins, namespace_of

_AREAS = "numpy", "lax", "nn", "random", "scipy", "image", "ops"
_PREFIXES = tuple(f"{root}.{area}" for root in ("jax", "jax._src") for area in _AREAS)
_OTHERS = "math", "numpy", "numpy.linalg"


def patches(origins: Origins) -> list[tuple[str, Any]]:
    """Return each patch with the name that it took, in the same order in every process."""
    modules = [m for m in list(sys.modules) if m[:4] == "jax." and m.startswith(_PREFIXES)]
    places = {name: namespace_of(name) for name in (*modules, *_OTHERS)}
    places["jax.core.Tracer"] = vars(jax.core.Tracer)
    stock = {id(namespace) for namespace in places.values()}
    return sorted(
        (f"{place}.{name}", function)
        for place, namespace in places.items()
        for name, function in _users_functions(namespace, stock, origins)
    )


def _users_functions(
    namespace: Mapping[str, Any], stock: set[int], origins: Origins
) -> Iterator[tuple[str, Any]]:
    """Yield the user's functions in a namespace. `stock` has the ids of others' globals."""
    function = types.FunctionType
    values = list(namespace.values())
    for value in [v for v in values if type(v) is function and id(v.__globals__) not in stock]:
        if origins.of(value) is not Origin.USER:
            stock.add(id(value.__globals__))
        elif "__file__" in value.__globals__ or value.__globals__.get("__name__") == "__main__":
            yield next(name for name in namespace if namespace[name] is value), value
