"""The situations whose exit codes and JSON are pinned. scripts/record_release.py runs the same ones."""

import os

from support.commands import gpubuild
from support.environments import make_venv, write_tree
from support.released import recorded, restore
from support.stand_ins import stand_in_driver, stand_in_toolkit

CONFIGURATION = """
[tool.gpubuild]
format = 1
cuda-root = "cuda"
jobs = 1
test = "none"

[tool.gpubuild.pycuda]
gl = false
curand = false
backend = "setuptools"
version = "2024.1.2"
cuda = "12.4"
set = { CXXFLAGS = ["-DA=b c"], CUDA_TRACE = true }

[tool.gpubuild.libgpuarray]
prebuilt = false
match-pygpu = true
define = { A = "b" }

[tool.gpubuild.scikit-cuda]
"""
SITUATIONS = {
    "dry run": "pycuda --gl --dry-run --cuda-root cuda --python empty",
    "dry run of libgpuarray": "libgpuarray --match-pygpu -D A=b --dry-run --cuda-root cuda --python empty",
    "sync": "sync --dry-run --python empty",
    "bad option": "pycuda --jobs 0",
    "unknown command": "pycdua",
    "refused build": "pycuda --cuda-root nowhere --python empty",
    "missing dependency": "scikit-cuda --no-install --python empty",
    "status": "status --python empty",
    "status with a fault": "status --python used",
    "doctor": "doctor --fix --python empty",
    "nothing to test": "test --python empty",
    "test": "test scikit-cuda --python used",
    "test that needs a GPU": "test scikit-cuda --require-gpu --python used",
    "rollback": "rollback scikit-cuda --python used",
    "nothing to roll back": "rollback --python empty",
    "uninstall": "uninstall scikit-cuda --python used",
    "dry run of uninstall": "uninstall scikit-cuda --dry-run --python used",
    "nothing to uninstall": "uninstall pycuda --python empty",
    "refused wheel": "wheel pycuda --kernels nvcc --out wheels --platform linux-sparc",
    "refused new environment": "pycuda --create used",
    "explain": "explain known.log",
    "explain nothing": "explain unknown.log",
    "cache dir": "cache dir",
    "cache list": "cache list",
    "cache prune": "cache prune --all",
    "prune backups": "cache prune --backups --python used",
}


def stand_in_toolkit_for_all(root):
    names = ("nvrtc.so.12", "cublas.so.12", "cudart.so.12", "cufft.so.11")
    return write_tree(stand_in_toolkit(root, "12.4"), {f"lib64/lib{name}": "" for name in names})


def released_environment(release, folder, name="environment"):
    """A venv as the release left it, with a stand-in scikit-cuda installed over an older one."""
    venv, record = make_venv(folder), recorded(release, name)
    site = folder / next(name for name in record if name.endswith("-info")).rpartition("/")[0]
    if not site.exists():
        site.parent.symlink_to(venv.site.parent.name)
    restore(record, folder)
    return venv


def run_situation(release, name, folder, **options):
    make_venv(folder / "empty")
    released_environment(release, folder / "used")
    stand_in_toolkit_for_all(folder / "cuda")
    restore(recorded(release, "cache"), folder / "cache")
    logs = {"known.log": "cuda.hpp:14:10: fatal error: cuda.h: No such file", "unknown.log": "all is well"}
    write_tree(folder, {"pyproject.toml": CONFIGURATION, **logs})
    variables = {
        **stand_in_driver(folder / "driver", 12040),
        "GPUBUILD_CACHE_DIR": folder / "cache",
        "CUDA_HOME": folder / "cuda",
        "PIP_CONFIG_FILE": os.devnull,
    }
    return gpubuild(*SITUATIONS[name].split(), "--json", env=variables, cwd=folder, expect=None, **options)
