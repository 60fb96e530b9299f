"""The places in a spec that name a user's files."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rlgraph.envs.factory import (
    anchored,
)


def anchor_paths(spec: dict[str, Any], folder: Path, overrides: Mapping[str, Any]) -> None:
    for entry in (spec["env"], *spec["env"]["wrappers"]):
        entry["id"] = anchored(entry["id"], folder)
    if spec["train"] and (origin := spec["train"]["init_from"]):
        # A path typed in a command starts from where the command runs.
        beside_spec = "train.init_from" not in overrides and os.path.exists(folder / origin)
        path = folder / origin if beside_spec else os.path.expanduser(origin)
        spec["train"]["init_from"] = os.path.realpath(path)
