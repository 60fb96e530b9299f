import random
import textwrap

import numpy as np
import pytest
import yaml
from typer.testing import CliRunner

import rlgraph
from rlgraph.cli import app
from rlgraph.convert import Conversion
from rlgraph.errors import UsageError
from rlgraph.spec.document import dump, parse

AGENT = """\
class: org.mmarini.rl.agents.TDAgentSingleNN
modelPath: models/small
seed: 12
rewardAlpha: 2e-3
eta: 30e-6
lambda: 0.4
alphas: {move: 10, sensorAction: 5}
inputProcess:
  - {name: bumps, class: FeaturesProcessor, input: canMoveStates}
  - {name: empty, class: EqualsToProcessor, input: sectorStates, value: 1}
  - {name: taken, class: NotProcessor, input: empty}
  - {name: rings, class: PartitionProcessor, input: sectorDistances, numTiles: 3}
  - {name: far, class: AndProcessor, inputs: [taken, rings]}
  - {name: code, class: DecodeProcessor, inputs: [rings, far]}
  - {name: tiled, class: TilesProcessor, input: sectorDistances, numTiles: 1}
  - {name: seen, class: MaskProcessor, input: tiled, mask: taken}
  - {name: spare, class: NotProcessor, input: rings}
  - {name: sparer, class: NotProcessor, input: spare}
network:
  body:
    inputs: {type: concat, inputs: [bumps, code, seen]}
    layers:
      - {type: dense, outputSize: 8, dropOut: 0.8, maxAbsWeights: 1E1}
      - {type: relu}
  skip:
    inputs: {type: sum, inputs: [body, body]}
    layers: [{type: dropout, dropOut: 0.9}]
  move:
    input: skip
    layers: [{type: dense, outputSize: 40}, {type: tanh}, {type: softmax, temperature: 0.3}]
  sensorAction:
    input: skip
    layers: [{type: dense, outputSize: 7}, {type: softmax, temperature: 1}]
  critic:
    input: skip
    layers: [{type: dense, outputSize: 1}, {type: linear, w: 3, b: -1}]
"""
APPLICATION = f"""\
robot: robots/model
environment: worlds/room
agent: agents/small
robots: {{model: {{numObstacles: 3}}}}
worlds: {{room: {{objective: goals/stay, radarGrid: 0.1}}}}
goals:
  stay: [{{class: a.AvoidContact}}, {{class: a.ActionSet, move: 22}}]
agents:
  small:
{textwrap.indent(AGENT.replace("TDAgentSingleNN", "PPOAgent") + "ppoEpsilon: 0.1", "    ")}
"""
WORLD = "environment: {class: a.WorldEnvironment}\n"


@pytest.fixture
def convert(tmp_path):
    def run(text):
        (tmp_path / "agent.yml").write_text(text)
        return Conversion(tmp_path / "agent.yml")

    return run


def test_an_agent_becomes_the_same_network_and_rule(convert):
    spec = yaml.safe_load(convert(AGENT).text())
    assert spec["preprocess"] == yaml.safe_load("""
        bumps: {input: canMoveStates, layers: [features]}
        empty: {input: sectorStates, layers: [equals: 1]}
        taken: {input: empty, layers: [not]}
        rings: {input: sectorDistances, layers: [partition: 3]}
        far: {and: [taken, rings], layers: []}
        code: {decode: [rings, far], layers: []}
        tiled: {input: sectorDistances, layers: [tiles: 1]}
        seen: {input: tiled, layers: [mask: taken]}
    """)
    network = spec["network"]
    dense = {"units": 8, "init": "glorot", "max_abs_weight": 10, "dropout": 0.2}
    assert network["body"]["layers"] == [{"dense": dense}, "relu"]
    assert network["skip"] == {"sum": ["body", "body"], "layers": [{"dropout": 0.1}]}
    assert network["move"]["layers"][1:] == ["tanh", {"softmax": {"temperature": 0.3}}]
    assert network["critic"]["layers"][1] == {"linear": {"w": 3, "b": -1}}
    assert spec["algorithm"] == {
        "type": "td_ac",
        "optimizer": "sgd",
        "learning_rate": 3e-5,
        "average_reward_rate": 0.002,
        "trace_decay": 0.4,
        "actor_weights": {"move": 10, "sensorAction": 5},
        "ent_coef": 0,
    }
    assert (spec["train"]["seed"], spec["evaluate"]["sample"]) == (12, True)


