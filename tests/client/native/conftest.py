import jax

from jaxdepot.publish.native import JAX_VERSIONS

if jax.__version__ not in JAX_VERSIONS:
    collect_ignore_glob = ["test_*.py"]


def pytest_ignore_collect(collection_path, config):
    """The rest does not depend on what XLA writes, so one version of jax is enough for it."""
    is_about_xla = collection_path.name in ("test_coverage.py", "test_differential.py")
    return True if config.option.brief and not is_about_xla else None
