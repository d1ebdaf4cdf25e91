"""The choice between upstream's tarball and conda-forge's library, where GitHub cannot be reached."""

import socket

import pytest

from support.commands import gpubuild
from support.environments import write_tree
from support.stand_ins import tarball

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("pocl")]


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
