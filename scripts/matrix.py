"""Builds a sample of PyCUDA's releases with several versions of Python, NumPy and CUDA.

It writes the results into a table in the docs. The table keeps its earlier result for any combination that
this run does not build.
"""

import argparse
import itertools
import json
import re
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import marked

from gpubuild.recipes.pycuda.releases import RELEASES


class Column(NamedTuple):
    python: str
    numpy: str
    cuda: str

    def __str__(self) -> str:
        return f"Python {self.python}, NumPy {self.numpy}, CUDA {self.cuda}"


EVERY = tuple(sorted((release.version for release in RELEASES), reverse=True))
SAMPLE = {
    Column("3.7", "1", "12.9"): ("2022.1", "2021.1", "2020.1", "2019.1.2"),
    Column("3.11", "1", "12.9"): ("2026.1", "2025.1.2", "2024.1.2", "2022.2.2", "2021.1"),
    Column("3.12", "1", "13.0"): ("2024.1.2", "2021.1"),
    Column("3.12", "2", "13.0"): EVERY,
    Column("3.13", "2", "12.9"): ("2026.1", "2022.2.2"),
    Column("3.13", "2", "13.0"): EVERY,
}
ON_A_GPU, LOADED, FAILED = "ran on a GPU", "built and loaded", "**failed**"
ALL_RELEASES = f"all {len(EVERY)}, from {EVERY[-1]} to {EVERY[0]}"
TABLE = marked.part("matrix")


def find_python(version: str, folder: Path) -> str:
    found = shutil.which(f"python{version}")
    if found and subprocess.run([found, "-c", ""], capture_output=True).returncode == 0:
        return found
    if not shutil.which("micromamba"):
        sys.exit(
            f"python{version} is not on PATH. Install it, or install micromamba so that it can be downloaded"
        )
    prefix = folder / f"python-{version}"
    channel = ["--override-channels", "-c", "conda-forge"]
    subprocess.run(["micromamba", "create", "-qy", "-p", prefix, *channel, f"python={version}"], check=True)
    return str(prefix / "bin/python")


def try_cell(version: str, column: Column, python: str, folder: Path) -> str:
    with tempfile.TemporaryDirectory(dir=folder) as venv:
        subprocess.run([python, "-m", "venv", venv], check=True)
        pip = [f"{venv}/bin/python", "-m", "pip", "--disable-pip-version-check"]
        subprocess.run(
            [*pip, "install", "--no-compile", f"numpy=={column.numpy}.*"], check=True, capture_output=True
        )
        options = ["--version", version, "--cuda", column.cuda, "--python", venv, "--test", "smoke", "--json"]
        built = subprocess.run(
            [sys.executable, "-m", "gpubuild", "pycuda", "--gl", *options], capture_output=True
        )
        checked = subprocess.run([*pip, "check"], capture_output=True, text=True)
    report = json.loads(built.stdout)
    smoke = {check["status"] for check in report["tests"]["smoke"].values()}
    result = FAILED if built.returncode or checked.returncode else ON_A_GPU if smoke == {"passed"} else LOADED
    print(f"{version}; {column}: {result}", flush=True)
    if result == FAILED:
        print(json.dumps(report["findings"][:1], indent=1), checked.stdout, flush=True)
    return result


def read_table(text: str) -> dict[tuple[str, str], str]:
    """Return the result for each pair of release and environment."""
    rows = [[cell.strip() for cell in line.strip("|").split("|")] for line in text.splitlines()]
    return {
        (version, environment): result
        for environment, versions, result in rows[2:]
        for version in (EVERY if versions == ALL_RELEASES else versions.split(", "))
    }


def write_table(cells: dict[tuple[str, str], str]) -> str:
    rows = []
    for environment, result in itertools.product(map(str, SAMPLE), (ON_A_GPU, LOADED, FAILED)):
        if versions := tuple(version for version in EVERY if cells.get((version, environment)) == result):
            rows.append([environment, ALL_RELEASES if versions == EVERY else ", ".join(versions), result])
    return marked.table(["Environment", "PyCUDA releases", "Result"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--only",
        default="",
        help='build only the cells that match this pattern, such as "2021.1; Python 3.7"',
    )
    parser.add_argument("--at-once", type=int, default=1, help="the number of builds to run in parallel")
    parser.add_argument("--page", type=Path, default=Path(__file__).parent.parent / "docs/compatibility.md")
    arguments = parser.parse_args()
    selected = [
        (version, column)
        for column in SAMPLE
        for version in SAMPLE[column]
        if re.search(arguments.only, f"{version}; {column}")
    ]
    if not arguments.page.is_file():
        parser.error(f"there is no {arguments.page}")
    if not selected:
        parser.error("--only matches no cell of the sample")

    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(arguments.at_once) as pool:
        folder = Path(scratch)
        pythons = {
            version: find_python(version, folder) for version in {column.python for _, column in selected}
        }
        results = list(pool.map(lambda cell: try_cell(*cell, pythons[cell[1].python], folder), selected))

    page = arguments.page.read_text()
    cells = read_table("".join(TABLE.findall(page)))
    for (version, column), result in zip(selected, results, strict=True):
        # A run without a GPU does not overwrite "ran on a GPU", because it cannot check that result.
        if not (result == LOADED and cells.get((version, str(column))) == ON_A_GPU):
            cells[version, str(column)] = result
    arguments.page.write_text(TABLE.sub(write_table(cells), page))
    sys.exit(FAILED in results)


if __name__ == "__main__":
    main()
