"""The Python that --create chooses for a project, from a described index."""

import pytest
from packaging.tags import parse_tag, platform_tags
from packaging.version import Version

from gpubuild.core.errors import GpubuildError
from gpubuild.core.request import Request
from gpubuild.plan.wanted import wanted_packages
from gpubuild.plan.wheel_offers import Offer, python_for_project
from gpubuild.platforms import host
from gpubuild.project.files import read_files
from gpubuild.registry import Registry
from support.environments import write_tree

PLATFORM = next(iter(platform_tags()))


def offers(releases):
    """Each release has a source archive, and wheels for these minor versions of Python 3."""
    tags = {
        version: [f"cp3{n}-cp3{n}{'m' * (n < 8)}-{PLATFORM}" for n in minors]
        for version, minors in releases.items()
    }
    wheels = [Offer(Version(version), parse_tag(tag), "") for version in tags for tag in tags[version]]
    return [*wheels, *(Offer(Version(version), frozenset(), "") for version in releases)]


INDEX = {
    "numpy": offers(
        {
            "1.13.3": [6],
            "1.14.5": [6, 7],
            "1.18.1": [6, 7, 8],
            "1.26.4": [9, 10, 11, 12],
            "2.4": [11, 12, 13, 14],
        }
    ),
    "h5py": offers({"2.7.0": [6], "2.10.0": [6, 7, 8]}),
    "lasagne": offers({"0.1": []}),
}


@pytest.fixture
def choose(tmp_path):
    def run(text, name="r.txt", package="pycuda", python=None):
        request = Request(package, create="env", python_version=python)
        packages = wanted_packages([request], Registry(), host.system())
        return python_for_project(packages, read_files([write_tree(tmp_path, {name: text}) / name]), INDEX)

    return run


@pytest.mark.parametrize(
    ("text", "name", "python"),
    [
        ("numpy", "r.txt", "3.14"),
        ("numpy==1.18.1", "r.txt", "3.8"),
        ("numpy==1.14.5", "r.txt", "3.7"),
        ("h5py<3", "r.txt", "3.8"),
        ("lasagne==0.1\nh5py==2.7.0", "r.txt", "3.14"),
        ('[project]\nrequires-python = "<3.10"', "pyproject.toml", "3.9"),
        ("dependencies: [python=3.8.2]", "environment.yml", "3.8"),
    ],
)
def test_it_is_the_newest_that_is_allowed_and_has_wheels(choose, text, name, python):
    assert choose(text, name) == python


def test_the_package_limits_it_too(choose):
    assert choose("numpy", package="theano") == "3.11"


def test_every_line_that_must_change_is_named_at_once(choose):
    with pytest.raises(GpubuildError) as refusal:
        choose("dependencies:\n- python=3.6\n- numpy=1.13.3\n- h5py=2.7.0", "environment.yml")
    assert [line.partition(".yml:")[2] for line in refusal.value.finding.evidence.splitlines()] == [
        "2: python=3.6 does not allow Python 3.7; change it to allow 3.7",
        "3: numpy=1.13.3 has no wheel for Python 3.7; change it to numpy==1.14.5",
        "4: h5py=2.7.0 has no wheel for Python 3.7; change it to h5py==2.10.0",
    ]


def test_python_version_overrides_the_projects_python(choose):
    assert choose("dependencies: [python=3.6]", "environment.yml", python="3.9") == "3.9"
