"""Running a native build once in a fresh process, under qemu if this CPU cannot run it."""

import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jaxdepot.errors import BuildError
from jaxdepot.host.cpu import architecture, cpu_features
from jaxdepot.protocol.documents import one_line
from jaxdepot.publish.native import toolchain
from jaxdepot.runtimes.native.cpus import Cpu
from jaxdepot.runtimes.native.export import write_library
from jaxdepot.runtimes.native.image import Image

Arrays = Sequence[np.ndarray[Any, Any]]

_DEBIAN_NAMES = {"aarch64": "arm64", "x86_64": "amd64"}


def launcher_for(cpu: Cpu) -> list[str]:
    """Return what goes before a program for this CPU on a command line: nothing, or qemu.

    Raises:
        BuildError: this machine has no way to run it.
    """
    is_foreign = cpu.arch != architecture()
    if not is_foreign and cpu.features <= {*cpu_features()}:
        return []
    skip = "or pass --skip-cross-check, which the manifest records"
    if not cpu.emulated_as:
        raise BuildError(f"a build for {cpu.name} cannot be checked here: use such a CPU, {skip}")
    qemu = shutil.which(f"qemu-{cpu.arch}") or shutil.which(f"qemu-{cpu.arch}-static")
    root = os.environ.get("QEMU_LD_PREFIX") or (f"/usr/{cpu.arch}-linux-gnu" if is_foreign else "/")
    if not qemu or not os.path.isdir(root):
        raise BuildError(
            f"a build for {cpu.name} is checked under qemu. Install it with `apt-get install "
            f"qemu-user libc6-{_DEBIAN_NAMES[cpu.arch]}-cross`, {skip}"
        )
    return [qemu, "-L", root, "-cpu", cpu.emulated_as]


def run_once(
    image: Image, constants: Sequence[bytes | memoryview], inputs: Arrays, cpu: Cpu, seconds: float
) -> Arrays:
    """Export a build, call it from a C program, and return its outputs.

    Raises:
        BuildError: it crashed, or took longer than `seconds`.
    """
    with tempfile.TemporaryDirectory(prefix="jaxdepot-") as folder:
        library, _ = write_library(Path(folder), image, constants, image.name)
        driver = toolchain.link_driver(library, image.name, cpu)
        return run_driver([*launcher_for(cpu), str(driver)], image, inputs, seconds)


def run_driver(command: Sequence[str], image: Image, inputs: Arrays, seconds: float) -> Arrays:
    """Run csrc/driver.c's program, and return the outputs. Raises `BuildError` if it fails."""
    sizes = [str(leaf.nbytes) for leaf in (*image.inputs, *image.outputs)]
    try:
        done = subprocess.run(
            [*command, str(len(inputs)), *sizes],
            input=b"".join(array.tobytes() for array in inputs),
            capture_output=True,
            timeout=seconds,
        )
    except subprocess.TimeoutExpired:
        raise BuildError(
            f"{image.name}'s native build did not finish on its examples within {seconds:g} s: "
            "raise --check-timeout"
        ) from None
    if status := done.returncode:
        how = f"was killed by {signal.Signals(-status).name}" if status < 0 else f"gave {status}"
        words = one_line(done.stderr.decode(errors="replace"), 600)
        raise BuildError(f"{image.name}'s native build {how} in a fresh process. {words}".strip())
    outputs, end = [], 0
    for leaf in image.outputs:
        start, end = end, end + leaf.nbytes
        outputs.append(np.frombuffer(done.stdout[start:end], leaf.dtype).reshape(leaf.shape))
    return outputs
