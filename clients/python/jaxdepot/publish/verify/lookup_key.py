"""Working a program's key out again in a fresh process, as a robot will.

A key that holds an address, a start time or what an earlier trace left behind is right, and yet no
robot ever finds it. The builder cannot see that in its own process.
"""

import ast
import functools
import importlib
import io
import os
import pickle
import sys
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from jaxdepot.errors import BuildError
from jaxdepot.program import Program
from jaxdepot.protocol.manifest import Manifest
from jaxdepot.protocol.outline import Outline, compare_outlines
from jaxdepot.publish.verify import subprocesses
from jaxdepot.source.canonical import CanonicalProgram
from jaxdepot.source.fingerprint.code_origin import Origin, Origins, namespace_of
from jaxdepot.source.fingerprint.identity import identify
from jaxdepot.source.fingerprint.values.functions import module_title
from jaxdepot.source.libraries.requirements import first_unmet

Recreate = Callable[[], Sequence[Program]]  # can be pickled, and makes the programs anew

_IN_PROGRESS = "_JAXDEPOT_CHECKING_KEYS"
_SECONDS = 1800.0
_REMEDY = "make it the same in every process, keep it out of the function's reach, or load by name"
_USE_COMMAND = "`jaxdepot push MODULE:ATTR` can check any program."


def check_keys(recreate: Recreate, built: Sequence[tuple[Manifest, Outline]]) -> list[str | None]:
    """Say for each build why a fresh process would miss it, or raise `LookupError`."""
    work = functools.partial(_differences, recreate, built)
    outcomes = subprocesses.run(work, {"keys": _SECONDS}, {_IN_PROGRESS: "1"})
    if "keys" not in outcomes.steps:
        raise LookupError(f"a fresh process that imports it {outcomes.crash or 'did not finish.'}")
    return list(outcomes.steps["keys"])


def refuse_nested_push() -> None:
    """Stop a module that pushes as it is imported from pushing again within its own check."""
    if _IN_PROGRESS in os.environ:
        raise BuildError("its module pushes when it is imported")


def _differences(
    recreate: Recreate, built: Sequence[tuple[Manifest, Outline]]
) -> list[tuple[str, list[str | None]]]:
    pairs = zip(recreate(), built, strict=True)
    return [("keys", [_difference(program, *expected) for program, expected in pairs])]


def _difference(program: Program, manifest: Manifest, outline: Outline) -> str | None:
    identity = identify(CanonicalProgram.of(program))
    if (identity.function_hash, identity.signature) != manifest.key:
        parts = compare_outlines(outline, identity.outline())
        words = (f"{part.label} is {part.before} here and {part.after} there" for part in parts)
        return f"{next(words, 'its key differs')}: {_REMEDY}"
    if not (found := first_unmet(manifest.requirements, identity)):
        return None
    package = found.what.removeprefix("the cached value of ").partition(".")[0]
    remedy = f"if that cannot change the program, push with --assume-pure {package}"
    is_library = any(required.name == f"package {package}" for required in manifest.requirements)
    what = f"{found.what} is {found.built} here and {found.here} there"
    return f"{what}: {remedy if is_library else _REMEDY}"


def by_reference(program: Program) -> Recreate:
    """Return what finds a program anew by the globals that hold it, or raise `LookupError`."""
    file = io.BytesIO()
    try:
        _Writer(file, program).dump(program)
        copy = _Reader(io.BytesIO(file.getvalue())).load()
        is_faithful = (
            identify(CanonicalProgram.of(copy)).lookup_key
            == identify(CanonicalProgram.of(program)).lookup_key
        )
    except Exception as error:  # pickling runs the user's code
        raise LookupError(f"it cannot be imported ({error}). {_USE_COMMAND}") from error
    if not is_faithful:
        raise LookupError(f"its arguments do not survive a copy. {_USE_COMMAND}")
    return functools.partial(_load, file.getvalue(), _guarded_script())


class _Writer(pickle.Pickler):
    def __init__(self, file: io.BytesIO, program: Program) -> None:
        super().__init__(file)
        owners = Origins.around(program.fn)
        modules = [name for name in sorted(sys.modules) if owners.of_module(name) is Origin.USER]
        self._globals = {
            id(value): (module, name)
            for module in modules
            for name, value in dict(namespace_of(module)).items()
            # A script makes its Program under its guard, which an import does not run.
            if not isinstance(value, int | float | str | None)
            and (module != "__main__" or value is not program)
        }
        self._has_script = _guarded_script() is not None

    def persistent_id(self, value: Any) -> tuple[str, str] | None:
        place = self._globals.get(id(value))
        if place and place[0] == "__main__" and not self._has_script:
            if callable(value):
                raise LookupError('the script that defines it has no `if __name__ == "__main__"`')
            return None
        return place


class _Reader(pickle.Unpickler):
    def persistent_load(self, place: tuple[str, str]) -> object:
        return getattr(importlib.import_module(place[0]), place[1])


def _guarded_script() -> str | None:
    """Return the main script's module, if this call comes from under its `__main__` guard."""
    for frame, line in traceback.walk_stack(None):
        if frame.f_globals is namespace_of("__main__") and frame.f_code.co_name == "<module>":
            path = Path(frame.f_code.co_filename)
            for node in ast.parse(path.read_bytes()).body if path.is_file() else ():
                is_guard = isinstance(node, ast.If) and "'__main__'" in ast.unparse(node.test)
                if is_guard and node.lineno < line <= (node.end_lineno or 0):
                    return module_title("__main__")
    return None


def _load(data: bytes, script: str | None) -> list[Program]:
    if script and b"__main__" in data:
        sys.modules["__main__"] = importlib.import_module(script)
    return [_Reader(io.BytesIO(data)).load()]
