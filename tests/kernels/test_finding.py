"""Where NVRTC and nvcc are found: by the record, or as for a wheel that pip installed."""

import json
import sys
from pathlib import Path

import pytest

from support.commands import sh

pytestmark = pytest.mark.slow

KERNEL = '#include <cuda_fp16.h>\nextern "C" __global__ void fill(half *out) { *out = 7.0f; }\n'
FOR_NVCC = "#include <utility>\n" + KERNEL
NO_PROGRAMS = {"PATH": "/nowhere"}
SAMPLES = Path(__file__).with_name("samples")
TEXTURE = """#include <pycuda-helpers.hpp>
texture<fp_tex_double, 2> image;
__global__ void read(double *out) { *out = fp_tex2D(image, 1, 2); }
"""


def test_the_record_sets_the_mode_and_the_variable_overrides_it(new_compiler, with_record, record):
    compiler = new_compiler(with_record(record | {"kernels": "nvrtc"}))
    assert "--kernels nvcc" in compiler(FOR_NVCC).error["text"]
    assert compiler(FOR_NVCC, "auto", cache_dir=False).by == "nvcc"


def test_with_no_nvrtc_auto_goes_on_with_nvcc(new_compiler, with_record, record):
    assert new_compiler(with_record(record | {"nvrtc": None}))(KERNEL, "auto", cache_dir=False).by == "nvcc"


def test_an_nvrtc_that_does_not_load_is_passed_over(new_compiler, run_program, with_record, record, tmp_path):
    (tmp_path / "libnvrtc.so.13").write_text("cut short")
    variables = with_record(record | {"nvrtc": tmp_path / "libnvrtc.so.13"})
    assert "nvcc" in json.loads(run_program("who_compiles.py", "power", env=variables))["power"]
    assert "libnvrtc.so.13" in new_compiler(variables)(KERNEL, "nvrtc").error["text"]


def test_with_no_nvcc_auto_does_all_it_can_with_nvrtc(new_compiler, with_record, record):
    compiler = new_compiler(with_record(record | {"nvcc": None, "host_compiler": None}))
    assert compiler(KERNEL, "auto").by == "nvrtc"
    refused = compiler(FOR_NVCC, "auto")
    assert "--kernels nvcc" in refused.error["text"] and refused.processes == []


def test_a_moved_environment_uses_its_own_toolkit(new_compiler, with_record, record, tmp_path):
    root = record["nvrtc"].parents[1]
    places = {"nvcc": "bin/nvcc", "nvrtc": record["nvrtc"].relative_to(root), "include": "include"}
    with_record(record | {key: f"../cuda/{place}" for key, place in places.items()})
    (tmp_path / "site/cuda").symlink_to(root)
    moved = (tmp_path / "site").rename(tmp_path / "moved")
    compiler = new_compiler({"PYTHONPATH": moved})
    assert compiler(KERNEL, "nvrtc").steps[-1].startswith(f"nvrtc: {moved}/cuda/")
    assert compiler(KERNEL, "nvcc", cache_dir=False).steps[-1] == f"nvcc: {moved}/cuda/bin/nvcc"


def test_with_no_record_nvidias_wheels_serve_and_no_program_is_needed(
    new_compiler, with_record, record, tmp_path
):
    variables = with_record(None)
    wheels = tmp_path / "site/nvidia/cu13"
    wheels.mkdir(parents=True)
    (wheels / "lib").symlink_to(record["nvrtc"].parent)
    (wheels / "include").symlink_to(record["include"])
    result = new_compiler(variables | NO_PROGRAMS)(KERNEL)
    assert result.steps[-1].startswith(f"nvrtc: {wheels}/lib/") and result.processes == []


@pytest.mark.extended
@pytest.mark.parametrize("major", [11, 12])
def test_the_wheels_of_older_cudas_serve(new_compiler, with_record, record, run_program, tmp_path, major):
    parts = [
        f"nvidia-{part}-cu{major}"
        for part in ("cuda-nvrtc", "cuda-runtime", "cuda-nvcc", "cuda-cccl", "curand")
    ]
    sh(sys.executable, "-m", "pip", "install", "--no-deps", "--target", tmp_path / "site", *parts)
    (nvrtc,) = (tmp_path / "site/nvidia/cuda_nvrtc/lib").glob("libnvrtc.so.*")
    variables = with_record(record | {"nvrtc": nvrtc, "nvcc": None, "include": None})
    compilers = json.loads(run_program("who_compiles.py", "own", env=variables))
    assert {tuple(used) for used in compilers.values()} == {("nvrtc",)}

    compiler = new_compiler(variables)
    assert compiler(KERNEL).steps[-1] == f"nvrtc: {nvrtc}"
    for file in SAMPLES.glob("*.cu"):
        result = compiler(file.read_text(), include_dirs=[SAMPLES])
        assert result.by == "nvrtc" and result.warnings == [], file
    assert bool(compiler(TEXTURE).binary) == (major == 11)
