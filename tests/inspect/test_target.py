import os
import sys

import pytest

from gpubuild.core.errors import UsageError
from gpubuild.inspect.target import find_target
from support.commands import sh
from support.environments import UV, make_venv, write_tree


@pytest.fixture
def two(tmp_path, monkeypatch):
    first, second = make_venv(tmp_path / "first"), make_venv(tmp_path / "second")
    monkeypatch.setenv("VIRTUAL_ENV", str(first))
    monkeypatch.setenv("CONDA_PREFIX", str(second))
    return first, second


def test_an_interpreter_or_a_folder_may_be_named(tmp_path):
    sh(UV, "venv", "--python", sys.executable, tmp_path / "by uv")
    assert (
        find_target(str(tmp_path / "by uv")).root
        == find_target(f"{tmp_path}/by uv/bin/python").root
        == tmp_path / "by uv"
    )


def test_of_two_active_environments_the_one_on_path_is_taken(two, monkeypatch):
    for environment in two:
        monkeypatch.setenv("PATH", f"{environment}/bin:{os.environ['PATH']}")
        assert find_target(None).root == environment.root


def test_with_neither_on_path_it_asks(two):
    with pytest.raises(UsageError, match="two environments are active"):
        find_target(None)


def test_condas_base_does_not_count_as_active(two):
    (two[1].root / "condabin").mkdir()
    assert find_target(None).root == two[0].root


def test_a_dangling_virtual_env_is_an_error(monkeypatch, tmp_path):
    monkeypatch.setenv("VIRTUAL_ENV", str(tmp_path))
    with pytest.raises(UsageError, match="contains no Python"):
        find_target(None)


@pytest.mark.parametrize("marker", ["pipx_metadata.json", "uv-receipt.toml", "gpubuild-tool"])
def test_a_tools_own_environment_is_passed_over(tmp_path, monkeypatch, marker):
    tool, project = make_venv(tmp_path / "tool"), make_venv(tmp_path / ".venv")
    monkeypatch.setattr(sys, "prefix", str(tool))
    monkeypatch.setattr(sys, "executable", str(tool.python))
    monkeypatch.chdir(tmp_path)
    assert find_target(None).root == tool.root
    (tool.root / marker).touch()
    assert find_target(None).root == project.root


@pytest.mark.parametrize(("members", "root"), [('["packages/*"]', "."), ("[]", "packages/a")])
def test_a_projects_environment_is_found_from_a_subfolder(tmp_path, monkeypatch, members, root):
    files = {"pyproject.toml": f"[tool.uv.workspace]\nmembers = {members}", "packages/a/src/a.py": ""}
    write_tree(tmp_path, files | {"packages/a/pyproject.toml": "[tool.uv]"})
    for folder in (".", "packages/a"):
        make_venv(tmp_path / folder / ".venv")
    monkeypatch.chdir(tmp_path / "packages/a/src")
    assert find_target(None).root == tmp_path / root / ".venv"
    monkeypatch.setenv("UV_PROJECT_ENVIRONMENT", "other")
    assert make_venv(tmp_path / root / "other").root == find_target(None).root
