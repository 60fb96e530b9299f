"""Sweeps over what only the calling program has: its environment, data, layers and algorithms."""

import json
import os
import pickle
import subprocess
import sys
import threading

import pytest

import rlgraph
from rlgraph.envs import CompiledEnv, helper
from rlgraph.envs.given import giving
from rlgraph.envs.shipping import digest, dumps
from tests.test_env_objects import SPEC, Shift

# Run with `python -`, it has no file, like a notebook's cells.
PROGRAM = """
from __future__ import annotations
import json, sys, gymnasium, pandas, rlgraph
from rlgraph import nn
from rlgraph.algorithms.a2c import A2C
import contract

table = pandas.DataFrame({"wage": [1.0, float(sys.argv[1])], "who": ["day", "night"]})

class Job(gymnasium.Env):
    observation_space, action_space = gymnasium.spaces.Discrete(2), gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        assert "day" in {"day", "night", "dusk", "dawn"}
        return 0, table.wage.sum() * contract.bonus(), True, False, {}

@nn.layer
def doubled(x: nn.Tensor, times: float = 2.0) -> nn.Tensor:
    return x * times

@nn.algorithm
class Mine(A2C):
    "The same, with a key."

    unused: float = 1.0

gymnasium.register("Job-v0", "__main__:Job")
spec = {
    "algorithm": {"type": "mine", "unused": 2},
    "network": {"hidden": [4], "activation": "doubled"},
    "train": {"steps": 40},
    "evaluate": {"episodes": 1},
}
results = rlgraph.sweep(spec, env=lambda: gymnasium.make("Job-v0"), seeds=1)
print(json.dumps([results.folder.name, results.standings[0].iqm]))
"""


def test_a_program_continues_its_sweep_until_its_code_or_data_changes(tmp_path):
    def sweep(wage, bonus, preamble=""):
        (tmp_path / "contract.py").write_text(f"def bonus():\n    return {bonus}\n")
        program = PROGRAM.replace("import contract\n", f"import contract\n{preamble}")
        command = [sys.executable, "-B", "-", str(wage)]
        environ = os.environ | {"PYTHONHASHSEED": str(len(preamble))}
        done = subprocess.run(
            command, input=program, cwd=tmp_path, env=environ, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    folder, score = sweep(wage=2, bonus=1)
    (outcome,) = (tmp_path / "runs" / folder).glob("*/trial.json")
    written = outcome.stat().st_mtime_ns
    assert score == 3
    assert sweep(wage=2, bonus=1, preamble="\n\nimport numpy.fft\n") == [folder, 3]
    assert outcome.stat().st_mtime_ns == written
    assert sweep(wage=2, bonus=10)[1] == 30


def test_a_digest_follows_code_and_data():
    def cell(text):
        exec(text, names := {"__name__": "__main__"})
        return digest(names["make"])

    text = "import numpy\ndata = numpy.arange(9999)\nclass A:\n n = 1\n def f(s): return data + 2\n"
    text += "def make(k=3): return A()"
    assert cell(text) == cell("\n\n" + text)
    edits = ("n = 1", "n = 2"), ("+ 2", "- 2"), ("+ 2", "+ 3"), ("k=3", "k=4")
    edits += (("9999)", "9999); data[5000] = 0"),)
    assert len({cell(text), *(cell(text.replace(*edit)) for edit in edits)}) == 1 + len(edits)


class Tiring(Shift):
    def reset(self, **options):
        self.wage *= 0.99
        return super().reset(**options)


def test_each_trial_gets_a_fresh_copy_and_a_folder_keeps_to_one_environment(tmp_path):
    env = Tiring()
    results = rlgraph.sweep(SPEC, tmp_path, env=env, seeds=2, jobs=1)
    first, second = results.standings[0].scores
    assert first == second < 7
    assert (env.lengths, env.closed) == ([], False)
    with pytest.raises(rlgraph.UsageError, match=r"different sweep .* code and data"):
        rlgraph.sweep(SPEC, tmp_path, env=Tiring(wage=2.0), seeds=3)
    columns = rlgraph.metrics(results)
    assert columns["seed"].tolist() == sorted([0, 1] * (len(columns["step"]) // 2))
    assert len(set(map(len, columns.values()))) == 1


def test_what_cannot_be_pickled_is_refused_before_anything_is_written(tmp_path):
    lock = threading.Lock()
    with pytest.raises(rlgraph.UsageError, match=r"the environment cannot be sent .*lock"):
        rlgraph.sweep(SPEC, tmp_path / "out", env=lambda: lock and Shift())
    assert not (tmp_path / "out").exists()


def test_a_lambda_reaches_a_dask_cluster(tmp_path):
    from distributed import LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": None, "protocol": "tcp"}
    with LocalCluster(n_workers=1, threads_per_worker=1, processes=False, **options) as cluster:
        results = rlgraph.sweep(
            SPEC,
            tmp_path,
            env=lambda wage: Shift(2 * wage),
            grid={"env.kwargs.wage": [1, 3]},
            seeds=1,
            scheduler=cluster.scheduler_address,
        )
    assert [x.iqm for x in results.standings] == [42, 14]


def test_copies_of_a_compiled_environment_keep_their_helpers_and_compile_once():
    def cell(wage):
        @helper
        def pay():
            return wage

        def step(state, params, rng, action, obs):
            return pay(), True

        spaces = {"observation_space": Shift.observation_space, "action_space": Shift.action_space}
        return dumps(
            CompiledEnv(lambda state, params, rng, obs: None, step, state_size=0, **spaces)
        )

    envs = [pickle.loads(cell(wage)) for wage in (2.0, 2.0, 3.0)]
    with giving(Shift):
        first, second, other = (env.compile()[1] for env in envs)
    assert first is second is not other
    assert [env.reset() and env.step(0)[1] for env in envs] == [2, 2, 3]
