"""Sweeps over a user's code that differs, is edited or moves, and sweeps of the first release."""

import os
import shutil
from pathlib import Path

import pytest

import rlgraph
from rlgraph import resources
from rlgraph.sweeps import pool, run, worker
from rlgraph.sweeps.run import sweep
from rlgraph.sweeps.search import Search
from rlgraph.sweeps.settings import parse_axes
from rlgraph.training.checkpoint import Checkpoint
from tests.faults.fault_support import FIXTURES, without_plot
from tests.faults.test_project_faults import edit, make_project

GAMMAS = ["algorithm.gamma=0.5,0.9"]


@pytest.fixture
def ran(monkeypatch):
    """The names of the trials that ran. They run in this process, which is quicker."""
    names = []

    def run_here(_, trial):
        names.append(trial.folder.name)
        return worker.run_trial(**vars(trial) | {"folder": str(trial.folder)}, afresh=False)

    monkeypatch.setattr(pool.WorkerPool, "run", run_here)
    monkeypatch.setattr(resources, "cores", lambda: 1)
    monkeypatch.setattr("rlgraph.sweeps.report._plot", lambda *_: None)
    with without_plot():
        yield names


@pytest.fixture
def released(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(FIXTURES / "format1", tmp_path / "project"))
    Path("runs").mkdir()
    return Path("trained/sweep").rename("runs/sweep-sweep-1539a2c3")


def scores(results):
    return [x.iqm for x in results.standings]


def test_environments_with_modules_of_one_name_rank_by_their_own(tmp_path):
    for name, wage in (("a", "2"), ("b", "7"), ("c", "4")):
        edit(make_project(tmp_path / name).with_name("wages.py"), "1", wage)
    grid = ["env.id=job.py:Job,../b/job.py:Job,../c/job.py:Job"]
    results = sweep(tmp_path / "a/job.yaml", grid, seeds=1, jobs=1, out=tmp_path / "out")
    assert scores(results) == [7, 4, 2]


def test_a_moved_sweep_continues_and_an_edited_one_does_not(tmp_path, ran, monkeypatch):
    monkeypatch.chdir(make_project(tmp_path / "old").parent)
    first = sweep("job.yaml", seeds=1).folder
    monkeypatch.chdir(tmp_path)
    monkeypatch.chdir((tmp_path / "old").rename(tmp_path / "new"))
    assert sweep("job.yaml", seeds=2).folder == first and ran == ["000_seed0", "000_seed1"]

    edit(Path("wages.py"), "1", "5")
    with pytest.raises(rlgraph.UsageError, match=r"wages\.py changed"):
        sweep("job.yaml", seeds=3, out=first)
    assert scores(sweep("job.yaml", seeds=2)) == [5]
    winner = rlgraph.train(first / "best.yaml", "again")
    assert winner.summary["best_score"] == 5


def test_an_edit_stops_a_running_sweep(tmp_path, ran, monkeypatch):
    spec, record = make_project(tmp_path), run.write_outcome

    def record_and_edit(*arguments):
        record(*arguments)
        edit(tmp_path / "wages.py", "1", "5")

    with monkeypatch.context() as patch, pytest.raises(rlgraph.RunError, match="during the sweep"):
        patch.setattr(run, "write_outcome", record_and_edit)
        sweep(spec, seeds=2, out=tmp_path / "out")
    edit(tmp_path / "wages.py", "5", "1")
    assert scores(sweep(spec, seeds=2, out=tmp_path / "out")) == [1]
    metrics = (tmp_path / "out/000_seed1/metrics.csv").read_text().splitlines()
    assert metrics[1].split(",")[3] == "1"  # It was trained again, not just scored again.


def test_trials_from_other_weights_are_another_sweep(tmp_path, ran):
    spec, origin = make_project(tmp_path), tmp_path / "origin"
    options = {"overrides": {"train.init_from": origin}, "out": tmp_path / "out"}
    rlgraph.train(spec, origin)
    sweep(spec, seeds=1, **options)
    rlgraph.train(spec, origin, {"train.seed": 1}, overwrite=True)
    with pytest.raises(rlgraph.UsageError, match="different sweep"):
        sweep(spec, seeds=2, **options)


@pytest.mark.parametrize("named", [False, True])
def test_a_released_sweep_continues_with_its_defaults(named, released, ran):
    for seeds in (2, 3):
        results = sweep("sweep.yaml", GAMMAS, seeds=seeds, out=released if named else None)
        assert results.folder == released and not any(x.failed for x in results.standings)
    assert sorted(x[-1] for x in ran) == ["1", "1", "2", "2"]
    old, new = (Checkpoint.find(released / f"000_gamma=0.5_seed{x}").experiment() for x in (0, 2))
    for section in ("env", "preprocess", "network", "algorithm", "evaluate"):
        assert new.spec[section] == old.spec[section]


def test_a_released_sweep_refuses_what_differs(released, ran):
    for grid, options in (
        (["algorithm.gamma=0.5,0.8"], {}),
        (GAMMAS, {"overrides": {"train.steps": 70}}),
        (GAMMAS, {"overrides": {"algorithm.normalize_reward": True}}),
    ):
        with pytest.raises(rlgraph.UsageError, match="different sweep"):
            sweep("sweep.yaml", grid, seeds=2, out=released, **options)
    edit(Path("config.py"), "0.5", "-0.5")
    os.utime(released / "sweep.json", (0, Path("config.py").stat().st_mtime - 1))
    with pytest.raises(rlgraph.UsageError, match=r"config\.py changed"):
        sweep("sweep.yaml", GAMMAS, seeds=2, out=released)
    assert not ran and sweep("sweep.yaml", GAMMAS, seeds=1).folder != released


def test_an_endless_task_is_ranked_by_step(tmp_path, ran):
    spec = make_project(tmp_path)
    edit(tmp_path / "job.py", "WAGE, True", "WAGE, False")
    overrides = {"env.time_limit": None, "evaluate": False}
    results = sweep(spec, overrides=overrides, seeds=1, out=tmp_path / "out")
    assert (results.metric, scores(results)) == ("reward_per_step", [1])


def test_no_more_jobs_than_cores(tmp_path, ran, caplog):
    with caplog.at_level("INFO", "rlgraph"):
        sweep(make_project(tmp_path), seeds=1, jobs=4, out=tmp_path / "out")
    assert ", 1 at a time" in caplog.text


def test_a_search_proposes_no_point_twice():
    search, history = Search(*parse_axes(["c=a,b,c"], ["x=1..30"], [])), []
    for _ in range(5):
        history += [(x, x["c"] - abs(x["x"] - 3)) for x in search.propose(history)]
    assert len({str(point) for point, _ in history}) == 25


def test_a_tls_scheduler_needs_certificates(tmp_path):
    with pytest.raises(rlgraph.UsageError, match=r"no certificates.*CA_FILE"):
        sweep(make_project(tmp_path), seeds=1, scheduler="tls://127.0.0.1:1", out=tmp_path / "out")
