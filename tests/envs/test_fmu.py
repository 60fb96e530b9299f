"""A real FMU, built by pythonfmu, against the same plant as StateSpace."""

import shutil
import zipfile

import gymnasium
import numpy as np
import pytest
import yaml

import rlgraph

pytest.importorskip("fmpy")
pythonfmu = pytest.importorskip("pythonfmu")

SOURCE = """
from math import exp
from pythonfmu import Fmi2Causality as Causality, Fmi2Slave, Fmi2Variability, Integer, Real

class Room(Fmi2Slave):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.heater, self.door, self.heat, self.gain, self.stages = 0.0, 0.0, 0.0, 1.0, 1
        fixed = {"causality": Causality.parameter, "variability": Fmi2Variability.fixed}
        self.register_variable(Real("heater", causality=Causality.input))
        self.register_variable(Real("door", causality=Causality.input))
        self.register_variable(Real("heat", causality=Causality.output))
        self.last_step = 0.0
        self.register_variable(Real("last_step", causality=Causality.local))
        self.register_variable(Real("gain", **fixed))
        self.register_variable(Integer("stages", **fixed))

    def do_step(self, now, step):
        settled = self.gain * self.stages * self.heater - self.door
        self.heat = settled + (self.heat - settled) * exp(-step)
        self.last_step = step
        return True
"""
LOOP = {
    "sample_time": 0.1,
    "horizon": 30,
    "action_range": [0, 1],
    "target": {"random": [0, 2], "every": 7},
    "disturbance": {"random": [0, 1], "every": 5},
    "rate_limit": 4,
    "sensor_noise": 0.05,
    "sensor_resolution": 0.01,
    "rate_cost": 0.3,
    "state_limit": 2,
    "observe_input": True,
}


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fmu")
    (folder / "room_model.py").write_text(SOURCE)
    return pythonfmu.FmuBuilder.build_FMU(folder / "room_model.py", dest=folder)


def make(path, **kwargs):
    return gymnasium.make("rlgraph/FMU-v0", **{"path": path, **LOOP, **kwargs}).unwrapped


def edited(path, copy, old, new):
    with zipfile.ZipFile(path) as source, zipfile.ZipFile(copy, "w") as target:
        for name in source.namelist():
            data = source.read(name)
            target.writestr(name, data.replace(old, new) if name.endswith(".xml") else data)
    return copy


def episodes(env):
    rows, actions = [], iter(np.random.default_rng(0).uniform(0, 1, (200, 1)))
    with env:
        for seed in range(4):
            ended = not env.reset(seed=seed)
            while not ended:
                obs, reward, terminated, truncated, info = env.step(next(actions))
                rows.append([*obs, reward, terminated, truncated, info["input"], info["target"]])
                ended = terminated or truncated
    return np.array(rows)


@pytest.mark.parametrize("timing", [{}, {"delay": 0.23, "pwm_period": 0.15}])
@pytest.mark.parametrize("door", [None, "door"])
def test_an_fmu_behaves_as_the_same_linear_plant(path, timing, door):
    parameters = {"gain": {"nominal": 1.5, "vary": 0.3}, "stages": 2}
    timing = timing | {"state_limit": 9}
    fmu = make(path, inputs="heater", disturbances=door, parameters=parameters, **timing)
    model = {"A": -1, "B": {"nominal": 3, "vary": 0.3}, "C": 1, "E": -1 if door else None}
    linear = gymnasium.make("rlgraph/StateSpace-v0", **model, **LOOP | timing).unwrapped
    assert fmu.names[:2] == (("heater",), ("heat",)) and fmu.varied[0].name == "gain"
    assert episodes(fmu) == pytest.approx(episodes(linear), abs=1e-6)
    assert episodes(fmu.at(1)) == pytest.approx(episodes(linear.at(1)), abs=1e-6)


def test_an_output_past_the_limit_ends_the_episode(path):
    rows = episodes(make(path, inputs="heater", parameters={"gain": 50}))
    assert rows[:, 4].sum() == 4 and len(rows) < 20


def test_no_call_is_longer_than_max_step_or_the_fmus_own(path, tmp_path):
    own = b'<DefaultExperiment stepSize="0.025"/><ModelVariables>'
    stated = edited(path, tmp_path / "stated.fmu", b"<ModelVariables>", own)
    for file, max_step, longest in ((path, None, 0.1), (stated, None, 0.025), (stated, 0.06, 0.05)):
        with make(file, outputs="last_step", max_step=max_step) as env:
            env.reset(seed=0)
            assert env.step([0, 0])[4]["output"] == pytest.approx(longest)


def test_a_run_finds_its_fmu_beside_the_spec_and_after_a_move(path, tmp_path):
    (project := tmp_path / "project").mkdir()
    shutil.copy(path, project / "room.fmu")
    env = {"id": "rlgraph/FMU-v0", "kwargs": LOOP | {"path": "room.fmu"}, "copies": 2}
    spec = {"env": env, "algorithm": "a2c", "train": {"steps": 200}, "evaluate": False}
    (project / "room.yaml").write_text(yaml.safe_dump(spec))
    rlgraph.train(project / "room.yaml", project / "run", curves=False)
    moved = project.rename(tmp_path / "moved")
    assert rlgraph.evaluate(moved / "run", episodes=2).episodes == 2


@pytest.mark.parametrize(
    ("message", "kwargs"),
    [
        ("path must", {"path": None}),
        ("path: .* is not an FMU", {"path": __file__}),
        ("inputs: .* 'heatr'; did you mean 'heater'", {"inputs": ["heatr"]}),
        ("inputs: .* input 'heat'", {"inputs": ["heat"]}),
        ("outputs: .* 'stages'", {"outputs": ["stages"]}),
        ("disturbances must", {"inputs": ["door"], "disturbances": ["door"]}),
        ("parameters: .* 'gian'", {"parameters": {"gian": 2}}),
        ("parameters.gain must", {"parameters": {"gain": "high"}}),
        ("parameters.stages cannot vary", {"parameters": {"stages": {"nominal": 2, "vary": 0.5}}}),
        ("initial_state: ", {"initial_state": 1}),
    ],
)
def test_a_bad_argument_is_named(path, message, kwargs):
    with pytest.raises(ValueError, match=f"^{message}"):
        make(**{"path": path} | kwargs)


def test_an_fmu_is_not_asked_for_what_it_cannot_do(path, tmp_path):
    flag = b'canHandleVariableCommunicationStepSize="%s"'
    rigid = edited(path, tmp_path / "rigid.fmu", flag % b"true", flag % b"false")
    assert make(rigid, delay=0.3).sample_time == 0.1
    for timing in ({"delay": 0.25}, {"pwm_period": 1}, {"delay": {"nominal": 1, "vary": 0.1}}):
        with pytest.raises(ValueError, match="cannot vary its step size"):
            make(rigid, **timing)
    with pytest.raises(ValueError, match="exported for co-simulation"):
        make(edited(path, tmp_path / "equations.fmu", b"CoSimulation", b"ModelExchange"))
