import codecs
import json
import os
import subprocess
import sys
from dataclasses import replace

import jax
import numpy as np
import pytest
from click.testing import CliRunner
from jax.experimental.serialize_executable import serialize

from jaxdepot.cli.commands.target import command
from jaxdepot.errors import BuildError, InvalidError
from jaxdepot.host.cpu import BASELINES
from jaxdepot.host.target_file import read_target_file
from jaxdepot.publish import build_target as goals
from jaxdepot.publish.build_target import BuildTarget
from jaxdepot.runtimes.jax import flags
from jaxdepot.runtimes.jax.machine import this_host, this_machine

V2 = tuple(sorted(BASELINES["x86-64-v2"]))
PRINTED = json.dumps(vars(this_host()), indent=2) + "\n"


@pytest.fixture(autouse=True)
def no_flags(monkeypatch):
    jax.devices()  # XLA reads its flags once, and would exit on the made-up ones below
    monkeypatch.delenv("XLA_FLAGS", raising=False)


@pytest.fixture(scope="module")
def native_payload():
    return serialize(jax.jit(lambda x: x * x + 1).lower(np.ones(64, np.float32)).compile())[0]


@pytest.fixture
def read_target(tmp_path):
    def read_target(saved):
        (tmp_path / "robot.json").write_bytes(saved.encode() if isinstance(saved, str) else saved)
        return read_target_file(tmp_path / "robot.json")

    return read_target


def robot(**changes):
    return replace(this_host(), cpu="robot", **changes)


@pytest.mark.parametrize("arguments", [[], ["--json"], ["--backend", " CPU"]])
def test_what_the_target_command_prints_reads_back(read_target, arguments):
    assert read_target(CliRunner().invoke(command, arguments).stdout) == this_machine()


