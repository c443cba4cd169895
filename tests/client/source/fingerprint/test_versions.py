"""Plain code has one function hash in every environment, so that its builds share a version."""

import re
import sys

import pytest

from jaxdepot.protocol.outline import compare_outlines
from tests.client.source.fingerprint import differential
from tests.client.source.fingerprint.generator import generated_cases
from tests.support.world import ROOT

# Code with no source counts by its bytecode, and some objects hold other things in each version.
NOT_PLAIN = re.compile(
    "exec|eval|reloaded|rewritten|changed after import|make_dataclass|conditional between modules"
    "|initializer|for each argument|sharding|singledispatch"
)
CASES = [
    case
    for case in (*differential.written_cases("language", "reach"), *generated_cases(45))
    if not NOT_PLAIN.search(case.name) and "named_scope" not in case.text
]


@pytest.mark.skipif(sys.version_info[:2] != (3, 11), reason="the main environment runs all three")
def test_function_hash_is_the_same_in_every_python_and_jax(tmp_path):
    folders = [case.write(tmp_path / str(i), edited=False) for i, case in enumerate(CASES)]
    pythons = [ROOT / name / "bin/python" for name in (".venv", ".venv-3.10", ".venv-3.12")]
    main, *others = (differential.hashes(folders, tmp_path, python) for python in pythons)
    differing = {
        case.name: compare_outlines(ours["outline"], theirs["outline"])[:3]
        for views in others
        for case, ours, theirs in zip(CASES, main, views, strict=True)
        if ours["hash"] != theirs["hash"]
    }
    assert not differing, "\n".join(map(str, differing.items()))
