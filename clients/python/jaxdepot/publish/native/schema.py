"""XLA's protobuf messages, from the descriptors that the installed jaxlib embeds.

jaxlib ships no Python classes for them. Reading its own descriptors means that fields are found
by name, whatever their numbers are in this version.
"""

import functools
import mmap
from pathlib import Path
from typing import Any

import jaxlib
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from jaxdepot.errors import BuildError

_VARINT, _LENGTH_DELIMITED = 0, 2


def parse_executable(serialized: bytes) -> Any:
    """Return the `CompilationResultProto` in an executable that jaxlib's client serialized."""
    header_size, at = _varint(serialized, 0)
    _, at = _varint(serialized, at + header_size)  # the tag of the next message's first field
    size, at = _varint(serialized, at)
    return _result_class().FromString(serialized[at : at + size])


@functools.cache
def _result_class() -> Any:
    pool, added = descriptor_pool.DescriptorPool(), set()

    def add(name: str) -> None:
        if name not in added:
            added.add(name)
            descriptor = _find_descriptor(library, name)
            for dependency in descriptor.dependency:
                add(dependency)
            pool.Add(descriptor)

    path = Path(jaxlib.__file__).with_name("libjax_common.so")
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as library:
        add("xla/service/cpu/executable.proto")
    result = pool.FindMessageTypeByName("xla.cpu.CompilationResultProto")
    return message_factory.GetMessageClass(result)


def _find_descriptor(library: mmap.mmap, name: str) -> Any:
    # A file's descriptor starts with its name, as field 1, and its package, as field 2.
    start = library.find(bytes([0x0A, len(name)]) + name.encode() + b"\x12", 0)
    if start < 0:
        raise BuildError(f"this jaxlib does not describe {name}, which native builds need")
    # Nothing marks its end, but its fields are numbered below 16 and come in order.
    end, last_field = start, 0
    while True:
        field, wire_type = divmod(library[end], 8)
        if not max(last_field, 1) <= field < 16 or wire_type not in (_VARINT, _LENGTH_DELIMITED):
            return descriptor_pb2.FileDescriptorProto.FromString(library[start:end])
        value, end = _varint(library, end + 1)
        end += value if wire_type == _LENGTH_DELIMITED else 0
        last_field = field


def _varint(data: bytes | mmap.mmap, at: int) -> tuple[int, int]:
    """Return the number that starts at `at`, and where it ends."""
    value = shift = 0
    while data[at] & 0x80:
        value |= (data[at] & 0x7F) << shift
        at, shift = at + 1, shift + 7
    return value | data[at] << shift, at + 1
