"""Python on an emulated Arm CPU, from `.tools/arm`, with this checkout's jaxdepot."""

import os

from tests.support.world import ROOT


def arm_python(folder, cpu, wheels):
    """Write a script that stands for Python, also in the processes which that Python starts.

    `wheels` is "slim" or "jax", for the dependencies of either distribution.
    """
    home, script = ROOT / ".tools/arm", folder / f"python-{cpu}"
    path = os.pathsep.join(map(str, (ROOT / f".tools/arm-{wheels}", ROOT / "clients/python")))
    script.write_text(
        "#!/bin/sh\n"
        f'export PYTHONHOME="{home}" PYTHONPATH="{path}:$PYTHONPATH"\n'
        f'exec qemu-aarch64 -L /usr/aarch64-linux-gnu -cpu {cpu} -0 "$0" "{home}/bin/python" "$@"\n'
    )
    script.chmod(0o755)
    return script
