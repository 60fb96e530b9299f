"""Seeds, saving and resuming."""

import json
import os
import shutil
import signal
import stat
from unittest import mock

import numpy as np
import pytest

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
    rewrite,
    rows,
    small_spec,
    toy_spec,
    train,
    weights,
    write_spec,
)
from tests.fixtures import toy_envs
from tools.small_runs import ALGORITHMS, is_discrete_only

posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and resource limits")


def assert_same_run(one, other):
    assert not differing(arrays(one), arrays(other))
    assert rows(one) == rows(other)


def test_one_seed_gives_the_same_weights_in_another_process(tmp_path):
    script = """
import sys
from tests.faults.fault_support import ALGORITHMS, small_spec, train
for name in reversed(list(ALGORITHMS)):
    train(small_spec(name), f"{sys.argv[1]}/{name}")
"""
    assert finish(python("-c", script, tmp_path / "there", PYTHONHASHSEED="7")).status == 0
    for name in ALGORITHMS:
        assert_same_run(train(small_spec(name), tmp_path / name), tmp_path / "there" / name)


@every_algorithm
def test_two_runs_interleaved_in_one_process_leave_each_other_alone(algorithm, tmp_path):
    spec, inner = small_spec(algorithm), []

    def run_another(now):
        if now.steps == 150:
            inner.append(train(spec, tmp_path / "inner"))

    with mock.patch("rlgraph.training.trainer.SLICE", 0.0):  # It reports after every step.
        outer = train(spec, tmp_path / "outer", progress=run_another)
    assert_same_run(outer, *inner)


@every_algorithm
def test_no_two_streams_coincide(algorithm, tmp_path):
    toy_envs.SEEDS.clear()
    keys, kernels = [], []
    for seed in (0, 1):
        settings = {"train.seed": seed, "env.copies": 4, "train.steps": 4, "evaluate.episodes": 3}
        run = train(toy_spec(algorithm), tmp_path / str(seed), settings)
        keys += [stream[0] for stream in arrays(run, "random/").values()]
        kernels += [x.tobytes() for x in weights(run).values() if x.shape == (8, 8)]
    assert len(set(toy_envs.SEEDS)) == len(toy_envs.SEEDS) == 2 * (4 + 3 + 3)
    assert min(toy_envs.SEEDS) > 10**6  # `rlgraph eval` counts from 0.
    assert len(set(keys)) == len(keys) >= 4
    assert len(set(kernels)) == len(kernels) >= 2


@pytest.mark.parametrize("make", [small_spec, toy_spec])
@every_algorithm
def test_watching_a_run_does_not_change_it(algorithm, make, tmp_path):
    often = {"evaluate.every": 31, "train.log_every": 3, "train.checkpoint_every": {"episodes": 3}}
    often |= {"evaluate.sample": ALGORITHMS[algorithm].stochastic}
    watched = train(make(algorithm), tmp_path / "watched", often, profile=True)
    unwatched = train(make(algorithm), tmp_path / "not", {"evaluate": False})
    assert not differing(weights(watched), weights(unwatched))


def users_spec(algorithm, steps):
    env = {"id": f"{FIXTURES}/compiled_walk.py:make", "copies": 3}
    env["kwargs"] = {"discrete": is_discrete_only(algorithm)}
    spec = small_spec(algorithm, steps)
    return spec | {"env": env, "train": spec["train"] | {"log_info": ["age"]}}


@pytest.mark.parametrize("make", [small_spec, users_spec])
@every_algorithm
def test_a_resumed_run_is_the_uninterrupted_one(algorithm, make, tmp_path):
    whole = train(make(algorithm, 2000), tmp_path / "whole")
    train(make(algorithm, 1000), tmp_path / "parts")
    parts = train(make(algorithm, 2000), tmp_path / "parts", resume=True)
    assert_same_run(whole, parts)
    assert whole.summary["final_score"] == parts.summary["final_score"]


@every_algorithm
def test_a_run_resumes_exactly_from_any_step(algorithm, tmp_path):
    """In the warm-up, on a row, on an episode's end, on an evaluation, and with nothing to do."""
    whole = train(small_spec(algorithm, 420), tmp_path / "whole")
    for steps in (2, 74, 130, 400, 420, 420):
        parts = train(small_spec(algorithm, steps), tmp_path / "parts", resume=True)
    assert_same_run(whole, parts)


