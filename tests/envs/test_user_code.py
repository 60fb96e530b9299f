"""Importing a user's files: each folder keeps its own modules, and edits are noticed."""

import importlib
import os
import pickle
import random
import sys

import gymnasium
import numpy as np
import pytest

from rlgraph.user_code import import_file, import_reference, loaded_sources, sources


@pytest.fixture(autouse=True)
def clean_imports(monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    for name, module in list(sys.modules.items()):
        if str(tmp_path) in str(getattr(module, "__spec__", "")):
            del sys.modules[name]


def project(folder, **files):
    for name, text in files.items():
        path = folder / f"{name.replace('_in_', '/')}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return folder / "world.py"


@pytest.mark.parametrize("package", [{}, {"parts_in___init__": ""}], ids=["namespace", "package"])
def test_folders_keep_their_modules_apart_even_for_late_imports(tmp_path, package):
    world = (
        "import tuning\n"
        "def late():\n"
        "    import extra\n"
        "    from parts.wheel import SIZE\n"
        "    return tuning.N, extra.N, SIZE\n"
    )
    wheel = "from .hub import N as SIZE"
    a, b = (
        import_file(project(tmp_path / n, world=world, parts_in_wheel=wheel, **package, **numbers))
        for n in "12"
        for numbers in [dict.fromkeys(["tuning", "extra", "parts_in_hub"], f"N = {n}")]
    )
    assert [x.late() for x in (a, b, a, b)] == [(1, 1, 1), (2, 2, 2)] * 2
    assert import_file(tmp_path / "1" / "world.py") is a


def test_an_edit_is_noticed_though_size_and_time_stay(tmp_path):
    file = project(tmp_path, world="from tuning import N", tuning="N = 1", other="")
    first, other = import_file(file), import_file(tmp_path / "other.py")
    assert import_file(file) is first
    before = (tmp_path / "tuning.py").stat()
    project(tmp_path, tuning="N = 2")
    os.utime(tmp_path / "tuning.py", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert import_file(file).N == 2
    assert import_file(tmp_path / "other.py") is other


def test_a_file_runs_once_however_it_is_named(tmp_path, monkeypatch):
    file = project(tmp_path, world="class Thing: pass", user="import world")
    monkeypatch.chdir(tmp_path)
    module = import_reference("world")
    assert module is import_reference(f"{file}:Thing") is import_reference("user.py").world
    assert type(pickle.loads(pickle.dumps(module.Thing()))) is module.Thing


def test_the_programs_own_modules_are_reused_and_never_replaced(tmp_path):
    mine, other = (project(tmp_path / x, world="import tuning", tuning=f"N = {x}") for x in "12")
    sys.path.insert(0, str(mine.parent))
    tuning = importlib.import_module("tuning")
    tuning.N = 5
    assert import_file(other).tuning.N == 2
    assert importlib.import_module("tuning") is tuning
    assert import_file(mine).tuning.N == 5


def test_a_file_does_not_hide_an_installed_module(tmp_path):
    file = project(tmp_path, world="import colorsys, yaml", colorsys="1 / 0", yaml="N = 3")
    assert import_file(file).yaml.safe_load("1") == 1
    assert import_file(tmp_path / "yaml.py").N == 3
    assert sys.modules["yaml"].safe_load


@pytest.mark.filterwarnings("ignore:.*Overriding")
def test_two_folders_may_register_one_id(tmp_path):
    world = "import gymnasium\ngymnasium.register('Shared-v0', 'maker:make', max_episode_steps={})"
    maker = "import gymnasium\nclass make(gymnasium.Env): N = {}"
    files = [project(tmp_path / n, world=world.format(n), maker=maker.format(n)) for n in "12"]
    for n in (1, 2, 1, 2):
        import_file(files[n - 1])
        env = gymnasium.make("Shared-v0", disable_env_checker=True)
        assert (env.unwrapped.N, env.spec.max_episode_steps) == (n, n)
    del gymnasium.registry["Shared-v0"]


def test_a_file_that_failed_runs_again(tmp_path):
    file = project(tmp_path, world="import overdue")
    with pytest.raises(ModuleNotFoundError):
        import_file(file)
    project(tmp_path, overdue="N = 1")
    assert import_file(file).overdue.N == 1


def test_draws_at_import_repeat_and_leave_the_callers_generators(tmp_path):
    world = "import random, numpy\nDRAWN = random.random(), numpy.random.rand()"
    np.random.seed(1), random.seed(1)
    a, b = (import_file(project(tmp_path / x, world=world)).DRAWN for x in "ab")
    assert a == b and a[0] != a[1]
    assert random.random() == random.Random(1).random()
    assert np.random.rand() == np.random.RandomState(1).rand()


def test_sources_are_what_the_file_can_import_from_beside_it(tmp_path, monkeypatch):
    world = (
        "import importlib, numpy\nimportlib.import_module('lev' + 'el')\n"
        "ENTRY = 'maze:Maze'\ndef late():\n    from parts import wheel"
    )
    parts = {"parts_in___init__": "", "parts_in_wheel": "from . import hub", "parts_in_hub": ""}
    file = project(tmp_path, world=world, maze="", level="", unused="", **parts)
    monkeypatch.chdir(tmp_path)
    expected = {"world", "maze", "__init__", "wheel", "hub"}
    assert {x.stem for x in sources(f"{file}:late")} == expected
    assert sources("world:late") == sources("world.py")
    assert sources("gymnasium.envs:x") == sources("CartPole-v1") == sources("json") == []
    import_file(file)
    assert {x.stem for x in loaded_sources("world")} == expected | {"level"}
