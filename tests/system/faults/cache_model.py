"""A model of one robot's cache, checked after every step of a random history.

python -m tests.system.faults.cache_model --histories 300 --seed 1
"""

import collections
import contextlib
import dataclasses
import functools
import logging
import os
import resource
import secrets
import shutil
import sys
import tempfile
from pathlib import Path
from unittest import mock

import click
import hypothesis
import numpy as np
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

import jaxdepot
from jaxdepot.loading import reporter
from jaxdepot.operations.pull import pull
from jaxdepot.protocol.documents import sha256
from jaxdepot.protocol.manifest import Blob
from jaxdepot.publish.build import build
from jaxdepot.publish.build_target import BuildTarget
from jaxdepot.settings import Settings
from tests.support import artifacts
from tests.support.networks import Relay, answering, for_blobs
from tests.support.registry import running_registry
from tests.support.world import unchecked

TABLE = np.zeros(2**16, np.float32)
REFERENCES = "@latest", "@stable", "@1"

_FAILING = answering(b"", "500 Oops")
NETWORKS = {"up": lambda request, chunks: chunks, "no blobs": for_blobs(_FAILING), "down": _FAILING}

references = st.sampled_from(("@latest", *REFERENCES))
networks = st.sampled_from(("up", "up", *NETWORKS))
disks = st.sampled_from(("free", "free", "full"))
rooms = st.sampled_from((100, 100, 2, 1))  # the cache_size, in builds


@functools.cache
def _template():
    with unchecked():
        program = jaxdepot.Program("model", lambda x: x + TABLE, (np.float32(0),))
        return build(program, BuildTarget()).bundle


def artifact(name, version):
    """Return a real build that answers with `version`. Only its constant differs from another's."""
    made, table = _template(), (TABLE + version).tobytes()
    manifest = dataclasses.replace(
        made.manifest,
        name=name,
        function_hash=sha256(table),
        program_hash=sha256(table),
        constants=(Blob(sha256(table), len(table)),),
    )
    blobs = {digest: bytes(data) for digest, data in made.blobs.items()} | {sha256(table): table}
    return artifacts.FakeArtifact(manifest, blobs, artifacts.KEY)


@contextlib.contextmanager
def writing_to(disk):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    # Python would leave its own files cut short.
    with mock.patch.object(sys, "dont_write_bytecode", True):
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]) if disk == "full" else limits)
        try:
            yield
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)


class Link(Relay):
    """The robot's way to the registry. Its address stays the same through each outage."""

    def __init__(self, upstream):
        super().__init__(upstream, lambda request, chunks: NETWORKS[self.state](request, chunks))
        self.state = "up"


@dataclasses.dataclass
class Known:
    """The versions that a robot knows of one reference."""

    meant: set = dataclasses.field(default_factory=set)  # by an answer, or in an image
    obtained: set = dataclasses.field(default_factory=set)  # run or pulled
    imaged: set = dataclasses.field(default_factory=set)
    withdrawn: set = dataclasses.field(default_factory=set)
    reimaged: set = dataclasses.field(default_factory=set)  # withdrawn, then in a newer image


