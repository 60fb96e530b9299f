"""Tells the user's code from that of rlgraph and of libraries."""

import functools
import importlib
import os
import site
import sysconfig
import traceback
from pathlib import Path

PLUMBING = (
    f"{Path(__file__).parents[1]}{os.sep}",
    f"{Path(importlib.__file__).parent}{os.sep}",
    "<frozen importlib",
)


@functools.cache
def _libraries() -> list[Path]:
    folders = [sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages()]
    return [Path(x).resolve() for x in folders]


def is_library(path: Path) -> bool:
    """Whether a file or folder came with Python or was installed, and is not the user's own."""
    is_installed = "site-packages" in path.parts or "dist-packages" in path.parts
    return is_installed or any(map(path.resolve().is_relative_to, _libraries()))


def users_frames(error: BaseException) -> list[traceback.FrameSummary]:
    """The error's frames, without those of rlgraph and of Python's import system."""
    frames = traceback.extract_tb(error.__traceback__)
    return [frame for frame in frames if not frame.filename.startswith(PLUMBING)]


def users_traceback(error: BaseException) -> str:
    """The error, after the frames that are not rlgraph's."""
    lines = traceback.format_list(users_frames(error)) + traceback.format_exception_only(error)
    return "".join(lines).rstrip()
