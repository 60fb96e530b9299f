"""Run folders of format 2, in a project that has since been moved. Never write these files anew."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import rlgraph
from rlgraph.sweeps.run import sweep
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


def test_a_sweep_goes_on_although_specs_have_gained_keys(tmp_path):
    fixtures = Path(__file__).parents[1] / "fixtures" / "format2"
    out = shutil.copytree(fixtures / "sweep", tmp_path / "sweep")
    options = {"grids": ["algorithm.gamma=0.5,0.9"], "out": out, "jobs": 1}
    with pytest.raises(rlgraph.UsageError, match="holds a different sweep"):
        sweep(fixtures / "sweep.yaml", overrides={"train.steps": 30}, seeds=1, **options)
    for _ in range(2):
        assert len(sweep(fixtures / "sweep.yaml", seeds=2, **options).standings) == 2
    old, new = (rlgraph.load(x).spec["algorithm"] for x in out.glob("000*"))
    assert old == new
