"""The signals of Wheelly's other releases, in terms of those of rlgraph/Wheelly-v0."""

from collections.abc import Iterator

from rlgraph.convert.blocks import Blocks, upstream
from rlgraph.envs.wheelly.robot import HINDERED, LABELLED, UNKNOWN

MARKERS = ("markerStates", "markerDistances", "markerDirections")
# What each signal tells the agent of. One that is not listed is a sense of its own.
SENSES = {
    **dict.fromkeys(("canMoveStates", "canMoveForward", "canMoveBackward", "contacts"), "contacts"),
    **dict.fromkeys(("sectorStates", "knownSectors", "cellStates"), "the map"),
    **dict.fromkeys(("sectorDistances", "distance"), "distances"),
    **dict.fromkeys(MARKERS, "the label"),
}
POSE = ("sensor", "robotMapDir")  # angles of the robot itself, which tell nothing of the world
MERGED_STATES = "threeSectorStates"


def senses(blocks: Blocks, output: str) -> set[str]:
    """What reaches this output."""
    signals = [x for x in upstream(blocks, [output]) if x in SENSES or x not in blocks]
    return {SENSES.get(name, name) for name in signals if name not in POSE}


def has_three_states(blocks: Blocks, environment_class: str) -> bool:
    """Later releases have a marker for the label, and its sector is hindered like any other."""
    if any({"equals": LABELLED} in block["layers"] for block in blocks.values()):
        return False
    return environment_class == "WorldEnvironment" or bool({*MARKERS} & {*upstream(blocks, blocks)})


def stand_ins(blocks: Blocks) -> Iterator[tuple[str, dict, str]]:
    """The name, block and meaning of each signal that these blocks need and ours can give."""
    wanted = upstream(blocks, blocks) - blocks.keys()
    if "knownSectors" in wanted:
        block = {"input": "sectorStates", "layers": [{"equals": UNKNOWN}, "not"]}
        yield "knownSectors", block, "1 where sectorStates is not 0"
    if wanted & {"markerStates", "markerDistances"}:
        block = {"input": "sectorStates", "layers": [{"equals": LABELLED}]}
        yield "markerStates", block, "1 for each sector with the label, which gives its direction"
    if "markerDistances" in wanted:
        block = {"input": "sectorDistances", "layers": [{"mask": "markerStates"}]}
        yield "markerDistances", block, "the distance in each sector with the label"
    if MERGED_STATES in wanted:
        block = {"input": "sectorStates", "layers": [{"clip": [UNKNOWN, HINDERED]}]}
        yield MERGED_STATES, block, "sectorStates as in that release, where the label is also 2"
