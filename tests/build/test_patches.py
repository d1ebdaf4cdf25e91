import re
import sys
from dataclasses import replace

import pytest

from gpubuild.build.patches import apply_patch
from gpubuild.core.request import PackageSources
from gpubuild.inspect.target import find_target
from gpubuild.obtain.fetcher import Fetcher
from gpubuild.obtain.source import release_tree
from gpubuild.plan.variant import Variant
from gpubuild.platforms.system import System
from gpubuild.registry import Registry
from gpubuild.runtime.cache import Cache
from gpubuild.runtime.monitor import Monitor
from support.environments import write_tree

PATCH = "Why.\n\n" + "".join(f"--- a/{n}\n+++ b/{n}\n@@ -1,1 +1,1 @@\n-old\n+new\n" for n in ("one", "two"))


@pytest.mark.parametrize(
    ("two", "applies"), [("moved\nold\n", True), ("bold\n", False), ("old\nx\nold\n", False)]
)
def test_a_patch_applies_whole_wherever_its_lines_stand_once(tmp_path, two, applies):
    write_tree(tmp_path, {"fix.patch": PATCH, "one": "old\n", "two": two})
    assert (apply_patch(tmp_path / "fix.patch", tmp_path) is None) == applies
    assert (tmp_path / "one").read_text() == ("new\n" if applies else "old\n")


def test_two_sections_for_one_file_both_apply(tmp_path):
    sections = [f"--- a/one\n+++ b/one\n@@ -1,1 +1,1 @@\n-{word}\n+{word.upper()}\n" for word in "ab"]
    write_tree(tmp_path, {"fix.patch": "".join(sections), "one": "a\nb\n"})
    assert apply_patch(tmp_path / "fix.patch", tmp_path) is None
    assert (tmp_path / "one").read_text() == "A\nB\n"


@pytest.mark.parametrize("text", ["", "no diff at all\n", PATCH.replace("+new\n--- a/two", "--- a/two")])
def test_a_patch_that_does_not_parse_says_so_and_changes_nothing(tmp_path, text):
    write_tree(tmp_path, {"fix.patch": text, "one": "old\n", "two": "old\n"})
    assert "not a well-formed" in apply_patch(tmp_path / "fix.patch", tmp_path)
    assert (tmp_path / "two").read_text() == "old\n"


RECIPES = {name: Registry().get(name) for name in Registry().built_in}
# libgpuarray's tarballs are on GitHub alone. Its patches are to files that conda-forge's packages have too.
VARIANTS = {
    name: Variant(each, each.options.from_stored({"prebuilt": True}), System())
    for name, each in RECIPES.items()
}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "version"), [(name, release.version) for name in VARIANTS for release in VARIANTS[name].releases]
)
def test_every_patch_changes_every_release_in_its_range(name, version, tmp_path):
    recipe, cache, monitor = RECIPES[name], Cache.locate(), Monitor()
    release = next(each for each in VARIANTS[name].releases if each.version == version)
    with cache.in_use(monitor), monitor.step("source") as step:
        fetcher = Fetcher(find_target(sys.executable), PackageSources(), cache, tmp_path)
        tree = release_tree(recipe, release, fetcher, tmp_path / "tree", step)
    assert release.conda_files or recipe.source_version(tree) == version
    for patch in replace(VARIANTS[name], version=version).patches:
        if patch.adds:
            assert (tree / patch.adds).parent.is_dir() and not (tree / patch.adds).exists()
        else:
            file = recipe.patch_folder / patch.file
            edited = [tree / each for each in re.findall(r"^\+\+\+ b/(.*)", file.read_text(), re.MULTILINE)]
            before = [path.read_bytes() for path in edited]
            assert apply_patch(file, tree) is None, patch.file
            assert all(path.read_bytes() != text for path, text in zip(edited, before, strict=True))


@pytest.mark.parametrize("name", RECIPES)
def test_every_patch_is_used_and_opens_with_its_reason(name):
    files = {RECIPES[name].patch_folder / patch.file for patch in RECIPES[name].patches}
    assert files >= {path for path in RECIPES[name].patch_folder.iterdir() if path.is_file()}
    assert not [file for file in files if file.read_text().startswith(("---", "import", "from", "#"))]
