"""The limits on a process: real ones where a test may set them, and mock cgroups in a folder."""

import subprocess
import sys

import psutil
import pytest

from rlgraph import resources

linux = pytest.mark.skipif(sys.platform != "linux", reason="These limits are Linux's.")


def lay_out(monkeypatch, root, cgroup, mounts, files):
    files = {"proc/cgroup": cgroup, "proc/mountinfo": mounts, **files}
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{text}\n".replace("ROOT", str(root).replace(" ", r"\040")))
    monkeypatch.setattr(resources, "PROCESS", root / "proc")
    monkeypatch.setattr(psutil, "cpu_count", lambda: 64)
    monkeypatch.setattr(psutil.Process, "cpu_affinity", lambda self: range(48))


@linux
def test_cgroup_2_with_a_tighter_ancestor(tmp_path, monkeypatch):
    files = {
        "fs/jobs/memory.max": 5000,
        "fs/jobs/cpu.max": "max 100000",
        "fs/jobs/mine/memory.max": "max",
        "fs/jobs/mine/cpu.max": "250000 100000",
        "fs/jobs/other/memory.max": 10,
    }
    mounts = "31 24 0:27 / ROOT/fs rw shared:9 - cgroup2 cgroup2 rw"
    lay_out(monkeypatch, tmp_path / "a b", "0::/jobs/mine", mounts, files)
    assert (resources.memory_limit(), resources.cores()) == (5000, 3)


@linux
@pytest.mark.parametrize(("quota", "cores"), [(200000, 2), (-1, 48)])
def test_cgroup_1_mounted_from_below_its_root(tmp_path, monkeypatch, quota, cores):
    files = {
        "memory/memory.limit_in_bytes": 2**63 - 4096,
        "memory/task/memory.limit_in_bytes": 7000,
        "cpu/cpu.cfs_quota_us": quota,
        "cpu/cpu.cfs_period_us": 100000,
    }
    mounts = (
        "40 30 0:31 /box ROOT/memory ro - cgroup cgroup rw,memory\n"
        "41 30 0:32 /box ROOT/cpu ro - cgroup cgroup rw,cpu,cpuacct"
    )
    lay_out(monkeypatch, tmp_path, "5:memory:/box/task\n4:cpu,cpuacct:/box", mounts, files)
    assert (resources.memory_limit(), resources.cores()) == (7000, cores)


@linux
def test_ulimit_and_affinity():
    script = """
import os, resource
from rlgraph import resources
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
resource.setrlimit(resource.RLIMIT_AS, (2**29, 2**29))
held = bytes(2**28)
print(resources.cores(), resources.memory_limit())
"""
    cores, memory = map(int, subprocess.check_output([sys.executable, "-c", script]).split())
    assert cores == 1 and 0 < memory < 2**28
