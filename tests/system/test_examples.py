"""The README's lines and the examples run as they stand."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.networks import unused_url
from tests.support.registry import clean_env
from tests.support.services import answers
from tests.support.world import ROOT, eventually, python_with_other_jaxlib


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_readme_lines_run(tmp_path):
    port = unused_url().rpartition(":")[2]
    text = (ROOT / "README.md").read_text().replace("8000", port)
    blocks = re.findall(r"```\w+\n(.*?)```", text, re.S)
    _, controller, push, robot, serve, set_up, steer = blocks
    (tmp_path / "controller.py").write_text(controller)
    (tmp_path / "robot.py").write_text(robot)
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    env = clean_env({"PATH": path, "XDG_CACHE_HOME": str(tmp_path), "JAXDEPOT_CONFIG": os.devnull})
    where = {"cwd": tmp_path, "env": env}
    with (tmp_path / "serve.out").open("w") as output:
        command = ["bash", "-ec", serve.splitlines()[-1]]  # installing has a test of its own
        server = subprocess.Popen(command, stdout=output, start_new_session=True, **where)
    try:
        eventually(lambda: answers(int(port), "/healthz"))
        env["JAXDEPOT_TOKEN"] = (tmp_path / "serve.out").read_text().split()[-1]
        said = run("bash", "-ec", set_up + push + "python robot.py\n" * 2 + steer, **where)
    finally:
        os.killpg(server.pid, signal.SIGTERM)
        server.wait()
    assert re.findall(r"^\[0\.76.*\] (\w+)$", said, re.M) == ["registry", "cache"]
    assert "control@stable serves version 1" in said


def test_links_in_the_docs_lead_somewhere():
    for page in ROOT / "README.md", *(ROOT / "docs").glob("*.md"):
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name} links to {path}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.M)
                assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


def test_demo_boots_in_four_ways_to_jits_result():
    said = run(sys.executable, ROOT / "examples/demo.py")
    costs = dict(re.findall(r"^(jax\S+(?: \S+)*) +[\d.]+ s .* ms +(\S+)$", said, re.M))
    assert list(costs) == ["jax.jit", "jax.jit and JAX's cache", "jaxdepot", "jaxdepot, native"]
    assert [*map(float, costs.values())] == [pytest.approx(float(costs["jax.jit"]), 1e-3)] * 4


def test_walkthrough_finds_the_miss_fixes_it_and_rolls_back():
    said = run(sys.executable, ROOT / "examples/walkthrough.py", python_with_other_jaxlib())
    boots = re.findall(r"^drone-2: version (\d), source (\w+)", said, re.M)
    assert boots == [("1", "portable"), ("2", "registry"), ("1", "cache")]
    assert re.search(r"^control +jaxlib +2 ", said, re.M), "the fleet's view names the cause"
    assert said.count("with version 2 for 50% of robots. Before") == 1, "the first try is refused"
    assert said.count("This runner cannot build for") == 2
