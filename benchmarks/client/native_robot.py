"""One boot in a fresh process: `python -m benchmarks.client.native_robot METHOD NAME`."""

import functools
import json
import re
import sys
import time


def function_and_arguments(name):
    """Return a workload as a robot would ship it, with its weights or its model inside."""
    from importlib import import_module

    modules = {"policy": "policy_nnx", "mjx": "mjx_step"}
    workload = import_module(f"workloads.{modules.get(name, name)}")
    args = workload.example_args()
    if name == "policy":
        return functools.partial(workload.fn, args[0]), args[1:]
    if name != "mjx":
        return workload.fn, args
    model, data = args

    def step(qpos, qvel, ctrl):
        stepped = workload.fn(model, data.replace(qpos=qpos, qvel=qvel, ctrl=ctrl))
        return stepped.qpos, stepped.qvel

    return step, (data.qpos, data.qvel, data.ctrl)


def main(method, name):
    if method in ("jit", "jax-cache"):
        import jax

        fn, args = function_and_arguments(name)
        call = jax.jit(fn)
    else:
        import jaxdepot

        call = jaxdepot.Client(runtime=method).load(f"native-{name}@latest")
        args, _ = call.example_args()
        assert (call.report.runtime, "jax" in sys.modules) == (method, method == "jax")
    call(*args)[0].tolist()
    result = time.monotonic()
    with open("/proc/self/status") as status:
        memory = 1024 * int(re.search(r"VmHWM:\s*(\d+)", status.read())[1])
    print(json.dumps({"result": result, "memory": memory}))


if __name__ == "__main__":
    main(*sys.argv[1:])
