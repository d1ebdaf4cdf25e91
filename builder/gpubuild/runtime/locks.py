"""Advisory file locks, which the operating system releases when the process that holds them ends."""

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
    """Call `acquired` repeatedly until it returns True. Call `on_wait` once if the first try fails.

    Polling is used because a blocking lock call could not tell the user about the wait, or be cancelled.
    """
    if acquired():
        return
    on_wait()
    while not acquired():
        process.check_cancelled()
        time.sleep(_POLL_SECONDS)


@contextlib.contextmanager
def flocked(path: Path, on_wait: Callable[[], None], *, shared: bool = False) -> Iterator[None]:
    """Lock an existing file or folder until the `with` block ends, waiting for the lock if necessary.

    On Windows, locking a folder creates a lock file in the folder, which is deleted afterwards. If the path
    cannot be locked at all, for example because the filesystem has no locks, the block runs without the lock.
    """
    with host.opened_for_locking(path) as descriptor:
        if descriptor is not None:
            wait_until(lambda: _try_lock(lambda: host.lock(descriptor, shared=shared)), on_wait)
        yield


@contextlib.contextmanager
def flocked_if_free(folder: Path) -> Iterator[bool]:
    """Try to lock the folder without waiting, and yield whether that succeeded.

    On a filesystem that does not support locks, the result is always false.
    """
    with host.opened_for_locking(folder) as descriptor:
        granted = False
        with contextlib.suppress(OSError):
            if descriptor is not None:
                host.lock(descriptor)
                granted = True
        yield granted


@contextlib.contextmanager
def byte_locked(path: Path, offset: int, on_wait: Callable[[], None]) -> Iterator[None]:
    """Lock one byte of a lock file. If this call created the file, remove the file afterwards."""
    existed = path.exists()
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
    try:
        wait_until(lambda: _try_lock(lambda: host.lock_byte(descriptor, offset)), on_wait)
        yield
    finally:
        # On Unix the file must be removed while it is still locked. Windows cannot delete an open file, so
        # try again after closing it.
        with os.fdopen(descriptor, "rb"):
            needs_removal = not (existed or _try_remove(path))
        if needs_removal:
            _try_remove(path)


def _try_remove(path: Path) -> bool:
    try:
        path.unlink(missing_ok=True)
    except PermissionError:
        return False
    return True


def _try_lock(lock: Callable[[], object]) -> bool:
    try:
        lock()
    except (BlockingIOError, PermissionError):
        return False
    except OSError:
        # Some cluster filesystems are mounted without lock support. Continue without the lock there.
        return True
    return True
