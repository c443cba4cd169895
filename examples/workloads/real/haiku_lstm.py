"""One step of a recurrent dm-haiku policy, with its weights as an argument."""

import haiku as hk
import jax
import numpy as np


def step(observation, state):
    hidden, state = hk.LSTM(32)(hk.nets.MLP([64, 32])(observation), state)
    return jax.nn.tanh(hk.Linear(4)(hidden)), state


policy = hk.without_apply_rng(hk.transform(step))
fn = policy.apply


def example_args():
    observation = np.linspace(-1, 1, 16, dtype=np.float32)
    state = hk.LSTMState(np.zeros(32, np.float32), np.zeros(32, np.float32))
    return policy.init(jax.random.PRNGKey(0), observation, state), observation, state