def test_an_application_converts_names_its_losses_and_trains(tmp_path):
    (tmp_path / "app.yml").write_text(APPLICATION)
    result = CliRunner().invoke(app, ["convert", str(tmp_path / "app.yml")], catch_exceptions=False)
    comments = "".join(line for line in result.stdout.splitlines() if line.startswith("#"))
    for name in ("PPOAgent", "ppoEpsilon", "modelPath", "numObstacles", "radarGrid", "sparer"):
        assert name in result.stderr and name in comments
    assert "rewardAlpha" not in result.stderr
    (tmp_path / "spec.yaml").write_text(result.stdout)
    short = {"train.steps": 20, "evaluate": False}
    run = rlgraph.train(tmp_path / "spec.yaml", tmp_path / "run", short)
    assert (run.summary["updates"], run.spec["env"]["kwargs"]) == (20, {"objective": "halt"})


def test_an_objective_with_other_settings_is_no_match(convert):
    conversion = convert(APPLICATION.replace("move: 22", "move: 21"))
    assert conversion.spec["env"]["kwargs"] == {"objective": "find_label"}
    assert any("ActionSet" in note and "no match" in note for note in conversion.notes)


def test_signals_and_heads_that_the_environment_lacks_are_named(convert):
    text = AGENT.replace("input: canMoveStates", "input: sensor").replace("sensorAction", "halt")
    conversion = convert(text.replace("outputSize: 40", "outputSize: 15"))
    network, notes = conversion.spec["network"], "\n".join(conversion.notes)
    assert network["body"]["concat"] == ["code", "seen"]
    assert network.keys() == {"body", "skip", "move", "sensorAction", "critic"}
    assert network["sensorAction"]["layers"][1:] == ["tanh", {"softmax": 0.434}]
    assert conversion.spec["algorithm"]["actor_weights"] == {"move": 10, "sensorAction": 10}
    for words in ("signals: sensor", "signals: bumps", "halt", "no head sensorAction", "not 15"):
        assert words in notes


def test_later_releases_name_files_from_the_folder_of_the_file_that_names_them(tmp_path, convert):
    (tmp_path / "conf").mkdir()
    (tmp_path / "conf/small.yml").write_text(AGENT)
    (tmp_path / "conf/room.yml").write_text("objective: ../stay.yml\nradarGrid: 0.1")
    (tmp_path / "stay.yml").write_text("[{class: AvoidContact}, {class: ActionSet, move: 22}]")
    (tmp_path / "seek.yml").write_text("[{class: AvoidContact}, {class: a.MoveToLabel}]")
    text = "agent: conf/small.yml\nenvironment: conf/room.yml\nrobot: conf/absent.yml\n"
    conversion, inline = convert(text), convert(APPLICATION)
    assert conversion.spec == inline.spec
    for note in (": robot", " from conf/small.yml: modelPath", " from conf/room.yml: radarGrid"):
        assert f"not carried over{note}" in conversion.notes
    graded = convert(text + "rewardFunction: seek.yml")
    assert graded.spec["env"]["kwargs"] == {"objective": "approach_label"}
    with pytest.raises(UsageError, match=r"agent.yml:4: rewardFunction: .* no file .*lost.yml"):
        convert(text + "rewardFunction: lost.yml")
    (tmp_path / "conf/small.yml").write_text(AGENT.replace("eta: 30e-6", "eta: fast"))
    with pytest.raises(UsageError, match=r"small.yml:5: eta: it must be a number"):
        convert(text)


