"""Reads how the user's conda or mamba connects to conda-forge.

The configuration files are read directly, because conda and mamba may not be installed.
"""

from __future__ import annotations

import os
import shutil
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from gpubuild.core.configfiles import is_true, malformed, read_config_text
from gpubuild.obtain.connection import Connection, proxy_url, usable_url
from gpubuild.platforms import host

CHANNEL = "conda-forge"
_VARIABLES = ("channel_alias", "ssl_verify", "client_ssl_cert", "client_ssl_cert_key")


@dataclass(frozen=True)
class CondaSettings:
    # The name "conda-forge", or the URL of a mirror if conda is configured with one.
    channel: str
    connection: Connection


def read_conda_settings(prefix: Path, connection: Connection) -> CondaSettings:
    """Return conda's settings. Any setting that conda does not configure is taken from `connection`."""
    settings = _merged(prefix)
    return CondaSettings(usable_url(_channel(settings)), _connection(settings, connection))


def _channel(settings: dict[str, Any]) -> str:
    for channel in _listed(settings.get("channels")):
        if "://" in channel and channel.rstrip("/").endswith("/" + CHANNEL):
            return channel
    for key in ("mirrored_channels", "custom_multichannels"):
        if mirrors := _listed(_table(settings, key).get(CHANNEL)):
            return mirrors[0]
    base = _table(settings, "custom_channels").get(CHANNEL) or settings.get("channel_alias")
    return os.path.expandvars(f"{str(base).rstrip('/')}/{CHANNEL}") if base else CHANNEL


def _connection(settings: dict[str, Any], connection: Connection) -> Connection:
    if servers := _table(settings, "proxy_servers"):
        proxies = {str(key): proxy_url(os.path.expandvars(str(url))) for key, url in servers.items() if url}
        connection = replace(connection, proxies={**connection.proxies, **proxies})
    verify = str(settings.get("ssl_verify", True))
    if verify.lower() in ("false", "no", "off", "0", "<false>"):
        connection = replace(connection, trusted_hosts=("*",))
    elif not is_true(verify) and verify not in ("truststore", "<system>", ""):
        connection = replace(connection, certificates=(*connection.certificates, _path(verify)))
    if certificate := settings.get("client_ssl_cert"):
        key = settings.get("client_ssl_cert_key")
        connection = replace(connection, client_certificate=_path(certificate), client_key=key and _path(key))
    return connection


def _path(value: object) -> str:
    return os.path.abspath(os.path.expanduser(os.path.expandvars(str(value))))


def _table(settings: dict[str, Any], key: str) -> dict[Any, Any]:
    value = settings.get(key)
    return value if isinstance(value, dict) else {}


def _listed(value: object) -> list[str]:
    return [os.path.expandvars(str(item)) for item in value] if isinstance(value, list) else []


def _merged(prefix: Path) -> dict[str, Any]:
    """Return the settings from conda's configuration files and environment variables, as one dict.

    A later file overrides a single value from an earlier file. A later list goes in front of the earlier
    list, and mappings are merged. Environment variables have priority over files.
    """
    import yaml

    settings: dict[str, Any] = {}
    for file in _files(prefix):
        try:
            found = dict(yaml.safe_load(read_config_text(file)) or {})
        except (yaml.YAMLError, TypeError, ValueError):
            raise malformed(file, "it is not a YAML mapping") from None
        for key, value in found.items():
            if isinstance(value, list):
                settings[key] = [*value, *_listed(settings.get(key))]
            elif value is not None:
                settings[key] = _table(settings, key) | value if isinstance(value, dict) else value
    for tool in ("MAMBA", "CONDA"):
        settings |= {key: value for key in _VARIABLES if (value := os.environ.get(f"{tool}_{key.upper()}"))}
    if channels := os.environ.get("CONDA_CHANNELS"):
        settings["channels"] = [*channels.split(","), *_listed(settings.get("channels"))]
    return settings


def _files(prefix: Path) -> list[Path]:
    def within(*folders: Path) -> list[Path]:
        names = (".condarc", "condarc", "condarc.d", ".mambarc")
        return [folder / name for folder in folders for name in names]

    home = Path(os.path.expanduser("~"))
    system = ["C:/ProgramData/conda"] if host.system().is_windows else ["/etc/conda", "/var/lib/conda"]
    places = within(*map(Path, system), *_base_installations(prefix))
    places += within(host.config_home() / "conda", home / ".config/conda", home / ".conda")
    places += [home / ".condarc", home / ".mambarc", *within(prefix)]
    places += [Path(_path(os.environ[name])) for name in ("CONDARC", "MAMBARC") if os.environ.get(name)]
    return [
        file
        for place in places
        for file in (sorted(place.glob("*.y*ml")) if os.path.isdir(place) else [place])
    ]


def _base_installations(prefix: Path) -> list[Path]:
    """Return the folders in which conda or mamba is installed, lowest priority first.

    The installation that contains the environment at `prefix` comes last.
    """
    programs = filter(None, [shutil.which("conda"), os.environ.get("CONDA_EXE")])
    bases = [Path(os.path.realpath(program)).parent.parent for program in programs]
    bases += [Path(os.environ[name]) for name in ("MAMBA_ROOT_PREFIX", "CONDA_ROOT") if os.environ.get(name)]
    return [*bases, prefix.parent.parent] if prefix.parent.name == "envs" else bases
