"""`rlgraph response` against python-control, and against what is known of simple loops."""

import itertools
import json

import control
import numpy as np
import pandas
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

import rlgraph
from rlgraph.cli import app
from rlgraph.compiler.experiment import compile_spec
from rlgraph.control import lqr, pid, search
from rlgraph.control.bench import Bench, corners
from rlgraph.control.measures import step_measures
from rlgraph.control.setup import Setup
from rlgraph.envs.plants.state_space import StateSpace

NAMES = {"rise_time": "RiseTime", "settling_time": "SettlingTime", "overshoot": "Overshoot"}
LAG = {"num": 1, "den": [[1, 1]] * 3, "sample_time": 0.2, "horizon": 150, "action_range": 1e4}
CARTS = {
    "A": [[0, 1], [{"nominal": -4, "vary": 0.3, "name": "$k_1"}, -2]],
    "B": [0, 4],
    "C": [1, 0],
    "names": {"inputs": ["=force"], "outputs": ["time"], "states": ["time", "$v"]},
    "sample_time": 0.1,
    "horizon": 60,
    "action_range": 3,
    "target": {"random": [-1, 1]},
    "disturbance": {"random": [-0.4, 0.4]},
    "observe_state": True,
    "dict_observation": True,
    "travel_cost": 0.1,
}


def spec_of(plant, kind="StateSpace"):
    return {"env": {"id": f"rlgraph/{kind}-v0", "kwargs": plant}, "algorithm": "ppo"}


def setup_of(plant):
    return Setup.of(compile_spec(spec_of(plant)))


def cases_of(setup, gains):
    return Bench(setup).run(gains.controller(setup))


def single_pid(kp, ki=0.0, kd=0.0, weight=1.0, filter_time=0.0, tracking=0.1):
    return pid.PID(*np.reshape([kp, ki, kd], (3, 1, 1)), np.array([weight]), filter_time, tracking)


@pytest.fixture(scope="module", autouse=True)
def short_searches():
    with pytest.MonkeyPatch.context() as patch:
        for efforts in (search.EXPLORING, search.REFINING, search.CHECKING):
            patch.setitem(efforts, True, search.Effort(episodes=4, trials=16))
        yield


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    changes = {"train.steps": 4096, "evaluate": False}
    return rlgraph.train(spec_of(CARTS), tmp_path_factory.mktemp("run"), changes).folder


@pytest.mark.filterwarnings("ignore:Badly conditioned")
@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.floats(0.1, 2), st.floats(-2, 2), st.sampled_from([-3, 0.01, 1]), st.floats(-5, 5))
def test_measures_equal_step_info(damping, zero, gain, offset):
    times = np.arange(400) * 0.1
    output = control.step_response(control.tf([gain * zero, gain], [1, 2 * damping, 1]), times).y
    info, found = control.step_info(output[0, 0], times), step_measures(output[0, 0] + offset, 0.1)
    assert found == pytest.approx({ours: info[theirs] for ours, theirs in NAMES.items()}, abs=1e-6)


def test_a_pid_loop_equals_python_controls():
    kp, ki, kd, weight, lag, dt = 2.0, 0.8, 1.2, 0.7, 0.15, LAG["sample_time"]
    setup = setup_of(LAG | {"target": 2, "disturbance": 0.5})
    (case,) = cases_of(setup, single_pid(kp, ki, kd, weight, lag).gains(setup))

    z, plant = control.tf([1, 0], 1, dt), control.c2d(control.tf(1, [1, 3, 3, 1]), dt)
    feedback = kp + ki * dt / (z - 1) + kd * (z - 1) / ((lag + dt) * z - lag)
    loop, times = control.feedback(plant, feedback), np.arange(300) * dt
    output = 2 * control.step_response(loop * (kp * weight + ki * dt / (z - 1)), times).outputs
    output[150:] += 0.5 * control.step_response(loop, times[:150]).outputs
    np.testing.assert_allclose(case.trace.output[:, 0], output, atol=2e-5)

    info, step = control.step_info(output[:150], times[:150]), case.measures["step"]
    assert [step[x] for x in NAMES] == pytest.approx([info[x] for x in NAMES.values()], abs=1e-3)
    after = case.measures["disturbance"]
    assert after["peak_error"] == pytest.approx(100 * (output[150:].max() - 2) / 2, rel=1e-3)
    assert after["integrated_error"] == pytest.approx(0.5 / ki, rel=0.05)  # It barely undershoots.


def test_a_proportional_loop_has_its_known_offset_and_travel():
    setup = setup_of(LAG | {"den": [1, 1], "target": -2})
    (case,) = cases_of(setup, single_pid(3.0).gains(setup))
    assert case.measures["step"]["steady_state_error"] == pytest.approx(25, rel=1e-4)
    assert case.measures["step"]["actuator_travel"] == pytest.approx(6 + 4.5, rel=1e-4)


