"""conda still knows a package that gpubuild replaced. The toy stands in for conda's bottleneck."""

import pytest

from support.commands import gpubuild, sh
from support.environments import conda_listing, make_conda, micromamba, write_tree
from support.stand_ins import stand_in_wheel
from support.toy import RECIPES, plug_in, project

pytestmark = pytest.mark.slow

REPLACING = """
from gpubuild.recipe import Requires
class Replacing(Toy):
    distribution, modules = "bottleneck", ("bottleneck",)
    requires = tuple(map(Requires, {requires}))
"""


@pytest.fixture
def conda(tmp_path):
    """NumPy is here only for bottleneck and numexpr, and six only for python-dateutil."""
    return make_conda(tmp_path / "env", "python=3.11", "bottleneck", "numexpr", "python-dateutil")


@pytest.fixture
def run(conda, tmp_path):
    project(tmp_path, "bottleneck")

    def run(*arguments, requires=(), **options):
        site = plug_in(tmp_path / "site", RECIPES + REPLACING.format(requires=requires), toy="Replacing")
        variables = {"PYTHONPATH": site}
        return gpubuild(*arguments, "--python", conda, "--json", env=variables, cwd=tmp_path, **options)

    return run


def remove(conda, name):
    sh("micromamba", "remove", "-qy", "--prefix", conda, name)


def test_removing_an_unrelated_package_keeps_the_dependencies(conda, run):
    run("toy", "--source", "bottleneck")
    remove(conda, "numexpr")
    assert "numpy" in conda_listing(conda)


def test_an_environment_file_does_not_bring_the_old_copy_back(conda, run, tmp_path):
    run("toy", "--source", "bottleneck")
    write_tree(tmp_path, {"environment.yml": "dependencies:\n  - bottleneck\n  - toolz\n"})
    micromamba("install", conda, "--file", tmp_path / "environment.yml")
    assert not (conda.site / "bottleneck").exists()


def test_conda_lists_and_exports_the_package(conda, run):
    listed = conda_listing(conda)
    run("toy", "--source", "bottleneck")
    assert conda_listing(conda) == listed
    assert "- bottleneck=" in sh("micromamba", "env", "export", "--prefix", conda)


def test_a_requirement_that_condas_copy_lacked_is_kept_too(conda, run):
    run("toy", "--source", "bottleneck", requires=["six"])
    remove(conda, "python-dateutil")
    assert "six" in conda_listing(conda)


def test_a_replaced_dependency_stays_known_after_a_rebuild(conda, run, tmp_path):
    stand_in_wheel(tmp_path / "links", "six", "99")
    build = ["toy", "--source", "bottleneck", "--find-links", "links"]
    run(*build, requires=["six>=99,<100"])
    run(*build, "--colour", "blue", requires=["six>=99,<100"])
    micromamba("install", conda, "six")
    assert not (conda.site / "six.py").exists()


def test_rollback_restores_condas_copy(conda, run):
    before = conda.snapshot()
    run("toy", "--source", "bottleneck")
    run("rollback")
    assert conda.snapshot() == before


def test_uninstall_frees_the_name_after_pip_removed_the_build(conda, run):
    run("toy", "--source", "bottleneck")
    conda.pip("uninstall", "-y", "bottleneck")
    run("uninstall", "toy")
    assert "bottleneck" not in conda_listing(conda)
    assert not (conda.root / "conda-meta/pinned").exists()
