"""Commands in a fresh process, on a run whose layer comes from the spec's `imports`."""

import json
import subprocess
import sys

import jsonschema
import pytest
import yaml

import rlgraph

LAYER = """
from rlgraph import nn

print("importing")

@nn.layer
def halved(x: nn.Tensor) -> nn.Tensor:
    return x * 0.5
"""
ENV = """
import pathlib
from gymnasium.envs.classic_control import CartPoleEnv

class Traced(CartPoleEnv):
    def __init__(self, render_mode=None):
        super().__init__(render_mode=render_mode)
        pathlib.Path(__file__).with_name("made").touch()
"""
SPEC = """
imports: [mine.py]
env: {id: traced.py:Traced, time_limit: 5}
network: {hidden: [4], activation: halved}
algorithm: a2c
train: {steps: 40}
evaluate: false
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("imports")
    for name, text in {"mine.py": LAYER, "traced.py": ENV, "spec.yaml": SPEC}.items():
        (folder / name).write_text(text)
    for seed in range(2):
        rlgraph.train(folder / "spec.yaml", folder / f"run{seed}", {"train.seed": seed})
    return folder


def command(*arguments):
    done = subprocess.run([sys.executable, "-m", "rlgraph", *arguments], capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode()


def test_export_imports_the_layer_and_makes_no_environment(project):
    (project / "made").unlink()
    output = project / "policy.c"
    assert command("export", project / "run0", "-o", output).strip() == str(output)
    assert not (project / "made").exists()


def test_a_report_of_several_runs_draws_the_layer(project):
    command("plot", project, "-o", project / "report.html")
    assert "halved [4]" in (project / "report.html").read_text(encoding="utf-8")


def test_play_and_diagram_import_the_layer(project):
    assert "in 5 steps" in command("play", project / "run0", "-o", project / "a.gif")
    assert "halved" in command("diagram", project / "spec.yaml")


def test_the_schema_of_a_spec_knows_its_imports(project):
    spec = yaml.safe_load(SPEC)
    jsonschema.validate(spec, json.loads(command("schema", project / "spec.yaml")))
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(spec, json.loads(command("schema")))
