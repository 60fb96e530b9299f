import itertools
import json
import os
import random
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from xml.etree import ElementTree

import pytest
from typer.testing import CliRunner

from rlgraph.cli import app
from rlgraph.compiler.experiment import compile_spec
from rlgraph.errors import UsageError
from rlgraph.examples import examples
from rlgraph.views.architecture import VIEWS
from rlgraph.views.drawing import Arrow, Box, Drawing, Role
from rlgraph.views.figures import render
from rlgraph.views.layout import Place, arrange
from rlgraph.views.mermaid import flowchart
from rlgraph.views.picture import picture
from tools import gallery
from tools.small_runs import RUNNABLE_SPECS

CHECKER = Path(__file__).parents[1] / "tools" / "mermaid"
AWKWARD = [
    *["end", "graph", "subgraph", "style", "class", "n0", "a-b", "a_b", "a b", "__a__", "*a*"],
    *['say "hi"', "it's", "x[y]", "f(x)", "{x}", "a|b", "#", "#35;", "&amp;", "a;b", "a-->b"],
    *["<", "<br>", "<script>x</script>", "%% c", "%%{init: {}}%%", "`a`", "```", "$x^$", "$$x$$"],
    *["direction LR", "fa:fa-car", "[a](b)", "back\\slash", "ünï", "速度"],
]
SPEC = {
    "env": "CartPole-v1",
    "algorithm": "a2c",
    "preprocess": {"half": {"input": "obs", "layers": [{"scale": 0.5}, {"select": [0, 2]}]}},
    "network": {
        "trunk": {"input": "half", "layers": [{"dense": {"units": 8, "dropout": 0.25}}, "relu"]},
        "actor": {"input": "trunk", "layers": [{"dense": "auto"}, {"softmax": 0.434}]},
        "critic": {"concat": ["trunk", "obs"], "layers": [{"dense": 1}]},
    },
}


def chain_of(names):
    pairs = itertools.pairwise(["obs", *names])
    blocks = {name: {"input": source, "layers": ["relu"]} for source, name in pairs}
    blocks["q"] = {"input": names[-1], "layers": [{"dense": "auto"}]}
    return compile_spec({"env": "CartPole-v1", "algorithm": "dqn", "network": blocks})


def edges(drawing):
    return sorted((x.source.title, x.target.title) for x in drawing.arrows)


def svg_texts(svg):
    return [x.text for x in ElementTree.fromstring(svg).iterfind(".//{*}text")]


def diagram(*arguments):
    return CliRunner().invoke(app, ["diagram", *map(str, arguments)], catch_exceptions=False).stdout


@pytest.fixture(scope="module")
def parse():
    if not (shutil.which("node") and (CHECKER / "node_modules").exists()):
        stop = pytest.fail if os.getenv("RLGRAPH_REQUIRE_MERMAID") else pytest.skip
        stop("needs Node, and: npm install --no-package-lock --prefix tools/mermaid")

    def run(charts):
        command = ["node", CHECKER / "parse.js"]
        return json.loads(subprocess.check_output(command, input=json.dumps(charts).encode()))

    return run


def test_network_view_shows_the_network_and_what_it_reads():
    drawing = VIEWS["network"](compile_spec(SPEC))
    assert {box.title: box.details[0] for box in drawing.boxes} == {
        "obs": "observation [4]",
        "half": "select [2], indices [0, 2]",
        "trunk[0]": "dense [8], dropout 0.25",
        "trunk": "relu [8]",
        "actor[0]": "dense [2]",
        "actor": "softmax [2], temperature 0.434",
        "critic[0]": "concat [12]",
        "critic": "dense [1]",
    }
    assert edges(drawing) == [
        ("actor[0]", "actor"),
        ("critic[0]", "critic"),
        ("half", "trunk[0]"),
        ("obs", "critic[0]"),
        ("trunk", "actor[0]"),
        ("trunk", "critic[0]"),
        ("trunk[0]", "trunk"),
    ]


def test_full_view_adds_the_preprocessors():
    network, full = (VIEWS[view](compile_spec(SPEC)) for view in ("network", "full"))
    assert edges(full) == sorted([*edges(network), ("obs", "half[0]"), ("half[0]", "half")])
    assert list(full.groups) == ["signals", "preprocess", "network"]


def test_wheelly_has_29_nodes_and_31_edges():
    lines = diagram(examples()["wheelly_td"]).splitlines()
    assert (sum(":::" in x for x in lines), sum("-->" in x for x in lines)) == (29, 31)


@pytest.mark.parametrize(
    ("algorithm", "memory"),
    [("td_ac", "traces"), ("a2c", "rollout"), ("ppo", "rollout")]
    + [(name, "replay") for name in ("dqn", "ddpg", "td3", "sac")],
)
def test_system_view_has_the_parts_of_its_algorithm(algorithm, memory):
    env = "CartPole-v1" if algorithm == "dqn" else "Pendulum-v1"
    found = edges(VIEWS["system"](compile_spec({"env": env, "algorithm": algorithm})))
    loop = [("network", "actor"), ("actor", "environment"), ("environment", memory)]
    assert {*loop, (memory, "trainer"), ("trainer", "network")} <= set(found)
    assert (("target network", "trainer") in found) == (memory == "replay")


