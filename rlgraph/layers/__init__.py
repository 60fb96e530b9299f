"""The built-in layers and preprocessors. They use `rlgraph.nn`, as a user's own do."""

from rlgraph.layers import network, normalize, pictures, preprocessors, recurrent, sources
from rlgraph.model.layer import LAYERS, PREPROCESSORS, STAGES

__all__ = [
    "LAYERS",
    "PREPROCESSORS",
    "STAGES",
    "network",
    "normalize",
    "pictures",
    "preprocessors",
    "recurrent",
    "sources",
]
