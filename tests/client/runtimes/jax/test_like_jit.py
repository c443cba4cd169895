"""Whatever `jax.jit` accepts, `load` runs. What cannot be pushed is refused with a remedy."""

import dataclasses
import functools

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxdepot
from tests.support.probe import agree

X = np.arange(4, dtype=np.float32)
KEY_KINDS = ["threefry2x32", "rbg", "unsafe_rbg"]
KEY_KINDS += ["philox2x32", "philox4x32", "threefry4x32"] * (jax.__version_info__ >= (0, 10, 2))
DTYPES = ["bool", "int4", "uint4", "uint16", "float8_e4m3fn", "bfloat16", "complex64"]

needs_refs = pytest.mark.skipif(not hasattr(jax, "new_ref"), reason="this jax has no Refs")


def each_way(world, program):
    """Push a program, and yield it as loaded by function, by name, and with no registry."""
    pushed = world.push(program)
    assert (pushed.warnings, pushed.advice) == ((), ())
    yield world.client().load(program, allow_compile=False)
    yield world.client().load(f"{world.name}@1", args=program.args, allow_compile=False)
    yield world.client(url="", cache_dir=world.folder / "alone").load(program)


@pytest.mark.parametrize("pack", [False, True])
def test_every_dtype_and_kind_of_key_goes_in_and_comes_out(world, pack):
    def fn(keys, arrays, tangent):
        return (
            [jax.random.wrap_key_data(jax.random.key_data(k) + 1, impl=n) for n, k in keys.items()],
            arrays,
            tangent,
        )

    keys = {kind: jax.random.key(1, impl=kind) for kind in KEY_KINDS}
    args = keys, [X.astype(dtype) for dtype in DTYPES], np.zeros(2, jax.dtypes.float0)
    expected = jax.jit(fn)(*args)
    for executable in each_way(world, jaxdepot.Program(world.name, fn, args, pack=pack)):
        assert executable.report.warmed
        got = executable(*args)
        agree(got[:2], expected[:2])
        assert (got[2].dtype, got[2].shape) == (expected[2].dtype, expected[2].shape)


@eqx.filter_jit
def act(model, x, steps, mode):
    y = sum(model(x + step) for step in range(steps))
    return -y if mode == "down" else y, mode, steps


def test_filter_jit_takes_a_model_and_other_static_leaves(world):
    model = eqx.nn.Sequential([eqx.nn.Linear(4, 2, key=jax.random.key(0)), eqx.nn.Lambda(jnp.tanh)])
    program = jaxdepot.Program(world.name, act, (model, X, 2, "down"))
    expected = act(*program.args)[0]
    world.push(program)
    for what in program, f"{world.name}@1":
        executable = world.client().load(what, allow_compile=False)
        for got in executable(*program.args), executable.bind(model, X)(2, "down"):
            assert got[1:] == ("down", 2)
            np.testing.assert_allclose(got[0], expected, rtol=1e-6)
        for others in (3, "down"), (2.0, "down"), (2, "up"):
            with pytest.raises(jaxdepot.SignatureError):
                executable(model, X, *others)
    assert executable(*executable.example_args()[0])[1] == "down"


@dataclasses.dataclass(unsafe_hash=True)
class Tuning:
    gain: float


@eqx.filter_jit
def control(tuning, x):
    return tuning.gain * x, tuning


def test_static_leaf_that_was_changed_in_place_is_refused(world):
    tuning = Tuning(2.0)
    for executable in each_way(world, jaxdepot.Program(world.name, control, (tuning, X))):
        assert [executable(tuning, X)[0][1] for _ in range(3)] == [2] * 3
        assert executable(Tuning(2.0), X)[1] == tuning
        tuning.gain = 5.0
        for changed in tuning, Tuning(5.0):
            with pytest.raises(jaxdepot.SignatureError):
                executable(changed, X)
        tuning.gain = 2.0


class Repeater(eqx.Module):
    @eqx.filter_jit
    def __call__(self, times):
        return jnp.ones(times)

    @eqx.filter_jit
    def method(self, times):
        return jnp.ones(times)


@pytest.mark.parametrize(
    "fn",
    [Repeater(), Repeater().method, functools.partial(eqx.filter_jit(jnp.ones), dtype=float)],
    ids=["call", "method", "partial"],
)
def test_filter_jit_is_found_behind_a_method_or_a_partial(world, fn):
    assert world.client(url="").load(jaxdepot.Program(world.name, fn, (3,)))(3).shape == (3,)


@pytest.mark.parametrize(
    ("fn", "args", "options", "words"),
    [
        (lambda m: 1, ({"act": abs},), {}, r"at args\[0\]\['act'\].*filter_jit"),
        (lambda x: (x, "done"), (X,), {}, r"a str at result\[1\]"),
        (lambda sizes: 1, ([1],), {"static_argnums": 0}, "cannot be hashed. Make it a tuple"),
        (eqx.filter_jit(jnp.ones), (3,), {"pack": True}, "pack=True takes only arrays"),
    ],
)
def test_what_jit_refuses_is_a_build_error_with_a_remedy(world, fn, args, options, words):
    for action in world.push, world.client().load:
        with pytest.raises(jaxdepot.BuildError, match=words):
            action(jaxdepot.Program(world.name, fn, args, **options))


def test_failure_after_the_trace_is_a_build_error(world):
    program = jaxdepot.Program(world.name, jnp.sin, (X,), compiler_options={"xla_absent": 1})
    with pytest.raises(jaxdepot.BuildError, match=r"xla_absent.*Check that jax\.jit runs"):
        world.push(program)


@needs_refs
@pytest.mark.parametrize("is_captured", [False, True])
def test_program_with_a_ref_is_not_pushed_nor_warmed_and_runs(world, is_captured):
    total = jax.new_ref(jnp.zeros(4))

    def add(total, x):
        jax.ref.addupdate(total, ..., x)

    fn, args = (functools.partial(add, total), (X,)) if is_captured else (add, (total, X))
    program = jaxdepot.Program(world.name, fn, args)
    with pytest.raises(jaxdepot.BuildError, match=r"jax\.Ref.*return the new one"):
        world.push(program)
    executable = world.client().load(program)
    assert not executable.report.warmed
    for call in executable, executable, executable, lambda *args: executable.bind(*args[:-1])(X):
        call(*args)
    np.testing.assert_array_equal(total[...], 4 * X)


@needs_refs
def test_ref_inside_a_program_is_no_effect_and_one_is_no_array(world):
    def double(x):
        inner = jax.new_ref(x)
        inner[...] += x
        return inner[...]

    program = jaxdepot.Program(world.name, double, (X,))
    world.push(program)
    executable = world.client().load(program, allow_compile=False)
    assert executable.report.warmed
    with pytest.raises(jaxdepot.SignatureError, match="ref<float32>"):
        executable(jax.new_ref(jnp.asarray(X)))


@pytest.mark.parametrize(
    ("fn", "options"),
    [
        (lambda x: jax.lax.create_token(), {}),
        (abs, {"out_shardings": 3}),
        (abs, {"static_argnums": "a"}),
    ],
    ids=["token", "sharding", "static"],
)
def test_whatever_stops_a_push_outside_the_function_is_a_build_error_with_its_cause(
    world, fn, options
):
    with pytest.raises(jaxdepot.BuildError, match="Check that") as caught:
        world.push(jaxdepot.Program(world.name, fn, (1.0,), **options))
    assert type(caught.value.__cause__).__name__ in str(caught.value)
