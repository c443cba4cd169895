"""Tracing and lowering a program. What comes out is the ground truth about it."""

import functools
import hashlib
import logging
import re
import time
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import jax
import numpy as np
from jax.extend.core import jaxpr_as_fun

from jaxdepot import jax_private
from jaxdepot.build import mutation, stacking
from jaxdepot.build.audit import Findings, audited
from jaxdepot.build.constants import Constants
from jaxdepot.calling import arrays
from jaxdepot.calling.interface import Constant
from jaxdepot.calling.packing import Layout, flat_inputs, output_layouts
from jaxdepot.calling.signature import Tree, needs_filter, parameters_of
from jaxdepot.errors import BuildError
from jaxdepot.identity.key import Identity, fingerprint
from jaxdepot.identity.leaves import LeafType, default_device, leaf_type, placement
from jaxdepot.normal_form import Call, Selection
from jaxdepot.protocol.documents import encode

log = logging.getLogger("jaxdepot")

_CUSTOM_CALL = re.compile(r'(?:custom_call @"?|call_target_name = ")([^\s("]+)')
# A collective's use of an axis, and a Ref that lives and dies inside the program.
_INNER_EFFECTS = {"NamedAxisEffect", "InternalMutableArrayEffect"}


@dataclass(frozen=True, eq=False)
class Staged:
    """A program, lowered. Its executable takes the `constants`, then the leaves or buffers."""

    call: Call
    traced: Any  # the user's function, as `jax.jit` traces it
    final: Any  # what is compiled: `traced` itself, unless it is packed or has large constants
    lowered: jax.stages.Lowered
    constants: dict[Constant, np.ndarray[Any, Any]] = field(default_factory=dict)

    @property
    def outputs(self) -> Tree:
        return jax.tree.structure(self.traced.out_info)

    @property
    def output_leaves(self) -> tuple[LeafType, ...]:
        return result_types(self.traced)

    @functools.cached_property
    def text(self) -> str:
        return self.lowered.as_text()

    @functools.cached_property
    def custom_calls(self) -> tuple[str, ...]:
        return tuple(sorted(set(_CUSTOM_CALL.findall(self.text))))

    @property
    def has_callbacks(self) -> bool:
        return any(name.startswith("xla_") and "callback" in name for name in self.custom_calls)

    @property
    def has_effects(self) -> bool:
        """Whether a run may show in anything but its result. An unknown effect counts."""
        effects = {type(effect).__name__ for effect in self.traced.jaxpr.effects}
        is_marked = self.has_callbacks or "has_side_effect = true" in self.text
        return is_marked or self.has_refs or not effects <= _INNER_EFFECTS

    @property
    def has_refs(self) -> bool:
        return _has_refs(self.call, self.traced)

    def private_constants(self) -> list[Any]:
        """Return copies, which later writes to the captured arrays do not reach."""
        pairs = self.constants.items()
        return [arrays.from_bytes(arrays.private_bytes(value), c.type) for c, value in pairs]

    @property
    def flat_function(self) -> Callable[..., Any]:
        function: Callable[..., Any] = jaxpr_as_fun(self.final.jaxpr)
        return function


@dataclass(frozen=True, eq=False)
class Trace:
    staged: Staged
    identity: Identity
    findings: Findings
    program_hash: str
    seconds: float


def trace(
    call: Call, identity: Identity, assume_pure: Collection[str] = (), *, audit: bool = True
) -> Trace:
    """Trace and lower a call. An error in the user's function is raised as it is.

    Args:
        audit: False is several times faster, and gives a build that only a trace can find.
    """
    started = time.perf_counter()
    with jax_private.serializable_compiles():
        if audit:
            staged, findings = audited(identity, lambda: stage(call), assume_pure)
        else:
            staged, findings = stage(call), Findings(("its trace was not audited",), ())
    # The StableHLO alone is equal for programs that differ only in their trees, their options,
    # their results' weak types or the places of packed leaves.
    outputs = fingerprint(staged.outputs), staged.output_leaves
    rest = identity.signature, outputs, list(staged.constants)
    digest = hashlib.sha256(encode(rest) + staged.text.encode()).hexdigest()
    return Trace(staged, identity, findings, digest, time.perf_counter() - started)


def stage(call: Call) -> Staged:
    traced = _trace_as_jit_does(call)
    constants = _hoistable(call, traced)
    if call.pack or constants:
        try:
            final = _retrace_flat(call, traced, constants)
            return Staged(call, traced, final, final.lower(), constants.values if constants else {})
        except Exception as error:
            if call.pack:
                raise
            log.warning("%s keeps its large constants inside: %r", call.name, error)
    return Staged(call, traced, traced, traced.lower())


def result_types(traced: Any) -> tuple[LeafType, ...]:
    return tuple(
        LeafType(tuple(a.shape), str(a.dtype), a.weak_type) for a in traced.jaxpr.out_avals
    )


def plain_trace(call: Call, fn: Callable[..., Any] | None = None) -> Any:
    """Trace a call as `jax.jit` does, with `fn` in place of its function if that is given."""

    # A new function object each time, so that JAX has no earlier trace or executable of it: one
    # that has run may no longer serialize.
    def program(*args: Any, **kwargs: Any) -> Any:
        return (fn or call.apply)(*args, **kwargs)

    options = dict(call.options)
    options |= {"static_argnums": call.static.numbers, "static_argnames": call.static.names}
    if not call.pack:
        options |= {"donate_argnums": call.donated.numbers, "donate_argnames": call.donated.names}
    dynamic = jax.tree.map(_undeleted, call.dynamic) if _any_deleted(call) else call.dynamic
    args, kwargs = call.static.merge(dynamic, call.statics)
    return jax.jit(program, **options).trace(*args, **kwargs)


