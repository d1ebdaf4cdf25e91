"""Reads the settings of `pip install` from pip's files and variables, since pip may not be installed."""

from __future__ import annotations

import configparser
import os
from pathlib import Path

from gpubuild.core.configfiles import malformed, read_config_text
from gpubuild.platforms import host


def read_pip_settings(prefix: Path) -> dict[str, str]:
    sections: dict[str, dict[str, str]] = {"global": {}, "install": {}}
    for file in _files(prefix):
        parser = configparser.RawConfigParser(strict=False)
        try:
            parser.read_string(read_config_text(file))
        except configparser.Error as error:
            # The parser's message quotes the line, which may hold a password.
            raise malformed(file, f"it is not in INI form ({type(error).__name__})") from None
        for section in sections.keys() & parser.sections():
            sections[section] |= {_key(name): value for name, value in parser.items(section)}
    variables = {_key(name[4:]): value for name, value in os.environ.items() if name.startswith("PIP_")}
    return {key: value for layer in (*sections.values(), variables) for key, value in layer.items() if value}


def _files(prefix: Path) -> list[Path]:
    """Return pip's configuration files. A later file overrides an earlier file."""
    chosen = os.environ.get("PIP_CONFIG_FILE", "")
    if chosen == os.devnull:
        return []
    name = host.pip_file
    system = [*(folder / "pip" / name for folder in host.system_config_folders()), Path("/etc", name)]
    if os.path.exists(chosen):
        return [*system, prefix / name, Path(chosen)]
    old = Path(os.path.expanduser("~"), "pip" if host.system().is_windows else ".pip", name)
    return [*system, old, host.config_home() / "pip" / name, prefix / name]


def _key(name: str) -> str:
    return name.lower().replace("_", "-").removeprefix("--")
