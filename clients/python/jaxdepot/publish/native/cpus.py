"""The CPUs that a native build can be for."""

from collections.abc import Iterable
from dataclasses import dataclass

from jaxdepot.errors import BuildError


@dataclass(frozen=True)
class Cpu:
    """A baseline: the features that code for it may use."""

    name: str
    arch: str
    level: int  # as entry.c's `cpu_level` counts
    model: str  # as the toolchain names it
    features: frozenset[str]  # as a `Target` names them


_V2 = frozenset({"cx16", "popcnt", "sahf", "sse2", "sse3", "sse4.1", "sse4.2", "ssse3"})
_V3 = _V2 | {"avx", "avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe", "xsave"}
_V4 = _V3 | {"avx512bw", "avx512cd", "avx512dq", "avx512f", "avx512vl"}
_V8 = frozenset({"asimd", "fp"})

CPUS = {
    cpu.name: cpu
    for cpu in (
        Cpu("x86-64-v2", "x86_64", 2, "x86_64_v2", _V2),
        Cpu("x86-64-v3", "x86_64", 3, "x86_64_v3", _V3),
        Cpu("x86-64-v4", "x86_64", 4, "x86_64_v4", _V4),
        Cpu("armv8-a", "aarch64", 0, "generic", _V8),
        Cpu("armv8.2-a", "aarch64", 2, "generic+v8_2a", _V8 | {"asimdrdm", "atomics", "crc32"}),
    )
}


def best_cpu(arch: str, features: Iterable[str]) -> Cpu:
    """Return the newest baseline that a machine meets.

    Raises:
        BuildError: it meets none.
    """
    present = set(features)
    met = [cpu for cpu in CPUS.values() if cpu.arch == arch and cpu.features <= present]
    if not met:
        raise BuildError(f"native builds need one of {', '.join(CPUS)}, and this {arch} is none")
    return max(met, key=lambda cpu: cpu.level)
