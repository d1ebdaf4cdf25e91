"""Combines the index and network settings of the user's pip and uv."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path

from gpubuild.core.codes import Code
from gpubuild.core.configfiles import is_true
from gpubuild.core.errors import UsageError
from gpubuild.core.request import PackageSources
from gpubuild.obtain.connection import Connection, proxies_of_environment, proxy_url, usable_url
from gpubuild.obtain.pip_config import read_pip_settings
from gpubuild.obtain.uv_config import FIRST_INDEX, FIRST_MATCH, UvSettings, read_uv_settings
from gpubuild.platforms import host
from gpubuild.project.model import IndexOptions

_BUNDLE_VARIABLES = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")


@dataclass(frozen=True)
class IndexSettings:
    # The index URLs, in order of priority. None stands for the default index of pip and uv.
    indexes: tuple[str | None, ...]
    find_links: tuple[str, ...]
    connection: Connection = field(default_factory=Connection)
    # The constraints files, as absolute paths or URLs.
    constraints: tuple[str, ...] = ()
    # The packages that must not be built from source, as in pip's only-binary. ":all:" is every package.
    only_binary: tuple[str, ...] = ()
    # pip's remaining settings, as uv's environment variables. A variable that the user has set wins.
    uv_defaults: Mapping[str, str] = field(default_factory=dict)
    offline: bool = False
    # How uv chooses among the indexes. This is a value of uv's --index-strategy.
    strategy: str = FIRST_INDEX
    # Whether files that were downloaded earlier may be used instead of an index.
    uses_cache: bool = True
    # The lines of the project's files that changed these settings.
    project_places: tuple[str, ...] = ()


def require_find_links(sources: PackageSources) -> None:
    for link in sources.find_links:
        if not _is_reachable(link):
            raise UsageError(
                Code.FIND_LINKS_MISSING,
                f"--find-links {link} does not exist",
                remedy="give a folder of package files",
            )


def read_index_settings(prefix: Path, sources: PackageSources) -> IndexSettings:
    """Return the combined index settings of pip and uv.

    If uv's settings name any index, pip's extra indexes are ignored. pip's main index is still used, unless
    uv's settings name a default index.
    """
    require_find_links(sources)
    pip = read_pip_settings(prefix)
    uv = read_uv_settings()
    offline = sources.offline or uv.offline
    indexes, strategy = _indexes_and_strategy(pip, uv)
    if offline or uv.no_index or is_true(pip.get("no-index")):
        indexes = []
    links = _usable([*sources.find_links, *uv.find_links, *pip.get("find-links", "").split()])
    constraints = [*pip.get("constraint", "").split(), *uv.constraints]
    return IndexSettings(
        indexes=tuple(
            dict.fromkeys(url and _as_url(url) for url in indexes if not url or _is_reachable(url))
        ),
        find_links=tuple(url for url in links if not offline or url.startswith("file:")),
        connection=_connection(pip, uv),
        constraints=tuple(dict.fromkeys(str(local_path(file) or usable_url(file)) for file in constraints)),
        only_binary=tuple(pip.get("only-binary", "").replace(",", " ").split()),
        uv_defaults=_as_uv_variables(pip),
        offline=offline,
        strategy=strategy,
    )


def with_project_links(settings: IndexSettings, project: IndexOptions) -> IndexSettings:
    links = [url for url in _usable(project.find_links) if not settings.offline or url.startswith("file:")]
    hosts = (*settings.connection.trusted_hosts, *project.trusted_hosts)
    return replace(
        settings,
        find_links=tuple(dict.fromkeys([*links, *settings.find_links])),
        connection=replace(settings.connection, trusted_hosts=hosts),
    )


def with_project_indexes(settings: IndexSettings, project: IndexOptions) -> IndexSettings:
    """Return the user's settings with the project's index options, such as `--index-url`, applied.

    Wherever the project uses the default index, the user's configured indexes are used instead.
    """
    indexes: list[str | None] = []
    for url in project.indexes if settings.indexes and not project.no_index else ():
        if url is None or url.rstrip("/") == default_index().rstrip("/"):
            indexes += settings.indexes
        else:
            indexes += _usable([url])
    return replace(
        settings,
        indexes=tuple(dict.fromkeys(indexes)),
        strategy=FIRST_MATCH if len(project.indexes) > 1 else settings.strategy,
        only_binary=(*settings.only_binary, *project.only_binary),
        uv_defaults={**settings.uv_defaults, **({"UV_PRERELEASE": "allow"} if project.pre else {})},
        uses_cache=not project.no_index,
        project_places=project.places,
    )


def default_index() -> str:
    import unearth

    return str(unearth.PackageFinder().sources[0]["url"])


def _indexes_and_strategy(pip: Mapping[str, str], uv: UvSettings) -> tuple[list[str | None], str]:
    """Return the indexes in order of priority, and the strategy that uv should use with them."""
    main_index = [] if uv.replaces_default else [pip.get("index-url")]
    if uv.indexes or uv.replaces_default:
        return [*uv.indexes, *main_index], uv.index_strategy or FIRST_INDEX
    extra_indexes = pip.get("extra-index-url", "").split()
    if uv.index_strategy == FIRST_INDEX or not extra_indexes:
        # As in uv's own settings, an extra index has priority, so that the main one cannot shadow it.
        return [*extra_indexes, *main_index], uv.index_strategy or FIRST_INDEX
    # pip takes a version from any of its indexes, and configurations that are written for pip rely on that.
    return [*main_index, *extra_indexes], uv.index_strategy or FIRST_MATCH


def _as_uv_variables(pip: Mapping[str, str]) -> dict[str, str]:
    """Translate pip's settings for retries, logging in and choosing releases into uv's variables."""
    variables = {}
    if "retries" in pip:
        variables["UV_HTTP_RETRIES"] = pip["retries"]
    if is_true(pip.get("pre")):
        variables["UV_PRERELEASE"] = "allow"
    # uv cannot import keyring, so it runs the `keyring` program in both cases.
    if pip.get("keyring-provider") in ("import", "subprocess"):
        variables["UV_KEYRING_PROVIDER"] = "subprocess"
    if limit := pip.get("uploaded-prior-to"):
        # pip reads a bare date as the start of that day, and uv as its end. Both read a duration alike.
        with contextlib.suppress(ValueError):
            limit = datetime.fromisoformat(limit).astimezone().isoformat()
        variables["UV_EXCLUDE_NEWER"] = limit
    return variables


def _connection(pip: Mapping[str, str], uv: UvSettings) -> Connection:
    proxies = proxies_of_environment() | {scheme: proxy_url(url) for scheme, url in uv.proxies.items()}
    if uv.no_proxy:
        proxies["no"] = ",".join(uv.no_proxy)
    if "proxy" in pip:
        # pip sends every request to its configured proxy, and ignores no_proxy.
        proxies = dict.fromkeys(("http", "https"), proxy_url(pip["proxy"]))
    # Ignore a variable that names a missing file. uv ignores it too, as does pip if `cert` is configured.
    bundles = [
        pip.get("cert"),
        *filter(os.path.exists, (os.environ.get(name, "") for name in _BUNDLE_VARIABLES)),
    ]
    client_certificate = pip.get("client-cert") or os.environ.get("SSL_CLIENT_CERT")
    timeout = pip.get("timeout") or pip.get("default-timeout") or os.environ.get("UV_HTTP_TIMEOUT", "")
    return Connection(
        proxies=proxies,
        trusted_hosts=(*pip.get("trusted-host", "").split(), *uv.insecure_hosts),
        certificates=tuple(str(local_path(bundle) or bundle) for bundle in bundles if bundle),
        client_certificate=str(local_path(client_certificate)) if client_certificate else None,
        timeout=float(timeout) if re.fullmatch(r"[0-9]+(\.[0-9]*)?", timeout) else 30,
    )


def local_path(location: str) -> Path | None:
    if location.startswith("file:"):
        return host.path_of_url(location)
    return None if "://" in location else Path(os.path.abspath(os.path.expanduser(location)))


def _is_reachable(location: str) -> bool:
    path = local_path(location)
    return path is None or os.path.exists(path)


def _as_url(location: str) -> str:
    """Return a path or a URL as a URL.

    A path becomes a file URL, because uv would split a path at each space or comma.
    """
    path = local_path(location)
    return path.as_uri() if path else usable_url(location)


def _usable(locations: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(_as_url(location) for location in locations if _is_reachable(location)))
