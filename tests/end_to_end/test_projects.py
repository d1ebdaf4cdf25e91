"""Real projects of uv's, pip's and Poetry's, and a real notebook."""

import os

import pytest

from support.commands import attempt, gpubuild, sh
from support.environments import UV, Environment, copy_of_checkout, make_conda, write_tree
from support.stand_ins import stand_in_wheel

pytestmark = pytest.mark.slow

WITH_UV = {"PATH": f"{UV.parent}:{os.environ['PATH']}", "UV_NATIVE_TLS": "1"}


@pytest.fixture
def project(first_build, tmp_path):
    def make(*dependencies, more=""):
        python = first_build.environment.run("import sys; print('%d.%d' % sys.version_info[:2])")
        table = f"""[project]
name = "p"
version = "1"
requires-python = "=={python}.*"
dependencies = {list(dependencies)}
{more}
[tool.gpubuild.pycuda]
test = "none"
"""
        return write_tree(tmp_path / "project", {"pyproject.toml": table, "src/a.py": ""})

    (tmp_path / "project").mkdir()
    return make


def sync(first_build, folder, *options, **more):
    with_toolkit = WITH_UV | {"CUDA_HOME": first_build.toolkit}
    return gpubuild("sync", "--json", *options, cwd=folder, env=with_toolkit, **more)


@pytest.mark.parametrize("release", ["2026.1", pytest.param("2024.1.2", marks=pytest.mark.extended)])
def test_in_a_fresh_clone_uv_finds_nothing_to_do_afterwards(first_build, project, release):
    folder = project(f"pycuda=={release}", "numpy==2.2.6", "toolz")
    sh(UV, "lock", cwd=folder, env=WITH_UV)
    sync(first_build, folder / "src", "--dry-run")
    assert not (folder / ".venv").exists()

    result = sync(first_build, folder / "src")
    assert not {"uv-project-will-undo", "uv-project-incomplete"} & set(result.codes)
    sh(UV, "sync", "--check", cwd=folder, env=WITH_UV)
    environment = Environment(folder / ".venv")
    assert environment.run("import numpy, toolz, pycuda; print(numpy.__version__)") == "2.2.6"
    assert not sync(first_build, folder).json["changed"]


def test_a_stale_lock_and_a_package_that_uv_would_remove_are_named(first_build, project):
    extra = "[project.optional-dependencies]\ngpu = ['pycuda==2026.1', 'numpy==2.2.6']"
    sh(UV, "lock", cwd=project(more=extra), env=WITH_UV)
    result = sync(first_build, project("toolz", more=extra))
    assert (
        "lock-out-of-date" in result.codes and "--extra" in result.finding("uv-project-will-undo")["remedy"]
    )


def test_a_pinned_version_that_does_not_exist_names_its_line(first_build, venv, tmp_path):
    pins = write_tree(tmp_path, {"pins.txt": "numpy==2.99.0\n"}) / "pins.txt"
    assert (
        "pins.txt:1" in gpubuild(*first_build.again, "--python", venv, "-c", pins, expect=3).cause["evidence"]
    )


def test_a_conflict_that_only_the_resolver_sees_names_its_line(first_build, venv, tmp_path):
    stand_in_wheel(tmp_path, "mako", "9.0", requires=["markupsafe>=2"])
    write_tree(tmp_path, {"pins.txt": "mako==9.0\nmarkupsafe==1.0\n"})
    options = ["--python", venv, "--find-links", tmp_path, "-c", tmp_path / "pins.txt"]
    cause = gpubuild(*first_build.again, *options, expect=3).cause
    assert cause["code"] == "constraint-conflict" and "pins.txt:2: markupsafe==1.0" in cause["evidence"]
    assert list(venv.site.iterdir()) == []


