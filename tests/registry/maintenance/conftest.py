"""`gc` and `fsck` work on a whole registry, so their tests share one that no others use."""

import json
import shlex

import pytest
from click.testing import CliRunner

from jaxdepot.cli.main import main
from jaxdepot_registry.resources import open_resources
from jaxdepot_registry.settings import ServerSettings
from tests.registry.maintenance.depot import HARSH
from tests.support.artifacts import fake_artifact, push


@pytest.fixture(scope="session")
def registry(registries, fresh_env):
    return registries(fresh_env, "upkeep")


@pytest.fixture(scope="session")
def replica(registry):
    """A second replica, in this process, where a test can stop it at a chosen moment."""
    with pytest.MonkeyPatch.context() as patch:
        for variable, value in registry.env.items():
            patch.setenv(variable, value)
        with open_resources(ServerSettings(), registry.data) as opened:
            patch.undo()
            yield opened


@pytest.fixture
def run(registry):
    env = {"JAXDEPOT_URL": registry.url, "JAXDEPOT_TOKEN": registry.admin_token}

    def invoke(line, code=0):
        result = CliRunner().invoke(main, shlex.split(line), env=env | {"JAXDEPOT_TIMEOUT": "60"})
        assert result.exit_code == code, result.output
        return json.loads(result.stdout) if "--json" in line else result.output

    invoke(HARSH)  # so that what a test sees removed is its own
    return invoke


@pytest.fixture
def history(http, name):
    """A function that pushes versions 1, 2, 3 … and moves no channel."""

    def push_versions(count):
        builds = [fake_artifact(name, f"{name} {n}") for n in range(1, count + 1)]
        for build in builds:
            push(http, build, latest=False)
        return builds

    return push_versions
