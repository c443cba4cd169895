"""An extended Kalman filter over 20 readings of a pendulum (dynamax).

Importing dynamax sets jax_default_matmul_precision to float32.
"""

import jax.numpy as jnp
import numpy as np
from dynamax.nonlinear_gaussian_ssm import ParamsNLGSSM, extended_kalman_filter

DT = 0.0125
params = ParamsNLGSSM(
    initial_mean=jnp.array([1.5, 0.0]),
    initial_covariance=0.1 * jnp.eye(2),
    dynamics_function=lambda x: jnp.array([x[0] + x[1] * DT, x[1] - 9.8 * jnp.sin(x[0]) * DT]),
    dynamics_covariance=1e-3 * jnp.eye(2),
    emission_function=lambda x: jnp.sin(x[:1]),
    emission_covariance=0.09 * jnp.eye(1),
)


def fn(readings):
    return extended_kalman_filter(params, readings)


def example_args():
    return (np.linspace(1.0, 0.8, 20, dtype=np.float32)[:, None],)
