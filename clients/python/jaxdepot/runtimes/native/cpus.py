"""The CPUs that a native build can be for."""

from dataclasses import dataclass

from jaxdepot.errors import BuildError, InvalidError
from jaxdepot.host.cpu import BASELINES
from jaxdepot.protocol.errors import excerpt
from jaxdepot.protocol.target import NATIVE, Target


@dataclass(frozen=True)
class Cpu:
    """A baseline: the features that code for it may use."""

    name: str
    arch: str
    level: int  # as entry.c's `cpu_level` counts
    model: str  # as the toolchain names it
    features: frozenset[str]  # as a `Target` names them
    emulated_as: str | None  # the model that qemu runs it on

    @property
    def target(self) -> Target:
        """The least machine that runs its builds."""
        return Target(NATIVE, "", "", "linux", self.arch, self.name, (*sorted(self.features),))


_V8 = frozenset({"asimd", "fp"})
_V8_2 = _V8 | {"asimdrdm", "atomics", "crc32"}

CPUS = {
    cpu.name: cpu
    for cpu in (
        Cpu("x86-64-v2", "x86_64", 2, "x86_64_v2", BASELINES["x86-64-v2"], "Nehalem"),
        Cpu("x86-64-v3", "x86_64", 3, "x86_64_v3", BASELINES["x86-64-v3"], "Haswell"),
        Cpu("x86-64-v4", "x86_64", 4, "x86_64_v4", BASELINES["x86-64-v4"], None),
        Cpu("armv8-a", "aarch64", 0, "generic", _V8, "cortex-a72"),
        Cpu("armv8.2-a", "aarch64", 2, "generic+v8_2a", _V8_2, "cortex-a76"),
    )
}


def cpu_named(text: str) -> Cpu:
    """Return the baseline that `--cpu` names, or raise `InvalidError`."""
    name = text.strip().lower().replace("_", "-")
    if name not in CPUS:
        raise InvalidError(
            f"unknown CPU {excerpt(text)}. Choose from {', '.join(CPUS)}, or pass --target with "
            "a file that `jaxdepot target` wrote on the robot."
        )
    return CPUS[name]


def best_cpu(machine: Target) -> Cpu:
    """Return the newest baseline that a machine meets.

    Raises:
        BuildError: it meets none.
    """
    present = {*machine.cpu_features, *(CPUS[machine.cpu].features if machine.cpu in CPUS else ())}
    met = [cpu for cpu in CPUS.values() if cpu.arch == machine.arch and cpu.features <= present]
    if not met or machine.os != "linux":
        raise BuildError(f"native builds need Linux and one of {', '.join(CPUS)}, unlike {machine}")
    return max(met, key=lambda cpu: cpu.level)
