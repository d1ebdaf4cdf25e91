"""Who compiles a kernel in each mode, and what a caller sees when nobody can."""

import re
import shutil
from pathlib import Path

import pytest

from support.environments import write_tree
from support.stand_ins import stand_in_driver

pytestmark = pytest.mark.slow

KERNEL = 'extern "C" __global__ void fill(int *out) { *out = 7; }\n'
WRONG = "\n" + KERNEL.replace("7", "seven")


@pytest.mark.parametrize(("mode", "by"), [("auto", "nvrtc"), ("nvrtc", "nvrtc"), ("nvcc", "nvcc")])
def test_the_mode_chooses_the_compiler(compiler, mode, by):
    result = compiler(KERNEL, mode)
    assert result.by == by and result.binary.startswith(b"\x7fELF") and result.warnings == []
    assert bool(result.processes) == (by == "nvcc")


def test_an_unknown_mode_is_refused(compiler):
    assert "auto, nvrtc or nvcc, not 'fast'" in compiler(KERNEL, "fast").error["text"]


def test_all_kinds_of_pycudas_own_kernels_go_through_nvrtc(run_program):
    steps = run_program("own_kernels.py", env={"GPUBUILD_KERNELS": "auto"}).splitlines()
    assert len(steps) >= 12 and all(step.startswith("nvrtc:") for step in steps), steps


@pytest.mark.parametrize(
    "arguments",
    [
        {"options": ["-O3", "--use_fast_math", "-lineinfo", "-std=c++14", "--maxrregcount", "32", "-m64"]},
        {"options": ["-Dreal=float", "-D", "SIZE=2", "--define-macro=N", "--fmad=false", "-Xptxas", "-O2"]},
        {"options": ["-rdc=true", "-lcudadevrt"], "target": "ptx"},
        {"arch": "compute_80", "code": "sm_80"},
        {"no_extern_c": False},
    ],
    ids=str,
)
def test_nvrtc_takes_the_usual_options(compiler, arguments):
    result = compiler("#include <stdint.h>\n#include <cmath>\n" + KERNEL, "auto", **arguments)
    assert result.by == "nvrtc" and b"fill" in result.binary and result.warnings == []


def test_ptx_is_text_for_the_architecture(compiler):
    ptx = compiler(KERNEL, "nvrtc", target="ptx").binary
    assert b".target sm_80" in ptx and b"\0" not in ptx


NEEDING_NVCC = {
    "host header": {"source": "#include <vector>\n" + KERNEL},
    "host function": {"source": "__host__ int main() { return 0; }\n" + KERNEL},
    "option": {"source": KERNEL, "options": ["-Xcompiler", "-Wall"]},
    "fatbin": {"source": KERNEL, "target": "fatbin"},
    "two architectures": {"source": KERNEL, "arch": "compute_80", "code": "sm_86"},
}


@pytest.mark.parametrize("case", NEEDING_NVCC)
def test_what_nvrtc_cannot_compile_goes_to_nvcc_or_names_it(compiler, case):
    assert compiler(mode="auto", cache_dir=False, **NEEDING_NVCC[case]).by == "nvcc"
    refused = compiler(mode="nvrtc", **NEEDING_NVCC[case])
    assert refused.error["type"] == "CompileError" and "--kernels nvcc" in refused.error["text"]
    assert refused.processes == []


TREATED_DIFFERENTLY = {
    "host's macro": {"source": "#ifdef __GNUC__\n#endif\n" + KERNEL},
    "host's macro, by another name": {"source": "#define NEW (__GLIBC__ > 1)\n#if NEW\n#endif\n" + KERNEL},
    "C library's macro": {"source": "#ifndef PATH_MAX\n#endif\n" + KERNEL},
    "question about a header": {"source": "#if __has_include(<unistd.h>)\n#endif\n" + KERNEL},
    "unknown pragma": {"source": "#pragma GCC push_options\n" + KERNEL},
    "function with no qualifier": {"source": "int twice(int x) { return 2 * x; }\n" + KERNEL},
    "libcu++ and int64_t": {"source": "#include <cuda/std/cstdint>\n__device__ int64_t n;\n" + KERNEL},
    "flags in a variable": {"source": KERNEL, "env": {"NVCC_APPEND_FLAGS": "-DA=1"}},
    "relative folder": {"source": KERNEL, "include_dirs": ["."]},
}


@pytest.mark.parametrize("case", TREATED_DIFFERENTLY)
def test_what_nvrtc_might_treat_differently_goes_to_nvcc_if_it_may(compiler, case):
    assert compiler(mode="auto", cache_dir=False, **TREATED_DIFFERENTLY[case]).by == "nvcc"
    assert compiler(mode="nvrtc", **TREATED_DIFFERENTLY[case]).by == "nvrtc"


