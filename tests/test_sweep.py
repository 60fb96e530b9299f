"""Sweeps, on an environment whose score is known: each step pays `pay`, plus a little skill."""

import csv
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

import numpy as np
import psutil
import pytest
from safetensors.numpy import load_file
from scipy import stats

import rlgraph
from rlgraph.compiler.experiment import compile_spec
from rlgraph.spec.document import parse
from rlgraph.sweeps.cluster import DaskExecutor
from rlgraph.sweeps.ranking import Standing, ranked
from rlgraph.sweeps.run import sweep
from rlgraph.sweeps.search import ROUND, Search
from rlgraph.sweeps.settings import Base, Setting, combinations, label_of, parse_axes
from rlgraph.sweeps.trial import Outcome
from rlgraph.sweeps.variants import variants_of
from tests.logs.log_support import spec_for, table

ENV = """
import os, time
from pathlib import Path
import gymnasium
from prices import SKILL

class Paid(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(-1, 1, (1,))
    action_space = gymnasium.spaces.Box(-1, 1, (1,))

    def __init__(self, pay=0.0, fate="", gate=""):
        self.pay, self.fate, self.gate, self.steps = pay, fate, Path(gate), 0

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.goal = self.np_random.uniform(-1, 1, 1).astype("f")
        return self.goal, {}

    def step(self, action):
        self.steps += 1
        if self.steps == 1:
            print("an environment may print")
        if self.steps == 100 and self.fate == "crash":
            os._exit(7)
        if self.steps == 100 and self.fate == "raise":
            raise OSError("unplugged")
        if self.steps > 100 and self.gate.is_file() and self.pay == 2:
            self.gate.with_name(f"waiting-{os.getpid()}").touch()
            time.sleep(0.2)
        return self.goal, self.pay - SKILL * float(abs(action - self.goal)[0]), False, False, {}
"""
SPEC = """
env: {id: "paid.py:Paid", time_limit: 10, copies: 1, kwargs: {gate: GATE}}
network: {hidden: [4]}
algorithm: {type: a2c, n_steps: 5, optimizer: sgd, learning_rate: 0.01}
train: {steps: 400, seed: 5}
evaluate: {every: 200, episodes: 3}
"""
LISTING = """
import gymnasium
gymnasium.register("Paid-v0", "paid:Paid")
"""
PAYS = "env.kwargs.pay=1,3,2"


@pytest.fixture(scope="module")
def spec(tmp_path_factory):
    home = tmp_path_factory.mktemp("my project")
    (home / "paid.py").write_text(ENV)
    (home / "prices.py").write_text("SKILL = 0.01\n")
    (home / "spec.yaml").write_text(SPEC.replace("GATE", json.dumps(str(home / "gate"))))
    return home / "spec.yaml"


@pytest.fixture(scope="module")
def reference(spec):
    return sweep(spec, [PAYS], seeds=2, jobs=1, out=spec.parent / "reference")


