"""GPUBUILD_CACHE_DIR may name a folder that has the user's own files, in folders of the same names."""

import os

import pytest

from support.commands import gpubuild
from support.environments import snapshot, write_tree
from support.released import recorded, restore
from support.stand_ins import stand_in_toolkit

THEIRS = [
    *(f"logs/run-{number}.log" for number in range(25)),
    "logs/20240101-120000-train-7/loss.csv",
    "downloads/data.tar.gz",
    "downloads/.thesis.partial",
    "tools/plot/main.py",
    "toolkits/cuda-12.4/bin/nvcc",
    "wheels/mine-1-py3-none-any.whl",
    "indexes/pip/notes.txt",
    "gpus/list.txt",
    "checks/results.txt",
    "locks/door",
]


@pytest.fixture
def folder(tmp_path):
    folder = write_tree(tmp_path / "shared", dict.fromkeys(THEIRS, "mine"))
    for path in folder.rglob("*"):
        os.utime(path, (0, 0))
    return folder


def test_only_what_gpubuild_made_is_listed_and_deleted(folder, venv, tmp_path):
    before, cache = snapshot(folder), {"GPUBUILD_CACHE_DIR": folder}
    restore(recorded("0.1.0", "cache"), folder)
    toolkit = stand_in_toolkit(tmp_path / "cuda", "12.4")
    gpubuild("pycuda", "--dry-run", "--python", venv, "--cuda-root", toolkit, env=cache)
    listed = gpubuild("cache", "list", "--json", env=cache).json["entries"]
    assert [entry["kind"] for entry in listed] == ["wheels", "logs"]
    gpubuild("cache", "prune", "--all", env=cache)
    assert snapshot(folder) == before


def test_a_folder_with_the_scratch_folders_name_is_not_emptied(venv, tmp_path_factory):
    place = tmp_path_factory.mktemp("plain")
    theirs = write_tree(place / f"gpubuild-{os.getuid()}", {"0/results.csv": "mine"})
    theirs.chmod(0o755)
    gpubuild("pycuda", "--dry-run", "--python", venv, env={"TMPDIR": place})
    assert (theirs / "0/results.csv").exists()
