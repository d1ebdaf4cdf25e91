"""Recipes from other packages, through the entry point group."""

import re
import shutil
import sys
from pathlib import Path

import pytest

from gpubuild.inspect.driver import has_other_opencl
from support import CHECKOUT
from support.commands import attempt, gpubuild, sh
from support.environments import write_tree
from support.toy import RECIPES, plug_in, project


@pytest.fixture
def run(venv, tmp_path):
    variables = {"PYTHONPATH": plug_in(tmp_path / "site"), "VIRTUAL_ENV": venv, "CXX": "absent"}
    return lambda *words, **options: gpubuild(*words, env=variables, cwd=tmp_path, **options)


@pytest.mark.slow
def test_a_toy_is_built_with_its_option_and_with_no_compiler_numpy_or_toolkit(run, venv, tmp_path):
    before, toy = venv.snapshot(), ["toy", "--source", project(tmp_path / "projects", "toy"), "--json"]
    assert "--colour" in run("toy", "--help").stdout and "From toy_recipes." in run("--help").stdout
    assert run(*toy, "--colour", "blue").json["changed"]
    assert venv.run("import toy; print(toy.COLOUR)") == "blue"
    assert not run(*toy).json["changed"]
    assert run("status", "--json").codes == [] and run("test", "toy", "--json").json["tests"]["checks"]
    # With the plug-in gone, the journal is enough.
    gpubuild("rollback", "toy", "--python", venv)
    assert venv.snapshot() == before


@pytest.mark.slow
def test_a_portable_wheel_is_made_for_a_recipe_with_no_dependencies(run, tmp_path):
    run("wheel", "toy", "--source", project(tmp_path, "toy"), "--out", "wheels")
    assert len(list(tmp_path.glob("wheels/toy-1*.whl"))) == 1


@pytest.mark.slow
def test_sync_builds_a_recipe_after_the_one_that_it_needs(run, tmp_path):
    for name, code in (("toy", ""), ("box", "import toy")):
        project(tmp_path / "projects", name, code)
    table = '[tool.gpubuild]\nbox = { source = "projects/box" }\n'
    table += 'toy = { source = "projects/toy", colour = "green" }'
    write_tree(tmp_path, {"pyproject.toml": table})
    assert [each["package"] for each in run("sync", "--json").json["packages"]] == ["toy", "box"]
    assert run("uninstall", "toy", "--json").json["dependents"] == ["box"]


@pytest.mark.parametrize(
    ("source", "entry_points", "evidence"),
    [
        ("raise SystemExit('no')", {"bad": "Bad"}, "SystemExit: no"),
        ("class Bad: pass", {"bad": "Bad"}, "not a subclass"),
        (RECIPES, {"bad": "Toy"}, "must have the name bad"),
        (RECIPES + "class Bad(Toy): name, needs = 'bad', (Needs('absent'),)", {"bad": "Bad"}, "needs absent"),
        (RECIPES, {"pycuda": "Toy"}, "already has its name"),
    ],
    ids=["exits", "no recipe", "misnamed", "unknown need", "taken name"],
)
def test_a_broken_one_is_a_finding_and_harms_no_other(run, tmp_path, source, entry_points, evidence):
    plug_in(tmp_path / "site", source, "broken", **entry_points)
    status = run("status", "--json")
    assert evidence in status.finding("recipe-broken")["evidence"]
    assert [each["package"] for each in status.json["packages"]][1:] == [
        "pycuda",
        "scikit-cuda",
        "theano",
        "toolkit",
        "box",
        "toy",
    ]
    if "bad" in entry_points:
        assert run("bad", "--its-option", "--json", expect=3).cause["code"] == "recipe-broken"


def test_a_hook_that_crashes_and_bad_rules_cost_doctor_nothing_else(run, venv, tmp_path):
    hook = RECIPES + "class Bad(Toy):\n    name = 'bad'\n    def diagnose(self, ctx): 1 / 0"
    write_tree(plug_in(tmp_path / "site", hook, "broken", bad="Bad"), {"broken/rules.toml": "mentions = '('"})
    write_tree(venv.site, {"toy.py": "", "pycuda/__init__.py": "import pytools"})
    codes = run("doctor", "--json", expect=1).codes
    assert codes[0] == "python-deps-incompatible" and codes.count("recipe-broken") == 2


@pytest.mark.slow
def test_the_manuals_recipe(venv, tmp_path):
    page = (CHECKOUT / "docs/recipes.md").read_text()
    name, package, value = re.search(r'^(\w+) = "(\w+):(\w+)"', page, re.MULTILINE).groups()
    site = plug_in(
        tmp_path / "site", re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], package, **{name: value}
    )
    gpubuild(name, "--python", venv, env={"PYTHONPATH": site})
    assert venv.run("import six; print(six.__version__)") == "1.17.0"


@pytest.mark.slow
@pytest.mark.extended
def test_the_example_builds_pyopencl_which_computes_on_pocl(venv, tmp_path):
    if not (Path("/usr/include/CL/cl.h").exists() and has_other_opencl(Path("/"))):
        pytest.skip("needs PoCL and OpenCL's headers: sudo apt install pocl-opencl-icd opencl-c-headers")
    example = shutil.copytree(CHECKOUT / "examples/pyopencl_recipe", tmp_path / "example")
    sh(sys.executable, "-m", "pip", "install", "--target", tmp_path / "site", example)
    result = gpubuild("pyopencl", "--python", venv, "--json", env={"PYTHONPATH": tmp_path / "site"})
    assert result.json["tests"]["smoke"]["kernel"] == {
        "status": "passed",
        "detail": "1000 values are correct",
    }
    assert "toolkit" not in result.stderr and not list(venv.root.glob("share/gpubuild/cuda*"))


def test_a_condition_on_an_unknown_option_says_how_to_write_it(venv, tmp_path):
    source = RECIPES.replace(
        "build_requires = ()", 'build_requires = (Requires("six", When(option="colour")),)'
    )
    site = plug_in(tmp_path / "other", f"from gpubuild.recipe import Requires, When\n{source}")
    result = gpubuild("toy", "--python", venv, "--json", env={"PYTHONPATH": site}, expect=3)
    assert "When(gl=True)" in result.cause["evidence"]


@pytest.mark.slow
def test_mypy_checks_a_recipes_options(tmp_path):
    example = (CHECKOUT / "examples/pyopencl_recipe/gpubuild_pyopencl/__init__.py").read_text()
    (tmp_path / "misspelt.py").write_text(example.replace("ctx.options.trace", "ctx.options.tarce"))
    checked = attempt(sys.executable, "-m", "mypy", "--strict", tmp_path / "misspelt.py", cwd=CHECKOUT)
    assert '"PyOpenClOptions" has no attribute "tarce"' in checked.stdout
