"""Overrides, the resolved spec and the JSON Schema."""

import json

import pytest
import yaml
from jsonschema import Draft7Validator

from rlgraph.cli.specs import EDITOR_HEADER
from rlgraph.compiler.experiment import compile_spec
from rlgraph.compiler.language import schema
from rlgraph.errors import UsageError
from rlgraph.examples import examples
from rlgraph.spec import document
from rlgraph.spec.overrides import parse_settings
from tests.faults.fault_support import (
    differing,
    every_algorithm,
    refusal,
    small_spec,
    train,
    weights,
    write_spec,
)
from tools.small_runs import RUNNABLE_SPECS

TWO_LINES = "env: CartPole-v1\nalgorithm: dqn\n"
ALIASED = """\
env: Pendulum-v1
algorithm: {type: a2c, optimizer: adam, learning_rate: {from: 1, to: 0, over: 10}}
network:
  actor: &block {input: obs, layers: [{dense: 8}, leaky_relu, {dense: 1}]}
  critic: *block
evaluate: false
"""


def at(spec, path):
    for key in path.split("."):
        spec = spec[int(key) if isinstance(spec, list) else key]
    return spec


def with_settings(text, *settings):
    return compile_spec(document.parse(text, "a.yaml"), parse_settings(settings)).spec


@pytest.mark.parametrize(
    ("text", "path", "value", "kept", "as_before"),
    [
        (TWO_LINES, "env.copies", 3, "env.id", "CartPole-v1"),
        (TWO_LINES, "env.kwargs.sutton_barto_reward", True, "env.id", "CartPole-v1"),
        (TWO_LINES, "algorithm.gamma", 0.5, "algorithm.type", "dqn"),
        (TWO_LINES, "algorithm.type", "ppo", "env.id", "CartPole-v1"),
        (TWO_LINES, "algorithm.epsilon.to", 0.3, "algorithm.epsilon.from", 1),
        (TWO_LINES, "algorithm.train_freq.episodes", 2, "algorithm.type", "dqn"),
        (TWO_LINES, "algorithm.max_grad_norm", None, "algorithm.type", "dqn"),
        (TWO_LINES, "network.q.layers.0.dense.units", 7, "network.q.layers.2.dense.units", 64),
        (TWO_LINES + "train: {steps: 5}", "train.episodes", 9, "train.steps", None),
        (
            ALIASED,
            "network.actor.layers.0.dense.units",
            5,
            "network.critic.layers.0.dense.units",
            8,
        ),
        (
            ALIASED,
            "network.critic.layers.0.dense.dropout",
            0.5,
            "network.actor.layers.0.dense.dropout",
            0,
        ),
        (ALIASED, "algorithm.optimizer.adam.eps", 0.1, "algorithm.optimizer.adam.beta1", 0.9),
        (ALIASED, "algorithm.learning_rate.over", 99, "algorithm.learning_rate.from", 1),
        (ALIASED, "evaluate.episodes", 3, "evaluate.metric", "return"),
    ],
)
def test_an_override_changes_one_place_through_any_shorthand(text, path, value, kept, as_before):
    spec = with_settings(text, f"{path}={json.dumps(value)}")
    assert (at(spec, path), at(spec, kept)) == (value, as_before)


@pytest.mark.parametrize(
    ("settings", "units"),
    [
        (["network.hidden=[3, 4]"], [3, 4]),
        (["network.hidden=[3, 4]", "network.hidden.1=5"], [3, 5]),
        (["network.hidden=[3, 4]", "network.q.layers.0.dense=6"], [6, 4]),
        (["network.hidden.0=1", "network.hidden=[3, 4]", "network.hidden.0=2"], [2, 4]),
        (["network.hidden.0=1", "network.hidden.1=2"], [1, 2]),
        (["network.q={input: obs, layers: [dense: 3, dense: 9, dense: 2]}"], [3, 9]),
    ],
)
def test_overrides_apply_in_order(settings, units):
    layers = with_settings(TWO_LINES, *settings)["network"]["q"]["layers"]
    assert [x["dense"]["units"] for x in layers if "dense" in x][:2] == units


