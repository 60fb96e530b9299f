import shutil
from html.parser import HTMLParser
from xml.etree import ElementTree

import gymnasium
import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

import rlgraph
from rlgraph.cli import app
from rlgraph.errors import UsageError
from rlgraph.spec.document import dump
from rlgraph.views.curves import save_curves
from rlgraph.views.episode import Episode
from rlgraph.views.figures import sheet
from rlgraph.views.learning import curve_sections
from rlgraph.views.panels import band
from rlgraph.views.plot import Plot
from rlgraph.views.runs import MAX_POINTS, SavedRun, find_runs
from rlgraph.views.settings import grouped
from rlgraph.views.text import env_name
from rlgraph.views.traces import traces

NAME = "<script>$x^$</script>"
HEADER = "step,episodes,updates,return,length,reward_per_step,eval_return,q_loss\n"


def saved(folder, metrics=HEADER, seed=0, **algorithm):
    folder.mkdir(parents=True, exist_ok=True)
    spec = {"env": {"id": "E"}, "algorithm": {"type": "dqn", **algorithm}, "train": {"seed": seed}}
    (folder / "spec.yaml").write_text(dump(spec))
    (folder / "metrics.csv").write_text(metrics)
    return SavedRun(folder)


def panels(section):
    return {axes.get_title("left"): axes for axes in sheet(section).axes}


def curves(folder):
    """Of a folder with no checkpoint, and so no episode."""
    return {axes.get_title("left"): axes for axes in Plot([folder]).figure().axes}


def plot(*arguments):
    return CliRunner().invoke(app, ["plot", *map(str, arguments)], catch_exceptions=False)


@pytest.fixture(scope="module")
def plant(tmp_path_factory):
    """dx/dt = −x + u, with a target that steps from 1 to 3."""
    kwargs = {"A": -1, "B": 1, "C": 1, "sample_time": 0.1, "horizon": 20}
    spec = {
        "env": {"id": "rlgraph/StateSpace-v0", "kwargs": kwargs | {"target": {"steps": [1, 3]}}},
        "preprocess": {NAME: {"input": "obs", "layers": [{"scale": 0.5}]}},
        "network": {"hidden": [4]},
        "algorithm": "a2c",
        "train": {"steps": 400, "log_every": 200, "log_info": ["error"]},
        "evaluate": {"episodes": 1},
    }
    return rlgraph.train(spec, tmp_path_factory.mktemp("plot") / "a&<i>")


@pytest.mark.parametrize(
    ("rows", "shown"),
    [
        ("", []),
        ("1000,5,0,20,20,1,,\n", ["return", "length"]),
        ("1000,0,9,,,0.5,,2\n2000,0,19,,,0.6,,1\n", ["reward_per_step", "q_loss"]),
        (
            "1000,5,9,20,20,1,30,inf\n2000,9,19,25,25,1,,1e300\n3000,1",
            ["return", "length", "q_loss"],
        ),
    ],
    ids=["no rows", "one row", "continuing", "overflow and a torn row"],
)
def test_curves_show_the_columns_that_have_values(tmp_path, rows, shown):
    run = saved(tmp_path, HEADER + rows)
    assert list(curves(run.folder)) == shown
    save_curves(tmp_path, tmp_path / "curves.png.partial")
    with Image.open(tmp_path / "curves.png.partial") as image:
        assert image.format == "PNG"


def test_a_long_file_is_averaged_down(tmp_path):
    rows = "".join(f"{i},{3 * i + 50 * (-1) ** i}\n" for i in range(40_000))
    steps, values = saved(tmp_path, "step,return\n" + rows).curves["return"]
    assert len(steps) == MAX_POINTS
    np.testing.assert_allclose(values, 3 * steps, atol=1)


