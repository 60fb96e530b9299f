"""Stacked frames are stored once, and read back as the stacks that the agent saw."""

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces, wrappers

import rlgraph
from rlgraph.compiler.agent import Learner
from rlgraph.compiler.experiment import compile_spec
from rlgraph.envs.chain import stacked_frames
from rlgraph.errors import RunError
from rlgraph.experience.column import Column
from rlgraph.graph.tensor import F64, U8, Role, Variable
from rlgraph.training import state
from rlgraph.training.migrations import _fill_buffer
from tests.algorithms.rig import Rig, eager
from tests.algorithms.test_buffer import read


class Noise(gymnasium.Env):
    action_space = spaces.Discrete(2)

    def __init__(self, side=8, ending=0.3, dtype="uint8", reuses=False):
        self.observation_space = spaces.Box(0, 1 if dtype == "bool" else 255, (side, side), dtype)
        self.ending, self.reuses = ending, reuses
        self.picture = np.zeros((side, side), dtype)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.step(0)[0], {}

    def step(self, action):
        self.picture[...] = self.np_random.integers(0, 2, self.picture.shape)
        picture = self.picture if self.reuses else self.picture.copy()
        return picture, 0.0, self.np_random.random() < self.ending, False, {}


def stacked(padding="reset", **kwargs):
    return wrappers.FrameStackObservation(Noise(**kwargs), 4, padding_type=padding)


def spec_of(how, size, copies=1, **kwargs):
    """`how` is the preprocessor, or the wrapper's padding."""
    env = {"id": f"{__name__}:stacked", "kwargs": {"padding": how, **kwargs}, "copies": copies}
    spec = {"env": env, "algorithm": eager("dqn", buffer_size=size, learning_starts=10**6)}
    if how == "stack":
        env |= {"id": f"{__name__}:Noise", "kwargs": kwargs}
        spec["preprocess"] = {"past": {"input": "obs", "layers": [{"stack": 4}]}}
    return spec


def play(rig, envs, count):
    """For each row of the buffer, the stacks before and after its step, as Gymnasium made them."""
    buffer, held = rig.algorithm.experience.buffer, {}
    width = rig.ports.obs.shape[1]  # The preprocessor is shown only the newest frame.
    obs = [env.reset(seed=i)[0] for i, env in enumerate(envs)]
    for t in range(count):
        rig.act([x.ravel()[-width:] for x in obs])
        after, _, ended, *_ = zip(*(env.step(0) for env in envs), strict=True)
        rig.learn([x.ravel()[-width:] for x in after], 0.0, ended)
        for copy, env in enumerate(envs):
            held[(t * len(envs) + copy) % buffer.capacity] = obs[copy].ravel(), after[copy].ravel()
            obs[copy] = env.reset()[0] if ended[copy] else after[copy]
    return np.array([held[row] for row in sorted(held)])


def stored_stacks(rig, count):
    buffer = rig.algorithm.experience.buffer
    (field,) = buffer.stacks

    def record():
        step = buffer.read(Variable("rows", (count, 1), F64, np.arange(count)[:, None]))
        return {"obs": step.obs[field], "next_obs": step.next_obs[field]}

    return np.stack([*read(rig.machine, record).values()], 1)


@pytest.mark.parametrize("how", ["stack", "reset", "zero"])
@pytest.mark.parametrize(
    ("size", "copies", "ending", "count"),
    [(40, 1, 0.3, 20), (6, 1, 0.0, 25), (15, 3, 0.3, 41), (4, 2, 1.0, 15), (1, 1, 0.2, 17)],
)
def test_stacks_come_back_whole(how, size, copies, ending, count):
    rig = Rig(spec_of(how, size, copies, dtype="bool" if copies == 3 else "uint8"))
    envs = [stacked(how.replace("stack", "reset"), ending=ending) for _ in range(copies)]
    wanted, buffer = play(rig, envs, count), rig.algorithm.experience.buffer
    assert [x.rows.dtype for x in buffer.stacks.values()] == [U8]
    np.testing.assert_array_equal(stored_stacks(rig, len(wanted)), wanted)

    # Only the rows that a checkpoint holds may matter.
    saved = {k: x.copy() for k, x in state.in_use(rig.machine, rig.arrays).items()}
    for name, x in rig.machine.variables.items():
        if isinstance(x, Column):
            rig.arrays[name][...] = 0
            rig.arrays[name][x.in_use(rig.machine.__getitem__)] = saved[name]
    np.testing.assert_array_equal(stored_stacks(rig, len(wanted)), wanted)

    # Format 1 held both stacks in each row.
    others = [rig.machine[x][: len(wanted)] for k, x in buffer.columns.items() if k != "next"]
    rows = np.hstack([wanted.reshape(len(wanted), -1), *others])
    for name, array in rig.arrays.items():
        if name.startswith(("replay/frames/", "replay/obs/")):
            array[...] = 0
    _fill_buffer(buffer, rows, rig.machine)
    np.testing.assert_array_equal(stored_stacks(rig, len(wanted)), wanted)


@pytest.mark.parametrize("how", ["stack", "reset"])
def test_100_000_stacks_of_84_by_84_take_under_a_gigabyte(how):
    """Rows that nothing has written take no memory. The counts are those of a full replay."""
    learner = Learner(compile_spec(spec_of(how, 100_000, side=84)))
    counts = {"size": 100_000, "count": 10**6, "episodes": 10_000}

    def after_a_million_steps(x):
        return np.array(counts[x.name.rpartition("/")[2]])

    columns = [x for x in learner.observe.variables.values() if x.role is Role.EXPERIENCE]
    rows = [len(range(len(x))[x.in_use(after_a_million_steps)]) for x in columns]
    used = sum(n * x.shape[1] * x.dtype.itemsize for n, x in zip(rows, columns, strict=True))
    assert 100_000 * 84 * 84 < used < 0.8e9


def test_a_stack_is_trusted_only_if_no_wrapper_may_change_it():
    env = wrappers.ClipReward(wrappers.TimeLimit(stacked(), 9), 0, 1)
    assert stacked_frames(env) == 4 and stacked_frames(Noise()) == 1
    assert stacked_frames(wrappers.TransformObservation(env, np.flip, None)) == 1


def test_an_environment_that_overwrites_its_frames_is_told(tmp_path):
    spec = spec_of("reset", 50, reuses=True) | {"train": {"steps": 20}, "evaluate": False}
    with pytest.raises(RunError, match="must return a new array"):
        rlgraph.train(spec, tmp_path)
