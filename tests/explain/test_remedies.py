"""A remedy suits the machine that the log came from. Its commands are parsed as typed, and then planned."""

import re
import shlex
from dataclasses import replace

import pytest

from gpubuild import api, cli
from gpubuild.core.results import Origin
from gpubuild.explain.catalogue import load_catalogue
from gpubuild.explain.matching import Cause
from gpubuild.inspect.distributions import Distribution
from gpubuild.plan.release import python_to_create
from gpubuild.plan.remedies import advised
from gpubuild.plan.wanted import wanted_packages
from gpubuild.registry import Registry
from support import facts
from support.logs import SAMPLES

REGISTRY = Registry()
CATALOGUE = load_catalogue({recipe.name: recipe.folder for recipe in REGISTRY.all()})
COMMAND = re.compile(rf"gpubuild ((?:{'|'.join(REGISTRY.built_in)})\b[^`\n;]*)")


@pytest.fixture
def planned(monkeypatch):
    """Plans each build in a remedy, and returns them. A refusal raises."""
    requests = {}

    def typed(words):
        def install(request, **_):
            requests[words] = request
            return api.BuildResult(package=request.package)

        if words not in requests:
            monkeypatch.setattr(api, "install", install)
            cli.gpubuild.main(shlex.split(words), standalone_mode=False)
        return requests[words]

    def plan(remedy, system="linux", python="3.11", numpy=None, versions=(), **more):
        for request in map(typed, commands := COMMAND.findall(remedy)):
            survey = facts.machine(system=system)
            installed = {"numpy": Distribution("numpy", numpy, survey.machine.target.root)} if numpy else {}
            version, present = python, versions
            if request.create:
                packages = wanted_packages([request], REGISTRY, survey.machine.system)
                version, installed, present = python_to_create(packages, ""), {}, ()
            survey = facts.machine("13.0", system=system, python=version, distributions=installed, **more)
            facts.steps(request, survey, present)
        return commands

    return plan


def test_every_command_for_every_sample_is_one_that_its_machine_takes(planned):
    count = 0
    for sample in SAMPLES:
        python = re.search(r"/python([23]\.[0-9]+)/", sample["log"])
        system = {"windows": "windows", "macos": "darwin"}.get(sample["platform"], "linux")
        result = api.explain(sample["log"])
        for finding in result.findings:
            count += len(planned(finding.remedy, system, python[1] if python else "3.11"))
            if result.origin.system in ("windows", "darwin"):
                assert not re.search("sudo|export |LD_LIBRARY|modprobe", finding.remedy), sample
    assert count > len(SAMPLES) / 2


@pytest.mark.parametrize(
    "machine",
    [
        {"system": "linux", "python": "2.7"},
        {"system": "linux", "python": "3.7"},
        {"system": "linux", "python": "3.10", "numpy": "2.1"},
        {"system": "linux", "python": "3.13", "gpu": 120},
        {"system": "linux", "python": "3.8", "jetson": True, "toolkits": ["11.4"]},
        {"system": "windows", "python": "3.6"},
        {"system": "windows", "python": "3.12"},
        {"system": "darwin", "python": "3.9"},
    ],
    ids=lambda machine: "-".join(map(str, machine.values())),
)
def test_no_rule_prints_a_command_that_would_be_refused(planned, machine):
    origin = Origin(system=machine["system"], python=machine["python"], architecture=machine.get("gpu"))
    origin = replace(origin, versions={"pycuda": "2021.1", "numpy": machine.get("numpy", "1.21")})
    if machine.get("jetson"):
        origin = replace(origin, is_jetson=True, cuda="11.4")
    remedies = set()
    for rule in CATALOGUE.rules:
        for package in [rule.package] if rule.package else REGISTRY.built_in:
            remedies.add(
                advised(
                    Cause(CATALOGUE.kind_for(rule, package), "", package), origin, CATALOGUE, REGISTRY
                ).remedy
            )
    commands = [
        command for remedy in remedies for command in planned(remedy, versions=origin.versions, **machine)
    ]
    assert bool(commands) == (machine["system"] != "darwin") and all(remedies)


@pytest.mark.parametrize(
    ("log", "words"),
    [
        (
            "pycuda\nerror: Microsoft Visual C++ 14.0 is required",
            "gpubuild pycuda --gl\n(this does not need Visual",
        ),
        ("/lib/python2.7/site-packages/pycuda/_driver.so: undefined symbol: cuFoo", "--create pycuda-env"),
        ("pycuda\nk.cu(2): error: texture is not a template", "--cuda 11.8"),
        ("pycuda: nvcc -arch sm_120\nk.cu(2): error: texture is not a template", "texture objects\n("),
        ("/usr/lib/pycuda\n#error -- unsupported GNU version!", "--kernels nvrtc"),
        ("/tmp/pycuda-2021.1/a.cpp: error: 'PyEval_CallFunction' was not declared", "--version 2021.1"),
        (
            "/lib/python3.6/site-packages/theano/a.py\nMixed dnn version",
            "gpubuild theano --create theano-env",
        ),
        (
            "C:\\env\\theano\\a.py\nWrong major API version for gpuarray",
            "conda install -c conda-forge theano=",
        ),
        ("site-packages/lasagne/__init__.py\nNo module named 'pkg_resources'", "setuptools<81"),
        ("/usr/lib/wsl/lib\npycuda: cuGLCtxCreate failed: unknown error", "WSL has no OpenGL interop"),
        ("multiprocessing/process.py\npycuda: cuInit failed: initialization error", '"spawn"'),
        (
            "pycuda._driver.LogicError: explicit_context_dependent failed: invalid device context",
            "context.push()",
        ),
    ],
)
def test_the_remedy_follows_the_log(log, words):
    assert words in api.explain(log).findings[0].remedy


def test_the_remedy_is_never_the_command_that_the_log_shows_was_run():
    error = "pycuda/cuda.hpp: fatal error: cuda.h: No such file or directory"
    assert "gpubuild pycuda --gl" in api.explain(error).findings[0].remedy
    assert "gpubuild pycuda" not in api.explain(f"$ gpubuild pycuda --gl\n{error}").findings[0].remedy


def test_what_the_log_tells_is_reported():
    log = r'File "C:\Python39\lib\site-packages\pycuda-2021.1.egg"; C:\CUDA\v11.2\bin\nvcc -arch sm_86'
    described = "Windows, Python 3.9, CUDA 11.2, a GPU of architecture sm_86 and pycuda 2021.1"
    assert str(api.explain(log).origin) == described
