"""Trains one seed of an entry, and scores it."""

import csv
import hashlib
import json
import math
import tempfile
import time
from collections.abc import Collection
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np

import rlgraph
from rlgraph.compiler.experiment import compile_spec
from rlgraph.engine import simd
from rlgraph.engine.interpreter import interpreter
from rlgraph.training.folder import METRICS

from .entry import EPISODES, ROOT, Entry

CURVE_POINTS = 40
NO_BEARING = ("threads", "checkpoint_every", "tensorboard", "log_info")  # keys of `train`


def fingerprint(entry: Entry) -> str:
    """It changes with any setting that bears on the result, and so tells a stale record."""
    return digest(compile_spec(_source(entry), entry.overrides).spec)


def digest(spec: dict[str, Any]) -> str:
    """Keys without a value are left out too, so that a new, unused key makes nothing stale."""

    def bearing(section: Any, ignored: Collection[str] = ()) -> Any:
        if not isinstance(section, dict):
            return section
        return {k: v for k, v in section.items() if k not in ignored and v not in (None, [])}

    settings = {name: bearing(section) for name, section in bearing(spec).items()}
    settings["train"] = bearing(spec["train"], NO_BEARING)
    return hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()[:12]


def measure(entry: Entry, seed: int) -> dict[str, Any]:
    spec = fingerprint(entry)
    interpreter()  # Compiled for the CPU as it is, the engine emulates what that lacks.
    with tempfile.TemporaryDirectory() as folder, patch.object(simd, "HAS_BFLOAT16", True):
        begun = time.process_time()
        run = rlgraph.train(_source(entry), folder, {**entry.overrides, "train.seed": seed})
        seconds = time.process_time() - begun
        scores = rlgraph.evaluate(run, EPISODES)
        in_training = "success_rate" if scores.metric == "info.is_success" else scores.metric
        return {
            "seed": seed,
            "spec": spec,
            "score": scores.mean,
            "error": scores.std / math.sqrt(EPISODES - 1),
            **{x: run.summary[x] for x in ("steps", "episodes", "best_steps")},
            "seconds": seconds,
            **(entry.probe(run) if entry.probe else {}),
            "training": thinned(columns(run.folder, "step", in_training)),
            "evaluations": thinned(columns(run.folder, "step", f"eval_{scores.metric}")),
        }


def columns(folder: Path, *names: str) -> np.ndarray:
    """The rows of a run's metrics that have all these columns filled."""
    with (folder / METRICS).open(encoding="utf-8") as file:
        rows = [[row[name] for name in names] for row in csv.DictReader(file)]
    return np.array([row for row in rows if all(row)], dtype=float).reshape(-1, len(names))


def thinned(curve: np.ndarray) -> list[list[float]]:
    """[step, value] pairs; in a long curve each is the mean of its neighbours."""
    parts = np.array_split(curve, min(len(curve), CURVE_POINTS)) if len(curve) else []
    return [[round(part[:, 0].mean()), part[:, 1].mean()] for part in parts]


def _source(entry: Entry) -> Any:
    return ROOT / entry.spec if isinstance(entry.spec, str) else entry.spec
