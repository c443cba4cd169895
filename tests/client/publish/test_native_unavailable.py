"""Where native builds cannot be made, a push says so before it traces."""

import jax
import pytest

import jaxdepot
from jaxdepot.publish import native


def test_another_jax_is_refused_by_its_version(world, program, monkeypatch):
    monkeypatch.setattr(native, "JAX_VERSIONS", ("0.1.0",))
    with pytest.raises(jaxdepot.BuildError, match=f"need jax 0.1.0, and this is {jax.__version__}"):
        world.push(program, native=True)
