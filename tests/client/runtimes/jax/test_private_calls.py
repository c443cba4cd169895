"""If a new jax breaks one of the private calls, the robot still boots and is still right."""

import inspect
import re
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxdepot
from jaxdepot.runtimes.jax import jax_private, lapack
from tests.support.probe import agree
from tests.support.world import World

CALLS = [
    name for name, value in vars(jax_private).items() if inspect.isfunction(inspect.unwrap(value))
]
TABLE = np.arange(100_000, dtype=np.float32)


@jax.jit
def fn(a, key, scale):
    return jnp.linalg.cholesky(a) * scale + jax.random.uniform(key), jnp.asarray(TABLE)[7]


def program():
    args = np.eye(4, dtype=np.float32), jax.random.key(0), 2.0
    return jaxdepot.Program("private-calls", fn, args)


@pytest.fixture(scope="module")
def world(depot, signing_key, tmp_path_factory):
    world = World(depot, signing_key, tmp_path_factory.mktemp("private"), "private-calls")
    world.push(program())
    return world


@pytest.mark.parametrize("name", CALLS)
def test_robot_boots_when_a_private_call_breaks(world, name, monkeypatch, tmp_path):
    def broken(*args, **kwargs):
        raise AttributeError("jax moved it")

    args = program().args
    expected = fn(*args)
    lapack._initialize.cache_clear()
    monkeypatch.setattr(jax_private, name, broken)
    for number, settings in enumerate([{}, {"url": ""}]):
        client = world.client(cache_dir=tmp_path / str(number), **settings)
        executable = client.load(program())
        for call in executable, executable, jaxdepot.jit(fn, client=client):
            agree(call(*args), expected)
        agree(executable.bind(args[0])(*args[1:]), expected)
        if not settings and executable.report.source == "compiled":
            assert "jax moved it" in executable.report.reason


def test_private_names_are_used_in_one_module_alone():
    package = Path(jaxdepot.__file__).parent
    private = re.compile(r"^\s*(from|import) (jax\._src|jaxlib\S* import _|jaxlib\S*\._)", re.M)
    users = [path.name for path in package.rglob("*.py") if private.search(path.read_text())]
    assert users == ["jax_private.py"]
