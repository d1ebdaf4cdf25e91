"""Where the user's pip or uv gets packages from."""

from __future__ import annotations

import configparser
import os
import re
import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from gpubuild.configfiles import malformed, read_config_text, read_toml
from gpubuild.findings import BadUsage
from gpubuild.redact import hide_credentials_of
from gpubuild.request import PackageSources

_TRUE = ("1", "true", "yes", "on")


@dataclass(frozen=True)
class IndexSettings:
    # In the order in which they are asked. None stands for the installers' default index.
    indexes: tuple[str | None, ...]
    find_links: tuple[str, ...]
    trusted_hosts: tuple[str, ...] = ()
    certificates: str | None = None
    client_certificate: str | None = None
    proxy: str | None = None
    timeout: float = 30
    offline: bool = False


def require_find_links(sources: PackageSources) -> None:
    for link in sources.find_links:
        if not _is_reachable(link):
            raise BadUsage(
                "find-links-missing",
                f"--find-links {link} does not exist",
                remedy="give a folder of package files",
            )


def read_index_settings(prefix: Path, sources: PackageSources) -> IndexSettings:
    """pip's settings, with uv's indexes in place of pip's where uv is installed and has any."""
    require_find_links(sources)
    pip = _pip_settings(prefix)
    uv_default, uv_extra, uv_links = _uv_settings() if shutil.which("uv") else (None, [], [])
    indexes = [*uv_extra, uv_default or pip.get("index-url") or None]
    if not (uv_default or uv_extra):
        indexes += pip.get("extra-index-url", "").split()
    if sources.offline or pip.get("no-index", "").lower() in _TRUE:
        indexes = []
    links = [*sources.find_links, *uv_links, *pip.get("find-links", "").split()]
    for url in [*indexes, *links, pip.get("proxy")]:
        hide_credentials_of(url or "")

    bundle = pip.get("cert") or os.environ.get("SSL_CERT_FILE") or os.environ.get("REQUESTS_CA_BUNDLE")
    timeout = pip.get("timeout") or pip.get("default-timeout", "")
    return IndexSettings(
        indexes=tuple(
            dict.fromkeys(url and _as_url(url) for url in indexes if not url or _is_reachable(url))
        ),
        find_links=tuple(url for url in _usable(links) if not sources.offline or url.startswith("file:")),
        trusted_hosts=tuple(pip.get("trusted-host", "").split()),
        certificates=os.path.expanduser(bundle) if bundle else None,
        client_certificate=os.path.expanduser(pip.get("client-cert", "")) or None,
        proxy=pip.get("proxy") or None,
        timeout=float(timeout) if re.fullmatch(r"[0-9]+(\.[0-9]*)?", timeout) else 30,
        offline=sources.offline,
    )


def local_path(location: str) -> Path | None:
    if location.startswith("file:"):
        return Path(unquote(urlsplit(location).path))
    return None if "://" in location else Path(os.path.abspath(os.path.expanduser(location)))


def _is_reachable(location: str) -> bool:
    path = local_path(location)
    return path is None or os.path.exists(path)


def _as_url(location: str) -> str:
    """A file URL has no space or comma for an installer to split it at."""
    path = local_path(location)
    return path.as_uri() if path else location


def _usable(locations: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(_as_url(location) for location in locations if _is_reachable(location)))


def _config_home() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"))


def _pip_settings(prefix: Path) -> dict[str, str]:
    system = [
        Path(folder) / "pip/pip.conf" for folder in os.environ.get("XDG_CONFIG_DIRS", "/etc/xdg").split(":")
    ]
    user = [Path(os.path.expanduser("~/.pip/pip.conf")), _config_home() / "pip/pip.conf"]
    files = [*system, Path("/etc/pip.conf"), *user, prefix / "pip.conf"]
    if chosen := os.environ.get("PIP_CONFIG_FILE"):
        files = [] if chosen == os.devnull else [*(f for f in files if f not in user), Path(chosen)]

    parser = configparser.RawConfigParser(strict=False)
    for file in files:
        try:
            parser.read_string(read_config_text(file))
        except configparser.Error as error:
            # The parser's message quotes the line, which may hold a password.
            raise malformed(file, f"it is not in INI form ({type(error).__name__})") from None
    pairs = [pair for section in ("global", "install") if section in parser for pair in parser.items(section)]
    pairs += [(name[4:], value) for name, value in os.environ.items() if name.startswith("PIP_") and value]
    return {name.lower().replace("_", "-"): value for name, value in pairs}


def _uv_settings() -> tuple[str | None, list[str], list[str]]:
    """The default index, the indexes that come before it, and find-links."""
    variables = os.environ
    defaults = [variables.get("UV_DEFAULT_INDEX"), variables.get("UV_INDEX_URL")]
    extra = []
    for entry in f"{variables.get('UV_INDEX', '')} {variables.get('UV_EXTRA_INDEX_URL', '')}".split():
        named = re.fullmatch(r"([\w.-]+)=(.+)", entry)
        extra.append(_with_credentials(named[2], named[1]) if named else entry)
    links = list(filter(None, variables.get("UV_FIND_LINKS", "").split(",")))
    for file, table in _uv_tables():
        try:
            for index in table.get("index", ()):
                url = _with_credentials(index["url"], index.get("name", ""))
                if index.get("default"):
                    defaults.append(url)
                elif not index.get("explicit"):
                    extra.append(url)
            for section in (table.get("pip", {}), table):
                defaults.append(section.get("index-url"))
                extra += section.get("extra-index-url", ())
                links += section.get("find-links", ())
        except (KeyError, TypeError, AttributeError) as error:
            raise malformed(file, "its index settings are not in uv's form") from error
    return next(filter(None, defaults), None), extra, links


def _uv_tables() -> list[tuple[Path, Any]]:
    if os.environ.get("UV_NO_CONFIG", "").lower() in _TRUE:
        return []
    if chosen := os.environ.get("UV_CONFIG_FILE"):
        return [(Path(chosen), read_toml(Path(chosen)))]
    project = Path("pyproject.toml").absolute()
    files = [Path("uv.toml").absolute(), _config_home() / "uv/uv.toml", Path("/etc/uv/uv.toml")]
    return [(project, read_toml(project).get("tool", {}).get("uv", {})), *((f, read_toml(f)) for f in files)]


def _with_credentials(url: str, name: str) -> str:
    variable = "UV_INDEX_" + re.sub(r"\W", "_", name).upper()
    user, password = (
        quote(os.environ.get(f"{variable}_{part}", ""), "") for part in ("USERNAME", "PASSWORD")
    )
    return url.replace("://", f"://{user}:{password}@", 1) if user or password else url
