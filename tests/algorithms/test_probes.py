"""Every algorithm finds the known values and best actions of tiny environments."""

from dataclasses import dataclass, field

import pytest

from tests.algorithms.rig import PAIRS, Rig, eager, keys, spec_of

STEPS = 6000


@dataclass
class Case:
    env: str
    gamma: float
    values: dict = field(default_factory=dict)  # by observation
    sides: dict = field(default_factory=dict)
    kwargs: dict = field(default_factory=dict)


TRUNCATED = {"terminated": False, "truncated": True}
CASES = {
    "terminated": Case("OneStep", 0.9, {1: 1}),
    "truncated": Case("OneStep", 0.9, {1: 10}, kwargs=TRUNCATED),
    "terminated_and_truncated": Case("OneStep", 0.9, {1: 1}, kwargs={"truncated": True}),
    "truncated_at_its_last_observation": Case("LastLook", 0.5, {-1: 0, 1: 2}, kwargs=TRUNCATED),
    "seen_reward": Case("SeenReward", 0.9, {-1: -1, 1: 1}),
    "episode_boundary": Case("Counter", 0.5, {0: 1.75, 1: 1.5, 2: 1}),
    "match": Case("Match", 0.9, sides={-1: -1, 1: 1}),
    "late_reward": Case("LateReward", 0.9, sides={0: 1}),
}


def mistakes(name, kind, case, rate=0.02):
    algorithm = eager(
        name,
        gamma=case.gamma,
        learning_rate={"from": rate, "to": 0, "over": STEPS},
        optimizer="adam",
        normalize_reward=False,
        ent_coef=0,
        n_steps=4 if "gae_lambda" in keys(name) else 3,
        batch_size=16,
        buffer_size=500,
        tau=0.2,
        target_update_interval=3,
    )
    env = {"id": f"tests.algorithms.probes:{case.env}", "kwargs": {"kind": kind, **case.kwargs}}
    network = {"hidden": [16], "activation": "tanh"}
    rig = Rig(spec_of(algorithm, env, 3, preprocess={}, network=network)).train(STEPS)
    found = []
    for obs, expected in case.values.items():
        if (value := rig.outputs([[obs]])["value"].item()) != pytest.approx(expected, abs=0.1):
            found.append(f"the value of {obs} is {value}, not {expected}")
    for obs, expected in case.sides.items():
        action = rig.outputs([[obs]])["action"].item()
        if (side := 2 * action - 1 if kind == "discrete" else action) * expected < 0.8:
            found.append(f"the side at {obs} is {side}, not {expected}")
    return found


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize(("name", "kind"), PAIRS)
def test_probe(name, kind, case):
    assert mistakes(name, kind, CASES[case]) == []


@pytest.mark.parametrize(("name", "kind"), PAIRS)
def test_probes_fail_an_agent_that_does_not_learn(name, kind):
    assert mistakes(name, kind, CASES["episode_boundary"], rate=0)


@pytest.mark.parametrize(("name", "kind"), PAIRS)
def test_a_short_sighted_agent_takes_the_other_side(name, kind):
    assert mistakes(name, kind, Case("LateReward", 0.0, sides={0: -1})) == []
