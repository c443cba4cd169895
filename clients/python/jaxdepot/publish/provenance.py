"""Where a build came from. It informs people, and decides nothing."""

import os
import subprocess

from jaxdepot.protocol.documents import one_line
from jaxdepot.protocol.manifest import SPECS_LENGTH, Provenance


def provenance(specs: tuple[str, ...] = ()) -> Provenance:
    """Return the git commit and the CI run, where there are any, with what the push was given."""
    commit = _git("rev-parse", "HEAD") or _first_set("GITHUB_SHA", "CI_COMMIT_SHA", "GIT_COMMIT")
    run = _first_set("CI_JOB_URL", "BUILDKITE_BUILD_URL", "CIRCLE_BUILD_URL", "BUILD_URL")
    github = [os.environ.get(f"GITHUB_{name}") for name in ("SERVER_URL", "REPOSITORY", "RUN_ID")]
    if all(github):
        run = "{}/{}/actions/runs/{}".format(*github)
    dirty = bool(_git("status", "--porcelain", "--untracked-files=no"))
    words = " ".join(specs)
    kept = specs if words == one_line(words, SPECS_LENGTH) else ()  # a part of them would mislead
    return Provenance(one_line(commit, 64) or None, dirty, one_line(run, 512) or None, specs=kept)


def _first_set(*variables: str) -> str:
    return next(filter(None, map(os.environ.get, variables)), "")


def _git(*arguments: str) -> str:
    try:
        done = subprocess.run(
            ["git", "--no-optional-locks", *arguments], capture_output=True, timeout=10, check=True
        )
    except (OSError, subprocess.SubprocessError):
        return ""
    return done.stdout.decode(errors="replace").strip()
