"""The memory and cores that this process may use, which may be less than the machine has."""

import math
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

import psutil

PROCESS = Path("/proc/self")


def memory_limit() -> int:
    """Bytes: the least of physical memory, each cgroup's limit, and the rest of `ulimit -v`."""
    limits = [psutil.virtual_memory().total]
    for folder in _cgroups("memory"):
        limits += _numbers(folder / "memory.max") + _numbers(folder / "memory.limit_in_bytes")
    if sys.platform == "linux":
        process = psutil.Process()
        address_space, _ = process.rlimit(psutil.RLIMIT_AS)
        if address_space != psutil.RLIM_INFINITY:
            limits.append(max(0, address_space - process.memory_info().vms))
    return min(limits)


def cores() -> int:
    """How many threads can run at once, given the affinity mask and each cgroup's CPU quota."""
    counts = [psutil.cpu_count() or 1]
    if sys.platform != "darwin":  # macOS has no affinity masks.
        counts.append(len(psutil.Process().cpu_affinity()))
    for folder in _cgroups("cpu"):
        version_1 = _numbers(folder / "cpu.cfs_quota_us") + _numbers(folder / "cpu.cfs_period_us")
        match _numbers(folder / "cpu.max") or version_1:
            case [quota, period]:
                counts.append(math.ceil(quota / period))
    return min(counts)


def _cgroups(controller: str) -> Iterator[Path]:
    """The folders of this process's own cgroup, of version 1 or 2, and of its ancestors."""
    own = {}
    for line in _read(PROCESS / "cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            own["cgroup" if controllers else "cgroup2"] = PurePosixPath(path)
    for line in _read(PROCESS / "mountinfo").splitlines():
        fields = line.split(" ")
        kind, options = fields[-3], fields[-1].split(",")
        if kind in own and (kind == "cgroup2" or controller in options):
            root, mount = map(_unescape, fields[3:5])
            if own[kind].is_relative_to(root):
                inner = own[kind].relative_to(root)
                yield from (Path(mount, part) for part in (inner, *inner.parents))


def _unescape(path: str) -> str:
    """The table of mounts writes a space or a backslash in octal."""
    return re.sub(r"\\([0-7]{3})", lambda found: chr(int(found[1], 8)), path)


def _numbers(file: Path) -> list[int]:
    """Leaves out "max" and "-1", which stand for no limit."""
    return [int(word) for word in _read(file).split() if word.isdigit()]


def _read(file: Path) -> str:
    with suppress(OSError):
        return file.read_text("utf-8", "surrogateescape")
    return ""
