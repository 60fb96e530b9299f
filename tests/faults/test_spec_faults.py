"""Specs as people write them."""

import re
import tracemalloc

import pytest
import yaml

from rlgraph.compiler.experiment import compile_spec
from rlgraph.spec.overrides import parse_settings
from tests.faults.fault_support import (
    OFF_POLICY,
    command,
    every_algorithm,
    small_spec,
    train,
    write_spec,
)

CLEAN = """\
env: CartPole-v1
algorithm:
  type: a2c
  gamma: 0.9
network:
  actor: {input: obs, layers: [{dense: 8}, relu, {dense: auto}, softmax]}
  critic: {input: obs, layers: [{dense: 8}, relu, {dense: 1}]}
train: {steps: 100}
"""


@pytest.fixture
def resolved(tmp_path):
    def resolve(text, *settings, name="a.yaml"):
        path = tmp_path / name
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return compile_spec(path, parse_settings(settings)).spec

    return resolve


@pytest.fixture
def refused(tmp_path):
    """The message for a spec, after checking all that "refused" means."""

    def refuse(text, *options):
        result = command(
            "train", write_spec(tmp_path / "a.yaml", text), "--out", tmp_path / "r", *options
        )
        assert (result.status, result.out) == (2, "")
        assert not (tmp_path / "r").exists()
        return result.err.replace(f"{tmp_path / 'a.yaml'}", "a.yaml")

    return refuse


@pytest.mark.parametrize(
    ("key", "text", "value"),
    [
        ("algorithm.learning_rate", "1e-4", 0.0001),
        ("algorithm.learning_rate", "100e-9", 1e-7),
        ("algorithm.learning_rate", "1E2", 100.0),
        ("algorithm.learning_rate", ".5", 0.5),
        ("train.steps", "1e5", 100000),
        ("train.steps", "100_000", 100000),
        ("train.steps", "010", 10),
    ],
)
def test_numbers_are_numbers(key, text, value, resolved):
    section, name = key.split(".")
    sections = {"algorithm": "type: a2c", "train": "seed: 0"}
    sections[section] += f"\n  {name}: {text}"
    written = "env: CartPole-v1\n" + "".join(f"{k}:\n  {v}\n" for k, v in sections.items())
    for spec in (resolved(written), resolved(CLEAN, f"{key}={text}")):
        assert (spec[section][name], type(spec[section][name])) == (value, type(value))


def test_pyyamls_own_loaders_stay_unchanged(resolved):
    resolved(CLEAN)
    assert yaml.safe_load("[1e-4, 010, on]") == ["1e-4", 8, True]
    assert yaml.safe_dump(["1e-4"]) == "- 1e-4\n"


@pytest.mark.parametrize("name", ["on", "no", "1", "1e3", "010", "größe", "a.b", "a/b", "hidden"])
def test_blocks_keep_their_names(name, tmp_path):
    text = CLEAN.replace("input: obs", f"input: {name}")
    text = text.replace("network:\n", f"network:\n  {name}: {{input: obs, layers: [dense: 3]}}\n")
    wider = {f"network.{name}.layers.0.dense": 5}
    run = train(write_spec(tmp_path / "a.yaml", text), tmp_path / "run", wider)
    assert run.policy().outputs([0, 0, 0, 0])[name].shape == (5,)
    assert compile_spec(run.folder / "spec.yaml").spec == run.spec


ANCHORED = """\
env: CartPole-v1
algorithm: {<<: [{gamma: 0.9}, {gamma: 0.1, type: dqn}], type: a2c}
network:
  actor: &block {input: obs, layers: [&wide {dense: 8}, relu, {dense: auto}, softmax]}
  critic: {<<: *block, layers: [*wide, relu, {dense: 1}]}
train: {steps: 100}
"""


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN,
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "\r\n"),
        "---\n" + CLEAN,
        CLEAN + "...\n",
        CLEAN + "evaluate:\n  # every: 5\npreprocess:\n",
        CLEAN.replace("a2c", "A2C").replace("relu", "ReLU"),
        ANCHORED,
    ],
)
def test_other_spellings_give_the_same_spec(text, resolved):
    assert resolved(text, name="my spec (2).yaml") == resolved(CLEAN)


