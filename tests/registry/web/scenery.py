"""A registry's worth of programs and robots, with one rollout that goes badly."""

import dataclasses
import random
import time

from jaxdepot.protocol.manifest import Provenance
from jaxdepot_registry.catalog.channels import rollout_rank
from tests.support.artifacts import MACHINE, TARGET, fake_artifact, push, target
from tests.support.reports import boot, send_reports

SHORT, LONG = "float32[12], float32[50,4]", "float32[12], float32[80,4]"
ARM = target(arch="aarch64", cpu="cortex-a78ae", cpu_features=("asimd",))
OLD = dataclasses.replace(MACHINE, jax="0.6.2", jaxlib="0.6.2")


def promote(http, name, version, revision, **more):
    body = {"version": version, "revision": revision, "force": True, **more}
    http.post(f"/v1/programs/{name}/channels/stable/promote", json=body).raise_for_status()


def populate(http, name, robots):
    """Version 3 is staged at 20%, and lacks both the old jaxlib and one signature on Arm."""
    for version in (1, 2, 3):
        builds = [(SHORT, TARGET), (LONG, TARGET), (SHORT, ARM)]
        builds += [(LONG, ARM), (SHORT, OLD)] if version < 3 else []
        origin = Provenance(f"9fceb0{version}d0ae598e95dc9", ci_run=f"build {410 + version}")
        for inputs, built_for in builds:
            fields = {"release": f"2.{version}.0", "provenance": origin, "portable": True}
            push(http, fake_artifact(name, f"0.0{version}", inputs, target=built_for, **fields))
    promote(http, name, 1, 0)
    promote(http, name, 2, 1)
    promote(http, name, 3, 2, percent=20)
    chance = random.Random(0)
    send_reports(http, *(_report(name, number, chance) for number in range(robots)))


def _report(name, number, chance):
    robot = f"arm-{number:04}"
    version = 3 if rollout_rank(None, robot) < 20 else 2
    machine = OLD if number % 8 == 0 else ARM if number % 3 == 0 else MACHINE
    inputs = LONG if number % 5 == 0 and machine != OLD else SHORT
    source = "cache" if version == 2 and chance.random() < 0.8 else "registry"
    seconds, cause, reason = {"cache": 0.13, "registry": 0.36}[source], None, ""
    if version == 3 and machine == OLD:
        source, seconds, cause = "portable", 2.8, "jaxlib"
        reason = "registry: version 3 (3f9a11c2): jaxlib: built for 0.10.2, here 0.6.2"
    elif version == 3 and (machine, inputs) == (ARM, LONG):
        source, seconds, cause = "compiled", 9.0, "signature"
        reason = "registry: version 3 (b07e52d4): args[1] is float32[80,4], not float32[50,4]"
    seconds *= chance.lognormvariate(0, 0.45)
    return boot(
        name,
        robot,
        None if source == "compiled" else version,
        inputs,
        wanted=version,
        at=time.time() - chance.uniform(60, 8 * 3600),
        machine=machine,
        source=source,
        seconds=seconds,
        steps={"resolve": 0.1 * seconds, "compile" if cause else "load": 0.9 * seconds},
        cause=cause,
        reason=reason,
    )
