"""Moving a fleet to a new signing key with no rebuild, as `docs/guides/operating.md` says."""

import json

import pytest

import jaxdepot
from jaxdepot.protocol.signing import SigningKey
from tests.support.registry import running_registry
from tests.support.world import World
from tests.system import tiny


@pytest.fixture
def new():
    return SigningKey.generate()


def sources(world, **changes):
    """Boot by function and by name, with no compile allowed."""
    client = world.client(**changes)
    wanted = tiny.program(world.name), f"{world.name}@latest"
    return [client.load(what, allow_compile=False).report.source for what in wanted]


def test_a_fleet_moves_to_a_new_key_with_no_rebuild(world, tmp_path):
    old = world.key.public
    new = world.cli("keygen", "new.pem").stdout.strip()
    artifact = tiny.push(world).artifact
    assert sources(world) == ["registry", "cache"]
    with pytest.raises(jaxdepot.NoArtifactError, match=f"signed by {old}"):
        sources(world, trusted_keys=new)

    for _ in range(2):
        signed = world.cli("sign", world.name.upper(), "--json", signing_key="new.pem").stdout
        assert [(o["artifact"], o["signed"]) for o in json.loads(signed)] == [(artifact, True)]

    # Robots that have not moved yet, one that is new, and one whose cache holds the old signature.
    assert sources(world, cache_dir=tmp_path / "behind") == ["registry", "cache"]
    assert sources(world, trusted_keys=new, cache_dir=tmp_path / "new") == ["registry", "cache"]
    assert sources(world, trusted_keys=new) == ["cache", "cache"]
    assert sources(world, trusted_keys=new, url="") == ["cache", "cache"]


def test_a_pull_brings_the_new_signature_to_a_robot_that_will_boot_offline(world, new):
    tiny.push(world)
    sources(world)
    world.cli("sign", world.name, "1", signing_key=new.pem())
    with pytest.raises(jaxdepot.NoArtifactError, match="trusted keys are"):
        sources(world, trusted_keys=new.public, url="")
    pulled = world.cli("pull", f"{world.name}@latest", "--json").stdout
    assert json.loads(pulled)[0]["downloaded"] < tiny.push(world).size
    assert sources(world, trusted_keys=new.public, url="") == ["cache", "cache"]


def test_sign_vouches_only_for_what_a_trusted_key_signed(signing_key, new, tmp_path):
    with running_registry(tmp_path / "depot") as registry:
        world = World(registry, signing_key, tmp_path, "ilqr")
        tiny.push(world)
        tiny.push(world, tiny.backward, signing_key=SigningKey.generate().pem())
        done = world.cli("sign", "--all", "--json", signing_key=new.pem(), ok=False)
        assert {o["version"]: o["signed"] for o in json.loads(done.stdout)} == {1: True, 2: False}
        assert "1 of 2 artifacts were not signed" in done.stderr
        robot = world.client(trusted_keys=new.public)
        assert tiny.is_running(robot.load("ilqr@1"), tiny.forward)
        with pytest.raises(jaxdepot.NoArtifactError, match="trusted keys are"):
            robot.load("ilqr@2")


def test_pushing_the_same_build_with_the_new_key_adds_its_signature(world, new):
    tiny.push(world)
    assert not tiny.push(world, signing_key=new.pem()).created
    assert sources(world, trusted_keys=new.public) == ["registry", "cache"]


@pytest.mark.parametrize(
    ("arguments", "changes", "cause"),
    [
        ((), {}, "say what to sign"),
        (("nothing-by-this-name",), {}, "jaxdepot ls"),
        (("ilqr", "two words"), {}, "label"),
        (("--all",), {"signing_key": ""}, "no signing key"),
    ],
)
def test_sign_says_what_is_wrong(world, arguments, changes, cause):
    assert cause in world.cli("sign", *arguments, ok=False, **changes).stderr
