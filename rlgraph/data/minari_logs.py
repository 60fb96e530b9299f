"""A log as a Minari dataset, which Minari itself reads and writes."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces

from rlgraph.data.log import Log, LogError
from rlgraph.data.settings import COLUMN_KEYS, MINARI_ID
from rlgraph.errors import UsageError, import_extra
from rlgraph.spaces import Layout, from_data, to_data

Settings = Mapping[str, Any]


def _minari() -> Any:
    import_extra("h5py", "minari")
    return import_extra("minari", "minari")


def local_folder(dataset_id: str) -> Path:
    """Where Minari keeps that dataset on this machine. Nothing is downloaded."""
    return _minari().storage.get_dataset_path(dataset_id)


@contextmanager
def _opened(settings: Settings) -> Iterator[Any]:
    folder = Path(settings["path"])
    for key in COLUMN_KEYS:
        if settings[key]:
            raise LogError("a Minari dataset has no columns; remove it", key)
    data = next((x for x in (folder / "data", folder) if (x / "metadata.json").is_file()), None)
    if data is None:
        raise LogError(f"{folder} is a folder, but no Minari dataset: it has no data/metadata.json")
    try:
        yield _minari().MinariDataset(data)
    except (AssertionError, ImportError, LookupError, OSError, TypeError, ValueError) as error:
        raise LogError(f"Minari cannot read {folder} ({type(error).__name__}: {error})") from None


def spaces_of(settings: Settings) -> tuple[spaces.Space, spaces.Space]:
    with _opened(settings) as dataset:
        observed, acted = dataset.observation_space, dataset.action_space
    return from_data(to_data(observed)), from_data(to_data(acted))


def read(settings: Settings, observations: Layout, actions: Layout) -> Log:
    with _opened(settings) as dataset:
        _require_same(dataset.observation_space, observations, "observations")
        _require_same(dataset.action_space, actions, "actions")
        size = dataset.total_steps + dataset.total_episodes
        # Pictures stay bytes.
        dtype = np.result_type(*(x.space.dtype for x in Layout(dataset.observation_space).leaves))
        obs, action = (
            np.zeros((size, observations.size), dtype),
            np.full((size, actions.size), np.nan),
        )
        reward, terminated, first = np.zeros(size), np.zeros(size, bool), np.zeros(size, bool)
        start = 0
        for episode in dataset.iterate_episodes():
            end = start + len(episode)
            for place, values in observations.batch_columns(episode.observations):
                obs[start : end + 1, place] = values
            for place, values in actions.batch_columns(episode.actions):
                action[start:end, place] = values
            reward[start:end], terminated[start:end] = episode.rewards, episode.terminations
            first[start], start = True, end + 1
    if start != size:
        raise LogError(f"{settings['path']} has fewer steps than its metadata.json says")

    def step_of(row: int) -> str:
        starts = np.flatnonzero(first[: row + 1])
        return f"{Path(settings['path']).name}, episode {len(starts) - 1}, step {row - starts[-1]}"

    log = Log(obs, action, reward, terminated, first, step_of)
    if (bad := ~np.isfinite(action).all(1) & log.goes_on).any():
        raise LogError(f"{step_of(int(bad.argmax()))}: the action is not finite")
    return log


def _require_same(space: spaces.Space, layout: Layout, what: str) -> None:
    def form(x: Layout) -> list[Any]:
        return [(leaf.path, leaf.shape, leaf.discrete) for leaf in x.leaves]

    if form(Layout(space)) != form(layout):
        raise LogError(f"its {what} are {space}, but the environment's are {layout.space}")


def id_of(folder: Path) -> str:
    """Of a dataset to be written there. Below Minari's own folder, it is the local id."""
    folder, root = folder.resolve(), local_folder("").resolve()
    name = folder.relative_to(root).as_posix() if folder.is_relative_to(root) else folder.name
    if not MINARI_ID.fullmatch(name):
        problem = "the name must end in .csv, or be a Minari dataset's, such as hopper-v0"
        raise UsageError(f"-o {folder.name}: {problem}")
    return name


def write(
    folder: Path, episodes: Iterable[Log], observations: Layout, actions: Layout, dataset_id: str
) -> None:
    minari = _minari()
    if observations.unread:
        raise UsageError(f"obs.{observations.unread[0]} is text, which is not kept; write a .csv")
    storage = minari.dataset.minari_storage.MinariStorage.new(
        folder.absolute() / "data", observations.space, actions.space, jpeg_encoding=False
    )
    storage.update_metadata({"dataset_id": dataset_id, "minari_version": minari.__version__})
    storage.update_episodes(
        minari.data_collector.EpisodeBuffer(
            observations=observations.read_batch(log.obs),
            actions=actions.read_batch(log.action[:-1]),
            rewards=np.asarray(log.reward)[:-1],
            terminations=log.terminated[:-1],
            truncations=~log.acted[1:] & ~log.terminated[:-1],
        )
        for log in episodes
    )
