"""Reads the settings of `uv pip install` from uv's files and variables.

gpubuild cannot ask uv for its settings, because uv leaves out the passwords when it shows them.
"""

from __future__ import annotations

import contextlib
import fnmatch
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote

from gpubuild.core.codes import Code
from gpubuild.core.configfiles import is_true, malformed, read_toml
from gpubuild.core.errors import UsageError
from gpubuild.platforms import host

# uv's default, which guards against dependency confusion: a package comes from the first index that has it.
FIRST_INDEX = "first-index"
# A later index is used if no earlier one has a matching version.
FIRST_MATCH = "unsafe-first-match"
_STRATEGIES = (FIRST_INDEX, FIRST_MATCH, "unsafe-best-match")


@dataclass
class UvSettings:
    # The index URLs, in the order in which uv queries them.
    indexes: list[str] = field(default_factory=list)
    # Whether one of the indexes, or a flat index in `find_links`, replaces the public index.
    replaces_default: bool = False
    find_links: list[str] = field(default_factory=list)
    insecure_hosts: list[str] = field(default_factory=list)
    constraints: list[str] = field(default_factory=list)
    proxies: dict[str, str] = field(default_factory=dict)
    no_proxy: list[str] = field(default_factory=list)
    # This is None if the user has not chosen a strategy.
    index_strategy: str | None = None
    no_index: bool = False
    offline: bool = False


def read_uv_settings() -> UvSettings:
    """Return uv's settings. Lists are concatenated; for other settings, the first source to set one wins."""
    settings = UvSettings(constraints=os.environ.get("UV_CONSTRAINT", "").split())
    defaults: list[tuple[list[str], str]] = []
    single: dict[str, Any] = {}
    for file, table in [(Path("uv.toml").absolute(), _variables()), *_tables()]:
        try:
            for section in (table.get("pip", {}), table):
                single = section | single
                _add_places(section, file.parent, settings, defaults)
                hosts = _strings(section, "allow-insecure-host")
                settings.insecure_hosts += [url.rpartition("://")[2].partition("/")[0] for url in hosts]
                settings.no_proxy += _strings(section, "no-proxy")
        except (KeyError, TypeError, AttributeError) as error:
            raise malformed(file, "its index settings are not in the format that uv expects") from error
    for places, url in defaults[:1]:
        places.append(url)
        settings.replaces_default = True
    settings.no_index, settings.offline = is_true(single.get("no-index")), is_true(single.get("offline"))
    settings.proxies = {
        scheme: str(single[f"{scheme}-proxy"]) for scheme in ("http", "https") if f"{scheme}-proxy" in single
    }
    settings.index_strategy = _checked_strategy(single.get("index-strategy"))
    return settings


def _checked_strategy(value: object) -> str | None:
    if value is None:
        return None
    # uv accepts this older name too.
    strategy = FIRST_MATCH if value == "unsafe-any-match" else str(value)
    if strategy not in _STRATEGIES:
        choices = ", ".join(_STRATEGIES)
        remedy = f"set UV_INDEX_STRATEGY, or index-strategy in uv.toml or pyproject.toml, to one of {choices}"
        raise UsageError(Code.BAD_CONFIGURATION, f"uv has no index strategy {value!r}", remedy=remedy)
    return strategy


def _add_places(
    section: dict[str, Any], folder: Path, settings: UvSettings, defaults: list[tuple[list[str], str]]
) -> None:
    """Add the indexes and find-links locations in one section of uv's configuration to `settings`.

    A default index is not added yet, because it must come after all other indexes. Instead, `defaults`
    receives a pair: the list in `settings` that the index belongs in, and the index's URL.
    """

    def located(place: str) -> str:
        return place if "://" in place else str(folder / os.path.expanduser(place))

    for index in section.get("index", ()):
        url = _with_credentials(located(index["url"]), index.get("name", ""))
        places = settings.find_links if index.get("format") == "flat" else settings.indexes
        if index.get("default"):
            defaults.append((places, url))
        elif not index.get("explicit"):
            places.append(url)
    if section.get("index-url"):
        defaults.append((settings.indexes, located(section["index-url"])))
    settings.indexes += map(located, _strings(section, "extra-index-url"))
    settings.find_links += map(located, _strings(section, "find-links"))


