"""A toy recipe whose smoke check looks for a sign that its suite has started."""

import os

import pytest

from gpubuild.platforms import host
from gpubuild.testing.suite import fit_workers, room_for_workers
from support.commands import gpubuild
from support.environments import write_tree
from support.toy import plug_in, project

pytestmark = pytest.mark.slow

RECIPE = """
import os, time
from gpubuild.recipe import Answers, Device, Recipe, Release, run_program

class Toy(Recipe):
    name, modules, suite = "toy", ("toy",), "test"
    releases = (Release("1", "0" * 64),)
    build_requires = ()

    def test(self, ctx):
        def smoke():
            deadline = time.monotonic() + float(os.environ["PATIENCE"])
            while not os.path.exists(os.environ["SIGN"]) and time.monotonic() < deadline:
                time.sleep(0.05)
            order = "beside" if os.path.exists(os.environ["SIGN"]) else "first"
            answer = {"check": "order", "status": os.environ["STATUS"], "detail": order}
            ctx.add_smoke(Answers((answer,), run_program(["true"], timeout=10)))

        ctx.device = Device("a stand-in")
        ctx.pytest(smoke=smoke)
"""
SUITE = """
import os, time
def test_it():
    os.symlink(f"/proc/{os.getpid()}/cwd", os.environ["SIGN"] + ".worker")
    open(os.environ["SIGN"], "w").close()
    time.sleep(0 if os.environ["STATUS"] == "passed" else 200)
"""


@pytest.mark.parametrize(
    ("depth", "status", "order", "passed"),
    [("suite", "passed", "beside", 2), ("suite", "failed", "beside", 0), ("full", "passed", "first", 2)],
)
def test_the_suite_starts_early_and_counts_only_if_the_smoke_checks_pass(
    venv, tmp_path, depth, status, order, passed
):
    if room_for_workers(host.resources(), None) <= 2 * fit_workers(host.resources(), None):
        pytest.skip("needs free memory for twice the workers")
    source = write_tree(project(tmp_path, "toy"), {"test/test_toy.py": SUITE})
    variables = {
        "PYTHONPATH": plug_in(tmp_path / "site", RECIPE, toy="Toy"),
        "SIGN": tmp_path / "started",
        "PATIENCE": "120" if order == "beside" else "3",
        "STATUS": status,
    }
    options = ["--source", source, "--python", venv, "--test", depth, "--json"]
    tests = gpubuild("toy", *options, env=variables, expect=0 if passed else 5).json["tests"]
    assert tests["smoke"]["order"]["detail"] == order
    assert (tests["passed"], tests["failed"]) == (passed, 0 if passed else 1)
    with pytest.raises(FileNotFoundError):
        os.readlink(os.readlink(tmp_path / "started.worker"))
