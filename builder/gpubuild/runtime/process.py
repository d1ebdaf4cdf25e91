"""The one place that starts processes, and that makes sure none outlives an interrupted run."""

from __future__ import annotations

import contextlib
import errno
import os
import shlex
import signal
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

Command = Sequence[str | Path]

_KEPT_LINES = 5000
_LONGEST_LINE = 1 << 24

_running: set[subprocess.Popen[bytes]] = set()
_cancelled = threading.Event()


class Cancelled(BaseException):
    """Raised in a worker thread once the run that it belongs to is ending."""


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
            return "ran out of time"
        if self.returncode < 0:
            return f"was killed by a signal ({signal.strsignal(-self.returncode)})"
        return f"exited with status {self.returncode}"

    def tail(self, count: int = 6) -> str:
        return "\n".join([line[:300] for line in self.lines if line.strip()][-count:])

    def raise_if_disk_full(self, folder: Path) -> None:
        """So that a child's failure for want of space is reported as our own would be."""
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
    """Run to the end, with stdout and stderr merged. A program that cannot be started has status 127."""
    check_cancelled()
    arguments = [os.fspath(argument) for argument in command]
    if log:
        log("$ " + shlex.join(arguments))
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

    lines: deque[str] = deque(maxlen=_KEPT_LINES)
    expired = threading.Event()

    def expire() -> None:
        expired.set()
        _kill_family(child)

    reader = threading.Thread(target=_read, args=(child.stdout, lines, log), daemon=True)
    timer = threading.Timer(timeout, expire)
    timer.daemon = True
    _running.add(child)
    try:
        reader.start()
        timer.start()
        check_cancelled()
        child.wait()
    finally:
        timer.cancel()
        if child.returncode != 0:
            _kill_family(child)
            child.wait()
        _running.discard(child)
    # A daemon that the child left behind, such as a compiler cache's server, may hold the pipe open.
    reader.join(5)
    check_cancelled()
    return Completed(child.returncode, tuple(lines), expired.is_set())


def check_cancelled() -> None:
    if _cancelled.is_set() and threading.current_thread() is not threading.main_thread():
        raise Cancelled


@contextlib.contextmanager
def cancelling() -> Iterator[None]:
    """Kill every child, and make worker threads give up, for as long as the block lasts."""
    _cancelled.set()
    try:
        for child in tuple(_running):
            _kill_family(child)
        yield
    finally:
        _cancelled.clear()


def _read(stream: IO[bytes], lines: deque[str], log: Callable[[str], None] | None) -> None:
    with stream:
        while raw := stream.readline(_LONGEST_LINE):
            line = raw.decode("utf-8", "replace").rstrip("\r\n")
            lines.append(line)
            if log:
                log(line)


def _kill_family(child: subprocess.Popen[bytes]) -> None:
    if sys.platform == "win32":
        child.kill()
        return
    with contextlib.suppress(OSError):
        os.killpg(child.pid, signal.SIGKILL)
    # Ninja gives each compiler a process group of its own, but all of them keep the child's SID.
    killed: set[int] = set()
    while members := _members(child.pid) - killed:
        for pid in members:
            with contextlib.suppress(OSError):
                os.kill(pid, signal.SIGKILL)
        killed |= members


def _members(sid: int) -> set[int]:
    members = set()
    for entry in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if os.getsid(int(entry.name)) == sid:
                members.add(int(entry.name))
    return members
