"""Real builds of a toy package, which follow a project's pins, hashes, indexes and sources."""

import hashlib
import sys

import pytest

from support.commands import gpubuild, sh
from support.environments import Environment, write_tree
from support.servers import Site
from support.stand_ins import stand_in_wheel, tarball
from support.toy import plug_in, project

RECIPE = """
from gpubuild.recipe import Companion, Recipe, Release, Requires

class Toy(Recipe):
    name, modules, build_requires = "toy", ("toy",), ()
    releases = (Release("1", "%s", "==%d.%d.*"),)
    requires = (Requires("demo"),)
    companions = (Companion("user", ("demo<3",)),)
"""
LOCAL = "--no-index\n--find-links wheels\n"


def sha256(file):
    return hashlib.sha256(file.read_bytes()).hexdigest()


@pytest.fixture
def run(tmp_path):
    """Run gpubuild in a project whose folder `wheels` has the toy's source and three releases of `demo`."""
    for version in ("1.0", "2.0", "3.0"):
        stand_in_wheel(tmp_path / "wheels", "demo", version)
    # --create only unpacks pip, so a stand-in spares the download.
    stand_in_wheel(tmp_path / "wheels", "pip", "1.0")
    source = tarball(
        project(tmp_path / "release", "toy", "ORIGIN = 'release'"), tmp_path / "wheels/toy-1.tar.gz"
    )
    site = plug_in(tmp_path / "site", RECIPE % (sha256(source), *sys.version_info[:2]), toy="Toy")
    variables = {"PYTHONPATH": site, "GPUBUILD_CACHE_DIR": tmp_path / "cache", "PIP_NO_INDEX": "1"}

    def command(text, *words, expect=0, env=None):
        write_tree(tmp_path, {"requirements.txt": text})
        return gpubuild(*words, "--json", cwd=tmp_path, env=variables | (env or {}), expect=expect)

    return command


@pytest.fixture
def sync(run, venv):
    return lambda text, *words, **options: run(text, "sync", "--python", venv, *words, **options)


@pytest.fixture
def create(run, tmp_path):
    return lambda text, *words, **options: run(
        LOCAL + text, "sync", "--create", "env", "--find-links", tmp_path / "wheels", *words, **options
    )


def test_sync_needs_only_a_requirements_file_and_says_that_it_read_it(sync, venv, tmp_path):
    result = sync(LOCAL + "toy\ndemo==2.0\nother==1\ntorch>=1.10.2+cu113")
    assert f"read {tmp_path}/requirements.txt" in result.stderr
    assert venv.run("import toy, demo; print(toy.ORIGIN, demo.VERSION_TEXT)") == "release 2.0"
    assert "requirements.txt:6: torch" in result.finding("project-line-skipped")["evidence"]


def test_no_index_keeps_out_the_configured_index_and_an_index_url_replaces_it(sync, venv, tmp_path):
    with Site() as usual, Site() as own:
        usual.publish(stand_in_wheel(tmp_path / "usual", "demo", "9.0"))
        own.publish(stand_in_wheel(tmp_path / "own", "demo", "8.0"))
        own.publish(tmp_path / "wheels/toy-1.tar.gz")
        configured = {"PIP_NO_INDEX": None, "PIP_INDEX_URL": f"{usual.url}/simple"}
        sync(f"--index-url {own.url}/simple\ntoy", env=configured)
        assert venv.versions_listed("demo")[0] == ["8.0"]
        sync(LOCAL + "toy\ndemo!=8.0", env=configured)
        assert venv.versions_listed("demo")[0] == ["3.0"]
        assert usual.requests == []


@pytest.mark.parametrize(
    ("line", "file"), [("demo==2.0", "demo-2.0-py3-none-any.whl"), ("toy==1", "toy-1.tar.gz")]
)
def test_a_hash_is_checked(sync, venv, tmp_path, line, file):
    before = venv.snapshot()
    cause = sync(f"{LOCAL}toy\n{line} --hash=sha256:{'0' * 64}", expect=3).cause
    assert (cause["code"], venv.snapshot()) == ("hash-mismatch", before)
    assert "requirements.txt:4" in cause["evidence"]
    sync(f"{LOCAL}toy\n{line} --hash=sha256:{'0' * 64} --hash=sha256:{sha256(tmp_path / 'wheels' / file)}")


@pytest.fixture
def fork(tmp_path):
    folder = project(tmp_path / "fork", "toy", "ORIGIN = 'fork'")
    identity = ["-c", "user.name=A", "-c", "user.email=a@example.test"]
    for command in (["init"], ["add", "."], [*identity, "commit", "-m", "fork"], ["tag", "v1"]):
        sh("git", *command, cwd=folder)
    return folder


