"""A user's own layers, optimisers and algorithms have all that the built-in ones have."""

import json
import textwrap

import jsonschema
import numpy as np
import pytest

import rlgraph
from rlgraph.compiler.agent import Learner
from rlgraph.compiler.experiment import compile_spec
from rlgraph.compiler.language import schema
from rlgraph.views.mermaid import diagram
from tests.faults.fault_support import arrays, differing, finish, python, train, write_spec

MINE = '''
from typing import Annotated, Literal


@nn.layer
def gated(x: nn.Tensor, by: nn.Tensor, kind: Literal["soft", "hard"] = "soft"):
    """x times a gate."""
    gate = by @ nn.parameter("w", (by.shape[1], x.shape[1]), lambda rng: rng.normal())
    return x * (nn.sigmoid(gate) if kind == "soft" else nn.clip(gate, 0, 1))


@nn.layer
def jitter(x, size: Annotated[float, nn.Key(nn.FRACTION, "The deviation.")] = 0.1):
    return x + size * nn.random().normal(x.shape) if nn.is_training() else x


@nn.preprocessor
def smoothed(x, rate=0.5):
    return nn.memory(x.shape[1], lambda first, last: nn.where(first, x, last + rate * (x - last)))


@nn.optimizer
class Heavy(nn.UpdateRule):
    beta: float = 0.9

    def update(self, parameter, gradient, rate):
        velocity = self.slot("velocity", parameter)
        velocity.assign(self.beta * velocity + gradient)
        parameter.assign(parameter - rate * velocity)


@nn.algorithm
class Cautious(nn.OffPolicy):
    """It prefers the actions that it has taken most."""

    trust: float = 0.5
    learning_starts = 20
    batch_size = 8
    actions = "discrete"

    def outputs(self):
        return {"q": nn.Output(self.task.heads[0].size)}

    def decide(self, forward, stream=None):
        return nn.argmax(forward["q"] + self.trust * self.state("habit", (1, 2)))

    def learn(self, batch):
        later = self.forward(batch.next_obs, self.target())["q"].max(1)
        q = nn.pick(self.forward(batch.obs, training=True)["q"], batch.action)
        self.minimize(batch.mean((q - batch.reward - batch.discount * later) ** 2), self.group("q"))
        self.state("habit", (1, 2)).assign(nn.one_hot(batch.action, 2).mean(0))
        self.update_targets()
'''
SPEC = {
    "imports": ["mine.py"],
    "env": "CartPole-v1",
    "preprocess": {"calm": {"input": "obs", "layers": [{"smoothed": 0.25}]}},
    "network": {
        "q": {"input": "calm", "layers": [{"dense": 8}, {"gated": "obs"}, "jitter", {"dense": 2}]}
    },
    "algorithm": {"type": "cautious", "optimizer": {"heavy": 0.5}},
    "train": {"steps": 300},
    "evaluate": {"every": 100, "episodes": 1},
}


def project(folder, code=MINE, spec=SPEC):
    folder.mkdir(exist_ok=True)
    (folder / "mine.py").write_text("from rlgraph import nn\n" + textwrap.dedent(code), "utf-8")
    return write_spec(folder / "spec.yaml", spec)


def refusal(spec, overrides=None):
    with pytest.raises(rlgraph.UsageError) as caught:
        Learner(compile_spec(spec, overrides))
    return str(caught.value)


def test_a_resumed_run_is_exact(tmp_path):
    spec = project(tmp_path)
    whole = train(spec, tmp_path / "whole")
    train(spec, tmp_path / "parts", {"train.steps": 200})
    parts = train(spec, tmp_path / "parts", resume=True)
    assert any("velocity" in name for name in arrays(whole))
    assert differing(arrays(whole), arrays(parts)) == []


def test_state_that_decide_reads_is_in_the_best_policy_and_its_export(tmp_path):
    run = train(project(tmp_path), tmp_path / "run", {"algorithm.trust": 1e4})
    habit = arrays(run, which="best")["habit"]
    assert habit.sum() == 1 and np.ptp(habit) > 0
    assert rlgraph.load(run).act(np.zeros(4)) == habit.argmax()
    done = finish(python("-m", "rlgraph", "export", run.folder, "-o", tmp_path / "policy.py"))
    assert done.status == 0, done.err
    exported = {}
    exec((tmp_path / "policy.py").read_text("utf-8"), exported)
    assert exported["Policy"]().act(np.zeros(4)) == habit.argmax()


def test_load_imports_nothing_and_says_what_to_import(tmp_path):
    run = train(project(tmp_path), tmp_path / "run")
    load = f"import rlgraph; rlgraph.load({str(run.folder)!r})"
    assert f"first import {tmp_path / 'mine.py'}" in finish(python("-c", load, cwd=tmp_path)).err
    assert finish(python("-c", f"import mine; {load}", cwd=tmp_path)).status == 0


