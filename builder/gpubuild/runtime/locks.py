"""Advisory locks that the kernel frees when their holder dies."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from gpubuild.platforms import host
from gpubuild.runtime import process

_POLL_SECONDS = 0.1


def wait_until(acquired: Callable[[], bool], on_wait: Callable[[], None]) -> None:
    """Poll, so that the wait can be announced and interrupted."""
    if acquired():
        return
    on_wait()
    while not acquired():
        process.check_cancelled()
        time.sleep(_POLL_SECONDS)


@contextlib.contextmanager
def flocked(path: Path, on_wait: Callable[[], None], *, shared: bool = False) -> Iterator[None]:
    """Lock an existing file or folder. Locking a folder leaves no lock file behind in it."""
    # NFS grants an exclusive lock on a file only to a descriptor that is open for writing.
    writable = path.is_file() and os.access(path, os.W_OK)
    descriptor = os.open(path, os.O_RDWR if writable else os.O_RDONLY)
    try:
        wait_until(lambda: _granted(lambda: host.lock(descriptor, shared=shared)), on_wait)
        yield
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def flocked_if_free(folder: Path) -> Iterator[bool]:
    """Whether the lock was had at once. Where the filesystem has no locks, it never is."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            host.lock(descriptor)
            granted = True
        except OSError:
            granted = False
        yield granted
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def byte_locked(path: Path, offset: int, on_wait: Callable[[], None]) -> Iterator[None]:
    """Take a POSIX record lock on one byte of a lock file, which is removed again if it was made here."""
    existed = path.exists()
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
    try:
        wait_until(lambda: _granted(lambda: host.lock_byte(descriptor, offset)), on_wait)
        yield
    finally:
        if not existed:
            path.unlink(missing_ok=True)
        os.close(descriptor)


def _granted(lock: Callable[[], object]) -> bool:
    try:
        lock()
    except (BlockingIOError, PermissionError):
        return False
    except OSError:
        # Some cluster filesystems are mounted without locks, and refusing to work there would help nobody.
        return True
    return True
