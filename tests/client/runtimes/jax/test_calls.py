"""The call path: every shortcut still checks its arguments, also from several threads."""

import concurrent.futures

import jax
import numpy as np
import pytest

import jaxdepot
from tests.client.small_programs import Pose
from tests.support.probe import agree, counting
from tests.support.world import World

X = np.arange(4, dtype=np.float32)


def weights(gain=2.0):
    return {"gain": X * gain, "pose": Pose(X.copy(), np.float32(1))}


def control(weights, x, mode, *, bias):
    y = x * weights["gain"] + weights["pose"].position + bias
    return {"y": y if mode == "up" else -y, "heading": weights["pose"].heading}


@pytest.fixture(scope="module", params=["plain", "by name", "packed", "compiled"])
def executable(request, depot, signing_key, tmp_path_factory):
    world = World(depot, signing_key, tmp_path_factory.mktemp("calls"), "")
    name, pack = f"calls-{request.param.replace(' ', '-')}", request.param == "packed"
    program = jaxdepot.Program(
        name, control, (weights(), X, "up"), {"bias": 1.0}, static_argnames="mode", pack=pack
    )
    if request.param != "compiled":
        world.push(program)
    loaded = world.client().load(f"{name}@latest" if request.param == "by name" else program)
    for _ in range(3):  # from here on, equal calls take the shortcut
        loaded(weights(), X, "up", bias=1.0)
    return loaded


def expected(gain=2.0, x=X, bias=1.0):
    return jax.jit(control, static_argnames="mode")(weights(gain), x, "up", bias=bias)


def test_arguments_go_by_position_or_keyword_and_nothing_compiles(executable):
    wanted, on_device = expected(bias=3.0), jax.device_put((weights(), X))
    with counting() as counts:
        for _ in range(2):
            agree(executable(weights(), X, "up", bias=3.0), wanted)
            agree(executable(*on_device, mode="up", bias=3.0), wanted)
            agree(executable(bias=3.0, x=X, mode="up", weights=weights()), wanted)
    assert counts == {"traces": 0, "compiles": 0}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"x": X[:3]}, r"args\[1\] = float32\[4\], but got float32\[3\]"),
        ({"x": X[None]}, r"but got float32\[1,4\]"),
        ({"x": X.astype(np.int32)}, r"but got int32\[4\]"),
        ({"x": X.astype(np.float16)}, r"but got float16\[4\]"),
        ({"x": [X]}, "but got a list of 1"),
        ({"x": None}, "but got None"),
        ({"x": "four"}, "but got a str"),
        ({"mode": "down"}, "static args.2. = 'up', but got 'down'"),
        ({"bias": 1}, r"but got weak int32\[\]"),
        ({"bias": np.float32(1)}, "weakly typed"),
        ({"weights": {"gain": X}}, r"dict\(gain, pose\), but got dict\(gain\)"),
        ({"weights": {"gain": X, "post": Pose(X, X[0])}}, r"but got dict\(gain, post\)"),
        ({"weights": {"gain": X, "pose": (X, X[0])}}, "but got a tuple of 2"),
        ({"weights": {"gain": X, "pose": Pose(X, X)}}, r"\['pose'\].heading = float32\[\]"),
    ],
)
def test_other_arguments_raise_an_error_that_names_the_leaf(executable, changes, message):
    given = {"weights": weights(), "x": X, "mode": "up", "bias": 1.0} | changes
    bias = given.pop("bias")
    with pytest.raises(jaxdepot.SignatureError, match=message):
        executable(*given.values(), bias=bias)
    with pytest.raises(jaxdepot.SignatureError, match=message):
        executable.bind(given.pop("weights"))(*given.values(), bias=bias)


@pytest.mark.parametrize("keywords", [{}, {"bias": 1.0, "more": 1}, {"bias": 1.0, "x": X}])
def test_missing_and_extra_arguments_are_refused(executable, keywords):
    with pytest.raises(jaxdepot.SignatureError):
        executable(weights(), X, "up", **keywords)


