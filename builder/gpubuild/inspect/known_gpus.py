"""Caches the list of GPUs, because asking the driver for the list would double the time of planning.

Only planning uses this cache. Tests and health checks always ask the driver.
"""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
from dataclasses import replace
from pathlib import Path

from gpubuild.core.fs import read_text
from gpubuild.core.results import Gpu
from gpubuild.inspect.driver import Driver, inspect_driver
from gpubuild.platforms import host

_FORMAT = 1
_VARIABLES = ("CUDA_", "NVIDIA_", "LD_PRELOAD")


def driver_for_planning(python: Path, folder: Path) -> Driver:
    """Return the same description as `inspect_driver`, but take the GPU list from a cache if possible.

    `folder` holds the cache. An empty GPU list is never cached.
    """
    loaded = inspect_driver(python, start=False)
    if loaded.library is None:
        return loaded
    name = _cache_key(loaded.library)
    if name and (gpus := _read_gpus(folder / name)):
        return replace(loaded, gpus=gpus, status=0)
    driver = inspect_driver(python)
    if name and driver.gpus:
        # The write need not be atomic: a truncated record does not parse, and is written again.
        with contextlib.suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(json.dumps([vars(gpu) for gpu in driver.gpus]))
    return driver


def _cache_key(library: str) -> str | None:
    """Return the file name under which to cache the GPU list, or None if the list must not be cached.

    The name is a hash of the boot id, the driver library's path, size and time, the accessible GPU device
    files, and the environment variables that affect CUDA. The result is None if the system has no boot id, or
    `library` is not the path of a file.
    """
    boot = host.boot_id()
    if not boot or not os.path.isfile(library):
        return None
    file = os.stat(library)
    # A scheduler or a container grants GPUs by their device files.
    nodes = [node for node in host.device_nodes() if os.access(node, os.R_OK | os.W_OK)]
    variables = sorted(pair for pair in os.environ.items() if pair[0].startswith(_VARIABLES))
    inputs = [_FORMAT, boot, library, file.st_size, file.st_mtime_ns, nodes, variables]
    return hashlib.sha256(json.dumps(inputs).encode()).hexdigest()[:20]


def _read_gpus(record: Path) -> tuple[Gpu, ...]:
    try:
        return tuple(Gpu(**fields) for fields in json.loads(read_text(record)))
    except (ValueError, TypeError):
        return ()
