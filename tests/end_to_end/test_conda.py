"""conda-forge's own PyCUDA, which has no GL, in a real conda environment."""

import json

import pytest

from support.commands import gpubuild, sh
from support.environments import conda_listing, make_conda, micromamba, snapshot
from support.stand_ins import stand_in_wheel

pytestmark = pytest.mark.slow


@pytest.fixture
def conda(conda_pycuda):
    """Every test has to leave it as conda made it."""
    before = conda_pycuda.snapshot()
    yield conda_pycuda
    assert conda_pycuda.snapshot() == before


@pytest.fixture
def build(first_build, conda):
    arguments = [word for word in first_build.again if word != "--offline"]
    return lambda *more, env=None, **options: gpubuild(
        *arguments, *more, env={"CONDA_PREFIX": conda, **(env or {})}, **options
    )


def test_it_is_replaced_by_the_gl_build_and_rolled_back_byte_for_byte(conda, build, loadable):
    listed = conda_listing(conda)
    result = build()
    assert any("conda-meta/pycuda-" in path for path in result.json["removed"])
    assert conda.run("import pycuda.gl; print(pycuda.VERSION_TEXT)", env=loadable) == "2026.1"
    assert conda_listing(conda) == listed
    assert (
        json.loads(conda.pip("list", "--format", "json")).count({"name": "pycuda", "version": "2026.1"}) == 1
    )

    gpubuild("rollback", "--python", conda)
    assert conda_listing(conda) == listed


def test_pip_over_conda_loses_both_copies(conda, build, tmp_path):
    saved = [*conda.site.glob("pycuda*")]
    sh("cp", "-al", *saved, tmp_path)
    conda.pip("install", "--no-index", "--no-deps", stand_in_wheel(tmp_path, "pycuda", "9.0"))
    mixed = conda.snapshot()
    build()
    assert [path.name for path in conda.site.glob("pycuda-*")] == ["pycuda-2026.1.dist-info"]
    assert json.loads(next(conda.root.glob("conda-meta/pycuda-*")).read_text())["files"] == []
    gpubuild("rollback", "--python", conda)
    assert conda.snapshot() == mixed
    sh("rm", "-r", *conda.site.glob("pycuda*"))
    sh("cp", "-al", *(tmp_path / path.name for path in saved), conda.site)


def test_a_copy_in_the_user_site_moves_only_when_asked(conda, build, tmp_path):
    user = {"PYTHONUSERBASE": tmp_path / "user"}
    conda.pip(
        "install", "--user", "--no-index", "--no-deps", stand_in_wheel(tmp_path, "pycuda", "1.0"), env=user
    )
    before = snapshot(tmp_path / "user")
    assert "--evict-user-site" in build(env=user, expect=1).cause["remedy"]
    assert snapshot(tmp_path / "user") == before

    build("--evict-user-site", env=user)
    assert conda.origin("pycuda", env=user).is_relative_to(conda.root)
    gpubuild("rollback", "--python", conda)
    assert snapshot(tmp_path / "user") == before
    gpubuild("rollback", "--python", conda)


def test_a_frozen_environment_is_refused(conda, build):
    frozen = conda.root / "conda-meta/frozen"
    frozen.touch()
    result = build(expect=None)
    frozen.unlink()
    assert (result.status, result.cause["code"]) == (3, "environment-frozen")


def test_status_sees_conda_put_its_copy_back_and_a_build_repairs_it(first_build, tmp_path):
    conda = make_conda(tmp_path / "env", "python=3.12", "pycuda")
    build = [*(word for word in first_build.again if word != "--offline"), "--python", conda]
    gpubuild(*build)
    micromamba("install", conda, "--force-reinstall", "pycuda")
    assert gpubuild("status", "--python", conda, "--json", expect=1).codes[:2] == [
        "files-changed",
        "conflicting-copy",
    ]
    assert gpubuild(*build).json["changed"]
    gpubuild("status", "--python", conda)
