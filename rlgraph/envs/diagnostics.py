"""Finds mistakes in a user's environment functions, and points at their line."""

import dis
import inspect
import linecache
import random
import re
import traceback
from collections.abc import Iterator, Sequence
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import numba
import numpy as np

from rlgraph.errors import UsageError

PARAMETERS = {
    "reset": ("state", "params", "rng", "obs"),
    "step": ("state", "params", "rng", "action", "obs"),
}
RETURNS = {"reset": "nothing (it fills obs)", "step": "(reward, terminated)"}
LIBRARIES = (Path(numba.__file__).parent, Path(np.__file__).parent, Path(__file__).parent)

Reference = tuple[str, Any, str, int]  # name, value, file, line


def _at(file: str, line: int, cause: str) -> str:
    source = linecache.getline(file, line).strip()
    return f"{file}:{line}: {cause}" + (f"\n    {source}" if source else "")


def _is_users(file: str) -> bool:
    return not any(Path(file).absolute().is_relative_to(library) for library in LIBRARIES)


def check_parameters(function: Any, name: str) -> None:
    code, wanted = function.__code__, PARAMETERS[name]
    if len(inspect.signature(function).parameters) != len(wanted):
        cause = f"{name} must take exactly ({', '.join(wanted)})"
        raise UsageError(_at(code.co_filename, code.co_firstlineno, cause))


def refuse_global_randomness(function: Any) -> None:
    """Global generators follow neither the seed nor a checkpoint."""
    generators = (random.Random, np.random.RandomState, np.random.Generator)
    for _, value, file, line in _references(function):
        owner = getattr(value, "__self__", value)
        if value is random or value is np.random or isinstance(owner, generators):
            cause = (
                "np.random and random would break seeding and exact resume; use "
                "uniform(rng, low, high) or normal(rng) from rlgraph.envs"
            )
            raise UsageError(_at(file, line, cause))


def _references(function: Any) -> Iterator[Reference]:
    """What the function names outside itself, and so on for the user's functions among that."""
    functions = [function]
    for current in functions:
        scope = {**current.__globals__, **inspect.getclosurevars(current).nonlocals}
        for name, value, file, line in _loads(current.__code__, scope):
            yield name, value, file, line
            callee = value.py_func if numba.extending.is_jitted(value) else value
            is_new = inspect.isfunction(callee) and callee not in functions
            if is_new and _is_users(callee.__code__.co_filename):
                functions.append(callee)


def _loads(code: CodeType, scope: dict[str, Any]) -> Iterator[Reference]:
    """The globals that the bytecode loads, such as `np`, and their members, as `np.random`."""
    value = None
    for instruction in dis.get_instructions(code):
        operation, name = instruction.opname, instruction.argval
        if operation in ("LOAD_GLOBAL", "LOAD_DEREF"):
            value = scope.get(name)
        elif operation in ("LOAD_ATTR", "LOAD_METHOD") and isinstance(value, ModuleType):
            value = getattr(value, name, None)
        else:
            value = value if operation == "EXTENDED_ARG" else None
            continue
        line = instruction.positions and instruction.positions.lineno
        yield name, value, code.co_filename, line or code.co_firstlineno
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _loads(constant, scope)


def describe_compile_error(error: Exception, function: Any, name: str) -> str:
    """Numba's pages of candidates and pipelines, cut down to one place and one cause."""
    text = re.sub(r"\x1b\[[\d;]*m", "", str(error))
    # Numba reports from the inside out, so the first of the user's lines is the one at fault.
    places = re.findall(r'File "(.+?)", line (\d+)', text)
    places += re.findall(r"Raised from (.+?) \((\d+)", text)
    if missing := re.search(r"name '(\w+)' is not defined", text):  # Numba gives no line for this.
        places = [found[2:] for found in _references(function) if found[0] == missing[1]]
    places = [place for place in places if _is_users(place[0]) and Path(place[0]).is_file()]
    code = function.__code__
    file, line = places[0] if places else (code.co_filename, code.co_firstlineno)
    cause = _cause(text, name) or type(error).__name__
    return _at(file, int(line), f"{name} cannot be compiled: {cause}")


def _cause(text: str, name: str) -> str:
    if re.search(r"No conversion from .*return_value|Can't unify return type", text):
        return f"every path must return {RETURNS[name]}"
    if found := re.search(r"Untyped global name '(\w+)'.*<class '(.+?)'>", text):
        if found[2] == "function":
            return f"{found[1]} is a Python function; decorate it with rlgraph.envs.helper"
        return f"{found[1]} is a {found[2]}; globals must be numbers, tuples or arrays"
    # A failure inside a helper follows the lines about the call to that helper.
    inner = text.split("Failed in nopython mode pipeline")[-1]
    lines = [line.strip() for line in inner.splitlines() if line.strip()]
    lines = [line for line in lines if not line.startswith("(step:")]
    if len(lines) > 1 and lines[0].startswith("No implementation of function"):
        return f"Numba does not support {lines[1].removeprefix('>>> ')}"
    return lines[0].split(". Raised from")[0] if lines else ""


def rerun(error: Exception, function: Any, before: Sequence[np.ndarray]) -> str:
    """Run the function as plain Python, on copies, and return the traceback of its failure."""
    # NumPy's numbers only warn about a division by zero, where compiled code raises.
    division: Any = "raise" if isinstance(error, ZeroDivisionError) else "ignore"
    try:
        with np.errstate(divide=division, invalid=division, over="ignore"):
            function(*(array.copy() for array in before))
    except Exception as again:
        frames = again.__traceback__ and again.__traceback__.tb_next
        return "".join(traceback.format_exception(type(again), again, frames)).rstrip()
    code = function.__code__
    cause = f"{type(error).__name__}: {error} (only when compiled, not as plain Python)"
    return _at(code.co_filename, code.co_firstlineno, cause)
