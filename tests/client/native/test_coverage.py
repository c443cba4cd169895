"""Each kind of operation gives what `jax.jit` gives, or is refused by name."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from jaxdepot.errors import BuildError
from jaxdepot.runtimes.native.library import Library
from tests.client.native import programs
from tests.client.native.building import IS_THOROUGH, assert_like_jit, image_of
from tests.client.native.programs import normal

# The others are the same code in either precision. `make test-native` runs them in both.
OWN_FLOAT64 = programs.products, programs.transforms, programs.solvers, programs.factorizations


def pytest_generate_tests(metafunc):
    if "make" in metafunc.fixturenames:
        wide = programs.ALL if IS_THOROUGH else () if metafunc.config.option.brief else OWN_FLOAT64
        cases = [(make, "float32") for make in programs.ALL] + [(make, "float64") for make in wide]
        metafunc.parametrize(("make", "dtype"), cases)


def test_results_are_those_of_jit(make, dtype):
    with jax.enable_x64(dtype == "float64"):
        assert_like_jit(*make(dtype))


def test_linear_algebra_fails_with_the_nans_of_jit():
    def fn(a):
        diagonals = a[0].at[0].set(0), a[1], a[2].at[-1].set(0)
        results = {
            "cholesky": jnp.linalg.cholesky(a),
            "solve": jnp.linalg.solve(a, a[0] + 1),
            "tridiagonal": lax.linalg.tridiagonal_solve(*diagonals, a + 1),
            "qr": jnp.linalg.qr(a)[0],
            "svd": jnp.linalg.svdvals(a),
            "eigh": jnp.linalg.eigvalsh(a),
        }
        return jax.tree.map(lambda x: jnp.isfinite(x).all(), results), results["cholesky"]

    identity = np.eye(4, dtype=np.float32)
    unknown = identity + np.float32(np.nan)
    assert_like_jit(fn, (identity,), (-identity,), (0 * identity,), (unknown,))


@pytest.mark.parametrize(("dtype", "scale"), [("float32", 1e25), ("float64", 1e200)])
def test_factorizations_keep_their_accuracy_at_extreme_scales(dtype, scale):
    def fn(a):
        return jnp.linalg.qr(a), jnp.linalg.svdvals(a), jnp.linalg.eigvalsh(a)

    (a,) = normal(dtype, (5, 5))
    with jax.enable_x64(dtype == "float64"):
        assert_like_jit(fn, (a * scale,), (a / scale,))


def test_qr_has_the_signs_of_jit_and_is_accurate_in_each_column():
    def fn(a):
        q, r = jnp.linalg.qr(a)
        return q, list(r.T)

    (a,) = normal("float32", (3, 3))
    graded = [a * np.float32(scales) for scales in ([1e10, 1e-10, 1], [1e-25, 1e30, 1e-25])]
    negative_zero = -np.float32([[0, 1, 2], [3, 4, 5], [6, 7, 9]])
    nearly_triangular = np.triu(a) + np.tril(a, -1) * 1e-25
    later_zero = -np.float32([[3, 0, 1], [4, 0, 2], [0, 5, 7]])
    cases = *graded, negative_zero, later_zero, np.triu(a), nearly_triangular
    assert_like_jit(fn, *((x,) for x in cases))


def test_sines_are_within_one_ulp_at_every_magnitude():
    bits = np.random.default_rng(0).integers(0, 2**32, 200_000, np.uint32)
    x = bits.view(np.float32)
    x = np.concatenate([x[~(np.abs(x) < 1e-37)], np.arange(99, dtype="f4") * np.float32(np.pi / 2)])
    library = Library(image_of(lambda x: (jnp.sin(x), jnp.cos(x), jnp.tan(x)), x))
    allowed = 1 if jax.__version__ == "0.10.2" else 4  # later versions bring their own
    with np.errstate(invalid="ignore"):
        for got, exact in zip(library.call(x), (np.sin, np.cos, np.tan), strict=True):
            np.testing.assert_array_max_ulp(got, exact(x.astype("f8")).astype("f4"), allowed)


def test_constants_keep_every_bit():
    words = np.uint32([0x7F800001, 0xFFC00123, 0xFF800000, 0x80000000, 0x3DCCCCCD, 0x00000001])
    scalars = [*words.view("f4"), np.float16(0.1), np.float16(-np.inf), np.complex64(0.1 - 2j)]
    tables = [words.view(dtype) for dtype in ("f4", "f2", "c8", "u2", "i1")] + [words > 1]

    def fn(keep):
        chosen = [jnp.where(keep, value, jnp.ones_like(value)) for value in scalars]
        return chosen, [jnp.asarray(table)[keep.cumsum()] for table in tables]

    keep = np.arange(40) % 7 == 1
    got, wanted = Library(image_of(fn, keep)).call(keep), jax.tree.leaves(jax.jit(fn)(keep))
    assert [a.tobytes().hex() for a in got] == [np.asarray(a).tobytes().hex() for a in wanted]


def test_denormals_are_zero_and_the_callers_mode_comes_back():
    tiny, denormal = np.float32(1e-20), np.float32(1e-40)
    library = Library(image_of(lambda x, y: (x * x > 0, y * 1e30), tiny, denormal))
    assert library.call(tiny, denormal) == (False, 0)
    assert tiny * tiny > 0


def test_a_program_too_long_to_inline_still_runs():
    leaves = [np.float32([i, 1]) for i in range(1600)]
    assert_like_jit(lambda leaves: [leaf + 1 for leaf in leaves], (leaves,))


def printing(a):
    jax.debug.print("{}", a)
    return a


@pytest.mark.parametrize(
    ("fn", "named"),
    [
        (jnp.linalg.eigvals, r"eig \(lapack_sgeev_ffi\)"),
        (lambda a: jnp.linalg.inv(a * 1j), "complex matrices"),
        (lambda a: jax.scipy.linalg.qr(a, pivoting=True), "qr with pivoting"),
        (lambda a: a.astype(jnp.bfloat16), "bfloat16"),
        (lambda a: a.astype(jnp.int4), "s4"),
        (lambda a: jax.pure_callback(np.sin, a, a), "callback"),
        (printing, "callback"),
    ],
)
def test_anything_else_is_refused_by_name(fn, named):
    with pytest.raises(BuildError, match=f"program has no native build: it uses .*{named}"):
        image_of(fn, np.eye(4, dtype=np.float32))