def test_overrides_in_a_list_are_refused():
    with pytest.raises(UsageError, match="must be a dict"):
        compile_spec({"env": "CartPole-v1", "algorithm": "dqn"}, ["train.seed=1"])


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("algorithm.gama", "did you mean 'gamma'"),
        ("network.actor.layers.3.dense", "3 is no index of a list of 3 items"),
        ("network.actor.layers.1.dense.units", "one name, not leaky_relu and dense"),
        ("train.seed.x", "single value"),
        ("a." * 2000 + "a", "limit of 32 levels"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_override_is_refused(path, message):
    assert message in refusal(document.parse(ALIASED, "a.yaml"), parse_settings([f"{path}=1"]))


def test_an_override_leaves_the_callers_dict_alone():
    spec = small_spec("dqn")
    compile_spec(spec, {"algorithm.gamma": 0.5, "network.hidden.0": 3})
    assert spec == small_spec("dqn")


@every_algorithm
def test_the_resolved_spec_reruns_as_it_is(algorithm, tmp_path):
    first = train(write_spec(tmp_path / "a.yaml", small_spec(algorithm)), tmp_path / "first")
    again = train(first.folder / "spec.yaml", tmp_path / "again")
    assert yaml.safe_load((first.folder / "spec.yaml").read_text()) == first.spec == again.spec
    assert not differing(weights(first), weights(again))


@every_algorithm
def test_no_default_depends_on_the_budget(algorithm):
    spec = {"env": small_spec(algorithm)["env"]["id"], "algorithm": algorithm}
    short, long = (compile_spec(spec, {"train.steps": n}).spec for n in (10, 10**9))
    assert short | {"train": short["train"] | {"steps": 10**9}} == long


@pytest.fixture(scope="module")
def validator():
    plain = json.loads(json.dumps(schema(), allow_nan=False))
    Draft7Validator.check_schema(plain)
    return Draft7Validator(plain)


@pytest.mark.parametrize("name", RUNNABLE_SPECS)
def test_the_schema_accepts_every_shipped_spec_and_its_resolved_form(name, validator):
    validator.validate(document.read(examples()[name]).plain())
    resolved = compile_spec(examples()[name]).spec
    validator.validate(resolved)
    assert compile_spec(resolved).spec == resolved


@pytest.mark.parametrize(
    "algorithm",
    [
        {"type": "dqn", "temperature": 1, "target_update_interval": None},
        {"type": "td_ac", "average_reward_rate": 0.1},
        {"type": "ppo", "max_grad_norm": None},
    ],
)
def test_the_schema_accepts_keys_that_are_turned_off(algorithm, validator):
    spec = {"env": "CartPole-v1", "algorithm": algorithm, "train": {"episodes": 3}}
    resolved = compile_spec(spec).spec
    validator.validate(resolved)
    assert compile_spec(resolved).spec == resolved
    assert resolved["algorithm"].items() >= algorithm.items()


@pytest.mark.parametrize(
    "change",
    [
        {"algorithm": {"type": "a2c", "tau": 1}},
        {"algorithm": {"type": "dqn", "gamma": 2}},
        {"network": {"q": {"input": "obs", "layers": [{"dense": 2.5}]}}},
        {"trian": {}},
    ],
)
def test_the_schema_rejects_what_the_compiler_does(change, validator):
    spec = yaml.safe_load(TWO_LINES) | change
    assert refusal(spec)
    assert not validator.is_valid(spec)


@pytest.mark.parametrize("space", ["\u3000", "\u00a0", "\u200b"])
@pytest.mark.parametrize("form", ["a_b/env.py:E", "_a", "a_", "a _b", "a:_b", "-_a", "a_#b", "_"])
def test_text_with_an_unusual_space_reads_back(form, space):
    text = form.replace("_", space)
    assert document.parse(document.dump({text: [text]}), "a").plain() == {text: [text]}


def test_an_unusual_space_within_a_name_needs_no_quotes():
    assert document.parse("env: 実験\u30001/env.py:E", "a").plain() == {
        "env": "実験\u30001/env.py:E"
    }


def test_the_header_for_editors_changes_no_value():
    text = "a: [1e-4, 100_000, 010, y, n, no, 1:30]\n"
    expected = {"a": [0.0001, 100000, 10, "y", "n", False, "1:30"]}
    assert document.parse(EDITOR_HEADER + text, "a").plain() == expected
    assert document.parse(text, "a").plain() == expected