def test_a_band_covers_the_seeds_that_got_there():
    seeds = [([0, 10], [0, 10]), ([0, 5, 10, 15], [1, 1, 1, 1]), ([0, 10], [8, 4])]
    steps, middle, low, high, counts = band(seeds)
    assert (list(steps), list(counts)) == ([0, 5, 10, 15], [3, 3, 3, 1])
    expected = [[3, 4, 5, 1], [0, 1, 1, np.nan], [8, 6, 10, np.nan]]
    np.testing.assert_allclose([middle, low, high], expected)


def test_runs_are_grouped_by_all_but_their_seed(tmp_path):
    for gamma in (0.9, 0.99):
        for seed in range(2):
            rows = f"step,return\n1,{seed}\n2,{gamma + seed}\n"
            saved(tmp_path / str(gamma) / str(seed), rows, seed, gamma=gamma, tau=1)
    groups = grouped(find_runs([tmp_path, tmp_path / "0.9"]))
    sizes = {label: len(runs) for label, runs in groups.items()}
    assert sizes == {"algorithm.gamma=0.9": 2, "algorithm.gamma=0.99": 2}
    axes = curves(tmp_path)["return"]
    np.testing.assert_allclose([x.get_ydata() for x in axes.lines], [[0.5, 1.4], [0.5, 1.49]])
    assert len(axes.collections) == 2


def test_runs_that_differ_in_many_keys_go_by_their_names(tmp_path):
    ours, theirs = dict.fromkeys("abcde", 1), dict.fromkeys("abcde", 2)
    runs = [saved(tmp_path / "tuned" / str(seed), seed=seed, **ours) for seed in range(2)]
    runs += [saved(tmp_path / f"plain{seed}", seed=seed, **theirs) for seed in range(2)]
    runs.append(saved(tmp_path / "other", type="ppo"))
    assert list(grouped(runs)) == ["tuned: dqn on E", "plain0: dqn on E", "other: ppo on E"]


def test_runs_of_one_file_are_one_setting_at_any_depth(tmp_path):
    ids = {"a": "../env.py:E", "deep/b": "../../env.py:E", "deep/c": "../env.py:E"}
    for folder, id in ids.items():
        (saved(tmp_path / folder).folder / "spec.yaml").write_text(dump({"env": {"id": id}}))
    assert [len(runs) for runs in grouped(find_runs([tmp_path])).values()] == [2, 1]


@pytest.mark.parametrize(
    ("folder", "name"),
    [("", "ns/E-v0"), ("", "pkg:ns/E-v0"), ("/a/b/", "pkg.mod:E"), ("C:\\a\\", "env.py:E")],
)
def test_an_environment_is_named_without_its_folder(folder, name):
    assert env_name(folder + name) == name


def test_curves_show_how_episodes_end(tmp_path):
    rows = (
        "step,episodes,return,length,terminated,success_rate,eval_length,eval_episodes,"
        "eval_terminated,eval_success_rate\n"
        "10,4,-9,2,3,0.25,,,,\n20,4,,,0,,,,,\n30,14,-5,3,1,0.5,7,20,5,0.75\n"
    )
    shown = curves(saved(tmp_path, rows).folder)
    lines = {name: [list(x.get_ydata()) for x in axes.lines] for name, axes in shown.items()}
    assert lines == {
        "return": [[-9, -5]],
        "success_rate": [[0.25, 0.5], [0.75]],
        "length": [[2, 3], [7]],
        "terminated": [[0.75, 0.1], [0.25]],
    }


class Board(gymnasium.Env):
    """Cell i alternates between i % 3 and i % 3 + 1, so each row has another range."""

    observation_space = gymnasium.spaces.MultiDiscrete([4] * 9)
    action_space = gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        self.time = 0
        return np.arange(9) % 3, {}

    def step(self, action):
        self.time += 1
        return np.arange(9) % 3 + self.time % 2, 0.0, self.time == 4, False, {}


