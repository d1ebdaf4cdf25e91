"""Checks that a file has the expected hashes, and is the kind of archive that its name indicates."""

from __future__ import annotations

import hashlib
import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

from gpubuild.core.codes import Code
from gpubuild.core.errors import UnsupportedError

# Pairs of an algorithm and a digest. A pin and an index may each give one for the same algorithm.
Hashes = tuple[tuple[str, str], ...]

_ALGORITHMS = hashlib.algorithms_guaranteed - {"shake_128", "shake_256"}
_DAMAGE = (tarfile.TarError, zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError, OSError)
_REQUIRED_MEMBER = {".whl": r"[^/]+\.dist-info/METADATA", ".conda": r"pkg-.+\.tar\.zst"}


def promised(sha256: str | None, url: str = "", listed: Mapping[str, str] | None = None) -> Hashes:
    """Return the hashes that a file must have, as (algorithm, digest) pairs.

    The hashes come from `sha256`, from the URL's fragment, and from `listed`, the hashes that an index lists
    for the file. Like pip, ignore hashes whose algorithm is unknown.
    """
    pairs = [("sha256", sha256 or ""), *parse_qsl(urlsplit(url).fragment), *(listed or {}).items()]
    lowered = [(name.lower(), str(digest).lower()) for name, digest in pairs if digest]
    return tuple(dict.fromkeys(pair for pair in lowered if pair[0] in _ALGORITHMS))


def hash_difference(file: Path, hashes: Hashes) -> str | None:
    """Return the expected and actual values of the first hash that does not match, or None if all match."""
    if not hashes:
        return None
    found = {name: hashlib.new(name, usedforsecurity=False) for name, _ in hashes}
    with file.open("rb") as stream:
        while block := stream.read(1 << 20):
            for hasher in found.values():
                hasher.update(block)
    for name, expected in hashes:
        if found[name].hexdigest() != expected:
            return f"expected {name} {expected}\nfound    {name} {found[name].hexdigest()}"
    return None


def has_any_hash(file: Path, allowed: Sequence[str]) -> bool:
    """Return whether the file has one of these hashes, each of which is ALGORITHM:DIGEST."""
    for algorithm in {text.partition(":")[0] for text in allowed} & _ALGORITHMS:
        found = hashlib.new(algorithm, usedforsecurity=False)
        with file.open("rb") as stream:
            while block := stream.read(1 << 20):
                found.update(block)
        if f"{algorithm}:{found.hexdigest()}" in allowed:
            return True
    return False


def damage(file: Path, name: str, *, thorough: bool) -> str | None:
    """Return why the file is not a valid archive of the kind that `name` indicates, or None if it is valid.

    With `thorough`, read the whole archive. This is for files that have no hash to check.
    """
    required = _REQUIRED_MEMBER.get(Path(name).suffix)
    with file.open("rb") as stream:
        start = stream.read(512)
    if start.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<"):
        return "it is a web page, perhaps from a proxy or a login form"
    try:
        if required or start.startswith(b"PK"):
            with zipfile.ZipFile(file) as archive:
                if required and not any(re.fullmatch(required, path) for path in archive.namelist()):
                    return "it is a zip archive with no package in it"
                if thorough and (member := archive.testzip()):
                    return f"{member} in it is damaged"
        else:
            with tarfile.open(file) as tar:
                if thorough:
                    tar.getmembers()
    except (*_DAMAGE, ValueError):
        return "it is incomplete, or is not a tar or zip archive"
    return None


def require_intact(file: Path, hashes: Hashes) -> None:
    """Raise if a file that the user provided has the wrong hash or is not a valid archive."""
    if difference := hash_difference(file, hashes):
        raise mismatch(str(file), difference)
    if reason := damage(file, file.name, thorough=False):
        kind = "wheel" if file.suffix == ".whl" else "tar or zip archive"
        remedy = "download that file again\nor move it out of its folder"
        raise UnsupportedError(Code.BAD_ARCHIVE, f"{file} is not a valid {kind}", reason, remedy)


def mismatch(origin: str, difference: str) -> UnsupportedError:
    return UnsupportedError(
        Code.HASH_MISMATCH,
        f"{origin} is not the file that was expected",
        difference,
        "download the file again, from another mirror if necessary\n"
        "or, if it is a source archive that you changed, add `--source FILE --sha256 NEW_HASH`",
    )
