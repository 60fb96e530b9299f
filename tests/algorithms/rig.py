"""Drives an agent's two programs through their ports, with scripted steps or a real environment."""

from contextlib import closing
from types import SimpleNamespace

import numpy as np
from gymnasium import spaces

from rlgraph.compiler.agent import Learner
from rlgraph.compiler.experiment import compile_spec
from rlgraph.compiler.language import ALGORITHM
from rlgraph.compiler.ports import PAUSED
from rlgraph.engine.machine import Machine
from rlgraph.envs.interface import Interface
from rlgraph.errors import UsageError
from rlgraph.graph.oracle import Oracle
from rlgraph.graph.program import Program
from rlgraph.graph.tensor import F64, Variable, constant
from rlgraph.training.drivers import open_driver
from tools.small_runs import ALGORITHMS

VECTOR = spaces.Box(-np.inf, np.inf, (3,))
ACTIONS = {"discrete": spaces.Discrete(3), "box": spaces.Box(-1, 1, (2,))}


def spec_of(algorithm, env=None, copies=1, **sections):
    env = {"id": "Scripted", "copies": copies, **(env or {})}
    plain = {"preprocess": {}, "network": {"hidden": [4]}}
    return {"env": env, "algorithm": algorithm, **plain, **sections}


def accepts(name, actions):
    try:
        compile_spec(spec_of(name), interface=Interface(VECTOR, actions, None))
    except UsageError:
        return False
    return True


# Every algorithm with each kind of action that it takes: a new one joins the tests by its name.
PAIRS = [(name, kind) for name in ALGORITHMS for kind in ACTIONS if accepts(name, ACTIONS[kind])]
DISCRETE = [name for name, kind in PAIRS if kind == "discrete"]
ACTION_OF = {name: ACTIONS[kind] for name, kind in PAIRS}


def keys(name):
    return ALGORITHM.records[name].keys


def having(key):
    return [name for name in ALGORITHMS if key in keys(name)]


def settings(name, **wanted):
    """An `algorithm` section with those of the wanted keys that this algorithm has."""
    return {"type": name, **{key: value for key, value in wanted.items() if key in keys(name)}}


def eager(name, **wanted):
    """Settings that update within a few steps."""
    quick = {"learning_starts": 4, "batch_size": 4, "buffer_size": 64, "train_freq": 1}
    rollout = {"n_steps": 4, "n_epochs": 2} if "gae_lambda" in keys(name) else {}
    raw = {"normalize_reward": False} if "buffer_size" in keys(name) else {}
    return settings(name, **quick | rollout | raw | wanted)


class Rig:
    """With `exact`, the oracle runs in float64 instead of the engine."""

    def __init__(self, spec, actions=None, observations=VECTOR, time_limit=None, exact=False):
        interface = None if actions is None else Interface(observations, actions, time_limit)
        self.experiment = compile_spec(spec, interface=interface)
        self.learner = Learner(self.experiment)
        self.algorithm, self.model = self.experiment.algorithm, self.experiment.model
        self.ports, seed = self.learner.ports, self.experiment.spec["train"]["seed"]
        if exact:
            self.machine = Oracle(self.learner.programs, seed, F64)
        else:
            self.machine = Machine(self.learner.programs, seed, extra=self.ports.variables())
        self.arrays, self.copies = self.machine.arrays, self.ports.obs.shape[0]
        self.machine[self.learner.last_step][...] = np.inf
        self.machine[self.learner.last_episode][...] = np.inf
        self.machine[self.ports.first][...] = 1.0

    def weights(self, prefixes=("network/", "twin/", "target/", "log_ent_coef")):
        return {k: x.astype(float) for k, x in self.arrays.items() if k.startswith(prefixes)}

    def act(self, obs):
        """The actions, in the network's units."""
        self.machine[self.ports.obs][...] = obs
        assert self.machine.run("act") is None
        return self.machine[self.learner.action].astype(float)

    def learn(self, next_obs, reward, terminated=False, truncated=False):
        machine, ports = self.machine, self.ports
        machine[ports.next_obs][...], machine[ports.reward][:, 0] = next_obs, reward
        machine[ports.alive][:, 0] = np.logical_not(terminated)
        machine[ports.first][:, 0] = np.logical_or(terminated, truncated)
        assert machine.run("learn") in (None, PAUSED)

    def play(self, steps, observe=None):
        """Takes random steps, and yields each after learning from it: a transition for each copy.

        Episodes end at random, by termination, truncation or both, and at the time limit.
        """
        rng, limit = np.random.default_rng(0), self.experiment.interface.time_limit or np.inf
        shape, age = self.ports.obs.shape, np.zeros(self.copies)

        def draw():
            return (observe(rng, shape) if observe else rng.normal(size=shape)).astype(np.float32)

        obs = draw()
        for _ in range(steps):
            action, later, reward = self.act(obs), draw(), rng.integers(-8, 9, self.copies) / 4
            terminated, truncated = rng.random((2, self.copies)) < 0.15
            ended = terminated | truncated | (age + 1 >= limit)
            self.learn(later, reward, terminated, truncated | (ended & ~terminated))
            columns = {"obs": obs, "action": action, "reward": reward, "later": later}
            columns |= {"terminated": terminated, "ended": ended}
            yield [
                SimpleNamespace(**{k: x[c] for k, x in columns.items()}) for c in range(self.copies)
            ]
            obs, age = np.where(ended[:, None], draw(), later), np.where(ended, 0, age + 1)

    def run(self, steps, observe=None):
        for _ in self.play(steps, observe):
            pass
        return self

    def train(self, steps):
        """On the spec's own environment, through its driver."""
        self.machine[self.learner.last_step][...] = steps - 1
        with closing(open_driver(self.experiment.environment, self.machine, self.ports)) as driver:
            driver.reset(range(self.copies))
            while self.arrays["clock/steps"] < steps:
                driver.advance(1.0)
        return self

    def compute(self, record):
        """The values of the tensors that `record()` names, in the agent's present state."""
        with Program() as program:
            tensors = record()
            for name, x in tensors.items():
                Variable(f"result/{name}", x.shape, x.dtype).assign(x)
        arrays = Machine({"once": program}, shared=self.arrays)
        assert arrays.run("once") is None
        return {name: arrays.arrays[f"result/{name}"] for name in tensors}

    def outputs(self, obs):
        """The best `action` for each row, and the `value` of the state under it."""

        def record():
            forward = self.model.forward(
                self.model.typed(self.experiment.task.frame(constant(obs, F64)))
            )
            forward.action = self.algorithm.decide(forward, None)
            value = forward["critic"] if "critic" in self.model.outputs else forward["q"].max(1)
            return {"action": forward.action, "value": value}

        return self.compute(record)
