"""The control tutorial, with short training and searches, up to its loop on a microcontroller."""

import shlex
from contextlib import chdir

import numpy as np
import pytest
from typer.testing import CliRunner

import rlgraph
from rlgraph.cli import app
from tests.firmware import TARGETS
from tests.test_docs import CONTROL, ROOT, fenced
from tests.test_response import short_searches  # noqa: F401

# 2·exp(−8s)/((30s + 1)(5s + 1)) as partial fractions, with a PWM period of one sample.
OVEN = """
#include <math.h>
#include "oven.h"
void control_start(void);
float control_step(float target, float temperature);
void report(float value);

static float lag(float x, float time, float duty, float disturbance)
{
    const float on = duty * OVEN_SAMPLE_TIME, off = OVEN_SAMPLE_TIME - on;
    x += (1 + disturbance - x) * (1 - expf(-on / time));
    return x + (disturbance - x) * (1 - expf(-off / time));
}

int program(void)
{
    float slow = 0, fast = 0, duties[5] = {0};
    control_start();
    for (int k = 0; k < 120; k++) {
        const float temperature = 2.4f * slow - 0.4f * fast, disturbance = k < 80 ? 0 : 0.1f;
        report(temperature);
        report(duties[k % 5] = control_step(k < 50 ? 1.1f : 0.5f, temperature));
        slow = lag(slow, 30, duties[(k + 1) % 5], disturbance);
        fast = lag(fast, 5, duties[(k + 1) % 5], disturbance);
    }
    return 0;
}
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    with chdir(folder := tmp_path_factory.mktemp("tutorial")):
        for kind, text in fenced(CONTROL):
            if text.startswith(("# clone.yaml", "/* control.c")):
                (folder / text.split()[1]).write_text(text, encoding="utf-8")
            for line in text.replace("\\\n", " ").splitlines() if kind == "sh" else ():
                words = shlex.split(line)[1:]
                words += ["--set=train.steps=25_000"] * (words[:2] == ["train", "plant.yaml"])
                assert CliRunner().invoke(app, words, catch_exceptions=False).exit_code == 0, line
    return folder


def in_python(run):
    policy = rlgraph.load(run)
    with policy.experiment.environment.make() as env:
        # Without quantisation, where a rounding error could change a reading by a whole count.
        oven = env.unwrapped.at(
            target={"steps": [1.1, 0.5], "every": 50},
            disturbance={"steps": [0, 0.1], "every": 80},
            sensor_resolution=0,
        )
    (obs, info), rows = oven.reset(seed=0), []
    for _ in range(120):
        temperature = info["output"]
        obs, *_, info = oven.step(policy.act(obs))
        rows.append([temperature, info["input"]])
    return np.array(rows)


@pytest.mark.parametrize("target", ["host", "atmega2560", "cortex-m4"])
def test_the_loop_closes_in_c_as_in_python(target, folder):
    (folder / "main.c").write_text(OVEN, encoding="utf-8")
    program = TARGETS[target].build(folder, "main.c", "control.c", "oven.c")
    expected = in_python(folder / "runs" / "better")
    assert expected[[49, -1], 0] == pytest.approx([1.1, 0.5], abs=0.1)
    np.testing.assert_allclose(TARGETS[target].run(program).reshape(-1, 2), expected, atol=1e-4)


def test_it_shows_the_recipes_plant():
    recipe = (ROOT / "specs" / "plant.yaml").read_text(encoding="utf-8")
    for line in fenced(CONTROL, "yaml")[0][1].splitlines():
        assert line in recipe
