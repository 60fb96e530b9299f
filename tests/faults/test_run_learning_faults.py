"""Faults of learning that the training loop, not an algorithm, must be free of."""

import numpy as np
import pytest

import rlgraph
from tests.faults.fault_support import (
    OFF_POLICY,
    all_finite,
    arrays,
    every_algorithm,
    files,
    rewrite,
    rows,
    small_spec,
    toy_spec,
    train,
)


@pytest.mark.parametrize("optimizer", ["adam", "sgd"])
@every_algorithm
def test_an_overflowing_rate_stops_the_run_and_spoils_no_checkpoint(algorithm, optimizer, tmp_path):
    settings = {"algorithm.learning_rate": 1e30, "algorithm.optimizer": optimizer}
    settings |= {"train.checkpoint_every": 2, "evaluate.every": 4}
    with pytest.raises(
        rlgraph.RunError, match=r"(?s)diverged at step \d+: \S.*learning_rate"
    ) as error:
        train(small_spec(algorithm), tmp_path, settings)
    assert f"holds step {arrays(tmp_path)['clock/steps']:.0f}." in str(error.value)
    for name in files(tmp_path):
        if name.endswith(".safetensors"):
            which = name.removesuffix(".safetensors")
            assert all_finite(tmp_path, which)
            assert max(np.abs(x).max() for x in arrays(tmp_path, "network/", which).values()) < 10


@pytest.mark.parametrize("boundary", [2**24, 2**31, 2**32])
@every_algorithm
def test_counters_stay_exact(algorithm, boundary, tmp_path):
    """A run that is told it is nearly at the boundary counts on like one that is not."""
    spec = small_spec(algorithm, 101) | {"evaluate": False}
    settings = {"env.copies": 1}
    if algorithm in OFF_POLICY:
        settings |= {"algorithm.train_freq": 1, "algorithm.target_update_interval": 1}
    offset = boundary - 150

    def later(stored):
        return {k: np.array(x + offset) if k.startswith("clock/") else x for k, x in stored.items()}

    plain = train(spec, tmp_path / "plain", settings | {"train.steps": 301}).summary
    train(spec, tmp_path / "old", settings)
    rewrite(tmp_path / "old/last.safetensors", later)
    run = train(spec, tmp_path / "old", settings | {"train.steps": offset + 301}, resume=True)
    assert run.summary["steps"] == int(rows(run)[-1]["step"]) == offset + 301
    assert run.summary["updates"] == int(rows(run)[-1]["updates"]) == offset + plain["updates"]
    assert run.summary["episodes"] >= offset + 301 // 37


@every_algorithm
def test_reported_returns_are_the_environments_own(algorithm, tmp_path):
    settings = {"algorithm.normalize_reward": True, "train.log_every": 20}
    run = train(toy_spec(algorithm, "Generous"), tmp_path, settings)
    assert {(x["return"], x["reward_per_step"]) for x in rows(run)} == {("55000", "5500")}
    assert rows(run)[-1]["eval_return"] == "55000"
    assert run.summary["best_score"] == rlgraph.evaluate(run, 2).mean == 55_000
