"""Describe routes in the OpenAPI document, which FastAPI cannot infer from raw bodies."""

from typing import Any

import msgspec

from jaxdepot.protocol.problems import MEDIA_TYPE, Problem


def describe(
    kind: Any, example: object, *, body: object = None, status: int = 200
) -> dict[str, Any]:
    """Return a route's arguments for OpenAPI: its answer, and an example of its `body`."""
    extra: dict[str, Any] = {"responses": {str(status): {"content": _example(example)}}}
    if body is not None:
        content = _example(body)
        content["application/json"]["schema"] = _schema(type(body))
        extra["requestBody"] = {"required": True, "content": content}
    return {"response_model": kind, "status_code": status, "openapi_extra": extra}


def _example(value: object) -> dict[str, dict[str, Any]]:
    return {"application/json": {"example": msgspec.json.decode(msgspec.json.encode(value))}}


def _schema(kind: type) -> Any:
    """Return a JSON schema with no references, which can stand anywhere in a document."""
    (root,), parts = msgspec.json.schema_components([kind], ref_template="{name}")

    def inline(node: Any) -> Any:
        if isinstance(node, dict):
            return (
                inline(parts[node["$ref"]])
                if "$ref" in node
                else {k: inline(v) for k, v in node.items()}
            )
        return [inline(item) for item in node] if isinstance(node, list) else node

    return inline(root)


def problem_description(example: Problem) -> dict[str, Any]:
    """Return the OpenAPI description of a problem document."""
    content = {"schema": _schema(Problem), "example": msgspec.to_builtins(example)}
    return {"description": "A problem document. Match on `code`.", "content": {MEDIA_TYPE: content}}
