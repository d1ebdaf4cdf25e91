import ast
from pathlib import Path

import pytest

from gpubuild.core.errors import UsageError
from gpubuild.core.request import Request
from gpubuild.recipes.pycuda import siteconf
from gpubuild.recipes.pycuda.options import PyCudaOptions


def options(previous=None, **given):
    return PyCudaOptions.of(Request("pycuda", given), previous)


def generated(*assignments, root="/opt/cuda"):
    """siteconf.py's values, which must all be literals."""
    values = options(set=dict(each.split("=", 1) for each in assignments)).set
    text = siteconf.render(Path(root), True, True, values)
    return {line.targets[0].id: ast.literal_eval(line.value) for line in ast.parse(text.encode("ascii")).body}


@pytest.mark.parametrize(
    ("assignment", "value"),
    [
        ("CUDA_TRACE=on", True),
        ("CXXFLAGS=-O3 '-DNAME=a b'", ["-O3", "-DNAME=a b"]),
        ("LDFLAGS=-Wl,-z,now", ["-Wl,-z,now"]),
        ("BOOST_INC_DIR=/a b,/é", ["/a b", "/é"]),
        ("BOOST_INC_DIR=['/a,b']", ["/a,b"]),
        (
            "BOOST_COMPILER='); __import__('os').system('x')\nY = (\"",
            "'); __import__('os').system('x')\nY = (\"",
        ),
        ("CUDA_PRETEND_VERSION=12040", "12040"),
    ],
)
def test_a_value_stays_data_and_survives_the_printed_command(assignment, value):
    key = assignment.partition("=")[0]
    assert generated(assignment)[key] == value
    again = Request("pycuda", options(set=dict([assignment.split("=", 1)])).given())
    assert generated(again.argv()[-1])[key] == value


@pytest.mark.parametrize(
    "assignment",
    [
        "CUDA_TRACE=maybe",
        "CXXFLAGS='open",
        "CXXFLAGS=[print(1)]",
        "CXXFLAGS=[1]",
        "LDFLAGS=${HOME}",
        "CUDA_ROOT=/x",
    ],
)
def test_a_bad_value_is_refused_with_a_fix(assignment):
    with pytest.raises(UsageError) as refusal:
        generated(assignment)
    assert refusal.value.finding.code == "bad-setting" and refusal.value.finding.remedy


def test_an_awkward_toolkit_path_stays_data():
    assert generated(root='/it\'s "é", $x')["CUDA_ROOT"] == '/it\'s "é", $x'


def test_gl_stays_off_until_it_is_asked_for_again():
    off = options(gl=False).stored()
    assert (options().gl, options(off).gl, options(off, gl=True).gl) == (True, False, True)
