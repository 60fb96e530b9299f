import importlib
import os
import traceback
from pathlib import Path

PLUMBING = (
    f"{Path(__file__).parents[1]}{os.sep}",
    f"{Path(importlib.__file__).parent}{os.sep}",
    "<frozen importlib",
)


def users_frames(error: BaseException) -> list[traceback.FrameSummary]:
    """The error's frames, without those of rlgraph and of Python's import system."""
    frames = traceback.extract_tb(error.__traceback__)
    return [frame for frame in frames if not frame.filename.startswith(PLUMBING)]


def users_traceback(error: BaseException) -> str:
    """The error, after the frames that are not rlgraph's."""
    lines = traceback.format_list(users_frames(error)) + traceback.format_exception_only(error)
    return "".join(lines).rstrip()
