"""Standard output and error, for the processes that rlgraph owns: a command and its workers."""

import errno
import io
import os
import sys
from collections.abc import Callable
from typing import Any, TextIO

# A closed pipe, the same on Windows, and a closed terminal. A full disk is still an error.
_READER_GONE = (errno.EPIPE, errno.EINVAL, errno.EIO)


def prepare_streams() -> None:
    """Both write UTF-8, and discard what is printed once nothing reads it."""
    for name, errors in (("stdout", "surrogateescape"), ("stderr", "backslashreplace")):
        if isinstance(stream := getattr(sys, name), io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors=errors)
            setattr(sys, name, _DiscardingStream(stream))


class _DiscardingStream:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        self._attempt(self._stream.write, text)
        return len(text)

    def flush(self) -> None:
        self._attempt(self._stream.flush)

    def _attempt(self, method: Callable[..., object], *arguments: str) -> None:
        try:
            method(*arguments)
        except OSError as error:
            if error.errno not in _READER_GONE:
                raise
            with open(os.devnull, "wb") as null:
                os.dup2(null.fileno(), self._stream.fileno())
