"""Schemathesis makes requests from the OpenAPI document. None may get a 5xx."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.artifacts import fake_artifact, push
from tests.support.registry import clean_env, running_registry


# PostgreSQL is the stricter about text and numbers.
@pytest.mark.parametrize("fresh_env", ["services"], indirect=True)
def test_no_request_that_schemathesis_makes_is_a_server_error(fresh_env, tmp_path):
    with running_registry(tmp_path, fresh_env()) as registry, registry.http() as http:
        # The document's examples name ilqr@7 and ilqr@stable, and so get past the first look-up.
        for number in range(7):
            push(http, fake_artifact("ilqr", str(number)))
        http.post("/v1/programs/ilqr/channels/stable/promote", json={"version": 6, "revision": 0})
        paths = http.get("/openapi.json").json()["paths"]
        command = [
            *(
                Path(sys.executable).with_name("schemathesis"),
                "run",
                f"{registry.url}/openapi.json",
            ),
            *("--header", f"Authorization: Bearer {registry.admin_token}"),
            *("--checks", "not_a_server_error", "--phases", "examples,coverage,fuzzing"),
            *("--seed", "1", "--max-examples", "10", "--generation-database", "none"),
            *("--suppress-health-check", "all", "--request-timeout", "120", "--no-color"),
        ]
        run = subprocess.run(command, cwd=tmp_path, env=clean_env(), capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    requests = [json.loads(line) for line in registry.log.read_text().splitlines()]
    assert not [line for line in requests if line["level"] == "error"]
    assert sum(line.get("status") == 400 for line in requests) > 5 * len(paths)
