"""Damaged checkpoints, and readers beside a writer."""

import json
import shutil
from pathlib import Path

import numpy as np
import psutil
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

import rlgraph
from rlgraph.training import files
from rlgraph.training.checkpoint import BEST, LAST, Checkpoint, DamagedCheckpoint, save
from tests.faults.fault_support import FIXTURES, command, every_algorithm, small_spec, train

RELEASED = FIXTURES / "format1/trained"


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    spec = small_spec("dqn", steps=60) | {"network": {"hidden": [2]}}
    return train(spec, tmp_path_factory.mktemp("run")).folder


@pytest.fixture
def run(trained, tmp_path):
    return shutil.copytree(trained, tmp_path / "run")


def flip(path, position):
    content = bytearray(path.read_bytes())
    content[position] ^= 1
    path.write_bytes(content)


def place_of(path, name):
    """Where an array's bytes begin, by the safetensors specification."""
    content = path.read_bytes()
    length = int.from_bytes(content[:8], "little")
    return 8 + length + json.loads(content[8 : 8 + length])[name]["data_offsets"][0]


def test_any_changed_byte_is_refused(run):
    for position in range((run / BEST).stat().st_size):
        flip(run / BEST, position)
        with pytest.raises(rlgraph.UsageError, match=r"damaged|newer"):
            Checkpoint.open(run / BEST)
        flip(run / BEST, position)


@every_algorithm
def test_a_changed_weight_is_neither_scored_nor_exported(algorithm, tmp_path):
    train(small_spec(algorithm, steps=40), tmp_path)
    weight = max(x for x in load_file(tmp_path / BEST) if x.startswith("network/"))
    flip(tmp_path / BEST, place_of(tmp_path / BEST, weight))
    for words in (["eval"], ["export", "-o", tmp_path / "agent.py"]):
        result = command(*words, tmp_path)
        assert result.status == 2 and "damaged" in result.err and weight in result.err
    assert not (tmp_path / "agent.py").exists()


@pytest.mark.parametrize("value", [np.nan, np.inf])
@every_algorithm
def test_a_weight_that_is_not_finite_is_refused_in_format_1(algorithm, value, tmp_path):
    with safe_open(RELEASED / algorithm / BEST, "numpy") as file:
        metadata = file.metadata()
    arrays = load_file(RELEASED / algorithm / BEST)
    arrays[max(x for x in arrays if x.startswith("network/"))].flat[0] = value
    save_file(arrays, tmp_path / BEST, metadata)
    with pytest.raises(DamagedCheckpoint, match="not finite"):
        rlgraph.load(tmp_path / BEST)


def test_only_resuming_reads_the_replay(run):
    stored = load_file(run / LAST)
    replay = max((x for x in stored if x.startswith("replay/")), key=lambda x: stored[x].size)
    flip(run / LAST, place_of(run / LAST, replay))
    rlgraph.load(run, "last")
    with pytest.raises(DamagedCheckpoint, match=replay):
        train(run / "spec.yaml", run, resume=True)


def test_a_reader_keeps_its_snapshot_and_holds_no_file(run):
    stored, policy = Checkpoint.open(run / BEST), rlgraph.load(run)
    process = psutil.Process()
    held = [*process.open_files(), *getattr(process, "memory_maps", list)()]
    assert policy and not [
        x for x in held if x.path.endswith(".safetensors") and str(run) in x.path
    ]
    before = load_file(run / BEST)
    save(run / BEST, stored.experiment(), {k: x + 1 for k, x in before.items()})
    np.testing.assert_equal(stored.arrays(), before)


def test_a_save_outlasts_a_reader_as_on_windows(tmp_path, monkeypatch):
    denials, replace = [PermissionError(13, "Access is denied")] * 3, Path.replace

    def busy(source, target):
        if denials:
            raise denials.pop()
        replace(source, target)

    monkeypatch.setattr(files, "BUSY_SECONDS", 60)
    monkeypatch.setattr(Path, "replace", busy)
    files.write_text(tmp_path / "a", "whole")
    assert (tmp_path / "a").read_text() == "whole" and not denials


def test_a_rewritten_checkpoint_keeps_the_format_of_its_arrays(tmp_path):
    stored = Checkpoint.open(Path(shutil.copy(RELEASED / "sac" / LAST, tmp_path)))
    stored.rewrite(stored.experiment(), **stored.progress)
    assert Checkpoint.open(stored.path).format == 1
    np.testing.assert_equal(load_file(stored.path), load_file(RELEASED / "sac" / LAST))
