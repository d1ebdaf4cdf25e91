"""A command that fails removes the venv that it made, and nothing else."""

import os
import signal
import socket
import sys

import pytest

from support.commands import finish, gpubuild, start, wait_for
from support.environments import UV, Environment, write_tree
from support.toy import plug_in, project

pytestmark = pytest.mark.slow

BUILD = ("toy", "--source", "toy")
UV_PROJECT = '[tool.uv]\n[tool.gpubuild]\ntoy = { source = "toy" }\n'


@pytest.fixture
def options(tmp_path):
    project(tmp_path, "toy")
    variables = {"PYTHONPATH": plug_in(tmp_path / "site"), "PATH": f"{UV.parent}:{os.environ['PATH']}"}
    return {"env": variables, "cwd": tmp_path}


@pytest.fixture(params=["--create", "uv project"])
def making_dot_venv(request, tmp_path):
    """The arguments of each command that makes the folder .venv."""
    if request.param == "--create":
        return [*BUILD, "--create", ".venv"]
    write_tree(tmp_path, {"pyproject.toml": UV_PROJECT})
    return ["sync"]


def start_endless_build(tmp_path, *arguments, **options):
    """Start gpubuild, and return once the toy's build backend is running."""
    started = tmp_path / "started"
    write_tree(tmp_path, {"toy/backend.py": f"import time\nopen({str(started)!r}, 'w')\ntime.sleep(300)"})
    child = start(*arguments, **options)
    wait_for(lambda: started.exists() or child.poll() is not None)
    return child


def stop(child):
    child.send_signal(signal.SIGTERM)
    return finish(child, expect=130)


def paths_in(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*"))


def test_a_stopped_build_leaves_no_folder(tmp_path, options, making_dot_venv):
    stop(start_endless_build(tmp_path, *making_dot_venv, **options))
    assert not (tmp_path / ".venv").exists()


def test_files_saved_during_the_build_are_kept(tmp_path, options, making_dot_venv):
    child = start_endless_build(tmp_path, *making_dot_venv, **options)
    write_tree(tmp_path / ".venv", {"notes.txt": "mine", "bin/run.sh": "mine"})
    assert "Your environment was not changed." in stop(child).stderr
    assert paths_in(tmp_path / ".venv") == ["bin", "bin/run.sh", "notes.txt"]


def test_files_saved_in_the_current_folder_are_kept(tmp_path, options):
    (here := tmp_path / "here").mkdir()
    arguments = ["toy", "--source", tmp_path / "toy", "--create", "."]
    child = start_endless_build(tmp_path, *arguments, env=options["env"], cwd=here)
    write_tree(here, {"thesis.tex": "mine"})
    stop(child)
    assert paths_in(here) == ["thesis.tex"]


def test_a_venv_that_another_installer_used_is_kept(tmp_path, options, making_dot_venv):
    child = start_endless_build(tmp_path, *making_dot_venv, **options)
    venv = Environment(tmp_path / ".venv")
    write_tree(venv.site, {"other.py": "VALUE = 1", "other-1.dist-info/RECORD": "other.py,,\n"})
    result = stop(child)
    assert venv.run("import other; print(other.VALUE)") == "1"
    assert f"The new environment in {venv} was not removed." in result.stderr


def test_a_stopped_run_keeps_what_another_run_installed(tmp_path, options):
    with socket.create_server(("127.0.0.1", 0)) as silent_index:
        silent_index.settimeout(120)
        stalled = {name: None for name in os.environ if name.startswith(("PIP_", "UV_"))} | {
            "PIP_CONFIG_FILE": os.devnull,
            "UV_NO_CONFIG": "1",
            "PIP_INDEX_URL": f"http://127.0.0.1:{silent_index.getsockname()[1]}/simple",
            "PIP_TIMEOUT": "300",
            "GPUBUILD_CACHE_DIR": tmp_path / "cache",
        }
        first = start(*BUILD, "--create", "env", env=options["env"] | stalled, cwd=tmp_path)
        # The first run has made its venv, and now waits to download pip.
        with silent_index.accept()[0]:
            gpubuild(*BUILD, "--python", "env", **options)
            stop(first)
    assert Environment(tmp_path / "env").run("import toy; print(toy.COLOUR)") == "red"


def test_a_second_run_cannot_take_the_folder_while_the_first_waits(tmp_path, options):
    import fcntl

    (locks := tmp_path / "cache/locks").mkdir(parents=True)
    descriptor = os.open(locks, os.O_RDONLY)
    fcntl.flock(descriptor, fcntl.LOCK_EX)
    waiting = options["env"] | {"GPUBUILD_CACHE_DIR": locks.parent}
    first = start(*BUILD, "--create", "env", env=waiting, cwd=tmp_path)
    assert b"waiting" in first.stderr.readline()
    second = gpubuild(*BUILD, "--create", "env", "--json", expect=None, **options)
    stop(first)
    os.close(descriptor)
    assert second.codes == ["folder-not-empty"]


def test_a_link_to_an_empty_folder_is_accepted(tmp_path, options, making_dot_venv):
    (tmp_path / "disk").mkdir()
    (tmp_path / ".venv").symlink_to(tmp_path / "disk")
    gpubuild(*making_dot_venv, **options)
    assert Environment(tmp_path / ".venv").run("import toy; print(toy.COLOUR)") == "red"


def test_a_failure_keeps_the_link_and_its_empty_folder(tmp_path, options, making_dot_venv):
    (tmp_path / "disk").mkdir()
    (tmp_path / ".venv").symlink_to(tmp_path / "disk")
    write_tree(tmp_path, {"toy/backend.py": "raise SystemExit('no')"})
    gpubuild(*making_dot_venv, expect=4, **options)
    assert os.listdir(tmp_path / ".venv") == []


def test_an_earlier_package_of_the_same_run_goes_with_the_venv(tmp_path, options):
    write_tree(project(tmp_path, "box"), {"backend.py": "raise SystemExit('no')"})
    table = '[tool.gpubuild]\ntoy = { source = "toy" }\nbox = { source = "box" }\n'
    write_tree(tmp_path, {"pyproject.toml": table})
    result = gpubuild("sync", "--create", "env", expect=4, **options)
    assert "Your environment was not changed." in result.stderr
    assert not (tmp_path / "env").exists()


@pytest.mark.extended
def test_a_downloaded_python_goes_with_the_venv(tmp_path, options):
    write_tree(tmp_path, {"toy/backend.py": "raise SystemExit('no')"})
    other_version = "3.12" if sys.version_info[:2] == (3, 11) else "3.11"
    gpubuild(*BUILD, "--create", "env", "--python-version", other_version, expect=4, **options)
    assert not (tmp_path / "env").exists()
