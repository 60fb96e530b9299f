"""Run folders of format 2, in a project that has since been moved. Never write these files anew."""

import json
import shutil

import numpy as np
import pytest

import rlgraph
from tests.faults.fault_support import FIXTURES, train

RUNS = json.loads((FIXTURES / "format2/recorded.json").read_text())


@pytest.mark.parametrize("name", RUNS)
def test_it_acts_scores_and_resumes(name, tmp_path):
    project, recorded = shutil.copytree(FIXTURES / "format2", tmp_path / "project"), RUNS[name]
    out, seen = project / "trained" / name, recorded["observations"]
    policy = rlgraph.load(out)
    np.testing.assert_allclose([policy.act(x) for x in seen], recorded["actions"], atol=1e-5)
    assert rlgraph.evaluate(out, 1).episodes == 1
    policy = train(project / f"{name}.yaml", out, {"train.steps": 300}, resume=True).policy("last")
    outputs = [np.concatenate([y.ravel() for y in policy.outputs(x).values()]) for x in seen[:2]]
    np.testing.assert_allclose(outputs, recorded["continued"], atol=1e-4)
