from pathlib import Path

import pytest

from gpubuild.core.errors import GpubuildError
from gpubuild.core.request import Request
from gpubuild.inspect.copies import Copy
from gpubuild.inspect.distributions import Distribution
from gpubuild.recipes.libgpuarray import versions
from support import facts
from support.environments import write_tree


def plan(installed=None, version=None, options=None, **described):
    distributions = {
        name: Distribution(name, each, Path("/nowhere")) for name, each in (installed or {}).items()
    }
    request = Request("libgpuarray", {"prebuilt": True} | (options or {}), version=version)
    return facts.plan(request, facts.machine(distributions=distributions, **described))


def egg(version):
    return (Copy("egg zip", "environment", Path(f"pygpu-{version}.egg"), version, wins=True),)


@pytest.mark.parametrize(
    ("situation", "code", "fix"),
    [
        (
            {"python": "3.8", "version": "0.7.5", "installed": {"numpy": "2.0.0"}},
            "numpy-mismatch",
            "--create",
        ),
        ({"python": "3.15"}, "python-unsupported", "--create"),
        ({"version": "0.7.5"}, "python-unsupported", "--version 0.7.6"),
        ({"copies": egg("0.7.5"), "options": {"match_pygpu": True}}, "python-unsupported", "--version 0.7.6"),
        ({"copies": egg("0.6.9"), "options": {"match_pygpu": True}}, "unknown-version", "--version 0.7.6"),
        (
            {"installed": {"theano": "0.9.0"}, "options": {"match_pygpu": True}},
            "unknown-version",
            "theano==1.0.5",
        ),
        ({"version": "0.7.6", "options": {"match_pygpu": True}}, "bad-usage", "leave one"),
        ({"options": {"define": {"A": "1"}}}, "bad-usage", "leave one"),
        ({"options": {"define": {"A B": ""}}}, "bad-setting", "NAME=VALUE"),
        ({"options": {"define": {"CMAKE_INSTALL_PREFIX": "/usr"}}}, "bad-setting", "--python"),
    ],
)
def test_what_cannot_work_is_refused_with_what_would(situation, code, fix):
    with pytest.raises(GpubuildError) as refusal:
        plan(**situation)
    assert refusal.value.finding.code == code and fix in refusal.value.finding.remedy


@pytest.mark.parametrize(
    ("situation", "toolkit"),
    [
        ({"driver": "12.4", "gpu": 86, "toolkits": ["12.6"]}, "12.4"),
        ({"driver": "13.0", "gpu": 61, "toolkits": ["13.0"]}, "12.9"),
        ({"driver": "13.0", "gpu": 120, "toolkits": ["12.6"]}, "13.0"),
        ({"driver": "12.4", "gcc": (16,), "opencl": True}, "12.4"),
        ({}, "12.0"),
        ({"opencl": True}, "None"),
    ],
)
def test_nvrtc_is_no_newer_than_the_driver_and_knows_the_gpu(situation, toolkit):
    choice = plan(**situation).toolkit
    assert str(choice.installed.version if choice.installed else choice.orders[0].version) == toolkit


@pytest.mark.parametrize(
    ("files", "release"),
    [
        ({"_version.py": ' "version": "0.7.6+5.g8786e0f"'}, "0.7.6"),
        ({"_version.py": 'git_refnames = " (HEAD, tag: v0.7.5)"\nreturn {"version": "0+unknown"}'}, "0.7.5"),
        ({"version.py": 'major = 0\nfullversion = "0.6.9"'}, "0.6.9"),
        ({"_version.py": ' "version": "0+unknown"'}, None),
    ],
)
def test_the_release_is_read_without_importing(tmp_path, files, release):
    assert versions.release_of_package(write_tree(tmp_path, files)) == release
