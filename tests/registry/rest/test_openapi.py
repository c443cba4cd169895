"""The description of the REST API."""


def test_every_operation_has_an_example(http):
    for path, methods in http.get("/openapi.json").json()["paths"].items():
        for operation in methods.values() if "/blobs/" not in path else ():
            answers = [r for status, r in operation["responses"].items() if status.startswith("2")]
            for part in filter(None, [*answers, operation.get("requestBody")]):
                (content,) = part["content"].values()
                assert {"example", "schema"} <= set(content), path
