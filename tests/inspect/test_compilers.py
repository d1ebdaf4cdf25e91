import sys
from dataclasses import replace

import pytest

from gpubuild.core.cuda import CudaVersion
from gpubuild.inspect.compilers import inspect_compilers
from gpubuild.inspect.target import find_target
from gpubuild.plan.compiler import host_compiler_for
from support.facts import machine


@pytest.fixture
def facts(tmp_path, monkeypatch):
    """Scripts stand in for GCC 14, the default, and for 11 and 12. Each notes that it was run."""
    target = find_target(sys.executable)
    for name, major in (("g++", 14), ("g++-11", 11), ("g++-12", 12)):
        script = tmp_path / name
        script.write_text(f'#!/bin/sh\necho >>"$0.runs"\necho "#define __GNUC__ {major}"\n')
        script.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CXX", raising=False)
    return replace(machine().machine, compilers=inspect_compilers(target))


def test_no_other_compiler_is_run_while_the_default_suits(facts, tmp_path):
    assert host_compiler_for(CudaVersion.parse("13.0"), facts).path == tmp_path / "g++"
    assert [path.name for path in tmp_path.glob("*.runs")] == ["g++.runs"]


def test_the_newest_that_nvcc_accepts_takes_its_place_and_is_asked_once(facts, tmp_path):
    assert host_compiler_for(CudaVersion.parse("12.0"), facts).path == tmp_path / "g++-12"
    runs = (tmp_path / "g++-11.runs").read_text()
    assert host_compiler_for(CudaVersion.parse("11.8"), facts).path == tmp_path / "g++-11"
    assert (tmp_path / "g++-11.runs").read_text() == runs