class Robot(RuleBasedStateMachine):
    """Drives the real client against a real registry. Each boot is a new `Client`."""

    def __init__(self, registry, http, link, counts):
        super().__init__()
        self.registry, self.http, self.link, self.counts = registry, http, link, counts
        self.name = f"m{secrets.token_hex(6)}"
        self.folder = Path(tempfile.mkdtemp(prefix="jaxdepot-model-"))
        self.cache, self.image = self.folder / "cache", self.folder / "image"
        self.cache.mkdir()
        self.builds, self.yanked, self.heard_yanked = {}, set(), set()
        self.known = collections.defaultdict(Known)

    def teardown(self):
        shutil.rmtree(self.folder)

    @initialize(is_imaged=st.booleans())
    def release(self, is_imaged):
        self.push()
        self.promote(0)
        if is_imaged:
            self.bake("@stable")

    @rule()
    def push(self):
        built = artifact(self.name, len(self.builds) + 1)
        self.builds[artifacts.push(self.http, built).stored.version] = built

    @rule(back=st.integers(0, 3))
    def promote(self, back):
        self.move("stable", "promote", version=self.recent(back), force=True)

    @rule(channel=st.sampled_from(("latest", "stable")))
    def roll_back(self, channel):
        self.move(channel, "rollback")

    @rule(back=st.integers(0, 3))
    def yank_or_undo(self, back):
        version = self.recent(back)
        method = "DELETE" if version in self.yanked else "PUT"
        path = f"/v1/programs/{self.name}/versions/{version}/yank"
        self.http.request(method, path, json={}).raise_for_status()
        self.yanked ^= {version}

    @rule(reference=references, network=networks, disk=disks, room=rooms)
    def boot(self, reference, network, disk, room):
        current = self.hear(reference) if network != "down" else None
        promised = self.promised(reference)
        with writing_to(disk):
            version = self.load(reference, network, cache_size=_bytes(room))
        if network == "up" and current not in self.yanked:
            assert version == current
        self.judge(reference, version, promised)
        if version and network != "down":  # else the record may be an image's, and leave with it
            self.known[reference].obtained.add(version)

    @rule(reference=references, network=networks, disk=disks, room=rooms)
    def pull(self, reference, network, disk, room):
        current = self.hear(reference) if network != "down" else None
        with writing_to(disk):
            has_pulled = self.fill(reference, network, cache_size=_bytes(room))
        if has_pulled:
            assert self.is_on_disk(current)
            self.known[reference].obtained.add(current)

    @rule(reference=references, change=st.sampled_from(("push", "rollback", "yank")), disk=disks)
    def boot_around_a_change(self, reference, change, disk):
        """The common order of events, which chance alone would seldom find."""
        self.push()
        self.promote(0)
        self.boot(reference, "up", "free", 100)
        if change == "push":
            self.push()
        elif change == "yank":
            self.yank_or_undo(0)
        else:
            self.roll_back("latest")
            self.roll_back("stable")
        self.boot(reference, "no blobs", disk, 100)

    @rule(reference=references)
    def bake(self, reference):
        fresh = self.folder / "fresh"
        if self.fill(reference, "up", cache_dir=fresh, baked_cache_dir=None, url=self.registry.url):
            shutil.rmtree(self.image, ignore_errors=True)
            fresh.rename(self.image)
            for known in self.known.values():
                known.imaged = set()
            known = self.known[reference]
            known.imaged = {self.meaning(reference)}
            known.meant |= known.imaged
            known.reimaged |= known.imaged
        shutil.rmtree(fresh, ignore_errors=True)

    @rule(room=st.sampled_from((1, 2)))
    def evict(self, room):
        other = f"other-{secrets.token_hex(6)}"
        artifacts.push(self.http, artifact(other, 1000))
        self.link.state = "up"
        with self.client(cache_size=_bytes(room)) as client:
            client.load(f"{other}@1", warm=False)
        blobs = (self.cache / "v1/blobs").iterdir()
        assert sum(path.stat().st_size for path in blobs) <= _bytes(room)

    @precondition(lambda self: any(self.cache.iterdir()))
    @rule(kind=st.sampled_from(("answers", "artifacts", "blobs", "*")), keep=st.integers(0, 40))
    def tear(self, kind, keep):
        """A power cut leaves the newest file of some kind short, or empty."""
        written = [p for p in self.cache.glob(f"v1/{kind}/**/*") if p.is_file()]
        if written := [path for path in written if path.stat().st_size > keep]:
            os.truncate(max(written, key=os.path.getmtime), keep)

    @rule(disk=disks)
    def report(self, disk):
        self.hear_flags()
        self.link.state = "up"
        with writing_to(disk):
            assert reporter.deliver(Settings.load(**self.settings()))

    @invariant()
    def offline_boot_keeps_both_promises(self):
        copy = shutil.copytree(self.cache, self.folder / "copy", copy_function=os.link)
        for reference in REFERENCES:
            version = self.load(reference, "down", cache_dir=copy)
            self.judge(reference, version, self.promised(reference))
        shutil.rmtree(copy)
        self.counts["steps"] += 1

    def judge(self, reference, version, promised):
        known = self.known[reference]
        if version is None:
            assert not promised, f"{reference} did not boot, with {promised} on disk"
        else:
            assert version in known.meant or reference == f"@{version}", "never this reference's"
            assert version not in self.heard_yanked, "yanked"
            assert version not in known.withdrawn - known.reimaged, "rolled back"
        self.counts["boots" if version else "refusals"] += 1
        self.counts["boots that were promised"] += bool(promised)
        self.counts["checks with a withdrawn build on disk"] += any(
            map(self.is_on_disk, known.withdrawn | self.heard_yanked)
        )

    def promised(self, reference):
        known = self.known[reference]
        good = (known.obtained | known.imaged) - known.withdrawn - self.heard_yanked
        return set(filter(self.is_on_disk, good))

    def hear(self, reference):
        """Note what the robot is about to be told."""
        current, known = self.meaning(reference), self.known[reference]
        taken_back = {version for version in known.meant if version > current}
        known.withdrawn = (known.withdrawn | taken_back) - {current}
        known.reimaged -= taken_back
        known.meant.add(current)
        self.hear_flags(current)
        return current

    def hear_flags(self, *named):
        told = {version for version in self.builds if self.entries(version)}.union(named)
        self.heard_yanked = (self.heard_yanked - told) | (self.yanked & told)

    def entries(self, version):
        return list(self.folder.glob(f"[ci]*/v1/artifacts/*/*{self.builds[version].id}.json"))

    def is_on_disk(self, version):
        def is_whole(blob):
            paths = (root / "v1/blobs" / blob.digest for root in (self.cache, self.image))
            return any(path.exists() and path.stat().st_size == blob.size for path in paths)

        manifest = self.builds[version].manifest
        has_entry = any(path.read_bytes().endswith(b'"}') for path in self.entries(version))
        needed = manifest.executable, manifest.interface, *manifest.constants
        return has_entry and all(map(is_whole, needed))

    def meaning(self, reference):
        return artifacts.resolve(self.http, self.name + reference).answers[0].version

    def recent(self, back):
        return max(1, len(self.builds) - back)

    def move(self, channel, action, **body):
        path = f"/v1/programs/{self.name}/channels/{channel}"
        revision = self.http.get(path).json().get("revision", 0)
        answer = self.http.post(f"{path}/{action}", json={"revision": revision, **body})
        assert answer.status_code in (200, 409), answer.text

    def settings(self, **changes):
        return {
            "url": self.link.url,
            "token": self.registry.admin_token,
            "trusted_keys": artifacts.KEY.public,
            "cache_dir": self.cache,
            "baked_cache_dir": self.image,
            "timeout": 60,
            "reports": False,
        } | changes

    def client(self, **changes):
        """It starts no reporter, which would hear of yanks at times that the model cannot know."""
        client = jaxdepot.Client(**self.settings(**changes))
        client._reporter.send = lambda reports: None
        return client

    def load(self, reference, network, **changes):
        """Return the version that boots, or None."""
        self.link.state = network
        with self.client(**changes) as client:
            try:
                executable = client.load(self.name + reference, allow_compile=False, warm=False)
            except jaxdepot.NoArtifactError:
                return None
        assert np.asarray(executable(np.float32(0)))[0] == executable.report.version
        return executable.report.version

    def fill(self, reference, network, **changes):
        """Return whether the pull succeeded."""
        self.link.state = network
        settings = Settings.load(**self.settings(**changes))
        with contextlib.suppress(jaxdepot.Error):
            return any(pull([self.name + reference], settings))
        return False


