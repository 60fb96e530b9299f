"""Random layer DAGs, with fan-out, skips, shared trunks and several heads."""

SMOOTH = ["tanh", "sigmoid", "softplus", "layer_norm", "softmax", "batch_norm"]
KINKED = ["relu", {"leaky_relu": 0.1}, {"clip": [-0.8, 0.9]}]
OTHERS = [
    {"dropout": 0.25},
    {"linear": {"w": -1.5, "b": 0.3}},
    {"layer_norm": {"affine": True}},
    {"softmax": {"temperature": 0.5}},
]
WIDTHS = (3, 5, 16, 17, 33, 70)


def _pick(rng, options):
    return options[rng.integers(len(options))]


def _hidden(rng, width):
    layers = [{"dense": {"units": width, "dropout": _pick(rng, [0.0, 0.0, 0.2])}}]
    return layers + [_pick(rng, SMOOTH + KINKED + OTHERS) for _ in range(rng.integers(3))]


def random_network(rng, heads, inputs=("obs",), widths=WIDTHS, critic_reads_action=False):
    """A spec's `network`. `heads` gives the last layers of each output block."""
    blocks, sizes, unread = {}, {}, set()
    for i in range(rng.integers(1, 6)):
        width, earlier = _pick(rng, widths), [*inputs, *blocks]
        twins = [name for name in blocks if sizes[name] == sizes[_pick(rng, list(blocks))]]
        twins = [name for name in twins if sizes[name] == sizes[twins[0]]]
        kind = _pick(rng, ["input", "concat", "sum"] if twins else ["input", "concat"])
        pool = twins if kind == "sum" else earlier
        sources = [_pick(rng, pool) for _ in range(1 if kind == "input" else rng.integers(2, 4))]
        name = f"b{i}"
        blocks[name] = {
            kind: sources[0] if kind == "input" else sources,
            "layers": _hidden(rng, width),
        }
        sizes[name], unread = width, unread.difference(sources) | {name}
    hidden = list(blocks)
    for name, layers in heads.items():
        sources = sorted(unread | {_pick(rng, hidden)})
        sources += ["action"] * (critic_reads_action and name == "critic")
        blocks[name] = {"concat": sources, "layers": _hidden(rng, _pick(rng, widths)) + layers}
        unread = set()
    return blocks


def random_spec(rng, algorithm, widths=WIDTHS):
    """A whole spec with a random network, which makes an update within a few steps."""
    auto, value = {"dense": "auto"}, [{"dense": 1}]
    settings = {"type": algorithm, "optimizer": "sgd", "learning_rate": 0.01}
    replay = {"learning_starts": 4, "batch_size": int(_pick(rng, [7, 32])), "buffer_size": 20}
    env = "Pendulum-v1"
    if algorithm == "dqn":
        env, heads = "Acrobot-v1", {"q": _pick(rng, [[auto], [auto, "dueling"]])}
    elif algorithm == "sac":
        heads = {"actor": [auto], "std": [auto, "softplus"], "critic": value}
    elif algorithm in ("ddpg", "td3"):
        heads = {"actor": [auto, "tanh"], "critic": value}
    elif rng.random() < 0.5:
        heads = {"actor": [auto], "critic": value}
    else:
        mix = _pick(rng, [[], [{"epsilon_mix": 0.1}]])
        env, heads = "Acrobot-v1", {"actor": [auto, "softmax", *mix], "critic": value}
    if algorithm in ("dqn", "ddpg", "td3", "sac"):
        settings |= replay | {"train_freq": 1, "n_steps": int(_pick(rng, [1, 3]))}
    elif algorithm != "td_ac":
        settings |= {"n_steps": 4} | (
            {"batch_size": 5, "n_epochs": 2} if algorithm == "ppo" else {}
        )
    reads_action = algorithm in ("ddpg", "td3", "sac")
    return {
        "env": {"id": env, "copies": int(_pick(rng, [1, 3]))},
        "network": random_network(rng, heads, widths=widths, critic_reads_action=reads_action),
        "algorithm": settings,
    }