@every_algorithm
def test_an_algorithm_may_be_in_capitals(algorithm):
    spec = small_spec(algorithm) | {"algorithm": algorithm.upper()}
    assert compile_spec(spec).spec["algorithm"]["type"] == algorithm


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("0.9", "0,99", r"a.yaml:4: algorithm.gamma: .*write numbers as 0.99"),
        ("steps: 100", "steps: 100,000", r"a.yaml:8: train: .*write numbers as"),
        ("  gamma", "\tgamma", r"a.yaml:4: .*tab.*spaces"),
        ("gamma: ", "gamma:\u00a0", r"a.yaml:\d: .*no-break space"),
        ("algorithm:", "```\nalgorithm:", r"a.yaml:\d: .*Markdown"),
        ("algorithm:", "algorithm:\u00a0", r"a.yaml:2: .*no-break space"),
        ("0.9", ".nan", r"a.yaml:4: algorithm.gamma: .*finite"),
        ("0.9", ".inf", r"a.yaml:4: algorithm.gamma: .*at most 1"),
        ("0.9", "'0.9'", r"a.yaml:4: algorithm.gamma: .*not the text '0.9'"),
        ("0.9", "", r"a.yaml:4: algorithm.gamma: expected a number.*not nothing"),
        ("0.9", "!!python/name:os.system ''", r"a.yaml:4: algorithm.gamma: .*only data"),
        ("0.9", r'"\U99999999"', r"a.yaml: not valid YAML"),
        ("{dense: 1}", "{dense: {units: 2.5}}", r"a.yaml:7: .*\.2\.dense\.units: .*whole.*not 2.5"),
        ("{dense: 1}", "{dense: {units: true}}", r"a.yaml:7: .*\.units: .*whole.*not true"),
        ("{dense: 1}", "{dense: 1, relu: }", r"a.yaml:7: .*one name, not dense and relu"),
        ("train:", "env: a\ntrain:", r"a.yaml:8: env: written twice, also at a.yaml:1"),
        ("gamma", "gama", r"a.yaml:4: algorithm.gama: .*did you mean 'gamma'"),
        ("gamma", "lr", r"a.yaml:4: algorithm.lr: unknown key; choose from"),
        ("gamma", "tau", r"a.yaml:4: algorithm.tau: .*only for type dqn, ddpg, td3, sac"),
        ("  gamma", "gamma", r"a.yaml:4: gamma: .*did you mean algorithm.gamma\?"),
        ("train:", "episodes: 5\ntrain:", r"did you mean train.episodes or evaluate.episodes"),
        ("algorithm:\n  type: a2c", "algorithm: a2c", r"a.yaml:3: .*key of its own, such as type"),
        ("relu", "normalize", r"a.yaml:6: .*'normalize'; it belongs in a block under preprocess"),
        ("critic: {input: obs", "critic: {input: [obs, obs]", r"a.yaml:7: .*concat joins"),
        ("train:", "  hidden: [8]\ntrain:", r"a.yaml:8: network.hidden: it is for the short form"),
        ("CartPole-v1", "DCMotor-v0", r"a.yaml:1: env.id: .*did you mean 'rlgraph/DCMotor-v0'"),
        ("CartPole-v1", "cartpole", r"a.yaml:1: env.id: .*did you mean 'CartPole-v1'"),
        ("CartPole-v1", "mine.py", r"a.yaml:1: env.id: .*as in mine.py:make"),
        ("CartPole-v1", "tests.fixtures.toy_envs:toy", r"has no 'toy'; did you mean 'Toy'"),
        ("gamma", "log_std_init", r"a.yaml:4: algorithm.log_std_init: it has no effect"),
        ("  type: a2c\n", "", r"a.yaml:2: algorithm: its type is missing"),
        ("CartPole-v1", "CartPol-v1", r"a.yaml:1: env.id: .*CartPole"),
        ("CartPole-v1", "{id: CartPole-v1, copies: 1, parallel: true}", r"parallel: .*no effect"),
        ("CartPole-v1", "gone.py:make", r"a.yaml:1: env.id: .*gone.py"),
        ("CartPole-v1", "{id: CartPole-v1, kwargs: {a: 1}}", r"a.yaml:1: env.kwargs.a: no such"),
        ("CartPole-v1", "{id: CartPole-v1, wrappers: [timelimit]}", r"mean 'TimeLimit'"),
        ("train:", "  spare: {input: obs}\ntrain:", r"a.yaml:8: network.spare: .*no output"),
        ("critic: {input: obs", "critic: {input: critic", r"a.yaml:7: .*cycle: critic → critic"),
        ("critic: {input: obs", "critic: {input: ob", r"a.yaml:7: .*'ob'; did you mean 'obs'"),
        (", softmax", "", r"a.yaml:6: network.actor: .*end in softmax, not dense \[2\]"),
        (
            "  critic: {input: obs",
            "  a: {input: obs, layers: [dense: 64]}\n  b: {input: obs, layers: [dense: 32]}\n"
            "  critic: {sum: [a, b]",
            r"a.yaml:9: network.critic.sum: .*a \[64\], b \[32\]",
        ),
        (CLEAN, "", r"env: missing; give a name"),
        (CLEAN, "- env", r"a.yaml:1: expected \{version, .*env"),
        ("train:", "---\ntrain:", r"a.yaml:8: .*single document"),
    ],
)
def test_a_fault_is_refused_with_its_place_and_remedy(old, new, message, refused):
    assert re.search(message, refused(CLEAN.replace(old, new)))


