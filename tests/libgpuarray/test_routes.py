"""The choice between upstream's tarball and conda-forge's library, where GitHub cannot be reached."""

import hashlib
import re
import shutil
import socket
import sys
from pathlib import Path

import pytest

from support.commands import gpubuild
from support.environments import write_tree
from support.stand_ins import tarball

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("pocl")]

WITH_ANOTHER_HASH = """
import runpy, sys
from gpubuild.recipes.libgpuarray.releases import TARBALLS
object.__setattr__(TARBALLS[0], "sha256", sys.argv.pop(1))
runpy.run_module("gpubuild", run_name="__main__")
"""


@pytest.fixture
def conda(broken_pygpu, tmp_path):
    return broken_pygpu.clone(tmp_path / "env")


@pytest.fixture
def build(conda, broken_pygpu, tmp_path):
    """All else is fetched beforehand, and then the only way out is a proxy that refuses connections."""
    gpubuild("libgpuarray", "--prebuilt", "--python", conda, "--no-install")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        proxy = f"http://127.0.0.1:{closed.getsockname()[1]}"
        variables = {"https_proxy": proxy, "HTTPS_PROXY": proxy, "no_proxy": None, "NO_PROXY": None}
        yield lambda *words, **options: gpubuild(
            "libgpuarray", *words, "--json", env=variables | {"CONDA_PREFIX": conda}, **options
        )


def test_it_goes_on_with_conda_forges_library_says_so_and_then_has_nothing_to_do(build):
    result = build("--match-pygpu", "--test", "smoke")
    assert (result.json["route"], result.json["tests"]["status"]) == ("prebuilt", "passed")
    assert result.finding("prebuilt-fallback")["severity"] == "warning"
    again = build("--match-pygpu").json
    assert (again["changed"], again["route"]) == (False, "prebuilt")
    # The user did not choose that route, so a new build tries the tarball again.
    assert "prebuilt-fallback" in build("--force", "--dry-run").codes


@pytest.mark.parametrize("words", [["--from-source"], ["-D", "A=b"]])
def test_what_asks_for_the_source_forbids_that(build, words):
    cause = build(*words, expect=3).cause
    assert (
        cause["code"] == "download-failed"
        and "--prebuilt" in cause["remedy"]
        and "--source" in cause["remedy"]
    )


def test_a_wrong_hash_never_falls_back(build, tmp_path):
    tarball(write_tree(tmp_path / "tree", {"forged": ""}), tmp_path / "libgpuarray-0.7.6.tar.gz")
    assert build("--find-links", tmp_path, expect=3).cause["code"] == "hash-mismatch"


def test_the_route_that_was_chosen_is_remembered_until_another_is(build):
    build("--prebuilt", "--test", "none")
    routes = [build(*words, "--dry-run").json["route"] for words in ([], ["--from-source"], ["-D", "A=b"])]
    assert routes == ["prebuilt", "source", "source"]


@pytest.fixture
def build_broken_release(conda, tmp_path):
    """Run gpubuild with a stand-in for upstream's tarball, whose CMake project fails."""
    files = {"CMakeLists.txt": 'message(FATAL_ERROR "it does not build")'}
    shutil.copytree(conda.site / "pygpu", tmp_path / "tree/pygpu", ignore=shutil.ignore_patterns("*.so"))
    archive = tarball(write_tree(tmp_path / "tree", files), tmp_path / "libgpuarray-0.7.6.tar.gz")
    program = [sys.executable, "-c", WITH_ANOTHER_HASH, hashlib.sha256(archive.read_bytes()).hexdigest()]
    options = ["--find-links", tmp_path, "--python", conda, "--test", "smoke", "--json"]
    return lambda *words, **more: gpubuild("libgpuarray", *words, *options, program=program, **more)


def test_a_release_that_does_not_build_falls_back_and_gives_the_log(build_broken_release):
    result = build_broken_release()
    assert (result.json["route"], result.json["tests"]["status"]) == ("prebuilt", "passed")
    log = re.search(r"log: (.*)", result.finding("prebuilt-fallback")["evidence"])[1]
    assert "it does not build" in Path(log).read_text()


@pytest.mark.extended
@pytest.mark.parametrize("words", [["--from-source"], ["-D", "A=b"]])
def test_a_failed_build_does_not_fall_back_if_the_source_was_requested(build_broken_release, words):
    assert "it does not build" in build_broken_release(*words, expect=4).cause["evidence"]
