"""Finds how many cores and how much memory this process may use, including a container's limits."""

from __future__ import annotations

import math
import os
import re
from pathlib import Path

from gpubuild.core.fs import read_text
from gpubuild.platforms.base import GIB, Resources


def read_resources(system: Path = Path("/")) -> Resources:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    available = _field(system / "proc/meminfo", "MemAvailable:")
    memory = available * 1024 if available else 4 * GIB
    for group in _control_groups(system):
        quota = _numbers(group, "cpu.max") or _numbers(group, "cpu.cfs_quota_us", "cpu.cfs_period_us")
        if len(quota) == 2:
            cores = min(cores, math.ceil(quota[0] / quota[1]))
        use = _numbers(group, "memory.max", "memory.current") or _numbers(
            group, "memory.limit_in_bytes", "memory.usage_in_bytes"
        )
        if len(use) == 2:
            reclaimable = sum(_field(group / "memory.stat", key) for key in ("inactive_file", "active_file"))
            memory = min(memory, use[0] - max(use[1] - reclaimable, 0))
    return Resources(max(cores, 1), max(memory, 0))


def _control_groups(system: Path) -> list[Path]:
    """Return the folders of this process's cgroups and their ancestors, for cgroups v1 or v2."""
    groups = []
    for line in read_text(system / "proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        own = Path(path.lstrip("/"))
        groups += [system / "sys/fs/cgroup" / controllers / level for level in (own, *own.parents)]
    return groups


def _numbers(group: Path, *files: str) -> list[int]:
    """Return the integers in the named files of a cgroup's folder.

    Return an empty list if a file holds "max" or -1, which both mean that there is no limit.
    """
    words = [word for name in files for word in read_text(group / name).split()]
    return [int(word) for word in words] if all(word.isdigit() for word in words) else []


def _field(file: Path, name: str) -> int:
    match = re.search(rf"^{name}\s+([0-9]+)", read_text(file), re.MULTILINE)
    return int(match[1]) if match else 0
