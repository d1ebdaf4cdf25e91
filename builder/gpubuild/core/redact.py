"""Removes credentials and terminal escape sequences from text before the text is printed or logged."""

from __future__ import annotations

import re
from urllib.parse import quote, unquote

from gpubuild.core import scope

_MASK = "****"
# Match up to the last "@", because people leave "@", "/", "#" and "?" unescaped in passwords.
_USERINFO = re.compile(r"(?<=://)(?:[^/:\s]{0,256}:\S{0,2048}|[^/\s]{1,2048})@")
# Text that is clearly a server's name. Any "@" after it belongs to the path or the query.
_SERVER = r"(?:localhost|[\w-]+(?:\.[\w-]+)+|\[[0-9a-fA-F:]+\])"
_SERVER_FIRST = re.compile(
    rf"(?:[^/?#]*@)?(?:{_SERVER}:[0-9]{{1,5}}|[\w.-]+:[0-9]{{1,5}}(?=[^@]*/@))[/?#]|[^/?#]*@{_SERVER}/"
)
# The start of a git URL that has no secret, although it has an "@" after the user or before the revision. SSH
# URLs cannot hold a password, and "git" is the user name that hosting services give to everyone.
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
# Masking a shorter password everywhere would also mask parts of ordinary words, which would reveal it.
_SHORTEST_BARE_SECRET = 6


def hide_credentials_of(url: str) -> None:
    """Register the URL's password or token as a secret, which `redact` masks for the rest of this API call.

    A registered secret is masked even where a tool prints it outside a URL.
    """
    if _PUBLIC_GIT_SERVER.match(url):
        return
    _, userinfo, rest = _split(url)
    user, _, password = userinfo.partition(":")
    secret = password or user
    forms = {secret, unquote(secret), _escaped(secret)}
    # "first.last:1234/rest@host" looks like a server and a path, but the path may be part of a password. A
    # tool may print that path on its own, so mask it too.
    if ambiguous := ":" in userinfo + rest.partition("/")[0] and re.search(r"[/?#](.*[^/])@", rest):
        forms.add(ambiguous[1])
    scope.current().secrets.update(form for form in forms if len(form) >= _SHORTEST_BARE_SECRET)


def with_escaped_password(url: str) -> str:
    """Return the URL with its user name and password percent-encoded.

    Otherwise a URL parser could mistake part of the password for a port, and show it in an error message.
    """
    scheme, userinfo, rest = _split(url)
    user, colon, password = userinfo.partition(":")
    return f"{scheme}{_escaped(user)}{colon}{_escaped(password)}@{rest}" if userinfo else url


def without_secrets(url: str) -> str:
    """Return the URL without its user, password, query and conda token, so that it is safe to store.

    A file path is returned unchanged.
    """
    scheme, userinfo, rest = _split(url)
    if not scheme:
        return url
    address = re.split(r"[?#]", rest, maxsplit=1)[0]
    # If it is unclear where the password ends, remove too much: a wrong address is better than a stored
    # secret.
    if ":" in userinfo + address.partition("/")[0]:
        address = re.sub(r"^.*[^/]@", "", address)
    digest = re.search(r"#\w+=[0-9a-fA-F]+$", rest)
    return scheme + re.sub(r"^([^/]+)/t/[^/]+", r"\1", address) + (digest[0] if digest else "")


def redact(text: str) -> str:
    # Mask the known secrets first, longest first. The patterns would mask only part of a secret with a space.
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
    """Split a URL into its scheme (including "://"), its user and password, and the rest."""
    scheme, mark, rest = url.partition("://")
    if not mark:
        return "", "", url
    authority = re.split(r"[/?#]", rest, maxsplit=1)[0]
    password_may_continue = ":" in authority and not _SERVER_FIRST.match(rest)
    userinfo = (rest if password_may_continue else authority).rpartition("@")[0]
    return scheme + mark, userinfo, rest[len(userinfo) :].removeprefix("@")


def _escaped(text: str) -> str:
    return quote(text, safe="%", errors="surrogateescape")
