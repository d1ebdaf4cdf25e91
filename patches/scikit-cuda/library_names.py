"""Finds CUDA's libraries with nothing exported. gpubuild adds this module to scikit-cuda."""

from __future__ import annotations

import glob
import json
import os
import sys


def library_names(name: str) -> list[str]:
    """What the install recorded, or the wheels that it declared; then the names that CUDA 11 to 13 use."""
    here = os.path.dirname(os.path.realpath(__file__))
    try:
        with open(os.path.join(here, "_toolkit.json")) as file:
            record = json.load(file)
        recorded = [os.path.join(here, path) for path in record["libraries"]]
        for site in (os.path.dirname(here), *sys.path):
            for each in record.get("in_wheels", ()):
                recorded += glob.glob(os.path.join(glob.escape(site), "nvidia", "*", "lib", each))
    except (OSError, ValueError, KeyError):
        recorded = []
    own = [path for path in recorded if f"/lib{name}.so" in path]
    return [*own, *(f"lib{name}.so.{number}" for number in ("13", "12", "11", "11.0", "10"))]
