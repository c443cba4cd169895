"""An installed package counts by the content of all its code."""

import os
import sys

import pytest

from jaxdepot.source.fingerprint.code_origin import Origin, Origins
from jaxdepot.source.libraries import packages


def install(site, **files):
    """Write a package `gains` and its RECORD, as pip does."""
    rows = []
    for name, text in files.items():
        path = site / "gains" / f"{name}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        os.utime(path, (1e9, 1e9))
        rows.append(f"gains/{name}.py,sha256={packages._hash_file(path)},{len(text)}\n")
    record = site / "gains-1.0.dist-info/RECORD"
    record.parent.mkdir(exist_ok=True)
    while not record.exists() or record.stat().st_ctime <= path.stat().st_ctime:
        record.write_text("".join(rows))
    return site


@pytest.fixture
def hash_in(monkeypatch):
    def hash_in(site):
        monkeypatch.syspath_prepend(site)
        return packages.package_hash("gains")

    return hash_in


def test_hash_follows_every_file_and_not_the_place_or_the_installer(tmp_path, hash_in):
    first = hash_in(install(tmp_path / "a", __init__="", table="P = 2"))
    bare = install(tmp_path / "b", __init__="", table="P = 2")
    (bare / "gains-1.0.dist-info/RECORD").unlink()
    assert hash_in(bare) == first
    assert hash_in(install(tmp_path / "c", __init__="", table="P = 3")) != first
    assert hash_in(install(tmp_path / "d", __init__="", table="P = 2", more="")) != first


@pytest.mark.parametrize("clock", [None, 0, 1e9], ids=["now", "1970", "as installed"])
def test_edit_in_place_shows_whatever_time_the_file_claims(tmp_path, hash_in, clock):
    site = install(tmp_path, __init__="", table="P = 2")
    before = hash_in(site)
    (site / "gains/table.py").write_text("P = 3")
    os.utime(site / "gains/table.py", None if clock is None else (clock, clock))
    assert hash_in(site) != before


def test_package_that_was_upgraded_after_its_import_has_no_hash(tmp_path, hash_in):
    hash_in(install(tmp_path, __init__="def gain(): return 2"))
    __import__("gains")
    try:
        install(tmp_path, __init__="def gain(): return 3")
        with pytest.raises(OSError, match="changed since it was imported"):
            hash_in(tmp_path)
    finally:
        del sys.modules["gains"]


def test_sibling_package_in_a_colcon_workspace_is_the_users_own(tmp_path):
    (tmp_path / "install/arm/share/colcon-core").mkdir(parents=True)
    inside = "lib/python3.11/site-packages/arm/__init__.py"
    assert Origins().of_module("arm", f"{tmp_path}/install/arm/{inside}") is Origin.USER
    assert Origins().of_module("arm", f"{tmp_path}/venv/{inside}") is Origin.LIBRARY
