"""A log as a CSV file: which columns make its values, and which rows its episodes."""

import re
from collections.abc import Iterable, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from gymnasium import spaces

from rlgraph.data.log import Log, LogError, logger
from rlgraph.data.plausibility import falling_clock, outliers
from rlgraph.data.settings import COLUMN_KEYS, OPTIONAL_COLUMNS
from rlgraph.data.table import Table, plain
from rlgraph.spaces import Layout

Settings = Mapping[str, Any]
MOST_WARNINGS = 3


def spaces_of(settings: Settings) -> tuple[spaces.Space, spaces.Space]:
    """Only the header is read."""
    table = _open(settings)
    obs, action = (_given(settings, key) or _named(table, key) for key in ("obs", "action"))

    def box(names: list[str]) -> spaces.Box:
        return spaces.Box(-np.inf, np.inf, (len(names),), np.float64)

    observed = (
        spaces.Dict({k: box(x) for k, x in obs.items()}) if isinstance(obs, dict) else box(obs)
    )
    if isinstance(action, dict):
        raise LogError("without env, the action is a list of columns", "action")
    return observed, described_actions(settings, len(action))


def described_actions(settings: Settings, size: int) -> spaces.Space:
    if count := settings["actions"]:
        return spaces.Discrete(count) if size == 1 else spaces.MultiDiscrete([count] * size)
    if not (bounds := settings["action_bounds"]):
        problem = "missing; without env, give the actions' range as [low, high]"
        raise LogError(f"{problem}, or the number of discrete ones as actions", "action_bounds")
    if any(np.size(bound) not in (1, size) for bound in bounds):
        raise LogError(f"each bound is one number, or a list of {size}", "action_bounds")
    low, high = (np.resize(np.array(bound, np.float32), size) for bound in bounds)
    if (low >= high).any():
        raise LogError("each low must be below its high", "action_bounds")
    return spaces.Box(low, high)


def read(settings: Settings, observations: Layout, actions: Layout) -> Log:
    table = _open(settings)
    names = {
        "obs": _in_order(table, settings, "obs", observations),
        "action": _in_order(table, settings, "action", actions),
    }
    taken = {plain(name) for group in names.values() for name in group}
    free = set(map(plain, table.header)) - taken
    names |= {k: [settings[k] or k] for k in OPTIONAL_COLUMNS if settings[k] or k in free}
    places = {key: [table.find(name, key) for name in group] for key, group in names.items()}
    if clock := falling_clock(table.header, table.sample, observed=places["obs"]):
        raise LogError(f"{table.path.name}: {clock} falls from row to row; put the oldest first")
    values, rows = table.read(places, label=places.get("episode", [None])[0])

    def place(row: int) -> str:
        return table.place(int(rows[row]))

    def flag(key: str) -> np.ndarray:
        return np.nan_to_num(values[key][:, 0]) != 0 if key in values else np.zeros(len(rows), bool)

    unacted, terminated = np.isnan(values["action"]).all(1), flag("terminated")
    first = np.append(True, (terminated | flag("truncated"))[:-1] & ~unacted[1:])
    first[2:] |= (terminated | flag("truncated"))[:-2] & unacted[1:-1]
    if "episode" in values:
        first[1:] |= np.diff(values["episode"][:, 0]) != 0
    closing = unacted & np.append(first[1:], True)
    for key, columns in values.items():
        needed = ~closing[:, None] | (key in ("obs", "episode"))
        if (bad := ~np.isfinite(columns) & needed).any():
            row, column = np.argwhere(bad)[0]
            cell = "has no value" if np.isnan(columns[row, column]) else "is infinite"
            raise LogError(f"{place(row)}: {names[key][column]} {cell}", key)
    if "episode" in values and _are_interleaved(values["episode"][first, 0], len(rows)):
        problem = "the episode changes with most rows, and returns; sort by episode, then by time"
        raise LogError(f"{table.path.name}: {problem}", "episode")
    for row, column in islice(outliers(values["obs"]), MOST_WARNINGS):
        cell = f"{place(row)}: {names['obs'][column]} is {values['obs'][row, column]:g}"
        logger.warning(f"{cell}, far from its other values. If a sensor failed, mend that row.")
    reward = np.nan_to_num(values["reward"][:, 0]) if "reward" in values else None
    return Log(values["obs"], values["action"], reward, terminated, first, place)


