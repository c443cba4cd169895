"""A push says whether robots will find it with no trace, and what to do if they will not."""

import json
import re

import pytest

APP = """
import os, time
import numpy as np
import jaxdepot
{}
program = jaxdepot.Program(os.environ["PROGRAM_NAME"], control, (np.ones(2, np.float32),))
"""
OWN_START_TIME = """
TUNING = {"gain": 2.0, "started": time.time()}
def control(x):
    return TUNING["gain"] * x
"""
ON_LIBRARY = """
import sys
sys.path.append(os.path.abspath("site-packages"))
import stopwatch
def control(x):
    return stopwatch.double(x)
"""
LIBRARIES = {
    "reads the clock": "import time\ndef double(x):\n    time.time()\n    return 2 * x",
    "holds its start time": "import time\nT = time.time()\ndef double(x):\n    T\n    return 2 * x",
}
BOOT = "from app import program\ndone(boot(program))"


def install(world, source):
    (world.folder / "site-packages").mkdir(exist_ok=True)
    (world.folder / "site-packages/stopwatch.py").write_text(source)


def test_key_that_differs_by_process_is_named_and_can_fail_the_push(world):
    world.write(app=APP.format(OWN_START_TIME))
    refusal = world.cli("push", "app:program", "--require-no-trace", ok=False).stderr
    assert re.search(r"app\.py:\d+: .*TUNING\['started'\] is [\d.]+ here", refusal), refusal
    assert world.name not in world.cli("ls").stdout


@pytest.mark.parametrize("source", LIBRARIES.values(), ids=LIBRARIES)
def test_library_that_is_assumed_pure_needs_no_trace_but_still_counts_by_content(world, source):
    world.write(app=APP.format(ON_LIBRARY))
    install(world, source)
    refusal = world.cli("push", "app:program", "--require-no-trace", ok=False).stderr
    assert re.search(r"\.py:\d+: .* --assume-pure stopwatch", refusal), refusal
    flags = "--require-no-trace", "--assume-pure", " Stopwatch", "--json"
    (pushed,) = json.loads(world.cli("push", "app:program", *flags).stdout)
    with world.registry.http() as http:
        assert "assumed pure" in http.get(f"/v1/artifacts/{pushed['artifact']}").json()["manifest"]
    boot = world.run(BOOT)
    assert (boot["source"], boot["traces"]) == ("registry", 0), boot["reason"]
    install(world, source.replace("2 * x", "3 * x"))
    assert world.run(BOOT)["source"] == "compiled"


def test_package_that_does_not_exist_cannot_be_assumed_pure(world):
    world.write(app=APP.format("control = abs"))
    refusal = world.cli("push", "app:program", "--assume-pure=dm-nothing", ok=False).stderr
    assert "no package 'dm-nothing'" in refusal


@pytest.mark.parametrize("guard", ['__name__ == "__main__"', "True"])
def test_script_is_checked_only_if_importing_it_does_not_run_it_again(world, guard):
    push = f"if {guard}:\n    print('ran')\n    done(vars(jaxdepot.Client().push(program)))"
    process = world.start(APP.format(OWN_START_TIME) + push)
    assert process.stdout.count("ran\n") == 1, process.stderr
    pushed = json.loads(process.stdout.splitlines()[-1])
    if guard == "True":
        assert "key was not checked" in pushed["advice"][0]
    else:
        assert pushed["needs_trace"]
        assert "TUNING['started']" in pushed["warnings"][0]


def test_module_that_pushes_as_it_is_imported_pushes_once(world):
    world.write(app=APP.format(OWN_START_TIME) + "pushed = jaxdepot.Client().push(program)")
    pushed = world.run("import app\ndone(vars(app.pushed))")
    assert (pushed["version"], pushed["created"]) == (1, True)
    assert "pushes when it is imported" in pushed["advice"][0]
