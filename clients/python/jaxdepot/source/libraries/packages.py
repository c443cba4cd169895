"""Identifying an installed package by the content of all its code."""

import base64
import functools
import hashlib
import importlib.util
import os
import re
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from jaxdepot.source.fingerprint.code.syntax import matches_its_file
from jaxdepot.source.fingerprint.code_origin import namespace_of, package_of

_CODE = re.compile(r"\.(pyc?|so(\.[\d.]+)?)$")


class _Recorded(NamedTuple):
    digest: str
    size: int
    record: os.stat_result


def package_hash(package: str) -> str:
    """Hash each code file of a package. Raises `OSError` if one has changed since its import."""
    modules = (namespace_of(name) for name in list(sys.modules) if package_of(name) == package)
    imported = {namespace.get("__file__"): namespace for namespace in modules}
    lines = []
    for home in _homes(package):
        site, name = os.path.split(home)
        recorded = _recorded(site, name)
        for path in _code_files(home):
            relative, status = path[len(site) + 1 :], os.stat(path)
            is_new = _process_start() < status.st_ctime <= time.time()
            if is_new and path in imported and not matches_its_file(imported[path]):
                raise OSError(f"{path} has changed since it was imported")
            # A copy of a tree loses the times that show an edit, so Python that runs is read.
            known = None if path in imported and path[-3:] == ".py" else recorded.get(relative)
            digest = known.digest if known and _is_untouched(status, known) else _hash_file(path)
            lines.append(f"{relative} {digest}")
    return hashlib.sha256("\n".join(sorted(lines)).encode(errors="replace")).hexdigest()


def _homes(package: str) -> list[str]:
    """Return a package's folders, or a lone module's file, with no import."""
    namespace = namespace_of(package)
    homes, file = namespace.get("__path__"), namespace.get("__file__")
    if not namespace and (spec := importlib.util.find_spec(package)):
        homes, file = spec.submodule_search_locations, spec.origin
    if not (homes or file):
        raise OSError(f"{package} is not installed")
    return [str(home) for home in homes or [file]]


def _code_files(home: str) -> Iterator[str]:
    if not os.path.isdir(home):
        yield home
    for folder, folders, files in os.walk(home, followlinks=True):
        folders[:] = [name for name in folders if name != "__pycache__"]
        yield from (f"{folder}/{name}" for name in files if _CODE.search(name))


def _recorded(site: str, name: str) -> dict[str, _Recorded]:
    """Return what the installer noted of each file of a package, by its path below `site`."""
    start = os.fsencode(name)
    row = re.compile(rb"\n(%s[/.][^,]*),sha256=([\w-]+),(\d+)" % re.escape(start))
    return {
        os.fsdecode(path): _Recorded(digest.decode(), int(size), status)
        for text, status in _records(site)
        for path, digest, size in row.findall(text)
    }


@functools.cache
def _records(site: str) -> list[tuple[bytes, os.stat_result]]:
    paths = Path(site).glob("*.dist-info/RECORD")
    return [(b"\n" + path.read_bytes(), path.stat()) for path in paths]


def _is_untouched(file: os.stat_result, known: _Recorded) -> bool:
    is_older = file.st_mtime <= known.record.st_mtime and file.st_ctime < known.record.st_ctime
    return is_older and file.st_size == known.size


def _hash_file(path: str) -> str:
    with open(path, "rb") as file:
        return base64.urlsafe_b64encode(hashlib.sha256(file.read()).digest()).decode().rstrip("=")


def _process_start() -> float:
    """Return when this process began, by the clock as it is now set."""
    return time.time() - time.clock_gettime(time.CLOCK_BOOTTIME) + _start_since_boot()


@functools.cache
def _start_since_boot() -> float:
    with open("/proc/self/stat", "rb") as file:
        return int(file.read().rpartition(b")")[2].split()[19]) / os.sysconf("SC_CLK_TCK")
