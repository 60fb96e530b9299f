"""A reference is `file.py` or `package.module`, and may go on with `:name`.

A checkpoint may also say where a module was found: `/folder/package.module`.
"""

import os
from pathlib import Path


def location_of(reference: str) -> str:
    """The reference without its `:name`. A path may hold a colon too, as in C:\\env.py."""
    return reference if reference.endswith(".py") else reference.rpartition(":")[0] or reference


def file_of(reference: str) -> Path | None:
    """The file of a reference written `file.py` or `file.py:name`."""
    location = location_of(reference)
    return Path(location) if location.endswith(".py") else None


def anchored(reference: str, folder: Path) -> str:
    """The reference with an absolute path, so that the resolved spec works from anywhere."""
    if (file := file_of(reference)) is None:
        return reference
    name = reference.removeprefix(location_of(reference))
    return os.path.realpath(folder / os.path.expanduser(file)) + name
