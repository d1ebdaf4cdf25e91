"""Remembers for a day that a wheel passed its checks with a toolkit, a compiler and a GPU."""

from __future__ import annotations

import contextlib
import hashlib
import os
import time
from pathlib import Path

from gpubuild.inspect.toolkits import CudaToolkit
from gpubuild.plan.plan import Plan
from gpubuild.runtime.cache import DAY, Cache


def record_of(key: str, plan: Plan, toolkit: CudaToolkit, cache: Cache) -> Path:
    compiler = plan.recipe_context(toolkit).host_compiler
    files = [toolkit.nvcc, toolkit.include, *toolkit.libraries, compiler.path if compiler else None]
    files += toolkit.root.glob("nvvm/bin/*") if toolkit.nvcc else []
    inputs = [
        key,
        [_identity(file) for file in files if file],
        compiler.identity if compiler else "",
        [gpu.architecture for gpu in plan.machine.driver.gpus],
        sorted(pair for pair in os.environ.items() if pair[0].startswith(("NVCC_", "GCC_"))),
    ]
    return cache.checks / hashlib.sha256(repr(inputs).encode()).hexdigest()[:20]


def is_recent(record: Path) -> bool:
    with contextlib.suppress(OSError):
        return 0 <= time.time() - record.stat().st_mtime < DAY
    return False


def _identity(file: Path) -> tuple[object, ...]:
    with contextlib.suppress(OSError):
        status = file.stat()
        return str(file), status.st_size, status.st_mtime_ns, status.st_mode
    return (str(file),)
