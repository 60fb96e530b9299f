"""A policy that is copied, pickled or shared by threads acts like the original."""

import copy
import pickle
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import numpy as np
import pytest

import rlgraph
from tests.faults.fault_support import every_algorithm, finish, python, toy_spec, train

SEEN = np.random.default_rng(0).uniform(-1, 1, (4, 300, 2))
MEMORY = {"recent": {"input": "obs", "layers": ["integrate", {"stack": 3}]}}


def play(policy, observations, **options):
    """The actions, and the memories, which tell more than a discrete action does."""
    steps = [(policy.act(x, **options), policy.outputs(x)["recent"]) for x in observations]
    return [(np.ravel(action).tolist(), recent.tolist()) for action, recent in steps]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return train(toy_spec("a2c") | {"preprocess": MEMORY}, tmp_path_factory.mktemp("run"))


@pytest.fixture
def restless_threads():
    before = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    yield
    sys.setswitchinterval(before)


@every_algorithm
def test_a_copy_goes_on_from_the_same_memory_and_stream(algorithm, tmp_path):
    policy = train(toy_spec(algorithm) | {"preprocess": MEMORY}, tmp_path / "run").policy()
    shutil.rmtree(tmp_path / "run")
    sample = policy.experiment.algorithm.stochastic
    play(policy, SEEN[0, :5], sample=sample)
    copies = [copy.copy(policy), copy.deepcopy(policy), pickle.loads(pickle.dumps(policy))]
    expected = play(policy, SEEN[1, :9], sample=sample)
    del policy
    for other in copies:
        assert play(other, SEEN[1, :9], sample=sample) == expected


def test_a_pickle_acts_in_another_process(run, tmp_path):
    (tmp_path / "policy.pkl").write_bytes(pickle.dumps(run.policy()))
    code = "import pickle; print(pickle.load(open('policy.pkl', 'rb')).act([0.5, -1]).tolist())"
    result = finish(python("-c", code, cwd=tmp_path))
    assert result.out.strip() == str(run.policy().act([0.5, -1]).tolist())


def test_threads_get_their_own_actions(tmp_path, restless_threads):
    policy = train(toy_spec("td3") | {"preprocess": {}}, tmp_path).policy()
    seen = SEEN.reshape(-1, 2)
    with ThreadPoolExecutor(4) as threads:
        actions = list(threads.map(policy.act, seen))
    np.testing.assert_array_equal(actions, list(map(policy.act, seen)))


def test_each_thread_that_resets_has_its_own_episode(run, restless_threads):
    shared, together = run.policy(), Barrier(len(SEEN))

    def episode(observations):
        shared.reset()
        together.wait()
        return play(shared, observations)

    with ThreadPoolExecutor(len(SEEN)) as threads:
        assert list(threads.map(episode, SEEN)) == [play(run.policy(), x) for x in SEEN]


def test_an_episode_may_pass_from_thread_to_thread(run):
    shared, steps = run.policy(), []
    play(shared, SEEN[1, :3])
    shared.reset()
    for observation in SEEN[0, :5]:
        with ThreadPoolExecutor(1) as thread:
            steps += thread.submit(play, shared, [observation]).result()
    assert steps == play(run.policy(), SEEN[0, :5])


def test_threads_draw_from_one_stream(tmp_path, restless_threads):
    run = train(toy_spec("sac") | {"preprocess": {}}, tmp_path)
    shared, alone = rlgraph.load(run, seed=3), rlgraph.load(run, seed=3)
    with ThreadPoolExecutor(4) as threads:
        drawn = threads.map(lambda _: shared.act([0, 0], sample=True).tolist(), range(400))
        assert sorted(drawn) == sorted(alone.act([0, 0], sample=True).tolist() for _ in range(400))
