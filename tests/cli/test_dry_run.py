"""A dry run and a real run of the same command agree in their exit code and in what changes.

The packages are toys that need no compiler. A folder of source archives stands in for the index.
"""

import hashlib

import pytest

from support.commands import gpubuild
from support.environments import write_tree
from support.stand_ins import stand_in_wheel, tarball
from support.toy import plug_in, project

pytestmark = pytest.mark.slow

RECIPES = """
from gpubuild.recipe import Finding, Needs, Recipe, Release, Requires, Selection, UnsupportedError

class Toy(Recipe):
    name, modules, build_requires = "toy", ("toy",), ()
    releases = (Release("1", "{toy}"),)
    requires = (Requires("screw"),)

class Box(Recipe):
    name, modules, build_requires = "box", ("box",), ()
    releases = (Release("1", "{box}"),)
    needs = (Needs("toy"),)

    def select(self, ctx):
        if "glue" in ctx.installed:
            raise UnsupportedError("glued", "a box cannot be built beside glue", remedy="remove it")
        return [Selection()]

class Kite(Recipe):
    "Its newest release is on no index."
    name, modules, build_requires = "kite", ("kite",), ()
    releases = (Release("2", "0" * 64), Release("1", "{kite}"))

    def select(self, ctx):
        older = Finding("older-kite", "warning", "this is the older kite")
        return [Selection(), Selection(version="1", fallback_warning=older)]
"""


class Workshop:
    """A project folder, with an index of toys and an empty venv."""

    def __init__(self, folder, venv):
        self.folder, self.venv, self.index = folder, venv, folder / "index"
        stand_in_wheel(self.index, "screw", "1")
        stand_in_wheel(self.index, "pip", "1")
        hashes = {}
        for name, code in {"toy": "import screw", "box": "import toy", "kite": ""}.items():
            archive = self.index / f"{name}-1.tar.gz"
            tarball(project(folder / "sources", name, code), archive)
            hashes[name] = hashlib.sha256(archive.read_bytes()).hexdigest()
        site = plug_in(folder / "site", RECIPES.format(**hashes), toy="Toy", box="Box", kite="Kite")
        self.variables = {"PYTHONPATH": site, "VIRTUAL_ENV": venv, "GPUBUILD_CACHE_DIR": folder / "cache"}
        self.variables["PIP_FIND_LINKS"] = None

    def run(self, *words, expect=0):
        offline = ["--offline", "--find-links", self.index, "--json"]
        return gpubuild(*words, *offline, env=self.variables, cwd=self.folder, expect=expect)

    def installed(self):
        """Return the metadata folder of each distribution in any venv, with its time of creation."""
        folders = self.folder.glob("*/lib/python3*/site-packages/*.dist-info")
        return {folder: (folder / "METADATA").stat().st_ctime_ns for folder in folders}


def nothing(shop):
    pass


def install_toy(shop):
    shop.run("toy")


def install_box(shop):
    shop.run("box")


def install_kite(shop):
    shop.run("kite")


def damage_toy(shop):
    shop.run("toy")
    (shop.venv.site / "toy.py").unlink()


def add_glue(shop):
    write_tree(shop.venv.site, {"glue-1.dist-info/METADATA": "Name: glue\nVersion: 1\n"})


def require_a_later_toy(shop):
    write_tree(shop.folder, {"constraints.txt": "toy>5\n"})


def lose_the_kite(shop):
    (shop.index / "kite-1.tar.gz").unlink()


def declare_all(shop):
    write_tree(shop.folder, {"pyproject.toml": "[tool.gpubuild]\nbox = true\nkite = true\n"})


def fill_the_folder(shop):
    write_tree(shop.folder, {"new/notes.txt": "mine"})


def predicted(result):
    """Return the names of the distributions that a dry run says it would install."""
    names = set()
    for build in result.json.get("packages", [result.json]):
        if plan := build.get("plan"):
            for name, each in {**plan["first"], build["package"]: plan}.items():
                names |= set() if each["already_installed"] else {name, *each["add"]}
    return names


@pytest.mark.parametrize(
    ("prepare", "command", "exit_code", "changes"),
    [
        pytest.param(nothing, "toy", 0, {"toy", "screw"}, id="first install"),
        pytest.param(install_toy, "toy", 0, set(), id="up to date"),
        pytest.param(install_toy, "toy --force", 0, {"toy"}, id="forced"),
        pytest.param(damage_toy, "toy", 0, {"toy"}, id="damaged"),
        pytest.param(nothing, "box", 0, {"box", "toy", "screw"}, id="missing dependency"),
        pytest.param(install_toy, "box", 0, {"box"}, id="installed dependency"),
        pytest.param(install_box, "box", 0, set(), id="up to date with its dependency"),
        pytest.param(
            nothing, "box --no-install", 3, set(), id="missing dependency that may not be installed"
        ),
        pytest.param(add_glue, "box", 3, set(), id="refused by the recipe"),
        pytest.param(
            require_a_later_toy, "box -c constraints.txt", 3, set(), id="dependency refused by the project"
        ),
        pytest.param(nothing, "toy --version 7", 2, set(), id="unknown release"),
        pytest.param(nothing, "kite", 0, {"kite"}, id="fallback"),
        pytest.param(install_kite, "kite", 0, set(), id="fallback that is up to date"),
        pytest.param(lose_the_kite, "kite", 3, set(), id="nothing to fall back to"),
        pytest.param(nothing, "box --create new", 0, {"box", "toy", "screw"}, id="create"),
        pytest.param(fill_the_folder, "box --create new", 2, set(), id="create in a used folder"),
        pytest.param(declare_all, "sync", 0, {"box", "kite", "toy", "screw"}, id="sync"),
    ],
)
def test_a_dry_run_agrees_with_the_real_run(venv, tmp_path, prepare, command, exit_code, changes):
    shop = Workshop(tmp_path, venv)
    prepare(shop)
    before, files = shop.installed(), venv.snapshot()

    dry = shop.run(*command.split(), "--dry-run", expect=exit_code)
    assert (shop.installed(), venv.snapshot()) == (before, files)
    real = shop.run(*command.split(), expect=exit_code)

    new = {folder.name.partition("-")[0] for folder, _ in shop.installed().items() - before.items()}
    assert predicted(dry) == new - {"pip"} == changes
    assert problems(dry) == problems(real)


def test_a_new_venv_is_removed_if_a_dependency_is_shadowed(venv, tmp_path):
    shop = Workshop(tmp_path, venv)
    write_tree(tmp_path / "site", {"toy.py": ""})
    result = shop.run("box", "--create", "new", expect=1)
    assert not (tmp_path / "new").exists() and "to use it" not in result.stderr


def problems(result):
    return [each["code"] for each in result.json["findings"] if each["severity"] != "info"]
