"""The README and the tutorial run as they are printed, and the manual builds."""

import os
import re
import runpy
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from jaxdepot import errors
from tests.support.networks import unused_url
from tests.support.registry import clean_env
from tests.support.world import ROOT

# Installing has tests of its own, so a new environment's commands are this one's.
WITHOUT_INSTALLING = """
python3() { test "$1 $2" = "-m venv" && mkdir -p "$3/bin" && touch "$3/bin/activate"; }
pip() { test "$1" = install; }
"""
BLOCK_START = "--- next block ---"


def script_and_outputs(page):
    """Return a page as one script, and the output that it shows after each block of that."""
    script, shown = WITHOUT_INSTALLING, []
    for language, text in re.findall(r"```(\w+)\n(.*?)```", page, re.S):
        if language == "python":
            script += f"cat > {text.split()[1]} <<'END'\n{text}END\n"
        elif language == "text":
            shown[-1] = text
        elif not text.startswith("make "):
            script += f"echo '{BLOCK_START}'\n{text}"
            shown.append(None)
    return script, shown


def steady_words(output):
    """Leave out what differs between runs and machines: times, sizes, hashes and the target."""
    output = re.sub(r"[\d.]+ (?:ms|s|kB)\b|\b[0-9a-f]{12}\b|(?<= on )cpu .*", "", output)
    return output.split()


@pytest.mark.parametrize("page", ["README.md", "docs/tutorial.md"])
def test_commands_run_and_print_what_is_shown(page, tmp_path):
    port = unused_url().rpartition(":")[2]
    script, shown = script_and_outputs((ROOT / page).read_text().replace("8000", port))
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    env = {"PATH": path, "JAXDEPOT_CACHE_DIR": str(tmp_path), "JAXDEPOT_CONFIG": os.devnull}
    with (tmp_path / "output").open("w+") as output:
        shell = subprocess.Popen(
            ["bash", "-ec", script],
            cwd=tmp_path,
            env=clean_env(env),
            stdout=output,
            start_new_session=True,
        )
        try:
            assert shell.wait(timeout=600) == 0
        finally:
            with suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGTERM)
    printed = (tmp_path / "output").read_text().split(BLOCK_START)[1:]
    assert any(shown)
    for expected, actual in zip(shown, printed, strict=True):
        assert expected is None or steady_words(actual) == steady_words(expected), actual


def test_generated_references_are_current():
    for path, text in runpy.run_path(f"{ROOT}/tools/write_reference.py")["pages"]().items():
        assert path.read_text() == text, "run tools/write_reference.py"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Build the manual, which fails on a broken link."""
    folder = tmp_path_factory.mktemp("site")
    subprocess.run([sys.executable, "-m", "mkdocs", "build", "-d", folder], cwd=ROOT, check=True)
    return folder


def test_site_has_search_and_loads_nothing_from_elsewhere(site):
    assert "halt-after" in (site / "search/search_index.json").read_text()
    for page in site.rglob("*.html"):
        loaded = re.findall(r'<(?:script|link|img)\b[^>]*\b(?:src|href)="([^"]*)', page.read_text())
        assert loaded
        assert [address for address in loaded if "//" in address] == []


def test_errors_point_to_sections_that_exist(site):
    sections = re.findall(r'id="([^"]*)"', (site / "troubleshooting/index.html").read_text())
    sources = "".join(path.read_text() for path in Path(errors.__file__).parent.rglob("*.py"))
    pointed = set(re.findall(r'\bsee\("(.*?)"\)', sources))
    assert pointed
    assert pointed <= set(sections)


def test_links_outside_the_manual_lead_somewhere():
    for page in ROOT.glob("*.md"):
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            assert (ROOT / path).exists(), f"{page.name} links to {path}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", (ROOT / path).read_text().lower(), re.M)
                assert anchor in [heading.replace(" ", "-") for heading in headings]
