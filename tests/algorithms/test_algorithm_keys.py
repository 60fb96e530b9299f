"""No accepted key is without effect: each one in the schema changes a short run's weights."""

import functools
import json

import numpy as np
import pytest

from rlgraph.experience.clock import EPISODES
from rlgraph.spec.choices import Choice, Typed
from rlgraph.spec.kinds import Record
from tests.algorithms.rig import ACTION_OF, Rig, eager, keys, spec_of
from tools.small_runs import ALGORITHMS

# Two values for each key.
VALUES = {
    "action_penalty": (0, 1),
    "actor_kappa": (3, 5),
    "actor_weights": (1, 0.5),
    "alpha": (0.9, 0.5),
    "average_reward_rate": (0.1, 0.5),
    "batch_size": (4, 3),
    "beta": (0.4, 1),
    "beta1": (0.9, 0.5),
    "beta2": (0.99, 0.5),
    "buffer_size": (64, 5),
    "burn_in": (0, 2),
    "clip_range": (0.2, 0.001),
    "critic_kappa": (2, 5),
    "critic_learning_rate": (0.01, 0.02),
    "damping": (0.001, 0.5),
    "double": (True, False),
    "ent_coef": (0.01, 0.5),
    "ent_coef_init": (1, 0.1),
    "eps": (1e-5, 0.1),
    "epsilon": (0.1, 0.9),
    "gae_lambda": (0.9, 0.5),
    "gamma": (0.9, 0.5),
    "gradient_steps": (1, 2),
    "learning_rate": (0.001, 0.002),
    "learning_starts": (2, 8),
    "log_std_init": (0, -1),
    "loss": ("mse", "huber"),
    "max_grad_norm": (10, 0.01),
    "n_epochs": (2, 3),
    "n_steps": (2, 3),
    "noise": ("gaussian", "ou"),
    "normalize_advantage": (True, False),
    "normalize_reward": (True, "per_step"),
    "optimizer": ("adam", "sgd"),
    "persistence": (1, 10),
    "pink": (0.1, 0.5),
    "policy_delay": (2, 3),
    "prioritized_replay": (True, False),
    "std": (0.1, 0.5),
    "sequence_length": (2, 4),
    "target_entropy": (-2, 5),
    "target_kl": (1e-5, 10),
    "target_noise_clip": (0.5, 0.01),
    "target_policy_noise": (0.2, 0.4),
    "target_update_interval": (2, 5),
    "tau": (0.1, 0.5),
    "td_clip": (0.5, 5),
    "temperature": (0.01, 0.5),
    "theta": (0.1, 0.5),
    "trace_decay": (0.8, 0.2),
    "train_freq": (1, 2),
    "vf_coef": (0.5, 0.1),
}


def records_of(kind):
    return [x for x in getattr(kind, "options", [kind]) if isinstance(x, Record)]


def leaves(path, kind, place):
    """Each key at or below this one: its path, its kind, and how to write a value for it."""
    yield path, kind, place
    if isinstance(kind, Choice):
        for name, record in kind.records.items():
            for key, inner in record.keys.items():

                def write(value, name=name, key=key):
                    typed = isinstance(kind, Typed)
                    return place({"type": name, key: value} if typed else {name: {key: value}})

                yield from leaves((*path, name, key), inner.kind, write)
    for record in records_of(kind):
        if record is not EPISODES and "from" not in record.keys:  # `forms` covers those.
            for key, inner in record.keys.items():
                yield from leaves((*path, key), inner.kind, lambda x, key=key: place({key: x}))


def forms(kind, a, b):
    """The two values, and each key of a schedule or interval changed in turn."""
    yield from (a, b)
    for record in records_of(kind):
        if record is EPISODES:
            yield from ({"episodes": a}, {"episodes": b})
        elif "over" in record.keys:
            yield from ({"from": a, "to": b, "over": x} for x in (30, {"episodes": 30}))
        elif "decay" in record.keys:
            yield {"from": max(a, b), "decay": 0.9, "per": "step"}


CASES = [
    pytest.param(name, path, kind, place, id=f"{name}-{'.'.join(path)}")
    for name in ALGORITHMS
    for key, declared in keys(name).items()
    for path, kind, place in leaves((key,), declared.kind, lambda x, key=key: {key: x})
    # Hindsight needs an environment, and has its own tests. One function reads the keys of noise.
    if key != "hindsight" and (key != "noise" or name == "ddpg" or path == (key,))
]


@functools.cache
def result(name, change):
    algorithm = eager(name, learning_rate=0.02, n_epochs=3, target_update_interval=3)
    algorithm |= json.loads(change)
    recurrent = algorithm.keys() & {"sequence_length", "burn_in"}
    network = {"hidden": [4], "memory": {"gru": 4} if recurrent else None}
    rig = Rig(spec_of(algorithm, network=network), ACTION_OF[name], time_limit=4).run(48)
    return np.concatenate([x.ravel() for _, x in sorted(rig.weights("network/").items())])


@pytest.mark.parametrize(("name", "path", "kind", "place"), CASES)
def test_the_key_changes_the_result(name, path, kind, place):
    assert path[-1] in VALUES, f"add two values of {'.'.join(path)} to VALUES"
    values = list(forms(kind, *VALUES[path[-1]]))
    results = [result(name, json.dumps(place(value))) for value in values]
    for i, found in enumerate(results):
        np.testing.assert_array_less(
            1e-6, [np.abs(found - x).max() for x in results[:i]], values[i]
        )


def test_every_value_belongs_to_a_key():
    assert VALUES.keys() == {case.values[1][-1] for case in CASES}


def test_the_same_settings_give_the_same_result():
    """Else any key would seem to have an effect."""
    for name in ALGORITHMS:
        np.testing.assert_array_equal(
            result.__wrapped__(name, "{}"), result.__wrapped__(name, "{}")
        )
