"""The specs that a sweep compares, by name."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import cast

from rlgraph.compiler.experiment import Source
from rlgraph.errors import UsageError
from rlgraph.views.text import visible

Specs = Source | Sequence[str | os.PathLike] | Mapping[str, Source]
UNNAMED = ""  # the name of a sweep's only spec


def variants_of(specs: Specs) -> dict[str, Source]:
    is_spec = isinstance(specs, Mapping) and specs.keys() & {"env", "algorithm"}
    if is_spec or isinstance(specs, str | os.PathLike):
        return {UNNAMED: cast(Source, specs)}
    if not isinstance(specs, Mapping | Sequence) or not specs:
        raise UsageError("a sweep takes a spec, a list of spec files, or a dict of specs by name")
    if isinstance(specs, Mapping):
        for name, spec in specs.items():
            if name == UNNAMED or not isinstance(spec, str | os.PathLike | Mapping):
                raise UsageError(
                    f"{name!r} names no spec. A spec has an algorithm, and a dict without one "
                    "holds a path or a spec for each name"
                )
        return {visible(str(name)): spec for name, spec in specs.items()}
    if len(specs) == 1:
        return {UNNAMED: specs[0]}
    if not all(isinstance(x, str | os.PathLike) for x in specs):
        raise UsageError("specs that are dicts need names: give {'a name': spec, ...}")
    return dict(zip(_names([Path(x) for x in specs]), specs, strict=True))


def _names(paths: Sequence[Path]) -> list[str]:
    """The files' stems, with as many of their folders as it takes to tell them apart."""
    parts = [(*Path(os.path.abspath(x)).parent.parts, x.stem) for x in paths]
    for depth in range(1, max(map(len, parts)) + 1):
        names = [visible("/".join(x[-depth:])) for x in parts]
        if len(set(names)) == len(names):
            return names
    twice = next(path for path, x in zip(paths, parts, strict=True) if parts.count(x) > 1)
    raise UsageError(f"two specs are named {twice.with_suffix('')}; give each once")
