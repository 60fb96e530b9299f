"""A run's records describe it, and nothing of the user's is lost."""

import json
import os
import shutil
import signal
import struct
import sys
import time
from unittest import mock

import pytest
import yaml

import rlgraph
from tests.faults.fault_support import (
    FIXTURES,
    arrays,
    command,
    differing,
    every_algorithm,
    files,
    finish,
    python,
    rows,
    small_spec,
    toy_spec,
    train,
    write_spec,
)

posix = pytest.mark.skipif(os.name != "posix", reason="needs signals")


def tensorboard_steps(folder):
    from tensorboardX.proto.event_pb2 import Event

    steps = []
    for log in (folder / "tensorboard").iterdir():
        data = log.read_bytes()
        while data:  # A record is its length, a checksum, an event and another checksum.
            (length,) = struct.unpack_from("<Q", data)
            event, data = Event.FromString(data[12 : 12 + length]), data[16 + length :]
            steps += [event.step for x in event.summary.value if x.tag == "updates"]
    return steps


def test_tensorboard_gets_back_the_rows_that_a_kill_lost(tmp_path):
    settings = {"train.tensorboard": True, "train.log_every": 50}
    train(small_spec("a2c", 200), tmp_path, settings)
    (log,) = (tmp_path / "tensorboard").iterdir()
    log.write_bytes(log.read_bytes()[:70])
    run = train(small_spec("a2c", 300), tmp_path, settings, resume=True)
    assert (
        tensorboard_steps(tmp_path) == [int(x["step"]) for x in rows(run)] == [*range(50, 301, 50)]
    )


def test_the_seconds_are_those_of_the_whole_run(tmp_path):
    first = train(small_spec("a2c"), tmp_path).summary
    again = train(small_spec("a2c"), tmp_path, resume=True).summary
    assert again["seconds"] == first["seconds"] > 0
    assert again["steps_per_second"] == first["steps_per_second"]
    longer = train(small_spec("a2c", 310), tmp_path, resume=True).summary
    assert longer["seconds"] > first["seconds"]
    assert longer["seconds"] * longer["steps_per_second"] == pytest.approx(310)
    assert longer["wall_seconds"] == pytest.approx(sum(longer["time"].values()))


def test_a_released_run_keeps_its_seconds_too(tmp_path):
    project = shutil.copytree(FIXTURES / "format1", tmp_path / "project")
    before = json.loads((project / "trained/a2c/summary.json").read_text())
    after = train(project / "a2c.yaml", project / "trained/a2c", resume=True).summary
    for key in ("seconds", "steps_per_second"):
        assert after[key] == pytest.approx(before[key])


def test_a_budget_that_the_run_has_passed_is_not_recorded(tmp_path):
    def budget():
        recorded = yaml.safe_load((tmp_path / "spec.yaml").read_text())["train"]
        assert recorded == rlgraph.load(tmp_path, "last").spec["train"]
        return recorded["steps"], recorded["episodes"]

    train(small_spec("a2c", 300), tmp_path)
    train(small_spec("a2c", 100), tmp_path, resume=True)
    assert budget() == (300, None)
    train(small_spec("a2c"), tmp_path, {"train.episodes": 1}, resume=True)
    assert budget() == (300, None)
    solved = {"evaluate.stop_at": -1e9}
    train(small_spec("a2c", 1000), tmp_path, solved, resume=True)
    train(small_spec("a2c", 100), tmp_path, solved, resume=True)
    assert budget() == (400, None)


@every_algorithm
def test_overwrite_keeps_the_old_run_until_the_new_one_has_learned(algorithm, tmp_path):
    before = files(train(small_spec("a2c"), tmp_path))
    often = {"evaluate": False, "train.log_every": 1, "train.checkpoint_every": 1}
    with pytest.raises(rlgraph.RunError, match="earlier run is still"):
        train(toy_spec(algorithm, "Faulty", fault="raise", at=1), tmp_path, often, overwrite=True)
    assert files(tmp_path) == before
    with pytest.raises(rlgraph.RunError, match="holds step 56"):
        train(toy_spec(algorithm, "Faulty", fault="raise"), tmp_path, often, overwrite=True)
    assert len(rows(tmp_path)) == 56
    assert not {"best.safetensors", "summary.json"} & files(tmp_path).keys()


