"""For generated kernels, NVRTC gives the same strides, offsets and values as nvcc, or a CompileError.

Set GPUBUILD_TEST_SEED to try other kernels.
"""

import os

import pytest

from support.environments import write_tree
from support.generated_kernels import generate, generate_options, stored_values

pytestmark = pytest.mark.slow

SEED = int(os.environ.get("GPUBUILD_TEST_SEED", "1"))
VERSIONS = [
    "12.4",
    "13.0",
    *(pytest.param(version, marks=pytest.mark.extended) for version in ("11.8", "12.9")),
]
_FROM_NVCC = {}


def values_from_nvcc(compiler, cases, folder):
    """Compile in one run the cases that share their options, and remember the values for the next NVRTC."""
    for options in dict.fromkeys(tuple(case.options) for case in cases):
        batch = [case for case in cases if tuple(case.options) == options]
        source = "".join(case.source for case in batch)
        if (source, options) not in _FROM_NVCC:
            result = compiler(source, "nvcc", options=options, include_dirs=[folder], target="ptx")
            assert not result.error, [line for line in result.error["stderr"].splitlines() if "error" in line]
            _FROM_NVCC[source, options] = [stored_values(result.binary, case) for case in batch]
        yield from zip(batch, _FROM_NVCC[source, options], strict=True)


def compare(compiler, nvrtc, cases, folder):
    """Return a description of each difference, and how many values were compared."""
    write_tree(folder, {f"{case.name}.h": case.header for case in cases if case.in_header})
    differences, compared = [], 0
    for case, expected in values_from_nvcc(compiler, cases, folder):
        result = nvrtc(case.source, options=case.options, include_dirs=[folder], target="ptx")
        if result.error:
            assert result.error["type"] == "CompileError"
            problem = None if case.may_be_refused else result.error["text"]
        else:
            assert result.by == "nvrtc"
            pairs = zip(case.values, expected, stored_values(result.binary, case), strict=True)
            known = [(value, a, b) for value, a, b in pairs if a is not None and b is not None]
            compared += len(known)
            problem = "; ".join(f"{value} is {b}, and {a} with nvcc" for value, a, b in known if a != b)
        if problem:
            differences.append(f"{' '.join(case.options)}\n{case.header}=> {problem}")
    return differences, compared


@pytest.mark.parametrize("count", [60, pytest.param(500, marks=pytest.mark.extended)])
@pytest.mark.parametrize("version", VERSIONS)
def test_layouts_and_macros(compiler, new_compiler, with_nvrtc, tmp_path, version, count):
    cases = generate(SEED, count)
    differences, compared = compare(compiler, new_compiler(with_nvrtc(version)), cases, tmp_path)
    print(f"{len(cases)} kernels, {compared} values compared")
    assert not differences, "\n\n".join(differences)
    assert compared > 0.6 * sum(len(case.values) for case in cases)


@pytest.mark.parametrize("count", [8, pytest.param(60, marks=pytest.mark.extended)])
@pytest.mark.parametrize("version", VERSIONS)
def test_options(compiler, new_compiler, with_nvrtc, tmp_path, version, count):
    cases = generate_options(SEED, count)
    differences, compared = compare(compiler, new_compiler(with_nvrtc(version)), cases, tmp_path)
    assert not differences, "\n\n".join(differences)
    assert compared == sum(len(case.values) for case in cases)
