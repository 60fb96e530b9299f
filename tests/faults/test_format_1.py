"""Checkpoints of format 1, as the first release wrote them. Never write these files anew."""

import shutil

import pytest

import rlgraph
from tests.faults.fault_support import FIXTURES, rows, train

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
