"""Trains with d3rlpy, in its own environment, and then acts for the process that started it.

Requests and answers are pickles, on standard input and output.
"""

import os
import pickle
import sys
import time
from dataclasses import replace

answers = os.fdopen(os.dup(1), "wb")
os.dup2(2, 1)  # d3rlpy prints.

import d3rlpy  # noqa: E402
import numpy as np  # noqa: E402
import structlog  # noqa: E402
import torch  # noqa: E402
from d3rlpy import algos, preprocessing  # noqa: E402


def config(name, discrete, hidden):
    """Its defaults, with our network and batch, and its scalers in place of our normalisers."""
    encoder = d3rlpy.models.VectorEncoderFactory(hidden)
    common = {"batch_size": 256, "observation_scaler": preprocessing.StandardObservationScaler()}
    common |= {} if discrete else {"action_scaler": preprocessing.MinMaxActionScaler()}
    if name == "bc":
        kind = algos.DiscreteBCConfig if discrete else algos.BCConfig
        return kind(encoder_factory=encoder, **common)
    common["reward_scaler"] = preprocessing.StandardRewardScaler()
    if discrete:  # It has no discrete IQL. The target's default interval is most of the budget.
        settings = {"learning_rate": 3e-4, "target_update_interval": 200}
        return algos.DiscreteCQLConfig(encoder_factory=encoder, **settings, **common)
    encoders = {f"{x}_encoder_factory": encoder for x in ("actor", "critic", "value")}
    return algos.IQLConfig(**encoders, **common)


def quick_sampler(dataset):
    """The same uniform minibatches. Its own sampler, row by row in Python, is most of its time."""
    whole = d3rlpy.dataset.TransitionMiniBatch.from_transitions(
        [dataset.transition_picker(*dataset.buffer[i]) for i in range(dataset.transition_count)]
    )
    columns = {name: x for name, x in vars(whole).items() if isinstance(x, np.ndarray)}

    def sample(count):
        rows = np.random.randint(dataset.transition_count, size=count)
        return replace(whole, transitions=[], **{name: x[rows] for name, x in columns.items()})

    return sample


def train(episodes, name, discrete, hidden, updates, seed, quick):
    """The agent, and the CPU seconds of its updates with their sampling."""
    torch.set_num_threads(1)
    d3rlpy.seed(seed)
    episodes = [d3rlpy.dataset.Episode(**episode) for episode in episodes]
    dataset = d3rlpy.dataset.create_infinite_replay_buffer(episodes)
    agent = config(name, discrete, hidden).create()
    quiet = {"logger_adapter": d3rlpy.logging.NoopAdapterFactory(), "show_progress": False}
    agent.fit(dataset, n_steps=1, n_steps_per_epoch=1, **quiet)  # It fits the scalers.
    sample = quick_sampler(dataset) if quick else dataset.sample_transition_batch
    begun = time.process_time()
    for _ in range(updates - 1):
        agent.update(sample(256))
    return agent, time.process_time() - begun


def main():
    structlog.configure(wrapper_class=structlog.make_filtering_bound_logger("warning"))
    while sys.stdin.buffer.peek():
        request = pickle.load(sys.stdin.buffer)
        if isinstance(request, dict):
            agent, answer = train(**request)
        else:
            answer = agent.predict(request)
        pickle.dump(answer, answers)
        answers.flush()


if __name__ == "__main__":
    main()
