"""A control-barrier safety filter that keeps a 3D point robot in a box (cbfpy, on qpax)."""

import jax.numpy as jnp
import numpy as np
from cbfpy import CBF, CBFConfig


class Box(CBFConfig):
    def __init__(self) -> None:
        self.mass = 1.5
        self.low, self.high = np.full(3, -1.0), np.full(3, 1.0)
        super().__init__(n=6, m=3, u_min=np.full(3, -20.0), u_max=np.full(3, 20.0))

    def f(self, z):
        return jnp.concatenate([z[3:], jnp.zeros(3)])

    def g(self, z):
        return jnp.concatenate([jnp.zeros((3, 3)), jnp.eye(3) / self.mass])

    def h_2(self, z):
        return jnp.concatenate([self.high - z[:3], z[:3] - self.low])


cbf = CBF.from_config(Box())
fn = cbf.safety_filter  # a bound, jitted method of a static pytree


def example_args():
    return np.array([0.9, 0.0, -0.5, 0.8, 0.1, 0.0]), np.array([5.0, 1.0, -1.0])