def test_a_category_has_one_colour_in_a_heat_map_and_its_key(tmp_path):
    spec = {"env": f"{__file__}:Board", "algorithm": "a2c", "train": {"steps": 40}}
    run = rlgraph.train(spec | {"evaluate": False}, tmp_path / "run")
    (image,) = panels(traces(Episode(run)))["obs, by index"].images
    labels = [int(text.get_text()) for text in image.colorbar.ax.get_yticklabels()]
    key = dict(zip(map(image.to_rgba, image.colorbar.get_ticks()), labels, strict=True))
    read = [[key[tuple(colour)] for colour in row] for row in image.to_rgba(image.get_array())]
    assert read == [[i % 3 + time % 2 for time in range(4)] for i in range(9)]


def test_a_plant_shows_its_response_against_the_target(plant):
    shown = panels(traces(Episode(plant)))
    assert {"obs[0]", "obs[1]", "action", "reward", "info.error"} < shown.keys()
    x, expected = 0.0, []
    for u in shown["action"].lines[0].get_ydata():
        expected.append(x := u + (x - u) * np.exp(-0.1))
    np.testing.assert_allclose(shown["response"].lines[0].get_ydata(), expected, atol=1e-6)
    assert list(shown["response"].patches[0].get_data().values) == [1] * 10 + [3] * 10


def test_one_run_gets_curves_and_an_episode(plant, tmp_path):
    plot(plant.folder, "-o", tmp_path / "a.svg", "--set", "env.kwargs.horizon=7")
    texts = [x.text for x in ElementTree.parse(tmp_path / "a.svg").iterfind(".//{*}text")]
    assert {"return", "critic_loss", "entropy", "info.error", "response"} < set(texts)
    assert any(text.endswith("in 7 steps") for text in texts)


def test_the_report_is_self_contained_and_keeps_names_as_text(plant, tmp_path):
    plot(plant.folder, "-o", tmp_path / "report.html")
    tags, texts, parser = [], [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, attributes))
    parser.handle_data = texts.append
    parser.feed((tmp_path / "report.html").read_text("utf-8"))
    names = [tag for tag, _ in tags]
    assert names.count("svg") == 3  # the curves, the health view and the architecture
    assert not {"script", "link", "i"} & set(names)
    links = [v for _, attributes in tags for k, v in attributes if k.endswith(("href", "src"))]
    assert all(link.startswith(("#", "data:")) for link in links)
    score = f"{plant.summary['best_score']:.5g}"
    assert {NAME, str(plant.folder), dump(plant.spec), score} < set(texts)


def test_curves_need_no_checkpoint(plant, tmp_path, caplog):
    for name in ("spec.yaml", "metrics.csv"):
        shutil.copy(plant.folder / name, tmp_path)
    plot(tmp_path)
    assert "no episode" in caplog.text
    assert (tmp_path / "overview.png").read_bytes().startswith(b"\x89PNG")


def test_bad_input_is_refused(plant, tmp_path):
    with pytest.raises(UsageError, match="no folder with a run"):
        plot(tmp_path)
    with pytest.raises(UsageError, match=r"metrics\.csv"):
        plot(plant.folder, "-o", plant.folder / "metrics.csv")
    assert (plant.folder / "metrics.csv").read_text().startswith("step,")
    with pytest.raises(UsageError, match="must end in"):
        plot(plant.folder, "-o", tmp_path / "a.txt")
    with pytest.raises(UsageError, match=r"algorithm\.gamma"):
        plot(plant.folder, "--set", "algorithm.gamma=0")
    with pytest.raises(UsageError, match="not a file of metrics"):
        plot(saved(tmp_path, "step,return\n1,high\n").folder)


def test_the_title_counts_the_runs_that_have_not_ended(tmp_path):
    runs = [saved(tmp_path / str(seed), HEADER + "10,1,1,5,5,1,,\n", seed) for seed in range(3)]
    (runs[0].folder / "summary.json").write_text('{"steps": 10}')
    title = curve_sections(grouped(runs), {})[0].title
    assert title.startswith("3 runs") and "(2 unfinished)" in title
