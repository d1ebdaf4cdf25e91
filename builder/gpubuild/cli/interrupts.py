"""Makes SIGTERM, SIGHUP and Ctrl-Break behave as Ctrl-C does, and delays all of them during clean-up."""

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
    """Raise KeyboardInterrupt at the first signal. Ignore later ones, which would interrupt the clean-up."""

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
    """Deliver an interrupt that arrives during the block only once the block has ended."""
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
    """Put each signal's handler back after the block. A signal that nohup ignores must stay ignored."""
    handlers = {number: signal.getsignal(number) for number in _SIGNALS}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


def reset_for_another_program() -> None:
    """Undo Python's own ignoring of two signals, which a program that replaces it would inherit."""
    for name in ("SIGPIPE", "SIGXFSZ"):
        signal.signal(getattr(signal, name), signal.SIG_DFL)


def forward_to(pid: int) -> None:
    """Pass on to a child the signals that end a process. The terminal sends its own to the child directly."""

    def forward(number: int, frame: object) -> None:
        with contextlib.suppress(OSError):
            os.kill(pid, number)

    for name in ("SIGINT", "SIGQUIT", "SIGBREAK", "SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2"):
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) != signal.SIG_IGN:
            is_from_terminal = name in ("SIGINT", "SIGQUIT", "SIGBREAK") and (os.isatty(0) or os.isatty(2))
            signal.signal(getattr(signal, name), (lambda *_: None) if is_from_terminal else forward)
