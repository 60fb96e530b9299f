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


def test_the_header_describes_a_plant(tmp_path):
    plant = {"num": 1, "den": [1, 1], "sample_time": 0.002, "action_range": [0, 24]}
    plant |= {"rate_limit": 500, "target": {"random": [3, 7]}, "dict_observation": True}
    plant |= {"observe_input": True, "names": {"inputs": "*/ volts", "outputs": "speed"}}
    spec = {"env": {"id": "rlgraph/StateSpace-v0", "kwargs": plant}, "algorithm": "ppo"}
    spec |= {"preprocess": {"read": {"concat": ["target", "error"]}}, "evaluate": False}
    blocks = {"actor": [{"dense": "auto"}], "critic": [{"dense": 1}]}
    spec["network"] = {name: {"input": "read", "layers": x} for name, x in blocks.items()}
    run = rlgraph.train(spec, tmp_path / "motor", {"train": {"steps": 8, "seed": 7}})
    header = rlgraph.export(run, tmp_path / "ctl.h").read_text()
    for fact in (
        '"motor/last.safetensors", seed 7, step 8',
        "#define CTL_SAMPLE_TIME 0.002f",
        'obs[1:2]  "speed target"  trained from 3 to 7',  # What the policy ignores is left out.
        "#define CTL_OBS_SPEED_TARGET 1",
        "#define CTL_ACTION_VOLTS 0",
        "from 0 to 24, changes by at most 1 a sample",
    ):
        assert fact in header
    subprocess.run(["gcc", *STRICT, "-c", "ctl.c"], cwd=tmp_path, check=True)


def test_the_header_names_the_columns_of_a_log(tmp_path):
    rows = "".join(f"{i % 5},{i % 3},{i % 2}\n" for i in range(200))
    (tmp_path / "log.csv").write_text(f"flow,level,valve\n{rows}")
    data = {"path": tmp_path / "log.csv", "obs": ["level", "flow"], "action": "valve"}
    spec = {"data": data | {"action_bounds": [0, 1]}, "algorithm": "bc", "train": {"updates": 2}}
    header = rlgraph.export(run := rlgraph.train(spec, tmp_path / "run"), tmp_path / "ctl.h")
    assert "#define CTL_OBS_FLOW 1" in header.read_text()
    with pytest.raises(rlgraph.UsageError, match="env"):
        rlgraph.response(run)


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
