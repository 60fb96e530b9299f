"""The five reference systems, each beside its original."""

import math
from collections.abc import Sequence
from statistics import median
from typing import Any

import numpy as np

from ..markdown import number, numbers, table
from . import probes, wheelly
from .entry import Baseline, Entry, Reference, Result, solved
from .report import curves, image, panels, paragraphs, score_table, shortfalls

Results = dict[str, Any]


def shipped(name: str, **settings: Any) -> Entry:
    return Entry(name, f"specs/{name}.yaml", title=f"`{name}`", **settings)


CARTPOLE, LANDER = solved("CartPole-v1"), solved("LunarLander-v3")
EACH_EPISODE = {"train.log_every": {"episodes": 1}}
ENTRIES = [
    *wheelly.ENTRIES,
    shipped("cartpole_td", reference=CARTPOLE),
    shipped("dc_motor_a2c", probe=probes.motor_steps),
    shipped("dc_motor_a2c_1ms"),
    Baseline("dc_motor_pi", probes.tuned_pi),
    shipped(
        "cartpole_a2c", overrides=EACH_EPISODE, reference=CARTPOLE, probe=probes.cartpole_in_wind
    ),
    Entry(
        "cartpole_a2c_no_mix",
        "specs/cartpole_a2c.yaml",
        {**EACH_EPISODE, "network.actor.layers.2.epsilon_mix": 0},
        reference=CARTPOLE,
        title="`cartpole_a2c`, ε = 0",
        probe=probes.cartpole_in_wind,
    ),
    shipped("reacher_ddpg", reference=Reference(30, "the original")),
    Baseline("reacher_baselines", probes.reacher_baselines),
    shipped("reacher_v5_ddpg", reference=solved("Reacher-v5")),
    shipped("lunar_lander_dqn", reference=Reference(216, "the original")),
    shipped("lunar_lander_dqn_tuned", reference=LANDER),
]
MEASURES = ["Measure", "Median", "The original", "Each seed"]


def measure_row(name: str, values: Sequence[float], original: str = "") -> list[str]:
    return [name, f"**{number(median(values))}**", original or "–", numbers(values)]


def overview(results: Results, image_name: str, *names: str) -> str:
    chosen = [results[name] for name in names]
    return paragraphs(score_table(chosen), shortfalls(chosen), curves(chosen, image_name))


def motor(results: Results) -> str:
    slow, fast, pi = (results[x] for x in ("dc_motor_a2c", "dc_motor_a2c_1ms", "dc_motor_pi"))
    errors = zip(probes.MOTOR_STEPS, zip(*slow.each("steady_errors"), strict=True), strict=True)
    rows = [
        measure_row(f"Steady-state error at {x} rad/s, % of 358", each, "1.1" * (x == 358))
        for x, each in errors
    ]
    rows.append(measure_row("Mean return of the four steps", slow.each("step_return"), "−7.52"))
    ratios = [score / pi["score"] for score in fast.each("score")]
    rows.append(measure_row("1 ms: integrated absolute error over the PI's", ratios))
    return f"""\
### DC motor

The Gaussian A2C speed controller of
[alerch97](https://github.com/alerch97/Reinforcement-Learning-controller-for-a-DC-motor), with its
network and settings. Its figures are not like for like: it zeroes the current at every step, does
not state its horizon, and its voltage limit does not fit its parameters. At its 0.05 s the motor
settles within one step, so `dc_motor_a2c_1ms` adds the real problem: 1 ms steps, random targets and
an unseen load.

{overview(results, "dc_motor", "dc_motor_a2c", "dc_motor_a2c_1ms")}

Each step starts from rest and lasts 240 samples, of which the last {probes.SETTLED} are the steady
state.

{table(MEASURES, rows)}

The PI controller has a clamped integral, and gains found by a grid and then Nelder–Mead on the very
episodes that are scored: Kp = {number(pi["kp"])} V·s/rad and Ki = {number(pi["ki"])} V/rad. Its
integrated absolute error is {number(pi["score"] * pi["iae_per_return"])} rad an episode, and the
agent's {number(fast.median() * pi["iae_per_return"])}. The agent sees more than the PI does: the
target and the previous sample, which allow feedforward and derivative action."""


