"""Reads conda's environment.yml."""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import Path

import yaml

from gpubuild.core.configfiles import malformed
from gpubuild.platforms import host
from gpubuild.project.lines import conda_line, unreadable
from gpubuild.project.model import Contents
from gpubuild.project.requirements import RequirementsReader
from gpubuild.project.text import read_project_text

# The selectors of conda-lock and micromamba, as in `- pywin32  # [win]` and `- sel(win): pywin32`.
_SELECTORS = {"linux": ("linux", "linux64", "unix"), "windows": ("win", "win64"), "darwin": ("osx", "unix")}
_KNOWN_SELECTOR = re.compile(r"#\s*\[(not )?(linux|linux64|unix|win|win64|osx)\]")


def read_environment(file: Path, contents: Contents) -> None:
    text = read_project_text(file, contents)
    try:
        # Nodes keep their line numbers, and keep a version such as 3.10 as text.
        root = yaml.compose(text, Loader=yaml.SafeLoader)
    except yaml.YAMLError as error:
        raise malformed(file, str(error)) from None
    lists = (
        [value for key, value in root.value if key.value == "dependencies"]
        if isinstance(root, yaml.MappingNode)
        else []
    )
    if not lists or not all(isinstance(value, yaml.SequenceNode) for value in lists):
        raise malformed(file, "it has no list named `dependencies`")
    lines, pip = text.split("\n"), RequirementsReader(contents)
    for item in dict.fromkeys(item for value in lists for item in value.value):
        number = item.start_mark.line + 1
        selector = _KNOWN_SELECTOR.search(lines[min(number, len(lines)) - 1][-200:])
        if selector and _is_selected(selector[2]) == bool(selector[1]):
            continue
        if isinstance(item, yaml.ScalarNode):
            if item.value:
                contents.constraints.append(conda_line(item.value, file, number))
            continue
        for key, value in item.value if isinstance(item, yaml.MappingNode) else [(item, item)]:
            _read_entry(
                str(key.value) if isinstance(key, yaml.ScalarNode) else "", value, file, contents, pip
            )


def _read_entry(key: str, value: yaml.Node, file: Path, contents: Contents, pip: RequirementsReader) -> None:
    """Read an item of `dependencies` that has the form KEY: VALUE."""
    number = value.start_mark.line + 1
    if key == "pip" and isinstance(value, yaml.SequenceNode):
        for item in value.value:
            if isinstance(item, yaml.ScalarNode):
                pip.read_line(item.value, file, item.start_mark.line + 1)
            else:
                _read_entry(_first_key(item), item, file, contents, pip)
    elif key.startswith("sel(") and isinstance(value, yaml.ScalarNode):
        if _is_selected(key[4:-1]):
            contents.constraints.append(conda_line(value.value, file, number))
    elif not (key == "pip" and value.value == ""):
        line = unreadable(key, file, number, "it is not of the form NAME=VERSION")
        contents.constraints.append(replace(line, text=f"{key}: ..."))


def _first_key(node: yaml.Node) -> str:
    key = node.value[0][0] if isinstance(node, yaml.MappingNode) and node.value else None
    return str(key.value) if isinstance(key, yaml.ScalarNode) and key.value != "pip" else ""


def _is_selected(selector: str) -> bool:
    return selector in _SELECTORS.get(host.system().name, ())
