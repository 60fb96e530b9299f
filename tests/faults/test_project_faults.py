"""A project that is copied, moved or edited after training, and outputs named like its files."""

import json
import os
import shutil
from pathlib import Path

import pytest
from safetensors.numpy import save_file

import rlgraph
from rlgraph.compiler.experiment import compile_spec
from rlgraph.compiler.relocation import Relocation
from rlgraph.training.checkpoint import BEST, Checkpoint
from rlgraph.training.inputs import protect_inputs
from tests.faults.fault_support import FIXTURES, every_algorithm, small_spec, train, write_spec

# Whatever the agent does, an episode pays WAGE and BONUS once.
ENV = """
import gymnasium
from wages import WAGE

class Job(gymnasium.Env):
    observation_space = gymnasium.spaces.Box(-1, 1, (1,))

    def __init__(self, discrete=False, table=None):
        box = gymnasium.spaces.Box(-1, 1, (1,))
        self.action_space = gymnasium.spaces.Discrete(2) if discrete else box

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        return self.np_random.uniform(-1, 1, 1).astype("f"), {}

    def step(self, action):
        return self.reset()[0], WAGE, True, False, {}
"""
WRAPPER = """
import gymnasium
BONUS = 0
def add(env):
    return gymnasium.wrappers.TransformReward(env, lambda reward: reward + BONUS)
"""


def make_project(home, algorithm="a2c", reference="job.py:Job"):
    (home / "lib").mkdir(parents=True)
    (home / "job.py").write_text(ENV)
    (home / "wages.py").write_text("WAGE = 1\n")
    (home / "lib/bonus.py").write_text(WRAPPER)
    (home / "lib/extra.py").touch()
    (home / "table.csv").touch()
    kwargs = {"discrete": algorithm == "dqn", "table": "table.csv"}
    env = {"id": reference, "kwargs": kwargs, "wrappers": ["lib/bonus.py:add"], "time_limit": 5}
    spec = small_spec(algorithm, steps=40) | {"env": env, "imports": ["lib/extra.py"]}
    return write_spec(home / "job.yaml", spec)


@pytest.fixture
def home(tmp_path):
    train(make_project(tmp_path / "home"), tmp_path / "home/runs/a")
    return tmp_path / "home"


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def score(run):
    return rlgraph.evaluate(run, 1).mean


@pytest.mark.parametrize("transfer", [shutil.copytree, shutil.move])
@every_algorithm
def test_a_project_uses_the_files_beside_it(algorithm, transfer, tmp_path):
    train(make_project(tmp_path / "old", algorithm), tmp_path / "old/runs/a")
    transfer(tmp_path / "old", new := tmp_path / "deeper/new one")
    edit(new / "wages.py", "1", "20")
    edit(new / "lib/bonus.py", "= 0", "= 3")
    run = new / "runs/a"
    assert score(run) == 23
    assert compile_spec(run / "spec.yaml").spec == compile_spec(new / "job.yaml").spec
    for steps, spec in ((80, new / "job.yaml"), (120, run / "spec.yaml")):
        summary = train(spec, run, {"train.steps": steps}, resume=True).summary
        assert (summary["steps"], summary["best_score"]) == (steps, 23)


def test_a_run_works_away_from_a_project_that_stays(home, tmp_path):
    expected = compile_spec(home / "job.yaml").spec
    away = Path(shutil.move(home / "runs/a", tmp_path / "archive/1/2/a"))
    (tmp_path / "job.py").write_text("raise SystemExit('a mere namesake')")
    assert score(away) == score(shutil.copy(away / BEST, tmp_path)) == 1
    assert compile_spec(away / "spec.yaml").spec == expected
    assert compile_spec(shutil.copy(away / "spec.yaml", home / "again.yaml")).spec == expected
    assert train(home / "job.yaml", away, {"train.steps": 80}, resume=True).summary["steps"] == 80


def test_a_run_may_move_within_a_project_that_moves(home, tmp_path):
    shutil.move(home / "runs/a", home / "kept")
    assert score(home.rename(tmp_path / "new") / "kept") == 1


def test_another_file_of_the_same_name_does_not_resume_a_run(home, tmp_path):
    other = make_project(tmp_path / "other")
    edit(other.with_name("wages.py"), "1", "2")
    with pytest.raises(rlgraph.UsageError, match=r"env\.id: it is .*other"):
        train(other, home / "runs/a", resume=True)


