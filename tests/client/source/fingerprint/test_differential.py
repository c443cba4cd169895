"""Build a program, change one thing, and judge a fresh process's hit by what jit lowers."""

import importlib.util
import sys

import pytest

from tests.client.source.fingerprint import differential
from tests.client.source.fingerprint.generator import generated_cases, generated_library_cases

CASES = [
    case
    for case in (*differential.written_cases(), *generated_cases(30), *generated_library_cases(60))
    if "import attrs" not in case.text or importlib.util.find_spec("attrs")
]


def pytest_generate_tests(metafunc):
    if "case" in metafunc.fixturenames:
        half = int(sys.version_info < (3, 11))  # the oldest and the newest Python share the cases
        cases = CASES[half::2] if metafunc.config.option.brief else CASES
        metafunc.parametrize("case", cases, ids=lambda case: case.name)


@pytest.fixture(scope="module")
def seen(request, tmp_path_factory):
    """What each selected case's builder and robots saw. One pair of processes runs them all."""
    parameters = (
        item.callspec.params for item in request.session.items if hasattr(item, "callspec")
    )
    chosen = [p["case"] for p in parameters if isinstance(p.get("case"), differential.Case)]
    return differential.run(chosen, tmp_path_factory.mktemp("cases"))


def test_a_hit_is_always_right_and_harmless_edits_hit(case, seen):
    assert differential.fault(case, *seen[case.name]) is None


def test_cases_have_distinct_names_and_known_verdicts():
    assert len({case.name for case in CASES}) == len(CASES)
    assert {case.verdict for case in CASES} == {"differs", "hits", "never", "traces"}
