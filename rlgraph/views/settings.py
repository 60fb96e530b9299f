"""Groups the runs that differ only in their seed, and labels each such setting."""

import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rlgraph.errors import UsageError
from rlgraph.views.runs import LEADING_KEYS, SEED, SavedRun
from rlgraph.views.standings import read_ranking
from rlgraph.views.text import brief, visible

MAX_LABEL_KEYS = 4


def grouped(runs: Sequence[SavedRun]) -> dict[str, list[SavedRun]]:
    """The runs of each setting, labelled as in their sweep, or by what sets them apart."""
    names = _names_in_sweeps(runs)
    groups = _by_setting(runs, names)
    labels = [
        next((names[x.folder] for x in members if x.folder in names), "") for members in groups
    ]
    if not all(labels) or len(set(labels)) < len(labels):
        labels = _differences(groups, runs)
    return dict(zip(labels, groups, strict=True))


def labelled(
    runs: Sequence[SavedRun], paths: Sequence[Path], labels: Sequence[str]
) -> dict[str, list[SavedRun]]:
    """With a label for each setting, or one for each path if none holds several settings."""
    settings = grouped(runs)
    setting_of = {run.folder: name for name, members in settings.items() for run in members}
    groups = [[run for run in runs if run.found_in == path] for path in paths]
    if len(labels) != len(paths) or any(
        len({setting_of[x.folder] for x in g}) != 1 for g in groups
    ):
        groups = list(settings.values())
    if len(labels) != len(groups):
        raise UsageError(
            f"--label needs one name for each setting, so {len(groups)} and not {len(labels)}. "
            f"The settings are, in order: {'; '.join(settings)}"
        )
    result: dict[str, list[SavedRun]] = {}
    for label, members in zip(labels, groups, strict=True):
        seeds = result.setdefault(visible(str(label)), [])
        seeds += members
        if setting_of[seeds[0].folder] != setting_of[members[0].folder]:
            raise UsageError(f"--label {label} names two different settings; give each its own")
    return result


def _names_in_sweeps(runs: Sequence[SavedRun]) -> dict[Path, str]:
    """The setting of each trial's folder, with its sweep's name if there are several."""
    sweeps = [x for x in map(read_ranking, {run.folder.parent for run in runs}) if x and x.axes]
    shared = len(_shared([x.folder.resolve().parts for x in sweeps]))
    names: dict[Path, str] = {}
    for sweep in sweeps:
        place = visible("/".join(sweep.folder.resolve().parts[shared:]))
        for entry in sweep.entries:
            name = f"{place}: " * bool(place) + sweep.name(entry)
            names |= {sweep.folder / run: name for run in entry.runs}
    return names


def _by_setting(runs: Sequence[SavedRun], names: dict[Path, str]) -> list[list[SavedRun]]:
    """Parsing a spec is slow, so one trial stands for all that share its name."""
    examples: dict[Path | str, SavedRun] = {}
    groups: dict[str, list[SavedRun]] = {}
    for run in runs:
        example = examples.setdefault(names.get(run.folder, run.folder), run)
        setting = sorted((k, v) for k, v in example.settings.items() if k != SEED)
        groups.setdefault(repr(setting), []).append(run)
    return list(groups.values())


def _differences(groups: Sequence[Sequence[SavedRun]], runs: Sequence[SavedRun]) -> list[str]:
    """The keys that differ or, if many do, the folders' names."""
    keys = _differing_keys([first.settings for first, *_ in groups])
    labels = [
        ", ".join(f"{visible(k)}={brief(first.settings[k])}" for k in keys if k in first.settings)
        or first.name
        for first, *_ in groups
    ]
    if len(keys) > MAX_LABEL_KEYS or len(set(labels)) < len(labels):
        labels = [f"{_folder_name(members, runs)}: {members[0].name}" for members in groups]
    return labels


def _differing_keys(settings: list[dict[str, Any]]) -> list[str]:
    known = dict.fromkeys([*LEADING_KEYS, *(key for x in settings for key in x if key != SEED)])
    return [key for key in known if len({repr(x.get(key, ...)) for x in settings}) > 1]


def _folder_name(members: Sequence[SavedRun], runs: Sequence[SavedRun]) -> str:
    """The folder that holds just these runs, or else the first one's, without what all share."""
    own, every = ([run.folder.resolve().parts for run in x] for x in (members, runs))
    name = _shared(own)
    if sum(parts[: len(name)] == name for parts in every) > len(own):
        name = own[0]
    return visible("/".join(name[len(_shared(every)) :]) or name[-1])


def _shared(paths: Sequence[tuple[str, ...]]) -> tuple[str, ...]:
    """The parts that all begin with. Unlike os.path.commonpath, it takes several drives."""
    levels = itertools.takewhile(lambda names: len(set(names)) == 1, zip(*paths, strict=False))
    return tuple(names[0] for names in levels)
