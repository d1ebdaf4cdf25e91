"""A cached wheel is reused only while the files of its recipe are the same."""

import pytest

from support.commands import gpubuild
from support.environments import write_tree
from support.toy import RECIPES, plug_in, project

pytestmark = pytest.mark.slow

PATCHED = """
from gpubuild.recipe import Patch
class Patched(Toy):
    patches = (Patch("edition.patch"),)
    def configure(self, ctx): return {}
"""
PATCH = "--- a/toy.py\n+++ b/toy.py\n@@ -1 +1 @@\n-EDITION = 0\n+EDITION = {}\n"


@pytest.fixture
def build(venv, tmp_path):
    source = project(tmp_path, "toy", "EDITION = 0\n")
    variables = {"PYTHONPATH": tmp_path / "site", "GPUBUILD_CACHE_DIR": tmp_path / "cache"}
    arguments = ["toy", "--source", source, "--python", venv, "--no-install", "--json"]
    return lambda: gpubuild(*arguments, env=variables).json["cache"]


def point_entry_point_at(site, value):
    write_tree(site, {"toy_recipes-1.dist-info/entry_points.txt": f"[gpubuild.recipes]\ntoy = {value}\n"})


@pytest.mark.parametrize("name", ["portable.py", "failures.py", "test.py", "probes/shared.h"])
def test_a_change_to_any_file_of_a_plug_in_changes_the_key(build, tmp_path, name):
    package = plug_in(tmp_path / "site") / "toy_recipes"
    write_tree(package, {name: "VALUE = 1"})
    build()
    write_tree(package, {name: "VALUE = 2"})
    assert build() == "miss"


def test_a_change_outside_the_recipes_subpackage_changes_the_key(build, tmp_path):
    site = plug_in(tmp_path / "site", "")
    write_tree(site, {"toy_recipes/toy/__init__.py": RECIPES, "toy_recipes/flags.py": "VALUE = 1"})
    point_entry_point_at(site, "toy_recipes.toy:Toy")
    build()
    write_tree(site, {"toy_recipes/flags.py": "VALUE = 2"})
    assert build() == "miss"


def test_a_change_to_a_base_class_in_another_package_changes_the_key(build, tmp_path):
    site = plug_in(tmp_path / "site", "import toy_base\nclass Toy(toy_base.Toy): pass", toy="Toy")
    write_tree(site, {"toy_base.py": RECIPES})
    build()
    write_tree(site, {"toy_base.py": RECIPES.replace("COLOUR", "COLOR")})
    assert build() == "miss"


def test_a_changed_patch_changes_the_key(build, tmp_path):
    """The recipe is a single module, so its patches are outside its own files, as a built-in recipe's are."""
    site = plug_in(tmp_path / "site", "")
    write_tree(site, {"single.py": RECIPES + PATCHED, "patches/edition.patch": PATCH.format(1)})
    point_entry_point_at(site, "single:Patched")
    build()
    assert build() == "hit"
    write_tree(site, {"patches/edition.patch": PATCH.format(2)})
    assert build() == "miss"
