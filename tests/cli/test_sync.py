import os
import sysconfig

import pytest

from support.commands import gpubuild
from support.environments import make_venv, write_tree
from support.stand_ins import stand_in_toolkit
from support.toy import plug_in, project

TABLE = """[project]
name = "é"

[tool.gpubuild]
cuda-root = "cuda"

[tool.gpubuild.pycuda]
gl = false
curand = false
version = "2024.1.2"
set = { CXXFLAGS = ["-DA=b c"], CUDA_TRACE = true }
"""


@pytest.fixture
def sync(venv, tmp_path):
    def run(content, *options, expect=0):
        (tmp_path / "pyproject.toml").write_bytes(content if isinstance(content, bytes) else content.encode())
        return gpubuild(
            "sync", "--python", venv, "--dry-run", "--json", *options, cwd=tmp_path, expect=expect
        )

    stand_in_toolkit(tmp_path / "cuda", "12.4")
    return run


@pytest.mark.parametrize(
    "content", [TABLE, TABLE.replace("\n", "\r\n").encode("utf-8-sig")], ids=["plain", "Notepad"]
)
def test_the_table_becomes_a_build(sync, content):
    (build,) = sync(content).json["packages"]
    assert (build["version"], build["plan"]["toolkit"]["version"]) == ("2024.1.2", "12.4")
    assert build["plan"]["settings"] == {
        "gl": False,
        "curand": False,
        "kernels": "auto",
        "backend": "cmake",
        "set": {"CXXFLAGS": ["-DA=b c"], "CUDA_TRACE": True},
    }


def test_packages_are_built_in_order_and_the_command_line_wins(sync):
    table = (
        '[tool.gpubuild]\ncuda = "12.4"\njobs = 7\npycuda = true\nlibgpuarray = { define = { A = "b" } }\n'
    )
    builds = sync(table, "--jobs", "3").json["packages"]
    assert [(each["package"], each["plan"]["jobs"]) for each in builds] == [("pycuda", 3), ("libgpuarray", 3)]
    assert builds[1]["plan"]["settings"]["define"] == {"A": "b"}


def test_a_dependency_suits_every_package(sync):
    builds = sync('[tool.gpubuild]\ncuda = "12.4"\npycuda = true\ntheano = true\n').json["packages"]
    assert "numpy<2" in builds[0]["plan"]["add"]


def test_with_no_table_the_dependencies_say_what_to_build(sync):
    text = '[project]\ndependencies = ["scikit-cuda", "pycuda", "theano; python_version < \'3\'"]'
    assert [build["package"] for build in sync(text).json["packages"]] == ["pycuda", "scikit-cuda"]


@pytest.mark.parametrize(
    ("content", "fix"),
    [
        ("", "[tool.gpubuild."),
        ("[tool.gpubuild", "correct that file"),
        ("[tool.gpubuild.pycdua]", "did you mean pycuda?"),
        ("[tool.gpubuild.pycuda]\nopengl = true", "did you mean gl?"),
        ("[tool.gpubuild.pycuda]\ncuda_root = 'x'", "did you mean cuda-root?"),
        ("[tool.gpubuild.pycuda]\ngl = 'yes'", "true or false"),
        ("[tool.gpubuild.pycuda]\ncuda = 12.4", "in quotes"),
        ("[tool.gpubuild]\nformat = 2", "upgrade gpubuild"),
        ('[tool.gpubuild]\nformat = "1"', "write format = 1"),
        ("[tool.gpubuild.pycuda]\nset = { CXXFLAGS = { a = 1 } }", "a table of strings"),
    ],
)
def test_a_mistake_gets_its_fix(sync, content, fix):
    cause = sync(content, expect=2).cause
    assert cause["code"] == "bad-configuration" and fix in cause["remedy"]


@pytest.mark.parametrize(
    ("tables", "code"),
    [
        ('libgpuarray = true\npycuda = { cuda-root = "a\\u0000b" }', "bad-configuration"),
        ("libgpuarray = true\npycuda = { set = { NOTHING = 1 } }", "bad-setting"),
        ("pycuda = true\nlibgpuarray = { prebuilt = true, source = 'x' }", "bad-usage"),
        ("pycuda = true\nlibgpuarray = { match-pygpu = true, version = '0.7.6' }", "bad-usage"),
    ],
)
def test_a_bad_value_in_a_later_table_stops_it_before_the_first_build(sync, tables, code):
    result = sync(f"[tool.gpubuild]\n{tables}", expect=2)
    assert (result.cause["code"], result.json["packages"]) == (code, [])


def test_a_dry_run_refuses_a_folder_that_the_build_would(sync):
    assert sync(TABLE, "--find-links", "nowhere", expect=2).cause["code"] == "find-links-missing"


@pytest.fixture
def sync_from_own_venv(tmp_path):
    """Run `sync` in a project that is not uv's, from an ordinary venv that gpubuild is installed in."""
    own = make_venv(tmp_path / "own")
    write_tree(own.site, {"dev.pth": f"import site; site.addsitedir({sysconfig.get_path('purelib')!r})"})
    folder = project(tmp_path / "project", "toy").parent
    write_tree(folder, {"pyproject.toml": '[tool.gpubuild]\ntoy = { source = "toy" }'})

    def run(*options, path=(), expect=0):
        variables = {"PYTHONPATH": plug_in(tmp_path / "site"), "PATH": ":".join([*path, os.environ["PATH"]])}
        program = [own.python, "-m", "gpubuild"]
        arguments = ["sync", "--dry-run", "--json", *options]
        return gpubuild(*arguments, program=program, env=variables, cwd=folder, expect=expect)

    return run


@pytest.mark.parametrize("first_on_path", ["elsewhere", "own/bin"])
def test_the_projects_venv_wins_over_gpubuilds_own(sync_from_own_venv, tmp_path, first_on_path):
    venv = make_venv(tmp_path / "project/.venv")
    assert f"the venv in {venv} " in sync_from_own_venv(path=[str(tmp_path / first_on_path)]).stderr


def test_gpubuilds_own_venv_does_not_stand_in_for_a_missing_one(sync_from_own_venv):
    assert "gpubuild sync --create" in sync_from_own_venv(expect=2).cause["remedy"]


def test_gpubuilds_own_venv_can_be_named(sync_from_own_venv, tmp_path):
    assert f"the venv in {tmp_path / 'own'}\n" in sync_from_own_venv("--python", tmp_path / "own").stderr