def _strings(section: dict[str, Any], key: str) -> list[str]:
    value = section.get(key, [])
    if not (isinstance(value, list) and all(isinstance(item, str) for item in value)):
        raise TypeError(key)
    return value


def _variables() -> dict[str, Any]:
    """Return uv's environment variables as a table in the form of uv.toml."""

    def indexes(variable: str, **more: bool) -> list[dict[str, Any]]:
        entries = [re.fullmatch(r"(?:([\w.-]+)=)?(.+)", word) for word in text(variable).split()]
        return [{"name": entry[1] or "", "url": entry[2], **more} for entry in entries if entry]

    def text(variable: str) -> str:
        return os.environ.get(variable, "")

    table = {
        "index": [*indexes("UV_INDEX"), *indexes("UV_DEFAULT_INDEX", default=True)],
        "index-url": text("UV_INDEX_URL"),
        "extra-index-url": text("UV_EXTRA_INDEX_URL").split(),
        "find-links": list(filter(None, text("UV_FIND_LINKS").split(","))),
        "allow-insecure-host": text("UV_INSECURE_HOST").split(),
        "index-strategy": text("UV_INDEX_STRATEGY"),
        "offline": text("UV_OFFLINE"),
    }
    return {key: value for key, value in table.items() if value}


def _tables() -> list[tuple[Path, Any]]:
    if chosen := os.environ.get("UV_CONFIG_FILE"):
        return [(Path(chosen).absolute(), read_toml(Path(chosen)))]
    if is_true(os.environ.get("UV_NO_CONFIG")):
        return []
    system = [*(folder / "uv/uv.toml" for folder in host.system_config_folders()), Path("/etc/uv/uv.toml")]
    files = [host.config_home() / "uv/uv.toml", *[file for file in system if os.path.isfile(file)][:1]]
    return [*_nearest_table(), *((file, read_toml(file)) for file in files)]


def _nearest_table() -> list[tuple[Path, Any]]:
    start = _workspace_root(Path(os.path.abspath(os.environ.get("UV_PROJECT") or ".")))
    for folder in (start, *start.parents):
        if os.path.isfile(folder / "uv.toml"):
            return [(folder / "uv.toml", read_toml(folder / "uv.toml"))]
        if (table := _project_table(folder, "tool", "uv")) is not None:
            return [(folder / "pyproject.toml", table)]
    return []


def _workspace_root(start: Path) -> Path:
    """Return the folder where uv starts to look for settings: the workspace's root, or else the project's."""
    projects = [folder for folder in (start, *start.parents) if os.path.isfile(folder / "pyproject.toml")]
    if not projects or _project_table(projects[0], "project") is None:
        return start
    for outer in projects[1:2]:
        workspace = _project_table(outer, "tool", "uv", "workspace") or {}
        member = [str(projects[0].relative_to(outer))]
        is_member, is_excluded = (
            any(fnmatch.filter(member, os.path.normpath(str(glob))) for glob in workspace.get(key, ()))
            for key in ("members", "exclude")
        )
        if is_member and not is_excluded:
            return outer
    return projects[0]


def _project_table(folder: Path, *keys: str) -> dict[str, Any] | None:
    # Like uv, skip a pyproject.toml that cannot be read.
    with contextlib.suppress(UsageError, KeyError, TypeError):
        table = read_toml(folder / "pyproject.toml")
        for key in keys:
            table = table[key]
        return {**table}
    return None


def _with_credentials(url: str, name: str) -> str:
    variable = "UV_INDEX_" + re.sub(r"\W", "_", name).upper()
    user, password = (
        quote(os.environ.get(f"{variable}_{part}", ""), "") for part in ("USERNAME", "PASSWORD")
    )
    return url.replace("://", f"://{user}:{password}@", 1) if user or password else url
