"""A 1 kHz control loop's gaps after a load: `python -m benchmarks.client.loop METHOD`.

The loop is pinned to one core, and runs under SCHED_FIFO where the user may ask for that.
"""

import contextlib
import gc
import json
import os
import sys
import time

import jax
import numpy as np

SECONDS = 25  # past the reporter's first retry, also after a first try that timed out
PERIOD = 0.001
STATE = np.ones(12, np.float32)


def control(state):
    return 0.5 * state


def prepare():
    import jaxdepot

    with jaxdepot.Client() as client:
        client.push(jaxdepot.Program("loop", control, (STATE,)))
        client.load("loop@latest")


def run(method):
    jax.devices()  # XLA's threads start before the loop's own is pinned
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    with contextlib.suppress(PermissionError):
        os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(10))
    if method == "jit":
        step = jax.jit(control)
    else:
        import jaxdepot

        step = jaxdepot.Client().load("loop@latest")
    np.testing.assert_array_equal(step(STATE), control(STATE))
    gc.disable()  # on both sides, as a real-time loop would
    ticks = [time.perf_counter()]
    while ticks[-1] < ticks[0] + SECONDS:
        time.sleep(PERIOD - (time.perf_counter() - ticks[0]) % PERIOD)
        step(STATE).block_until_ready()
        ticks.append(time.perf_counter())
    gaps, real_time = np.diff(ticks), os.sched_getscheduler(0) == os.SCHED_FIFO
    return {"worst": gaps.max(), "p999": np.percentile(gaps, 99.9), "real_time": real_time}


if __name__ == "__main__":
    print(json.dumps(prepare() if sys.argv[1] == "prepare" else run(sys.argv[1])))
