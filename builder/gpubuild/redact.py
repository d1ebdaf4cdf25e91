"""Keeps credentials and terminal escapes out of everything that is printed or logged."""

from __future__ import annotations

import re
from urllib.parse import unquote, urlsplit

_MASK = "****"
# Greedy up to the last "@" of the authority: people leave that character unescaped in passwords.
_USERINFO = re.compile(r"(?<=://)[^/\s]{1,2048}@")
_CONDA_TOKEN = re.compile(r"(://[^/\s]{1,256}/t/)[^/\s]+")
_QUERY = re.compile(r"(://[^\s?]{1,2048}\?)[^\s'\"#]+")
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
# Masking a shorter password wherever it occurs would garble ordinary words, and so give it away.
_SHORTEST_BARE_SECRET = 6

_secrets: set[str] = set()


def hide_credentials_of(url: str) -> None:
    """Mask this URL's password or token from now on, even where a tool prints it outside a URL."""
    try:
        parts = urlsplit(url)
    except ValueError:
        return
    secret = parts.password or parts.username or ""
    if len(secret) >= _SHORTEST_BARE_SECRET:
        _secrets.update((secret, unquote(secret)))


def redact(text: str) -> str:
    if "://" in text:
        text = _USERINFO.sub(_MASK + "@", text)
        text = _CONDA_TOKEN.sub(rf"\1{_MASK}", text)
        text = _QUERY.sub(rf"\1{_MASK}", text)
    for secret in tuple(_secrets):
        text = text.replace(secret, _MASK)
    return text


def printable(text: str) -> str:
    return _CONTROL.sub("?", _COLOUR.sub("", redact(text)))


def without_secrets(url: str) -> str:
    return _USERINFO.sub("", url).partition("?")[0]
