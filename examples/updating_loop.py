"""A control loop that takes new releases with no reboot, and rejects one that gives NaN.

    python updating_loop.py ekf@stable policy@stable

The estimator takes a measurement and returns a state, and the policy turns that into torques.
"""

import sys
import threading
import time

import numpy as np

import jaxdepot

PERIOD = 0.001


class Controller:
    def __init__(self, references):
        self.client = jaxdepot.Client()
        self.programs = self.client.load_all(references, together=True)

    def step(self, measurement):
        estimate, act = self.programs  # read once, so that a step never mixes two releases
        torques = np.asarray(act(estimate(measurement)))
        if np.isnan(torques).any():
            act.reject("NaN torques")
            return np.zeros_like(torques)
        return torques

    def update(self):
        try:
            self.programs = self.client.update(self.programs) or self.programs
        except jaxdepot.NoArtifactError as error:
            print(f"what runs was taken back, and nothing can replace it: {error}", file=sys.stderr)


def main(references):
    controller = Controller(references)
    (measurement,), _ = controller.programs[0].example_args()

    def keep_updating():
        while True:
            time.sleep(10)
            controller.update()

    # Start it before the loop takes a real-time priority, which a thread inherits.
    threading.Thread(target=keep_updating, daemon=True).start()
    while True:
        controller.step(measurement)
        time.sleep(PERIOD - time.monotonic() % PERIOD)


if __name__ == "__main__":
    main(sys.argv[1:])
