"""Compiling a trace, and putting the result into blobs under a manifest."""

import dataclasses
import time
from dataclasses import dataclass
from typing import Any

import jax
import msgspec
from jax.experimental.serialize_executable import serialize

from jaxdepot import jax_private
from jaxdepot.build.goal import Goal
from jaxdepot.build.refusals import why_unserializable
from jaxdepot.build.trace import Staged, Trace, result_types
from jaxdepot.calling import arrays, static_data, trees
from jaxdepot.calling.interface import Interface, Parameter
from jaxdepot.calling.output_tree import write_recipe
from jaxdepot.calling.pytrees import PYTREES
from jaxdepot.calling.signature import needs_filter, parameters_of, values_of
from jaxdepot.errors import BuildError
from jaxdepot.identity.key import exact_fingerprint
from jaxdepot.identity.leaves import has_x64
from jaxdepot.protocol.compression import Bytes, compressed
from jaxdepot.protocol.documents import one_line
from jaxdepot.protocol.manifest import FORMAT, Blob, Manifest

_OPAQUE_RESULT = "the classes or static data of its result can be rebuilt only by tracing"


@dataclass(frozen=True, eq=False)
class Compiled:
    executable: jax.stages.Compiled
    seconds: float


@dataclass(frozen=True, eq=False)
class Bundle:
    manifest: Manifest
    interface: Interface
    blobs: dict[str, Bytes]  # by digest

    def with_blob(self, role: str, stored: tuple[Blob, Bytes]) -> "Bundle":
        blob, data = stored
        changes: dict[str, Any] = {role: blob}
        manifest = dataclasses.replace(self.manifest, **changes)
        return Bundle(manifest, self.interface, self.blobs | {blob.digest: data})


def compile_for(goal: Goal, lowered: jax.stages.Lowered) -> Compiled:
    started = time.perf_counter()
    with jax_private.serializable_compiles():
        return Compiled(goal.compile(lowered), time.perf_counter() - started)


def refuse_unserializable(staged: Staged) -> None:
    if why := why_unserializable(staged):
        raise BuildError(f"{staged.call.name} cannot be stored: {why}.")


def bundle(
    trace: Trace, compiled: jax.stages.Compiled, goal: Goal, *, for_others: bool = False
) -> Bundle:
    """Put a compiled program into blobs, for this machine alone or also `for_others`.

    `compiled` must not have run yet: some kernels no longer serialize once they have.

    Raises:
        BuildError: the program cannot be stored, or exceeds the goal's CPU.
    """
    staged, identity = trace.staged, trace.identity
    refuse_unserializable(staged)
    payload = serialized(staged.call.name, compiled)
    if for_others:
        from jaxdepot.build.machine_code import without_feature_claims  # slow to import

        payload = without_feature_claims(payload)
    devices = jax_private.executable_devices(compiled)
    interface = _interface(trace, compiled, devices)
    executable, described = compressed(payload), compressed(interface.encode())
    constants = {c.digest: arrays.raw_bytes(value) for c, value in staged.constants.items()}
    needs_trace = trace.findings.needs_trace + (
        () if interface.output_recipe else (_OPAQUE_RESULT,)
    )
    manifest = Manifest(
        format=FORMAT,
        name=staged.call.name,
        function_hash=identity.function_hash,
        signature=identity.signature,
        program_hash=trace.program_hash,
        inputs=identity.inputs,
        target=goal.built_for(payload, devices[0].platform, len(devices)),
        executable=executable[0],
        interface=described[0],
        constants=tuple(Blob(c.digest, len(constants[c.digest])) for c in staged.constants),
        requirements=trace.findings.requirements,
        needs_trace=needs_trace[:20],
    )
    blobs = {blob.digest: data for blob, data in (executable, described)}
    return Bundle(manifest, interface, blobs | constants)


def serialized(name: str, compiled: jax.stages.Compiled) -> bytes:
    try:
        payload: bytes = serialize(compiled)[0]
    except Exception as error:
        why = one_line(f"{type(error).__name__}: {error}", 300)
        raise BuildError(f"{name} cannot be stored: JAX does not serialize it ({why}).") from error
    return payload


def _interface(trace: Trace, compiled: jax.stages.Compiled, devices: list[Any]) -> Interface:
    staged, call = trace.staged, trace.staged.call
    shardings = jax.tree.leaves((compiled.input_shardings, compiled.output_shardings))
    meshes = [s.mesh for s in shardings if isinstance(s, jax.sharding.NamedSharding)]
    inputs = jax.tree.structure(call.dynamic)
    return Interface(
        parameters=tuple(map(_described, parameters_of(call), values_of(call))),
        outputs=PYTREES.describe(staged.traced.out_info, exact_fingerprint),
        output_leaves=staged.output_leaves if call.pack else (),
        output_recipe=write_recipe(staged.outputs, inputs, trace.identity.anchors),
        constants=tuple(staged.constants),
        pack=call.pack,
        flat_inputs=compiled.in_tree.num_leaves,
        flat_outputs=result_types(staged.final),
        devices=tuple(device.id for device in devices),
        mesh=tuple(meshes[0].shape.items()) if meshes and len(devices) > 1 else (),
        custom_calls=staged.custom_calls,
        effects=staged.has_effects,
        x64=has_x64(),
        filters=needs_filter(call, staged.outputs),
    )


def _described(parameter: Parameter, value: Any) -> Parameter:
    if not parameter.static:
        return msgspec.structs.replace(parameter, tree=PYTREES.describe(value, exact_fingerprint))
    return msgspec.structs.replace(
        parameter,
        fingerprint=exact_fingerprint(value),
        literal=trees.to_literal(value),
        digest=static_data.digest(value),
    )
