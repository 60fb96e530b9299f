"""A trained policy, for use from Python."""

import os
import threading
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from rlgraph.compiler.experiment import Experiment, compile_spec
from rlgraph.compiler.player import Player
from rlgraph.engine.machine import Machine
from rlgraph.errors import UsageError
from rlgraph.graph import functions as fn
from rlgraph.graph.program import Program
from rlgraph.graph.tensor import Variable
from rlgraph.spaces import Layout, field_name
from rlgraph.spec.faults import suggest
from rlgraph.training import state
from rlgraph.training.batches import Batches
from rlgraph.training.checkpoint import BEST, LAST, Checkpoint, save
from rlgraph.training.drivers.base import failure
from rlgraph.training.folder import METRICS


def load(run: str | os.PathLike, checkpoint: str = "best", seed: int = 0) -> "Policy":
    """The policy in a run folder or a checkpoint file. `seed` is for sampled actions."""
    return Policy(Checkpoint.find(run, checkpoint), seed)


class _PerThread(threading.local):
    episode: list[np.ndarray] | None = None


class Episodes:
    """Swaps each thread's memories into the one set of arrays that the programs use."""

    def __init__(self, arrays: list[np.ndarray]) -> None:
        self._arrays, self._thread = arrays, _PerThread()
        self._current = self._latest = self._snapshot()

    def begin(self) -> None:
        self._thread.episode = self._latest = self._snapshot()

    def enter(self) -> None:
        """Continue the calling thread's episode, or without one, the latest to begin."""
        episode = self._thread.episode or self._latest
        if episode is not self._current:
            for array, left, entered in zip(self._arrays, self._current, episode, strict=True):
                left[...], array[...] = array, entered
            self._current = episode

    def _snapshot(self) -> list[np.ndarray]:
        return [array.copy() for array in self._arrays]


