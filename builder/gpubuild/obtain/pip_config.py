"""What `pip install` is configured with. pip cannot be asked: it may have to be fetched first."""

from __future__ import annotations

import configparser
import os
from pathlib import Path

from gpubuild.core.configfiles import config_home, malformed, read_config_text, system_config_folders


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
    """A later one overrides an earlier one."""
    chosen = os.environ.get("PIP_CONFIG_FILE", "")
    if chosen == os.devnull:
        return []
    system = [*(folder / "pip/pip.conf" for folder in system_config_folders()), Path("/etc/pip.conf")]
    if os.path.exists(chosen):
        return [*system, prefix / "pip.conf", Path(chosen)]
    user = [Path(os.path.expanduser("~/.pip/pip.conf")), config_home() / "pip/pip.conf"]
    return [*system, *user, prefix / "pip.conf"]


def _key(name: str) -> str:
    return name.lower().replace("_", "-").removeprefix("--")
