import importlib.util

import pytest

from jaxdepot.publish.native import why_unavailable

if why_unavailable() or not importlib.util.find_spec("ziglang"):
    collect_ignore_glob = ["test_*.py"]


@pytest.fixture(scope="session", autouse=True)
def _lasting_toolchain_cache(pytestconfig):
    """Compile Eigen once for the checkout, and not once for each run."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ZIG_GLOBAL_CACHE_DIR", str(pytestconfig.cache.mkdir("zig")))
        yield
