"""The reference systems' measurements beyond a score: baselines, step responses, wind and dips."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

import gymnasium
import numpy as np
from scipy.optimize import minimize
from scipy.signal import cont2discrete

import rlgraph
from rlgraph.compiler.experiment import compile_spec
from rlgraph.envs.plants.dc_motor import MOTOR, TOP_SPEED

from .entry import EPISODES, ROOT
from .measure import columns

Actor = Callable[[Any], Any]
Episode = dict[str, np.ndarray]  # the reward and each info key, step by step

MOTOR_STEPS = (29, 173, 329, 358)
SETTLED = 30  # The steady state is the mean over this many last steps.
WIND_POWERS = (0.05, 0.1, 0.15, 0.175, 0.2, 0.25)
HOLD, HOLD_EPISODES, DIP = 200, 20, 475


def play(env: gymnasium.Env, start: Callable[[], Actor], count: int = EPISODES) -> list[Episode]:
    """The episodes that `rlgraph.evaluate` scores, with an actor from `start` for each."""
    episodes = []
    for seed in range(count):
        act, steps, ended = start(), defaultdict(list), False
        observation, _ = env.reset(seed=seed)
        while not ended:
            observation, reward, terminated, truncated, info = env.step(act(observation))
            for key, value in {"reward": reward, **info}.items():
                steps[key].append(value)
            ended = terminated or truncated
        episodes.append({key: np.array(values) for key, values in steps.items()})
    return episodes


def mean_return(episodes: Iterable[Episode]) -> float:
    return float(np.mean([episode["reward"].sum() for episode in episodes]))


def trained_actor(run: Any, sample: bool = False) -> Callable[[], Actor]:
    policy = run.policy()

    def start() -> Actor:
        policy.reset()
        return lambda observation: policy.act(observation, sample=sample)

    return start


def constant_actor(action: Any) -> Callable[[], Actor]:
    return lambda: lambda _: action


def random_actor(env: gymnasium.Env) -> Callable[[], Actor]:
    env.action_space.seed(0)
    return lambda: lambda _: env.action_space.sample()


# The DC motor.


def motor_steps(run: Any) -> dict[str, Any]:
    """One step from rest to each target. Nothing is random, so one episode says it all."""
    start = trained_actor(run)
    steps = [play(gymnasium.make("rlgraph/DCMotor-v0", target=x), start, 1)[0] for x in MOTOR_STEPS]
    errors = [100 * np.abs(step["error"][-SETTLED:]).mean() / TOP_SPEED for step in steps]
    return {"steady_errors": errors, "step_return": mean_return(steps)}


def pi_controller(kp: float, ki: float) -> Actor:
    """From errors to volts. The integral is clamped to the supply, against wind-up."""
    integral, limit = 0.0, MOTOR["input_limits"]

    def act(error: Any) -> Any:
        nonlocal integral
        integral = np.minimum(np.maximum(integral + ki * error, -limit), limit)
        return np.minimum(np.maximum(kp * error + integral, -limit), limit)

    return act


def tuned_pi() -> dict[str, float]:
    """The gains with the least error on the scored episodes: a grid, then Nelder–Mead.

    The search replays those episodes' targets and loads all at once. The score is the
    environment's own.
    """
    settings = compile_spec(ROOT / "specs/dc_motor_a2c_1ms.yaml").spec["env"]["kwargs"]
    env, period = gymnasium.make("rlgraph/DCMotor-v0", **settings), settings["sample_time"]
    idle = play(env, constant_actor(np.zeros(1)))
    targets, loads = (np.array([x[key] for x in idle]).T for key in ("target", "disturbance"))
    plant = np.array(MOTOR["A"]), np.array([MOTOR["B"], MOTOR["E"]]).T, np.eye(2), np.zeros((2, 2))
    a, b, *_ = cont2discrete(plant, period)

    def cost(log_gains: Any) -> float:
        act, state, total = pi_controller(*10 ** np.array(log_gains)), np.zeros((2, EPISODES)), 0.0
        for target, load in zip(targets, loads, strict=True):
            state = a @ state + b @ np.array([act(target - state[1]), load])
            total += np.abs(target - state[1]).sum()
        return total

    grid = [(p, i) for p in np.linspace(-2, 0.5, 11) for i in np.linspace(-3.5, -1, 11)]
    kp, ki = 10 ** minimize(cost, min(grid, key=cost), method="Nelder-Mead", tol=1e-2).x

    def start() -> Actor:
        act = pi_controller(kp, ki)
        return lambda observation: act(observation[:1])

    seconds_per_reward = -period / MOTOR["reward_scale"]
    return {
        "kp": kp,
        "ki": ki / period,
        "score": mean_return(play(env, start)),
        "iae_per_return": seconds_per_reward,
    }


# Cart-pole.


def episodes_to_hold(lengths: np.ndarray) -> int | None:
    """The episode at which the mean of the last few first reaches HOLD steps."""
    means = np.convolve(lengths, np.ones(HOLD_EPISODES), "valid") / HOLD_EPISODES
    reached = np.flatnonzero(means >= HOLD)
    return int(reached[0]) + HOLD_EPISODES if len(reached) else None


def late_dips(lengths: np.ndarray) -> dict[str, Any]:
    """The episodes of the second half of training that fall short, and the longest run of them."""
    late = lengths[np.cumsum(lengths) > lengths.sum() / 2]
    sound = np.flatnonzero(np.concatenate([[True], late >= DIP, [True]]))
    return {"dips": float(np.mean(late < DIP)), "longest_dip": int(np.diff(sound).max()) - 1}


def cartpole_training(run: Any) -> dict[str, Any]:
    """It needs a row of metrics for each episode."""
    lengths = columns(run.folder, "length")[:, 0]
    return {"episodes_to_hold": episodes_to_hold(lengths), **late_dips(lengths)}


def cartpole_in_wind(run: Any) -> dict[str, Any]:
    winds = [
        {"env.id": "rlgraph/WindyCartPole-v0", "env.kwargs.wind_power": x} for x in WIND_POWERS
    ]
    scores = [rlgraph.evaluate(run, EPISODES, overrides=wind).mean for wind in winds]
    return {"wind": scores, **cartpole_training(run)}


# Reacher.


def reacher_baselines() -> dict[str, float]:
    env = gymnasium.make("rlgraph/Reacher-v0")
    policies = {"random": random_actor(env), "zero": constant_actor(np.zeros(4))}
    return {name: mean_return(play(env, start)) for name, start in policies.items()}
