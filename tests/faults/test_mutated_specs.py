"""However a valid spec is changed, it trains or is refused with a place; nothing else happens."""

import copy
import random
import re

import pytest
import yaml

import rlgraph
from rlgraph.compiler.experiment import compile_spec
from rlgraph.layers import STAGES
from rlgraph.spec.document import dump
from tests.faults.fault_support import small_spec, toy_spec, train, write_spec
from tools.small_runs import ALGORITHMS

LAYERS = [name for _, layers in STAGES.values() for name in layers]
NUMBERS = [0, 1, 1, -1, 2, 3, 0.5, 1e-50, 1e13, 3e38]
VALUES = [
    *(None, True, False, 1e300, float("inf"), 10**30, *NUMBERS),
    *("", "auto", "obs", "action", "actor", "critic", "q", "a", "info.age", "größe", "a b: #"),
    *([], [0], [1, 0], [-1, 1], [[1]], ["obs", "obs"], [None], {}, {"a": 1}, {"episodes": 2}),
    *({"input": "obs"}, {"from": 1, "to": 0, "over": 1}, {"from": 1, "decay": 1, "per": "step"}),
    *ALGORITHMS,
]
BRANCHED = """
preprocess:
  x: {input: obs.z.b, layers: [minmax, {clip: [0, 1]}, {scale: [1, 2]}, {select: [0]}]}
  coded: {input: x, layers: [{tiles: 3}]}
  bit: {input: obs.z.a, layers: [{equals: 1}, not]}
  both: {and: [bit, bit], layers: [{mask: bit}, {integrate: {gain: 1, limit: 2}}]}
network:
  trunk: {concat: [coded, both], layers: [{dense: 4}, batch_norm, {linear: {w: 1, b: 0}}]}
  branch: {input: trunk, layers: [layer_norm, {dense: 4}, leaky_relu]}
  joined: {sum: [trunk, branch]}
  actor: {input: joined, layers: [{dense: auto}, softmax, {epsilon_mix: 0.1}]}
  critic: {input: joined, layers: [{dense: 1}]}
"""
# Whatever makes a valid run long is held short.
SHORT = {"train.steps": 40, "evaluate.episodes": 1, "evaluate.max_steps": 5}


@pytest.fixture(scope="module")
def originals():
    """As written, and with every default, so that every key is there to be changed."""
    specs = [make(name) for name in ALGORITHMS for make in (small_spec, toy_spec)]
    specs += [toy_spec("a2c", obs="nested", act="discrete") | yaml.safe_load(BRANCHED)] * 6
    return specs + [compile_spec(spec).spec for spec in specs]


def places(value):
    keys = list(value) if isinstance(value, dict) else range(len(value))
    for key in keys:
        yield value, key
        if isinstance(value[key], dict | list) and key != "kwargs":  # Those are the user's code.
            yield from places(value[key])


def is_number(value):
    return type(value) in (int, float)


def mutate_values(spec, rng):
    spec = copy.deepcopy(spec)
    for _ in range(rng.choice([1, 1, 2])):
        everywhere = list(places(spec))
        (parent, key), (other, other_key) = rng.choice(everywhere), rng.choice(everywhere)
        value, layer = copy.deepcopy(rng.choice(VALUES)), rng.choice(LAYERS)
        match rng.randrange(10):
            case 0:
                del parent[key]
            case 1:
                parent[key] = copy.deepcopy(other[other_key])
            case 2 if isinstance(parent, dict):
                parent[str(other_key)] = parent.pop(key)
            case 3 | 4 | 5 if numbers := [(x, k) for x, k in everywhere if is_number(x[k])]:
                parent, key = rng.choice(numbers)
                parent[key] = rng.choice(NUMBERS)
            case 6 | 7 | 8 if lists := [x[k] for x, k in everywhere if k == "layers" and x[k]]:
                if isinstance(layers := rng.choice(lists), list):
                    new = rng.choice([layer, {layer: value}, {layer: rng.choice(NUMBERS)}])
                    layers.insert(rng.randrange(len(layers) + 1), new)
            case _:
                parent[key] = value
    return dump(spec)


def mutate_text(spec, rng):
    text = dump(spec)
    at = rng.randrange(len(text))
    return (
        text[:at] + rng.choice([*":,-#&*!|>'\"{}[]\t\n ?%@0", ""]) + text[at + rng.randrange(3) :]
    )


def outcome(text, folder):
    path = write_spec(folder / "a.yaml", text)
    try:
        compile_spec(path)
        run = train(path, folder / "run", SHORT, overwrite=True)
    except rlgraph.UsageError as error:
        assert re.match(rf"{re.escape(str(path))}:\d+: ", str(error)), str(error)
        return "refused"
    except rlgraph.RunError as error:  # A valid spec may well diverge.
        assert "diverged at step" in str(error)
        return "diverged"
    assert compile_spec(run.folder / "spec.yaml").spec == run.spec
    return "trained"


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("mutate", [mutate_values, mutate_values, mutate_text])
def test_a_mutated_spec_trains_or_is_refused(mutate, originals, tmp_path, request):
    rng = random.Random(request.node.name)
    outcomes = {outcome(mutate(rng.choice(originals), rng), tmp_path) for _ in range(60)}
    assert outcomes >= {"refused", "trained"}