def can_make(example):
    return "lunar" not in example or find_spec("Box2D")


def test_mermaid_reads_every_view_of_every_spec_and_of_awkward_names(parse):
    rng = random.Random(0)
    noise = {"".join(rng.choices("\"'`#;:&<>[](){}|%$\\*_-=. \n\tab", k=5)) for _ in range(100)}
    experiments = {
        name: compile_spec(path) for name, path in RUNNABLE_SPECS.items() if can_make(name)
    }
    experiments |= {"awkward": chain_of(AWKWARD), "noise": chain_of(sorted(noise))}
    drawings = {f"{k} {view}": VIEWS[view](x) for k, x in experiments.items() for view in VIEWS}
    charts = {name: flowchart(drawing) for name, drawing in drawings.items()}
    found = parse(charts | {"broken": "flowchart TD\n  a --> end"})
    assert "error" in found["broken"]
    for name, drawing in drawings.items():
        labels = {f"n{i}": [box.title, *box.details] for i, box in enumerate(drawing.boxes)}
        assert found[name] == {"labels": labels, "edges": len(drawing.arrows)}, name
    titles = [title for title, _ in found["awkward network"]["labels"].values()]
    assert sorted(titles) == sorted(["obs", *AWKWARD, "q"])


def test_a_diagram_that_mermaid_would_refuse_comes_with_a_message(parse, caplog):
    charts = {}
    for name, length in (("fits", 49_000), ("long", 51_000)):
        charts[name] = flowchart(Drawing([Box("x" * length, (), Role.function)], []), name)
    found = parse(charts)
    assert ("error" in found["fits"], "error" in found["long"]) == (False, True)
    a, b = (Box(name, (), Role.function) for name in "ab")
    for count in (500, 501):
        flowchart(Drawing([a, b], [Arrow(a, b) for _ in range(count)]), f"{count}")
    assert [message.split()[0] for message in caplog.messages] == ["long", "501"]


def test_names_that_differ_in_blanks_stay_distinct():
    boxes = VIEWS["network"](chain_of(["a b", "a  b", "a\nb", "a\tb", "a b "])).boxes
    assert len({" ".join(box.title.split()) for box in boxes}) == 7


def test_svg_keeps_awkward_names_as_text():
    assert set(AWKWARD) <= set(svg_texts(render(picture(VIEWS["full"](chain_of(AWKWARD))), "svg")))


@pytest.mark.parametrize("seed", range(20))
def test_layout_overlaps_nothing_and_runs_downwards(seed):
    rng = random.Random(seed)
    boxes = [Box("x" * rng.randint(1, 20), (), Role.function, f"g{i // 6}") for i in range(15)]
    arrows = [Arrow(*rng.sample(boxes, 2), rng.choice(["", "label"])) for _ in range(20)]
    layout = arrange(
        Drawing(boxes, arrows), lambda x: Place(6 * len(x if isinstance(x, str) else x.title), 20)
    )
    for a, b in itertools.combinations(layout.places.values(), 2):
        apart = abs(a.x - b.x) > (a.width + b.width) / 2
        assert apart or abs(a.y - b.y) > (a.height + b.height) / 2
    for route in layout.routes.values():
        assert all(layout.places[a].y < layout.places[b].y for a, b in itertools.pairwise(route))
    for a, b in itertools.combinations(boxes, 2):
        assert a.group == b.group or layout.places[a].y < layout.places[b].y


def test_the_suffix_picks_the_format(tmp_path):
    one, two = examples()["cartpole_dqn"], examples()["pendulum_ddpg"]
    for name in ("a.mmd", "a.svg"):
        diagram(one, "--view", "system", "-o", tmp_path / name)
    assert (tmp_path / "a.mmd").read_text("utf-8") == diagram(one, "--view", "system")
    assert "target network" in svg_texts((tmp_path / "a.svg").read_bytes())
    diagram(one, two, "-o", tmp_path / "both.md")
    diagram(one, two, "-o", tmp_path / "folder")
    for spec in (one, two):
        assert f"```mermaid\n{diagram(spec)}```" in (tmp_path / "both.md").read_text("utf-8")
        assert (tmp_path / "folder" / f"{spec.stem}.mmd").read_text("utf-8") == diagram(spec)
    for specs, name, message in [([one, two], "b.svg", "several"), ([one], "b.yaml", "must end")]:
        with pytest.raises(UsageError, match=message):
            diagram(*specs, "-o", tmp_path / name)
        assert not (tmp_path / name).exists()


def test_the_command_imports_no_compiler_and_no_plotting():
    command = ["-X", "importtime", "-m", "rlgraph", "diagram", examples()["cartpole_dqn"]]
    done = subprocess.run([sys.executable, *command], capture_output=True, text=True, check=True)
    assert done.stdout.startswith("flowchart")
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert imported & {"numpy", "numba", "matplotlib"} == {"numpy"}


def test_the_gallery_is_up_to_date():
    fresh = gallery.PAGE.read_text(encoding="utf-8") == gallery.page()
    assert fresh, "run: python -m tools.gallery"