def sensed(conversion, tmp_path, name):
    """A block's first four values, for an unknown, an empty, a hindered and a labelled sector."""
    spec = conversion.spec | {"train": {"steps": 1}, "evaluate": False}
    policy = rlgraph.train(spec, tmp_path / name).policy()
    states, distances = np.resize([0, 1, 2, 3], 24), np.resize([0, 0, 1.5, 2.5], 24)
    obs = {"canMoveStates": 3, "sectorStates": states, "sectorDistances": distances}
    return policy.outputs(obs)[name].ravel()[:4].tolist()


@pytest.mark.parametrize(
    ("processor", "header", "values"),
    [
        ("class: NotProcessor, input: knownSectors", "", [1, 0, 0, 0]),
        ("class: EqualsToProcessor, input: sectorStates, value: 2", "", [0, 0, 1, 0]),
        ("class: EqualsToProcessor, input: sectorStates, value: 2", WORLD, [0, 0, 1, 1]),
        ("class: EqualsToProcessor, input: sectorStates, value: 3", WORLD, [0, 0, 0, 1]),
        ("class: AndProcessor, inputs: [markerStates, sectorStates]", "", [0, 0, 0, 1]),
        ("class: PartitionProcessor, input: markerDistances, numTiles: 3", "", [0, 0, 0, 2]),
    ],
)
def test_the_signals_of_other_releases_keep_their_meaning(
    convert, tmp_path, processor, header, values
):
    text = AGENT.replace("class: FeaturesProcessor, input: canMoveStates", processor)
    assert sensed(convert(header + text), tmp_path, "bumps") == values


def test_an_older_agent_has_a_rate_for_each_output(convert):
    text = AGENT.replace("eta: 30e-6\n", "").replace("alphas: {", "alphas: {critic: 0.5, ")
    algorithm = convert(text).spec["algorithm"]
    assert algorithm["learning_rate"] == 0.5
    assert algorithm["actor_weights"] == {"move": 20, "sensorAction": 10}


def test_a_key_stays_within_its_comment(convert):
    odd = convert(AGENT + '"a\\nversion: 2\\x07": 1\n')
    assert yaml.safe_load(odd.text()) == convert(AGENT).spec


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no Wheelly file"),
        ("env: CartPole-v1", "no Wheelly file"),
        ("a: [", "not valid YAML"),
        ("agent: other.yml", "no 'other.yml'"),
        (AGENT.replace("TDAgentSingleNN", "RandomAgent"), "yml:1: class: 'RandomAgent' cannot"),
        (AGENT.replace("lambda: 0.4\n", ""), "lambda is missing"),
        (AGENT.replace("eta: 30e-6", "eta: fast"), "yml:5: eta: it must be a number"),
        (AGENT.replace("dropOut: 0.8", "dropOut: 0"), "probability of keeping"),
        (AGENT.replace("type: relu", "type: rellu"), "did you mean 'relu'"),
        (AGENT.replace("name: spare,", "name: rings,"), "defined twice"),
        (AGENT.replace("bumps, code, seen", "sensor"), "sensor, and the critic cannot"),
        (AGENT.replace("bumps, code", "camera, code"), "move would no longer sense camera"),
        (AGENT.replace("input: canMoveStates", "input: contacts"), "no longer sense contacts"),
        (AGENT.replace("input: sectorStates", "input: cellStates"), "sense distances, the map"),
        (AGENT.replace("[body, body]", "[body, bumps]"), "one shape"),
    ],
    ids=lambda text: text[:24],
)
def test_a_bad_file_is_refused(convert, text, message):
    with pytest.raises(UsageError, match=message):
        convert(text)


def test_a_damaged_file_converts_or_is_refused(convert):
    def places(value):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            if isinstance(value[key], dict | list):
                yield from places(value[key])

    rng, refused = random.Random(0), 0
    for _ in range(60):
        data = parse(APPLICATION, "").plain()
        holder, key = rng.choice(list(places(data)))
        holder[key] = rng.choice([None, [], {}, 0, -1.5, True, "skip", "x", ["x"]])
        try:
            assert convert(dump(data)).spec["algorithm"]["type"] == "td_ac"
        except UsageError:
            refused += 1
    assert 0 < refused < 60
