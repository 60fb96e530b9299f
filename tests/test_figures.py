"""Figures for print and their numbers, from run folders that are written by hand."""

import csv
import io
import re
import subprocess
import sys
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pytest
from PIL import Image, ImageColor
from scipy import stats

from rlgraph.errors import UsageError
from rlgraph.spec.document import dump
from rlgraph.views.curves import save_curves, ticks
from rlgraph.views.panels import band
from rlgraph.views.plot import Plot
from rlgraph.views.style import PALETTE
from rlgraph.views.text import csv_text, from_cell

LABELS = ["=1+1", r"_$\alpha$ <b>", "a third variant, whose name is wider than a column of a paper"]


def write_run(folder, columns, gamma=0.9, seed=0):
    folder.mkdir(parents=True, exist_ok=True)
    spec = {"env": {"id": "E"}, "algorithm": {"type": "ppo", "gamma": gamma}}
    (folder / "spec.yaml").write_text(dump(spec | {"train": {"seed": seed}}))
    steps = range(100, 100 * len(columns["return"]) + 1, 100)
    rows = zip(steps, *columns.values(), strict=True)
    (folder / "metrics.csv").write_text(csv_text([["step", *columns], *rows]))
    return folder


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Three settings by four seeds. A seed's return is 10·setting + seed² + row."""
    home = tmp_path_factory.mktemp("study")
    for setting, seed in np.ndindex(3, 4):
        columns = {"return": 10 * setting + seed**2 + np.arange(5), "approx_kl": [0.1] * 5}
        write_run(home / str(setting) / str(seed), columns, setting / 10, seed)
    return home


def numbers(plot):
    return list(csv.DictReader(io.StringIO(plot.render("csv").decode())))


@pytest.mark.parametrize("count", [2, 3, 5, 10, 30])
def test_bands_against_scipy(count):
    rng = np.random.default_rng(count)
    values = rng.normal(size=(count, 3))
    _, middle, low, high, _ = band([(np.arange(3), x) for x in values])
    np.testing.assert_allclose(middle, stats.trim_mean(values, 0.25))
    theirs = stats.bootstrap(
        [values], lambda x, axis: stats.trim_mean(x, 0.25, axis), method="percentile", rng=rng
    )
    np.testing.assert_allclose([low, high], theirs.confidence_interval, atol=0.08)


def test_the_csv_file_holds_what_is_drawn(study):
    plot = Plot([study], y="return", labels=LABELS, smooth=3)
    rows, (axes,) = numbers(plot), plot.figure().axes
    assert [x["setting"] for x in rows[::5]] == ["'=1+1", *LABELS[1:]]
    assert {(x["column"], x["seeds"]) for x in rows} == {("return", "4")}
    table = np.array([[float(x[k]) for k in ("step", "value", "low", "high")] for x in rows])
    np.testing.assert_allclose(table[:5, 1], 2.5 + np.array([0.5, 1, 2, 3, 3.5]))
    for part, line, area in zip(np.split(table, 3), axes.lines, axes.collections, strict=True):
        np.testing.assert_array_equal(line.get_xydata(), part[:, :2])
        corners = {*map(tuple, part[:, [0, 2]]), *map(tuple, part[:, [0, 3]])}
        assert set(map(tuple, area.get_paths()[0].vertices)) == corners


@pytest.mark.parametrize(
    ("window", "expected"), [(1, [0, 8, 4, 0]), (2, [0, 4, 6, 2]), (10**9, [3, 3, 3, 3])]
)
def test_smoothing_passes_over_blanks(tmp_path, window, expected):
    write_run(tmp_path, {"return": [0, None, 8, 4, None, 0]})
    rows = numbers(Plot([tmp_path], smooth=window))
    assert [(x["step"], float(x["value"]), x["low"]) for x in rows] == [
        (step, value, "")
        for step, value in zip(["100", "300", "400", "600"], expected, strict=True)
    ]


@pytest.mark.parametrize("text", ["=1", "-x", "+1+1", "@a", "'=1", "'a", "-1e-3", "a=1"])
def test_text_comes_back_from_a_cell_and_is_no_formula(text):
    ((cell,),) = csv.reader([csv_text([[text]])])
    assert from_cell(cell) == text
    assert cell == "-1e-3" or cell[0] not in "=+-@"


