import gymnasium
import pytest

import rlgraph


@pytest.mark.parametrize("right", [False, True])
def test_only_the_answer_after_the_delay_counts(right):
    env, cues = gymnasium.make("rlgraph/Cue-v0", delay=3), set()
    for seed in range(8):
        (cue, asked), _ = env.reset(seed=seed)
        cues.add(cue)
        waiting = [env.step(seed % 2) for _ in range(3)]
        assert [asked, *(x[0].tolist() for x in waiting)] == [0, [0, 0], [0, 0], [0, 1]]
        assert not any(x[1] or x[2] or x[3] for x in waiting)
        assert env.step(int((cue > 0) == right))[1:3] == (right, True)
    assert cues == {-1, 1}


@pytest.mark.parametrize(
    ("algorithm", "cell"),
    [("td_ac", "lru"), ({"type": "ppo", "n_steps": 16}, "lstm"), ({"type": "dqn"}, "gru")],
)
def test_the_cue_is_recalled(algorithm, cell, tmp_path):
    spec = {
        "env": {"id": "rlgraph/Cue-v0", "kwargs": {"delay": 4}},
        "network": {"memory": {cell: 16}, "hidden": [16]},
        "algorithm": algorithm,
        "train": {"steps": 30_000},
        "evaluate": {"every": 1000, "episodes": 30, "stop_at": 1},
    }
    assert rlgraph.train(spec, tmp_path).summary["best_score"] == 1
