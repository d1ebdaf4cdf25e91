"""--create, with a toy recipe."""

import sys

import pytest

from support.commands import gpubuild, sh
from support.environments import write_tree
from support.toy import plug_in, project

OWN_VERSION = f"{sys.version_info.major}.{sys.version_info.minor}"


@pytest.fixture
def run(tmp_path):
    variables = {"PYTHONPATH": plug_in(tmp_path / "site")}
    project(tmp_path, "toy")
    return lambda *words, **options: gpubuild(*words, "--json", env=variables, cwd=tmp_path, **options)


@pytest.mark.slow
def test_sync_makes_a_venv_with_pip_and_the_packages(run, tmp_path):
    write_tree(tmp_path, {"pyproject.toml": '[tool.gpubuild]\ntoy = { source = "toy" }'})
    (tmp_path / "env").mkdir()
    run("sync", "--create", "env")
    assert "toy" in sh(tmp_path / "env/bin/pip", "list")


@pytest.mark.slow
@pytest.mark.parametrize("existed", [False, True])
def test_a_failure_leaves_nothing_behind(run, tmp_path, existed):
    write_tree(tmp_path, {"toy/backend.py": "raise SystemExit('no')"})
    if existed:
        (tmp_path / "new/env").mkdir(parents=True)
    assert not run("toy", "--source", "toy", "--create", "new/env", expect=4).json["changed"]
    assert [path.name for path in tmp_path.glob("new/**/*")] == ["env"] * existed
    assert (tmp_path / "new").exists() == existed


@pytest.mark.slow
def test_a_dry_run_makes_nothing(run, tmp_path):
    assert run("toy", "--source", "toy", "--create", "env", "--dry-run").json["plan"]
    assert not (tmp_path / "env").exists()


def test_a_folder_that_is_not_empty_is_refused_and_kept(run, tmp_path, venv):
    write_tree(tmp_path, {"data/thesis.tex": "years"})
    assert run("toy", "--create", "data", expect=2).codes == ["folder-not-empty"]
    assert [path.name for path in (tmp_path / "data").iterdir()] == ["thesis.tex"]
    assert f"--python {venv}" in run("toy", "--create", venv, expect=2).cause["remedy"]


@pytest.mark.parametrize(
    ("words", "status", "remedy"),
    [
        (["theano", "--create", "env", "--python-version", "3.12"], 3, "--python-version 3.11"),
        (["toy", "--create", "env", "--python-version", "311"], 2, "two numbers"),
        (["toy", "--python-version", OWN_VERSION], 2, "--create DIR"),
        (["toy", "--create", "env", "--python", sys.executable], 2, "leave one"),
    ],
)
def test_a_wrong_python_is_refused_before_anything_is_made(run, tmp_path, words, status, remedy):
    assert remedy in run(*words, expect=status).cause["remedy"] and not (tmp_path / "env").exists()


@pytest.mark.slow
def test_download_only_lists_every_file_including_those_of_the_new_python(run, tmp_path):
    other_version = "3.10" if OWN_VERSION != "3.10" else "3.11"
    options = ["--create", "env", "--python-version", other_version, "--download-only", "files"]
    downloaded = run("toy", "--source", "toy", *options).json["downloaded"]
    assert sorted(downloaded) == sorted(map(str, (tmp_path / "files").iterdir()))
    assert any(f"python-{other_version}" in file for file in downloaded)
