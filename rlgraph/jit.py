"""Compiles the package's functions with Numba, once per machine.

Numba's own cache notices edits only to the file of the cached function. Here the cache folder is
named after every source file that can end up in the machine code, so stale code is never loaded.
"""

import functools
import hashlib
import os
import pickle
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
import platformdirs
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys

PACKAGE = Path(__file__).parent
SOURCES = {"engine": ("engine/*.py", "graph/formulas.py"), "envs": ("envs/**/*.py", "engine/*.py")}


@functools.cache
def cache_folder(part: str) -> Path | None:
    """Where the machine code of a part of the package is kept; None if nothing can be written."""
    target = cpu_target.target_context.codegen().magic_tuple()
    digest = hashlib.sha256(repr((PACKAGE, sys.version, numba.__version__, target)).encode())
    for pattern in SOURCES[part]:
        for source in sorted(PACKAGE.glob(pattern)):
            digest.update(source.read_bytes())
    root = os.environ.get("RLGRAPH_CACHE") or platformdirs.user_cache_dir("rlgraph")
    folder = Path(root, f"{part}-{digest.hexdigest()[:16]}")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return None
    return folder


def is_cached(function: Callable[..., Any]) -> bool:
    folder = cache_folder(function.__module__.split(".")[1])
    return folder is not None and any(folder.glob(f"*/*.{function.__name__}-*.nbc"))


def compile_cached(function: Callable[..., Any], signature: Any, **options: Any) -> Any:
    """Compile a function of `rlgraph.engine` or `rlgraph.envs` now, or load its machine code."""
    folder = cache_folder(function.__module__.split(".")[1])
    config: Any = numba.config
    dispatcher = numba.njit(**options)(function)
    if folder is not None:
        users_folder, config.CACHE_DIR = config.CACHE_DIR, str(folder)
        try:
            dispatcher.enable_caching()
        finally:
            config.CACHE_DIR = users_folder
    with suppress(OSError):  # On a full disk the code is compiled, and only saving it fails.
        try:
            if folder is not None:
                _load(dispatcher, signature)
            dispatcher.compile(signature)
        except (EOFError, pickle.UnpicklingError):  # A crash of the machine tore a cached file.
            dispatcher.recompile()
            dispatcher.compile(signature)
    if not dispatcher.signatures:
        dispatcher = numba.njit(signature, **options)(function)
    dispatcher.disable_compile()
    return dispatcher


def _load(dispatcher: Any, signature: Any) -> None:
    """`compile` would load it too, but first sets the whole compiler up: a third of start-up."""
    rtsys.initialize(dispatcher.targetctx)
    with global_compiler_lock:
        if cached := dispatcher._cache._load_overload(signature, dispatcher.targetctx):
            dispatcher.add_overload(cached)
