"""An artifact that kills its process, and a power cut that only looks like one."""

import contextlib
import signal
import time

import pytest

import jaxdepot
from jaxdepot.cache import quarantine

# Dies inside JAX's loader, as an artifact with an illegal instruction or a bad pointer does.
_DYING = """
import os, signal
from jax.experimental import serialize_executable
serialize_executable.deserialize_and_load = lambda *a, **k: os.kill(os.getpid(), signal.{})
jaxdepot.Client().load(NAME + "@latest")
"""


def die(world, how):
    assert world.start(_DYING.format(how.name)).returncode == -how


def test_third_boot_goes_another_way_and_a_later_one_tries_again(world, program, boot):
    world.push(program)
    die(world, signal.SIGSEGV)
    die(world, signal.SIGKILL)
    by_function, by_name = boot(), boot(f"{world.name}@latest")
    assert (by_function.source, by_name.source) == ("compiled", "cache")
    assert "quarantined" in by_name.reason
    assert "quarantined" in by_function.reason
    reasons = [boot(f"{world.name}@latest").reason for _ in range(quarantine.RETRY_BOOTS)]
    assert "quarantined" in reasons[0]
    assert reasons[-1] == ""


def test_one_power_cut_is_forgotten_after_a_good_boot(world, program, boot):
    world.push(program)
    for _ in range(2):
        die(world, signal.SIGKILL)
        assert boot().source in ("registry", "cache")


def test_load_under_way_in_another_process_is_no_death(tmp_path):
    record = quarantine.Quarantine(tmp_path)
    with record.attempt("a"), record.attempt("a"), record.attempt("a"):
        assert not record.holds("a")


@pytest.mark.parametrize(
    ("deaths", "days", "boots", "banned"),
    [(1, 0, 0, False), (2, 0.9, 9, True), (2, 1, 0, False), (2, 0, 10, False), (3, 1.9, 19, True)],
)
def test_no_verdict_is_final(deaths, days, boots, banned):
    assert quarantine.is_quarantined(deaths, days * 86_400, boots) == banned


def leave_markers(folder, artifact, count):
    """Do what one power cut does to `count` loads that are under way together."""
    record = quarantine.Quarantine(folder)
    with contextlib.ExitStack() as stack:
        for _ in range(count):
            stack.enter_context(record.attempt(artifact))
        markers = list(folder.iterdir())
    for marker in markers:
        marker.touch()
    return record


def test_loads_that_die_together_are_one_death(tmp_path):
    assert not leave_markers(tmp_path, "a", 3).holds("a")
    assert leave_markers(tmp_path, "a", 3).holds("a")


def test_deaths_that_the_first_release_recorded_still_count(tmp_path):
    for chance in "0badf00d", "1badf00d":
        (tmp_path / f"a.{int(time.time())}.{chance}").touch()
    assert quarantine.Quarantine(tmp_path).holds("a")


@pytest.mark.parametrize("way", ["by name", "by name, with a fallback", "by function"])
def test_quarantined_build_is_tried_when_nothing_else_is_left(world, program, way):
    artifact = world.push(program).artifact
    for _ in range(quarantine.CRASHES):
        record = leave_markers(world.folder / "cache/v1/attempts", artifact, 1)
    what = program if way == "by function" else f"{world.name}@latest"
    other = jaxdepot.Program(world.name, lambda x: -x, program.args)
    fallback = other if "fallback" in way else None
    executable = world.client().load(what, fallback=fallback, allow_compile=False)
    assert executable(*program.args).tolist() == [0, 3, 6]
    assert "quarantined" in executable.report.reason
    assert not record.holds(artifact)
