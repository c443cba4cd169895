"""JAX sets LAPACK up while lowering. A loaded executable skips lowering, and would segfault."""

import contextlib
import functools
import importlib.machinery
import logging
import os
import sys
from collections.abc import Collection, Iterator
from typing import Any

from jaxdepot.runtimes.jax import jax_private

log = logging.getLogger("jaxdepot")

_KERNELS = "scipy.linalg.cython_blas", "scipy.linalg.cython_lapack"


def prepare(custom_calls: Collection[str]) -> None:
    """Set up the kernels that a program's custom calls need."""
    is_hybrid = any("hybrid_" in name for name in custom_calls)  # a GPU's, which run on the host
    if is_hybrid or any(name.startswith(("lapack_", "blas_")) for name in custom_calls):
        _initialize()
    if is_hybrid:
        jax_private.initialize_hybrid_kernels()


@functools.cache
def _initialize() -> None:
    with _kernels_alone():
        jax_private.initialize_lapack()


@contextlib.contextmanager
def _kernels_alone() -> Iterator[None]:
    """Lend jaxlib the two modules that it needs, without importing all of `scipy.linalg`.

    They are taken out of `sys.modules` again, so that a later import of the package is whole.
    Until then, Python's own locks hold back any thread that imports it or them.
    """
    with contextlib.ExitStack() as stack:
        try:
            if "scipy.linalg" not in sys.modules:
                import scipy

                bootstrap: Any = importlib.import_module("importlib._bootstrap")
                stack.enter_context(bootstrap._ModuleLockManager("scipy.linalg"))
                folders = [os.path.join(folder, "linalg") for folder in scipy.__path__]
                for name in () if "scipy.linalg" in sys.modules else _KERNELS:
                    bootstrap._load(importlib.machinery.PathFinder.find_spec(name, folders))
                    stack.callback(_take_back, name)
        except Exception as error:  # noqa: BLE001 - only a shortcut: jaxlib then imports the package
            log.debug("importing all of scipy.linalg, as its kernels do not load alone: %r", error)
            stack.close()
        yield


def _take_back(name: str) -> None:
    if "scipy.linalg" not in sys.modules:
        sys.modules.pop(name, None)