def _trace_as_jit_does(call: Call) -> Any:
    """Trace a call, and refuse what `jax.jit` would refuse or get wrong, with a remedy."""
    results, changes = [], []

    def watched(*args: Any, **kwargs: Any) -> Any:
        result, replaced = mutation.run_watched(call, args, kwargs)
        results.append(result)
        changes.extend(replaced)
        return result

    def changes_alone(*args: Any, **kwargs: Any) -> Any:
        return [(c.before, c.after) for c in mutation.run_watched(call, args, kwargs)[1]]

    try:
        traced = plain_trace(call, watched)
    except Exception as error:
        if why := mutation.why_failed(call, error) or _why_not_jittable(call, results):
            raise BuildError(f"{call.name} {why}") from error
        raise
    if changes:
        unplaced = replace(call, options={}, donated=Selection())
        mutation.refuse_real(call.name, changes, plain_trace(unplaced, changes_alone).jaxpr)
    return traced


def _why_not_jittable(call: Call, results: Sequence[Any]) -> str | None:
    """Name a static argument that has no hash, or an argument or result that is no array."""
    for place, value in call.statics.items():
        try:
            hash(value)
        except TypeError:
            return (
                f"takes the static argument {place!r}, a {type(value).__name__}, which cannot be "
                "hashed. Make it a tuple or a frozen dataclass, or close over it."
            )
    args, kwargs = call.static.merge(call.dynamic, dict.fromkeys(call.statics))
    for label, tree in ("args", args), ("kwargs", kwargs), *(("result", r) for r in results):
        for path, leaf in jax.tree_util.tree_leaves_with_path(tree):
            try:
                leaf_type(leaf)
            except TypeError:
                fix = "Leave it out" if label == "result" else "Close over it, make it static"
                return (
                    f"has a {type(leaf).__name__} at {label}{jax.tree_util.keystr(path)}, where "
                    f"jax.jit needs an array. {fix}, or wrap the function in equinox.filter_jit."
                )
    return None


def _has_refs(call: Call, traced: Any) -> bool:
    held = *jax.tree.leaves(call.dynamic), *traced.jaxpr.consts
    touches = any(hasattr(effect, "input_index") for effect in traced.jaxpr.effects)
    return touches or any(isinstance(value, jax_private.REF_TYPES) for value in held)


def _any_deleted(call: Call) -> bool:
    return any(isinstance(x, jax.Array) and x.is_deleted() for x in jax.tree.leaves(call.dynamic))


def _undeleted(leaf: Any) -> Any:
    """An example that an earlier call donated still has its type."""
    return leaf if arrays.is_real(leaf) else arrays.abstract(leaf_type(leaf))


def _is_placed(call: Call) -> bool:
    """Whether the call names devices or layouts, which a flat copy of it would not keep."""
    if call.options.keys() - {"compiler_options", "keep_unused"}:
        return True
    default = {default_device()}
    shardings = map(placement, jax.tree.leaves(call.dynamic))
    return any(sharding and sharding.device_set != default for sharding in shardings)


def _hoistable(call: Call, traced: Any) -> Constants | None:
    if _is_placed(call) or _has_refs(call, traced):
        if call.pack:
            raise BuildError(
                f"{call.name}: pack=True works on the default device only, unsharded and with no "
                "jax.Ref. Leave it out."
            )
        return None
    if call.pack and needs_filter(call, jax.tree.structure(traced.out_info)):
        raise BuildError(
            f"{call.name}: pack=True takes only arrays from equinox.filter_jit. Leave it out, or "
            "close over the static leaves."
        )
    try:
        constants = Constants(traced.jaxpr)
    except Exception as error:  # noqa: BLE001 - jaxprs are private, and hoisting is only a gain
        log.warning("%s keeps its large constants inside: %r", call.name, error)
        return None
    return constants if constants.values else None


def _retrace_flat(call: Call, traced: Any, constants: Constants | None) -> Any:
    parameters = parameters_of(call)
    layouts = [Layout(parameter.leaves) for parameter in parameters] if call.pack else []
    fixed = [constant.type for constant in constants.values] if constants else []

    def program(*flat: Any) -> list[Any]:
        rest = iter(flat[len(fixed) :])
        leaves = (
            [x for layout in layouts for x in stacking.split(layout, rest)]
            if call.pack
            else [*rest]
        )
        if constants:
            results = constants.evaluate(flat[: len(fixed)], leaves)
        else:
            results = jaxpr_as_fun(traced.jaxpr)(*leaves)
        if not call.pack:
            return results
        buffers: list[Any] = []
        for layout in output_layouts(jax.tree.structure(traced.out_info), result_types(traced)):
            buffers += stacking.join(layout, results[: len(layout.kinds)])
            results = results[len(layout.kinds) :]
        return buffers

    inputs = flat_inputs(parameters, fixed, call.pack)
    donated = [index for index, (_, is_donated) in enumerate(inputs) if is_donated]
    jitted = jax.jit(program, donate_argnums=donated, **call.options)
    return jitted.trace(*(arrays.abstract(kind) for kind, _ in inputs))
