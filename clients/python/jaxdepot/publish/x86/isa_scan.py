"""Which CPU features the machine code in a serialized executable uses."""

import functools
import io
import re
import struct
from dataclasses import dataclass

from elftools.common.exceptions import ELFError
from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile
from elftools.elf.sections import SymbolTableSection

from jaxdepot.host.cpu import X86_FEATURES

UNKNOWN = "unknown"  # stands for whatever an instruction needs when that cannot be told

# The header of a 64-bit, little-endian object file, up to its machine: x86-64 or AArch64.
_HOST_OBJECT = re.compile(rb"\x7fELF\x02\x01\x01.{9}\x01\x00[\x3e\xb7]\x00", re.DOTALL)
_SECTION_TABLE = struct.Struct("<40xQ10xHH")  # e_shoff, e_shentsize, e_shnum

_FEATURE_LIST = re.compile(rb"\+64bit(?:,[+-][a-z0-9.-]+)+")

_IN_EVERY_CPU = (
    "CET_IBT CLFSH CMOV CPUID CX8 FPU FPU287 FPU387 FXSR INTEL186 INTEL286 INTEL386 INTEL486 "
    "INTEL8086 MMX MULTIBYTENOP PAUSE SSE X64"  # CET_IBT's markers are no-ops where it is absent
)
_RENAMED = {"BMI1": "bmi", "CMPXCHG16B": "cx16", "PCLMULQDQ": "pclmul", "PREFETCHW": "prfchw"}


@functools.cache
def _feature_names() -> dict[int, str | None]:
    """Map the decoder's features to ours, and those that need no check to None."""
    import iced_x86  # installed only on x86

    ours = {re.sub(r"[.-]", "", name).upper(): name for name in X86_FEATURES} | _RENAMED
    return {
        number: None if name in _IN_EVERY_CPU.split() else ours.get(name.replace("_", ""), UNKNOWN)
        for name, number in vars(iced_x86.CpuidFeature).items()
        if isinstance(number, int)
    }


@dataclass(frozen=True)
class ObjectFile:
    """The machine code of some kernels."""

    functions: tuple[str, ...]
    features: dict[str, str]  # each that its code needs, with an instruction that needs it


def object_files(payload: bytes) -> list[ObjectFile]:
    """Decode each object file for the host that the payload holds."""
    found = []
    for header in _HOST_OBJECT.finditer(payload):
        try:
            found.append(_read_object(payload, header.start()))
        except Exception as error:  # noqa: BLE001 - the parser raises many kinds on damaged input
            found.append(ObjectFile((), {UNKNOWN: f"an unreadable object file ({error!r:.80})"}))
    return found


def without_feature_claims(payload: bytes) -> bytes:
    """Turn off the features in XLA's own list of what the payload needs.

    That list is all that the builder's CPU has, used or not. XLA's loader never enforces it, but
    logs an error about SIGILL for each entry that the robot lacks, at every boot.
    """
    lists = list(_FEATURE_LIST.finditer(payload))
    if len(lists) != 1:  # an older jax has none, and a second would be the program's own data
        return payload
    # Equal lengths keep the pickle and the protocol buffer whole.
    claims = re.sub(rb"\+(?!(64bit|sse|sse2),)", b"-", lists[0][0])
    return b"".join((payload[: lists[0].start()], claims, payload[lists[0].end() :]))


def features_of(code: bytes) -> dict[str, str]:
    """Return each feature that a run of x86-64 instructions needs, with its first user."""
    import iced_x86

    examples: dict[int, iced_x86.Instruction] = {}
    for instruction in iced_x86.Decoder(64, code):
        examples.setdefault(instruction.code, instruction)
    used: dict[str, str] = {}
    for instruction in examples.values():
        if instruction.is_invalid:
            start = instruction.ip
            used.setdefault(UNKNOWN, f"the bytes {code[start : start + 8].hex(' ')}")
            continue
        for number in instruction.cpuid_features():
            if name := _feature_names()[number]:
                used.setdefault(name, f"`{instruction:is}`")
    return used


def _read_object(payload: bytes, start: int) -> ObjectFile:
    # The length is not stored, but LLVM writes the table of sections last.
    table, entry_size, entries = _SECTION_TABLE.unpack_from(payload, start)
    elf = ELFFile(io.BytesIO(payload[start : start + table + entry_size * entries]))
    if elf["e_machine"] != "EM_X86_64":
        return ObjectFile((), {UNKNOWN: f"code for {elf['e_machine']}"})
    if not entries:
        raise ELFError("it has no table of sections")
    functions: list[str] = []
    features: dict[str, str] = {}
    for section in elf.iter_sections():
        if isinstance(section, SymbolTableSection):
            symbols = section.iter_symbols()
            functions += [s.name for s in symbols if s["st_info"]["type"] == "STT_FUNC"]
        elif section["sh_flags"] & SH_FLAGS.SHF_EXECINSTR:
            if section["sh_offset"] + section["sh_size"] > table or section.compressed:
                raise ELFError("its code is out of reach")
            features = features_of(section.data()) | features
    return ObjectFile(tuple(functions), features)
