"""The docs are run as a reader would run them."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import rlgraph
from rlgraph.compiler.experiment import compile_spec
from rlgraph.examples import summary_of
from rlgraph.spec import document
from rlgraph.views.mermaid import diagram
from tools import reference
from tools.small_runs import RUNNABLE_SPECS

ROOT = Path(__file__).parents[1]
README = ROOT / "README.md"
EXTENDING = ROOT / "docs" / "extending.md"
CONTROL = ROOT / "docs" / "tutorial-control.md"  # test_control_tutorial.py runs it, shortened.
PAGES = [README, *sorted(ROOT.glob("docs/*.md"))]
WALKTHROUGHS = [README, EXTENDING, *sorted(set(ROOT.glob("docs/tutorial-*.md")) - {CONTROL})]


def fenced(page, language=r"\w*"):
    blocks = re.findall(r"^```(\w*)\n(.*?)^```$", page.read_text(encoding="utf-8"), re.M | re.S)
    return [(kind, text) for kind, text in blocks if re.fullmatch(language, kind)]


def named(path):
    return path.name


@pytest.mark.parametrize("page", WALKTHROUGHS, ids=named)
def test_walkthroughs_run(page, tmp_path):
    """A block that starts with a file's name is that file, and `rlgraph` lines are run in order."""
    ran = 0
    shutil.copytree(ROOT / "specs", tmp_path / "specs")
    for kind, text in fenced(page):
        if name := re.match(r"# (\S+\.(?:yaml|py))\n", text):
            (tmp_path / name[1]).write_text(text, encoding="utf-8")
        elif kind == "sh":
            for line in text.replace("\\\n", " ").splitlines():
                for command in re.findall(r"(?:^|&& )(rlgraph .*?)(?= &&|$)", line):
                    words = [sys.executable, "-m", *shlex.split(command, comments=True)]
                    done = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True)
                    assert done.returncode == 0, f"{command}\n{done.stderr}"
                    ran += 1
        elif kind == "python" and "rlgraph.load" in text:
            subprocess.run([sys.executable, "-c", text], cwd=tmp_path, check=True)
    assert ran >= 2


def test_every_whole_spec_in_the_docs_is_valid():
    checked = 0
    for page in PAGES:
        for _, text in fenced(page, "yaml"):
            spec = document.parse(text, page.name).plain()
            if {"env", "algorithm"} <= set(spec) and not re.search(r"\.py|imports:", text):
                compile_spec(spec)
                checked += 1
    assert checked >= 4


def test_the_readme_shows_the_diagram_of_its_spec():
    (_, spec), (_, shown) = fenced(README, "yaml")[0], fenced(README, "mermaid")[0]
    assert shown == diagram(compile_spec(document.parse(spec, "README").plain()))


def test_the_spec_reference_is_current():
    stale = "run: python -m tools.reference"
    assert reference.PAGE.read_text(encoding="utf-8") == reference.page(), stale


def test_links_lead_somewhere():
    links = [
        page.parent / target
        for page in PAGES
        for target in re.findall(r"\]\((?!https?:)([^)#\s]+)", page.read_text(encoding="utf-8"))
    ]
    assert [link for link in links if not link.exists()] == []
    assert set(PAGES[1:]) <= {link for link in links if link.parent.parent == ROOT}


@pytest.mark.parametrize(
    ("algorithm", "steps"),
    [({"type": "awr"}, 60_000), ({"type": "munchausen_dqn"}, 30_000), ({"type": "ppo"}, 40_000)],
    ids=str,
)
def test_the_extending_pages_definitions_learn(algorithm, steps, tmp_path):
    code = [text for _, text in fenced(EXTENDING, "python") if "@nn." in text]
    (tmp_path / "mine.py").write_text("\n".join(code), encoding="utf-8")
    if algorithm["type"] == "ppo":
        algorithm = algorithm | {"optimizer": {"momentum": 0.8}, "learning_rate": 0.01}
    spec = {"imports": [tmp_path / "mine.py"], "env": "CartPole-v1", "algorithm": algorithm}
    changes = {"network.activation": "swish", "train.steps": steps}
    assert rlgraph.train(spec, tmp_path / "run", changes).summary["best_score"] > 100


@pytest.mark.parametrize("path", RUNNABLE_SPECS.values(), ids=named)
def test_shipped_specs_train(path, tmp_path):
    assert path.read_text(encoding="utf-8").startswith(f"# {summary_of(path)}\n")
    experiment = compile_spec(path)
    settings, copies = experiment.spec["algorithm"], experiment.spec["env"]["copies"]
    brief = {"train.steps": 40 * copies, "evaluate": {"episodes": 1, "max_steps": 20}}
    if "learning_starts" in settings:
        early = {"learning_starts": 30 * copies, "train_freq": 5 * copies, "gradient_steps": 1}
        brief |= {f"algorithm.{key}": value for key, value in early.items()}
    elif "n_steps" in settings:
        brief["algorithm.n_steps"] = 20
        brief |= {"algorithm.sequence_length": 8} if "sequence_length" in settings else {}
    assert rlgraph.train(path, tmp_path, brief).summary["updates"] >= 2
