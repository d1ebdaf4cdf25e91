"""Caches the list of GPUs, because starting the driver takes as long as all the rest of planning.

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
    """Describe the driver like `inspect_driver`, but use the GPU list cached in `folder` if there is one.

    A list is cached only if the driver saw a GPU.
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
    """Return a hash of everything that decides which GPUs a process sees, or None if that is unknown."""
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
