"""Usage: origin.py FOLDER MODULE...

Reports which file or folder `import MODULE` would load in a Python started in FOLDER. The module is not run.
"""

from __future__ import annotations

import importlib.util
import sys

from gpubuild.probes.protocol import emit


def origin(module: str) -> str | None:
    spec = importlib.util.find_spec(module)
    if spec is None:
        return None
    folders = list(spec.submodule_search_locations or ())
    return folders[0] if folders else spec.origin


if __name__ == "__main__":
    sys.path.insert(0, sys.argv[1])
    emit(**{module: origin(module) for module in sys.argv[2:]})
