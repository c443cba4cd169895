"""`make demo`: start a registry, push iLQR as CI would, and boot a robot in four ways."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path

from local_registry import cli, local_registry

WAYS = {
    "jit": "jax.jit",
    "jax-cache": "jax.jit and JAX's cache",
    "jaxdepot": "jaxdepot",
    "native": "jaxdepot, native",
}


def program():
    import jaxdepot
    from workloads import ilqr

    return jaxdepot.Program("ilqr", ilqr.fn, ilqr.example_args())


def robot(how):
    """What runs in each robot's fresh process."""
    if how == "native":  # no jax, and none of the controller's source
        import jaxdepot

        solve = jaxdepot.Client(runtime="native").load("ilqr@latest")
        args, _ = solve.example_args()
    else:
        import jax

        import jaxdepot

        ilqr = program()
        solve = jaxdepot.Client().load(ilqr) if how == "jaxdepot" else jax.jit(ilqr.fn)
        args = ilqr.args
    cost, booted = float(solve(*args).cost), time.monotonic()
    call = statistics.median(timeit.repeat(lambda: float(solve(*args).cost), number=1, repeat=50))
    print(json.dumps([booted, call, cost]))


def boot(how, folder):
    """Return the seconds from a process's start to its first result, a later call's, and that."""
    env = {"JAX_COMPILATION_CACHE_DIR": str(Path(folder, "jax"))} if how == "jax-cache" else {}
    env["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
    started = time.monotonic()
    output = subprocess.check_output([sys.executable, __file__, how], env=os.environ | env)
    booted, call, cost = json.loads(output)
    return booted - started, call, cost


def main():
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, local_registry(folder):
        os.environ["JAXDEPOT_CACHE_DIR"] = str(Path(folder, "robot"))
        cli("push", "demo:program", "--native")
        cli("ls")
        print(f"\n{'A robot boots with':28}{'first result':>14}{'later calls':>14}{'cost':>11}")
        for how, label in WAYS.items():
            if how != "jit":
                boot(how, folder)  # to fill its cache
            seconds, call, cost = boot(how, folder)
            print(f"{label:28}{seconds:12.2f} s{1000 * call:11.1f} ms{cost:11.4f}")
        print("\nThe first result is timed from the start of Python, with a warm cache if any.")
        print("The cost is the controller's result, which is the same whichever way it boots.")


if __name__ == "__main__":
    robot(sys.argv[1]) if sys.argv[1:] else main()
