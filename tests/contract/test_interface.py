"""A program that was written against the release keeps working."""

import json
import re

import pytest

from gpubuild import api
from support import CHECKOUT
from support.commands import gpubuild, sh
from support.contract import run_situation
from support.released import RELEASES, recorded, shape

INTERFACES = {release: recorded(release, "interface") for release in RELEASES}


def promised(key):
    """Return the names that any release listed under that key."""
    return {name for interface in INTERFACES.values() for name in interface.get(key, ())}


@pytest.mark.parametrize("command", sorted(promised("flags")))
def test_each_command_has_its_flags(command):
    text = gpubuild(*command.split(), "--help").stdout.partition("Options:")[2]
    flags = re.findall(r"(?:^  |, | / )(--?[A-Za-z][\w-]*)", text, re.MULTILINE)
    for interface in INTERFACES.values():
        assert set(interface["flags"].get(command, ())) - set(flags) == set()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("release", "name"),
    [(release, name) for release in RELEASES for name in INTERFACES[release]["situations"]],
)
def test_each_situation_has_its_exit_code_errors_and_keys(release, name, tmp_path):
    released, result = INTERFACES[release]["situations"][name], run_situation(release, name, tmp_path)
    errors = [each["code"] for each in result.json["findings"] if each["severity"] == "error"]
    assert (result.status, errors) == (released["exit"], released["errors"]), result
    # A missing dependency is now refused only with --no-install, and before a version has been chosen.
    changed = {".version: str"} if name == "missing dependency" else set()
    assert set(released["keys"]) - shape(result.json) <= changed


@pytest.mark.slow
@pytest.mark.parametrize("release", RELEASES)
def test_a_real_build_reports_and_stores_every_key(release, first_build, without_driver):
    environment = first_build.environment
    now = {
        "build": first_build.result.json,
        "status": gpubuild("status", "--python", environment, "--json").json,
        "journal": json.loads(min(environment.root.glob("share/gpubuild/journal/*/plan.json")).read_text()),
    }
    for name, keys in INTERFACES[release]["real build"].items():
        # Format 2 of the journal has the action in the heading. test_stored_files.py covers format 1.
        expected = {key.replace(".plan.action", ".plan.heading.action") for key in keys}
        assert expected - shape(now[name]) == set(), name
    for name, pattern in (("gpubuild", "pycuda-*/gpubuild.json"), ("_toolkit", "pycuda/_toolkit.json")):
        stored = json.loads(next(environment.site.glob(pattern)).read_text())
        assert shape(recorded(release, name)) <= shape(stored)


def test_every_released_finding_code_is_still_in_the_catalogue():
    listed = re.findall(r"(?m)^\| `([a-z-]+)` \|", (CHECKOUT / "docs/findings.md").read_text())
    assert promised("finding codes") - set(listed) == set()


def test_the_makefile_has_its_targets():
    listed = re.findall(r"^ *([a-z-]+) ", sh("make", "help", cwd=CHECKOUT), re.MULTILINE)
    assert promised("make targets") - set(listed) == set()


def test_the_api_has_its_names():
    assert promised("api") - set(api.__all__) == set()
