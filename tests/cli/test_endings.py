"""However a command ends, there is no traceback, and the JUnit file agrees with the exit code."""

import signal
import sys
import time
import xml.etree.ElementTree as ElementTree

import pytest

from support.commands import attempt, finish, gpubuild, start, wait_for
from support.environments import write_tree


def failures_in(junit):
    return [
        case.get("name")
        for case in ElementTree.parse(junit).iter("testcase")
        if case.find("failure") is not None
    ]


@pytest.mark.parametrize(
    ("words", "status", "failure"),
    [
        (["pycuda", "--cuda-root", "/nowhere"], 3, "cuda-headers-missing"),
        (["pycuda", "--no-such-option"], 2, "bad-usage"),
        (["sync"], 2, "bad-configuration"),
        (["test"], 3, "not-installed-in-this-env"),
    ],
)
def test_a_refusal_replaces_an_earlier_junit_file(venv, tmp_path, words, status, failure):
    junit = write_tree(tmp_path, {"junit.xml": "<testsuites/>"}) / "junit.xml"
    gpubuild(*words, "--python", venv, "--junit", junit, expect=status)
    assert failures_in(junit) == [failure]


@pytest.mark.parametrize("module", ["pycuda", "pygpu", "skcuda"])
def test_a_package_that_does_not_import_fails_its_tests_with_no_gpu(venv, tmp_path, module, without_driver):
    write_tree(venv.site, {f"{module}/__init__.py": "import absent"})
    options = ["--python", venv, "--junit", tmp_path / "junit.xml", "--json"]
    report = gpubuild("test", *options, env={"DEVICE": "cuda9"}, expect=5).json
    assert (report["ok"], report["tests"]["status"]) == (False, "failed")
    assert "load" in failures_in(tmp_path / "junit.xml")


@pytest.mark.parametrize("closed", [">&-", "2>&-", "<&- >&- 2>&-"])
def test_closed_streams(venv, closed):
    ended = attempt(
        "sh", "-c", f'"$@" {closed}', "sh", sys.executable, "-m", "gpubuild", "status", "--python", venv
    )
    assert (ended.status, ended.stderr) == (0, "")


def test_ctrl_c_while_it_is_still_importing(tmp_path):
    """A stand-in for click holds the start open."""
    write_tree(tmp_path, {"click.py": "import time; open('begun', 'w').close(); time.sleep(60)"})
    child = start("status", env={"PYTHONPATH": tmp_path}, cwd=tmp_path)
    wait_for((tmp_path / "begun").exists)
    child.send_signal(signal.SIGINT)
    finish(child, expect=130)


@pytest.mark.slow
def test_ctrl_c_held_down(venv, tmp_path):
    hang = f"import time; open({str(tmp_path / 'begun')!r}, 'w').close(); time.sleep(60)"
    write_tree(venv.site, {"pycuda/__init__.py": hang})
    child = start("doctor", "--python", venv, "--json")
    wait_for((tmp_path / "begun").exists)
    for _ in range(20000):
        child.send_signal(signal.SIGINT)
        time.sleep(0.0002)
        if child.poll() is not None:
            break
    assert finish(child, expect=130).codes == ["interrupted"]
