"""Finds CUDA's libraries with nothing exported. gpubuild adds this module to scikit-cuda."""

from __future__ import annotations

import json
import os


def library_names(name: str) -> list[str]:
    """What the install recorded, then the names that CUDA 11 to 13 use."""
    here = os.path.dirname(os.path.realpath(__file__))
    try:
        with open(os.path.join(here, "_toolkit.json")) as file:
            recorded = [
                os.path.join(here, path) for path in json.load(file)["libraries"] if f"/lib{name}.so" in path
            ]
    except (OSError, ValueError, KeyError):
        recorded = []
    return [*recorded, *(f"lib{name}.so.{number}" for number in ("13", "12", "11", "11.0", "10"))]
