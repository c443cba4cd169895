"""The robot's disk: damage, no room, other processes, and a cache baked into an image."""

import concurrent.futures
import errno
import json
import os
import random
import shutil

import numpy as np
import pytest

import jaxdepot
from jaxdepot.cache import records
from jaxdepot.cache.store import CacheEntry
from tests.support.networks import unused_url


def files_in(folder):
    return sorted(path for path in folder.rglob("*") if path.is_file() and path.stat().st_size)


def flip(path, random):
    data = bytearray(path.read_bytes())
    data[random.randrange(len(data))] ^= 1 << random.randrange(8)
    path.write_bytes(data)


def replace(path, make):
    path.unlink()
    make(path)


DAMAGE = {
    "a flipped bit": flip,
    "cut short": lambda path, _: os.truncate(path, path.stat().st_size // 2),
    "emptied": lambda path, _: path.write_bytes(b""),
    "removed": lambda path, _: path.unlink(),
    "a folder": lambda path, _: replace(path, os.mkdir),
    "a pipe": lambda path, _: replace(path, os.mkfifo),
    "its folder a file": lambda path, _: (shutil.rmtree(path.parent), path.parent.touch()),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_cache_heals_after_damage_to_any_one_file(world, program, boot, damage):
    world.push(program)
    chance, cache, whole = random.Random(0), world.folder / "cache", world.folder / "whole"
    boot(), boot(f"{world.name}@latest")
    shutil.copytree(cache, whole)
    for path in files_in(cache):
        shutil.rmtree(cache)
        shutil.copytree(whole, cache)
        DAMAGE[damage](path, chance)
        for what in program, f"{world.name}@latest":
            assert boot(what).source in ("registry", "cache"), path
            assert boot(what, url=unused_url()).source == "cache", path


def test_flipped_bit_in_a_local_compile_is_never_run(world, boot):
    chance = random.Random(0)
    boot()
    for _ in range(3):
        flip(max(files_in(world.folder / "cache"), key=lambda path: path.stat().st_size), chance)
        assert [boot().source, boot().source] == ["compiled", "cache"]


def test_flipped_bit_in_a_version_number_does_not_answer_another_pin(world, program, boot):
    world.push(program)
    boot(f"{world.name}@1")
    (entry,) = (world.folder / "cache").glob("*/artifacts/*/*.json")
    entry.write_bytes(entry.read_bytes().replace(b'"version":1', b'"version":3'))
    with pytest.raises(jaxdepot.NoArtifactError):
        boot(f"{world.name}@3", url=unused_url())


def test_no_flipped_bit_turns_a_record_into_another(tmp_path):
    path, record = tmp_path / "record", CacheEntry("text", 17)
    records.write(path, record)
    assert records.read(path, CacheEntry, 1000) == record
    whole = path.read_bytes()
    for bit in range(8 * len(whole)):
        path.write_bytes((int.from_bytes(whole, "big") ^ 1 << bit).to_bytes(len(whole), "big"))
        assert records.read(path, CacheEntry, 1000) in (record, None)


def test_cached_download_needs_a_trusted_key_at_every_boot(world, program, boot):
    world.push(program)
    boot()
    assert boot(trusted_keys=[]).source == "compiled"


def test_copied_cache_brings_no_unsigned_compile(world, boot):
    assert [boot().source, boot().source] == ["compiled", "cache"]
    shutil.copytree(world.folder / "cache", world.folder / "copy")
    assert boot(cache_dir=world.folder / "copy").source == "compiled"
    assert boot(cache_dir=world.folder / "new", baked_cache_dir=world.folder / "cache").source == (
        "compiled"
    )


def test_cache_that_cannot_be_made_does_not_stop_a_boot(world, program, boot):
    (world.folder / "file").touch()
    for expected in "compiled", "registry":
        for folder in world.folder / "file" / "cache", "/proc/self/read-only":
            report = boot(cache_dir=folder)
            assert report.source == expected
            assert "not kept" in report.reason
        world.push(program)


def test_full_disk_does_not_stop_a_boot_and_leaves_nothing_half_written(world, program):
    world.push(program)
    reports = world.run("""
        import resource, signal, sys
        sys.dont_write_bytecode = True  # Python would leave its own files cut short
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
        client = jaxdepot.Client(reports=True)
        loaded = client.load_all([NAME + "@1", jaxdepot.Program(NAME, lambda x: -x, (1.0,))])
        done([[one.report.source, "not kept" in one.report.reason] for one in loaded])
    """)
    assert reports == [["registry", True], ["compiled", True]]
    assert not list((world.folder / "cache").rglob(".partial-*"))


def table_program(world, seed):
    table = np.random.default_rng(seed).random(100_000, np.float32)
    return jaxdepot.Program(f"{world.name}-{seed}", lambda x: x * table, (1.0,))


def test_least_recently_used_artifact_leaves_when_the_cache_is_full(world):
    def source(seed):
        return world.client(cache_size="1 MB").load(table_program(world, seed)).report.source

    assert [source(seed) for seed in (1, 2, 1, 3)] == ["compiled", "compiled", "cache", "compiled"]
    assert sum(path.stat().st_size for path in files_in(world.folder / "cache")) < 1e6
    assert [source(seed) for seed in (1, 3, 2)] == ["cache", "cache", "compiled"]


def test_processes_share_a_cache_while_they_evict_each_others_artifacts(world):
    for seed in range(3):
        world.push(table_program(world, seed))
    script = """
        client = jaxdepot.Client(cache_size="900 kB")
        for turn in range(45):
            table = np.random.default_rng(turn % 3).random(100_000, np.float32)
            assert (client.load(f"{NAME}-{turn % 3}@1", warm=False)(1.0) == table).all()
        done(True)
    """
    with concurrent.futures.ThreadPoolExecutor() as pool:
        assert all(pool.map(world.run, [script] * 2))


def test_new_version_downloads_no_constant_that_an_old_one_brought(world):
    table = np.random.default_rng(0).random(100_000, np.float32)
    for fn in (lambda x: x * table), (lambda x: x + table):
        world.push(jaxdepot.Program(world.name, fn, (1.0,)))
    sizes = [
        json.loads(world.cli("pull", f"{world.name}@{version}", "--json").stdout)[0]["downloaded"]
        for version in (1, 2)
    ]
    assert sizes[0] > table.nbytes > 10 * sizes[1]


def test_baked_cache_works_beneath_a_writable_one_and_is_checked_all_the_same(world, program, boot):
    world.push(program)
    image = world.folder / "image"
    (world.folder / "robot.json").write_text(world.cli("target").stdout)
    world.cli("pull", f"{world.name}@latest", "--target", "robot.json", "--cache-dir", image)
    before = {path: path.read_bytes() for path in files_in(image)}
    offline = {"url": unused_url(), "baked_cache_dir": image}
    assert boot(**offline).source == boot(f"{world.name}@latest", **offline).source == "cache"
    assert boot(**offline, trusted_keys=[]).source == "compiled"
    listed = json.loads(world.cli("cache", "--json", baked_cache_dir=image).stdout)
    assert sorted(row["origin"] for row in listed) == ["baked", "compiled"]
    assert "Removed 1 artifact " in world.cli("cache", "clear", baked_cache_dir=image).stderr
    assert {path: path.read_bytes() for path in files_in(image)} == before


def test_files_that_cannot_be_read_just_now_are_not_taken_for_damage(
    world, program, boot, monkeypatch
):
    def no_memory(*args, **kwargs):
        raise OSError(errno.ENOMEM, "Cannot allocate memory")

    world.push(program)
    boot()
    with monkeypatch.context() as patch:
        patch.setattr("jaxdepot.cache.files.mmap.mmap", no_memory)
        assert boot(url="").source == "compiled"
    assert boot(f"{world.name}@1", url="").source == "cache"


def test_baked_cache_that_does_not_exist_is_named(world, boot):
    assert "dpot does not exist" in boot(baked_cache_dir=world.folder / "dpot").reason