@every_algorithm
def test_in_a_python_environment_only_the_episode_in_progress_restarts(algorithm, tmp_path):
    spec = toy_spec(algorithm, "Generous")
    whole = train(spec, tmp_path / "whole", {"train.steps": 205, "train.log_every": 50})
    before = arrays(train(spec, tmp_path / "parts", {"train.steps": 105, "train.log_every": 50}))
    early = rows(tmp_path / "parts")[:2]
    run = train(spec, tmp_path / "parts", {"train.steps": 205, "train.log_every": 50}, resume=True)
    assert rows(run)[:2] == early == rows(whole)[:2]
    assert [row["step"] for row in rows(run)] == ["50", "100", "150", "200", "205"]
    assert {row["return"] for row in rows(run)} - {""} == {"55000"}
    assert run.summary["updates"] == whole.summary["updates"]
    if "replay/rows" in before:
        np.testing.assert_array_equal(arrays(run)["replay/rows"][:105], before["replay/rows"])


def test_resuming_refuses_any_other_change_and_loses_nothing(tmp_path):
    spec, out = write_spec(tmp_path / "a.yaml", small_spec("dqn")), tmp_path / "run"
    before = files(train(spec, out))
    for setting in ("algorithm.gamma=0.5", "train.seed=1", "env.copies=3", "network.hidden.0=9"):
        result = command("train", spec, "--out", out, "--resume", "--set", setting)
        assert result.status == 2
        assert "the run to resume has" in result.err
    assert files(out) == before


def test_resuming_allows_other_budgets_evaluation_and_logging(tmp_path):
    spec = users_spec("a2c", 300)
    train(spec, tmp_path / "parts")
    anew = {"train.episodes": 30, "evaluate.episodes": 3, "train.log_info": []}
    parts = train(spec, tmp_path / "parts", anew | {"train.log_every": 7}, resume=True)
    assert not differing(weights(parts), weights(train(spec, tmp_path / "whole", anew)))
    assert rows(parts)[0]["info.age"]
    assert not rows(parts)[-1]["info.age"]


def test_a_project_resumes_after_its_folder_has_moved(tmp_path):
    (old := tmp_path / "old").mkdir()
    shutil.copy(FIXTURES / "toy_envs.py", old)
    spec = toy_spec("a2c") | {"env": "toy_envs.py:Toy"}
    train(write_spec(old / "a.yaml", spec), old / "first")
    train(old / "a.yaml", old / "run", {"train.init_from": old / "first"})
    new = old.rename(tmp_path / "new")
    more = {"train.init_from": new / "first", "train.steps": 160}
    assert train(new / "a.yaml", new / "run", more, resume=True).summary["steps"] == 160


@every_algorithm
def test_a_copied_checkpoint_acts_alone_and_runs_no_code(algorithm, tmp_path):
    marker, code = tmp_path / "imported", tmp_path / "trap.py"
    code.write_text(f"open({str(marker)!r}, 'w')")
    run = train(toy_spec(algorithm), tmp_path / "run")
    seen = np.random.default_rng(0).uniform(-1, 1, (20, 2))
    expected = list(map(run.policy().act, seen))
    copy = shutil.copy(run.folder / "best.safetensors", tmp_path / "agent.bin")
    shutil.rmtree(run)
    reference = json.dumps(run.spec["env"]["id"])
    rewrite(copy, change_header=lambda x: x.replace(reference, json.dumps(f"{code}:make")))
    policy = rlgraph.load(copy)
    assert policy.spec["env"]["id"] == f"{code}:make"
    np.testing.assert_array_equal(list(map(policy.act, seen)), expected)
    assert not marker.exists()


@posix
def test_checkpoints_can_be_read_by_whoever_reads_the_other_files(tmp_path):
    train(small_spec("a2c"), tmp_path)
    modes = {stat.S_IMODE(path.stat().st_mode) for path in tmp_path.glob("[!.]*")}
    assert len(modes) == 1


@posix
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@every_algorithm
def test_a_signal_leaves_a_checkpoint_that_resumes_exactly(algorithm, number, tmp_path):
    before = signal.getsignal(number)
    with pytest.raises(KeyboardInterrupt):
        train(
            small_spec(algorithm, 10**12),
            tmp_path / "parts",
            progress=lambda now: now.steps and signal.raise_signal(number),
        )
    assert signal.getsignal(number) == before
    stopped = int(arrays(tmp_path / "parts")["clock/steps"])
    assert stopped > 0
    spec = small_spec(algorithm, stopped + 500)
    assert_same_run(train(spec, tmp_path / "parts", resume=True), train(spec, tmp_path / "whole"))


