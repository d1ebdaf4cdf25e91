"""Holds state that the threads of one API call share. Each API call has separate state."""

from __future__ import annotations

import contextlib
import contextvars
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Scope:
    # Returns a context manager for code that must not be interrupted. The default does nothing, because only
    # the command line handles signals.
    uninterrupted: Callable[[], AbstractContextManager[None]] = contextlib.nullcontext
    # Passwords to mask wherever they appear.
    secrets: set[str] = field(default_factory=set)
    # File hashes, keyed by inode, so that a large file is read only once even if its folder is renamed.
    hashes: dict[tuple[int, ...], str] = field(default_factory=dict)


_current: contextvars.ContextVar[Scope | None] = contextvars.ContextVar("scope", default=None)


def current() -> Scope:
    return _current.get() or Scope()


@contextlib.contextmanager
def entered(scope: Scope) -> Iterator[None]:
    token = _current.set(scope)
    try:
        yield
    finally:
        _current.reset(token)