def test_the_target_command_names_a_backend_that_is_absent():
    error = CliRunner().invoke(command, ["--backend", "abacus"]).exception
    assert isinstance(error, InvalidError)
    assert "abacus" in str(error)


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + PRINTED,
        codecs.BOM_UTF8 + PRINTED.replace("\n", "\r\n").encode(),
        codecs.BOM_UTF16_LE + PRINTED.encode("utf-16-le"),
        codecs.BOM_UTF16_BE + PRINTED.encode("utf-16-be"),
        PRINTED.replace('"linux"', '" Linux"').replace('"avx"', '"AVX", "avx"'),
        PRINTED.replace("{", '{"added_later": 1,', 1),
    ],
    ids=["bom", "crlf", "utf-16-le", "utf-16-be", "case", "newer"],
)
def test_a_target_file_reads_as_people_save_it(read_target, saved):
    assert read_target(saved) == this_host()


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        (b" \n", "empty"),
        (b"x86-64-v3", "malformed"),
        (b'{"backend": "cpu"}', "jaxlib"),
        (b"\xff\xfe\x00", "not UTF-8"),
        (b"[" * 1000, "nested"),
        (b"0" * 2**20, "limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_target_file_names_the_cause_and_the_fix(read_target, saved, cause):
    with pytest.raises(InvalidError, match=f"{cause}.*`jaxdepot target"):
        read_target(saved)


def test_a_baseline_is_named_in_any_case_and_an_unknown_one_lists_the_choices():
    assert BuildTarget.for_cpu(" X86_64-V2") == BuildTarget.for_cpu("x86-64-v2")
    with pytest.raises(InvalidError, match=r"'haswell'.*x86-64-v2, x86-64-v3, x86-64-v4"):
        BuildTarget.for_cpu("haswell")


def test_a_baseline_above_the_runner_says_what_runner_it_needs(monkeypatch):
    monkeypatch.setattr(goals, "this_host", lambda: robot(cpu_features=V2))
    with pytest.raises(BuildError, match=r"x86_64 runner with avx avx2"):
        BuildTarget.for_cpu("x86-64-v3")


@pytest.mark.parametrize(
    ("changes", "needed"),
    [
        ({"jaxlib": "0.5.0"}, "jaxlib 0.5.0"),
        ({"arch": "aarch64"}, "aarch64 runner"),
        ({"backend": "cuda", "device_kind": "Orin"}, "runner with Orin"),
    ],
)
def test_a_target_out_of_reach_says_what_runner_it_needs(changes, needed):
    with pytest.raises(BuildError, match=f"It needs .*{needed}"):
        BuildTarget.for_target(robot(**changes))


def test_an_arm_runner_builds_only_for_cpus_with_all_its_features(monkeypatch):
    runner = robot(arch="aarch64", cpu_features=("asimd", "bf16"))
    monkeypatch.setattr(goals, "this_host", lambda: runner)
    newer = replace(runner, cpu_features=("asimd", "bf16", "sve"))
    assert BuildTarget.for_target(newer).machine == newer
    with pytest.raises(BuildError, match="bf16"):
        BuildTarget.for_target(replace(runner, cpu_features=("asimd",)))


def test_the_environment_takes_the_targets_settings_and_drops_the_runners(monkeypatch):
    monkeypatch.setenv("JAX_DEFAULT_PRNG_IMPL", "rbg")
    monkeypatch.setenv("XLA_FLAGS", "--xla_cpu_enable_fast_math --xla_dump_to=dumps")
    target = robot(
        cpu_features=V2, devices=3, settings={"jax_enable_x64": "true", "xla_cpu_ftz": "false"}
    )
    environment = BuildTarget.for_target(target).environment
    assert environment == {
        "JAX_DEFAULT_PRNG_IMPL": "threefry2x32",
        "JAX_ENABLE_X64": "true",
        "JAX_NUM_CPU_DEVICES": "3",
        "JAX_PLATFORMS": "cpu",
        "XLA_FLAGS": "--xla_cpu_ftz=false --xla_cpu_max_isa=SSE4_2 --xla_dump_to=dumps "
        "--xla_flags_reset=true",
    }
    # A push starts itself again until its environment is in force, so that must be the end.
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    assert BuildTarget.for_target(target).environment == environment


def test_a_setting_of_the_runners_that_cannot_be_undone_is_named(monkeypatch):
    monkeypatch.setenv("JAX_DEFAULT_MATMUL_PRECISION", "highest")
    with pytest.raises(BuildError, match="Unset JAX_DEFAULT_MATMUL_PRECISION"):
        BuildTarget.for_target(robot())


def test_a_robots_report_cannot_point_the_runner_at_a_file():
    settings = {
        "ld_preload": "x.so",
        "unlisted:pythonpath": "x",
        "unlisted:jax_compilation_cache_dir": "x",
        "xla_dump_to": "x",
        "xla_cpu_ftz": "true --xla_dump_to=x",
        "xla_backend_extra_options": "-load",
        "xla_llvm_ir_file": "x.ll",
    }
    environment = BuildTarget.for_target(robot(settings=settings)).environment
    assert environment == {"JAX_PLATFORMS": "cpu", "XLA_FLAGS": ""}


def test_code_that_exceeds_the_goal_fails_naming_the_instruction(native_payload):
    with pytest.raises(BuildError, match=r"exceeds x86-64-v2: `v\w+ .*` needs avx"):
        BuildTarget.for_cpu("x86-64-v2").built_for(native_payload, this_machine())


def test_a_target_setting_that_is_not_in_force_fails_the_build(native_payload):
    build_target = BuildTarget.for_target(robot(settings={"jax_enable_x64": "true"}))
    with pytest.raises(BuildError, match="jax_enable_x64 is true there"):
        build_target.built_for(native_payload, this_machine())


def test_a_setting_that_the_program_makes_for_itself_is_recorded(native_payload):
    with jax.default_matmul_precision("highest"):
        built = BuildTarget.for_target(robot()).built_for(native_payload, this_machine())
    assert (built.cpu, built.settings) == ("robot", {"jax_default_matmul_precision": "highest"})


def test_a_build_under_the_users_own_cap_has_a_place_of_its_own(native_payload, monkeypatch):
    plain = BuildTarget().built_for(native_payload, this_machine())
    monkeypatch.setenv("XLA_FLAGS", f"--{flags.ISA_CAP}=AVX2")
    capped = BuildTarget().built_for(native_payload, this_machine())
    assert capped.id != plain.id
    assert capped.settings == plain.settings


BUILD = """
import pickle, sys
import jax, numpy as np
from jax.experimental.serialize_executable import serialize
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxdepot.publish.build_target import BuildTarget
from dataclasses import replace
from jaxdepot.runtimes.jax.machine import this_machine

def fn(key, pixels):
    return jax.random.bits(key, (64,)), (pixels >> 3) + (pixels << 2)

build_target = BuildTarget.for_cpu("x86-64-v2")
args = jax.random.PRNGKey(0), np.arange(1024).astype(np.uint8)
halves = NamedSharding(Mesh(jax.devices(), ("x",)), PartitionSpec("x"))
builds = []
for devices, options in ((1, {}), (2, {"in_shardings": (None, halves)})):
    lowered = jax.jit(fn, **options).lower(*args)
    compiled = build_target.compile(lowered)
    stored = serialize(compiled)
    built = build_target.built_for(stored[0], replace(this_machine(), devices=devices))
    builds.append((stored, built, jax.device_get((args, compiled(*args)))))
pickle.dump((builds, jax.device_get(jax.jit(fn)(*args))), sys.stdout.buffer)
"""
LOAD = """
import pickle, sys
import jax, numpy as np
from jax.experimental.serialize_executable import deserialize_and_load

builds, expected = pickle.load(sys.stdin.buffer)
for stored, built, (args, at_build) in builds:
    loaded = deserialize_and_load(*stored, execution_devices=jax.devices()[: built.devices])
    np.testing.assert_equal(jax.device_get(loaded(*args)), expected)
    np.testing.assert_equal(at_build, expected)
    print(built.cpu, built.devices)
print(jax.jit(lambda x: x + 1)(1))
"""


def test_a_baseline_holds_where_the_cap_alone_does_not_and_leaves_the_robots_compiler_be():
    # Under the cap alone, random numbers use BMI2, and shifts of bytes use GFNI where it exists.
    def run(script, environment, data=None):
        environment = os.environ | environment | {"JAX_NUM_CPU_DEVICES": "2"}
        done = subprocess.run(
            [sys.executable, "-c", script], env=environment, input=data, capture_output=True
        )
        assert done.returncode == 0, done.stderr.decode()
        return done

    built = run(BUILD, BuildTarget.for_cpu("x86-64-v2").environment)
    assert b"CSV" not in built.stderr
    assert run(LOAD, {}, built.stdout).stdout == b"x86-64-v2 1\nx86-64-v2 2\n2\n"
