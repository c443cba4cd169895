"""`pytest --jaxdepot-push`: when the tests pass, push each signature that they called."""

from collections.abc import Generator
from typing import Any

import pytest

import jaxdepot


def pytest_addoption(parser: pytest.Parser) -> None:
    """Add the plugin's flags."""
    group = parser.getgroup("jaxdepot")
    group.addoption(
        "--jaxdepot-push",
        action="store_true",
        help="if all tests pass, push every signature of a @jaxdepot.jit function that they called",
    )
    group.addoption("--jaxdepot-release", metavar="LABEL", help="the release label to push under")


@pytest.hookimpl(wrapper=True)
def pytest_runtestloop(session: pytest.Session) -> Generator[None, Any, Any]:
    """Record the calls that the tests make, and push them if all pass."""
    config = session.config
    if not config.getoption("--jaxdepot-push"):
        return (yield)
    if config.getoption("numprocesses", None):
        pytest.exit("--jaxdepot-push needs the tests in one process: add -n 0", returncode=4)
    with jaxdepot.recording() as programs:
        result = yield
    if not session.testsfailed:
        release = config.getoption("--jaxdepot-release")
        write = config.get_terminal_writer().line
        write("" if programs else "\njaxdepot: the tests called no @jaxdepot.jit function")
        for program in programs:
            try:
                pushed = jaxdepot.Client().push(program, release=release)
            except jaxdepot.Error as error:
                pytest.exit(f"jaxdepot could not push {program.name}: {error}", returncode=1)
            write(f"jaxdepot: pushed {pushed.name}@{pushed.version} for {pushed.inputs}")
    return result
