"""Checks out a git address in pip's syntax: `git+URL[@REVISION][#subdirectory=FOLDER]`."""

from __future__ import annotations

import os
import re
import shutil
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit

from gpubuild.core.codes import Code
from gpubuild.core.errors import DownloadError, UsageError
from gpubuild.runtime import process
from gpubuild.runtime.monitor import Step

_TIMEOUT = 3600
_MANUAL_CLONE = "run `git clone --recurse-submodules ADDRESS DIR`, and use `--source DIR`"


def is_address(source: str) -> bool:
    return source.startswith(("git+", "git://", "ssh://")) or ("://" in source and source.endswith(".git"))


def without_credentials(address: str) -> str:
    """Return a git address without its password or token, so that the address can be stored.

    An SSH user name is kept, because it selects the account and is not a secret.

    Call this only after the address has been cloned. The code assumes that the password has no unescaped "/",
    which is true of any address that git can clone.
    """
    address, _, fragment = address.partition("#")
    scheme, _, rest = address.partition("?")[0].partition("://")
    authority, slash, path = rest.partition("/")
    userinfo, _, server = authority.rpartition("@")
    user = userinfo.partition(":")[0]
    if user == "git" or (scheme.endswith("ssh") and re.fullmatch(r"[\w.-]+", user)):
        server = f"{user}@{server}"
    subdirectory = next((f"#{part}" for part in fragment.split("&") if part.startswith("subdirectory=")), "")
    return f"{scheme}://{server}{slash}{path}{subdirectory}"


def clone(address: str, folder: Path, offline: bool, step: Step) -> Path:
    """Clone the repository with its submodules, and return the project's top folder."""
    try:
        parts = urlsplit(address.removeprefix("git+"))
    except ValueError:
        parts = urlsplit("")
    path, _, revision = parts.path.partition("@")
    if parts.scheme not in ("https", "http", "ssh", "git", "file") or revision.startswith("-"):
        remedy = "write it as git+https://HOST/PATH@REVISION (ssh, git and file can replace https)"
        raise UsageError(
            Code.SOURCE_NOT_FOUND, "--source is not a git address that gpubuild supports", remedy=remedy
        )
    if offline and parts.scheme != "file":
        raise DownloadError("a git address cannot be fetched offline", remedy=_MANUAL_CLONE)
    if not shutil.which("git"):
        remedy = "install git\nor give the address of an archive"
        raise DownloadError("a git address needs git, which is not on PATH", remedy=remedy)

    def git(
        *arguments: str | Path, or_else: str, remedy: str = f"check the address\nor {_MANUAL_CLONE}"
    ) -> None:
        # The patches expect the committed line endings. Prompts are disabled, since nobody could answer them.
        command = ["git", "-c", "core.autocrlf=false", *arguments]
        env = {name: value for name, value in os.environ.items() if name not in ("GIT_DIR", "GIT_WORK_TREE")}
        result = process.run(command, timeout=_TIMEOUT, env=env | {"GIT_TERMINAL_PROMPT": "0"}, log=step.log)
        if not result.ok:
            raise DownloadError(or_else, result.tail(3), remedy)

    step.progress("cloning")
    url = f"{parts.scheme}://{parts.netloc}{path}"
    git("clone", "--quiet", "--filter=blob:none", "--", url, folder, or_else=f"{url} could not be cloned")
    if revision := unquote(revision):
        on_failure = {
            "or_else": f"{url} has no {revision}",
            "remedy": "name a branch, tag or commit after the @",
        }
        if revision.startswith("refs/"):
            git("-C", folder, "fetch", "--quiet", "origin", revision, **on_failure)
            revision = "FETCH_HEAD"
        git("-C", folder, "checkout", "--quiet", revision, "--", **on_failure)
    submodules = ("submodule", "update", "--quiet", "--init", "--recursive")
    git("-C", folder, *submodules, or_else=f"the submodules of {url} could not be fetched")
    subfolder = parse_qs(parts.fragment).get("subdirectory", [""])[0]
    top = (folder / subfolder).resolve()
    if not (top.is_dir() and top.is_relative_to(folder.resolve())):
        raise UsageError(
            Code.SOURCE_NOT_FOUND, f"{url} has no folder {subfolder}", remedy="correct #subdirectory="
        )
    return top
