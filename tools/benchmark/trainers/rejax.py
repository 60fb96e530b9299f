"""rejax: environment and learning in one compiled JAX loop, without its evaluations."""

import time

import jax
import jax.numpy as jnp
import rejax

from ..workloads import ENDLESS, EPSILON, NOISE, Workload
from . import Tick

CALL_SECONDS = 0.05  # Calls grow to this length, at which Python's share is nil.


def build(workload: Workload):
    settings = workload.settings
    shared = ("learning_rate", "gamma", "max_grad_norm", "policy_delay")
    shared += ("gae_lambda", "ent_coef", "vf_coef")
    config = {key: settings[key] for key in shared if key in settings}
    config |= {"env": workload.env, "num_envs": workload.copies, "total_timesteps": ENDLESS}
    config["num_epochs"] = settings.get("n_epochs", 1)
    network = {"activation": workload.activation}
    if workload.on_policy:
        return rejax.PPO.create(
            agent_kwargs=network | {"hidden_layer_sizes": workload.hidden},
            num_steps=settings["n_steps"],
            num_minibatches=workload.cycle_steps // workload.batch,
            **config,
        )

    if tuple(workload.hidden) != (64, 64):
        raise ValueError("rejax's DQN and TD3 always have two hidden layers of 64")
    config |= {
        "buffer_size": settings["buffer_size"],
        "fill_buffer": settings["learning_starts"],
        "batch_size": workload.batch,
        "polyak": 1 - settings["tau"],
        "target_update_freq": settings.get("target_update_interval", 1),
    }
    if workload.algorithm == "dqn":
        return rejax.DQN.create(
            agent_kwargs=network, ddqn=False, eps_start=EPSILON, eps_end=EPSILON, **config
        )
    if workload.algorithm == "td3":
        return rejax.TD3.create(
            actor_kwargs=network, critic_kwargs=dict(network), exploration_noise=NOISE, **config
        )
    return rejax.SAC.create(agent_kwargs=network, **config)


def train(workload: Workload, tick: Tick) -> None:
    algorithm = build(workload)
    # Arrays with fixed types, or the second call would compile again.
    state = jax.tree.map(
        lambda leaf: jnp.array(leaf, jnp.result_type(leaf)),
        algorithm.init_state(jax.random.PRNGKey(0)),
    )
    critic = "q_ts" if workload.algorithm == "dqn" else "critic_ts"

    def count_updates() -> int:
        return int(getattr(state, critic).step)

    def iterate(state, count):
        return jax.lax.fori_loop(0, count, lambda _, state: algorithm.train_iteration(state), state)

    compiled = jax.jit(iterate, donate_argnums=0)
    iterations = 1
    while True:
        tick(int(state.global_step), count_updates)
        start = time.monotonic()
        state = jax.block_until_ready(compiled(state, iterations))
        if time.monotonic() - start < CALL_SECONDS:
            iterations *= 2
