"""Stored artifacts hold hashes of static data, so the same data must always give the same ones."""

import dataclasses
import enum
import functools
import json
from pathlib import Path

import jax
import numpy as np
import pytest

import jaxdepot
from jaxdepot.arguments import static_data
from jaxdepot.source.canonical import CanonicalProgram
from jaxdepot.source.fingerprint.identity import exact_fingerprint, identify


class Mode(enum.Enum):
    HOVER = 1


@dataclasses.dataclass(frozen=True)
class Gains:
    p: float = 2.0
    mode: Mode = Mode.HOVER


@jax.tree_util.register_dataclass
@dataclasses.dataclass
class State:
    position: object
    gains: Gains = dataclasses.field(default=Gains(), metadata={"static": True})


def cost(x):
    return x * x


VALUES = {
    "literals": (1, 1.0, True, "a", b"a", None, (-0.0, float("nan"))),
    "containers": ([1], {"b": 1, "a": 2}, frozenset({1, 2})),
    "arrays": (np.arange(3, dtype=np.int32), np.float32(2), np.dtype("float32")),
    "dataclass": Gains(),
    "own function": cost,
    "jax functions": (jax.nn.relu, jax.numpy.tanh),
    "partial": functools.partial(cost, 2),
}
FROZEN = json.loads(Path(__file__).with_name("digests.json").read_text())


def signature_of(value):
    program = jaxdepot.Program("p", print, (State(np.ones(2, "f")), value), static_argnums=1)
    return identify(CanonicalProgram.of(program)).signature


@pytest.mark.parametrize("name", VALUES)
def test_hashes_are_those_that_were_released(name):
    value = VALUES[name]
    found = exact_fingerprint(value), signature_of(value), static_data.digest(value)
    assert list(found) == FROZEN[name]
