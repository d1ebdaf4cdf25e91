"""Makes SIGTERM, SIGHUP and Ctrl-Break behave as Ctrl-C does.

Also delays these signals, and Ctrl-C, while gpubuild is cleaning up.
"""

from __future__ import annotations

import atexit
import contextlib
import os
import signal
import threading
from collections.abc import Iterator

_NAMES = ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")
_SIGNALS = [getattr(signal, name) for name in _NAMES if hasattr(signal, name)]


def treat_termination_as_interrupt() -> None:
    """Install handlers that raise KeyboardInterrupt when the first termination signal arrives.

    Later signals are ignored, because they would interrupt the clean-up.
    """

    def interrupt(number: int, frame: object) -> None:
        ignore()
        raise KeyboardInterrupt

    for number in _SIGNALS:
        # nohup ignores SIGHUP on purpose.
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, interrupt)


def ignore() -> None:
    for number in _SIGNALS:
        # With SIG_IGN, Python would complain if a signal had already arrived and then found no handler.
        signal.signal(number, lambda *_: None)
    atexit.register(lambda: [signal.signal(number, signal.SIG_IGN) for number in _SIGNALS])


@contextlib.contextmanager
def held() -> Iterator[None]:
    """Delay any interrupt that arrives during the `with` block until the block has ended."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    arrived: list[int] = []
    handlers = {number: signal.signal(number, lambda got, _: arrived.append(got)) for number in _SIGNALS}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    for number in arrived:
        signal.raise_signal(number)


@contextlib.contextmanager
def restored() -> Iterator[None]:
    """Restore the original signal handlers when the `with` block ends.

    For example, `nohup` starts gpubuild with SIGHUP ignored, and SIGHUP must be ignored again after the
    block.
    """
    handlers = {number: signal.getsignal(number) for number in _SIGNALS}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


def reset_for_another_program() -> None:
    """Restore the default handling of SIGPIPE and SIGXFSZ, before another program replaces this process.

    Python ignores both signals, and the other program would otherwise inherit that setting.
    """
    for name in ("SIGPIPE", "SIGXFSZ"):
        signal.signal(getattr(signal, name), signal.SIG_DFL)


def forward_to(pid: int) -> None:
    """Install handlers that forward signals such as SIGTERM to the child process `pid`.

    On a terminal, keyboard signals such as Ctrl-C are not forwarded, because the terminal already sends them
    to the child.
    """

    def forward(number: int, frame: object) -> None:
        with contextlib.suppress(OSError):
            os.kill(pid, number)

    for name in ("SIGINT", "SIGQUIT", "SIGBREAK", "SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2"):
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) != signal.SIG_IGN:
            is_from_terminal = name in ("SIGINT", "SIGQUIT", "SIGBREAK") and (os.isatty(0) or os.isatty(2))
            signal.signal(getattr(signal, name), (lambda *_: None) if is_from_terminal else forward)
