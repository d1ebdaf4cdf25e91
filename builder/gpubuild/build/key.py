"""Computes a wheel's cache key.

The key is a hash of the build's inputs, such as the source, the build code, the options, the Python version,
the CUDA headers, NumPy and the compiler. The locations of the environment and the toolkit are left out, so
that environments can share a wheel.
"""

from __future__ import annotations

import hashlib
import json
import os
import sys
from collections.abc import Mapping
from pathlib import Path

from gpubuild.core import fs
from gpubuild.core.parts import PARTS
from gpubuild.inspect.toolkits import CudaToolkit
from gpubuild.plan.plan import Plan
from gpubuild.platforms import mingw, toolchain
from gpubuild.recipe import Recipe
from gpubuild.registry import GROUP
from gpubuild.runtime import probing

# The compiler reads these variables itself, and some installations cannot compile without them.
COMPILER_VARIABLES = ("CPATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH")
# The modules of this folder that only examine or repack a finished wheel.
_ENGINE_EXCLUDED = (
    "verification.py",
    "verification_cache.py",
    "prober.py",
    "failures.py",
    "portable.py",
    "__pycache__",
)
# The parts of a built-in recipe that only examine a finished wheel. Nothing is excluded for a plug-in,
# because a plug-in may use these names for anything.
_BUILT_IN_EXCLUDED = ("rules.toml", "probes", "doctor", "doctor.py", "verify.py", "test.py", "__pycache__")


def wheel_family(plan: Plan, toolkit: CudaToolkit) -> str:
    """Return the first part of a wheel's cache key: a hash of all inputs except NumPy and the compiler."""
    system, needs = plan.machine.system, plan.survey.needs
    # If a package compiles against CUDA, a library without headers is not linked, only loaded at run time.
    linked = [
        name
        for part in map(PARTS.__getitem__, needs.parts)
        if part.headers or not needs.headers
        for name in part.libraries
    ]
    inputs: dict[str, object] = {
        "source": [plan.source.sha256, plan.supplement and plan.supplement.source.sha256],
        "code": [fs.digest(path) for path in _build_code(plan)],
        "settings": plan.variant.options.wheel_settings(),
        "tools": plan.variant.build_requires,
        "python": plan.target.extension_suffix,
        "toolkit": [
            fs.file_sha256(toolkit.include / "cuda.h") if toolkit.include and needs.headers else "",
            *(path.name for path in map(toolkit.library, linked) if path),
        ],
        "variables": "portable"
        if plan.portable
        else {name: os.environ.get(name, "") for name in COMPILER_VARIABLES},
        "system": [system.libc, system.label],
    }
    if plan.recipe.compiles_at_run_time:
        inputs["has_python_headers"] = plan.machine.has_python_headers
    digest = hashlib.sha256(json.dumps(inputs, sort_keys=True).encode()).hexdigest()
    return f"{plan.recipe.name}-{plan.source.version}-{digest[:16]}-"


def wheel_key(family: str, made_by: Mapping[str, str]) -> str:
    return family + hashlib.sha256(" ".join(made_by.values()).encode()).hexdigest()[:8]


def _build_code(plan: Plan) -> list[Path]:
    """Return the files and folders of the recipe and of gpubuild that can affect the wheel."""
    recipe = plan.recipe
    patches = [*plan.variant.patches, *(plan.supplement.variant.patches if plan.supplement else ())]
    modules = [base.__module__ for base in type(recipe).__mro__ if base not in Recipe.__mro__]
    return [
        *dict.fromkeys(path for module in modules for path in _recipe_code(module)),
        *(path for path in fs.children(Path(__file__).parent) if path.name not in _ENGINE_EXCLUDED),
        Path(toolchain.__file__),
        Path(mingw.__file__),
        probing.PROBES / "setup_arguments.py",
        *(recipe.patch_folder / patch.file for patch in patches),
    ]


def _recipe_code(module_name: str) -> list[Path]:
    """Return the files and folders that hold the code of the recipe defined in this module.

    For a plug-in, the result is the plug-in's whole top-level package.
    """
    if module_name.startswith(f"{GROUP}."):
        folder = Path(str(sys.modules[module_name].__file__)).parent
        return [path for path in fs.children(folder) if path.name not in _BUILT_IN_EXCLUDED]
    parts = module_name.split(".")
    for length in range(1, len(parts) + 1):
        module = sys.modules[".".join(parts[:length])]
        # A namespace package has no file, and other distributions may share it.
        if file := getattr(module, "__file__", None):
            return [Path(file).parent if module.__package__ else Path(file)]
    return []
