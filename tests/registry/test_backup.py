"""The steps of "Backup and restore" in docs/guides/operating.md."""

import shutil
import sqlite3
import subprocess
from contextlib import closing
from urllib.parse import urlsplit

from tests.support.artifacts import fake_artifact, push, resolve
from tests.support.registry import running_registry
from tests.support.services import program

SKIP_NUMBERS = "UPDATE programs SET last_version = last_version + 1000"
GOOD, BAD, LATE = (fake_artifact("ilqr", code) for code in ("good", "bad", "late"))


def fill(registry):
    """Return a robot's token."""
    with registry.http() as http:
        push(http, GOOD)
        push(http, BAD)
        http.put("/v1/programs/ilqr/versions/2/yank").raise_for_status()
    return registry.token("pull")


def push_late(registry):
    with registry.http() as http:
        assert push(http, LATE).stored.version == 3


def assert_restored(registry, token):
    with registry.http(token) as robot, registry.http() as admin:
        found = resolve(robot, "ilqr@latest", "ilqr@3", held=[BAD.id])
        assert [offer.manifest for offer in found.answers[0].offers] == [GOOD.text]
        assert found.answers[1].absent
        assert {flags.artifact for flags in found.flags if flags.yanked} == {BAD.id}
        assert {d: robot.get(f"/v1/blobs/{d}").content for d in GOOD.blobs} == GOOD.blobs
        checked = admin.post("/v1/fsck").json()
        assert (checked["blobs"], checked["damaged"]) == (5, [])
        assert len(admin.get("/v1/audit", params={"action": "version.yank"}).json()["items"]) == 1
        # Robots may remember the version 3 that was lost, so no other code may get its number.
        assert push(admin, fake_artifact("ilqr", "next")).stored.version == 1003


def test_postgresql_and_a_bucket_come_back_from_a_backup_taken_while_serving(services, tmp_path):
    old, new, dump = services.fresh_env(), services.fresh_env(), tmp_path / "registry.dump"
    source, copy = (urlsplit(env["JAXDEPOT_STORAGE_URL"]).netloc for env in (old, new))
    s3 = services.minio.client()
    s3.create_bucket(Bucket=copy)
    with running_registry(tmp_path / "old", old) as registry:
        token = fill(registry)
        url = old["JAXDEPOT_DATABASE_URL"]
        subprocess.run([program("pg_dump"), "--format=custom", "--file", dump, url], check=True)
        push_late(registry)
        for entry in s3.list_objects_v2(Bucket=source, Prefix="depot/blobs/")["Contents"]:
            s3.copy_object(Bucket=copy, Key=entry["Key"], CopySource=f"{source}/{entry['Key']}")

    url = new["JAXDEPOT_DATABASE_URL"]
    restore = [program("pg_restore"), "--no-owner", "--single-transaction", "--dbname", url, dump]
    subprocess.run(restore, check=True)
    subprocess.run([program("psql"), "-Xq", url, "-c", SKIP_NUMBERS], check=True)
    with running_registry(tmp_path / "new", new) as registry:
        assert_restored(registry, token)


def test_sqlite_and_a_folder_come_back_from_a_backup_taken_while_serving(tmp_path):
    backup = tmp_path / "new" / "data"
    backup.mkdir(parents=True)
    with running_registry(tmp_path / "old") as registry:
        token = fill(registry)
        with closing(sqlite3.connect(registry.data / "registry.db")) as live:
            live.execute(f"VACUUM INTO '{backup}/registry.db'")
        push_late(registry)
        shutil.copytree(registry.data / "storage" / "blobs", backup / "storage" / "blobs")

    with closing(sqlite3.connect(backup / "registry.db")) as restored, restored:
        restored.execute(SKIP_NUMBERS)
    with running_registry(tmp_path / "new") as registry:
        assert_restored(registry, token)
