"""Compiles the package's functions with Numba, once per machine. No other module uses `numba.core`.

Numba's own cache notices edits only to the file of the cached function, and few of its settings.
Here the cache folder is named after all that shapes the machine code, so none that is stale loads.
"""

import functools
import hashlib
import os
import pickle
import re
import sys
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import llvmlite
import numba
import platformdirs
from numba import extending, types
from numba.core import cgutils
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys

from rlgraph.errors import UsageError

PACKAGE = Path(__file__).parent
_ENGINE = ("jit.py", "engine/*.py", "graph/formulas.py", "graph/splitmix.py")
SOURCES = {"engine": _ENGINE, "envs": ("envs/**/*.py", *_ENGINE)}
# Numba's settings that leave the code alone. Any other, even one added later, is part of the key.
HARMLESS_SETTING = re.compile("THREAD|CACHE|CUDA|WARN|COLOR|DUMP|HELP|TRACEBACK|YAML")

TRIPLE, CPU, FEATURES = cpu_target.target_context.codegen().magic_tuple()

intrinsic: Any = extending.intrinsic  # Callers leave out its functions' first argument.
stack_slot, counted_loop = cgutils.alloca_once, cgutils.for_range_slice
declare_function, unpack_tuple = cgutils.get_or_insert_function, cgutils.unpack_tuple


def require_compiler() -> None:
    if vars(numba.config)["DISABLE_JIT"]:
        raise UsageError(
            "rlgraph's engine is compiled by Numba, so it cannot run with NUMBA_DISABLE_JIT; unset "
            "it. To debug your own compiled environment as plain Python, set `env.compiled: false`"
        )


@functools.cache
def cache_folder(part: str) -> Path | None:
    """Where the machine code of a part of the package is kept; None if nothing can be written."""
    settings = {
        name: value
        for name, value in sorted(vars(numba.config).items())
        if name.isupper() and not HARMLESS_SETTING.search(name)
    }
    versions = sys.version, numba.__version__, llvmlite.__version__
    digest = hashlib.sha256(repr((PACKAGE, versions, TRIPLE, CPU, FEATURES, settings)).encode())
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
    require_compiler()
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


def address_of(function: Any) -> int:
    """Where the machine code of a Numba function with one signature is."""
    (compiled,) = function.overloads.values()
    return compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)


def caller(result: Any) -> Any:
    """Calls the Numba function at an address with a tuple of arguments, and passes errors on.

    Numba's own function arguments are looked up anew at each call from Python, for 0.3 ms.
    """

    @intrinsic
    def call(typing: Any, address: Any, arguments: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            convention, kinds = context.call_conv, tuple(arguments)
            pointer = convention.get_function_type(result, kinds).as_pointer()
            function = builder.inttoptr(args[0], pointer)
            values = unpack_tuple(builder, args[1])
            status, value = convention.call_function(builder, function, result, kinds, values)
            with builder.if_then(status.is_error, likely=False):
                convention.return_status_propagate(builder, status)
            return value

        return result(types.int64, arguments), emit

    return call


def emit_call(
    context: Any, builder: Any, function: Any, kinds: tuple[Any, ...], values: Sequence[Any]
) -> Any:
    """Within an intrinsic, call a Numba function. Give its result, or None if it has none."""
    callee = numba.typeof(function)
    signature = callee.get_call_type(context.typing_context, kinds, {})
    result = context.get_function(callee, signature)(builder, values)
    return None if signature.return_type == types.none else result