def test_every_macro_that_only_nvcc_defines_is_known(run_program):
    assert int(run_program("unnoticed_macros.py")) > 30


def test_guards_and_macros_that_both_compilers_have_stay_with_nvrtc(compiler, tmp_path):
    question = "#if __CUDA_ARCH__ >= 800 && defined(M_PI) && SIZE\n#endif\n"
    header = f"#ifndef _OWN_H_\n#define _OWN_H_\n{question}#endif\n"
    write_tree(tmp_path, {"own.h": header})
    assert compiler('#include "own.h"\n' + KERNEL, "auto", include_dirs=[tmp_path]).by == "nvrtc"


@pytest.mark.parametrize("mode", ["auto", "nvrtc"])
def test_a_kernel_named_after_a_function_keeps_its_name(compiler, mode):
    source = "#define JOIN(a, b) a##b\n#define NAME(f) JOIN(f, _each)\n" + KERNEL.replace("fill", "NAME(sin)")
    assert b"\0sin_each\0" in compiler(source, mode, cache_dir=False).binary


@pytest.mark.parametrize(("mode", "kept"), [("auto", "kernel.ptx"), ("nvrtc", "kernel.cubin")])
def test_keep_leaves_the_compilers_files(compiler, mode, kept):
    folder = Path(compiler(KERNEL, mode, keep=True).printed.removeprefix("*** compiler output in ").strip())
    names = [path.name for path in folder.iterdir()]
    shutil.rmtree(folder)
    assert kept in names and "kernel.cu" in names


def test_a_callers_own_nvcc_is_run(compiler, tmp_path):
    own = write_tree(tmp_path, {"nvcc": "#!/bin/sh\necho 'my own' >&2\nexit 1\n"}) / "nvcc"
    own.chmod(0o755)
    assert compiler(KERNEL, "auto", nvcc=own, cache_dir=False).error["stderr"] == "my own\n"
    assert "--kernels nvcc" in compiler(KERNEL, "nvrtc", nvcc=own).error["text"]


@pytest.mark.parametrize(
    "source",
    [WRONG, '#include "absent.h"\n', "int host() { return 7; }\n" + KERNEL.replace("7", "host()")],
    ids=["unknown name", "absent header", "call to the host"],
)
def test_a_wrong_kernel_gets_nvccs_error(compiler, source):
    automatic, upstreams = (str(compiler(source, mode).error) for mode in ("auto", "nvcc"))
    assert "CompileError" in automatic
    assert re.sub(r"tmp\w+", "", automatic) == re.sub(r"tmp\w+", "", upstreams)


def test_nvrtcs_error_gives_the_callers_line(compiler):
    error = compiler(WRONG, "nvrtc").error
    assert error["stderr"].startswith('kernel.cu(2): error: identifier "seven" is undefined')


def test_a_warning_reaches_the_caller(compiler):
    result = compiler(KERNEL.replace("{", "{ int idle;"), "auto")
    assert (
        result.by == "nvrtc" and "succeeded, but said" in result.warnings[0] and "idle" in result.warnings[0]
    )


def test_as_with_nvcc_the_current_folder_is_not_searched(new_compiler, tmp_path):
    write_tree(tmp_path, {"here.h": ""})
    assert "here.h" in new_compiler(cwd=tmp_path)('#include "here.h"\n', "nvrtc").error["stderr"]


def test_ndebug_is_heeded_where_assert_h_is_included(compiler):
    source = "#include <assert.h>\n" + KERNEL.replace("{", "{ assert(*out);")
    assert b"__assertfail" in compiler(source, "nvrtc").binary
    assert b"__assertfail" not in compiler("#define NDEBUG\n" + source, "nvrtc").binary


def test_default_flags_apply_only_where_the_caller_gives_none(new_compiler):
    compiler = new_compiler({"PYCUDA_DEFAULT_NVCC_FLAGS": "-Dseven=7"})
    assert compiler(WRONG, "nvrtc").by == "nvrtc"
    assert "seven" in compiler(WRONG, "nvrtc", options=[]).error["stderr"]


def test_ptx_that_the_driver_cannot_load_is_not_passed_off(new_compiler, first_build, tmp_path):
    compiler = new_compiler(stand_in_driver(tmp_path / "driver", 12080, symbols=first_build.driver_calls))
    assert compiler(KERNEL, "auto").by == "nvrtc"
    assert compiler(KERNEL, "auto", target="ptx", cache_dir=False).by == "nvcc"
    assert "for CUDA 12.8, cannot load PTX" in compiler(KERNEL, "nvrtc", target="ptx").warnings[0]
