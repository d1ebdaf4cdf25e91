"""The flags that each compiler version is given."""

from pathlib import Path

import pytest

from gpubuild.platforms.toolchain import Compiler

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
