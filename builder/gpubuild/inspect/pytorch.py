"""Finds the CUDA version that an environment's PyTorch was built with, without importing PyTorch."""

from __future__ import annotations

import re

from gpubuild.core.fs import read_text
from gpubuild.inspect.target import Target


def cuda_of_pytorch(target: Target) -> str | None:
    """Return PyTorch's CUDA version as X.Y, or None if PyTorch is not installed or was built without CUDA."""
    text = next(filter(None, (read_text(folder / "torch/version.py") for folder in target.sys_path)), "")
    found = re.search(r"""(?m)^cuda\b[^=\n]*= *["']([0-9]+\.[0-9])""", text)
    return found[1] if found else None
