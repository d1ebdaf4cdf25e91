"""The name of a wheel in the cache: a hash of all that shapes it, and of no path."""

from __future__ import annotations

import hashlib
import inspect
import json
import os
from pathlib import Path

from gpubuild.core import fs
from gpubuild.inspect.toolkits import CudaToolkit
from gpubuild.plan.plan import Plan
from gpubuild.registry import patch_path
from gpubuild.runtime import probing

# The compiler reads these itself, and some installations cannot compile without them.
_COMPILER_VARIABLES = ("CPATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH")


def wheel_key(plan: Plan, toolkit: CudaToolkit, numpy_version: str) -> str:
    facts = plan.facts
    code = [Path(inspect.getfile(type(plan.recipe))).parent, Path(__file__).parent]
    code += [
        probing.PROBES / "setup_arguments.py",
        *(patch_path(plan.recipe, patch) for patch in plan.patches),
    ]
    inputs = {
        "source": plan.source.sha256,
        "code": [fs.digest(path) for path in code],
        "settings": plan.settings,
        "python": facts.target.extension_suffix,
        "numpy": numpy_version,
        "toolkit": [
            fs.file_sha256(toolkit.include / "cuda.h") if toolkit.include and facts.needs.headers else "",
            *(path.name for path in toolkit.libraries),
        ],
        "compiler": plan.compiler.identity,
        "variables": {name: os.environ.get(name, "") for name in _COMPILER_VARIABLES},
        "system": [facts.libc, facts.machine],
    }
    digest = hashlib.sha256(json.dumps(inputs, sort_keys=True).encode()).hexdigest()
    return f"{plan.recipe.name}-{plan.source.version}-{digest[:20]}"