def _are_interleaved(episodes: np.ndarray, rows: int) -> bool:
    """Logs that were joined may count their episodes from 0 again, but not at every row."""
    return 2 * len(episodes) > rows and 2 * len(pd.unique(episodes)) <= len(episodes)


def _open(settings: Settings) -> Table:
    given = [_given(settings, key) or [key] for key in COLUMN_KEYS]
    groups = [
        x for names in given for x in (names.values() if isinstance(names, dict) else [names])
    ]
    wanted = {plain(name) for group in groups for name in group}

    def is_wanted(name: str) -> bool:
        return plain(name) in wanted or _is_part(name, "obs") or _is_part(name, "action")

    return Table.open(Path(settings["path"]), is_wanted)


def _given(settings: Settings, key: str) -> Any:
    """The columns that the spec names: a list, a map of lists, or None."""

    def listed(names: Any) -> Any:
        return [names] if isinstance(names, str) else names

    names = settings[key]
    return {k: listed(x) for k, x in names.items()} if isinstance(names, dict) else listed(names)


def _is_part(name: str, key: str) -> bool:
    return bool(re.fullmatch(rf"{key}(\..+|_?\d+)?", plain(name)))


def _named(table: Table, key: str) -> list[str]:
    """The columns that are named as `write` names them, in the order of their numbers."""

    def order(name: str) -> list[Any]:
        return [int(x) if x.isdecimal() else x for x in re.split(r"(\d+)", plain(name))]

    if not (names := [name for name in table.header if _is_part(name, key)]):
        header = ", ".join(table.header[:30])
        raise LogError(f"missing; list its columns, of these in {table.path.name}: {header}", key)
    return sorted(names, key=order)


def _in_order(table: Table, settings: Settings, key: str, layout: Layout) -> list[str]:
    """The columns of a space, one for each number of its layout."""
    names, own = _given(settings, key), column_names(key, layout)
    if names is None:
        names = own if set(map(plain, own)) <= set(map(plain, table.header)) else _named(table, key)
    if isinstance(names, dict):
        sizes = {leaf.name: leaf.low.size for leaf in layout.leaves if leaf.path}
        if {member: len(columns) for member, columns in names.items()} != sizes:
            wanted = f"these keys and numbers of columns: {sizes}" if sizes else "a list"
            raise LogError(f"the space {layout.space} needs {wanted}", key)
        names = [name for member in sizes for name in names[member]]
    if len(names) != layout.size:
        problem = f"{layout.space} needs {layout.size} columns, not these {len(names)}"
        raise LogError(f"{problem}: {', '.join(names[:30])}", key)
    return names


def column_names(key: str, layout: Layout) -> list[str]:
    stems = [(f"{key}.{leaf.name}" if leaf.path else key, leaf.low.size) for leaf in layout.leaves]
    return [f"{stem}.{i}" if size > 1 else stem for stem, size in stems for i in range(size)]


def write(path: Path, episodes: Iterable[Log], observations: Layout, actions: Layout) -> None:
    """Each episode closes with a row for its last observation."""
    with path.open("w", encoding="utf-8", newline="") as file:
        for number, log in enumerate(episodes):
            outcome = {"reward": log.reward, "terminated": log.terminated.astype(int)}
            parts = [
                pd.DataFrame({"episode": np.full(len(log.obs), number)}),
                _typed(log.obs, "obs", observations),
                _typed(log.action[:-1], "action", actions),
                pd.DataFrame(outcome)[:-1].astype({"terminated": "Int64"}),
            ]
            pd.concat(parts, axis=1).to_csv(
                file, header=not number, index=False, lineterminator="\n"
            )


def _typed(values: np.ndarray, key: str, layout: Layout) -> pd.DataFrame:
    """In the spaces' own types, so that no number has more digits than it holds."""
    types = ["Int64" if x.integer else x.space.dtype for x in layout.leaves for _ in x.low.flat]
    names = column_names(key, layout)
    return pd.DataFrame(values, columns=names).astype(dict(zip(names, types, strict=True)))
