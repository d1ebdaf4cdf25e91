"""NVRTC's kernels give what nvcc's give."""

import io
import json
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile

pytestmark = pytest.mark.slow

SAMPLES = sorted(Path(__file__).with_name("samples").glob("*.cu"))
OPTIONS = ["", "--use_fast_math", "--fmad=false --maxrregcount=40"]


def machine_code(cubin):
    return ELFFile(io.BytesIO(cubin)).get_section_by_name(".text.run").data()


# NVRTC uses other instructions for shared memory and for libcu++'s complex numbers, so those two samples are
# compared on a GPU only.
@pytest.mark.parametrize(
    ("name", "options"),
    [
        *(
            (file.name, "")
            for file in SAMPLES
            if file.name not in ("together.cu", "random.cu", "libcuxx_complex.cu")
        ),
        pytest.param("random.cu", "", marks=pytest.mark.extended),
        *(pytest.param("functions.cu", each, marks=pytest.mark.extended) for each in OPTIONS[1:]),
    ],
)
def test_both_compilers_write_the_same_machine_code(compiler, name, options):
    file = SAMPLES[0].with_name(name)
    arguments = {"options": options.split(), "include_dirs": [file.parent], "cache_dir": False}
    ours, nvccs = (compiler(file.read_text(), mode, **arguments) for mode in ("nvrtc", "nvcc"))
    assert (ours.by, nvccs.by, ours.warnings) == ("nvrtc", "nvcc", [])
    assert machine_code(ours.binary) == machine_code(nvccs.binary)


@pytest.mark.gpu
@pytest.mark.parametrize("options", OPTIONS)
def test_the_samples_give_the_same_bits(run_program, options):
    ours, nvccs = (
        json.loads(run_program("run_samples.py", options, *SAMPLES, env={"GPUBUILD_KERNELS": mode}))
        for mode in ("nvrtc", "nvcc")
    )
    assert ours == nvccs and len(set(ours.values())) == len(SAMPLES)


@pytest.mark.gpu
def test_arrays_and_modules_give_the_same_bits_with_no_program_in_reach(run_program, with_record, record):
    bare = with_record(record | {"kernels": "nvrtc", "nvcc": None, "host_compiler": None}) | {
        "PATH": "/nowhere"
    }
    ours = run_program("use_arrays.py", env=bare)
    assert "printed 1.50 1099511627776" in ours
    assert ours == run_program("use_arrays.py", env={"GPUBUILD_KERNELS": "nvcc"})