class Policy:
    """A copy, or an unpickled one, goes on by itself from the same memories and random stream.

    Threads take turns, and share the random stream. A thread that calls `reset` has an episode of
    its own; any other continues the episode that began last.
    """

    def __init__(self, checkpoint: Checkpoint, seed: int = 0) -> None:
        self._build(checkpoint.experiment(), seed)
        state.load_policy(checkpoint, self._machine)
        checkpoint.warn_of_edited_imports()

    @classmethod
    def with_weights(cls, experiment: Experiment, weights: state.Arrays) -> "Policy":
        """`weights` may hold more than a policy does, such as a twin critic's."""
        policy = cls.__new__(cls)
        policy._build(experiment)
        for name, array in policy._weights.items():
            array[...] = weights[name]
        return policy

    def _build(self, experiment: Experiment, seed: int = 0) -> None:
        self.experiment = experiment
        self.spec, self._task, self._model = experiment.spec, experiment.task, experiment.model
        self.observation_space = experiment.interface.observation_space
        self.action_space = experiment.interface.action_space
        players = {"best": Player(experiment, sample=False)}
        if experiment.algorithm.stochastic:
            players["sample"] = Player(experiment, sample=True)
        self._ports = ports = players["best"].ports
        programs = {name: player.programs["act"] for name, player in players.items()}
        extra = [*ports.variables(), *self._model.weights.variables(self._model.nodes)]
        self._machine = machine = Machine(programs, seed, extra=extra, blank_weights=True)
        self._weights = state.policy_arrays(machine)
        stream = players["best"].stream.name
        shared = {k: x for k, x in machine.arrays.items() if k in self._weights or k == stream}
        self._batches = Batches(experiment, shared, self._blank_row)
        self._row, self._action = machine[ports.obs][0], machine[ports.action][0]
        self._first = machine[ports.first]
        self._first.fill(1.0)
        self._lock = threading.Lock()
        memories = [machine[x] for x in ports.memories.values()]
        self._episodes = Episodes([self._first, *memories]) if memories else None

    def __getstate__(self) -> dict[str, Any]:
        """Programs hold the addresses of their arrays, so a copy must build its own."""
        with self._lock:
            if self._episodes:
                self._episodes.enter()
            arrays = {name: array.copy() for name, array in self._machine.arrays.items()}
        return {
            "spec": self.spec,
            "interface": self.experiment.interface,
            "arrays": arrays,
            "batch_memories": self._batches.memories,
        }

    def __setstate__(self, saved: dict[str, Any]) -> None:
        self._build(compile_spec(saved["spec"], interface=saved["interface"]))
        for name, array in self._machine.arrays.items():
            array[...] = saved["arrays"][name]
        self._batches.memories = saved["batch_memories"]

    def reset(self) -> None:
        """Call at the start of an episode: `stack` and `integrate` start afresh."""
        with self._lock:
            if self._episodes:
                self._episodes.begin()
                self._episodes.enter()
            self._first.fill(1.0)

    def act(self, observation: Any, mask: Any = None, sample: bool = False) -> Any:
        """The environment's action for a raw observation: the best one, or a sampled one.

        `mask` is needed if it comes from `info` or `action_masks()`, in any form that they give.
        Parts of the observation that only the critic reads may be left out.
        """
        self._check_request(mask, sample)
        with self._lock:
            self._observe(observation, self._acting_layout)
            if mask is not None:
                self._task.write_mask(mask, self._row)
            self._run(self._machine, "sample" if sample else "best")
            self._first.fill(0.0)
            return self._task.actions.read(self._action)

    def act_batch(
        self, observations: Any, mask: Any = None, sample: bool = False, first: Any = None
    ) -> Any:
        """`act` for each row. Every array, in the arguments and the result, has a first axis.

        A policy with a memory needs `first`: whether all rows, or each, begin an episode. Any other
        row goes on from the same row of the last batch. `act`'s own episode is not affected.
        """
        self._check_request(mask, sample)
        with self._lock:
            return self._batches.act(observations, self._acting_layout, mask, sample, first)

    @property
    def weights(self) -> dict[str, np.ndarray]:
        """Copies of the weights and the normalisers' statistics, named as in the checkpoint."""
        with self._lock:
            return {name: array.copy() for name, array in self._weights.items()}

    def set_weights(self, weights: Mapping[str, Any]) -> None:
        """Replace some or all of `weights`. If one does not fit, none changes."""
        checked = {}
        for name, given in weights.items():
            if (own := self._weights.get(name)) is None:
                raise ValueError(f"no weight {name!r}; {suggest(str(name), self._weights)}")
            with np.errstate(over="ignore"):
                checked[name] = array = np.asarray(given, own.dtype)
            if array.shape != own.shape:
                raise ValueError(f"{name} has the shape {own.shape}, not {array.shape}")
            if not np.isfinite(array).all():
                raise ValueError(f"{name} must be finite")
        with self._lock:
            for name, array in checked.items():
                self._weights[name][...] = array

    def save(self, path: str | os.PathLike) -> Path:
        """Write a checkpoint for `load`, `evaluate`, `export` or `train.init_from`."""
        path = Path(path)
        if path.suffix != ".safetensors":
            raise UsageError(f"{path}: the name must end in .safetensors")
        target = Path(os.path.realpath(path))
        if target.name.lower() in (BEST, LAST) and target.with_name(METRICS).exists():
            raise UsageError(f"{path} is a run's own checkpoint; choose another name")
        path.parent.mkdir(parents=True, exist_ok=True)
        save(path, self.experiment, self.weights)
        return path

    def outputs(self, observation: Any, action: Any = None) -> dict[str, np.ndarray]:
        """The value of every block, changing no state.

        A critic of action values reads `action`, in the environment's units; by default the
        policy's own.
        """
        with self._lock:
            machine, results, given = self._inspector
            self._observe(observation, self._task.observations)
            if action is not None:
                machine[given][0] = self._network_action(action)
            self._run(machine, "own" if action is None else "given")
            return {name: machine[result][0].copy() for name, result in results.items()}

    def _network_action(self, action: Any) -> np.ndarray:
        flat = np.zeros(self._task.actions.size)
        self._task.actions.write(action, flat)
        return self._task.from_environment(flat)

    @cached_property
    def _acting_layout(self) -> Layout:
        nodes = self._model.actor_nodes
        read = {node.name for node in nodes if node.stage == "signal"}.union(self._task.mask_fields)
        return Layout(self.observation_space, optional=lambda x: field_name(x) not in read)

    @cached_property
    def _blank_row(self) -> np.ndarray:
        """Valid values for whatever is left out. A mask from `info` allows everything."""
        row = np.ones(self._task.width)
        for leaf in self._task.observations.leaves:
            row[leaf.start : leaf.stop] = leaf.low.ravel() if leaf.discrete else 0.0
        return row

    @cached_property
    def _inspector(self) -> tuple[Machine, dict[str, Variable], Variable]:
        model, ports, algorithm = self._model, self._ports, self.experiment.algorithm
        given = Variable("inspect/action", ports.action.shape)
        results = {
            k: Variable(f"inspect/block/{k}", (1, *x.shape)) for k, x in model.blocks.items()
        }
        programs = {}
        for name in ("own", "given"):
            with Program() as programs[name]:
                observed = self._task.frame(ports.checked(ports.obs))
                forward = model.forward(model.complete(observed, ports.first, ports.memories))
                own = algorithm.decide(forward, None)
                forward.action = given if name == "given" else fn.clip(own, -1.0, 1.0)
                for block, result in results.items():
                    result.assign(forward[block])
        return Machine(programs, shared=self._machine.arrays, extra=[given]), results, given

    def _observe(self, observation: Any, layout: Layout) -> None:
        if self._episodes:
            self._episodes.enter()
        self._row[:] = self._blank_row
        layout.write(observation, self._row)

    def _check_request(self, mask: Any, sample: bool) -> None:
        if sample and not self.experiment.algorithm.stochastic:
            raise ValueError(f"a {self.spec['algorithm']['type']} policy does not sample")
        if mask is None and self._task.width > self._task.observations.size:
            raise ValueError("this policy needs the action mask; pass it as mask=")

    def _run(self, machine: Machine, program: str) -> None:
        if reason := machine.run(program):
            raise ValueError(str(failure(reason, self._machine, self._ports)))
