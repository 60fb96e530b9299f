"""Which observations get a convolutional network by default, and that it learns and resumes."""

import itertools

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import rlgraph
from rlgraph.compiler.experiment import compile_spec
from rlgraph.envs.interface import Interface
from rlgraph.errors import UsageError
from rlgraph.views.architecture import kind_and_size
from tests.algorithms.rig import ACTION_OF, Rig, eager
from tests.model.blocks import box
from tests.pictures.test_picture_layers import compiled
from tools.small_runs import ALGORITHMS


def pixels(*shape, high=255, dtype=np.uint8):
    return spaces.Box(0, high, shape, dtype)


def first_convolution(experiment):
    return next((x for x in experiment.model.nodes if x.type == "conv2d"), None)


STACKED = {"preprocess": {"past": {"input": "obs", "layers": [{"stack": 4}]}}}
SEEN = {
    "MinAtar": (pixels(10, 10, 4, high=1, dtype=bool), {}, (10, 10, 4), None),
    "as many channels as rows": (pixels(10, 10, 10, high=1, dtype=bool), {}, (10, 10, 10), None),
    "codes": (pixels(7, 7, 3), {}, (7, 7, 3), "normalize"),
    "board": (spaces.Box(-1, 1, (6, 7), np.int8), {}, (6, 7), None),
    "channels last": (pixels(84, 84, 4), {}, (84, 84, 4), "scale"),
    "channels first": (pixels(3, 48, 64), {}, (48, 64, 3), "scale"),
    "stack of colours": (pixels(4, 40, 40, 3), {}, (40, 40, 12), "scale"),
    "stacked here": (pixels(40, 40), STACKED, (40, 40, 4), "scale"),
    "already scaled": (box(0, 1, 3, 20, 20), {}, (20, 20, 3), "transpose"),
    "depth": (box(0, np.inf, 32, 32, 1), {}, (32, 32, 1), "normalize"),
}


@pytest.mark.parametrize("case", SEEN)
def test_a_picture_is_convolved_with_its_channels_last(case):
    space, spec, shape, last_step = SEEN[case]
    (source,) = first_convolution(compiled(spec, space)).inputs
    assert (source.shape, source.type) == (shape, last_step or "observation")


TILED = {"preprocess": {"tiled": {"input": "obs", "layers": [{"tiles": 3}]}}}


@pytest.mark.parametrize(
    ("space", "spec"),
    [
        (box(-1, 1, 5, 5), {}),
        (box(0, 1, 15, 7), {}),
        (box(-1, 1, 4, 8, 7), {}),
        (box(-np.inf, np.inf, 64, 40), {}),
        (pixels(4, 128), {}),
        (box(-1, 1, 8), TILED),
        (pixels(10, 10, 4), {"network": {"vision": False}}),
    ],
)
def test_readings_are_not(space, spec):
    assert first_convolution(compiled(spec, space)) is None


def test_a_large_picture_does_not_make_a_huge_dense_layer():
    model = compiled({}, pixels(240, 320, 3), "sac").model
    assert model.parameter_count(model.actor_nodes) < 4_000_000


def test_the_rest_of_a_dict_joins_what_the_encoders_see():
    space = spaces.Dict(
        {"image": pixels(7, 7, 3), "side.view": pixels(40, 40), "direction": spaces.Discrete(4)}
        | {"speed": box(-9, 9, 2), "mission": spaces.Text(9)}
    )
    spec = compiled({}, space).spec
    seen = ["obs.direction", "image_vision", "side_view_vision", "normalized"]
    assert spec["network"]["actor"]["concat"] == spec["network"]["critic"]["concat"] == seen
    assert spec["preprocess"]["normalized"]["input"] == "obs.speed"
    assert compiled(spec, space).spec == spec


def test_the_key_replaces_the_encoder():
    experiment = compiled({"network": {"vision": [{"conv2d": 6}, "relu"]}}, box(-1, 1, 5, 4))
    assert kind_and_size(experiment.model.blocks["obs_vision"]) == "relu [3×2×6]"
    with pytest.raises(UsageError, match="reads no picture"):
        compiled({"network": {"vision": [{"conv2d": 6}]}}, box(-1, 1, 5))


def test_an_override_reaches_into_the_default_encoder():
    interface = Interface(pixels(7, 7, 3), spaces.Discrete(2), None)
    wider = {"network.obs_vision.layers.0.conv2d.filters": 24}
    experiment = compile_spec({"env": "Unused-v0", "algorithm": "dqn"}, wider, interface)
    assert first_convolution(experiment).shape == (5, 5, 24)


@pytest.mark.parametrize("name", ALGORITHMS)
def test_each_algorithm_moves_every_filter(name):
    spec = {"env": {"id": "Scripted", "copies": 2}, "algorithm": eager(name)}
    rig, rng = Rig(spec, ACTION_OF[name], pixels(2, 6, 6)), np.random.default_rng(0)
    before = {k: x for k, x in rig.weights(("network/",)).items() if "conv2d" in k}
    frames = rng.integers(0, 256, (13, 2, 72))
    for obs, next_obs in itertools.pairwise(frames):
        rig.act(obs)
        rig.learn(next_obs, rng.normal(size=2))
    assert before and all((rig.arrays[k] != x).any() for k, x in before.items())


class Bar(gymnasium.Env):
    """A short bar lies somewhere, and the reward is for saying which way it points."""

    observation_space, action_space = pixels(1, 8, 8, high=1), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.upright, (row, column) = self.np_random.integers(2), self.np_random.integers(6, size=2)
        self.picture = np.zeros((1, 8, 8), np.uint8)
        self.picture[
            0, row : row + 1 + 2 * self.upright, column : column + 3 - 2 * self.upright
        ] = 1
        return self.picture, {}

    def step(self, action):
        return self.picture, float(action == self.upright), True, False, {}


BAR = {"env": f"{__name__}:Bar", "algorithm": eager("dqn", batch_size=16, buffer_size=500)}


def test_the_default_network_learns_from_a_picture(tmp_path):
    run = rlgraph.train(BAR | {"train": {"steps": 700}, "evaluate": False}, tmp_path)
    policy, env = run.policy(), Bar()
    assert np.mean([env.step(policy.act(env.reset(seed=i)[0]))[1] for i in range(50)]) > 0.95


@pytest.mark.parametrize("network", [{"vision": False}, {}])
def test_a_run_resumes_with_the_network_that_it_had(network, tmp_path):
    spec = BAR | {"train": {"steps": 20}, "evaluate": False}
    names = rlgraph.train(spec | {"network": network}, tmp_path).policy().weights.keys()
    run = rlgraph.train(spec, tmp_path, {"train.steps": 30}, resume=True)
    assert run.policy().weights.keys() == names
    assert any("conv2d" in name for name in names) == (not network)