def test_an_overwritten_folder_is_like_a_new_one_but_for_the_users_files(tmp_path):
    old, spec = tmp_path / "old", small_spec("dqn") | {"evaluate": {"every": 8, "episodes": 1}}
    train(small_spec("a2c"), old, {"train.tensorboard": True})
    train(small_spec("a2c", 310), old, {"evaluate": False}, resume=True)
    mine = {"best-until-today.safetensors", "walk.gif", "tensorboard/events.out.tfevents.1.pc.7.0"}
    for name in (*mine, "overview.png", "play.gif"):
        (old / name).write_text("")
    train(spec, old, overwrite=True)
    new = train(spec, tmp_path / "new").folder
    left = {x.relative_to(old).as_posix() for x in old.rglob("*") if x.is_file()}
    assert left == files(new).keys() | mine
    assert rows(old) == rows(new)
    assert not differing(arrays(old, which="best"), arrays(new, which="best"))


def test_a_run_that_never_updates_overwrites_at_its_end(tmp_path):
    train(small_spec("a2c"), tmp_path)
    assert (
        train(small_spec("dqn", 20), tmp_path, overwrite=True).policy().spec["train"]["steps"] == 20
    )


@pytest.mark.parametrize("option", [[], ["--overwrite"], ["--resume"]])
@pytest.mark.parametrize("name", ["spec.yaml", "metrics.csv", "best.safetensors", "play.gif"])
def test_the_users_own_file_is_never_taken_for_a_runs(name, option, tmp_path):
    spec = write_spec(tmp_path / "a.yaml", small_spec("a2c"))
    (tmp_path / name).write_text("mine")
    result = command("train", spec, "--out", tmp_path, *option)
    assert (result.status, (tmp_path / name).read_text()) == (2, "mine")
    assert f"{name}, which no run wrote" in result.err


def test_a_spec_that_the_user_put_in_a_runs_folder_stays(tmp_path):
    train(small_spec("a2c"), tmp_path)
    assert command("train", tmp_path / "spec.yaml", "--out", tmp_path, "--overwrite").status == 0
    spec = write_spec(tmp_path / "spec.yaml", "env: CartPole-v1\nalgorithm: a2c\n")
    before = files(tmp_path)
    assert command("train", spec, "--out", tmp_path, "--overwrite").status == 2
    assert files(tmp_path) == before


@pytest.mark.parametrize("steps", [300, 500])
def test_a_damaged_best_does_not_block_resuming(steps, tmp_path, caplog):
    train(small_spec("a2c"), tmp_path)
    damaged = (tmp_path / "best.safetensors").read_bytes()[:-1] + b"\x55"
    (tmp_path / "best.safetensors").write_bytes(damaged)
    run = train(small_spec("a2c", steps), tmp_path, resume=True)
    assert rlgraph.evaluate(run, 1).lengths == [37]
    assert (tmp_path / "best-until-300.safetensors").read_bytes() == damaged
    assert "damaged" in caplog.text


def test_an_edited_environment_is_noticed_and_its_scores_are_taken_again(tmp_path, caplog):
    source = "from tests.fixtures.scored_envs import Scripted\nmake = lambda: Scripted(prize={})"
    (tmp_path / "env.py").write_text(source.format(10.0))
    evaluate = {"every": 50, "episodes": 1, "stop_at": 5}
    spec = toy_spec("a2c") | {"env": {"id": "env.py:make", "copies": 1}, "evaluate": evaluate}
    spec, out = write_spec(tmp_path / "a.yaml", spec), tmp_path / "run"
    assert train(spec, out).summary["steps"] == 50
    rlgraph.evaluate(out, 1)
    assert "was edited" not in caplog.text

    (tmp_path / "env.py").write_text(source.format(7.0))
    rlgraph.evaluate(out, 1)
    assert "env.py was edited after this policy was trained" in caplog.text
    summary = train(spec, out, resume=True).summary
    assert (summary["steps"], summary["solved"], summary["best_score"]) == (50, True, 7)
    assert "env.py was edited after this run was saved" in caplog.text

    (tmp_path / "env.py").write_text(source.format(-10.0))
    summary = train(spec, out, resume=True).summary
    assert (summary["steps"], summary["solved"], summary["best_score"]) == (100, False, -10)


