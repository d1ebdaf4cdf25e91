import re
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from gpubuild import api
from gpubuild.core.redact import redact
from gpubuild.runtime import process
from gpubuild.runtime.tasks import Tasks
from support import CHECKOUT
from support.commands import gpubuild, sh, wait_for
from support.environments import make_venv
from support.stand_ins import stand_in_toolkit
from support.toy import plug_in, project


class Recorder(api.Reporter):
    def __init__(self):
        self.heard = []

    def message(self, label, text):
        self.heard.append(text)


@pytest.mark.parametrize(
    "fields",
    [
        {"python": ""},
        {"jobs": 0},
        {"cuda": 12.4},
        {"test": "all"},
        {"force": "no"},
        {"find_links": "a"},
        {"sha256": "ab"},
    ],
    ids=str,
)
def test_a_request_validates_itself(fields):
    with pytest.raises(api.UsageError) as raised:
        api.Request("pycuda", **fields)
    assert raised.value.exit_code == 2 and raised.value.finding.remedy


@pytest.mark.parametrize(
    ("options", "fix"), [({"opengl": True}, "did you mean gl?"), ({"gl": "yes"}, "true or false")]
)
def test_a_recipes_options_are_checked_before_anything_is_done(options, fix):
    with pytest.raises(api.UsageError) as raised:
        api.plan(api.Request("pycuda", options, python="/nowhere"))
    assert fix in raised.value.finding.remedy


def test_a_requests_words_ask_the_command_line_for_the_same(venv, tmp_path, capfd):
    options = {"gl": False, "curand": True, "set": {"CXXFLAGS": ["-DA=b c"]}}
    root = stand_in_toolkit(tmp_path / "cuda", "12.4")
    request = api.Request("pycuda", options, python=venv.root, cuda_root=root, jobs=3, build_isolation=False)
    plan = api.plan(request).plan
    assert capfd.readouterr() == ("", "")
    printed = gpubuild(*request.argv(), "--dry-run", "--json").json["plan"]
    assert (printed["settings"], printed["jobs"]) == (plan.settings, 3) and plan.settings["set"] == options[
        "set"
    ]


@pytest.mark.slow
def test_two_threads_build_into_two_environments_and_hear_only_their_own(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(plug_in(tmp_path / "site"))
    source = project(tmp_path, "toy")

    def build(colour):
        venv, reporter = make_venv(tmp_path / f"venv-{colour}"), Recorder()
        result = api.install(
            api.Request("toy", {"colour": colour}, python=venv.root, source=source), reporter=reporter
        )
        return (
            venv.run("import toy; print(toy.COLOUR)"),
            result.changed,
            set(re.findall(r"venv-(\w+)", str(reporter.heard))),
        )

    with ThreadPoolExecutor() as pool:
        assert list(pool.map(build, ["blue", "green"])) == [
            ("blue", True, {"blue"}),
            ("green", True, {"green"}),
        ]


def test_a_failure_in_one_thread_kills_no_process_of_another(tmp_path):
    begun, go = threading.Event(), tmp_path / "go"
    waiting = ["sh", "-c", f"echo begun; until [ -e {go} ]; do sleep 0.01; done"]
    with Tasks() as bystander:
        other = bystander.start(
            lambda: process.run(waiting, timeout=60, log=lambda line: line == "begun" and begun.set())
        )
        wait_for(begun.is_set)
        with pytest.raises(ZeroDivisionError), Tasks() as failing:
            failing.start(lambda: process.run(["sleep", "60"], timeout=60))
            failing.start(lambda: 1 / 0)
        go.touch()
    assert other.result().ok


def test_a_password_is_masked_in_the_error_and_forgotten_afterwards(venv):
    source = "https://me:s3cr3t-pass@example.test/x.tar.gz"
    with pytest.raises(api.GpubuildError) as raised:
        api.plan(api.Request("pycuda", source=source, python=venv.root, offline=True))
    assert "s3cr3t" not in repr(raised.value.finding) and redact("s3cr3t-pass") == "s3cr3t-pass"


@pytest.mark.slow
def test_the_manuals_examples(first_build, add_dependencies, tmp_path):
    add_dependencies(make_venv(tmp_path / ".venv"))
    examples = re.findall(r"```python\n(.*?)```", (CHECKOUT / "docs/api.md").read_text(), re.DOTALL)
    first, second, third = (
        sh(sys.executable, "-c", each, cwd=tmp_path, env={"CUDA_HOME": first_build.toolkit})
        for each in examples
    )
    assert "PyCUDA 2026.1 with GL is new" in first and "pycuda 2026.1" in first
    assert second.startswith("3 not-installed-in-this-env gpubuild pycuda --python .venv\nCUDA's headers")
    assert "package PyCUDA 2026.1 with GL" in third
