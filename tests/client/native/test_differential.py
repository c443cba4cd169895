"""Generated programs give what `jax.jit` gives. `make test-native` runs many more seeds."""

import os

import pytest

from tests.client.native.building import assert_like_jit
from tests.client.native.generator import generate


@pytest.mark.parametrize("seed", range(int(os.environ.get("NATIVE_SEEDS", 4))))
def test_a_generated_program_gives_what_jit_gives(seed):
    fn, args = generate(seed)
    others = tuple(-arg[::-1] for arg in args)  # which take other branches
    assert_like_jit(fn, args, others, tolerance=4000)
