"""Sweeps of several specs, and what a plot makes of a sweep's folder."""

import csv
import re
import shutil
from pathlib import Path

import gymnasium
import numpy as np
import pytest

from rlgraph.errors import UsageError
from rlgraph.spec.document import dump
from rlgraph.sweeps.run import sweep
from rlgraph.sweeps.settings import grid_options, parse_axes, search_options
from rlgraph.sweeps.variants import variants_of
from rlgraph.views.plot import Plot

ODD = "=<i>$a$, b"
RELEASED = Path(__file__).parent / "fixtures" / "format1" / "trained" / "sweep"


class Wage(gymnasium.Env):
    """An episode is one step, and pays rate times hours."""

    observation_space = gymnasium.spaces.Box(-1, 1, (1,))
    action_space = gymnasium.spaces.Discrete(2)

    def __init__(self, rate, hours=1):
        self.pay = float(rate * hours)

    def reset(self, *, seed=None, options=None):
        return np.zeros(1, "f"), {}

    def step(self, action):
        return np.zeros(1, "f"), self.pay, True, False, {}


def paying(rate):
    env = {"id": f"{__file__}:Wage", "kwargs": {"rate": rate}, "copies": 1}
    return {"env": env, "algorithm": "a2c", "train": {"steps": 20}, "evaluate": {"episodes": 1}}


def run(out):
    variants, grid = {"low": paying(1), ODD: paying(5)}, {"env.kwargs.hours": [2, 3]}
    return sweep(variants, grid, seeds=2, jobs=1, checkpoint="last", out=out)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    return run(tmp_path_factory.mktemp("variants"))


def test_variants_are_crossed_with_the_grid(results):
    with Path(results, "results.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert [(x["spec"], x["env.kwargs.hours"], float(x["iqm"])) for x in rows] == [
        (f"'{ODD}", "3", 15),
        (f"'{ODD}", "2", 10),
        ("low", "3", 3),
        ("low", "2", 2),
    ]
    assert rows[0]["checkpoint"] == "last" and "last checkpoint" in str(results)
    assert not list(results.folder.glob("*/curves.png"))


def test_the_same_variants_continue_and_others_are_refused(results):
    written = {x: x.stat().st_mtime_ns for x in results.folder.glob("*/last.safetensors")}
    assert str(run(results.folder)) == str(results)
    assert len(written) == 8 and all(x.stat().st_mtime_ns == at for x, at in written.items())
    with pytest.raises(UsageError, match="a different sweep"):
        sweep({"low": paying(1), ODD: paying(6)}, seeds=1, out=results.folder)


def test_a_plot_names_the_variants_and_its_report_ranks_them(results):
    plot = Plot([results], y="return")
    values = {x.setting: x.values[-1] for x in plot.panels["return"]}
    assert values[f"{ODD}, env.kwargs.hours=2"] == 10 and values["low, env.kwargs.hours=3"] == 3
    page = plot.render("html").decode()
    best = re.findall("<td[^>]*>(.*?)</td>", page)[:6]
    assert best == ["1", "=&lt;i&gt;$a$, b", "3", "15", "15 to 15", "0 of 2"]
    assert "last checkpoint" in page and "<i>" not in page


def test_the_report_ranks_a_released_sweep(tmp_path):
    folder = shutil.copytree(RELEASED, tmp_path / "sweep")
    with (folder / "results.csv").open(newline="") as file:
        best = next(csv.DictReader(file))
    page = Plot([folder], y="return").render("html").decode()
    assert f"<td>{float(best['iqm']):.5g}</td>" in page.partition("Curves")[0]


def test_files_are_named_by_as_much_as_tells_them_apart():
    assert list(variants_of(["x/a.yaml", "y/b.yaml"])) == ["a", "b"]
    assert list(variants_of(["x/a.yaml", "y/a.yaml"])) == ["x/a", "y/a"]


def test_python_values_mean_what_typed_ones_do():
    values = [1e-5, "1e-5", "a, b", [8, 8], {"k": None}, True, "on", -float("inf")]
    ranges = search_options({"b": (1e-5, np.float64(1), "log"), "c": [1, 4]})
    grid, spans = parse_axes(grid_options({"a": values}), ranges, ())
    assert [x.plain() for x in grid["a"]] == values
    assert [(x.low, x.high, x.log, x.whole) for x in spans.values()] == [
        (1e-5, 1, True, False),
        (1, 4, False, True),
    ]


@pytest.mark.parametrize(
    ("specs", "grid", "problem"),
    [
        (["a.yaml", "./a.yaml"], {}, "give each once"),
        ([paying(1), paying(2)], {}, "need names"),
        ([], {}, "a sweep takes"),
        ({"a": 1}, {}, "names no spec"),
        ({"a": "a.yaml", "b": paying(1)}, {}, "spec=a and spec=b give the same spec"),
        ({"a": "a.yaml", "b": paying(1) | {"algorithm": "nothing"}}, {}, "with spec=b"),
        ("a.yaml", {"spec": [1, 2]}, "give the sweep several"),
        ("a.yaml", {"algorithm.gamma": 0.9}, "a list of values"),
    ],
)
def test_refused_before_anything_runs(tmp_path, monkeypatch, specs, grid, problem):
    monkeypatch.chdir(tmp_path)
    Path("a.yaml").write_text(dump(paying(1)))
    with pytest.raises(UsageError, match=problem):
        sweep(specs, grid, seeds=1)
    assert not Path("runs").exists()
