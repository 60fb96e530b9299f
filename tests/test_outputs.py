"""No command writes over a file that it was given, or that its run depends on."""

import pytest
from typer.testing import CliRunner

import rlgraph
from rlgraph.cli import app
from rlgraph.errors import UsageError

ENV = """
import numpy as np
from gymnasium.envs.classic_control import CartPoleEnv

class Walk(CartPoleEnv):
    def __init__(self, files, render_mode=None):
        super().__init__(render_mode=render_mode)

    def render(self):
        return np.zeros((4, 4, 3), np.uint8)
"""
SPEC = """
env: {id: walk.py:Walk, kwargs: {files: [map.png, sprite.gif, notes.md]}, time_limit: 5}
algorithm: a2c
train: {steps: 40}
evaluate: false
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    # The name holds an ideographic space, which must also survive in the run's spec.yaml.
    folder = tmp_path_factory.mktemp("outputs") / "my\u3000\u3000project"
    folder.mkdir()
    data = dict.fromkeys(["map.png", "other.png", "sprite.gif", "notes.md"], "mine")
    for name, text in {"walk.py": ENV, "spec.txt": SPEC, **data}.items():
        (folder / name).write_text(text)
    rlgraph.train(folder / "spec.txt", folder.parent / "run")
    return folder


def command(line):
    return CliRunner().invoke(app, line.split(), catch_exceptions=False)


@pytest.mark.parametrize(
    "line",
    [
        "export ../run -o walk.py",
        "export ../run/last.safetensors -o walk.py",
        "export ../run --format c -o ../run/spec.yaml",
        "export ../run --format c -o ../run/metrics.csv",
        "plot ../run -o map.png",
        "plot ../run --set env.kwargs.files=other.png -o other.png",
        "play ../run -o sprite.gif",
        "diagram spec.txt -o spec.txt",
        "diagram spec.txt -o notes.md",
        "diagram spec.txt -o map.png",
    ],
)
def test_an_input_is_never_the_output(line, project, monkeypatch):
    monkeypatch.chdir(project)
    output = project / line.split()[-1]
    before = output.read_bytes()
    with pytest.raises(UsageError, match="choose another name"):
        command(line)
    assert output.read_bytes() == before


def test_an_earlier_output_is_replaced(project, monkeypatch):
    monkeypatch.chdir(project)
    (project / "policy.py").write_text("old")
    command("export ../run -o policy.py")
    assert "def " in (project / "policy.py").read_text(encoding="utf-8")
