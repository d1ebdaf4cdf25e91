"""The flags and sources that each compiler version is given."""

from pathlib import Path

import pytest

from gpubuild.build.extensions import units_of
from gpubuild.platforms.toolchain import Compiler
from gpubuild.recipe.project import Extension, Project

SCRATCH = Path("/scratch")


@pytest.mark.parametrize(
    ("family", "major", "expected"),
    [
        ("gcc", 7, "-fdebug-prefix-map=/scratch/="),
        ("gcc", 8, "-ffile-prefix-map=/scratch/="),
        ("clang", 9, "-fdebug-prefix-map=/scratch/="),
        ("clang", 10, "-ffile-prefix-map=/scratch/="),
    ],
)
def test_both_backends_hide_paths_with_a_flag_that_the_compiler_knows(family, major, expected):
    compiler = Compiler(Path("/usr/bin/c++"), family, major, "a made-up compiler")
    setuptools_flags = compiler.setuptools_variables(None, [], SCRATCH)["CPPFLAGS"].split()
    assert [flag for flag in compiler.code_flags(SCRATCH) if "prefix-map" in flag] == [expected]
    assert [flag for flag in setuptools_flags if "prefix-map" in flag] == [expected]


@pytest.mark.parametrize(("major", "expected"), [(7, ["./a.cpp", "./b.cpp"]), (8, ["demo-together-0.cpp"])])
def test_sources_are_joined_only_from_gcc_8(tmp_path, major, expected):
    compiler = Compiler(Path("/usr/bin/g++"), "gcc", major, "a made-up compiler")
    extension, project = Extension("demo", ["a.cpp", "b.cpp"]), Project({}, [], [], joined_sources=("cpp",))
    assert units_of(extension, project, compiler, tmp_path, ".") == expected
