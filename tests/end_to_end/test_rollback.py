"""Rollback after others have used the environment. The installers are real; the packages are stand-ins."""

import shlex
from pathlib import Path

import pytest

from support.commands import gpubuild
from support.environments import snapshot, write_tree
from support.stand_ins import stand_in_wheel

pytestmark = pytest.mark.slow


@pytest.fixture
def install(venv, tmp_path):
    def run(*arguments, **options):
        venv.uv("install", "--no-index", "--no-deps", stand_in_wheel(tmp_path, *arguments, **options))

    return run


@pytest.fixture
def roll_back(venv):
    return lambda *more, **options: gpubuild("rollback", "--python", venv, "--json", *more, **options)


def installed_in(venv):
    return sorted(path.stem for path in venv.site.glob("*.dist-info"))


def test_what_an_upgraded_bystander_needs_stays_and_a_replaced_dependency_is_left(
    first_build, venv, install, roll_back
):
    install("bystander", "1")
    install("platformdirs", "1.0")
    gpubuild(*first_build.again, "--python", venv)
    install("bystander", "2", requires=["typing_extensions", "platformdirs", "pycuda"])
    install("numpy", "9")
    result = roll_back()
    assert [name.partition("-")[0] for name in installed_in(venv)] == [
        "bystander",
        "numpy",
        "platformdirs",
        "typing_extensions",
    ]
    assert {"numpy-9", "platformdirs-1.0"} <= set(installed_in(venv))
    assert "bystander will not work" in result.finding("dependents-broken")["summary"]


def test_after_pip_uninstall_the_earlier_copy_comes_back(first_build, ready, install, roll_back):
    install("pycuda", "1.0")
    before = ready.snapshot()
    gpubuild(*first_build.again, "--python", ready)
    ready.pip("uninstall", "--yes", "pycuda")
    roll_back()
    assert ready.snapshot() == before


@pytest.mark.parametrize("meddler", ["editor", "installer"])
def test_the_printed_command_goes_past_changed_files_and_keeps_them(
    first_build, ready, install, roll_back, meddler
):
    install("pycuda", "1.0")
    before = snapshot(ready.site)
    gpubuild(*first_build.again, "--python", ready)
    if meddler == "installer":
        install("pycuda", "3.0")
    write_tree(ready.site, {"pycuda/mine.py": "a day's work"})

    command = shlex.split(roll_back(expect=3).cause["remedy"].splitlines()[0])
    kept = Path(
        gpubuild(*command[1:], "--json").finding("files-set-aside")["summary"].partition(" kept in ")[2]
    )
    assert snapshot(ready.site) == before
    assert [file.read_text() for file in kept.rglob("mine.py")] == ["a day's work"]


def test_a_restored_conda_package_whose_libraries_are_gone_is_pointed_out(
    first_build, conda_pycuda, tmp_path
):
    """Taking Boost's record away stands in for a forced update of Boost."""
    conda = conda_pycuda.clone(tmp_path / "env")
    build = [*(word for word in first_build.again if word != "--offline"), "--python", conda]
    gpubuild(*build)
    assert "restored-copy-incomplete" not in gpubuild("rollback", "--python", conda, "--json").codes
    gpubuild(*build)
    record = next(conda.root.glob("conda-meta/libboost-python-[0-9]*"))
    record.rename(record.with_name("libboost-python-9.0.0-0.json"))
    result = gpubuild("rollback", "--python", conda, "--json")
    assert "libboost-python" in result.finding("restored-copy-incomplete")["evidence"]
