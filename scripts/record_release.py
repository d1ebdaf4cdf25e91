"""Usage: record_release.py FOLDER

Has the released commit write tests/contract/released. It works in FOLDER, whose path ends up in the records.
A stand-in plays scikit-cuda, so that the records hold nobody else's files.
"""

import ast
import json
import os
import re
import shutil
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from support.commands import gpubuild
from support.contract import SITUATIONS, run_situation, stand_in_toolkit_for_all
from support.environments import make_venv, write_tree
from support.released import RECORDS, as_record, released_program, shape

COMMANDS = ("pycuda", "libgpuarray", "scikit-cuda", "sync", "test", "status", "rollback", "doctor", "explain")
SETUP = "from setuptools import setup\nVERSION = '0.5.3'\nsetup(name='scikit-cuda', version=VERSION, packages=['skcuda'])\n"  # noqa: E501
TAKE_A_CODE = (
    "Finding",
    "GpubuildError",
    "UsageError",
    "UnsupportedError",
    "BuildError",
    "Objection",
    "note",
    "failure",
)


def save(name: str, record: object) -> None:
    (RECORDS / f"{name}.json").write_text(json.dumps(record, indent=1) + "\n")


def record_stored_files(folder: Path, program: list[str]) -> None:
    venv = make_venv(folder / "venv")
    for name, version in (("numpy", "2.0"), ("mako", "1.0"), ("pycuda", "1.0"), ("scikit_cuda", "0.1")):
        write_tree(venv.site, {f"{name}-{version}.dist-info/METADATA": f"Name: {name}\nVersion: {version}\n"})
    write_tree(
        venv.site, {"numpy/_core/include/numpy/arrayobject.h": "", "skcuda/__init__.py": "old = True\n"}
    )
    modules = {f"skcuda/{name}.py": "" for name in ("__init__", "fft", "misc")}
    source = write_tree(folder / "source", {"setup.py": SETUP, "tests/test_nothing.py": "", **modules})
    toolkit, cache = stand_in_toolkit_for_all(folder / "cuda"), folder / "cache"
    options = ["--python", venv, "--source", source, "--cuda-root", toolkit, "--test", "none"]
    gpubuild("scikit-cuda", *options, program=program, env={"GPUBUILD_CACHE_DIR": cache})
    save("environment", as_record(venv.root, venv.site, venv.root / "share"))
    save("cache", as_record(cache, cache / "wheels"))
    # As on any other machine, the toolkit that the records name is absent from now on.
    shutil.rmtree(toolkit)


def record_a_real_build(folder: Path, program: list[str]) -> dict[str, list[str]]:
    venv = make_venv(folder / "real")
    options = ["--python", venv, "--cuda", "13.0", "--wheel-dir", folder / "wheels", "--json"]
    report = gpubuild("pycuda", "--gl", *options, "--test", "none", program=program).json
    shutil.copyfile(next(venv.site.glob("pycuda-*/gpubuild.json")), RECORDS / "gpubuild.json")
    shutil.copyfile(venv.site / "pycuda/_toolkit.json", RECORDS / "_toolkit.json")
    plan = json.loads(next(venv.root.glob("share/gpubuild/journal/*/plan.json")).read_text())
    status = gpubuild("status", "--python", venv, "--json", program=program).json
    report["findings"] = []
    return {"build": sorted(shape(report)), "journal": sorted(shape(plan)), "status": sorted(shape(status))}


def finding_codes(package: Path) -> list[str]:
    codes = {
        c for file in package.rglob("rules.toml") for c in re.findall(r"\[kind\.([\w-]+)]", file.read_text())
    }
    for node in (node for file in package.rglob("*.py") for node in ast.walk(ast.parse(file.read_text()))):
        name = ast.unparse(node.func).rpartition(".")[2] if isinstance(node, ast.Call) else ""
        if name in (*TAKE_A_CODE, "error", "NotOffered") and node.args:
            codes |= set(re.findall(r"^'([a-z0-9-]+)'$", ast.unparse(node.args[0])))
    return sorted(codes | {"other-copy-wins"})


def main() -> None:
    folder = Path(sys.argv[1])
    program = released_program(folder / "release")
    os.environ["PYTHONDONTWRITEBYTECODE"] = "1"
    record_stored_files(folder, program)
    situations = {}
    for number, name in enumerate(SITUATIONS):
        result = run_situation(name, folder / str(number), program=program)
        errors = [each["code"] for each in result.json["findings"] if each["severity"] == "error"]
        situations[name] = {"exit": result.status, "errors": errors, "keys": sorted(shape(result.json))}
    commands = ["", *COMMANDS, "cache dir", "cache list", "cache prune"]
    helps = {name: gpubuild(*name.split(), "--help", program=program).stdout for name in commands}
    makefile = (folder / "release/Makefile").read_text()
    interface = {
        "flags": {
            name: re.findall(
                r"(?:^  |, | / )(--?[A-Za-z][\w-]*)", text.partition("Options:")[2], re.MULTILINE
            )
            for name, text in helps.items()
        },
        "make targets": re.findall(r"^([a-z-]+):.*## ", makefile, re.MULTILINE),
        "finding codes": finding_codes(folder / "release/gpubuild"),
        "situations": situations,
        "real build": record_a_real_build(folder, program),
    }
    save("interface", interface)


if __name__ == "__main__":
    main()