@pytest.mark.filterwarnings("ignore:stability_margins")
@pytest.mark.parametrize(
    "actuator", [{}, {"action_range": 8, "sensor_noise": 0.01, "sensor_resolution": 0.05}]
)
def test_stability_ends_at_the_gain_margin(actuator):
    margin = control.margin(control.c2d(control.tf(1, [1, 3, 3, 1]), LAG["sample_time"]))[0]
    setup = setup_of(LAG | actuator | {"num": {"nominal": 1, "vary": 0.1}})
    for share, expected in ((0.9, [True, True, True]), (0.92, [True, True, False])):
        cases = cases_of(setup, single_pid(share * margin).gains(setup))
        assert [case.stable for case in cases] == expected


def test_a_slow_loop_is_stable_and_a_drifting_one_is_not():
    setup = setup_of(LAG | {"horizon": 40})
    verdicts = [cases_of(setup, single_pid(0.0, ki).gains(setup))[0].stable for ki in (0.01, -0.01)]
    assert verdicts == [True, False]


def test_the_ripple_of_a_pwm_is_no_instability():
    setup = setup_of(LAG | {"den": [2, 1], "action_range": [0, 2], "pwm_period": 0.5})
    (case,) = cases_of(setup, single_pid(1.0, 0.5).gains(setup))
    assert case.stable and np.ptp(case.trace.output[-20:]) > 0.05


@pytest.mark.parametrize("limit", [{"action_range": 1.2}, {"rate_limit": 0.2}])
def test_the_integral_does_not_wind_up(limit):
    setup = setup_of(LAG | {"den": [2, 1]} | limit)
    (case,) = cases_of(setup, single_pid(4.0, 3.0, tracking=0.5).gains(setup))
    assert case.stable and case.measures["step"]["overshoot"] < 5


@pytest.mark.parametrize("delay", [0, 0.3, 0.47])
def test_the_lqr_is_optimal_for_the_delayed_plant(delay):
    """python-control designs it on the whole state, with no prediction."""
    a, b, dt = np.array([[0, 1], [2, -0.5]]), np.array([[0.0], [1]]), 0.1
    plant = {"A": a.tolist(), "B": [0, 1], "C": [1, 0], "sample_time": dt, "delay": delay}
    design = lqr.Design(setup_of(plant | {"action_range": 0.5, "observe_state": True}))
    gains = design.gains(np.array([np.log(30), np.log(0.2), -30, -30, -30, 1, 0]))

    whole, system = int(delay / dt + 1e-9), control.ss(a, b, np.eye(2), 0)
    held, newer = control.c2d(system, dt), control.c2d(system, (whole + 1) * dt - delay).B
    size = whole + 4  # the state, the past inputs and the integral
    moves = np.zeros((size, size + 1))  # Column 2 is this input.
    moves[:2, :2], moves[:2, 2 + whole : 4 + whole] = held.A, np.hstack([newer, held.B - newer])
    moves[2:-1, 2:-2], moves[-1, [0, -1]] = np.eye(whole + 1), 1
    weights = np.diag([30, *[0] * (size - 2), 0.2])
    gain = control.dlqr(np.delete(moves, 2, 1), moves[:, 2:3], weights, 1)[0]
    found = np.hstack([-gains.feedback["state"], -gains.feedback["past"], gains.integral * dt])
    np.testing.assert_allclose(found, gain, rtol=1e-6, atol=1e-8)


def test_no_lqr_is_better_than_a_wrong_one():
    """At a steady speed, this motor's angle never comes to rest."""
    motor = {"A": [[0, 1], [0, -1]], "B": [0, 1], "C": [0, 1], "sample_time": 0.1}
    with pytest.raises(lqr.NoDesign):
        lqr.tune(setup_of(motor | {"observe_state": True}))


HARD = {
    "unstable, of negative gain": {"num": -400, "den": [[2, -1], [0.3, 1]], "action_range": 0.02},
    "crossed": {"A": [[-1, 0], [0, -2]], "B": [[1, 3], [-400, 100]], "C": [[1, 0], [0, 1]]}
    | {"target": {"random": [[-1, -50], [1, 50]]}, "reward_scale": [1, 0.02]},
    "pendulum": {
        "A": [[0, 1, 0, 0], [0, 0, -1, 0], [0, 0, 0, 1], [0, 0, 20, 0]],
        "B": [0, 1, 0, -2],
        "C": [[1, 0, 0, 0], [0, 0, 1, 0]],
        "sample_time": 0.04,
        "target": [0.3, 0],
        "action_range": 10,
    },
}


@pytest.mark.parametrize("name", HARD)
def test_the_search_finds_a_pid_for_hard_plants(name):
    plant = {"sample_time": 0.1, "horizon": 150, "disturbance": 0.001, "state_limit": 200}
    setup = setup_of(plant | {"travel_cost": 0.02, "relative_costs": False} | HARD[name])
    for case in cases_of(setup, pid.tune(setup).gains(setup)):
        assert case.stable and case.measures["step"]["steady_state_error"] < 2


