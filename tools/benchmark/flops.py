"""The arithmetic of a workload: the matrix products of its textbook update, and nothing else."""

from itertools import pairwise

from .workloads import WHEELLY_HEADS, WHEELLY_INPUTS_SET, Workload

SIZES = {
    "CartPole-v1": (4, 2),
    "LunarLander-v3": (8, 4),
    "Pendulum-v1": (3, 1),
    "HalfCheetah-v5": (17, 6),
    "Hopper-v5": (11, 3),
}
# The side, the channels and the actions.
PICTURES = {"MinAtar/Breakout-v1": (10, 4, 3), "RandomFrames-v0": (84, 4, 6)}


def forward(widths: tuple[int, ...]) -> int:
    return sum(2 * inputs * outputs for inputs, outputs in pairwise(widths))


def trained(widths: tuple[int, ...]) -> int:
    """Forward, the weights' gradients, and the inputs' gradients of all but the first layer."""
    return 2 * forward(widths) + forward(widths[1:])


def on_pictures(workload: Workload) -> float:
    (side, channels, actions), layers = PICTURES[workload.env_name], []
    for filters, size, stride in workload.convolutions:
        side = (side - size) // stride + 1
        layers.append(side**2 * forward((size**2 * channels, filters)))
        channels = filters
    dense = (side**2 * channels, *workload.hidden, actions + workload.on_policy)
    one_pass = sum(layers) + forward(dense)
    learning = 3 * one_pass - layers[0]
    if workload.on_policy:
        return one_pass + workload.settings["n_epochs"] * learning
    return one_pass + workload.batch * (one_pass + learning)


def with_lstm(workload: Workload) -> float:
    """Actor and critic each have one. No gradient passes to the observation."""
    (observations, actions), units = SIZES[workload.env], workload.lstm
    from_input, from_state = forward((observations, 4 * units)), forward((units, 4 * units))
    passes = [from_input + from_state + forward((units, *workload.hidden, n)) for n in (actions, 1)]
    return sum(x + workload.settings["n_epochs"] * (3 * x - from_input) for x in passes)


def flops_per_step(workload: Workload) -> float:
    if workload.lstm:
        return with_lstm(workload)
    if workload.convolutions:
        return on_pictures(workload)
    if workload.algorithm == "td_ac":
        network = (WHEELLY_INPUTS_SET, *workload.hidden, sum(WHEELLY_HEADS))
        return 2 * forward(network) + trained(network)  # Acting, v(s′), and the pass with dropout.

    observations, actions = SIZES[workload.env]
    sac = workload.algorithm == "sac"
    actor = (observations, *workload.hidden, 2 * actions if sac else actions)
    if workload.algorithm == "dqn":
        return forward(actor) + workload.batch * (forward(actor) + trained(actor))
    if workload.on_policy:
        critic = (observations, *workload.hidden, 1)
        epochs = workload.settings.get("n_epochs", 1)
        return sum(forward(network) + epochs * trained(network) for network in (actor, critic))

    critic = (observations + actions, *workload.hidden, 1)
    critics = 1 if workload.algorithm == "ddpg" else 2
    critic_update = forward(actor) + critics * (forward(critic) + trained(critic))
    through_critic = forward(critic) + forward((actions, *critic[1:]))
    actor_update = trained(actor) + (2 if sac else 1) * through_critic
    delay = workload.settings.get("policy_delay", 1)
    return forward(actor) + workload.batch * (critic_update + actor_update / delay)