def test_a_progress_function_that_fails_leaves_the_run_saved(tmp_path):
    def print_to_a_closed_pipe(now):
        if now.steps == 150:
            raise BrokenPipeError

    with mock.patch("rlgraph.training.trainer.SLICE", 0.0), pytest.raises(BrokenPipeError):
        train(small_spec("a2c"), tmp_path, progress=print_to_a_closed_pipe)
    assert arrays(tmp_path)["clock/steps"] == 150


@posix
def test_a_hangup_saves_the_run_unless_it_is_ignored(tmp_path):
    def hang_up(now):
        if now.steps == 150:
            signal.raise_signal(signal.SIGHUP)

    before = signal.signal(signal.SIGHUP, signal.SIG_DFL)
    try:
        with mock.patch("rlgraph.training.trainer.SLICE", 0.0):
            with pytest.raises(KeyboardInterrupt):
                train(small_spec("a2c"), tmp_path / "saved", progress=hang_up)
            signal.signal(signal.SIGHUP, signal.SIG_IGN)
            run = train(small_spec("a2c"), tmp_path / "ignored", progress=hang_up)
    finally:
        signal.signal(signal.SIGHUP, before)
    assert (arrays(tmp_path / "saved")["clock/steps"], run.summary["steps"]) == (152, 300)


IN_WORKERS = """
import os, signal, sys, gymnasium, rlgraph

def signal_all(state):
    if state.steps == 400:
        os.killpg(os.getpid(), signal.{name})

os.setsid()  # A terminal signals the whole group, and so the environment's processes too.
spec = dict(algorithm="a2c", evaluate=False, train=dict(steps=1000, log_every=200))
try:
    rlgraph.train(
        spec,
        sys.argv[1],
        env=lambda: gymnasium.make_vec("CartPole-v1", 2, "async"),
        callback=signal_all,
    )
except KeyboardInterrupt:
    sys.exit(7)
"""


@posix
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_a_signal_that_ends_the_environments_processes_saves_the_run(name, tmp_path):
    result = finish(python("-c", IN_WORKERS.format(name=name), tmp_path))
    assert (result.status, arrays(tmp_path)["clock/steps"]) == (7, 400)
    assert "Stopped at step 400." in result.err


STUCK = """
import sys, time, numba, rlgraph
from tests.fixtures.scored_envs import Scripted

@numba.njit("int64(int64)", nogil={nogil})
def spin(n):
    while n:
        n = n * 3 | 1
    return n

class Stuck(Scripted):
    def step(self, action):
        print("stuck", flush=True)
        {hang}

try:
    rlgraph.train(dict(env="__main__:Stuck", algorithm="a2c"), sys.argv[1])
except KeyboardInterrupt:
    time.sleep(1.5)  # Nothing may end the process now.
    sys.exit(7)
"""


@posix
@pytest.mark.parametrize(
    ("hang", "nogil", "status"),
    [("spin(1)", True, 130), ("spin(1)", False, 130), ("time.sleep(600)", False, 7)],
    ids=["machine code", "machine code with the GIL", "Python, which can raise"],
)
def test_a_second_ctrl_c_always_stops_the_run(hang, nogil, status, tmp_path):
    process = python("-c", STUCK.format(hang=hang, nogil=nogil), tmp_path)
    try:
        assert process.stdout.readline() == "stuck\n"
        time.sleep(0.2)
        for pause in (0.01, 2, 0):  # The second is an echo of the first.
            assert process.poll() is None
            process.send_signal(signal.SIGINT)
            time.sleep(pause)
        process.wait(60)
    finally:
        process.kill()
    assert finish(process).status == status


def test_a_notebooks_kernel_is_never_ended(tmp_path):
    with mock.patch("rlgraph.training.signals.watchdog") as watchdog:
        sys.modules["ipykernel"] = sys
        try:
            train(small_spec("a2c"), tmp_path / "notebook")
        finally:
            del sys.modules["ipykernel"]
        assert not watchdog.called
        train(small_spec("a2c"), tmp_path / "script")
        assert watchdog.called
