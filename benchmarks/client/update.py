"""A native 1 kHz loop while a thread updates it: `python -m benchmarks.client.update METHOD`.

Another process moves the channel twice a second and empties the cache, so that each update
downloads. Both threads share one core. The loop runs under SCHED_FIFO where that is allowed.
"""

import contextlib
import json
import os
import subprocess
import sys
import threading
import time

import numpy as np

import jaxdepot

SECONDS, PERIOD = 15, 0.001
STATE = np.ones(512, np.float32)


def prepare():
    for gain in 1, 2:
        gains = np.full((512, 512), gain / 512, np.float32)  # a megabyte to download
        program = jaxdepot.Program("update", lambda x, gains=gains: x @ gains, (STATE,))
        jaxdepot.Client().push(program, native=True)


def move():
    from click.testing import CliRunner

    from jaxdepot.cli.main import main

    for version in "12" * 1000:
        CliRunner().invoke(main, ["cache", "clear", "update"])
        CliRunner().invoke(main, ["promote", "update", version, "--channel", "latest", "--force"])
        time.sleep(0.5)


def run(is_updating):
    *others, own = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, others or [own])
    client, stop = jaxdepot.Client(runtime="native"), threading.Event()
    running = [client.load("update@latest")]

    def update():
        while is_updating and not stop.wait(0.2):
            if newer := client.update(running[0]):
                running[0] = newer

    with subprocess.Popen([sys.executable, "-m", __spec__.name, "move"]) as mover:
        os.sched_setaffinity(0, {own})
        (updater := threading.Thread(target=update)).start()
        with contextlib.suppress(PermissionError):
            os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(10))
        start, late, gains = time.perf_counter(), [], []
        for tick in range(1, int(SECONDS / PERIOD)):
            time.sleep(max(0.0, start + tick * PERIOD - time.perf_counter()))
            gains.append(round(float(running[0](STATE)[0])))
            late.append(time.perf_counter() - start - tick * PERIOD)
        stop.set()
        updater.join()
        mover.kill()
    swaps, missed = np.count_nonzero(np.diff(gains)), sum(seconds > PERIOD for seconds in late)
    assert bool(swaps) == is_updating
    return {"worst": max(late), "p999": np.percentile(late, 99.9), "missed": missed, "swaps": swaps}


if __name__ == "__main__":
    steps = {"prepare": prepare, "move": move}
    result = steps[sys.argv[1]]() if sys.argv[1] in steps else run(sys.argv[1] == "updating")
    print(json.dumps(result, default=float))
