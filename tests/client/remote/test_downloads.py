"""Many blobs over a poor link. The builds are made up, and are pulled rather than loaded."""

import os
import re
import threading
import time

import pytest

import jaxdepot
from jaxdepot.cache.cache import Cache
from jaxdepot.loading.fetcher import Fetcher
from jaxdepot.operations.pull import pull
from jaxdepot.remote import blobs, timeouts
from jaxdepot.remote.registry import RegistryClient
from jaxdepot.settings import Settings
from tests.support import artifacts
from tests.support.networks import Relay, answering, for_blobs, silent, unused_url

REFUSING = answering(b"", "500 Oops")


def push(world, count, size, code="code"):
    constants = [os.urandom(size) for _ in range(count)]
    built = artifacts.fake_artifact(world.name, code, constants=constants, key=world.key)
    with world.registry.http() as http:
        artifacts.push(http, built)
    return built


def fetch(world, **changes):
    settings = Settings.load(**world.settings | changes)
    (pulled,) = pull([f"{world.name}@latest"], settings, artifacts.MACHINE)
    return pulled


def stored(world):
    return {path.name: path.read_bytes() for path in world.folder.glob("cache/v1/blobs/*")}


def holds(world, built):
    on_disk = stored(world)
    return all(on_disk.get(b.digest) == built.blobs[b.digest] for b in built.manifest.constants)


class Metered:
    """A link that carries so many bytes of blobs, over all its connections, and then fails."""

    def __init__(self, allowance):
        self.left = allowance
        self._lock = threading.Lock()

    def __call__(self, request, chunks):
        if self.left <= 0:
            yield from REFUSING(request, chunks)
        answer = b"".join(chunks)
        for start in range(0, len(answer), 4096):
            with self._lock:
                if self.left <= 0:
                    return
                self.left -= 4096
            yield answer[start : start + 4096]


def test_many_blobs_share_a_few_connections_and_are_judged_by_their_joint_speed(world, monkeypatch):
    # The link is twice as fast as the floor, so each of its connections is well below that.
    for module in blobs, timeouts:
        monkeypatch.setattr(module, "MIN_BYTES_PER_SECOND", 50_000)
    built, turn, threads = push(world, 12, 40_000), threading.Lock(), []

    def shared(request, chunks):
        threads.append(sum(thread.name == "jaxdepot" for thread in threading.enumerate()))
        answer = b"".join(chunks)
        for start in range(0, len(answer), 1000):
            with turn:
                time.sleep(0.01)
            yield answer[start : start + 1000]

    with Relay(world.registry.url, for_blobs(shared)) as relay:
        fetch(world, url=relay.url, timeout=1.5)
    assert holds(world, built)
    assert max(threads) <= blobs.CONNECTIONS + 1  # the resolve's may still be ending


@pytest.mark.parametrize(("count", "size"), [(12, 50_000), (1, 600_000)])
def test_tries_add_up_even_where_none_brings_a_whole_blob(world, count, size):
    built = push(world, count, size)
    for _ in range(2):
        link = Relay(world.registry.url, for_blobs(Metered(250_000)))
        with link, pytest.raises(jaxdepot.Error, match="cannot pull"):
            fetch(world, url=link.url)
    with Relay(world.registry.url, for_blobs(Metered(300_000))) as link:
        fetch(world, url=link.url)
    assert holds(world, built)
    assert all(len(name) == 64 for name in stored(world))


def test_damaged_start_of_a_blob_is_fetched_again(world):
    built = push(world, 1, 200_000)
    link = Relay(world.registry.url, for_blobs(Metered(100_000)))
    with link, pytest.raises(jaxdepot.Error):
        fetch(world, url=link.url)
    (head,) = world.folder.glob(f"cache/v1/blobs/{built.manifest.constants[0].digest}.head")
    head.write_bytes(b"junk")
    fetch(world)
    assert holds(world, built)


def test_download_goes_on_when_the_link_returns(world):
    built = push(world, 1, 100_000)

    def away_for_a_while(request, chunks):
        if not re.search(rb"Range: bytes=", request):
            yield b"".join(chunks)[:50_000]
        elif len(relay.requests) > 10:
            yield from chunks

    with Relay(world.registry.url, for_blobs(away_for_a_while)) as relay:
        fetch(world, url=relay.url)
    assert holds(world, built)


@pytest.mark.parametrize("bucket", ["silent", "closed"])
def test_bucket_that_is_away_is_not_tried_for_each_blob(world, bucket):
    built = push(world, 30, 100)
    with Relay(world.registry.url, silent) as relay:
        settings = Settings.load(**world.settings | {"timeout": 2})
        fetcher = Fetcher(settings, Cache(settings), lambda: RegistryClient(settings))
        urls = dict.fromkeys(built.blobs, relay.url if bucket == "silent" else unused_url())
        fetcher.prefetch(built.manifest.constants, built.manifest, urls)
        for blob in built.manifest.constants:
            fetcher.get(blob, built.manifest, urls)
        fetcher.close()
    assert holds(world, built)
    assert len(relay.requests) <= blobs.CONNECTIONS


def test_broken_downloads_neither_pile_up_nor_evict_what_the_robot_has(world):
    good = push(world, 1, 100_000)
    fetch(world)
    for release in range(4):
        push(world, 1, 100_000, code=str(release))
        link = Relay(world.registry.url, for_blobs(Metered(80_000)))
        with link, pytest.raises(jaxdepot.Error):
            fetch(world, url=link.url, cache_size=150_000)
    assert holds(world, good)
    assert sum(map(len, stored(world).values())) < 200_000


def test_slow_disk_is_not_taken_for_a_slow_network(world, monkeypatch):
    built, keep_blob = push(world, 1, 100), Cache.keep_blob
    monkeypatch.setattr(Cache, "keep_blob", lambda *args: time.sleep(1.5) or keep_blob(*args))
    fetch(world, timeout=1)
    assert holds(world, built)


def test_robot_with_no_thread_to_spare_still_downloads(world, monkeypatch):
    def refuse(thread):
        raise RuntimeError("can't start new thread")

    built = push(world, 3, 100)
    monkeypatch.setattr(threading.Thread, "start", refuse)
    fetch(world)
    assert holds(world, built)
