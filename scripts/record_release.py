"""Runs a release, such as 0.3.0, and records its behaviour in tests/contract/released/RELEASE.

Usage: record_release.py RELEASE FOLDER

FOLDER is the working folder, and its path ends up in the records. The recorded environments use a fake
scikit-cuda, so that they contain no third-party files. The other records come from real builds, which
download several gigabytes.
"""

import json
import os
import re
import shutil
import sys
import zipfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from support.commands import gpubuild, sh
from support.contract import SITUATIONS, run_situation, stand_in_toolkit_for_all
from support.environments import make_venv, write_tree
from support.released import RECORDS, as_record, released_program, shape

COMMANDS = (
    *("", "pycuda", "libgpuarray", "scikit-cuda", "theano", "sync", "wheel", "test", "status", "rollback"),
    *("uninstall", "doctor", "explain", "cache dir", "cache list", "cache prune"),
)
# conda's records of an older scikit-cuda, and of a package that depends on it.
CONDA_RECORDS = {
    "scikit-cuda-0.1-py_0": {"depends": ["python >=3.8,<4", "numpy >=1.21,<3"], "files": []},
    "lab-tools-1.0-py_0": {"depends": ["scikit-cuda"], "files": []},
}
SETUP = "from setuptools import setup\nVERSION = '0.5.3'\nsetup(name='scikit-cuda', version=VERSION, packages=['skcuda'])\n"  # noqa: E501


def save(records: Path, name: str, record: object) -> None:
    (records / f"{name}.json").write_text(json.dumps(record, indent=1) + "\n")


def record_environment(folder: Path, program: list[str], conda_records: dict[str, dict]) -> dict:
    """Install a stand-in scikit-cuda over an older one, and return the environment's files."""
    venv = make_venv(folder / "venv")
    for name, version in (("numpy", "2.0"), ("mako", "1.0"), ("pycuda", "1.0"), ("scikit_cuda", "0.1")):
        write_tree(venv.site, {f"{name}-{version}.dist-info/METADATA": f"Name: {name}\nVersion: {version}\n"})
    write_tree(
        venv.site, {"numpy/_core/include/numpy/arrayobject.h": "", "skcuda/__init__.py": "old = True\n"}
    )
    write_tree(
        venv.root, {f"conda-meta/{name}.json": json.dumps(record) for name, record in conda_records.items()}
    )
    modules = ("__init__", "fft", "misc", "linalg", "special", "integrate", "cusparse")
    files = {"setup.py": SETUP, "tests/test_nothing.py": "", **{f"skcuda/{name}.py": "" for name in modules}}
    source, toolkit = write_tree(folder / "source", files), stand_in_toolkit_for_all(folder / "cuda")
    options = ["--python", venv, "--source", source, "--cuda-root", toolkit, "--no-linalg", "--test", "none"]
    gpubuild("scikit-cuda", *options, program=program, env={"GPUBUILD_CACHE_DIR": folder / "cache"})
    # Delete the toolkit that the records name, because it will not exist on any other machine either.
    shutil.rmtree(toolkit)
    return as_record(venv.root, venv.site, venv.root / "share", venv.root / "conda-meta")


def record_a_real_build(folder: Path, program: list[str], records: Path) -> dict[str, list[str]]:
    venv = make_venv(folder / "real")
    options = ["--python", venv, "--cuda", "13.0", "--wheel-dir", folder / "wheels", "--json"]
    report = gpubuild("pycuda", "--gl", *options, "--test", "none", program=program).json
    shutil.copyfile(next(venv.site.glob("pycuda-*/gpubuild.json")), records / "gpubuild.json")
    shutil.copyfile(venv.site / "pycuda/_toolkit.json", records / "_toolkit.json")
    plan = json.loads(next(venv.root.glob("share/gpubuild/journal/*/plan.json")).read_text())
    status = gpubuild("status", "--python", venv, "--json", program=program).json
    report["findings"] = []
    return {"build": sorted(shape(report)), "journal": sorted(shape(plan)), "status": sorted(shape(status))}


def theano_toolkit_record(folder: Path, program: list[str]) -> object:
    gpubuild("theano", "--create", folder / "theano", "--cuda", "13.0", "--test", "none", program=program)
    return json.loads(next(folder.glob("theano/lib/*/site-packages/theano/_toolkit.json")).read_text())


def portable_records(folder: Path, program: list[str], package: str) -> dict[str, object]:
    """Build a portable wheel, and return its gpubuild.json and _toolkit.json, keyed by file name."""
    made = gpubuild("wheel", package, "--cuda", "13.0", "--out", folder / package, "--json", program=program)
    with zipfile.ZipFile(made.json["wheel"]) as wheel:
        names = [name for name in wheel.namelist() if name.endswith(("/gpubuild.json", "/_toolkit.json"))]
        return {Path(name).name: json.loads(wheel.read(name)) for name in names}


def finding_codes(checkout: Path) -> list[str]:
    return re.findall(r"(?m)^\| `([a-z-]+)` \|", (checkout / "docs/findings.md").read_text())


def main() -> None:
    release, folder = sys.argv[1], Path(sys.argv[2])
    program, records = released_program(release, folder / "release"), RECORDS / release
    os.environ["PYTHONDONTWRITEBYTECODE"] = "1"
    records.mkdir(exist_ok=True)
    save(records, "environment", record_environment(folder / "pip", program, {}))
    save(records, "cache", as_record(folder / "pip/cache", folder / "pip/cache/wheels"))
    save(records, "conda-environment", record_environment(folder / "conda", program, CONDA_RECORDS))
    situations = {}
    for number, name in enumerate(SITUATIONS):
        result = run_situation(release, name, folder / str(number), program=program)
        errors = [finding["code"] for finding in result.json["findings"] if finding["severity"] == "error"]
        situations[name] = {"exit": result.status, "errors": errors, "keys": sorted(shape(result.json))}
    helps = {name: gpubuild(*name.split(), "--help", program=program).stdout for name in COMMANDS}
    list_api = "from gpubuild import api; print(*api.__all__)"
    makefile = (folder / "release/Makefile").read_text()
    interface = {
        "flags": {
            name: re.findall(
                r"(?:^  |, | / )(--?[A-Za-z][\w-]*)", text.partition("Options:")[2], re.MULTILINE
            )
            for name, text in helps.items()
        },
        "make targets": re.findall(r"^([a-z-]+):.*## ", makefile, re.MULTILINE),
        "finding codes": finding_codes(folder / "release"),
        "api": sh(sys.executable, "-c", list_api, cwd=folder / "release").split(),
        "situations": situations,
        "real build": record_a_real_build(folder, program, records),
    }
    save(records, "interface", interface)
    save(records, "theano-toolkit", theano_toolkit_record(folder, program))
    packages = ("pycuda", "scikit-cuda", "theano")
    save(records, "portable-wheels", {name: portable_records(folder, program, name) for name in packages})


if __name__ == "__main__":
    main()