@pytest.mark.parametrize("module", ["job", "firm.job"])
def test_a_module_from_the_current_folder_is_found_again(module, tmp_path, monkeypatch):
    spec = make_project(old := tmp_path / "old", reference=f"{module}:Job")
    (old / "firm").mkdir()
    (old / "firm/__init__.py").touch()
    shutil.copy(old / "job.py", old / "firm")
    monkeypatch.chdir(old)
    train(spec, "runs/a")
    shutil.copytree(old, new := tmp_path / "new")
    edit(new / "wages.py", "1", "20")
    for place in (old, tmp_path, new):
        monkeypatch.chdir(place)
        assert (score(old / "runs/a"), score(new / "runs/a")) == (1, 20)
    assert train("job.yaml", "runs/a", {"train.steps": 80}, resume=True).summary["steps"] == 80


def test_a_run_written_on_windows_finds_its_files(home):
    relocation = Relocation(home / "runs/a" / BEST, r"C:\Users\u\project\runs\a")
    assert relocation.find(r"C:\Users\u\project\lib\bonus.py") == home / "lib/bonus.py"


def test_edits_are_noticed_but_line_endings_are_none(home):
    def edited():
        return Checkpoint.find(home / "runs/a").edited_sources(compile_spec(home / "job.yaml"))

    (home / "job.py").write_bytes(ENV.replace("\n", "\r\n").encode())
    (home / "notes.py").touch()
    assert edited() == []
    for name in (names := ["lib/bonus.py", "lib/extra.py", "wages.py"]):
        (home / name).write_text((home / name).read_text() + "X = 1\n")
    assert edited() == [home / name for name in names]


LAYER = "from rlgraph import nn\n@nn.layer\ndef damped(x: nn.Signal):\n    return x.tensor * {}\n"


@pytest.mark.parametrize(
    "use", [rlgraph.load, lambda run: rlgraph.export(run, run.folder / "policy.c")]
)
def test_an_edited_layer_is_noticed_wherever_the_policy_is_used(use, tmp_path, caplog):
    (layer := tmp_path / "own.py").write_text(LAYER.format(0.1))
    own = {"imports": [str(layer)], "network": {"hidden": [4], "activation": "damped"}}
    use(run := train(small_spec("a2c") | own, tmp_path / "run"))
    assert "was edited" not in caplog.text
    layer.write_text(LAYER.format(0.25))
    use(run)
    assert caplog.text.count("own.py was edited after this policy was trained") == 1


def test_an_edit_during_training_is_noticed_afterwards(tmp_path):
    spec = make_project(tmp_path)
    run = train(
        spec, tmp_path / "a", progress=lambda _: (tmp_path / "wages.py").write_text("WAGE=2")
    )
    assert Checkpoint.find(run, "last").edited_sources(compile_spec(spec)) == [
        tmp_path / "wages.py"
    ]


def test_a_copy_of_a_released_project_uses_its_own_files(tmp_path):
    def released(folder):
        """As if the first release had trained in this folder."""
        shutil.copytree(FIXTURES / "format1", folder)
        stored = Checkpoint.find(folder / "trained/td3")
        header = stored._header | {"spec": stored.spec}
        save_file(stored.arrays(), stored.path, {"rlgraph": json.dumps(header)})
        return folder

    old = released(tmp_path / "old")
    new = shutil.copytree(old, tmp_path / "new")
    edit(new / "config.py", "0.5", "100")
    assert score(new / "trained/td3") < -1000 < score(old / "trained/td3")
    # Beside a namesake, but in no copy of the project.
    assert score(shutil.copy(old / "trained/td3" / BEST, new)) == score(old / "trained/td3")
    assert (
        compile_spec(new / "trained/td3/spec.yaml").spec["env"]["id"] == f"{new / 'env.py'}:Steer"
    )


def test_no_output_replaces_an_input(home, tmp_path):
    run, spec = home / "runs/a", home / "job.yaml"
    (tmp_path / "link.py").symlink_to(home / "job.py")
    os.link(home / "wages.py", tmp_path / "hard.py")
    (home / "job.py").write_text(ENV + "raise SystemExit('it must not run')")
    code = [home / x for x in ("job.py", "wages.py", "lib/bonus.py", "lib/extra.py", "table.csv")]
    code += [tmp_path / "link.py", tmp_path / "hard.py", run / ".." / ".." / "job.py"]
    records = [run / x for x in ("spec.yaml", "metrics.csv", "last.safetensors", BEST)]
    for given, needed in (
        *((x, code + records) for x in (run, run / BEST, home / "runs")),
        (spec, [*code, spec]),
    ):
        for output in needed:
            with pytest.raises(rlgraph.UsageError, match="another name"):
                protect_inputs(output, given)
    (home / "exported.py").touch()
    for output in (home / "exported.py", home / "new.py", run / "diagram.mmd"):
        protect_inputs(output, run, spec)


def test_the_files_of_a_released_run_are_protected(tmp_path):
    project = shutil.copytree(FIXTURES / "format1", tmp_path / "project")
    for name in ("env.py", "config.py"):
        with pytest.raises(rlgraph.UsageError, match="is needed by"):
            protect_inputs(project / name, project / "trained/td3")