@posix
def test_the_command_ends_with_130_on_a_signal_and_a_second_writer_is_refused(tmp_path):
    spec, out = write_spec(tmp_path / "a.yaml", small_spec("dqn", 10**12)), tmp_path / "run"
    process = python("-m", "rlgraph", "train", spec, "--out", out)
    try:
        next(line for line in process.stderr if line.startswith("Training"))
        for option in ("--resume", "--overwrite"):
            second = command("train", spec, "--out", out, option)
            assert (second.status, "another process" in second.err) == (2, True)
    finally:
        process.terminate()
    result = finish(process)
    assert (result.status, result.out) == (130, "")
    assert f"step {arrays(out)['clock/steps']:,.0f}. To go on" in result.err


@posix
def test_killed_runs_resume(tmp_path):
    options = "--kills", len(ALGORITHMS), "--steps", 1200
    result = finish(python("-m", "tools.kill_and_resume", *options))
    assert result.status == 0, result.out + result.err
    assert f"{len(ALGORITHMS)} kills" in result.out


@posix
@pytest.mark.parametrize("victim", ["last.safetensors", "metrics.csv"])
@every_algorithm
def test_a_full_disk_leaves_a_run_that_resumes(algorithm, victim, tmp_path):
    import resource

    spec = small_spec(algorithm, 600) | {"evaluate": False}
    settings = {"train.log_every": 10, "train.checkpoint_every": 10**6 if "csv" in victim else 50}
    out, limits = tmp_path / "parts", resource.getrlimit(resource.RLIMIT_FSIZE)

    def fill_the_disk(now):
        if now.steps == 0:
            room = (out / victim).stat().st_size + 700
            resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))

    try:
        with pytest.raises(rlgraph.RunError, match=f"cannot write .*{victim}"):
            train(spec, out, settings, progress=fill_the_disk)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (out / "metrics.csv").read_text().endswith("\n")
    assert not any(None in row.values() for row in rows(out))
    assert not list(out.glob("*.partial"))
    resumed = train(spec, out, settings, resume=True)
    assert_same_run(resumed, train(spec, tmp_path / "whole", settings))


def cut_to(share):
    return lambda path: path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])


def replacing(old, new):
    return lambda path: rewrite(path, change_header=lambda text: text.replace(old, new))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        *((cut_to(share), "truncated") for share in (0, 0.01, 0.999)),
        (replacing('"format": 2', '"format": 3'), "upgrade rlgraph"),
        (replacing('"spec"', '"speck"'), "not an rlgraph checkpoint"),
        (lambda path: rewrite(path, lambda _: {"other": np.zeros(1)}), "has no array"),
    ],
)
def test_a_bad_checkpoint_gets_one_clear_message(damage, message, tmp_path):
    spec, out = write_spec(tmp_path / "a.yaml", small_spec("dqn")), tmp_path / "run"
    train(spec, out)
    damage(out / "last.safetensors")
    before = files(out)
    for arguments in (
        ("train", spec, "--out", out, "--resume"),
        ("eval", out, "--checkpoint", "last"),
    ):
        result = command(*arguments)
        assert (result.status, result.err.count("\n")) == (2, 1)
        assert message in result.err
        assert "last.safetensors" in result.err
    assert files(out) == before


def test_a_policy_alone_cannot_be_resumed(tmp_path):
    train(small_spec("a2c"), tmp_path)
    shutil.copy(tmp_path / "best.safetensors", tmp_path / "last.safetensors")
    with pytest.raises(rlgraph.UsageError, match="init_from"):
        train(small_spec("a2c"), tmp_path, resume=True)


def test_a_run_is_replaced_only_on_request_and_only_its_own_files(tmp_path):
    spec, out = write_spec(tmp_path / "a.yaml", small_spec("a2c")), tmp_path / "run"
    train(spec, out)
    for name in ("notes.txt", "mine.safetensors"):
        (out / name).write_text("mine")
    before = files(out)
    refused = command("train", spec, "--out", out)
    assert (refused.status, files(out)) == (2, before)
    assert "--resume" in refused.err
    assert "--overwrite" in refused.err
    assert command("train", spec, "--out", out, "--overwrite", "--set", "evaluate=false")[0] == 0
    assert before.keys() - files(out).keys() == {"best.safetensors"}
    assert files(out)["notes.txt"] == files(out)["mine.safetensors"] == b"mine"