def test_a_block_named_obs_is_not_sent_to_a_key_that_does_not_exist(refused):
    message = refused(CLEAN + "preprocess: {obs: {input: obs, layers: [normalize]}}")
    assert "rename the block" in message
    assert "obs.obs" not in message


def test_all_faults_are_listed_at_once(refused):
    text = CLEAN.replace("gamma", "gama").replace(", softmax", "").replace("100", "-1")
    text = text.replace("critic: {input: obs", "critic: {input: ob")
    assert sorted(re.findall(r"a.yaml:(\d+)", refused(text))) == ["4", "6", "7", "8"]


def too_large(algorithm):
    rows = ["buffer_size", "batch_size"] if algorithm in OFF_POLICY else ["n_steps"]
    yield from ((f"algorithm.{key}", "1e13") for key in rows if algorithm != "td_ac")
    yield "network", "{hidden: [4e6, 4e6]}"


@every_algorithm
def test_what_is_larger_than_memory_is_refused_without_allocating_it(algorithm, refused):
    for key, size in too_large(algorithm):
        tracemalloc.start()
        message = refused(small_spec(algorithm), "--set", f"{key}={size}")
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert re.search(rf"{key}: the run needs at least [\d,.]+ GiB", message)
        assert peak < 2**28


LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(28))


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        ("#" * 2**21, "1,048,576 bytes"),
        ("env: " + "[" * 500, "32 levels"),
        ("env: &a [*a]", "32 levels"),
        ("env: &a {<<: *a}", "32 levels"),
        (LAUGHS, "200,000 values"),
        (f"a: &a {'x' * 10**5}\nb: [{'*a, ' * 300}]", "200,000 values"),
        (CLEAN.replace("relu, {dense: 1}", "relu, " * 10_001 + "{dense: 1}"), "10,000 nodes"),
    ],
    ids=["size", "nesting", "recursion", "merges", "aliases", "text", "nodes"],
)
def test_a_spec_past_a_limit_is_refused_with_the_limit(text, limit, refused):
    assert re.search(f"a.yaml.*limit of .*{limit}", refused(text))
