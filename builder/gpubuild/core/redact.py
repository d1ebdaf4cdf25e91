"""Keeps credentials and terminal escapes out of everything that is printed or logged."""

from __future__ import annotations

import re
from urllib.parse import quote, unquote

from gpubuild.core import scope

_MASK = "****"
# Greedy up to the last "@": people leave that character, and "/", "#" and "?", unescaped in passwords.
_USERINFO = re.compile(r"(?<=://)(?:[^/:\s]{0,256}:\S{0,2048}|[^/\s]{1,2048})@")
# What is plainly a server's name, so that an "@" further on belongs to the path or the query.
_SERVER = r"(?:localhost|[\w-]+(?:\.[\w-]+)+|\[[0-9a-fA-F:]+\])"
_SERVER_FIRST = re.compile(
    rf"(?:[^/?#]*@)?(?:{_SERVER}:[0-9]{{1,5}}|[\w.-]+:[0-9]{{1,5}}(?=[^@]*/@))[/?#]|[^/?#]*@{_SERVER}/"
)
# The start of a git address that has no secret, although an "@" follows its user or precedes its revision.
# SSH takes no password in an address, and "git" is the user that hosting services give to everyone.
_GIT_SCHEME = r"(?:git\+\w+|git|ssh)://"
_PUBLIC_GIT_SERVER = re.compile(
    rf"(?:(?:git\+)?ssh://[\w.-]+|{_GIT_SCHEME}git)@(?:{_SERVER}|[\w-]+)(?::[0-9]{{1,5}})?/"
    rf"|{_GIT_SCHEME}(?:{_SERVER}:[0-9]{{1,5}}/|[\w-]+:[0-9]{{1,5}}/(?=[^\s@]{{1,2048}}\.git@))"
)
_PUBLIC_OR_USERINFO = re.compile(rf"(?P<public>{_PUBLIC_GIT_SERVER.pattern})|{_USERINFO.pattern}")
_CONDA_TOKEN = re.compile(r"(://[^/\s]{1,256}/t/)[^/\s]+")
_QUERY = re.compile(r"(://[^\s?]{1,2048}\?)[^\s'\"#]+")
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
# Masking a shorter password wherever it occurs would garble ordinary words, and so give it away.
_SHORTEST_BARE_SECRET = 6


def hide_credentials_of(url: str) -> None:
    """Mask this URL's password or token from now on, even where a tool prints it outside a URL."""
    if _PUBLIC_GIT_SERVER.match(url):
        return
    _, userinfo, rest = _split(url)
    user, _, password = userinfo.partition(":")
    secret = password or user
    forms = {secret, unquote(secret), _escaped(secret)}
    # "first.last:1234/rest@host" reads as a server and a path, and a tool may print that path alone.
    if doubtful := ":" in userinfo + rest.partition("/")[0] and re.search(r"[/?#](.*[^/])@", rest):
        forms.add(doubtful[1])
    scope.current().secrets.update(form for form in forms if len(form) >= _SHORTEST_BARE_SECRET)


def with_escaped_password(url: str) -> str:
    """The URL as it was meant. A parser would take part of the password for a port, and quote it."""
    scheme, userinfo, rest = _split(url)
    user, colon, password = userinfo.partition(":")
    return f"{scheme}{_escaped(user)}{colon}{_escaped(password)}@{rest}" if userinfo else url


def without_secrets(url: str) -> str:
    """The URL with no user, password, query or conda token, fit to be stored. A path is left as it is."""
    scheme, userinfo, rest = _split(url)
    if not scheme:
        return url
    address = re.split(r"[?#]", rest, maxsplit=1)[0]
    # Where it is not certain that a password has ended, a wrong address is better than a stored secret.
    if ":" in userinfo + address.partition("/")[0]:
        address = re.sub(r"^.*[^/]@", "", address)
    digest = re.search(r"#\w+=[0-9a-fA-F]+$", rest)
    return scheme + re.sub(r"^([^/]+)/t/[^/]+", r"\1", address) + (digest[0] if digest else "")


def redact(text: str) -> str:
    # The known ones first, and the longest of them: a pattern would cut one that holds a space in two.
    for secret in sorted(scope.current().secrets, key=len, reverse=True):
        text = text.replace(secret, _MASK)
    if "://" in text:
        text = _PUBLIC_OR_USERINFO.sub(lambda match: match["public"] or f"{_MASK}@", text)
        text = _CONDA_TOKEN.sub(rf"\1{_MASK}", text)
        text = _QUERY.sub(rf"\1{_MASK}", text)
    return text


def printable(text: str) -> str:
    return _CONTROL.sub("?", _COLOUR.sub("", redact(text)))


def _split(url: str) -> tuple[str, str, str]:
    """The scheme with its "://", the user with the password, and the rest."""
    scheme, mark, rest = url.partition("://")
    if not mark:
        return "", "", url
    authority = re.split(r"[/?#]", rest, maxsplit=1)[0]
    may_run_on = ":" in authority and not _SERVER_FIRST.match(rest)
    userinfo = (rest if may_run_on else authority).rpartition("@")[0]
    return scheme + mark, userinfo, rest[len(userinfo) :].removeprefix("@")


def _escaped(text: str) -> str:
    return quote(text, safe="%", errors="surrogateescape")
