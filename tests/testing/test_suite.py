"""The suite runner, with the real pytest, xdist and timeout plugin, on small suites of our own."""

import os
import sys
import threading
import xml.etree.ElementTree as ElementTree
from pathlib import Path
from types import SimpleNamespace

import pytest

from gpubuild.cli.junit import write_junit
from gpubuild.core.outcome import Case, Outcome
from gpubuild.core.results import Gpu
from gpubuild.platforms.base import GIB, Resources
from gpubuild.runtime.monitor import Monitor
from gpubuild.testing.runner import TestContextImpl
from gpubuild.testing.suite import fit_workers, run_pytest
from support.environments import write_tree

MIXED = """
import os, time, pytest
def test_passes(): pass
def test_fails(): assert 0
def test_crashes(): os.abort()
def test_hangs(): time.sleep(600)
def test_skips(): pytest.skip("why")
@pytest.mark.xfail
def test_is_known(): assert 0
"""


def run(folder, source):
    write_tree(folder, {"test_it.py": source})
    with Monitor().step("suite") as step:
        cases = run_pytest(
            Path(sys.executable), folder, [], layers=[], workers=2, seconds_each=2, env=os.environ, step=step
        )
    return Outcome(tuple(cases))


@pytest.mark.slow
def test_a_crash_or_a_hang_fails_one_test_and_the_rest_still_run(tmp_path):
    assert {case.name: case.result for case in run(tmp_path, MIXED).cases} == {
        "test_passes": "passed",
        "test_fails": "failed",
        "test_crashes": "failed",
        "test_hangs": "failed",
        "test_skips": "skipped",
        "test_is_known": "expected failure",
    }


@pytest.mark.slow
@pytest.mark.parametrize(
    ("source", "status"),
    [("", "failed"), ("import nowhere", "failed"), ("import pytest\ndef test_a(): pytest.skip()", "not-run")],
)
def test_a_run_in_which_nothing_passed_has_not_passed(tmp_path, source, status):
    assert run(tmp_path, source).status == status


def test_junit_is_well_formed_whatever_a_test_printed(tmp_path):
    write_junit(
        tmp_path / "junit.xml", [("demo", Outcome((Case("smoke", "a", "failed", "<&\0\x1b[31m\udcff"),)))]
    )
    assert ElementTree.parse(tmp_path / "junit.xml").find("testsuite").get("failures") == "1"


@pytest.mark.parametrize(
    ("gigabytes", "exclusive", "workers"), [(80, False, 8), (4, False, 2), (1, False, 1), (80, True, 1)]
)
def test_workers_fit_the_gpu(gigabytes, exclusive, workers):
    assert fit_workers(Resources(8, 64 * GIB), Gpu("", 90, gigabytes * GIB, exclusive)) == workers


def test_work_is_done_together_only_where_there_are_workers_for_it():
    def threads(workers):
        return TestContextImpl.together(SimpleNamespace(workers=workers), *[threading.current_thread] * 2)

    assert threads(workers=1) == [threading.current_thread()] * 2
    assert len({threading.current_thread(), *threads(workers=2)}) == 3
