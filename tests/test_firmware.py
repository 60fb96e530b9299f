"""A header and its source, built for microcontrollers and run in their simulators."""

import re
import subprocess

import numpy as np
import pytest
from gymnasium import spaces

import rlgraph
from tests.firmware import STRICT, TARGETS
from tests.test_export import AWKWARD, box, random_policy

NETWORKS = {
    "gru": {"hidden": [8], "memory": {"gru": 8}},
    "deep": {"hidden": [6] * 5, "activation": "gelu"},
    "past 64 KiB": {"hidden": [88] * 4},
}
REPLAY = """
#include "ctl.h"
void report(float value);
static ctl_state state;
int program(void)
{
    float obs[CTL_OBS_SIZE], action[CTL_ACTION_SIZE];
    ctl_reset(&state);
    for (int step = 0; step < 4; step++) {
        for (int i = 0; i < CTL_OBS_SIZE; i++) obs[i] = (float)(step - i) * 0.75f;
        if (ctl_act(&state, obs, action)) return 1;
        report(action[0]);
    }
    return 0;
}
"""
EMPTY = "void report(float value);\nint program(void) { report(0); return 0; }\n"


@pytest.mark.parametrize(
    ("target", "network"),
    [
        ("atmega2560", "past 64 KiB"),
        ("atmega2560", "deep"),
        ("atmega328p", "gru"),
        ("cortex-m4", "gru"),
    ],
)
def test_a_microcontroller_acts_alike_in_the_stated_memory(target, network, tmp_path, caplog):
    run = random_policy(tmp_path, box(3), box(1), {"network": NETWORKS[network]})
    with caplog.at_level("INFO", "rlgraph"):
        rlgraph.export(run, tmp_path / "ctl.h")
    stated = re.findall(r"([\d,]+) (?:bytes )?of \w+", caplog.text)
    weights, code, state, _ = (int(x.replace(",", "")) for x in stated)
    (tmp_path / "empty.c").write_text(EMPTY)
    (tmp_path / "main.c").write_text(REPLAY)
    target = TARGETS[target]
    bare = target.size(target.build(tmp_path, "empty.c"))
    program = target.build(tmp_path, "main.c", "ctl.c")
    flash, ram = target.size(program) - bare
    assert code / 3 < flash - weights < code * 1.1
    assert ram == state if target.prefix == "avr-" else state <= ram < state + 128  # with errno

    policy = rlgraph.load(run)
    expected = [policy.act((step - np.arange(3)) * 0.75)[0] for step in range(4)]
    assert np.ptp(expected) > 1e-3
    np.testing.assert_allclose(target.run(program), expected, atol=2e-5)


@pytest.mark.parametrize("cell", ["gru", "lstm", "lru"])
def test_a_recurrent_policy_holds_each_weight_once(cell, tmp_path):
    run = random_policy(tmp_path, box(3), box(1), {"network": {"memory": {cell: 16}}})
    model = rlgraph.load(run).experiment.model
    source = rlgraph.export(run, tmp_path / "ctl.c").read_text()
    stored = sum(map(int, re.findall(r"static const float \w+\[(\d+)\]", source)))
    assert stored == pytest.approx(model.parameter_count(model.actor_nodes), rel=0.02)


def test_names_stay_text_and_each_gets_its_own_macro(tmp_path):
    names = sorted([*AWKWARD, "size", "a b", "a-b", "温度", "ends\\"])
    (folder := tmp_path / "a#b").mkdir()
    run = random_policy(folder, spaces.Dict({x: box(2) for x in names}), box(1), {})
    header = rlgraph.export(run, tmp_path / "my ctl.h").read_text("ascii")
    places = dict(re.findall(r"#define MY_CTL_OBS_(\w+) (\d+)", header))
    assert places.pop("SIZE") == str(2 * len(names))
    assert list(map(int, places.values())) == list(range(0, 2 * len(names), 2))
    assert '"a#b/last.safetensors"' in header and str(tmp_path) not in header
    subprocess.run(["gcc", *STRICT, "-c", "my ctl.c"], cwd=tmp_path, check=True)


def test_the_source_replaces_only_an_earlier_export(tmp_path):
    run = random_policy(tmp_path, box(2), box(1), {})
    for name in ("ctl.c", "ctl.h", "ctl.h"):
        rlgraph.export(run, tmp_path / name)
    assert '#include "ctl.h"' in (tmp_path / "ctl.c").read_text()
    (tmp_path / "main.c").write_text(EMPTY)
    with pytest.raises(rlgraph.UsageError, match=r"main\.c, which is no export"):
        rlgraph.export(run, tmp_path / "main.h")
    assert (tmp_path / "main.c").read_text() == EMPTY and not (tmp_path / "main.h").exists()
    with pytest.raises(rlgraph.UsageError, match="cannot include"):
        rlgraph.export(run, tmp_path / "it's.h")