def test_a_one_column_figure_has_its_size_and_all_of_its_text(study):
    with matplotlib.rc_context({"savefig.bbox": "tight", "pdf.fonttype": 3}):
        before = dict(matplotlib.rcParams)
        plot = Plot([study], labels=LABELS, size="3.3x2.2")
        pdf, svg, png = map(plot.render, ("pdf", "svg", "png"))
        assert dict(matplotlib.rcParams) == before
    box = re.search(rb"/MediaBox \[ 0 0 (\S+) (\S+)", pdf).groups()
    assert list(map(float, box)) == pytest.approx([3.3 * 72, 2.2 * 72])
    assert b"/FontFile2" in pdf and b"/Type3" not in pdf
    texts = [x.text for x in ElementTree.fromstring(svg).iterfind(".//{*}text")]
    assert all(label in " ".join(texts) for label in LABELS)
    pixels = np.array(Image.open(io.BytesIO(png)).convert("L"))
    assert pixels.shape == (660, 990)
    assert pixels[[0, -1]].min() == pixels[:, [0, -1]].min() == 255  # Nothing is cut off.
    figure = plot.figure()
    (axes,), (legend,) = figure.axes, figure.legends
    assert axes.get_ylabel() == "return" and not legend.get_window_extent().overlaps(axes.bbox)


def test_labels_follow_the_paths(study):
    rows = numbers(Plot([study / "2" / "1", study / "0", study / "2" / "3"], labels=[*"bab"]))
    first = {x["setting"]: x for x in rows if (x["column"], x["step"]) == ("return", "100")}
    assert [(k, x["value"], x["seeds"]) for k, x in first.items()] == [
        ("b", "25", "2"),
        ("a", "2.5", "4"),
    ]
    with pytest.raises(UsageError, match="two different settings"):
        Plot([study], labels=[*"aab"])


def test_diagnostics_come_after_the_scores_and_losses(tmp_path):
    names = ["grad_norm", "q_mean", "q_loss", "info.cost", "return"]
    write_run(tmp_path / "a", {"learning_rate": [1e-9, 1e-9]} | dict.fromkeys(names, (1, 2)))
    write_run(tmp_path / "b", {"learning_rate": [2e-9, 1e-9], "return": [1, 2]})
    assert list(Plot([tmp_path / "a"]).panels) == names[::-1]
    assert list(Plot([tmp_path / "b"]).panels) == ["return", "learning_rate"]


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"y": ["return", "aprox_kl"]}, "Did you mean approx_kl.*are: return, approx_kl"),
        ({"labels": ["a", "b"]}, "so 3 and not 2.*gamma=0; .*gamma=0.1"),
        ({"labels": "one for the folder"}, "so 3 and not 1"),
        ({"size": "800x600"}, "inches"),
        ({"size": "3.3"}, "inches"),
        ({"size": (float("nan"), 2)}, "inches"),
        ({"size": (1, 1), "y": ["return", "approx_kl"]}, "no room"),
        ({"smooth": 0}, "at least 1"),
        ({"seed": 1}, "one run's episode"),
    ],
)
def test_bad_options_are_refused(study, options, problem):
    with pytest.raises(UsageError, match=problem):
        Plot([study], **options).figure()


def test_a_run_draws_its_curves_without_matplotlib(tmp_path):
    write_run(tmp_path, {"return": range(50), "eval_return": range(50, 0, -1)})
    program = (
        "import sys, pathlib; from rlgraph.views.curves import save_curves\n"
        "folder = pathlib.Path(sys.argv[1]); save_curves(folder, folder / 'a.png')\n"
        "assert 'matplotlib' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program, tmp_path], check=True)
    pixels = np.array(Image.open(tmp_path / "a.png"), int)[80:]  # below the key
    for colour, slope in zip(PALETTE, (-1, 1), strict=False):  # Rows count downwards.
        rows, columns = np.nonzero(abs(pixels - ImageColor.getrgb(colour)).sum(2) < 40)
        assert np.corrcoef(rows, columns)[0, 1] == pytest.approx(slope, abs=0.01)


@pytest.mark.parametrize("values", [[0, 0], [-3, -3], [1, 1 + 1e-15], [-1e308, 1e308], [0, 5e-324]])
def test_any_finite_values_can_be_drawn(tmp_path, values):
    save_curves(write_run(tmp_path, {"return": values}), tmp_path / "a.png")
    assert Image.open(tmp_path / "a.png").size == (800, 310)


def test_ticks_are_round():
    assert ticks(-13, 520) == [0, 100, 200, 300, 400, 500]
    assert ticks(-0.1, 2.1, least=1) == [0, 1, 2]
