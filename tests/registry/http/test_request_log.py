"""The line that each request leaves in the log."""

import json


def test_each_request_is_a_line_of_json_with_its_id(registry, http, name):
    assert http.get("/readyz", headers={"X-Request-Id": name}).headers["X-Request-Id"] == name
    http.get("/healthz")  # by its end, the line before it is written
    lines = map(json.loads, registry.log.read_text().split("\n")[:-1])
    (line,) = [line for line in lines if line.get("request_id") == name]
    assert (line["path"], line["status"]) == ("/readyz", 200)
