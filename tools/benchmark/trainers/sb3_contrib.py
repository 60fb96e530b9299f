"""SB3-Contrib's recurrent PPO."""

import sb3_contrib

from ..workloads import Workload
from . import Tick, sb3


def train(workload: Workload, tick: Tick) -> None:
    """Its sequences are the parts of episodes within a minibatch, so it takes no length."""
    model = sb3_contrib.RecurrentPPO(
        "MlpLstmPolicy",
        sb3.copies_of(workload),
        policy_kwargs={
            "lstm_hidden_size": workload.lstm,
            "net_arch": list(workload.hidden),
            "activation_fn": sb3.ACTIVATIONS[workload.activation],
        },
        seed=0,
        device="cpu",
        **workload.settings,
    )
    sb3.learn(model, tick)