@pytest.mark.parametrize("line", ["toy @ git+{url}@v1", "git+{url}@v1", "-e ./fork/toy"])
def test_a_fork_is_built_in_place_of_the_release(sync, venv, fork, line):
    sync(LOCAL + line.format(url=fork.as_uri()))
    assert venv.run("import toy; print(toy.ORIGIN)") == "fork"


@pytest.mark.parametrize("line", ["toy==2", "./fork/toy"])
def test_version_overrides_the_file_with_a_warning(run, venv, fork, line):
    result = run(LOCAL + line, "toy", "-r", "requirements.txt", "--version", "1", "--python", venv)
    assert "requirements.txt:3" in result.finding("pin-overridden")["evidence"]
    assert venv.run("import toy; print(toy.ORIGIN)") == "release"


@pytest.mark.parametrize(
    ("line", "status"),
    [("demo @ git+https://example.test/demo", 3), ("demo=>1", 2), ("toy @ ./toy-1-py3-none-any.whl", 3)],
)
def test_a_line_that_cannot_be_followed_is_refused_by_the_dry_run_too(sync, line, status):
    for words in ([], ["--dry-run"]):
        cause = sync(f"{LOCAL}toy\n{line}", *words, expect=status).cause
        assert "requirements.txt:4" in cause["summary"] + cause["evidence"]


@pytest.mark.parametrize("words", [[], ["--dry-run"]])
def test_a_pin_with_no_wheel_is_named_with_what_to_change_it_to(sync, create, tmp_path, words):
    old = stand_in_wheel(tmp_path / "wheels", "demo", "1.5")
    old.rename(old.with_name("demo-1.5-cp36-cp36m-manylinux1_x86_64.whl"))
    for command in (sync, create):
        cause = command(LOCAL + "toy\ndemo==1.5", *words, expect=3).cause
        assert "demo==1.5 has no wheel" in cause["evidence"]
        assert "change it to demo==2.0" in cause["evidence"]
        assert "network" not in cause["remedy"]
    assert not (tmp_path / "env").exists()


def test_create_installs_the_rest_with_one_version_of_each_dependency_and_lists_what_it_could_not(
    create, tmp_path
):
    stand_in_wheel(tmp_path / "wheels", "picky", "1.0", requires=["demo<2"])
    stand_in_wheel(tmp_path / "wheels", "addon", "1.0", requires=["toy"])
    stand_in_wheel(tmp_path / "elsewhere", "direct", "1.0")
    text = "toy\npicky\nabsent==1\naddon\n./elsewhere/direct-1.0-py3-none-any.whl\n-e ."
    planned, result = create(text, "--dry-run"), create(text)
    for outcome in (planned, result):
        evidence = outcome.finding("requirements-not-installed")["evidence"]
        assert "requirements.txt:5: absent==1" in evidence
        assert "pip install -e" in evidence
    environment = Environment(tmp_path / "env")
    assert environment.run("import addon, demo, direct, picky; print(demo.VERSION_TEXT)") == "1.0"
    gpubuild("rollback", "--python", environment)
    assert environment.versions_listed("picky") == [[], []]
    assert environment.versions_listed("toy")[0] == ["1"]


def test_a_companions_limits_apply_unless_the_project_pins_otherwise(create, tmp_path):
    stand_in_wheel(tmp_path / "wheels", "user", "1.0")
    assert "demo==2.0" in create("toy\nuser", "--dry-run").stderr
    result = create("toy\nuser\ndemo==3.0", "--dry-run")
    assert result.finding("constraint-conflict")["remedy"] == "change that line to demo<3"


@pytest.mark.parametrize(
    ("files", "fix"),
    [
        ({"setup.py": "raise SystemExit"}, "copy its install_requires"),
        ({"requirements.txt": "requests"}, "-r FILE"),
        ({"requirements.txt": "Theano==0.9.0"}, "theano==1.0.5"),
        ({"requirements.txt": "Theano-PyMC==1.1.2"}, "install theano-pymc with pip"),
    ],
)
def test_a_project_with_nothing_to_build_is_told_what_to_do(venv, tmp_path, files, fix):
    result = gpubuild(
        "sync", "--python", venv, "--dry-run", "--json", cwd=write_tree(tmp_path / "p", files), expect=None
    )
    assert result.status in (2, 3)
    assert fix in result.cause["remedy"]


def test_theano_is_not_built_in_place_of_its_fork(venv, tmp_path):
    write_tree(tmp_path, {"r.txt": "Theano-PyMC==1.1.2"})
    cause = gpubuild(
        "theano", "-r", tmp_path / "r.txt", "--python", venv, "--dry-run", "--json", expect=3
    ).cause
    assert "r.txt:1: theano-pymc==1.1.2" in cause["evidence"]
