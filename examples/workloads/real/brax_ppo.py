"""The inference function of a brax PPO policy, with its weights closed over."""

import jax
import jax.numpy as jnp
import numpy as np
from brax.training.acme import running_statistics, specs
from brax.training.agents.ppo import networks

OBSERVATIONS, ACTIONS = 48, 12
network = networks.make_ppo_networks(
    OBSERVATIONS,
    ACTIONS,
    preprocess_observations_fn=running_statistics.normalize,
    policy_hidden_layer_sizes=(512, 256, 128),
)


def weights(seed):
    normalizer = running_statistics.init_state(specs.Array((OBSERVATIONS,), jnp.float32))
    return normalizer, network.policy_network.init(jax.random.PRNGKey(seed))


fn = networks.make_inference_fn(network)(weights(0), deterministic=True)


def example_args():
    return np.linspace(-1, 1, OBSERVATIONS, dtype=np.float32), jax.random.PRNGKey(1)
