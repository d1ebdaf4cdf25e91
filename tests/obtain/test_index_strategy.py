"""uv takes a package only from the first index that has it, unless the user configured otherwise."""

import pytest

from support.servers import Site
from support.stand_ins import stand_in_wheel


@pytest.fixture
def private(user, site, serve, tmp_path):
    """A private index with release 1. The user's usual index has release 2, which someone else uploaded."""
    private = serve(Site())
    private.publish(stand_in_wheel(tmp_path, "demo", "1"))
    site.publish(stand_in_wheel(tmp_path, "demo", "2"))
    return private


def test_a_package_of_uvs_first_index_never_comes_from_a_later_one(user, private):
    user.set(UV_INDEX=private.index)
    assert user.refused(user.dependencies, "demo>=2").code == "download-failed"


@pytest.mark.parametrize("table", ["", "[pip]\n"])
def test_the_strategy_in_uvs_file_is_followed(user, private, table):
    user.set(UV_INDEX=private.index)
    user.write({"uv.toml": f'{table}index-strategy = "unsafe-best-match"'})
    assert user.dependencies() == ["demo-2"]


def test_the_strategy_in_uvs_variable_wins(user, private):
    user.set(UV_INDEX=private.index, UV_INDEX_STRATEGY="unsafe-best-match")
    user.write({"uv.toml": 'index-strategy = "first-index"'})
    assert user.dependencies() == ["demo-2"]


def test_an_unknown_strategy_is_refused_with_the_choices(user, private):
    user.set(UV_INDEX_STRATEGY="best")
    assert "first-index" in user.refused(user.dependencies).remedy


@pytest.mark.parametrize("version", ["1", "2"])
def test_pips_extra_index_adds_to_its_main_index(user, private, version):
    user.set(PIP_EXTRA_INDEX_URL=private.index)
    assert user.dependencies(f"demo=={version}") == [f"demo-{version}"]


def test_with_first_index_pips_extra_index_comes_first(user, private):
    user.set(PIP_EXTRA_INDEX_URL=private.index, UV_INDEX_STRATEGY="first-index")
    assert user.dependencies() == ["demo-1"]


def test_a_download_does_not_pass_the_first_index_that_has_the_package(user, private):
    user.set(UV_INDEX=private.index)
    assert user.refused(user.package, "demo==2").code == "download-failed"
    user.set(UV_INDEX_STRATEGY="unsafe-first-match")
    assert user.package("demo==2").name.startswith("demo-2")