def rows(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def wait_for(condition):
    deadline = time.monotonic() + 240
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


@contextmanager
def started(*words, **options):
    process = subprocess.Popen([sys.executable, "-m", *map(str, words)], text=True, **options)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


@contextmanager
def held_midway(spec, out, *words):
    """The command of `reference`, and the process of a trial that crawls until the gate is gone."""
    (gate := spec.with_name("gate")).touch()
    command = ["rlgraph", "sweep", spec, "--grid", PAYS, "--seeds", 2, "--out", out, *words]
    try:
        with started(*command, stdout=subprocess.PIPE) as process:
            waiting = wait_for(lambda: process.poll() or list(spec.parent.glob("waiting-*")))
            yield process, psutil.Process(int(waiting[0].name.removeprefix("waiting-"))), gate
    finally:
        for path in (gate, *spec.parent.glob("waiting-*")):
            path.unlink(missing_ok=True)


def assert_same_numbers(folder, reference):
    for name in ("results.csv", "trials.csv"):
        assert (folder / name).read_text() == (reference.folder / name).read_text()
    winners = [compile_spec(x / "best.yaml").spec for x in (folder, reference.folder)]
    assert winners[0] == winners[1]


def test_results(reference, tmp_path):
    results, trials = (rows(reference.folder / name) for name in ("results.csv", "trials.csv"))
    assert [x["env.kwargs.pay"] for x in results] == ["3", "2", "1"]
    assert [float(x["iqm"]) for x in results] == pytest.approx([30, 20, 10], abs=0.2)
    assert all(float(x["low"]) < float(x["iqm"]) < float(x["high"]) for x in results)
    assert [x["seed"] for x in trials] == ["5", "6"] * 3
    assert (reference.folder / "results.png").read_bytes().startswith(b"\x89PNG")

    # The winner's spec retrains its first trial, whose score is from other episodes than its best.
    run, first = rlgraph.train(reference.folder / "best.yaml", tmp_path), trials[0]
    assert rlgraph.evaluate(run, 3).mean == float(first["score"]) != run.summary["best_score"]
    assert rlgraph.evaluate(reference.folder / first["run"], 3).mean == float(first["score"])


def test_a_finished_sweep_runs_nothing_and_another_is_refused(spec, reference, tmp_path):
    def times():
        return [x.stat().st_mtime_ns for x in sorted(reference.folder.glob("*/*"))]

    before = times()
    again = sweep(spec, [PAYS], seeds=2, out=reference.folder)
    assert [x.iqm for x in again.standings] == [x.iqm for x in reference.standings]
    for grid, overrides in ((PAYS + ",4", {}), (PAYS, {"train.steps": 500})):
        with pytest.raises(rlgraph.UsageError, match="different sweep"):
            sweep(spec, [grid], overrides=overrides, seeds=2, out=reference.folder)
    (tmp_path / "best.yaml").write_text("mine")
    for out in (tmp_path, next(reference.folder.glob("000*"))):
        with pytest.raises(rlgraph.UsageError, match="another --out"):
            sweep(spec, [PAYS], seeds=2, out=out)
    assert times() == before and (tmp_path / "best.yaml").read_text() == "mine"


def test_failed_trials_count_against_their_setting(spec, tmp_path):
    grid = ["env.kwargs={fate: crash},{fate: raise},{pay: 1e30},{pay: -1}"]
    overrides = {"algorithm.max_grad_norm": 1e38, "algorithm.normalize_reward": False}
    options = {"overrides": overrides | {"evaluate": False}, "seeds": 1, "jobs": 1, "out": tmp_path}
    results = sweep(spec, grid, **options)
    assert [x.failed for x in results.standings] == [0, 1, 1, 1]
    errors = [x["error"] for x in rows(tmp_path / "trials.csv")]
    assert "exit status 7" in errors[1] and "unplugged" in errors[2] and "diverged" in errors[3]

    # A failure stands until --retry.
    shutil.copy(*tmp_path.glob("001*/trial.json"), *tmp_path.glob("003*/trial.json"))
    for crashed in tmp_path.glob("000*/trial.json"):
        crashed.write_text(json.dumps(vars(Outcome(-99.0))))
    assert sweep(spec, grid, **options).standings[0].iqm == -99
    assert sweep(spec, grid, retry=True, **options).standings[0].iqm == results.standings[0].iqm


def test_a_killed_worker_changes_no_number(spec, reference, tmp_path):
    with held_midway(spec, tmp_path, "--jobs", 2) as (command, trial, gate):
        trial.kill()
        gate.unlink()
        output = command.communicate()[0]
    assert command.returncode == 0 and output.startswith("| rank | env.kwargs.pay |")
    assert "may print" not in output
    assert_same_numbers(tmp_path, reference)


def interrupt_and_continue(spec, out, *words, **options):
    with held_midway(spec, out, *words) as (command, trial, _):
        command.send_signal(signal.SIGINT)
        assert command.wait() == 130 and not trial.is_running()
    halves = [x for x in out.glob("002*") if (x / "last.safetensors").exists()]
    steps = [load_file(x / "last.safetensors")["clock/steps"].item() for x in halves]
    assert 100 <= max(steps) < 400 and not (out / "results.csv").exists()
    earlier = halves[np.argmax(steps)] / "best-until-1.safetensors"
    earlier.write_bytes(b"A trial that starts afresh clears this.")
    done = {x: x.stat().st_mtime_ns for x in out.glob("*/trial.json")}
    results = sweep(spec, [PAYS], seeds=2, out=out, **options)
    assert [x.iqm for x in results.standings] == pytest.approx([30, 20, 10], abs=0.2)
    assert done and done == {x: x.stat().st_mtime_ns for x in done}
    assert earlier.read_bytes() == b"A trial that starts afresh clears this."


def test_an_interrupted_sweep_continues(spec, tmp_path):
    interrupt_and_continue(spec, tmp_path, "--jobs", 1, jobs=1)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """The address of a scheduler, and its two workers, each in a folder of its own."""
    home, local = tmp_path_factory.mktemp("scheduler"), "127.0.0.1"
    quiet = ["--no-dashboard", "--dashboard-address", f"{local}:0"]
    options = {"stderr": subprocess.DEVNULL, "env": os.environ | {"DASK_TEMPORARY_DIRECTORY": "."}}
    with ExitStack() as stack:
        words = ["--host", local, "--port", 0, "--scheduler-file", "address.json", *quiet]
        stack.enter_context(started("dask", "scheduler", *words, cwd=home, **options))

        def read_address():
            with suppress(OSError, ValueError):
                return json.loads((home / "address.json").read_text())["address"]

        address, workers = wait_for(read_address), []
        for _ in range(2):
            words = [address, "--host", local, "--nthreads", 1, "--no-nanny", *quiet]
            folder = tmp_path_factory.mktemp("worker")
            workers.append(
                stack.enter_context(started("dask", "worker", *words, cwd=folder, **options))
            )
        for process in workers:
            sockets = wait_for(psutil.Process(process.pid).net_connections)
            assert {x.laddr.ip for x in sockets} == {local}
        yield address, workers


def test_an_interrupted_sweep_continues_on_dask(spec, cluster, tmp_path):
    interrupt_and_continue(spec, tmp_path, "--scheduler", cluster[0], scheduler=cluster[0])


def test_files_travel_to_dask_and_back(spec, reference, cluster, tmp_path, monkeypatch):
    home, away = tmp_path / "home", tmp_path / "away"
    shutil.copytree(next(reference.folder.glob("000*")), home / "earlier")
    (home / "paid.py").write_text(ENV.replace("prices", "tariffs.today"))
    (home / "tariffs").mkdir()
    (home / "tariffs/today.py").write_text("SKILL = 0.5\n")
    (home / "listing.py").write_text(LISTING)
    text = spec.read_text().replace("seed: 5", "init_from: earlier")
    (home / "spec.yaml").write_text(
        text.replace("paid.py:Paid", "Paid-v0") + "imports: [listing.py]"
    )

    def hide_home(*arguments, submit, **options):
        home.rename(away)
        (future := submit(*arguments, **options)).result()
        away.rename(home)
        return future

    def connect(pool, *arguments, connect=DaskExecutor.__init__):
        connect(pool, *arguments)
        pool._client.submit = partial(hide_home, submit=pool._client.submit)

    monkeypatch.setattr(DaskExecutor, "__init__", connect)
    results = sweep(home / "spec.yaml", seeds=1, scheduler=cluster[0], out=tmp_path / "out")
    run = rlgraph.train(home / "spec.yaml", tmp_path / "local")
    assert results.standings[0].iqm == rlgraph.evaluate(run, 3).mean
    (returned,) = results.folder.glob("000*")
    assert rlgraph.evaluate(returned, 3).mean == results.standings[0].iqm
    assert compile_spec(returned / "spec.yaml").spec == run.spec
    assert (returned / "diagram.mmd").read_text() == (run.folder / "diagram.mmd").read_text()
    rlgraph.train(returned / "spec.yaml", returned, {"train.steps": 450}, resume=True)


def test_a_log_travels_to_dask_once(cluster, tmp_path, monkeypatch):
    spec, log, sent = spec_for(tmp_path), tmp_path / "log.csv", []

    def send(executor, files, send=DaskExecutor._send):
        sent.append(files)
        return send(executor, {"log.csv": files["log.csv"].replace(b"setpoint", b"SETPOINT")})

    def unpacked(worker):
        return [x.read_text()[:18] for x in Path(worker.cwd()).rglob("log.csv")]

    def close(executor, close=DaskExecutor.close):
        found = [text for x in cluster[1] for text in unpacked(psutil.Process(x.pid))]
        close(executor)
        assert set(found) == {"run,error,SETPOINT"}

    monkeypatch.setattr(DaskExecutor, "_send", send)
    monkeypatch.setattr(DaskExecutor, "close", close)
    results = sweep(spec, seeds=2, scheduler=cluster[0], out=tmp_path / "out")
    assert sent == [{"log.csv": log.read_bytes()}] and results.metric == "fit"
    scores = [rlgraph.evaluate(x).mean for x in results.folder.glob("000*")]
    assert results.standings[0].iqm == pytest.approx(sum(scores) / 2)
    spec_for(tmp_path, table(7))
    with pytest.raises(rlgraph.UsageError, match="holds a different sweep"):
        sweep(spec, seeds=2, out=tmp_path / "out")


def test_dask_gives_the_same_numbers_although_a_worker_is_killed(
    spec, reference, cluster, tmp_path
):
    address, workers = cluster
    with held_midway(spec, tmp_path, "--scheduler", address) as (command, trial, gate):
        (victim,) = (x for x in workers if x.pid == trial.ppid())
        victim.kill()
        gate.unlink()
        assert command.wait() == 0
    assert_same_numbers(tmp_path, reference)


def test_search_continues_as_if_it_had_never_stopped(spec, tmp_path):
    options = {"searches": ["env.kwargs.pay=0.1..10:log"], "seeds": 1, "jobs": 1, "out": tmp_path}
    options["overrides"] = {"train.steps": 20}
    first = sweep(spec, trials=2, **options).standings
    longer = sweep(spec, trials=ROUND + 1, **options).standings
    longer.sort(key=lambda x: x.setting.number)
    assert sorted(first, key=lambda x: x.setting.number) == longer[:2]
    pays = [x.setting.spec["env"]["kwargs"]["pay"] for x in longer]
    assert [x.iqm / 10 for x in longer] == pytest.approx(pays, abs=0.02)

    search = Search(*parse_axes([], options["searches"], []))
    history = [(point, x.iqm) for point, x in zip(search.propose([]), longer, strict=False)]
    expected = [x for x, _ in history] + search.propose(history)[:1]
    assert pays == [x["env.kwargs.pay"] for x in expected]


def test_search_closes_in_on_the_best():
    search, history = Search(*parse_axes(["c=a,b"], ["x=1e-6..1:log", "n=1..9"], [])), []
    for _ in range(8):
        history += [(x, -abs(np.log10(x["x"]) + 5) + x["c"]) for x in search.propose(history)]
    assert np.median([score for _, score in history[-15:]]) > -0.75  # At random it is −1.5.
    assert all(type(x["n"]) is int and 1e-6 <= x["x"] <= 1 for x, _ in history)


def test_grid_values_and_tied_keys(spec):
    grids = ["network.hidden=[8, 8],[]", "algorithm.gamma + algorithm.gae_lambda=0.5,9e-1"]
    settings = Base(variants_of(spec), {}).check(
        combinations(parse_axes(grids, [], [])[0]), here=True
    )
    assert [list(x.labels.values()) for x in settings[1:3]] == [["[8, 8]", "9e-1"], ["[]", "0.5"]]
    changes = {"network.hidden": [8, 8], "algorithm.gamma": 0.9, "algorithm.gae_lambda": 0.9}
    assert settings[1].spec == compile_spec(spec, changes).spec


@pytest.mark.parametrize("text", ["'=1+1'", "'1e3'", "'on'", "../../x", "{a: ['$x$', null]}", "-1"])
def test_labels_read_back_and_make_safe_names(text):
    label = label_of(item := parse(text, "test"))
    assert parse(label, "test").plain() == item.plain() and label[0] != "="
    assert "/" not in Setting(0, {"a/b": label}, {}).folder(0)


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"grids": ["algorithm.gamma=0.9,2,3"]}, r"(?s)gamma=2.*gamma=3"),
        ({"grids": ["algorithm.gama=0.9"]}, "gamma"),
        ({"grids": ["algorithm.gamma"]}, "a.b=X,Y"),
        ({"grids": ["algorithm.gamma=[0.9"]}, "not valid YAML"),
        ({"grids": ["algorithm.gamma=0.9,0.90"]}, "same spec"),
        ({"grids": ["algorithm.gamma=0.9", "algorithm.gamma=0.8"]}, "twice"),
        ({"grids": ["train.seed=1,2"]}, "--seeds"),
        ({"grids": ["evaluate.metric=return,reward_per_step"]}, "different ways"),
        ({"grids": ["train.init_from=nowhere"]}, "no checkpoint"),
        ({"grids": ["network.hidden=[4],[4000000, 4000000]"]}, "GiB"),
        ({"searches": ["algorithm.gamma=0.5..2.0"]}, "gamma=2.0"),
        ({"searches": ["algorithm.gamma=0..0.9:log"]}, "above 0"),
        ({"searches": ["algorithm.gamma=0.9"]}, "LOW..HIGH"),
        ({"trials": 3}, "--search"),
        ({"seeds": 10**9}, "limit"),
        ({"jobs": 2, "scheduler": "tcp://127.0.0.1:1"}, "--jobs"),
    ],
)
def test_refused_before_anything_runs(spec, tmp_path, options, problem):
    with pytest.raises(rlgraph.UsageError, match=problem):
        sweep(spec, **{"seeds": 1, **options}, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def standing(scores, number=0):
    return Standing(Setting(number, {}, {}), {i: Outcome(x) for i, x in enumerate(scores)})


@pytest.mark.parametrize("count", [2, 3, 4, 7, 20])
def test_statistics_against_scipy(count):
    rng = np.random.default_rng(count)
    scores = rng.normal(size=count)
    assert standing(scores).iqm == pytest.approx(stats.trim_mean(scores, 0.25))
    theirs = stats.bootstrap(
        [scores], lambda x, axis: stats.trim_mean(x, 0.25, axis), method="percentile", rng=rng
    )
    assert standing(scores).interval == pytest.approx(tuple(theirs.confidence_interval), abs=0.1)


def test_ranking():
    lucky, steady, fragile, dead = [0, 1, 1, 99], [2, 2, 2, 2], [9, 9, 9, None], [None] * 4
    order = ranked(standing(x, i) for i, x in enumerate((dead, fragile, lucky, steady)))
    assert [x.setting.number for x in order] == [3, 2, 1, 0]
