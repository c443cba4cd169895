"""An x86 runner pushes native builds, and emulated Arm robots boot them."""

import json
import sys

import pytest

from tests.support.arm import arm_python
from tests.support.world import ROOT
from tests.system.installing import UV, run, run_uv
from workloads import ekf

_BOOT = """
import json, os, jaxdepot

step = jaxdepot.Client().load(os.environ["PROGRAM_NAME"] + "@latest")
print(json.dumps(step(*step.example_args()[0]).mean.tolist()))
"""
_C_ROBOT = """
#include <stdio.h>
#include <stdlib.h>
#include "NAME.h"

int main(void) {
  void *workspace = aligned_alloc(64, NAME_workspace_size());
  NAME_inputs in = {.belief_mean = {1, 0.5, 0.3, 1}, .control = {0.2, 0.1},
                    .measured = {4, 4.6, 6.1, 5.6}};
  NAME_outputs out;
  for (int i = 0; i < 4; i++) in.belief_covariance[i][i] = 0.1, in.noise[i][i] = 0.01;
  if (NAME_warm_up(workspace, &in, &out) || NAME_call(workspace, &in, &out)) return 1;
  printf("%.8g", out.mean[0]);
}
"""


@pytest.mark.parametrize("project", [".", "clients/python"])
@pytest.mark.parametrize("python", ["3.10", "3.12"])
def test_each_distribution_resolves_on_arm_from_wheels_alone(project, python):
    options = "--python-platform=aarch64-manylinux_2_28", f"--python-version={python}"
    run_uv(UV, "pip", "compile", *options, "--only-binary=:all:", ROOT / project / "pyproject.toml")


def test_each_robot_boots_the_best_build_that_it_can_run(world):
    world.write(
        app=f"""
        import jaxdepot
        from workloads import ekf
        program = jaxdepot.Program("{world.name}", ekf.fn, ekf.example_args())
        """
    )
    command = "push", "app:program", "--native", "--cpu=armv8-a", "--cpu=armv8.2-a", "--json"
    older, newer = (pushed["artifact"] for pushed in json.loads(world.cli(*command).stdout))
    wanted = ekf.fn(*ekf.example_args()).mean.tolist()
    for cpu, best in {"cortex-a72": older, "cortex-a76": newer, "a64fx": newer}.items():
        python, cache = arm_python(world.folder, cpu, "slim"), world.folder / cpu
        booted = world.process(python, "-c", _BOOT, cache_dir=cache)
        assert booted.returncode == 0, booted.stderr
        assert json.loads(booted.stdout) == pytest.approx(wanted, 1e-5)
        (held,) = cache.glob(f"v1/artifacts/{world.name}/*")
        assert best in held.name

    world.cli("export", f"{world.name}@latest", "--to", ".", "--cpu", "armv8-a")
    (world.folder / "main.c").write_text(_C_ROBOT.replace("NAME", world.name))
    compiler = sys.executable, "-m", "ziglang", "cc", "-O1", "-target", "aarch64-linux-gnu.2.27"
    library = f"lib{world.name}.so", "-Wl,-rpath,$ORIGIN"
    run(*compiler, "main.c", *library, "-o", "main", cwd=world.folder)
    qemu = "qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", "-cpu", "cortex-a72"
    assert float(run(*qemu, world.folder / "main").stdout) == pytest.approx(wanted[0], 1e-5)