def test_tracing_through_compiled_code_is_refused_with_the_fix(executable):
    with pytest.raises(jaxdepot.SignatureError, match=r"jaxdepot\.jit"):
        jax.jit(lambda x: executable(weights(), x, "up", bias=1.0))(X)


def test_bind_copies_once_and_binding_again_swaps_weights(executable):
    wanted, mine = [expected(2.0), expected(5.0)], weights(2.0)
    with counting() as counts:
        first, second = executable.bind(mine), executable.bind(weights(5.0)).bind(X, "up")
        mine["gain"][:] = 0
        for _ in range(3):
            agree(first(X, "up", bias=1.0), wanted[0])
            agree(second(bias=1.0), wanted[1])
    assert counts == {"traces": 0, "compiles": 0}


def test_threads_share_an_executable(executable):
    bound = executable.bind(weights())

    def work(number):
        for step in range(50):
            x = X + number + step
            call = bound if step % 2 else executable.bind(weights())
            np.testing.assert_array_equal(call(x, "up", bias=0.0)["y"], x * X * 2 + X)
            with pytest.raises(jaxdepot.SignatureError):
                call(x[:2], "up", bias=0.0)

    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        assert len(list(pool.map(work, range(4)))) == 4


def test_warm_up_leaves_a_donated_argument_alive_and_a_call_consumes_it(world):
    x = jax.device_put(X.copy()) + 0
    program = jaxdepot.Program(world.name, lambda x: x + 1, (x,), donate_argnums=0)
    world.push(program)
    executable = world.client().load(program)
    assert executable.report.warmed
    for step in range(3):
        np.testing.assert_array_equal(x, X + step)
        old, x = x, executable(x)
        assert old.is_deleted()
    with pytest.raises(jaxdepot.SignatureError, match="donated"):
        executable.bind(x)
    assert world.client().load(program).report.source == "cache", "its example is gone by now"


def test_shapes_alone_are_warmed_on_the_inputs_of_the_check_or_not_at_all(world):
    program = jaxdepot.Program(
        world.name, lambda x: x * 3, (jax.ShapeDtypeStruct((4,), "float32"),)
    )
    report = world.client(cache_dir=world.folder / "early").load(program).report
    assert not report.warmed
    assert "no real example inputs" in report.reason
    world.push(program)
    assert world.client().load(program).report.warmed


def test_later_writes_to_a_captured_array_do_not_reach_a_loaded_program(world):
    table = np.ones(100_000, np.float32)
    program = jaxdepot.Program(world.name, lambda i: jax.numpy.asarray(table)[i], (3,))
    world.push(program)
    executable = world.client().load(program)
    table[3] = 9
    assert (executable.report.source, executable(3)) == ("registry", 1)
    again = world.client().load(program)
    assert (again.report.source, again(3)) == ("compiled", 9)


def test_error_in_the_users_function_is_raised_as_it_is(world):
    program = jaxdepot.Program(world.name, lambda x: {}["gain"], (X,))
    for action in world.push, world.client().load:
        with pytest.raises(KeyError, match="gain"):
            action(program)


def test_warm_up_that_fails_on_the_examples_does_not_stop_a_boot(world):
    program = jaxdepot.Program(world.name, lambda x: x / x.sum(), (np.zeros(2, np.float32),))
    with jax.debug_nans():
        executable = world.client().load(program)
    assert not executable.report.warmed
    assert "warm-up: it failed" in executable.report.reason
    assert executable(np.ones(2, np.float32)).tolist() == [0.5, 0.5]


def test_key_that_is_missing_among_many_is_named(world):
    tree = {f"k{number}": 1.0 for number in range(30)}
    executable = world.client().load(jaxdepot.Program(world.name, lambda t: t["k1"], (tree,)))
    tree["other"] = tree.pop("k7")
    with pytest.raises(jaxdepot.SignatureError, match=r"30 keys, .* without k7 and with other"):
        executable(tree)
