"""The public surface as lines of text, such that a compatible change only adds lines.

A line `SUBJECT requires THING` is the exception: a subject that was released may gain none.
At a release, `python -m tests.promises.surface` adds the new lines to the files in `released/`.
"""

import dataclasses
import inspect
from pathlib import Path

import click

import jaxdepot
from jaxdepot import settings
from jaxdepot.cli.main import main
from jaxdepot_registry.app import create_app
from jaxdepot_registry.settings import ServerSettings

RELEASED = Path(__file__).with_name("released")
_REQUIRES = " requires "


def breaks(released, current):
    """Return what a program that was written against `released` could trip over."""
    gone = {line for line in released - current if _REQUIRES not in line}
    demands = {line for line in current - released if _REQUIRES in line}
    new = {line for line in demands if line.partition(_REQUIRES)[0] in released}
    return sorted({f"gone: {line}" for line in gone} | {f"new: {line}" for line in new})


def python():
    for name in jaxdepot.__all__:
        yield name
        thing = getattr(jaxdepot, name)
        if inspect.isclass(thing):
            yield from _class(name, thing)
        else:
            yield from parameters(name, thing)


def _class(name, cls):
    if issubclass(cls, Exception):
        yield from (f"{name} is a {base.__name__}" for base in cls.__mro__[1:-2])
    if dataclasses.is_dataclass(cls):
        yield from (f"{name}.{field.name}" for field in dataclasses.fields(cls))
    if name in ("Client", "Program"):  # users make no others themselves
        yield from parameters(name, cls)
    for member, value in vars(cls).items():
        if not member.startswith("_"):
            yield f"{name}.{member}"
            if inspect.isfunction(value):
                yield from parameters(f"{name}.{member}", value)


def parameters(subject, function):
    for position, p in enumerate(inspect.signature(function).parameters.values()):
        if p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD):
            yield f"{subject} takes any {'arguments' if p.kind == p.VAR_POSITIONAL else 'keywords'}"
        elif p.name != "self":
            if p.kind != p.KEYWORD_ONLY:
                yield f"{subject} takes {p.name} at position {position}"
            if p.kind != p.POSITIONAL_ONLY:
                yield f"{subject} takes {p.name} by keyword"
            if p.default is p.empty:
                yield f"{subject}{_REQUIRES}{p.name}"
            else:
                yield f"{subject} defaults {p.name} to {p.default!r}"


def commands(command=main, subject="jaxdepot"):
    yield subject
    context = click.Context(command)
    for position, p in enumerate(p for p in command.params if isinstance(p, click.Argument)):
        yield f"{subject} takes argument {position}"
        if p.nargs == -1:
            yield f"{subject} takes any number of argument {position}"
        if p.required:
            yield f"{subject}{_REQUIRES}argument {position}"
    for p in (p for p in command.params if isinstance(p, click.Option)):
        for flag in (*p.opts, *p.secondary_opts):
            yield f"{subject} takes {flag}{'' if p.is_flag else ' VALUE'}"
        yield from (f"{subject} takes {p.opts[0]} {c}" for c in getattr(p.type, "choices", ()))
        if p.required:
            yield f"{subject}{_REQUIRES}{p.opts[0]}"
        elif isinstance(p.default, int | float | str) and not p.is_flag:
            yield f"{subject} defaults {p.opts[0]} to {p.default}"
    if isinstance(command, click.Group):
        for name in command.list_commands(context):
            yield from commands(command.get_command(context, name), f"{subject} {name}")


def variables():
    yield from (f"client JAXDEPOT_{f.name.upper()}" for f in dataclasses.fields(settings.Settings))
    yield from (f"server JAXDEPOT_{name.upper()}" for name in ServerSettings.model_fields)


def rest(document=None):
    """Each named schema is described once for the way in, and once for the way out."""
    document = document or create_app(None).openapi()
    schemas, pending, seen = document["components"]["schemas"], [], set()

    def describe(subject, schema, way):
        options = schema.get("anyOf", [schema])
        kinds = sorted(kind for option in options for kind in _kinds(option, way))
        # What comes in may gain kinds, and what goes out may not.
        yield from (f"{subject}: {k}" for k in (kinds if way == "in" else [" or ".join(kinds)]))
        for option in options:
            if "$ref" in option:
                pending.append((_kinds(option, way)[0], way))
            if isinstance(inner := option.get("items") or option.get("additionalProperties"), dict):
                yield from describe(f"{subject}[]", inner, way)
            if "properties" in option:
                yield from fields(subject, option, way)

    def fields(subject, schema, way):
        yield subject
        for field, inner in schema["properties"].items():
            yield from describe(f"{subject}.{field}", inner, way)
        verb = _REQUIRES if way == "in" else " always has "
        yield from (f"{subject}{verb}{field}" for field in schema.get("required", ()))

    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            yield (subject := f"{method.upper()} {path}")
            for p in operation.get("parameters", ()):
                yield from describe(f"{subject} takes {p['in']} {p['name']}", p["schema"], "in")
                if p.get("required"):
                    yield f"{subject}{_REQUIRES}{p['name']}"
            body = operation.get("requestBody", {})
            for content in body.get("content", {}).values():
                yield from describe(f"{subject} takes body", content.get("schema", {}), "in")
            if body.get("required"):
                yield f"{subject}{_REQUIRES}a body"
            for status, answer in operation["responses"].items():
                for content in answer.get("content", {"": {}}).values():
                    what = "Problem" if "XX" in status else f"{subject} answers {status}"
                    yield from describe(what, content.get("schema", {}), "out")
    while pending:
        name, way = key = pending.pop()
        if key not in seen:
            seen.add(key)
            yield from fields(name if way == "out" else f"a given {name}", schemas[name], way)


def _kinds(schema, way):
    if "enum" in schema and way == "in":
        return [repr(value) for value in schema["enum"]]
    return [schema.get("$ref", "").rpartition("/")[2] or schema.get("type", "anything")]


SURFACES = python, commands, variables, rest


def released(surface):
    return set((RELEASED / f"{surface.__name__}.txt").read_text().splitlines())


if __name__ == "__main__":
    for surface in SURFACES:
        path, current = RELEASED / f"{surface.__name__}.txt", set(surface())
        if path.exists() and (found := breaks(released(surface), current)):
            raise SystemExit("\n".join(found))
        path.write_text("".join(f"{line}\n" for line in sorted(current)))
