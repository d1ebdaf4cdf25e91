"""Runs the current folder's setup.py, and reports the arguments of its setup() call instead of building."""

from __future__ import annotations

import glob
import os
import runpy
import sys
from typing import Any

import setuptools

from gpubuild.probes.protocol import emit

EXTENSION_LISTS = (
    "sources",
    "include_dirs",
    "library_dirs",
    "libraries",
    "extra_compile_args",
    "extra_link_args",
)
METADATA = ("name", "version", "description", "license", "python_requires")


def describe_extension(extension: Any, package: str | None) -> dict[str, Any]:
    return {
        "name": f"{package}.{extension.name}" if package else extension.name,
        "macros": [name if value is None else f"{name}={value}" for name, value in extension.define_macros],
        **{field: list(getattr(extension, field)) for field in EXTENSION_LISTS},
    }


def package_files(arguments: dict[str, Any]) -> list[str]:
    return sorted(
        file
        for package in arguments["packages"]
        for pattern in ("*.py", "*.pyx", *arguments.get("package_data", {}).get(package, ()))
        for file in glob.glob(os.path.join(*package.split("."), pattern))
    )


def report(**arguments: Any) -> None:
    emit(
        metadata={field: str(arguments.get(field) or "") for field in METADATA},
        requirements=list(arguments.get("install_requires", ())),
        files=package_files(arguments),
        extensions=[
            describe_extension(extension, arguments.get("ext_package"))
            for extension in arguments["ext_modules"]
        ],
    )


if __name__ == "__main__":
    setuptools.setup = report
    sys.argv[:] = ["setup.py"]
    sys.path.insert(0, os.getcwd())
    runpy.run_path("setup.py", run_name="__main__")
