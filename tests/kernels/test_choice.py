"""Who compiles a kernel in each mode, and what a caller sees when nobody can."""

import json
import re
import shutil
from pathlib import Path

import pytest

from support.environments import write_tree
from support.stand_ins import stand_in_driver

pytestmark = pytest.mark.slow

KERNEL = 'extern "C" __global__ void fill(int *out) { *out = 7; }\n'
WRONG = "\n" + KERNEL.replace("7", "seven")
OWN_KERNELS = {"add", "power", "tanh", "dot", "max", "sum", "take", "generator"}
CALLERS_KERNELS = {"SourceModule", "ElementwiseKernel", "ReductionKernel", "scan", "sizeof", "allocator"}


@pytest.mark.parametrize(("mode", "by"), [("auto", "nvcc"), ("nvrtc", "nvrtc"), ("nvcc", "nvcc")])
def test_the_mode_chooses_the_compiler(compiler, mode, by):
    result = compiler(KERNEL, mode)
    assert result.by == by and result.binary.startswith(b"\x7fELF") and result.warnings == []
    assert bool(result.processes) == (by == "nvcc")


def test_an_unknown_mode_is_refused(compiler):
    assert "auto, nvrtc or nvcc, not 'fast'" in compiler(KERNEL, "fast").error["text"]


def test_pycudas_own_kernels_go_to_nvrtc_and_the_callers_text_to_nvcc(run_program):
    compilers = json.loads(run_program("who_compiles.py", "own", "callers", env={"GPUBUILD_KERNELS": "auto"}))
    assert {name for name, used in compilers.items() if used == ["nvrtc"]} == OWN_KERNELS
    assert {name for name, used in compilers.items() if used == ["nvcc"]} == CALLERS_KERNELS


@pytest.mark.parametrize("variable", ["PYCUDA_DEFAULT_NVCC_FLAGS", "NVCC_APPEND_FLAGS"])
def test_flags_from_a_variable_are_the_callers_text(run_program, variable):
    compilers = json.loads(run_program("who_compiles.py", "sum", env={variable: "-DA=1"}))
    assert compilers == {"sum": ["nvcc"]}


@pytest.mark.parametrize(
    "script",
    ["echo 'Cuda compilation tools, release 10.1'", "echo 'release 13.0'; [ $1 = --version ]", "exit 1"],
    ids=["of another CUDA", "compiles nothing", "does not start"],
)
def test_nvrtc_takes_over_from_an_nvcc_that_does_not_work(
    new_compiler, with_record, record, tmp_path, script
):
    nvcc = write_tree(tmp_path, {"cuda/bin/nvcc": f"#!/bin/sh\n{script}\n"}) / "cuda/bin/nvcc"
    nvcc.chmod(0o755)
    compiler = new_compiler(with_record(record | {"nvcc": nvcc}))
    assert compiler(KERNEL, "auto").by == "nvrtc"
    assert compiler(KERNEL, "auto").processes == []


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
    result = compiler("#include <stdint.h>\n#include <cmath>\n" + KERNEL, "nvrtc", **arguments)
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
    assert compiler(KERNEL.replace("{", "{ int idle;"), "nvrtc", options=["-w"]).warnings == []
    result = compiler(KERNEL.replace("{", "{ int idle;"), "nvrtc")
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
    assert compiler(KERNEL, "nvrtc").warnings == []
    assert "for CUDA 12.8, cannot load PTX" in compiler(KERNEL, "nvrtc", target="ptx").warnings[0]