def test_the_tuned_pid_beats_a_textbook_rule():
    """Skogestad's SIMC rule, for a second-order plant with dead time."""
    plant = {"num": 2, "den": [[30, 1], [5, 1]], "delay": 8, "sample_time": 2, "horizon": 100}
    setup = setup_of(plant | {"target": 0.3})
    kp = 30 / (2 * 2 * 9)
    rule = single_pid(kp * (1 + 5 / 30), kp / 30, kp * 5, filter_time=0.5)
    by_rule, tuned = (cases_of(setup, x.gains(setup))[0] for x in (rule, pid.tune(setup)))
    error = "integrated_error"
    assert tuned.stable and tuned.measures["step"][error] < 0.9 * by_rule.measures["step"][error]


def test_too_many_corners_are_thinned_evenly():
    assert [len(corners(n)) for n in (0, 1, 8, 9, 300)] == [1, 3, 257, 257, 257]
    ends = corners(12)[1:]
    assert len(np.unique(ends, axis=0)) == 256
    for three in itertools.combinations(range(12), 3):
        assert len(np.unique(ends[:, three], axis=0)) == 8


def test_command(run, tmp_path):
    def command(*words):
        return CliRunner().invoke(app, ["response", str(run), *words], catch_exceptions=False)

    assert "step of time from 0 to 0.5" in command().stdout and (run / "response.png").exists()
    files = [tmp_path / "traces.csv", tmp_path / "figure.svg"]
    summary = json.loads(command("--json", *(f"--out={x}" for x in files)).stdout)
    assert summary["corners"] == [{"$k_1": pytest.approx(x)} for x in (-4, -2.8, -5.2)]
    results = summary["controllers"]
    assert results["policy"]["return"] == pytest.approx(rlgraph.evaluate(run).mean)
    assert results["pid"]["stable"] and results["lqr"]["stable"]
    assert results["lqr"]["disturbance"]["worst"]["steady_state_error"] < 0.5
    assert "=force" in files[1].read_text(encoding="utf-8")

    traces = pandas.read_csv(files[0])
    assert {"plant time", "'=force", "measured $v"} & set(traces) == {"plant time", "'=force"}
    for (name, corner), rows in traces[traces.phase == "step"].groupby(["controller", "corner"]):
        info = control.step_info(rows["plant time"].to_numpy(), rows["time"].to_numpy())
        found = results[name]["cases"][corner]["step"]
        assert [found[x] for x in NAMES] == pytest.approx([info[x] for x in NAMES.values()])


def test_a_changed_plant_is_tested_but_not_tuned_for(run):
    own, changed = (
        rlgraph.response(run, only="pid", overrides=x).summary["controllers"]["pid"]
        for x in ({}, {"env.kwargs.B": [0, -4], "env.kwargs.state_limit": 2})
    )
    assert changed["gains"] == own["gains"] and own["stable"] and not changed["stable"]
    assert changed["step"]["worst"]["overshoot"] is None


def test_an_fmu_is_tuned_and_tested_as_the_same_linear_plant(tmp_path, monkeypatch):
    builder = pytest.importorskip("pythonfmu").FmuBuilder
    (tmp_path / "response_room.py").write_text(pytest.importorskip("tests.envs.test_fmu").SOURCE)
    path = str(builder.build_FMU(tmp_path / "response_room.py", dest=tmp_path))
    loop = {"sample_time": 0.25, "horizon": 20, "action_range": 3, "disturbance": 0.5}
    kwargs = loop | {"path": path, "inputs": "heater", "disturbances": "door", "max_step": 0.25}
    fmu = Setup.of(compile_spec(spec_of(kwargs, "FMU")))
    for efforts in (search.EXPLORING, search.REFINING, search.CHECKING):
        monkeypatch.setitem(efforts, False, search.Effort(episodes=1, trials=8))
    gains = pid.tune(fmu).gains(fmu)
    linear = setup_of(loop | {"A": -1, "B": 1, "C": 1, "E": -1})
    (found,), (expected,) = (cases_of(x, gains) for x in (fmu, linear))
    assert found.stable and found.measures["disturbance"]["steady_state_error"] < 2
    np.testing.assert_allclose(found.trace.output, expected.trace.output, atol=1e-5)


def test_refusals(run, tmp_path):
    class Bent(StateSpace):
        def step(self, action):
            return super().step(action**3)

    pole = {"env": "CartPole-v1", "algorithm": "a2c", "train": {"steps": 40}, "evaluate": False}
    for folder, options, problem in (
        (rlgraph.train(pole, tmp_path), {}, "CartPole-v1 is none"),
        (run, {"overrides": {"env.wrappers": ["RecordEpisodeStatistics"]}}, "env.wrappers"),
        (run, {"overrides": {"env.kwargs.target": 0}}, "no step"),
        (run, {"env": Bent(**CARTS)}, "subclass"),
        (run, {"only": "mpc"}, "policy, pid, lqr"),
        (run, {"out": tmp_path / "x.txt"}, "must end in"),
        (run, {"out": run / "metrics.csv", "only": "policy"}, "is needed by"),
    ):
        with pytest.raises(rlgraph.UsageError, match=problem):
            rlgraph.response(folder, **options)
