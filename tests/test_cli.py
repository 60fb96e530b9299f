"""The commands train, eval, check, new and schema."""

import io
import json
import re
import sys
from importlib import metadata
from unittest import mock

import gymnasium
import numpy as np
import pytest
import yaml

import rlgraph
from rlgraph.cli.progress import display
from rlgraph.examples import examples
from rlgraph.training.trainer import Progress
from tests.faults.fault_support import (
    command,
    finish,
    python,
    small_spec,
    toy_spec,
    write_spec,
)


@pytest.fixture(autouse=True)
def spec(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_spec(tmp_path / "a.yaml", small_spec("ppo"))


def test_each_run_gets_a_new_folder(spec, tmp_path):
    results = [command("train", spec, "--seed", seed) for seed in (3, 4)]
    for seed, result in enumerate(results, 3):
        folder = tmp_path / re.search("^run: (runs.*)", result.out, re.M)[1]
        assert json.loads((folder / "summary.json").read_text())["seed"] == seed
        assert (result.status, result.err[:12]) == (0, "Training ppo")


@pytest.mark.parametrize(
    ("line", "status", "message"),
    [
        ("train missing.yaml", 2, "missing.yaml: cannot read"),
        ("train .", 2, "give a spec, such as a.yaml"),
        ("train specs/cartpole_dqn.yaml", 2, "rlgraph new cartpole_dqn copies"),
        ("train a.yaml --resume", 2, "--resume needs --out"),
        ("train a.yaml --out r --resume --overwrite", 2, "--overwrite"),
        ("train a.yaml --out a.yaml", 2, "cannot write to a.yaml"),
        ("train a.yaml --set gamma", 2, "a.b=VALUE"),
        ("train a.yaml --set train.steps=[", 2, "--set train.steps: not valid YAML"),
        ("train a.yaml --set train.log_info=[speed]", 2, "train.log_info: its info has no key"),
        ("train a.yaml --set train.init_from=nowhere", 2, "train.init_from: "),
        ("train a.yaml --seed -1", 2, "--seed"),
        ("train a.yaml --out r --set algorithm.learning_rate=1e30", 1, "diverged"),
        ("eval nowhere", 2, "nowhere is no checkpoint"),
        ("eval a.yaml", 2, "a.yaml is a spec; give the run folder"),
        ("check a.yaml missing.yaml", 2, "missing.yaml"),
        ("new cartpole_dq", 2, "did you mean 'cartpole_dqn'"),
    ],
)
def test_exit_statuses(line, status, message, tmp_path):
    result = command(*line.split())
    assert result.status == status
    assert message in re.sub(r"\x1b\[[\d;]*m", "", result.err)
    assert not (tmp_path / "runs").exists()


def test_the_version_is_printed():
    result = command("--version")
    assert (result.status, result.out) == (0, f"rlgraph {metadata.version('rlgraph-agents')}\n")


def test_a_folder_of_runs_is_answered_with_one_of_them(spec):
    command("train", spec, "--out", "many/one")
    assert "such as many/one" in command("eval", "many").err


@pytest.mark.parametrize(
    ("settings", "limit"),
    [([], "its budget"), (["--set", "evaluate.stop_at=-1e9"], "evaluate.stop_at")],
)
def test_resuming_a_finished_run_says_what_ended_it(spec, settings, limit):
    line = ("train", spec, "--out", "run", "--resume", *settings)
    assert "already" not in command(*line).err
    assert f"reached {limit} already" in command(*line).err


def test_eval_warns_that_a_policy_keeps_its_action_bounds(spec):
    command("train", spec, "--out", "run", "--set", "env=rlgraph/DCMotor-v0")
    line = ("eval", "run", "--episodes", 1, "--set")
    assert "still acts in Box(-50" in command(*line, "env.kwargs.action_range=3").err
    assert not command(*line, "env.kwargs.target=3").err


def test_eval_scores_the_policy_on_gymnasiums_own_class(spec):
    command("train", spec, "--out", "run")
    result = json.loads(command("eval", "run", "--episodes", 3, "--seed", 5, "--json").out)
    policy, env = rlgraph.load("run"), gymnasium.make("Pendulum-v1", max_episode_steps=37)
    returns = np.zeros(3)
    for i in range(3):
        observation, _ = env.reset(seed=5 + i)
        policy.reset()
        for _ in range(37):
            observation, reward, *_ = env.step(policy.act(observation))
            returns[i] += reward
    assert result["returns"] == pytest.approx(returns, rel=1e-12)
    assert (result["mean"], result["std"]) == pytest.approx((returns.mean(), returns.std()))


def test_eval_takes_another_setting_but_no_other_policy(spec):
    def evaluate(*options):
        return command("eval", "run", "--episodes", 1, "--json", *options)

    command("train", spec, "--out", "run")
    outputs = [evaluate(*x).out for x in ([], [], ["--sample"], ["--set", "env.kwargs.g=1"])]
    assert outputs[0] == outputs[1]
    assert len(set(outputs)) == 3
    assert json.loads(evaluate("--set", "env.time_limit=5").out)["lengths"] == [5]
    for setting in ("algorithm.gamma=1", "evaluate.episodes=3", "env.id=MountainCarContinuous-v0"):
        assert evaluate("--set", setting).status == 2


def test_what_an_environment_prints_stays_out_of_the_results(spec):
    write_spec(spec, toy_spec("a2c", "Chatty"))
    for line in ("train a.yaml --out run", "eval run --episodes 1", "check a.yaml --resolved"):
        result = command(*line.split())
        assert "chatter" in result.err
        assert "chatter" not in result.out


def test_check_lists_nodes_shapes_and_parameters(spec):
    write_spec(spec, "{env: CartPole-v1, algorithm: dqn, network: {hidden: [10]}}")
    listing = command("check", spec).out
    assert re.search(r"q\[0\] +dense +\[10\] +50 +normalized", listing)
    assert "72 parameters" in listing
    documents = yaml.safe_load_all(command("check", spec, spec, "--resolved").out)
    assert [x["env"]["copies"] for x in documents] == [1, 1]


def test_help_check_and_diagram_compile_nothing(spec, tmp_path):
    script = """
import sys
from rlgraph.cli import app
for line in ("--help", "check a.yaml", "diagram a.yaml", "schema", "new"):
    app(line.split(), standalone_mode=False)
assert not {"numba", "matplotlib", "scipy"} & set(sys.modules)
app(["check", "a.yaml", "--set", "env=rlgraph/DCMotor-v0"], standalone_mode=False)
"""
    result = finish(python("-c", script, RLGRAPH_CACHE=str(tmp_path / "cache")))
    assert result.status == 0, result.err
    assert not (tmp_path / "cache").exists()


def test_new_lists_and_copies_specs_for_an_editor(tmp_path):
    assert [x.split()[0] for x in command("new").out.splitlines()] == list(examples())
    assert command("new", "cartpole_dqn").out == "cartpole_dqn.yaml\n"
    copy = tmp_path / "cartpole_dqn.yaml"
    schema = re.match(r"# yaml-language-server: \$schema=(.*)", copy.read_text())[1]
    assert (tmp_path / schema).read_text() == command("schema").out
    assert command("check", copy).status == 0
    copy.write_text("mine")
    assert (command("new", "cartpole_dqn").status, copy.read_text()) == (2, "mine")


def test_the_profile_accounts_for_the_time(spec):
    table = command("train", spec, "--out", "run", "--profile").out
    shares = dict(re.findall(r"^(\S+) +([\d.]+)%", table.partition("\nop ")[0], re.M))
    assert shares.keys() == {
        *("environment", "acting", "update", "start-up"),
        *("evaluating", "logging", "saving", "drawing"),
    }
    assert sum(map(float, shares.values())) == pytest.approx(100, abs=1)
    assert command("train", spec, "--out", "run", "--profile", "--resume").status == 0


@pytest.mark.parametrize(
    ("module", "setting", "extra"),
    [
        ("tensorboardX", "train.tensorboard=true", "tensorboard"),
        ("Box2D", "env=LunarLander-v3", "box2d"),
        ("mujoco", "env=Hopper-v5", "mujoco"),
    ],
)
def test_a_missing_extra_gives_its_install_command(module, setting, extra, spec):
    others = ("gymnasium.envs.box2d", "gymnasium.envs.mujoco")
    with mock.patch.dict(sys.modules, {module: None}):
        for name in [name for name in sys.modules if name.startswith(others)]:
            del sys.modules[name]
        result = command("train", spec, "--set", setting)
    assert result.status == 2
    assert f'pip install ".[{extra}]"' in result.err


@pytest.mark.parametrize("terminal", [False, True])
def test_progress_gives_return_speed_and_time_left(terminal, monkeypatch):
    screen, clock = io.StringIO(), mock.Mock()
    screen.isatty, clock.monotonic.return_value = lambda: terminal, 0
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setattr("rlgraph.cli.progress.time", clock)
    monkeypatch.setattr("rlgraph.api.progress.time", clock)
    with display() as show:
        show(Progress(0, 0, 0, 0.0, 0.0, 0.0, None, None, None))
        clock.monotonic.return_value = 30
        show(Progress(2500, 9, 9, 30.0, 1234.0, 0.25, 17.5, 1.0, 20.0))
    assert "step 2,500  return 17.5  eval 20  1,234 steps/s  0:01:30 left" in screen.getvalue()
    assert ("\x1b" in screen.getvalue()) == terminal
