"""Programs with one edit each, and a process that plays builder or robot for all of them.

A case in `cases/*.txt` starts with `=== VERDICT: name`. In its text, `<<old|new>>` is the edit,
and `--- path` starts another file. Files under `site-packages/` are libraries. `robot.py` defines
`fn`, and may define `ARGS`, `KWARGS` and `OPTIONS`.

    differs: the edit changes the program. Unedited it hits; edited it must not.
    hits:    the edit is harmless, and both hit.
    traces:  the key cannot vouch for it, and a reason names the place.
    never:   the edit changes the program, and must not hit. A trace is an honest way out.

Programs are compared by what `jax.jit` lowers, which is stricter than comparing results. The
processes have different hash seeds and folders, and the unedited robot runs as `__main__`.
"""

import contextlib
import dataclasses
import hashlib
import importlib.util
import os
import pickle
import re
import subprocess
import sys
from pathlib import Path

IMPORTS = """\
import abc, collections, contextlib, dataclasses, enum, functools, logging, math, operator
import os, sys, time, types, typing, warnings
import jax, jax.numpy as jnp, numpy as np
"""
PRELUDE = IMPORTS + "ARGS, KWARGS, OPTIONS = (np.arange(1, 4, dtype=np.float32),), {}, {}\n"
_HASH_ONLY = "hash only"
_EDIT = re.compile(r"<<(.*?)\|(.*?)>>", re.DOTALL)


@dataclasses.dataclass(frozen=True)
class Case:
    verdict: str
    name: str
    text: str

    def files(self, edited):
        text = _EDIT.sub(r"\2" if edited else r"\1", self.text)
        first, *rest = re.split(r"^--- (\S+)\n", text, flags=re.MULTILINE)
        return {"robot.py": PRELUDE + first, **dict(zip(rest[::2], rest[1::2], strict=True))}

    def write(self, folder, edited):
        for name, text in self.files(edited).items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text)
        return folder


def written_cases(*files):
    cases = []
    for path in sorted(Path(__file__).with_name("cases").glob("*.txt")):
        if path.stem in files or not files:
            parts = re.split(r"^=== (\w+): (.+)\n", path.read_text(), flags=re.MULTILINE)[1:]
            cases += map(Case, parts[::3], parts[1::3], parts[2::3])
    return cases


def run(cases, root):
    """Return what the builder, an unedited robot and an edited robot saw, by the case's name."""
    folders = {
        role: [case.write(root / role / str(i), role == "edited") for i, case in enumerate(cases)]
        for role in ("builder", "same", "edited")
    }
    built = _in_fresh_process([(folder, None) for folder in folders["builder"]], root, seed=1)
    jobs = [*zip(folders["same"] + folders["edited"], built * 2, strict=True)]
    booted = _in_fresh_process(jobs, root, seed=2)
    seen = zip(built, booted, booted[len(cases) :], strict=False)
    return {case.name: views for case, views in zip(cases, seen, strict=True)}


def fault(case, built, same, edited):
    """Return how a case broke its promise, or None."""
    from jaxdepot.protocol.outline import compare_outlines

    for view in (built, same, edited):
        if "error" in view:
            return view["error"]
    for robot in (same, edited):
        if not robot["miss"] and robot["program"] != built["program"]:
            return "WRONG HIT"
    if case.verdict == "traces":
        reasons = built["findings"].needs_trace
        are_placed = all(re.match(r"\S+\.py:\d+: .+: \w", reason) for reason in reasons)
        return None if reasons and are_placed else f"reasons: {reasons}"
    for robot in {"hits": (same, edited), "differs": (same,), "never": ()}[case.verdict]:
        if robot["miss"]:
            differences = compare_outlines(built["outline"], robot["outline"])
            return f"needless miss: {robot['miss']} {differences}"
    if case.verdict != "hits" and edited["program"] == built["program"]:
        return "the edit changes nothing, so the case proves nothing"
    if edited["key"] != built["key"] and edited["outline"] == built["outline"]:
        return "the outline does not show why the key differs"
    is_steady = case.verdict != "never" and "stateful" not in case.name
    if is_steady and built["key after"] != built["key"]:
        differences = compare_outlines(built["outline"], built["outline after"])
        return f"tracing changed the key: {differences}"
    return None


def hashes(folders, root, python):
    """Return the function hash and the outline that an interpreter finds in each folder."""
    return _in_fresh_process([(folder, _HASH_ONLY) for folder in folders], root, 1, python)


def _in_fresh_process(jobs, root, seed, python=sys.executable):
    exchange = root / "exchange.pickle"
    exchange.write_bytes(pickle.dumps(jobs))
    environment = os.environ | {"PYTHONHASHSEED": str(seed), "EQX_ON_ERROR": "nan"}
    subprocess.run([python, __file__, exchange], env=environment, check=True)
    return pickle.loads(exchange.read_bytes())


@contextlib.contextmanager
def _checkout(folder):
    path, environment = sys.path[:], dict(os.environ)
    sys.path[:0] = str(folder), str(folder / "site-packages")
    os.chdir(folder)
    before, main = set(sys.modules), sys.modules["__main__"]
    name = "__main__" if folder.parent.name == "same" else "robot"
    spec = importlib.util.spec_from_file_location(name, folder / "robot.py")
    robot = sys.modules[name] = importlib.util.module_from_spec(spec)
    if name == "__main__":
        robot.__spec__ = None  # as in a script
    try:
        spec.loader.exec_module(robot)
        yield robot
    finally:
        getattr(robot, "undo", lambda: None)()
        sys.modules["__main__"] = main
        for name in sys.modules.keys() - before:
            if str(folder) in str(vars(sys.modules[name]).get("__file__")):
                del sys.modules[name]
        sys.path[:] = path
        os.environ.clear()
        os.environ.update(environment)


def _look(folder, built):
    from jaxdepot.program import Program
    from jaxdepot.source.canonical import CanonicalProgram
    from jaxdepot.source.fingerprint.identity import identify
    from jaxdepot.source.libraries.requirements import first_unmet
    from jaxdepot.source.tracing.trace import stage, trace

    if built and "error" in built:
        return built
    with _checkout(folder) as robot:
        call = CanonicalProgram.of(
            Program("case", robot.fn, robot.ARGS, robot.KWARGS, **robot.OPTIONS)
        )
        identity = identify(call)
        seen = {"key": identity.lookup_key, "outline": identity.outline()}
        seen["hash"] = identity.function_hash
        if built == _HASH_ONLY:
            return seen
        if built is None:
            traced = trace(call, identity)
            staged, seen["findings"] = traced.staged, traced.findings
        else:
            findings = built["findings"]
            seen["miss"] = (
                (identity.lookup_key != built["key"] and "another key")
                or findings.needs_trace
                or first_unmet(findings.requirements, identity)
            )
            staged = stage(call)
        lowered = staged.traced.lower() if staged.constants else staged.lowered
        trees = re.sub(r"0x\w+", "", f"{lowered.in_tree} {lowered.out_tree}")
        seen["program"] = hashlib.sha256((lowered.as_text() + trees).encode()).hexdigest()
        after = identify(call)
        seen["key after"], seen["outline after"] = after.lookup_key, after.outline()
        return seen


def _main(exchange):
    import traceback

    results = []
    for folder, built in pickle.loads(exchange.read_bytes()):
        try:
            results.append(_look(folder, built))
        except Exception:  # noqa: BLE001  it fails that case's test alone
            results.append({"error": traceback.format_exc()})
    exchange.write_bytes(pickle.dumps(results))


if __name__ == "__main__":
    _main(Path(sys.argv[1]))
