"""With NVRTC as the only compiler, each known difference from nvcc is corrected, or gets a clear error."""

import pytest

from support.environments import write_tree

pytestmark = pytest.mark.slow

STRIDE = 'extern "C" __global__ void second(P *p) { p[1].x = 1; }\n'
VALUE = 'extern "C" __global__ void fill(long long *out) { *out = VALUE; }\n'
ALIGNED = "#define ALIGN(n) __align__(n)\ntypedef struct { float x, y, z; } ALIGN(16) P;\n"


@pytest.fixture
def nvrtc(compiler):
    return lambda source, **arguments: compiler(source, "nvrtc", target="ptx", **arguments)


@pytest.mark.parametrize("mode", ["auto", "nvrtc"])
def test_an_attribute_after_the_brace_sets_the_stride(compiler, mode):
    assert b"+16]" in compiler(ALIGNED + STRIDE, mode, target="ptx").binary


@pytest.mark.parametrize(
    "start",
    [
        '#include "outer/a.h"',
        '#include "{folder}/outer/a.h"',
        '#define NAME "outer/a.h"\n#include NAME',
        "#include <linked/a.h>",
    ],
)
def test_so_does_one_in_a_header(nvrtc, tmp_path, start):
    folder = tmp_path / "it's, é"
    write_tree(folder, {"outer/a.h": '\ufeff#pragma once\r\n#include "b.h"\r\n', "outer/b.h": ALIGNED})
    (folder / "linked").symlink_to("outer")
    assert b"+16]" in nvrtc(f"{start.format(folder=folder)}\n{STRIDE}", include_dirs=[folder]).binary


def test_an_error_in_a_corrected_header_names_the_callers_file_and_line(nvrtc, tmp_path):
    write_tree(tmp_path, {"a.h": ALIGNED + "wrong\n"})
    assert f"{tmp_path}/a.h(3)" in nvrtc('#include "a.h"\n;', include_dirs=[tmp_path]).error["stderr"]


CORRECTED = {
    "byte order": "#if __BYTE_ORDER__ != __ORDER_BIG_ENDIAN__\n#define VALUE 4242\n#endif",
    "comment": "enum { VALUE = 4242 // joins \\ \n + 1\n};",
    "branch that is not reached": "#if defined(__CUDACC__) || defined(__GNUC__)\n#define VALUE 4242\n#endif",
    "the caller's own macro": "#define PATH_MAX 4242\n#if PATH_MAX > 1\n#define VALUE PATH_MAX\n#endif",
    "function with no qualifier": "int twice(int x) { return 2 * x; }\n#define VALUE 4242",
    "types beside libcu++": (
        "#include <stdint.h>\n#include <cuda/std/type_traits>\n#include <cuda/std/cstdint>\n"
        "#define VALUE (4233 + sizeof(std::int_fast16_t) + cuda::std::is_same<int64_t, long>::value)"
    ),
    "a function's name in a pasted name": (
        "#define JOIN(a, b) a##b\n#define NAME(f) JOIN(f, _each)\n__device__ int NAME(pow);\n"
        "#define VALUE (4234 + sizeof(pow(1.f, 2)) + pow_each * 0)"
    ),
}


@pytest.mark.parametrize("case", CORRECTED)
def test_the_value_is_nvccs(compiler, nvrtc, case):
    source = f"{CORRECTED[case]}\n{VALUE}"
    assert b" 4242;" in compiler(source, "nvcc", target="ptx").binary
    result = nvrtc(source)
    assert b" 4242;" in result.binary, result.error


REFUSED = {
    "#ifdef __GNUC__\n#endif": "kernel.cu(1): the kernel tests __GNUC__",
    "#define NEW (__GLIBC__ > 1)\n#if NEW\n#endif": "kernel.cu(2): the kernel tests __GLIBC__",
    "#if __has_include(<vector>)\n#endif": "tests <vector>",
    "#define H(x) <x.h>\n#include H(stdio)": "a header whose name is computed",
    "struct P { float x; }\n#if 1\n__align__(16)\n#endif\n;": "kernel.cu(3): NVRTC would not apply",
    "struct __align__(4) P { double d; int x; };": "kernel.cu(1): this alignment is less",
    "struct [[gnu::packed]] P { char c; int x; };": "ignores the attribute gnu::packed",
}


@pytest.mark.parametrize("source", REFUSED)
def test_what_cannot_be_corrected_is_refused_with_its_place_and_its_reason(nvrtc, source):
    error = nvrtc(source, options=["-w"]).error
    assert error["type"] == "CompileError"
    assert REFUSED[source] in error["text"]


@pytest.mark.parametrize(("option", "value"), [("-D__GNUC__", b" 1111;"), ("-U__GNUC__", b" 2222;")])
def test_the_option_that_the_refusal_names_chooses_the_branch(nvrtc, option, value):
    source = "#ifdef __GNUC__\n#define VALUE 1111\n#else\n#define VALUE 2222\n#endif\n" + VALUE
    assert option in nvrtc(source).error["text"]
    assert value in nvrtc(source, options=[option]).binary


def test_every_macro_of_nvccs_is_defined_or_refused(run_program):
    *unnoticed, count = run_program("unnoticed_macros.py").splitlines()
    assert unnoticed == []
    assert int(count.split()[1]) > 800


@pytest.mark.parametrize(
    "header",
    [
        *("cuda/std/cmath", "cuda/std/complex", "cooperative_groups.h"),
        pytest.param("cub/block/block_reduce.cuh", marks=pytest.mark.extended),
    ],
)
def test_the_toolkits_own_headers_compile(nvrtc, header):
    assert nvrtc(f"#include <{header}>\n{ALIGNED}{STRIDE}").by == "nvrtc"


@pytest.mark.parametrize("version", ["11.8", "12.4"])
def test_the_programs_default_encoding_stays(with_nvrtc, run_program, tmp_path, version):
    variables = with_nvrtc(version) | {"LC_ALL": "C.UTF-8", "PYTHONUTF8": "0"}
    run_program("write_after_compiling.py", tmp_path / "unit.txt", env=variables)
    assert (tmp_path / "unit.txt").read_text("utf-8") == "µs"


def test_an_old_gpu_draws_no_warning(new_compiler, with_nvrtc):
    result = new_compiler(with_nvrtc("12.9"))(ALIGNED + STRIDE, arch="sm_61")
    assert (result.by, result.warnings) == ("nvrtc", [])