def wind_chart(variants: dict[str, Result]) -> str:
    figure, (axes,) = panels(1)
    for index, (label, result) in enumerate(variants.items()):
        scores, colour = np.array(result.each("wind")), f"C{index}"
        axes.plot(probes.WIND_POWERS, scores.T, color=colour, alpha=0.3, linewidth=0.8)
        axes.plot(probes.WIND_POWERS, np.median(scores, 0), "o-", color=colour, label=label)
    axes.set(xlabel="wind power, radians", ylabel="score", ylim=(0, 520))
    axes.legend(frameon=False)
    return image(figure, "cartpole_wind", "Score against wind power: each seed, and the median")


def cartpole(results: Results) -> str:
    variants = {"ε = 0.001": results["cartpole_a2c"], "ε = 0": results["cartpole_a2c_no_mix"]}
    episodes = [x or math.inf for x in results["cartpole_a2c"].each("episodes_to_hold")]
    name = f"Episodes until the last {probes.HOLD_EPISODES} average {probes.HOLD} steps"
    wind = [
        [label, *map(number, np.median(result.each("wind"), 0))]
        for label, result in variants.items()
    ]
    dips = [
        [
            label,
            f"**{100 * result.median('dips'):.1f}**",
            ", ".join(f"{100 * x:.1f}" for x in result.each("dips")),
            ", ".join(map(str, result.each("longest_dip"))),
        ]
        for label, result in variants.items()
    ]
    return f"""\
### Cart-pole

An actor-critic with a shared trunk, whose original mixes ε = 0.001 of a uniform policy into the
softmax to damp the collapses that follow success. The original updates once per 60 episodes; ours
every 64 steps, with layer sizes and rates of our own.

{overview(results, "cartpole", "cartpole_a2c", "cartpole_a2c_no_mix")}

{table(MEASURES, [measure_row(name, episodes, "about 600")])}

The median score in a [wind](environments.md#windycartpole) that training never had:

{table(["Wind power", *map(str, probes.WIND_POWERS)], wind)}

{wind_chart(variants)}

A dip is an episode of under {probes.DIP} steps in the second half of training:

{table(["Mix", "Dips, % of episodes", "Each seed", "Most dips in a row"], dips)}

With these frequent, clipped updates neither variant collapses, so the mix has nothing to show."""


def reacher(results: Results) -> str:
    baselines = results["reacher_baselines"]
    return f"""\
### Reacher

DDPG with batch norm. The original reaches a mean of 30 in about 500 episodes on Unity's Reacher;
ours has 300 episodes on [our own model](environments.md#reacher) of that task, so the two are not
like for like. Random torques score {number(baselines["random"])} on it, and zero torques
{number(baselines["zero"])}. The same network also trains on MuJoCo's Reacher-v5, with a budget of
200,000 steps. The networks are the original's; the specs list the settings that differ.

{overview(results, "reacher", "reacher_ddpg", "reacher_v5_ddpg")}"""


def lander(results: Results) -> str:
    episodes = results["lunar_lander_dqn"].median("episodes")
    return f"""\
### Lunar lander

DQN with one hidden layer of 32 units. The original, on LunarLander-v2, passes 200 near episode
3,600 and scores 209 to 216. Ours trains on v3, for a median of {episodes:,.0f} episodes; the spec
lists the settings that differ. The tuned spec has a larger, dueling network and 500,000 steps.

{overview(results, "lunar_lander", "lunar_lander_dqn", "lunar_lander_dqn_tuned")}"""


def section(results: Results) -> str:
    parts = ["## The five reference systems"]
    for system in (wheelly.wheelly, motor, cartpole, reacher, lander):
        try:
            parts.append(system(results))
        except KeyError as missing:
            parts.append(f"### {system.__name__.title()}\n\nNot measured yet: {missing}.")
    return "\n\n".join(parts)
