"""--source git+URL, from real repositories on this machine."""

import json
import shlex

import pytest

from support.commands import gpubuild, sh
from support.toy import RECIPES, plug_in, project


def git(folder, *arguments):
    settings = ("-c", "user.name=tests", "-c", "user.email=tests@example.test")
    return sh("git", *settings, *arguments, cwd=folder)


def commit(folder):
    git(folder, "add", ".")
    git(folder, "commit", "-m", "a change")
    return git(folder, "rev-parse", "HEAD")


@pytest.fixture
def repository(tmp_path):
    """The toy is in a subfolder. Its tag v1 has EDITION 1, and its branch 2."""
    folder = tmp_path / "a repository"
    project(folder, "toy", "EDITION = 1")
    git(folder, "init")
    commit(folder)
    git(folder, "tag", "v1")
    project(folder, "toy", "EDITION = 2")
    commit(folder)
    return folder


@pytest.fixture
def build(venv, tmp_path):
    recipes = RECIPES + "class Plain(Toy):\n    def configure(self, ctx): return {}"
    variables = {"PYTHONPATH": plug_in(tmp_path / "site", recipes, toy="Plain"), "VIRTUAL_ENV": venv}
    return lambda source, *more, **options: gpubuild(
        "toy", "--source", source, "--json", *more, env=variables, **options
    )


@pytest.mark.slow
def test_the_revision_is_built_and_a_new_commit_is_built_anew(repository, build, venv):
    address = f"git+{repository.as_uri()}"
    build(f"{address}@v1#subdirectory=toy")
    assert venv.run("import toy; print(toy.EDITION)") == "1"
    build(f"{address}#subdirectory=toy")
    assert venv.run("import toy; print(toy.EDITION)") == "2"
    assert not build(f"{address}#subdirectory=toy").json["changed"]
    project(repository, "toy", "EDITION = 3")
    commit(repository)
    build(f"{address}#subdirectory=toy")
    assert venv.run("import toy; print(toy.EDITION)") == "3"


@pytest.mark.parametrize(
    ("ending", "status", "words"),
    [
        ("-absent", 3, "could not be cloned"),
        ("@v9", 3, "has no v9"),
        ("@--upload-pack=x", 2, "not a git address"),
        ("#subdirectory=absent", 2, "has no folder absent"),
        ("#subdirectory=..", 2, "has no folder .."),
    ],
)
def test_a_wrong_address_is_named(repository, build, ending, status, words):
    assert words in build(f"git+{repository.as_uri()}{ending}", expect=status).cause["summary"]


def test_offline_it_says_how_to_clone(build):
    assert "git clone" in build("git+https://example.test/toy", "--offline", expect=3).cause["remedy"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("server", "stored_server"),
    [
        ("ssh://git@example.test:2222", "ssh://git@example.test:2222"),
        ("ssh://deploy-user@example.test", "ssh://deploy-user@example.test"),
        ("https://me:Xyzzy@example.test:8443", "https://example.test:8443"),
        ("https://Xyzzy-token@example.test", "https://example.test"),
    ],
)
def test_the_repair_command_works_and_has_no_password(repository, venv, tmp_path, server, stored_server):
    # git rewrites both addresses to the local repository, so no server is contacted.
    section = f'[url "{repository}"]\n'
    rewrites = "".join(f"insteadOf = {name}/team/toy.git\n" for name in (server, stored_server))
    (tmp_path / "gitconfig").write_text(section + rewrites)
    variables = {
        "PYTHONPATH": plug_in(tmp_path / "site"),
        "VIRTUAL_ENV": venv,
        "GIT_CONFIG_GLOBAL": tmp_path / "gitconfig",
        "GIT_ALLOW_PROTOCOL": "file",
    }
    path = "/team/toy.git@v1#subdirectory=toy"
    gpubuild("toy", "--source", f"git+{server}{path}", env=variables)
    (venv.site / "toy.py").unlink()

    remedy = gpubuild("status", "--json", env=variables, expect=1).cause["remedy"]
    assert gpubuild(*shlex.split(remedy)[1:], "--json", env=variables).json["changed"]
    record = (venv.site / "toy-1.dist-info/gpubuild.json").read_text()
    assert json.loads(record)["source"] == f"git+{stored_server}{path}"
    assert "Xyzzy" not in record