def _bytes(builds):
    return builds * TABLE.nbytes + 100_000


def check(registry, histories, steps, seed):
    """Run the model, and return counts of what it met."""
    counts = collections.Counter()
    options = hypothesis.settings(
        max_examples=histories,
        stateful_step_count=steps,
        deadline=None,
        database=None,
        phases=[hypothesis.Phase.generate],  # shrinking a history takes many minutes
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    with registry.http() as http, Link(registry.url) as link:

        @hypothesis.seed(seed)
        def robot():
            return Robot(registry, http, link, counts)

        run_state_machine_as_test(robot, settings=options)
    return counts


@click.command()
@click.option("--histories", type=click.IntRange(1), default=300, show_default=True)
@click.option("--seed", type=int, default=lambda: secrets.randbelow(10**6), help="Else random.")
def main(histories, seed):
    """Stop at the first history after which a robot fails to boot, or boots what was withdrawn."""
    click.echo(f"Seed {seed}.")
    logging.getLogger("jaxdepot").setLevel(logging.ERROR)
    os.environ["JAXDEPOT_CONFIG"] = os.devnull
    with tempfile.TemporaryDirectory() as folder, running_registry(folder) as registry:
        for outcome, count in sorted(check(registry, histories, 40, seed).items()):
            click.echo(f"{count:8,} {outcome}")


if __name__ == "__main__":
    main()
