"""Each export against `policy.act`: under onnxruntime, built by gcc, and in a bare Python."""

import ctypes
import os
import pickle
import subprocess
import sys
from pathlib import Path

import gymnasium
import numpy as np
import onnx
import onnxruntime
import pytest
from gymnasium import spaces
from typer.testing import CliRunner

import rlgraph
from rlgraph import nn
from rlgraph.cli import app
from rlgraph.compiler.experiment import compile_spec
from rlgraph.envs.interface import Interface
from rlgraph.examples import examples
from rlgraph.exporters import export
from rlgraph.graph import formulas
from rlgraph.graph.tensor import apply
from rlgraph.spaces import Layout
from rlgraph.training import checkpoint
from tests.engine.random_programs import Expressions, Pair
from tests.random_models import random_network
from tools.small_runs import RUNNABLE_SPECS

GCC = ["gcc", "-std=c99", "-Wall", "-Wextra", "-Werror", "-pedantic"]
EPISODES, STEPS = 50, 20  # ONNX runs the episodes side by side, as one batch.
BARE_PYTHON = """
import pickle, runpy, sys
for module in ("rlgraph", "gymnasium", "numba"):
    sys.modules[module] = None
policy, actions = runpy.run_path(sys.argv[1]), []
for episode in pickle.load(sys.stdin.buffer):
    policy["reset"]()
    actions += [policy["act"](observation, mask) for observation, mask in episode]
pickle.dump(actions, sys.stdout.buffer)
"""


def flat(space, value):
    layout = Layout(space)
    layout.write(value, row := np.zeros(layout.size))
    return row