@pytest.mark.extended
def test_poetry_has_nothing_to_do_afterwards(first_build, project, tmp_path):
    poetry = make_conda(tmp_path / "tool", "poetry").root / "bin/poetry"
    folder = project("pycuda==2026.1", "numpy==2.2.6", more="[tool.poetry]\npackage-mode = false")
    write_tree(folder, {"poetry.toml": "virtualenvs.in-project = true"})
    sh(poetry, "lock", cwd=folder)
    sh(poetry, "run", UV.with_name("gpubuild"), "sync", cwd=folder, env={"CUDA_HOME": first_build.toolkit})
    assert not sync(first_build, folder).json["changed"]
    assert "No dependencies to install" in attempt(poetry, "install", cwd=folder).stdout


@pytest.mark.extended
def test_pip_has_nothing_to_replace_afterwards(first_build, venv, tmp_path):
    write_tree(tmp_path, {"requirements.txt": "pycuda==2026.1\nnumpy==2.2.6\ntoolz\n"})
    online = [word for word in first_build.again if word != "--offline"]
    gpubuild(*online, "--python", venv, "-r", tmp_path / "requirements.txt")
    assert "Successfully installed toolz-" in venv.pip("install", "-r", tmp_path / "requirements.txt")
    assert gpubuild("status", "--python", venv, "--json").codes == []


@pytest.mark.extended
def test_a_notebook_imports_it_in_the_next_cell(first_build, venv, loadable, tmp_path):
    venv.pip("install", "ipykernel", "nbclient", copy_of_checkout(tmp_path / "checkout"))
    cells = [
        "import sys\n!{sys.executable} -m gpubuild pycuda --gl --python {sys.executable} --test none",
        "import pycuda.gl; print(pycuda.VERSION_TEXT)",
    ]
    run = f"""import nbclient, nbformat.v4 as v4
book = nbclient.execute(v4.new_notebook(cells=list(map(v4.new_code_cell, {cells}))))
print("".join(output.text for cell in book.cells for output in cell.outputs))"""
    said = venv.run(run, env=loadable | {"CUDA_HOME": first_build.toolkit})
    assert said.endswith("2026.1") and "restart" not in said


@pytest.mark.extended
def test_a_conda_project_gets_its_python_its_pycuda_and_its_python_packages(tmp_path):
    text = "dependencies:\n- python=3.8\n- toolz=0.11\n- _libgcc_mutex=0.1\n- readline\n"
    text += "- pip:\n  - pycuda==2020.1\n"
    write_tree(tmp_path, {"environment.yml": text})
    result = gpubuild("sync", "--create", "env", "--test", "smoke", "--json", cwd=tmp_path)
    show = "import sys, pycuda, toolz; print(sys.version[:3], pycuda.VERSION_TEXT, toolz.__version__[:4])"
    assert sh(tmp_path / "env/bin/python", "-c", show) == "3.8 2020.1 0.11"
    assert result.finding("requirements-not-installed")["evidence"] == "_libgcc_mutex=0.1, readline"


@pytest.mark.extended
def test_a_pyproject_that_only_lists_its_dependencies(tmp_path):
    write_tree(tmp_path, {"pyproject.toml": '[project]\ndependencies = ["pycuda", "scikit-cuda"]\n'})
    result = gpubuild("sync", "--create", ".venv", "--test", "smoke", "--json", cwd=tmp_path)
    assert [build["package"] for build in result.json["packages"]] == ["pycuda", "scikit-cuda"]
    assert not gpubuild("sync", "--json", cwd=tmp_path).json["changed"]


def test_a_failure_of_uv_to_check_the_lock_is_reported(first_build, project):
    folder = project("pycuda==2026.1", "numpy==2.2.6")
    sh(UV, "lock", cwd=folder, env=WITH_UV)
    sync(first_build, folder)
    project("pycuda==2026.1", "numpy==2.2.6", more="[tool.uv]\nrequired-version = '==0.0.1'")
    assert "0.0.1" in sync(first_build, folder).finding("uv-project-incomplete")["evidence"]
