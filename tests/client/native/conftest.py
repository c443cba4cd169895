import jax

from jaxdepot.publish.native import JAX_VERSIONS

if jax.__version__ not in JAX_VERSIONS:
    collect_ignore_glob = ["test_*.py"]
