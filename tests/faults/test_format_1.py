"""Checkpoints and run folders as the first release wrote them. Never write these files anew.

`fixtures/format1` is a whole project that has since been moved: short specs, an environment, the
runs in `trained`, and in `recorded.json` what that release did with them. Its pictures are removed.
"""

import json
import runpy
import shutil

import numpy as np
import pytest

import rlgraph
from rlgraph.training.checkpoint import Checkpoint
from tests.faults.fault_support import FIXTURES, arrays, command, rows, train

RUNS = json.loads((FIXTURES / "format1/recorded.json").read_text())
every_run = pytest.mark.parametrize("name", RUNS)

SEEN = [[1.0, 0.0, 0.0], [0.0, 1.0, -3.0], [-0.6, -0.8, 5.0]]
# What that release did: its actions, and after 60 more steps its updates and returns.
RECORDED = {
    "ppo": ([-0.242075, 0.123365, -0.334971], 36, [-197.42217, -274.62236]),
    "sac": ([0.446207, 0.219835, -0.021802], 76, [-208.18116, -276.60662]),
}


@pytest.mark.parametrize("algorithm", RECORDED)
def test_it_opens_acts_and_resumes(algorithm, tmp_path):
    actions, updates, returns = RECORDED[algorithm]
    path = shutil.copy(FIXTURES / f"format1_{algorithm}.safetensors", tmp_path / "last.safetensors")
    policy = rlgraph.load(path)
    assert [policy.act(x).item() for x in SEEN] == pytest.approx(actions, abs=1e-5)
    run = train(policy.spec, tmp_path, {"train.steps": 260}, resume=True)
    assert run.summary["updates"] == updates
    assert [float(row["return"]) for row in rows(run)] == pytest.approx(returns, rel=1e-3)


@pytest.fixture
def project(tmp_path):
    return shutil.copytree(FIXTURES / "format1", tmp_path / "project")


def actions_of(act, name):
    return np.array([act(np.array(x)) for x in RUNS[name]["observations"]])


@every_run
def test_a_run_acts_and_scores_as_it_did(name, project):
    run = project / "trained" / name
    for which in ("best", "last"):
        actions = actions_of(rlgraph.load(run, which).act, name)
        np.testing.assert_allclose(actions, RUNS[name][which], atol=1e-5)
    assert rlgraph.evaluate(run, 2).returns == pytest.approx(RUNS[name]["eval_returns"], rel=1e-4)


@every_run
def test_a_run_exports(name, project):
    assert command("export", project / "trained" / name, "-o", project / "agent.py").status == 0
    policy = runpy.run_path(project / "agent.py")["Policy"]()
    np.testing.assert_allclose(actions_of(policy.act, name), RUNS[name]["best"], atol=1e-5)


def test_runs_and_a_sweep_are_plotted(project):
    runs = [project / "trained" / name for name in RUNS]
    for inputs in (runs, [project / "trained/sweep"]):
        assert command("plot", *inputs, "-o", project / "plot.svg").status == 0


@pytest.mark.parametrize(
    ("change", "key"),
    [
        ({"algorithm.normalize_reward": "per_step"}, "algorithm.normalize_reward"),
        ({"preprocess": {"z": {"input": "obs", "layers": ["normalize"]}}}, "preprocess"),
        ({"env.action_mask": "action_masks()"}, "env.action_mask"),
        ({"env.time_limit": 5}, "env.time_limit"),
    ],
)
def test_a_written_key_that_differs_is_still_refused(change, key, project):
    with pytest.raises(rlgraph.UsageError, match=f"{key}.*the run to resume has"):
        train(project / "dqn.yaml", project / "trained/dqn", change, resume=True)


@pytest.mark.parametrize("name", ["dqn", "a2c_warm"])
def test_a_run_resumes_from_its_resolved_spec(name, project):
    out = project / "trained" / name
    assert train(out / "spec.yaml", out, {"train.steps": 240}, resume=True).summary["steps"] == 240


@every_run
def test_a_run_resumes_twice_from_its_short_spec(name, project):
    spec, out = project / f"{name}.yaml", project / "trained" / name
    continued = RUNS[name]["continued"]
    run = train(spec, out, {"train.steps": 300}, resume=True)
    assert Checkpoint.find(out, "last").format == 2
    assert (run.summary["steps"], run.summary["updates"]) == (300, continued["updates"])
    returns = [float(row["return"]) for row in rows(out) if row["return"]]
    assert returns == pytest.approx(continued["returns"], rel=1e-3)
    for key, weights in continued["weights"].items():
        np.testing.assert_allclose(arrays(out)[key].ravel(), weights, atol=1e-4)

    again = train(spec, out, {"train.steps": 400}, resume=True)
    assert again.summary["steps"] == 400
    assert again.spec | {"train": None} == run.spec | {"train": None}
