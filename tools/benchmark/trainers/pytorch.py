"""Wheelly's TD actor-critic update in plain PyTorch, on random inputs, with no environment."""

from itertools import count, pairwise

import torch
from torch.nn.functional import dropout, log_softmax

from ..workloads import WHEELLY_HEADS, WHEELLY_INPUTS, WHEELLY_INPUTS_SET, Workload
from . import Tick

TEMPERATURES = (0.29, 0.434)
DROPOUT = 0.5
TRACE_DECAY = 0.5
AVERAGE_REWARD_RATE = 0.01


class Network(torch.nn.Module):
    def __init__(self, hidden: tuple[int, ...]):
        super().__init__()
        self.first = torch.nn.Linear(WHEELLY_INPUTS, hidden[0])
        self.residual = torch.nn.ModuleList(torch.nn.Linear(*pair) for pair in pairwise(hidden))
        self.heads = torch.nn.Linear(hidden[-1], sum(WHEELLY_HEADS))

    def forward(self, inputs: torch.Tensor, learning: bool):
        """The value, and each action head's log-probabilities."""
        x = self.first(inputs).relu()
        layers = iter(self.residual)
        for inner, outer in zip(layers, layers, strict=True):
            branch = inner(dropout(x, DROPOUT, learning)).relu()
            x = (x + outer(dropout(branch, DROPOUT, learning))).relu()
        *actors, value = self.heads(x).split(WHEELLY_HEADS)
        heads = zip(actors, TEMPERATURES, strict=True)
        return value, [log_softmax(actor.tanh() / temperature, 0) for actor, temperature in heads]


def train(workload: Workload, tick: Tick) -> None:
    torch.manual_seed(0)
    torch.set_flush_denormal(True)  # Decaying traces would otherwise slow it down.
    network = Network(workload.hidden)
    weights = list(network.parameters())
    traces = [torch.zeros_like(weight) for weight in weights]
    states = (torch.rand(256, WHEELLY_INPUTS) < WHEELLY_INPUTS_SET / WHEELLY_INPUTS).float()
    rewards = torch.randn(len(states)).tolist()
    average_reward = 0.0
    for step in count():
        tick(step, lambda step=step: step)
        now, then = step % len(states), (step + 1) % len(states)
        with torch.no_grad():
            value, policies = network(states[now], learning=False)
            actions = [torch.multinomial(policy.exp(), 1) for policy in policies]
            next_value, _ = network(states[then], learning=False)
        error = rewards[now] - average_reward + float(next_value - value)
        average_reward += AVERAGE_REWARD_RATE * error
        value, policies = network(states[now], learning=True)
        chosen = sum(policy[action] for policy, action in zip(policies, actions, strict=True))
        gradients = torch.autograd.grad(value + chosen, weights)
        with torch.no_grad():
            for weight, trace, gradient in zip(weights, traces, gradients, strict=True):
                torch.add(gradient, trace, alpha=TRACE_DECAY, out=trace)
                weight.add_(trace, alpha=workload.settings["learning_rate"] * error)
