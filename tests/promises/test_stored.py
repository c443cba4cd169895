"""What users stored with a release opens, whole, in every later one."""

import json
import shutil
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pytest

import jaxdepot
from jaxdepot.cache.cache import Cache
from jaxdepot.protocol.manifest import FORMAT
from jaxdepot.settings import Settings
from jaxdepot_registry.catalog.channels import rollout_rank
from tests.promises.stored import SOURCE
from tests.support.artifacts import resolve
from tests.support.registry import running_registry
from tests.support.releases import rejection
from tests.support.reports import send_reports
from tests.support.services import program
from tests.support.world import World


@pytest.fixture(params=range(1, FORMAT + 1), ids="format {}".format)
def stored(request, tmp_path):
    fixture = Path(__file__).with_name(f"format-{request.param}")
    return shutil.copytree(fixture, tmp_path / "stored")


@pytest.fixture
def expected(stored):
    return json.loads((stored / "expected.json").read_text())


def gain_of(executable):
    torque = executable(np.zeros(3, np.float32), np.arange(3, dtype=np.int32)).torque
    (gain,) = set(torque.tolist())
    return gain


def assert_holds(now, then):
    """A later release may add fields."""
    if isinstance(then, dict):
        for field, value in then.items():
            assert_holds(now[field], value)
    elif isinstance(then, list):
        for pair in zip(now, then, strict=True):
            assert_holds(*pair)
    else:
        assert now == then


def restore(kind, stored, folder, services):
    """Return the settings of a registry on the stored database and bucket."""
    if kind == "sqlite":
        shutil.copytree(stored / "bucket", folder / "data/storage")
        shutil.copy(stored / "registry.db", folder / "data")
        return {}
    env, s3 = services.fresh_env(), services.minio.client()
    psql = [program("psql"), "-Xq", "-v", "ON_ERROR_STOP=1", env["JAXDEPOT_DATABASE_URL"]]
    subprocess.run([*psql, "--file", stored / "postgresql.sql"], check=True)
    url = urlsplit(env["JAXDEPOT_STORAGE_URL"])
    s3.create_bucket(Bucket=url.netloc)
    for path in filter(Path.is_file, (stored / "bucket").rglob("*")):
        key = f"{url.path[1:]}/{path.relative_to(stored / 'bucket')}"
        s3.put_object(Bucket=url.netloc, Key=key, Body=path.read_bytes())
    return env


@pytest.mark.parametrize("kind", ["sqlite", "postgresql"])
def test_database_and_bucket_open_whole(kind, stored, expected, services, signing_key, tmp_path):
    env = restore(kind, stored, tmp_path, services) | {"JAXDEPOT_REPORT_DAYS": "36500"}
    with running_registry(tmp_path, env) as registry, registry.http() as http:
        for page, then in expected[kind]["pages"].items():
            assert_holds(http.get(page).json(), then)
        reports = http.get("/v1/fleet/reports", params={"robot": "arm-001"}).json()["items"]
        assert len(reports) == 3
        assert http.post("/v1/fsck").json()["damaged"] == []

        world = World(registry, signing_key, tmp_path, "arm")
        world.settings["trusted_keys"] = expected["key"]
        for robot_id, on_stable in ("arm-001", 2), ("arm-002", 1):  # in the rollout, and not
            robot = world.client(token=expected[kind]["token"], robot_id=robot_id)
            loaded = robot.load_all(["arm@stable", "arm==1.0", "arm@latest"])
            assert [gain_of(executable) for executable in loaded] == [on_stable, 1, 2]
        assert world.push(jaxdepot.Program("arm", lambda: 4)).version == 4

        # The rollout that was in progress can be widened and halted, and keeps its robots.
        stable = "/v1/programs/arm/channels/stable"
        channel = http.get(stable).json()
        percent = channel["rollout"]["percent"] + 1
        body = {"version": 2, "revision": channel["revision"], "percent": percent, "halt_after": 1}
        http.post(f"{stable}/promote", json=body | {"force": True}).raise_for_status()
        for robot_id in (f"arm-{number:03}" for number in range(12)):
            (answer,) = resolve(http, "arm@stable", robot_id=robot_id).answers
            assert answer.version == (2 if rollout_rank("arm", robot_id) < percent else 1)
        send_reports(http, rejection("arm", "arm-001"))
        assert http.get(stable).json()["rollout"] is None


@pytest.mark.parametrize("role", ["cache_dir", "baked_cache_dir"])
def test_robot_cache_boots_offline_and_remembers_its_yank(role, stored, expected, tmp_path):
    folders = {"cache_dir": tmp_path / "empty", role: stored / "cache"}
    robot = jaxdepot.Client(trusted_keys=expected["key"], **folders)
    loaded = robot.load_all(["arm@stable", "arm@2", "arm@latest"])
    assert [gain_of(executable) for executable in loaded] == [2, 2, 2]
    with pytest.raises(jaxdepot.NoArtifactError, match="yanked"):
        robot.load("arm@3")


def test_robot_cache_keeps_its_waiting_report(stored):
    (report,) = Cache(Settings(cache_dir=stored / "cache")).spool.waiting().values()
    assert (report.robot_id, report.program, report.version) == ("arm-001", "arm", 2)


def test_same_source_finds_its_artifact_by_program_hash(stored, expected, world):
    """The fixture's jax is the main environment's. With another, make a new fixture beside it."""
    world.write(arm=SOURCE)
    settings = {"url": "", "trusted_keys": expected["key"], "cache_dir": stored / "cache"}
    boot = world.run("from arm import program\ndone(boot(program))", env={"GAIN": "2"}, **settings)
    assert (boot["source"], boot["version"], boot["compiles"]) == ("cache", 2, 0), boot["reason"]
