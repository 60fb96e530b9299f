import numpy as np
import pytest

import rlgraph
from rlgraph.compiler.agent import Learner
from rlgraph.compiler.experiment import compile_spec
from rlgraph.engine import simd
from rlgraph.graph.program import walk


def spec(precision, algorithm="ddpg"):
    return {
        "env": "Pendulum-v1",
        "network": {"hidden": [32, 48, 64]},
        "algorithm": algorithm,
        "train": {"steps": 1050, "precision": precision},
        "evaluate": False,
    }


def weights(precision, folder):
    run = rlgraph.train(spec(precision), folder / precision, {"algorithm.learning_starts": 1000})
    return np.concatenate([x.ravel() for x in rlgraph.load(run).weights.values()])


@pytest.mark.parametrize("algorithm", ["ppo", "ddpg", "sac"])
def test_only_inner_layers_of_the_update_are_reduced(algorithm, monkeypatch):
    monkeypatch.setattr(simd, "HAS_BFLOAT16", True)
    learner = Learner(compile_spec(spec("bfloat16", algorithm)))
    assert not any("bfloat16" in x.attrs for x in walk(learner.act.body))
    products = [x for x in walk(learner.update.body) if x.op == "matmul" and len(x) >= 16]
    for x in products:
        sizes = {*x.inputs[0].shape, *x.inputs[1].shape}
        assert ("bfloat16" in x.attrs) == (48 in sizes), x
    assert any("bfloat16" in x.attrs and x.attrs["transpose_a"] for x in products)


def test_training_stays_near_float32(tmp_path, monkeypatch):
    full = weights("float32", tmp_path)  # The engine is compiled before the CPU is misreported.
    monkeypatch.setattr(simd, "HAS_BFLOAT16", True)
    assert 0 < np.abs(weights("bfloat16", tmp_path) - full).mean() < 1e-3


def test_a_cpu_without_the_instruction_uses_float32_and_says_so(tmp_path, monkeypatch, caplog):
    full = weights("float32", tmp_path)
    monkeypatch.setattr(simd, "HAS_BFLOAT16", False)
    np.testing.assert_array_equal(weights("bfloat16", tmp_path), full)
    assert caplog.text.count("so training uses float32") == 1
