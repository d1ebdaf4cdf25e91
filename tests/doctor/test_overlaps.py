"""Another distribution that installs the same module, as a fork does."""

import pytest

from support.commands import gpubuild
from support.environments import write_tree
from support.stand_ins import stand_in_wheel
from support.toy import plug_in, project

OVERLAP = "overlapping-distribution"


@pytest.fixture
def run(venv, tmp_path):
    project(tmp_path, "toy")
    variables = {"PYTHONPATH": plug_in(tmp_path / "site"), "VIRTUAL_ENV": venv}
    return lambda *words, **options: gpubuild(*words, "--json", env=variables, cwd=tmp_path, **options)


def install_fork(venv, tmp_path):
    venv.pip("install", "--no-index", stand_in_wheel(tmp_path, "Toy_Fork", "2", {"toy.py": "FORK = 1"}))


@pytest.mark.slow
@pytest.mark.parametrize("command", ["status", "doctor"])
def test_a_fork_over_the_build_is_named_and_no_rebuild_is_advised(run, venv, tmp_path, command):
    run("toy", "--source", "toy")
    install_fork(venv, tmp_path)
    result = run(command, expect=1)
    assert "Toy_Fork 2" in result.cause["summary"]
    rebuild = f"gpubuild toy --source {tmp_path / 'toy'}"
    assert rebuild not in [finding["remedy"].partition("\n")[0] for finding in result.json["findings"]]
    assert result.cause["code"] == OVERLAP


@pytest.mark.slow
def test_the_advice_leads_to_a_working_build(run, venv, tmp_path):
    run("toy", "--source", "toy")
    install_fork(venv, tmp_path)
    assert "uninstall Toy_Fork" in run("status", expect=1).cause["remedy"]
    venv.pip("uninstall", "-y", "Toy_Fork")
    run("toy", "--source", "toy")
    assert OVERLAP not in run("status").codes
    assert venv.run("import toy; print(toy.COLOUR)") == "red"


@pytest.mark.parametrize(
    "words", [["toy", "--source", "toy"], ["toy", "--source", "toy", "--dry-run"], ["uninstall", "toy"]]
)
def test_no_command_removes_the_forks_files(run, venv, tmp_path, words):
    install_fork(venv, tmp_path)
    before = venv.snapshot()
    assert "Toy_Fork 2" in run(*words, expect=3).cause["summary"]
    assert venv.snapshot() == before


@pytest.mark.parametrize(
    "metadata",
    [
        {"Theano_PyMC-1.1.2.dist-info/RECORD": "theano/__init__.py,,\n"},
        {"Theano_PyMC-1.1.2.egg-info/top_level.txt": "bin\ntheano\n"},
    ],
    ids=["RECORD", "no list of files"],
)
def test_doctor_offers_no_fix_that_overwrites_a_fork(run, venv, metadata):
    write_tree(venv.site, {"theano/__init__.py": "", "numpy-1.26.4.dist-info/RECORD": "", **metadata})
    before = venv.snapshot()
    result = run("doctor", "--fix", expect=None)
    assert "theano-pymc 1.1.2" in result.finding(OVERLAP)["summary"]
    assert result.json["fixes"] == []
    assert venv.snapshot() == before


def test_a_distribution_with_a_similar_module_name_is_no_obstacle(run, venv):
    files = {"toy.py": "", "toybox/toy.py": "", "toybox-1.dist-info/RECORD": "toybox/toy.py,,\n"}
    write_tree(venv.site, files)
    assert run("uninstall", "toy").json["removed"] == [str(venv.site / "toy.py")]
