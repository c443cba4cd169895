"""Reading XLA's `CompilationResultProto` into a `Schedule`. What has no type there is refused."""

import copy
import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from jaxdepot.publish.native import thunks
from jaxdepot.publish.native.thunks import Array, Buffer, Schedule, Thunk, UnsupportedError

_DTYPES = {
    "PRED": "bool",
    **{f"S{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"U{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
    **{f"F{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{f"C{bits}": f"complex{bits}" for bits in (64, 128)},
    "BF16": "bfloat16",
}
_IFFT, _IRFFT = 1, 3


def read_schedule(result: Any) -> Schedule:
    """Translate a compilation result.

    Raises:
        UnsupportedError: it holds a thunk or a type that native builds lack.
    """
    module, assignment = result.hlo_module.hlo_module, result.buffer_assignment
    instructions = {i.id: i for c in module.computations for i in c.instructions}
    entry = next(c for c in module.computations if c.id == module.entry_computation_id)
    places = _places(assignment)

    def place_of(number: int, index: tuple[int, ...]) -> Buffer:
        """Follow a value back to the instruction that made it."""
        instruction = instructions[number]
        if (number, index) in places:
            return places[number, index]
        if instruction.opcode == "tuple":
            return place_of(instruction.operand_ids[index[0]], index[1:])
        if instruction.opcode == "get-tuple-element":
            return place_of(instruction.operand_ids[0], (instruction.tuple_index, *index))
        if instruction.opcode in ("add-dependency", "bitcast", "opt-barrier", "while"):
            return place_of(instruction.operand_ids[0], index)
        raise UnsupportedError(f"a result that comes straight from XLA's {instruction.opcode}")

    def arrays_of(instruction: Any) -> list[Array]:
        if _type_name(instruction.shape) != "TUPLE":
            return [_typed(place_of(instruction.id, ()), instruction.shape)]
        shapes = enumerate(instruction.shape.tuple_shapes)
        return [_typed(place_of(instruction.id, (i,)), shape) for i, shape in shapes]

    parameters = [i for i in entry.instructions if i.opcode == "parameter"]
    parameters.sort(key=lambda instruction: instruction.parameter_number)
    constant = {a.index for a in assignment.buffer_allocations if a.is_constant}
    literals = {
        buffer.allocation: _literal_bytes(instructions[number].literal, buffer.size)
        for (number, _), buffer in places.items()
        if buffer.allocation in constant and instructions[number].opcode == "constant"
    }
    return Schedule(
        thunks=_sequence(result.thunk_sequence),
        parameters=tuple(array for parameter in parameters for array in arrays_of(parameter)),
        results=tuple(arrays_of(instructions[entry.root_id])),
        literals=literals,
    )


def _places(assignment: Any) -> dict[tuple[int, tuple[int, ...]], Buffer]:
    """Return the buffer of each value, by its instruction and its index in that one's tuple."""
    buffers = {
        assigned.logical_buffer_id: Buffer(allocation.index, assigned.offset, assigned.size)
        for allocation in assignment.buffer_allocations
        for assigned in allocation.assigned
    }
    return {
        (value.defined_at.instruction_id, tuple(value.defined_at.shape_index)): buffers[value.id]
        for value in assignment.logical_buffers
        if value.id in buffers
    }


def _literal_bytes(literal: Any, size: int) -> bytes:
    dtype, field = _dtype(literal.shape), f"{_type_name(literal.shape).lower()}s"
    values = getattr(literal, field)
    if dtype in ("float32", "float64", "complex64", "complex128") and size:
        # On the wire they are their very bytes, whereas Python's floats would change some NaNs.
        alone = copy.copy(literal)
        alone.ClearField("shape")
        values = alone.SerializeToString()[-size:]
    elif not isinstance(values, bytes):
        values = np.array(values, dtype).tobytes()
    if len(values) != size:
        raise UnsupportedError(f"a {dtype} constant that XLA stored in an unknown way")
    return bytes(values)


def _sequence(sequence: Any) -> tuple[Thunk, ...]:
    return tuple(read for thunk in sequence.thunks for read in _thunk(thunk))


def _thunk(thunk: Any) -> Iterator[Thunk]:
    kind = thunk.WhichOneof("impl")
    it = getattr(thunk, kind)
    match kind:
        case "call_thunk":
            yield from _sequence(it.called_sequence)
        case "while_thunk" if it.trip_count.contains_value:
            yield thunks.Repeat(it.trip_count.value, _sequence(it.body_sequence))
        case "while_thunk":
            condition, body = _sequence(it.cond_sequence), _sequence(it.body_sequence)
            yield thunks.While(condition, _buffer(it.cond_buffer), body)
        case "conditional_thunk":
            branches = tuple(map(_sequence, it.branch_sequences))
            yield thunks.Conditional(_buffer(it.branch_index_buffer), branches)
        case "kernel_thunk":
            buffers = (_buffer(b.slice) for b in (*it.arguments_buffers, *it.results_buffers))
            groups = it.num_workgroups
            yield thunks.Kernel(it.kernel_name, tuple(buffers), (groups.x, groups.y, groups.z))
        case "copy_thunk":
            yield thunks.Copy(_array(it.src_buffer_shape), _array(it.dst_buffer_shape))
        case "dot_thunk":
            yield _dot(it)
        case "convolution_thunk":
            yield _convolution(it)
        case "sort_thunk":
            arrays = tuple(map(_array, it.inputs_shapes))
            yield thunks.Sort(arrays, it.dimension % len(arrays[0].shape), it.comparator_name)
        case "top_k_thunk":
            places = map(_buffer, (it.values_buffer, it.output_buffer, it.indices_buffer))
            values, top, indices = places
            yield thunks.TopK(values, top, indices, it.batch_size, it.input_size, it.k)
        case "fft_thunk":
            given, out = _array(it.input_buffer_shape), _array(it.output_buffer_shape)
            yield thunks.Fft(given, out, tuple(it.fft_length), it.fft_type in (_IFFT, _IRFFT))
        case "custom_call_thunk":
            yield _custom_call(it)
        case _:
            raise UnsupportedError(f"XLA's {thunk.kind} operation ({thunk.info.op_name})")


def _dot(it: Any) -> thunks.Dot:
    axes = it.dot_dimensions
    return thunks.Dot(
        _array(it.lhs_buffer_shape),
        _array(it.rhs_buffer_shape),
        _array(it.out_buffer_shape),
        tuple(zip(axes.lhs_batch_dimensions, axes.rhs_batch_dimensions, strict=True)),
        tuple(zip(axes.lhs_contracting_dimensions, axes.rhs_contracting_dimensions, strict=True)),
    )


def _convolution(it: Any) -> thunks.Convolution:
    def transposed(proto: Any, order: Sequence[int]) -> Array:
        array = _array(proto)
        shape, strides = (tuple(side[i] for i in order) for side in (array.shape, array.strides))
        return Array(array.buffer, array.dtype, shape, strides)

    n = it.dimension_numbers
    given = n.input_batch_dimension, *n.input_spatial_dimensions, n.input_feature_dimension
    out = n.output_batch_dimension, *n.output_spatial_dimensions, n.output_feature_dimension
    features = n.kernel_input_feature_dimension, n.kernel_output_feature_dimension
    return thunks.Convolution(
        transposed(it.input_buffer_shape, given),
        transposed(it.kernel_buffer_shape, (*n.kernel_spatial_dimensions, *features)),
        transposed(it.output_buffer_shape, out),
        tuple(
            thunks.Window(
                w.stride, w.padding_low, w.window_dilation, w.base_dilation, w.window_reversal
            )
            for w in it.window.dimensions
        ),
        it.feature_group_count,
    )


def _custom_call(it: Any) -> thunks.CustomCall:
    # The options are an MLIR dictionary, such as {left = true, uplo = 76 : ui8}.
    pairs = re.findall(r"(\w+) = (\w+)( : ui8)?", it.backend_config)
    return thunks.CustomCall(
        it.target_name,
        {name: chr(int(value)) if is_letter else value for name, value, is_letter in pairs},
        tuple(map(_array, it.op_buffers.arguments_shapes)),
        tuple(map(_array, it.op_buffers.results_shapes)),
    )


def _buffer(proto: Any) -> Buffer:
    return Buffer(proto.buffer_allocation_index, proto.offset, proto.size)


def _array(proto: Any) -> Array:
    return _typed(_buffer(proto.slice), proto.shape)


def _typed(buffer: Buffer, shape: Any) -> Array:
    if any(shape.is_dynamic_dimension):
        raise UnsupportedError("an array of dynamic shape")
    strides = thunks.strides_of(shape.dimensions, list(shape.layout.minor_to_major)[::-1])
    return Array(buffer, _dtype(shape), tuple(shape.dimensions), strides)


def _dtype(shape: Any) -> str:
    name = _type_name(shape)
    if name not in _DTYPES:
        raise UnsupportedError(f"arrays of XLA's type {name.lower()}")
    return _DTYPES[name]


def _type_name(shape: Any) -> str:
    types = shape.DESCRIPTOR.fields_by_name["element_type"].enum_type
    return str(types.values_by_number[shape.element_type].name)
