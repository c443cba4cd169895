"""`pack=True`."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import jaxdepot
from tests.support.probe import agree
from workloads import many_leaves

_leaves = st.builds(
    lambda shape, dtype, start: (
        (np.arange(np.prod(shape, dtype=int)) + start).reshape(shape).astype(dtype)
    ),
    st.sampled_from([(), (0,), (1,), (3,), (2, 2), (5000,)]),
    st.sampled_from([np.float32, np.int32, np.uint8, np.bool_, np.float64, jnp.bfloat16]),
    st.integers(0, 99),
) | st.sampled_from([1.5, 7, True, None, np.float32(2)])
_trees = st.recursive(
    _leaves,
    lambda inner: (
        st.lists(inner, max_size=12)
        | st.tuples(inner, inner)
        | st.dictionaries(st.sampled_from("abc"), inner)
    ),
    max_leaves=30,
)


@settings(max_examples=15, deadline=None, derandomize=True, database=None)
@given(_trees)
def test_any_tree_comes_back_as_it_does_from_jit(tmp_path_factory, tree):
    def double(tree):
        return jax.tree.map(lambda leaf: leaf + leaf, tree)

    client = jaxdepot.Client(cache_dir=tmp_path_factory.mktemp("cache"))
    result = client.load(jaxdepot.Program("any", double, (tree,), pack=True))(tree)
    agree(result, jax.jit(double)(tree))
    assert all(isinstance(leaf, np.ndarray | np.generic) for leaf in jax.tree.leaves(result))


def test_result_is_fed_back_unopened(world):
    (telemetry,) = jax.device_get(many_leaves.example_args(100))
    program = jaxdepot.Program(world.name, many_leaves.fn, (telemetry,), pack=True)
    world.push(program)
    step = world.client().load(program)
    state = telemetry
    for _ in range(5):
        state = step.packed(state)
    assert repr(state) == "<Packed: 100 leaves in 3 buffers>"
    agree(state.unpack(), jax.tree.map(lambda leaf: leaf + leaf.dtype.type(5), telemetry))
    assert step(state)["channel_00000"] == 6


def test_each_part_of_a_tuple_is_fed_back_alone_and_checked(world):
    def step(state, dt):
        return {"x": state["x"] + dt}, {"x": state["x"][:2]}, {"y": state["x"]}

    start = {"x": np.zeros(3, np.float32)}
    executable = world.client().load(jaxdepot.Program(world.name, step, (start, 0.5), pack=True))
    state, shorter, renamed = executable.packed(executable.packed(start, 0.5)[0], 0.5)
    assert state.unpack()["x"].tolist() == [1, 1, 1]
    for wrong, message in (shorter, r"float32\[2\]"), (renamed, r"dict\(y\)"):
        with pytest.raises(jaxdepot.SignatureError, match=message):
            executable.packed(wrong, 0.5)


def test_dict_of_python_scalars_goes_in_and_one_of_another_type_is_refused(world):
    values = {f"k{i}": float(i) if i % 2 else i for i in range(200)}
    program = jaxdepot.Program(world.name, lambda d: [d["k2"], d["k199"]], (values,), pack=True)
    executable = world.client().load(program)
    assert executable(values | {"k2": 5}) == [5, 199]
    with pytest.raises(jaxdepot.SignatureError, match="k2"):
        executable(values | {"k2": 5.5})
    with pytest.raises((jaxdepot.SignatureError, OverflowError)):
        executable(values | {"k2": 2**40})


def test_result_is_the_callers_to_write_to(world):
    program = jaxdepot.Program(world.name, lambda: [jnp.ones(2), jnp.ones(5000)], pack=True)
    executable = world.client().load(program)
    for leaf in executable():
        leaf[:] = 7
    assert all((leaf == 1).all() for leaf in executable())


def test_program_that_is_not_packed_says_so(world):
    with pytest.raises(jaxdepot.InvalidError, match="pack=True"):
        world.client().load(jaxdepot.Program(world.name, lambda: 1)).packed()


@pytest.mark.parametrize(
    ("before", "after", "pack"),
    [
        (lambda x, n: [x, n, x + 1], lambda x, n: [x, x + 1, n], True),
        (lambda x, n: 2.0, lambda x, n: np.float32(2), False),
    ],
)
def test_results_that_differ_only_in_their_leaves_types_are_other_programs(
    world, before, after, pack
):
    args = np.float32(1.5), np.int32(7)
    world.push(jaxdepot.Program(world.name, before, args, pack=pack))
    executable = world.client().load(jaxdepot.Program(world.name, after, args, pack=pack))
    assert executable.report.source == "compiled"
    assert executable(*args) == after(*args)
