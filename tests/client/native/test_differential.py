"""Generated programs give what `jax.jit` gives. `make test-native` runs many more seeds."""

import jax
import pytest

from jaxdepot.errors import BuildError
from tests.client.native.building import IS_THOROUGH, assert_like_jit
from tests.client.native.generator import generate


@pytest.mark.parametrize("seed", range(200 if IS_THOROUGH else 4))
def test_a_generated_program_gives_what_jit_gives(seed):
    fn, args = generate(seed)
    others = tuple(-arg[::-1] for arg in args)  # which take other branches
    try:
        assert_like_jit(fn, args, others, tolerance=4000)
    except BuildError:
        # A refusal is right only for what XLA cannot run either, such as an FFT in some layouts.
        with pytest.raises(jax.errors.JaxRuntimeError):
            jax.block_until_ready(jax.jit(fn)(*args))
