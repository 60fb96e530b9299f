"""The CPU time of `act_batch` and of onnxruntime on one thread: `python -m tools.act_batch`."""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnxruntime

import rlgraph

ROWS, ROUNDS = 10_000, 15
CASES = [  # the environment, the algorithm and the hidden layers
    ("CartPole-v1", "dqn", [16]),
    ("CartPole-v1", "ppo", [64, 64]),
    ("Pendulum-v1", "ppo", [64, 64]),
    ("CartPole-v1", "dqn", [256, 256]),
    ("Hopper-v5", "sac", [256, 256]),
    ("Hopper-v5", "ppo", [1024, 1024]),
]


def milliseconds(*calls: Callable[[], object]) -> np.ndarray:
    """The median of each call. They take turns, so that a busy machine slows them alike."""
    spent = np.zeros((ROUNDS, len(calls)))
    for turn, which in np.ndindex(spent.shape):
        begun = time.process_time()
        calls[which]()
        spent[turn, which] = time.process_time() - begun
    return 1000 * np.median(spent, axis=0)


def compare(env: str, algorithm: str, hidden: list[int], folder: Path) -> np.ndarray:
    spec = {"env": env, "algorithm": algorithm, "network": {"hidden": hidden}}
    short = {"train.steps": 2048, "evaluate": False}
    policy = rlgraph.train(spec, folder, short, overwrite=True, curves=False).policy()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    session = onnxruntime.InferenceSession(rlgraph.export(policy, folder / "policy.onnx"), options)
    shape = ROWS, *policy.observation_space.shape
    observations = np.random.default_rng(0).standard_normal(shape, np.float32)
    inputs = {session.get_inputs()[0].name: observations}
    ours, theirs = policy.act_batch(observations), session.run(["action"], inputs)[0]
    if np.isclose(ours, theirs.reshape(ours.shape), atol=1e-4).mean() < 0.999:
        raise SystemExit(f"the two act differently for {algorithm} on {env}")
    return milliseconds(
        lambda: policy.act_batch(observations), lambda: session.run(["action"], inputs)
    )


def main() -> None:
    print("| Policy | Hidden layers | `act_batch`, ms | onnxruntime, ms | Speed-up |")
    print("|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for env, algorithm, hidden in CASES:
            ours, theirs = compare(env, algorithm, hidden, Path(folder))
            cells = f"{algorithm} on {env}", ", ".join(map(str, hidden)), f"{ours:.3g}"
            print(f"| {' | '.join(cells)} | {theirs:.3g} | {theirs / ours:.1f}× |", flush=True)


if __name__ == "__main__":
    main()
