"""One conversion: the spec, and a note for all that differs from the original."""

import textwrap
from pathlib import Path
from typing import Any

import gymnasium

from rlgraph.compiler.experiment import compile_spec
from rlgraph.convert import signals
from rlgraph.convert.blocks import (
    Blocks,
    drop_readers,
    network_of,
    preprocess_of,
    rename,
    tidy,
    upstream,
)
from rlgraph.convert.files import Entry, File
from rlgraph.errors import UsageError
from rlgraph.spec import document
from rlgraph.views.text import visible

ENV = "rlgraph/Wheelly-v0"
AGENTS = ("TDAgentSingleNN", "PPOAgent")
TEMPERATURE = 0.434  # of a head that is added, as in most of Wheelly's own
# The terms of each of our objectives, as Wheelly's classes with their settings.
OBJECTIVES = {
    "halt": [("AvoidContact", {}), ("ActionSet", {"move": 22})],
    "find_label": [
        ("AvoidContact", {}),
        ("Label", {"minDistance": 0.8, "maxDistance": 1.0}),
        ("Explore", {}),
        ("ConstantReward", {"reward": -0.1}),
    ],
}


class Conversion:
    """`spec` is the result, and `notes` name all that differs from the original."""

    def __init__(self, path: Path) -> None:
        self.notes: list[str] = []
        file = File(path)
        root = file.root
        if not isinstance(root.item.value, dict) or not ("agent" in root or "class" in root):
            root.fail("it is no Wheelly file: it has neither an agent nor an agent's class")
        agent = root.follow("agent") if "agent" in root else root
        if agent["class"].choice(AGENTS) == "PPOAgent":
            self.note("PPOAgent becomes td_ac, which learns from each step instead of in batches")
        env: Any = gymnasium.make(ENV)
        env.close()
        self.signals = list(env.observation_space)
        self.heads = {name: int(space.n) for name, space in env.action_space.items()}
        environment = self.environment(root)
        preprocess, network = preprocess_of(agent), network_of(agent)
        preprocess = self.stand_ins(preprocess | network, environment) | preprocess
        preprocess, network = self.pruned(preprocess, network)
        self.spec = {
            "env": {"id": ENV, "kwargs": {"objective": self.objective(root, environment)}},
            "preprocess": preprocess,
            "network": self.with_every_head(network),
            "algorithm": self.algorithm(agent),
            "train": {"seed": agent["seed"].of(float) if "seed" in agent else 0},
            "evaluate": {"every": 50_000, "episodes": 5, "sample": True},
        }
        for place, keys in file.unread():
            self.note(f"not carried over{f' from {place}' * bool(place)}: {', '.join(keys)}")
        self.check(path)

    def text(self) -> str:
        lines = [
            line
            for note in self.notes
            for line in textwrap.wrap(note, 98, initial_indent="- ", subsequent_indent="  ")
        ]
        comments = ["A Wheelly agent, converted. What differs from the original:", *lines]
        return "".join(f"# {line}\n" for line in comments) + document.dump(self.spec)

    def note(self, text: str) -> None:
        self.notes.append(text if text.isprintable() else repr(text))

    def environment(self, root: Entry) -> Entry | None:
        for part in ("robot", "controller", "modeller"):
            root.find(part)  # Once it is reached, each of its keys is named as left alone.
        if "environment" in root:
            self.note(f"{ENV} stands in for the robot and its world, with fixed settings")
        return root.find("environment")

    def objective(self, root: Entry, environment: Entry | None) -> str:
        if "rewardFunction" in root:
            listed = root.follow("rewardFunction")
        elif environment and "objective" in environment:
            listed = environment.follow("objective")
        else:
            self.note("no objective was found, so it is find_label")
            return "find_label"
        terms = []
        for term in listed.members() if isinstance(listed.item.value, list) else [listed]:
            keys = [key for key in term.of(dict) if key not in ("$schema", "class")]
            terms.append((term["class"].word(), {key: term[key].item.plain() for key in keys}))
        for name, known in OBJECTIVES.items():
            if terms == known:
                return name
        nearest = "approach_label" if "MoveToLabel" in dict(terms) else "find_label"
        described = ", ".join(f"{name} {settings or ''}".strip() for name, settings in terms)
        self.note(f"the objective ({described or 'none'}) has no match here, so it is {nearest}")
        return nearest

    def stand_ins(self, blocks: Blocks, environment: Entry | None) -> Blocks:
        """Preprocessors that give the signals of the agent's release."""
        world = environment["class"].word() if environment and "class" in environment else ""
        if signals.has_three_states(blocks, world):
            rename(blocks, "sectorStates", signals.MERGED_STATES)
        added = {}
        for name, block, meaning in signals.stand_ins(blocks):
            self.note(f"{name} is {meaning}")
            added[name] = block
        return added

    def pruned(self, preprocess: Blocks, network: Blocks) -> tuple[Blocks, Blocks]:
        """Without what needs a signal that the environment lacks, and what no output reads."""
        if "critic" not in network:
            raise UsageError("the agent's network has no critic")
        blocks, outputs = preprocess | network, [*self.heads, "critic"]
        known = {*blocks, *self.signals}
        lacking = [name for name in upstream(blocks, outputs) if name not in known]
        senses = {x: signals.senses(blocks, x) for x in outputs}
        dropped = drop_readers(blocks, lacking)
        lacks = f"{ENV} lacks these signals: {visible(', '.join(lacking))}"
        for output in outputs:
            if lost := senses[output] - signals.senses(blocks, output):
                problem = f"{output} would no longer sense {visible(', '.join(sorted(lost)))}"
                raise UsageError(f"{lacks}, so {problem}. It has {', '.join(self.signals)}.")
        if "critic" in dropped:
            raise UsageError(f"{lacks}, and the critic cannot work without them")
        if lacking:
            self.note(lacks)
        if dropped:
            self.note(f"dropped, as they need those signals: {', '.join(dropped)}")
        needed = set(upstream(blocks, outputs))
        if idle := [name for name in blocks if name not in needed]:
            self.note(f"dropped, as no action or critic of {ENV} reads them: {', '.join(idle)}")
        kept = [{k: v for k, v in x.items() if k in needed} for x in (preprocess, network)]
        return kept[0], kept[1]

    def with_every_head(self, network: Blocks) -> Blocks:
        for head, size in self.heads.items():
            if head not in network:
                self.note(f"the agent has no head {head}, so it gets dense, tanh and softmax")
                source = {k: v for k, v in network["critic"].items() if k != "layers"}
                dense = {"dense": {"units": size, "init": "glorot"}}
                network[head] = {**source, "layers": [dense, "tanh", {"softmax": TEMPERATURE}]}
            sized = [x["dense"] for x in network[head]["layers"] if "dense" in x]
            if sized and sized[-1]["units"] != size:
                self.note(f"{head} has {size} actions here, not {sized[-1]['units']}")
                sized[-1]["units"] = size
        return network

    def algorithm(self, agent: Entry) -> dict[str, Any]:
        alphas = agent["alphas"]
        weights = {head: alphas[head].of(float) for head in self.heads if head in alphas}
        for head in self.heads:
            if weights and head not in weights:  # A weight of 1 can be far too fast.
                self.note(f"{head} has no alpha, so it takes that of the other head")
                weights[head] = min(weights.values())
        if "eta" in agent or "critic" not in alphas:
            rate = agent["eta"].of(float)
        else:  # Older agents have a rate for each output, and no common one.
            rate = alphas["critic"].of(float) or alphas["critic"].fail("it must be above 0")
            weights = {head: tidy(alpha / rate) for head, alpha in weights.items()}
            self.note("there is no eta, so alphas.critic is the rate, and divides the other alphas")
        return {
            "type": "td_ac",
            "optimizer": "sgd",
            "learning_rate": rate,
            "average_reward_rate": agent["rewardAlpha"].of(float),
            "trace_decay": agent["lambda"].of(float),
            "actor_weights": weights or 1,
            "ent_coef": 0,
        }

    def check(self, path: Path) -> None:
        try:
            nodes = compile_spec(self.spec).model.nodes
        except UsageError as error:
            raise UsageError(f"{path} gives a spec with faults:\n{error}") from None
        read = (x for node in nodes if node.stage == "network" for x in node.inputs)
        if encoded := dict.fromkeys(x.name for x in read if x.output.categorical):
            self.note(f"the network reads these one-hot, not as numbers: {', '.join(encoded)}")
        if any(node.settings.get("dropout") or node.type == "dropout" for node in nodes):
            self.note("dropout has its true gradient here, unlike in Wheelly")