def run_onnx(run, obs, masks):
    content = export(run, "onnx")
    onnx.checker.check_model(content, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(content, options)
    shapes = {x.name: x.shape[1:] for x in session.get_inputs()}
    assert list(shapes) == ["obs", *(x for x in ("mask", "state") if x in shapes)]
    given = {"state": np.zeros((len(obs), *shapes["state"]), "f")} if "state" in shapes else {}
    actions = []
    for step in range(obs.shape[1]):
        given["obs"] = obs[:, step].reshape(-1, *shapes["obs"])
        given |= {} if masks is None else {"mask": masks[:, step]}
        action, *state = session.run(None, given)
        given |= zip(["state"], state, strict=False)
        actions.append(action.reshape(len(obs), -1))
    return np.stack(actions, 1)


def build_c(run, folder):
    (folder / "agent.c").write_bytes(export(run, "c", "agent"))
    (folder / "size.c").write_text(
        '#define AGENT_HEADER\n#include "agent.c"\nint size(void) { return sizeof(agent_state); }\n'
    )
    command = [*GCC, "-shared", "-fPIC", "-o", "agent.so", "agent.c", "size.c", "-lm"]
    subprocess.run(command, cwd=folder, check=True)
    library = ctypes.CDLL(str(folder / "agent.so"))
    return library, np.full(library.size(), 0xFF, np.uint8)  # NaN, until it is reset or written


def run_c(run, folder, obs, masks, actions):
    library, state = build_c(run, folder)
    for episode in range(len(obs)):
        library.agent_reset(state.ctypes)
        for step in range(obs.shape[1]):
            rows = [x[episode, step].ctypes for x in (obs, masks, actions) if x is not None]
            assert library.agent_act(state.ctypes, *rows) == 0
    return actions


def run_numpy(run, folder, episodes):
    (folder / "agent.py").write_bytes(export(run, "numpy"))
    command = [sys.executable, "-W", "error", "-c", BARE_PYTHON, folder / "agent.py"]
    return pickle.loads(subprocess.check_output(command, input=pickle.dumps(episodes)))


def form(value):
    if isinstance(value, dict):
        return {key: form(member) for key, member in value.items()}
    if isinstance(value, tuple):
        return tuple(map(form, value))
    return (value.dtype, value.shape) if isinstance(value, np.ndarray) else type(value)


def check_exports(run, folder, unread=(), mask_of=None, mask_given=False, count=EPISODES):
    """`unread` keys are left out of every observation. Returns the policy's flat actions."""
    policy = rlgraph.load(run)
    space, rng = policy.observation_space, np.random.default_rng(0)
    space.seed(0)
    episodes = [[space.sample() for _ in range(STEPS)] for _ in range(count)]
    masks = mask_of and np.array([[mask_of(x, rng) for x in e] for e in episodes], np.float32)
    calls = [
        [(x, masks[i, j] if mask_given else None) for j, x in enumerate(episode)]
        for i, episode in enumerate(episodes)
    ]
    expected = []
    for episode in calls:
        policy.reset()
        expected += [policy.act(*call) for call in episode]
    if unread:
        space = spaces.Dict({key: x for key, x in space.items() if key not in unread})
    obs = np.array([[flat(space, x) for x in episode] for episode in episodes], np.float32)

    leaves = Layout(policy.action_space).leaves
    whole = all(leaf.discrete for leaf in leaves)
    wanted = np.array([flat(policy.action_space, x) for x in expected])
    span = np.concatenate([(x.high - x.low).ravel() * (not x.discrete) for x in leaves])
    tolerance = 1e-5 * np.where(np.isfinite(span), span, np.abs(wanted).max())
    from_numpy = run_numpy(run, folder, calls)
    assert form(from_numpy[0]) == form(expected[0])
    buffer = np.zeros((count, STEPS, wanted.shape[1]), np.int32 if whole else np.float32)
    results = {
        "onnx": run_onnx(run, obs, masks),
        "c": run_c(run, folder, obs, masks, buffer),
        "numpy": np.array([flat(policy.action_space, x) for x in from_numpy]),
    }
    assert results["onnx"].dtype == (np.int64 if whole else np.float32)
    for name, actions in results.items():
        wrong = ~(np.abs(actions.reshape(wanted.shape) - wanted) <= tolerance)
        assert not wrong.any(), f"{name}: {wrong.sum()} actions differ"
    return wanted


def random_policy(folder, observations, actions, spec, seed=0):
    """A checkpoint for these spaces, with every weight and statistic drawn at random."""
    spec = {"env": "Unused-v0", "algorithm": "ppo", **spec}
    experiment = compile_spec(spec, interface=Interface(observations, actions, 100))
    variables = experiment.model.weights.variables(experiment.model.nodes)
    if isinstance(experiment.algorithm, nn.OnPolicy):
        variables += experiment.algorithm.log_stds(experiment.model)
    rng, arrays = np.random.default_rng(seed), {}
    for x in variables:
        values = rng.normal(size=x.shape) * (1 / np.sqrt(x.shape[0]) if x.shape[1:] else 0.1)
        positive = x.name.endswith(("variance", "gain", "scale"))
        arrays[x.name] = (0.5 + np.abs(values) if positive else values).astype(np.float32)
    checkpoint.save(folder / checkpoint.LAST, experiment, arrays)
    return folder


def box(*shape, bound=3.0):
    return spaces.Box(-bound, bound, shape)


@pytest.mark.parametrize("name", RUNNABLE_SPECS)
def test_shipped_spec(name, tmp_path):
    keys = compile_spec(examples()[name]).spec["algorithm"]
    early = {"learning_starts": 200, "buffer_size": 1000, "n_steps": 16, "batch_size": 16}
    early["sequence_length"] = 8
    overrides = {f"algorithm.{k}": v for k, v in early.items() if isinstance(keys.get(k), int)}
    overrides |= {"train": {"steps": 320}, "evaluate": False}
    run = rlgraph.train(examples()[name], tmp_path / "run", overrides)
    policy = run.policy()
    read = {x.name for x in policy.experiment.model.actor_nodes}
    space = policy.observation_space
    unread = [k for k in space if f"obs.{k}" not in read] if isinstance(space, spaces.Dict) else ()
    check_exports(run, tmp_path, unread)


def random_preprocessors(rng):
    """Pipelines on a [2, 3] Box, joined in the block `all`."""

    def pick(options):
        return options[rng.integers(len(options))]

    memory = [{"stack": 1}, {"stack": 3}, {"integrate": {"gain": 0.3, "limit": 2}}]
    shaping = [{"scale": 0.5}, {"clip": [-2, 2]}, {"select": [0, -1, 2, 3]}, "minmax"]
    coding = [[{"tiles": 2}], [{"partition": 4}, "features"], [{"partition": 3}, {"equals": 1}]]
    preprocess = {
        "smooth": {"input": "obs", "layers": [pick(shaping), pick(memory), "normalize"]},
        "past": {"input": pick(["obs", "smooth"]), "layers": [{"stack": 2}, {"scale": 0.3}]},
        "coded": {"input": "obs", "layers": [*pick(coding), pick(["not", *memory])]},
        "sign": {"input": "obs", "layers": [{"partition": 2}]},
        "high": {"input": "obs", "layers": [{"partition": 3}, {"equals": 2}]},
        "logic": {pick(["and", "or", "decode"]): ["sign", "high"], "layers": [{"mask": "sign"}]},
    }
    return preprocess | {"all": {"concat": list(preprocess), "layers": [{"scale": 0.5}]}}


@pytest.mark.parametrize("seed", range(12))
def test_random_graph(seed, tmp_path):
    auto, value, rng = {"dense": "auto"}, {"critic": [{"dense": 1}]}, np.random.default_rng(seed)
    algorithm, actions, heads = [
        ("dqn", spaces.Discrete(9), {"q": [auto, "dueling"]}),
        ("a2c", spaces.Discrete(9), {"actor": [auto, "softmax", {"epsilon_mix": 0.1}], **value}),
        ("ppo", box(2), {"actor": [auto], **value}),
        ("td3", box(3), {"actor": [auto, "tanh"], **value}),
        ("sac", box(2), {"actor": [auto], "std": [auto, "softplus"], **value}),
        ("td_ac", box(1), {"actor": [auto, "tanh"], **value}),
    ][seed % 6]
    network = random_network(rng, heads, ["all"], critic_reads_action=algorithm in ("td3", "sac"))
    network[next(iter(heads))]["concat"].append("all")  # or a deep one may take one action only
    spec = {"algorithm": algorithm, "preprocess": random_preprocessors(rng), "network": network}
    taken = check_exports(random_policy(tmp_path, box(2, 3), actions, spec, seed), tmp_path)
    assert isinstance(actions, spaces.Discrete) or len(np.unique(taken)) > 100


AWKWARD = ["*/ #error ??/", 'größe"""\n\\', "$x {0}"]
SPACES = {
    "start": (spaces.Discrete(7, start=-1), spaces.Discrete(3, start=-1)),
    "zero width": (box(3), spaces.Box(np.float32([0, -10, 2]), np.float32([1, 30, 2]))),
    "scalars": (box(), spaces.Box(-1, 4, (), np.float64)),
    "matrices": (spaces.Box(0, 9, (2, 2), np.uint8), box(2, 2)),
    "integers": (box(3), spaces.Box(-4, 9, (2,), np.int32)),
    "unbounded": (box(3, bound=np.inf), box(2, bound=np.inf)),
    "multi": (spaces.MultiBinary(5), spaces.MultiDiscrete([3, 1, 4], start=[1, 0, -2])),
    "nested": (
        spaces.Tuple([spaces.Discrete(3), spaces.Dict(b=box(2), a=spaces.MultiDiscrete([2, 3]))]),
        spaces.Tuple([spaces.Discrete(3), box(2), spaces.MultiBinary(2)]),
    ),
    "awkward names": (
        spaces.Dict({name: box(2) for name in AWKWARD}),
        spaces.Dict({name + "!": spaces.Discrete(3) for name in AWKWARD}),
    ),
}


@pytest.mark.parametrize("case", SPACES)
def test_spaces(case, tmp_path):
    run = random_policy(tmp_path, *SPACES[case], {"network": {"hidden": [16]}})
    assert len(np.unique(check_exports(run, tmp_path), axis=0)) > 1


def test_what_only_the_critic_reads_is_left_out(tmp_path):
    spec = {
        "preprocess": {"past": {"input": "secret", "layers": [{"stack": 3}]}},
        "network": {
            "actor": {"concat": ["z", "a"], "layers": [{"dense": "auto"}]},
            "critic": {"concat": ["past", "a"], "layers": [{"dense": 1}]},
        },
    }
    observations = spaces.Dict(a=box(2), secret=box(5), z=box(1))
    run = random_policy(tmp_path, observations, box(2), spec)
    check_exports(run, tmp_path, unread=["secret"])
    assert [x.name for x in onnx.load_from_string(export(run, "onnx")).graph.input] == ["obs"]
    exec(export(run, "numpy"), module := {})
    given = {"a": [1, 2], "z": [0.5]}
    assert module["act"](given) == pytest.approx(rlgraph.load(run).act(given), abs=1e-5)


@pytest.mark.parametrize("source", ["legal", "info.legal", "action_masks()"])
def test_masks(source, tmp_path):
    def mask_of(observation, rng):
        mask = observation["legal"] if source == "legal" else rng.integers(2, size=7) * 5
        mask[[rng.integers(3), 3 + rng.integers(4)]] = 1
        return mask

    legal = {"legal": spaces.MultiBinary(7)} if source == "legal" else {}
    spec = {
        "env": {"id": "Unused-v0", "action_mask": source},
        "preprocess": {"past": {"input": "x", "layers": [{"stack": 2}]}},
    }
    run = random_policy(
        tmp_path, spaces.Dict(x=box(3), **legal), spaces.MultiDiscrete([3, 4]), spec
    )
    check_exports(run, tmp_path, legal, mask_of, mask_given=not legal)


def test_a_nested_mask_as_gymnasium_writes_it(tmp_path):
    actions = spaces.MultiDiscrete([[2, 3], [4, 2]])
    spec = {"env": {"id": "Unused-v0", "action_mask": "info.legal"}}
    exec(export(random_policy(tmp_path, box(2), actions, spec), "numpy"), module := {})
    only = [[np.eye(n, dtype=np.int8)[n - 1 - n % 2] for n in row] for row in actions.nvec]
    mask = tuple(map(tuple, only))
    np.testing.assert_array_equal(module["act"]([0, 1], mask), actions.sample(mask))


def test_bad_input_is_refused_and_changes_no_state(tmp_path):
    spec = {
        "env": {"id": "Unused-v0", "action_mask": "info.legal"},
        "preprocess": {"sum": {"input": "obs", "layers": ["integrate"]}},
    }
    run = random_policy(tmp_path, box(2), spaces.Discrete(2), spec)
    library, state = build_c(run, tmp_path)
    library.agent_reset(state.ctypes)
    exec(export(run, "numpy"), module := {})
    policy, before, action = module["Policy"](), state.copy(), np.int32([7])
    for obs, mask, problem in (([1, np.nan], [1, 1], "finite"), ([1, 2], [0, 0], "no action")):
        rows = np.float32([obs, mask])
        assert library.agent_act(state.ctypes, rows[0].ctypes, rows[1].ctypes, action.ctypes) == 1
        with pytest.raises(ValueError, match=problem):
            policy.act(obs, mask)
    for obs, mask, problem in (([1, 2, 3], [1, 1], "shape"), ([1, 2], None, "mask=")):
        with pytest.raises(ValueError, match=problem):
            policy.act(obs, mask)
    assert action == 7 and (state == before).all() and not policy.state.any()


@nn.layer
def every_formula(x):
    unit, total = nn.sigmoid(x), nn.expand(x.reduce("sum_squares", 1), 1, x.shape[1])
    for op, formula in formulas.ELEMENTWISE.items():
        total += apply(op, *(unit, unit * 0.5, x)[: formulas.array_count(formula)])
    return total * 0.02


@nn.layer
def random_expressions(x, seed: int = 0):
    """Its ops also reduce, slice and multiply along the axis of the batch."""

    def of_row(row):
        rng = np.random.default_rng(seed)
        pool = [Pair(part, np.ones(part.shape)) for part in (row, row.reshape(2, 3), row.T)]
        expressions = Expressions(rng, pool, sizes=(1, 2, 3), without=["scan"])
        for _ in range(40):
            expressions.grow()
        parts = [nn.tanh(part.tensor).reshape(1, part.value.size) for part in pool]
        return nn.concat([(y * rng.normal(size=y.shape)).mean(1) for y in parts if y.size])

    return nn.concat([of_row(row[None]) for row in x], 0).cast(nn.F32)


@nn.layer
def running_sums(x):
    return nn.concat([nn.scan(row, 0.5)[None] for row in x], 0)


def policy_with(layer, folder):
    blocks = {"actor": [layer, {"dense": "auto"}], "critic": [{"dense": 1}]}
    network = {name: {"input": "obs", "layers": layers} for name, layers in blocks.items()}
    spec = {"imports": [__name__], "preprocess": {}, "network": network}
    return random_policy(folder, box(6), box(2, bound=np.inf), spec)


def test_every_elementwise_op_exports(tmp_path):
    check_exports(policy_with("every_formula", tmp_path), tmp_path)


@pytest.mark.parametrize("seed", range(int(os.environ.get("RLGRAPH_TEST_LAYERS", 8))))
def test_random_layer(seed, tmp_path):
    run = policy_with({"random_expressions": seed}, tmp_path)
    assert len(np.unique(check_exports(run, tmp_path, count=3))) > 50


def test_an_op_that_cannot_be_exported_is_named(tmp_path):
    with pytest.raises(rlgraph.UsageError, match="the op scan"):
        export(policy_with("running_sums", tmp_path), "c")


@pytest.mark.parametrize("format", ["onnx", "c", "numpy"])
def test_a_weight_that_is_not_finite_is_refused(format, tmp_path):
    saved = checkpoint.Checkpoint.find(random_policy(tmp_path, box(3), box(2), {}))
    arrays = saved.arrays()
    arrays[min(name for name in arrays if name.startswith("network/actor"))].flat[0] = np.nan
    checkpoint.save(saved.path, saved.experiment(), arrays)
    with pytest.raises(rlgraph.UsageError, match="not finite"):
        export(tmp_path, format)


@pytest.mark.parametrize(("center", "gain"), [(1e9, 1e3), (1e9, 1.0), (5e4, 0.7)])
def test_a_reading_must_survive_float32(center, gain, tmp_path):
    readings = spaces.Box(-np.inf, np.inf, (2,), np.float64)
    saved = checkpoint.Checkpoint.find(random_policy(tmp_path, readings, box(1), {}))
    arrays = saved.arrays()
    for ending, value in (("/center", center), ("/gain", gain)):
        (name,) = (name for name in arrays if name.endswith(ending))
        arrays[name][1] = value
    checkpoint.save(saved.path, saved.experiment(), arrays)
    if gain > 1:
        with pytest.raises(rlgraph.UsageError, match=r"feature 1 varies by 0\.001 around 1e\+09"):
            export(tmp_path, "numpy")
    else:
        exec(export(tmp_path, "numpy"), module := {})
        observation = np.array([0.3, center + 0.5 * (gain < 1)])
        expected = rlgraph.load(tmp_path).act(observation)
        assert module["act"](observation) == pytest.approx(expected, abs=1e-5)


def test_c_reuses_its_buffers(tmp_path):
    run = random_policy(tmp_path, box(4), box(1), {"network": {"hidden": [32] * 10}})
    assert build_c(run, tmp_path)[1].nbytes <= 4 * (3 * 32 + 1)


def test_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    spec = {"env": "Pendulum-v1", "algorithm": "td_ac", "train": {"steps": 600}}
    rlgraph.train({**spec, "evaluate": {"every": 100, "episodes": 1}}, "run")

    def command(*words):
        return CliRunner().invoke(app, ["export", "run", *words], catch_exceptions=False)

    observation = gymnasium.make("Pendulum-v1").reset(seed=0)[0]
    actions = []
    for which in ("best", "last"):
        command("-o", "out/policy.py", "--checkpoint", which)
        exec(Path("out/policy.py").read_text(), module := {})
        actions.append(module["act"](observation))
        assert actions[-1] == pytest.approx(rlgraph.load("run", which).act(observation), abs=4e-5)
    assert actions[0] != actions[1]

    command("--format", "c", "-o", "2 größe*.txt")
    assert "int policy_2_gr_e_act(" in Path("2 größe*.txt").read_text()
    subprocess.run([*GCC, "-O2", "-c", "-x", "c", "2 größe*.txt", "-o", "x.o"], check=True)
    for words in (["-o", "policy.bin"], ["--format", "c", "-o", "run/best.safetensors"]):
        with pytest.raises(rlgraph.UsageError):
            command(*words)
