"""`rlgraph record`, and datasets that go to Minari and come from it."""

import gymnasium
import minari
import numpy as np
import pytest
from minari.data_collector import EpisodeBuffer

import rlgraph
from tests.faults.fault_support import command, small_spec, toy_spec, train
from tests.logs.log_support import fed, logged


@pytest.fixture(autouse=True)
def datasets(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "datasets"))
    monkeypatch.chdir(tmp_path)
    return tmp_path / "datasets"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return train(small_spec("dqn", 40), tmp_path_factory.mktemp("run"), {"env.time_limit": 10})


def test_minari_loads_the_episodes_and_the_environment_repeats_them(run, datasets):
    scores = rlgraph.record(run, datasets / "pole" / "early-v0", 8, seed=3)
    assert scores.returns == rlgraph.evaluate(run, 8, seed=3).returns
    dataset = minari.load_dataset("pole/early-v0")
    assert (dataset.id, dataset.total_steps) == ("pole/early-v0", scores.steps)
    env = gymnasium.make("CartPole-v1", max_episode_steps=10)
    for seed, episode in enumerate(dataset, 3):
        np.testing.assert_array_equal(episode.observations[0], env.reset(seed=seed)[0])
        steps = list(zip(*map(env.step, episode.actions), strict=True))
        np.testing.assert_array_equal(episode.observations[1:], steps[0])
        np.testing.assert_array_equal([episode.rewards, episode.terminations], steps[1:3])
        assert episode.truncations.tolist() == [
            b and not a for a, b in zip(*steps[2:4], strict=True)
        ]


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_dataset_that_minari_wrote_loads_by_its_id():
    observations = {"place": np.arange(8.0).reshape(4, 2), "mode": np.array([1, 2, 1, 3])}
    space = gymnasium.spaces.Dict(
        place=gymnasium.spaces.Box(0, 9, (2,), float), mode=gymnasium.spaces.Discrete(3, start=1)
    )
    episodes = [
        EpisodeBuffer(
            observations=observations,
            actions=np.array([5, 6, 5]),
            rewards=[1.0, 2.0, 3.0],
            terminations=[False, False, ends],
            truncations=[False, False, not ends],
        )
        for ends in (True, False)
    ]
    actions = gymnasium.spaces.Discrete(2, start=5)
    minari.create_dataset_from_buffers(
        "theirs/two-v1", episodes, observation_space=space, action_space=actions
    )
    steps, _ = fed({"data": "theirs/two-v1", "algorithm": "iql", "evaluate": False})
    assert steps["next obs.place"].ravel().tolist() == [2, 3, 4, 5, 6, 7] * 2
    columns = [steps[x].ravel().tolist() for x in ("obs.mode", "action", "reward", "alive")]
    assert columns == [[1, 2, 1] * 2, [0, 1, 0] * 2, [1, 2, 3] * 2, [1, 1, 0, 1, 1, 1]]
    with pytest.raises(rlgraph.UsageError, match="but the environment's are Box"):
        rlgraph.check({"env": "CartPole-v1", "data": "theirs/two-v1", "algorithm": "bc"})


@pytest.mark.parametrize(
    ("obs", "act"), [("nested", "multi_discrete"), ("uint8", "tuple"), ("scalar", "uneven")]
)
def test_both_forms_give_the_same_log_and_iql_learns_from_it(tmp_path, obs, act):
    spec = toy_spec("ppo", obs=obs, act=act) | {"preprocess": None}
    run, logs = train(spec, tmp_path / "run", {"train.steps": 10}), []
    for name in ("log.csv", "log-v0"):
        assert command("record", run.folder, "--episodes", 2, "--sample", "-o", name).status == 0
        clone = {"env": spec["env"], "data": name, "algorithm": "iql", "train": {"updates": 3}}
        logs.append(logged(clone).log)
    for name in ("obs", "action", "reward", "terminated", "first"):
        np.testing.assert_allclose(*(getattr(x, name).astype(np.float32) for x in logs), rtol=1e-6)
    assert train(clone, tmp_path / "clone", {"evaluate.episodes": 1}).summary["updates"] == 3


def test_recording_loses_no_file(run, tmp_path):
    rlgraph.record(run, "log.csv", 2)
    rlgraph.record(run, "log-v0", 1)
    spec = {"env": "CartPole-v1", "data": "log.csv", "algorithm": "bc", "evaluate": False}
    clone = train(spec, tmp_path / "clone", {"train.updates": 2})
    refusals = {
        run.folder / "metrics.csv": (run, "is needed by"),
        "log.csv": (clone, "is needed by"),
        "./log.csv": (run, "exists"),
        "log-v0": (run, "exists"),
        "log.txt": (run, "must end in .csv"),
    }
    for path, (source, message) in refusals.items():
        with pytest.raises(rlgraph.UsageError, match=message):
            rlgraph.record(source, path, 1)