def test_keys_are_checked_with_their_line_and_reach_the_schema_and_the_diagram(tmp_path):
    spec = project(tmp_path)
    spec.write_text(spec.read_text("utf-8").replace("jitter", "{jitter: 7}"), "utf-8")
    line = 1 + [("jitter" in x) for x in spec.read_text("utf-8").splitlines()].index(True)
    assert f"spec.yaml:{line}: network.q.layers.2.jitter.size: expected a number" in refusal(spec)
    assert "did you mean 'trust'" in refusal(project(tmp_path), {"algorithm.trost": 1})
    assert "kind hard" in diagram(compile_spec(spec, {"network.q.layers.1.gated.kind": "hard"}))
    own = schema([str(tmp_path / "mine.py")])
    jsonschema.validate(SPEC, own)
    assert "x times a gate." in json.dumps(own) and "x times a gate." not in json.dumps(schema())


def test_two_projects_may_use_one_name_and_an_edit_counts(tmp_path):
    def width(folder, copies):
        code = f"@nn.layer\ndef widen(x):\n    return nn.concat([x] * {copies})\n"
        network = {"q": {"input": "obs", "layers": ["widen", {"dense": 2}]}}
        spec = {
            "imports": ["mine.py"],
            "env": "CartPole-v1",
            "network": network,
            "algorithm": "dqn",
        }
        return compile_spec(project(tmp_path / folder, code, spec)).model.nodes[1].shape[0]

    assert [width("a", 1), width("b", 2), width("a", 1), width("a", 10)] == [4, 8, 4, 40]
    third = {"env": "CartPole-v1", "algorithm": "dqn"}
    assert "did you mean 'relu'" in refusal(third, {"network.activation": "rellu"})
    assert "widen is defined in" in refusal(third, {"network.activation": "widen"})


LAYER = "@nn.layer\ndef faulty(x):\n    "
DQN = "from rlgraph.algorithms.dqn import DQN\n@nn.algorithm\nclass Faulty(DQN):\n    "
LEARN = (
    DQN
    + """target_update_interval = None
    def learn(self, b):
        error = (self.forward(b.obs)["q"] - self.forward(b.next_obs, self.target())["q"]).sum(1)
        """
)
MISTAKES = {
    "syntax": ("def faulty(x:\n", "mine.py:2: SyntaxError"),
    "import": ("import no_such_package\n", "mine.py:2: ModuleNotFoundError"),
    "built-in": ("@nn.layer\ndef relu(x): return x\n", "mine.py:2: relu is the name of a built-in"),
    "twice": (2 * (LAYER + "return x\n"), "mine.py:5: the layer faulty is defined twice"),
    "key": ("@nn.layer\ndef faulty(x, f: dict): return x\n", "mine.py:2: a spec cannot give"),
    "name": (LAYER + "return y\n", "mine.py:4: NameError"),
    "branch": (
        LAYER + "return x if x > 0 else -x\n",
        "mine.py:4: TypeError: a tensor has no value",
    ),
    "shape": (LAYER + "return x + nn.parameter('b', 3)\n", "mine.py:4: ValueError"),
    "batch": (LAYER + "return x * nn.parameter('b', x.shape)\n", "mine.py:4: the shape of 'b'"),
    "draw": (LAYER + "return nn.random().normal(x.shape)\n", "mine.py:4: it may draw random"),
    "nothing": (LAYER + "x + 1\n", "mine.py:3: it must return a tensor"),
    "reduced": (LAYER + "return x.sum()\n", "mine.py:3: it must keep the first axis"),
    "block": (DQN + "def learn(self, b): self.forward(b.obs)['v']\n", "mine.py:5: LookupError"),
    "frozen": (DQN + "def setup(self): self.gamma = 1\n", "mine.py:5: AttributeError: gamma"),
    "action": (DQN + "def decide(self, f, s=None): return f['q']\n", "mine.py:5: an action must"),
    "missing": ("@nn.algorithm\nclass Faulty(nn.OffPolicy): pass\n", "needs the method outputs"),
    "init": (DQN + "def __init__(self): pass\n", "mine.py:3: write no __init__"),
    "torch": (
        LEARN + "error.unsqueeze(1)\n",
        "mine.py:8: AttributeError: 'Tensor' object has no attribute 'unsqueeze'; write x[:, None]",
    ),
    "pairs": (LEARN + "b.mean(nn.square(error.reshape(-1) - b.reward))\n", "which pairs all rows"),
    "stale": (
        LEARN + "self.minimize(b.mean(error**2), self.group('q'))\n",
        "self.update_targets()",
    ),
    "detached": (LEARN + "self.minimize(error.detach().sum(), self.group('q'))\n", "not depend"),
    "left out": (
        LEARN + "self.minimize(error.sum() * self.parameter('t'), self.group('q'))\n"
        "        self.update_targets()\n",
        "no minimize changes t;",
    ),
    "rate": (DQN + "v_learning_rate: float = 0.1\n", "no group is named 'v'"),
    "idle": (DQN + "def learn(self, b): pass\n", "never changes a weight"),
}


@pytest.mark.parametrize("name", MISTAKES)
def test_a_mistake_gets_a_message_with_its_line(name, tmp_path):
    code, message = MISTAKES[name]
    spec = {"imports": ["mine.py"], "env": "CartPole-v1", "algorithm": "faulty"}
    if "class" not in code:
        spec |= {"algorithm": "dqn", "network": {"activation": "faulty"}}
    assert message in refusal(project(tmp_path, code, spec))
