"""Generates siteconf.py, the file from which PyCUDA's setup.py reads its build settings."""

from __future__ import annotations

import ast
import difflib
import re
import shlex
import string
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from gpubuild.recipe import Project, UsageError

GL_INCLUDE = "gpubuild-inputs/gl"
# Every key that upstream accepts. Upstream would read any missing key from ~/.aksetup-defaults.py.
DEFAULTS: dict[str, Any] = {
    "BOOST_INC_DIR": [],
    "BOOST_LIB_DIR": [],
    "BOOST_COMPILER": "gcc43",
    "USE_SHIPPED_BOOST": True,
    "BOOST_PYTHON_LIBNAME": [],
    "BOOST_THREAD_LIBNAME": [],
    "CUDA_TRACE": False,
    "CUDA_ROOT": "",
    "CUDA_PRETEND_VERSION": None,
    "CUDA_INC_DIR": [GL_INCLUDE, Project.CUDA_INCLUDE],
    "CUDA_ENABLE_GL": True,
    "CUDA_ENABLE_CURAND": True,
    "CUDADRV_LIB_DIR": [Project.CUDA_LIBRARIES],
    "CUDADRV_LIBNAME": ["cuda"],
    "CUDART_LIB_DIR": [],
    "CUDART_LIBNAME": [],
    "CURAND_LIB_DIR": [Project.CUDA_LIBRARIES],
    "CURAND_LIBNAME": ["curand"],
    "CXXFLAGS": [],
    "LDFLAGS": [],
}
_SWITCH_WORDS = {
    "true": True,
    "on": True,
    "yes": True,
    "1": True,
    "false": False,
    "off": False,
    "no": False,
    "0": False,
}
# Upstream expands ${NAME} from the other keys, then from the environment, and has no way to escape it.
_REFERENCE = re.compile(r"\$\{([A-Za-z0-9_]+)\}")


def parse_values(texts: Mapping[str, str]) -> dict[str, Any]:
    """Convert each `--set KEY=VALUE` to the type of its key. No value is evaluated as code."""
    values = {}
    for key, text in texts.items():
        if key not in DEFAULTS:
            close = difflib.get_close_matches(key.upper(), DEFAULTS, n=1)
            remedy = f"did you mean {close[0]}?" if close else f"use one of {', '.join(DEFAULTS)}"
            raise UsageError("bad-setting", f"siteconf.py has no key {key}", remedy=remedy)
        if key == "CUDA_ROOT":
            remedy = f"use --cuda-root {shlex.quote(text)}"
            raise UsageError(
                "bad-setting",
                "--set cannot change CUDA_ROOT, because gpubuild must check the toolkit first",
                remedy=remedy,
            )
        values[key] = _parse_value(key, text)
    return values


def render(cuda_root: Path, gl: bool, curand: bool, others: Mapping[str, Any]) -> str:
    root = str(cuda_root)
    values = {
        **DEFAULTS,
        "CUDA_ROOT": f"{Project.CUDA_INCLUDE}/.." if _REFERENCE.search(root) else root,
        "CUDA_ENABLE_GL": gl,
        "CUDA_ENABLE_CURAND": curand,
        **others,
    }
    template = string.Template((Path(__file__).parent / "templates/siteconf.py.in").read_text())
    return template.substitute(assignments="\n".join(f"{key} = {value!a}" for key, value in values.items()))


def _parse_value(key: str, text: str) -> Any:
    def refuse(wanted: str, example: str) -> UsageError:
        return UsageError(
            "bad-setting", f"{key} takes {wanted}", f"the value given was {text}", f"--set {key}={example}"
        )

    if isinstance(DEFAULTS[key], bool):
        if text.lower() not in _SWITCH_WORDS:
            raise refuse("True or False", "True")
        return _SWITCH_WORDS[text.lower()]
    if DEFAULTS[key] is None:
        if not re.fullmatch(r"[0-9]{4,5}", text):
            raise refuse("a version number in CUDA's format", "12040")
        return text
    if names := set(_REFERENCE.findall(text)) - {"CUDA_ROOT"}:
        raise UsageError(
            "bad-setting",
            f"{key} refers to ${{{min(names)}}}, which would make the build depend on the shell",
            remedy="replace the variable with its value; only ${CUDA_ROOT} is allowed",
        )
    if isinstance(DEFAULTS[key], str):
        return text
    try:
        items = _parse_list(key, text)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        items = None
    if not isinstance(items, list) or not all(isinstance(item, str) and "\0" not in item for item in items):
        raise refuse("a list of words, with every quote closed", "\"['one', 'two']\"")
    return items


def _parse_list(key: str, text: str) -> object:
    if text.lstrip().startswith("["):
        return ast.literal_eval(text.strip())
    # Commas separate items, as in upstream's configure.py. Flags such as -Wl,-z,now are split at spaces.
    return shlex.split(text) if key.endswith("FLAGS") else [item for item in text.split(",") if item]
