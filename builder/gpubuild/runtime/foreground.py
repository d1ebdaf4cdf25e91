"""Runs the command given to `gpubuild run`, connected to gpubuild's stdin, stdout and stderr."""

from __future__ import annotations

import collections
import contextlib
import os
import subprocess
import threading
from collections.abc import Callable, Mapping, Sequence

from gpubuild.platforms import host

# Only the last blocks of each stream's output are kept, up to 16 MB.
_BLOCK, _BLOCKS_KEPT = 1 << 12, 4096
# A program that the command left running may hold its streams open for ever.
_SECONDS_FOR_LAST_OUTPUT = 2


def run_in_foreground(
    program: str,
    command: Sequence[str],
    env: Mapping[str, str],
    started: Callable[[int], None],
    *,
    keeps_output: bool,
) -> tuple[int, bytes]:
    """Run the command, and return its exit status and the end of its stdout and stderr.

    The status is negative if a signal ended the command. The returned output is empty unless `keeps_output`
    is true. `started` is called with the command's process id.
    """
    channels = {number: host.channel_like(number) for number in (1, 2)} if keeps_output else {}
    streams = {number: writer for number, (_, writer) in channels.items()}
    try:
        child = subprocess.Popen(
            command,
            executable=program,
            env=env,
            stdout=streams.get(1),
            stderr=streams.get(2),
            close_fds=False,
        )
    finally:
        for writer in streams.values():
            os.close(writer)
    started(child.pid)
    kept = {number: collections.deque[bytes](maxlen=_BLOCKS_KEPT) for number in channels}
    copiers = [
        threading.Thread(target=_copy, args=(reader, number, kept[number]), daemon=True)
        for number, (reader, _) in channels.items()
    ]
    for copier in copiers:
        copier.start()
    while child.poll() is None:
        # Ctrl-C reaches the command too, and the command decides whether to stop.
        with contextlib.suppress(KeyboardInterrupt):
            child.wait()
    for copier, blocks in zip(copiers, kept.values(), strict=True):
        last = None
        while copier.is_alive() and last is not (last := blocks[-1] if blocks else b""):
            copier.join(_SECONDS_FOR_LAST_OUTPUT)
    return child.returncode, b"\n".join(b"".join(list(blocks)) for blocks in kept.values())


def _copy(reader: int, destination: int, kept: collections.deque[bytes]) -> None:
    """Copy the command's output from `reader` to `destination`, and also append the output to `kept`.

    Stop when the output ends or `destination` is closed. Then close `reader`, so that a command that is still
    writing gets an error, as it would in a shell pipeline.
    """
    with contextlib.suppress(OSError), open(reader, "rb", buffering=0) as stream:
        while block := stream.read(_BLOCK):
            kept.append(block)
            while block:
                block = block[os.write(destination, block) :]
