"""Starts child processes, and makes sure that none of them outlives an interrupted run."""

from __future__ import annotations

import contextlib
import contextvars
import errno
import functools
import os
import signal
import subprocess
import threading
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from gpubuild.core import shell
from gpubuild.platforms import host

Command = Sequence[str | Path]

_KEPT_LINES = 5000
_LONGEST_LINE = 1 << 24
_WINDOWS_EXCEPTIONS = 0x80000000


class Group:
    """The child processes that a set of tasks has started. Cancelling the group kills all of them."""

    def __init__(self) -> None:
        self.children: set[subprocess.Popen[bytes]] = set()
        self.cancelled = threading.Event()

    def join(self) -> None:
        """Make the current thread a member of this group.

        Every child process that the thread starts from now on belongs to the group. So does every child
        process of a task that the thread starts.
        """
        _groups.set((*_groups.get(), self))

    def cancel(self) -> None:
        self.cancelled.set()
        for child in tuple(self.children):
            host.kill_process_tree(child)


_groups: contextvars.ContextVar[tuple[Group, ...]] = contextvars.ContextVar("groups", default=())


class Cancelled(BaseException):
    """Raised in a worker thread to stop it, after the thread's `Group` has been cancelled."""


@dataclass(frozen=True)
class Completed:
    returncode: int
    lines: tuple[str, ...]
    timed_out: bool = False

    @property
    def ok(self) -> bool:
        return self.returncode == 0

    @property
    def output(self) -> str:
        return "\n".join(self.lines)

    @property
    def ending(self) -> str:
        if self.timed_out:
            return "timed out"
        if self.returncode < 0:
            return f"was killed by a signal ({signal.strsignal(-self.returncode)})"
        if self.returncode >= _WINDOWS_EXCEPTIONS:
            return f"crashed (status {self.returncode:#x})"
        return f"exited with status {self.returncode}"

    def tail(self, count: int = 6) -> str:
        return "\n".join([line[:300] for line in self.lines if line.strip()][-count:])

    def raise_if_disk_full(self, folder: Path) -> None:
        """Raise OSError if the child's output says that the disk is full.

        The user then gets the same message as when gpubuild itself runs out of disk space.
        """
        for number in (errno.ENOSPC, errno.EDQUOT):
            if os.strerror(number) in self.output:
                raise OSError(number, os.strerror(number), str(folder))


def run(
    command: Command,
    *,
    timeout: float,
    env: Mapping[str, str] | None = None,
    cwd: Path | None = None,
    log: Callable[[str], None] | None = None,
) -> Completed:
    """Run a command and wait for it, with stdout and stderr merged.

    If the program cannot be started, the result has status 127.
    """
    check_cancelled()
    arguments = [os.fspath(argument) for argument in command]
    if log:
        log("$ " + shell.join(arguments))
    try:
        child = subprocess.Popen(
            arguments,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=env,
            cwd=cwd,
            start_new_session=True,
        )
    except OSError as error:
        return Completed(127, (f"{arguments[0]}: {error.strerror}",))

    host.adopt(child)
    lines: deque[str] = deque(maxlen=_KEPT_LINES)
    expired = threading.Event()

    def expire() -> None:
        expired.set()
        host.kill_process_tree(child)

    reader = thread_for(functools.partial(_read, child.stdout, lines, log))
    timer = threading.Timer(timeout, expire)
    timer.daemon = True
    for group in _groups.get():
        group.children.add(child)
    try:
        reader.start()
        timer.start()
        check_cancelled()
        while child.returncode is None:
            with contextlib.suppress(subprocess.TimeoutExpired):
                child.wait(host.wake_seconds)
    finally:
        timer.cancel()
        if child.returncode != 0:
            host.kill_process_tree(child)
            child.wait()
        for group in _groups.get():
            group.children.discard(child)
    # A daemon that the child left behind, such as a compiler cache's server, may hold the pipe open.
    reader.join(5)
    check_cancelled()
    return Completed(child.returncode, tuple(lines), expired.is_set())


def check_cancelled() -> None:
    if any(group.cancelled.is_set() for group in _groups.get()):
        raise Cancelled


def thread_for(work: Callable[[], object]) -> threading.Thread:
    """Return an unstarted thread that runs `work` with a copy of the current thread's context variables.

    The thread is a daemon, so gpubuild can exit even if the thread is stuck.
    """
    return threading.Thread(target=contextvars.copy_context().run, args=(work,), daemon=True)


def _read(stream: IO[bytes] | None, lines: deque[str], log: Callable[[str], None] | None) -> None:
    assert stream
    with stream:
        while raw := stream.readline(_LONGEST_LINE):
            line = raw.decode("utf-8", "replace").rstrip("\r\n")
            lines.append(line)
            if log:
                log(line)
