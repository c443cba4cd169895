"""Running an artifact in a fresh process before it is uploaded, and judging what it gives.

Most of what can go wrong with a serialized executable does not show in the process that built it.
"""

import functools
import sys
from dataclasses import dataclass, field
from typing import Any

import jax
import numpy as np

from jaxdepot.arguments.arrays import LeafType
from jaxdepot.errors import BuildError
from jaxdepot.protocol.compression import decompress
from jaxdepot.publish.verify import subprocesses, worker
from jaxdepot.publish.verify.reference import Comparison, has_nan, output_name
from jaxdepot.publish.verify.subprocesses import Outcomes
from jaxdepot.runtimes.jax import arrays, flags, jax_private
from jaxdepot.source.bundle import Bundle
from jaxdepot.source.tracing.trace import Staged

LOAD_SECONDS = 300.0
COMPILE_SECONDS = 3600.0
RUN_SECONDS = 120.0
# Made-up inputs may well send a solver round for ever, which is no fault of the artifact.
MADE_UP_SECONDS = 10.0


@dataclass
class Checked:
    """What the check of an artifact found, short of a failure."""

    examples: bytes | None = None  # None when they were made up, and the run did not end
    is_real: bool = False  # whether the examples are the user's own values
    comparison: Comparison | None = None  # holds jit's result on the examples
    why_not_portable: str | None = None
    warnings: list[str] = field(default_factory=list)


def check(bundle: Bundle, staged: Staged, compiled: Any, seconds: float = RUN_SECONDS) -> Checked:
    """Run both forms in a fresh process. Raises `BuildError` unless it agrees with `jax.jit`."""
    name, backend = bundle.manifest.name, bundle.manifest.target.backend
    kinds = [kind for parameter in bundle.interface.parameters for kind in parameter.leaves]
    given = jax.tree.leaves(staged.program.dynamic)
    is_real = all(map(arrays.is_real, given))
    random = np.random.default_rng(0)
    inputs = [
        arrays.to_host(leaf, kind) if arrays.is_real(leaf) else _made_up(kind, random)
        for leaf, kind in zip(given, kinds, strict=True)
    ]
    examples = arrays.encode_leaves(inputs)
    limit = seconds if is_real else min(seconds, MADE_UP_SECONDS)
    outcomes = _in_fresh_process(bundle, staged, examples, limit)
    steps = outcomes.steps
    if "load" not in steps or ("run" not in steps and outcomes.crash):
        raise BuildError(
            f"{name} did not load and run in a fresh process, so nothing was uploaded. "
            f"It {outcomes.crash or 'hung while loading.'}"
        )
    _refuse_unknown_flags(name, backend, steps["load"])
    if "run" not in steps:
        if is_real:
            raise BuildError(
                f"{name} did not finish on its example arguments within {seconds:g} s, so nothing "
                "was uploaded. Give it examples on which it ends, or raise --check-timeout."
            )
        return Checked()
    # Only now is it known to end: a call into XLA cannot be cancelled.
    comparison = Comparison(staged, compiled, inputs, backend)
    checked = Checked(examples, is_real, comparison)
    if (index := comparison.first_difference(steps["run"])) is not None:
        raise BuildError(
            f"{name} gives another result in a fresh process than jax.jit gives here, first at "
            f"{output_name(staged, index)}, so nothing was uploaded. Does it use state outside "
            "the program?"
        )
    if "run portable" not in steps:
        checked.why_not_portable = f"it {outcomes.crash or 'did not finish.'}"
    elif (index := comparison.first_difference(steps["run portable"], steps["run"])) is not None:
        checked.why_not_portable = f"it gives another result, at {output_name(staged, index)}."
    checked.warnings += comparison.warnings
    nans = [index for index, leaf in enumerate(steps["run"]) if has_nan(leaf)]
    if is_real and nans:
        checked.warnings.append(
            f"it gives NaN on its own examples, first at {output_name(staged, nans[0])}. "
            "Under EQX_ON_ERROR=nan, that is how a solver's failure shows."
        )
    return checked


def _refuse_unknown_flags(name: str, backend: str, fresh: dict[str, str]) -> None:
    """Refuse a build for which XLA had other options than the flags in its target give."""
    ours, theirs = (flags.xla_settings(o, backend) for o in (jax_private.xla_options(), fresh))
    if changed := sorted({flag for flag, _ in ours.items() ^ theirs.items()}):
        raise BuildError(
            f"{name} was compiled with another --{changed[0]} than XLA_FLAGS gives, so nothing was "
            "uploaded. XLA reads the variable once, as JAX starts: do not change it later."
        )


def _made_up(kind: LeafType, random: np.random.Generator) -> Any:
    shape, dtype = arrays.host_type(kind)
    # Not zeros, on which solvers take no step or divide.
    values = np.ones(shape) if dtype.kind in "biu" else random.uniform(0.5, 1.0, shape)
    return np.asarray(values, dtype)


def task_for(bundle: Bundle, staged: Staged, examples: bytes) -> worker.VerifyTask:
    """Gather what the fresh process needs."""
    manifest, portable = bundle.manifest, bundle.manifest.portable
    return worker.VerifyTask(
        name=manifest.name,
        backend=manifest.target.backend,
        modules=_ffi_modules(bundle, staged),
        payload=decompress(manifest.executable, bundle.blobs[manifest.executable.digest]),
        portable=decompress(portable, bundle.blobs[portable.digest]) if portable else None,
        interface=bundle.interface.encode(),
        constants=[bytes(bundle.blobs[blob.digest]) for blob in manifest.constants],
        examples=examples,
    )


def _in_fresh_process(bundle: Bundle, staged: Staged, examples: bytes, seconds: float) -> Outcomes:
    limits = {"load": LOAD_SECONDS, "run": seconds}
    if bundle.manifest.portable:
        limits |= {"compile portable": COMPILE_SECONDS, "run portable": seconds}
    work = functools.partial(worker.steps, task_for(bundle, staged, examples))
    return subprocesses.run(work, limits)


def _ffi_modules(bundle: Bundle, staged: Staged) -> list[str]:
    """Return the modules that may register the program's FFI targets, as they will on a robot."""
    users = [staged.program.fn, getattr(staged.program.fn, "func", None)]
    names = [getattr(fn, "__module__", None) for fn in users]
    names += [r.name.removeprefix("package ") for r in bundle.manifest.requirements]
    names += [name for name in sys.modules if name.startswith("jax.experimental.")]
    return [name for name in names if name in sys.modules and name != "__main__"]
