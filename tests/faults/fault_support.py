"""Tiny runs of any algorithm, and ways to look at what they leave behind."""

import csv
import io
import json
import logging
import os
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file

import rlgraph
from rlgraph.cli import main
from rlgraph.compiler.experiment import compile_spec
from rlgraph.spec.document import dump
from rlgraph.training import checkpoint
from tools.small_runs import ALGORITHMS, is_discrete_only, small_spec

ROOT = Path(__file__).parents[2]
FIXTURES = ROOT / "tests" / "fixtures"
TOYS = "tests.fixtures.toy_envs"

every_algorithm = pytest.mark.parametrize("algorithm", ALGORITHMS)
DISCRETE = [name for name in ALGORITHMS if name not in ("ddpg", "td3", "sac")]
CONTINUOUS = [name for name in ALGORITHMS if not is_discrete_only(name)]
OFF_POLICY = [name for name, x in ALGORITHMS.items() if hasattr(x, "buffer_size")]


def toy_spec(algorithm, toy="Toy", **kwargs):
    """A short run on one of the toy environments."""
    kwargs = {"act": "discrete" if is_discrete_only(algorithm) else "box", **kwargs}
    env = {"id": f"{TOYS}:{toy}", "kwargs": kwargs, "copies": 1}
    return small_spec(algorithm) | {"env": env, "train": {"steps": 100}}


def without_plot():
    """Drawing the curves takes longer than a tiny run does."""
    return mock.patch("rlgraph.api.train.save_curves")


def train(spec, out, overrides=None, **options):
    with without_plot():
        return rlgraph.train(spec, out, overrides, **options)


def write_spec(path, spec):
    path.write_text(spec if isinstance(spec, str) else dump(spec), encoding="utf-8")
    return path


def refusal(spec, overrides=None):
    with pytest.raises(rlgraph.UsageError) as caught:
        compile_spec(spec, overrides)
    return str(caught.value)


def arrays(run, prefix="", which="last"):
    stored = load_file(Path(run, f"{which}.safetensors"))
    return {name: array for name, array in stored.items() if name.startswith(prefix)}


def weights(run, which="last"):
    found = arrays(run, ("network/", "preprocess/", "twin/"), which)
    assert found
    return {k: x for k, x in found.items() if "/trial_" not in k}  # These are no part of a policy.


def differing(one, other):
    """The names of the arrays that are not the same, bit for bit."""
    shared = one.keys() & other.keys()
    unequal = {name for name in shared if one[name].tobytes() != other[name].tobytes()}
    return sorted(unequal | (one.keys() ^ other.keys()))


def all_finite(run, which="last"):
    return all(np.isfinite(array).all() for array in arrays(run, which=which).values())


def rows(run):
    with Path(run, "metrics.csv").open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def files(folder):
    return {x.name: x.read_bytes() for x in Path(folder).iterdir() if x.is_file()}


def rewrite(path, change_arrays=dict, change_header=str):
    with safe_open(path, "numpy") as file:
        header = file.metadata()["rlgraph"]
    arrays = change_arrays(load_file(path))
    checkpoint.write_file(Path(path), json.loads(change_header(header)), arrays)


class Result(NamedTuple):
    status: int
    out: str
    err: str


def command(*arguments):
    """The command line, in this process. Whatever would be a traceback is raised."""
    out, err, log = io.StringIO(), io.StringIO(), logging.getLogger("rlgraph")
    with (
        mock.patch.object(sys, "argv", ["rlgraph", *map(str, arguments)]),
        mock.patch.multiple(log, handlers=[], propagate=log.propagate),
        without_plot(),
        redirect_stdout(out),
        redirect_stderr(err),
        pytest.raises(SystemExit) as exited,
    ):
        main()
    return Result(exited.value.code, out.getvalue(), err.getvalue())


def python(*arguments, cwd=None, **variables):
    """Another Python process, started and not waited for."""
    return subprocess.Popen(
        [sys.executable, *map(str, arguments)],
        cwd=cwd,
        env={**os.environ, "PYTHONPATH": str(ROOT), **variables},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


def finish(process):
    out, err = process.communicate()
    return Result(process.returncode, out, err)
