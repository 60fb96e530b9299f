"""The package's names, and the commands' arguments that only they have."""

import csv
import pkgutil
import subprocess
import sys
from importlib import metadata

import numpy as np
import pytest
from typer.testing import CliRunner

import rlgraph
from rlgraph.cli import app
from tests.test_env_objects import SPEC, Shift


def test_no_module_can_hide_a_function():
    modules = {module.name for module in pkgutil.iter_modules(rlgraph.__path__)}
    assert modules & set(rlgraph.__all__) == {"envs"}
    assert all(callable(getattr(rlgraph, x)) for x in set(rlgraph.__all__) - modules)
    assert set(rlgraph.__all__) <= set(dir(rlgraph))
    assert rlgraph.__version__ == metadata.version("rlgraph-agents")


def test_importing_and_reading_metrics_load_nothing_heavy():
    heavy = {"numba", "matplotlib", "IPython"}
    program = "import sys, rlgraph; rlgraph.metrics; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not heavy.intersection(loaded)


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    changes = {"a": {"train.seed": 4}, "b": {"algorithm": "dqn"}}
    return [
        rlgraph.train(SPEC, folder / name, x, env=type(name, (Shift,), {}), curves=False)
        for name, x in changes.items()
    ]


def test_metrics_are_the_files(runs):
    import pandas

    files = [pandas.read_csv(run.folder / "metrics.csv") for run in runs]
    own = pandas.DataFrame(rlgraph.metrics(runs[0]))
    pandas.testing.assert_frame_equal(own, files[0], check_dtype=False)
    both = pandas.DataFrame(rlgraph.metrics(runs))
    joined = pandas.concat(files, ignore_index=True)
    pandas.testing.assert_frame_equal(both.iloc[:, 2:], joined, check_dtype=False)
    assert both.seed.tolist() == np.repeat([4, 0], list(map(len, files))).tolist()
    assert both.setting.nunique() == 2


def test_check_gives_the_resolved_spec():
    checked = rlgraph.check(SPEC, {"env.copies": 3}, env=Shift)
    assert checked.spec["env"]["copies"] == 3
    assert str(checked).startswith("a2c on <Shift>")


@pytest.mark.parametrize(
    "options",
    [
        ["--y", "return", "length", "--label", "x y", "z"],
        ["--y=return", "--label", "x y", "--y", "length", "--label", "z"],
    ],
)
def test_plot_takes_several_values_after_one_option(runs, tmp_path, options):
    words = ["plot", *(str(run.folder) for run in runs), *options, "-o", str(tmp_path / "a.csv")]
    assert CliRunner().invoke(app, words).exit_code == 0
    with open(tmp_path / "a.csv", newline="") as file:
        cells = {cell for row in csv.reader(file) for cell in row}
    assert {"x y", "z", "return", "length"} <= cells


def test_the_diagram_command_takes_a_run(runs):
    drawn = CliRunner().invoke(app, ["diagram", str(runs[0].folder), "--view", "health"])
    assert drawn.stdout == str(rlgraph.diagram(runs[0], view="health"))
    assert "saturated" in drawn.stdout
    with pytest.raises(rlgraph.UsageError, match="give its folder"):
        rlgraph.diagram(SPEC, view="health", env=Shift)
