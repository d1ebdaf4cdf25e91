"""`gpubuild theano --create`, and the use of its result the next day."""

import shutil
from pathlib import Path

import pytest

from support.commands import gpubuild, sh
from support.environments import copy_of_checkout, make_conda, make_venv, write_tree

pytestmark = pytest.mark.slow
USE = Path(__file__).parent / "programs/use_theano.py"
DEVICE = "import theano; print(theano.config.device)"
ON_OPENCL = {"THEANO_FLAGS": "device=opencl0:0"}
# Prints how many modules were compiled. Softmax has empty __props__, and DimShuffle has its C in a file.
COUNT_COMPILES = """
import numpy, theano
x = theano.tensor.matrix()
function = theano.function([x], [theano.tensor.nnet.softmax(x), x.T * 2])
softmax, doubled = function([[0, 0]])
assert softmax.tolist() == [[0.5, 0.5]] and doubled.shape == (2, 1)
print(theano.gof.cc.get_module_cache().stats[2])
"""
KEY = "from theano.gof.cmodule import GCC_compiler as c; print(c.compile_args(False))"


def test_one_command_gives_a_gradient_on_the_device(created):
    environment, result = created
    assert (
        "operation gives correct values on opencl0:0" in result.json["tests"]["smoke"]["gradient"]["detail"]
    )
    assert result.json["built_first"] == ["libgpuarray"]
    assert environment.run("import sys, numpy; print(sys.version[:4], numpy.__version__[:4])") == "3.10 1.26"
    assert sh(environment.root / "bin/pip", "check") == "No broken requirements found."
    assert not gpubuild("theano", "--python", environment, "--json").json["changed"]


def test_the_default_is_the_cpu_and_the_users_settings_win(created, home):
    environment = created[0]
    assert environment.run(DEVICE, env=home) == "cpu"
    settings = write_tree(home["HOME"], {".theanorc": "[global]\ndevice = opencl0:0\n"}) / ".theanorc"
    try:
        assert environment.run(DEVICE, env=home) == "opencl0:0"
        assert settings.read_text() == "[global]\ndevice = opencl0:0\n"
    finally:
        settings.unlink()


@pytest.mark.extended
def test_a_moved_environment_runs_scan_and_takes_a_gradient(created, home, tmp_path):
    moved = created[0].root.rename(tmp_path / "moved")
    try:
        assert sh(moved / "bin/python", USE, env=home | ON_OPENCL) == "opencl0:0 True"
    finally:
        moved.rename(created[0].root)


def test_a_second_process_compiles_nothing(created, home):
    assert int(created[0].run(COUNT_COMPILES, env=home)) > 0
    assert created[0].run(COUNT_COMPILES, env=home) == "0"


def test_batched_dot_works_with_no_blas_library(created, home):
    code = "import theano.tensor as t; x = t.ftensor3()\n"
    code += "print(t.batched_dot(x, x).eval({x: [[[1, 2], [3, 4]]]}))"
    assert created[0].run(code, env=home | {"THEANO_FLAGS": "blas.ldflags="}).split() == [
        "[[[",
        "7.",
        "10.]",
        "[15.",
        "22.]]]",
    ]


def test_topk_agrees_with_numpy_on_the_cpu(created, home):
    assert sh(created[0].python, USE.with_name("compare_topk.py"), "float32", env=home) == "TopKOp"


def test_modules_of_another_libgpuarray_have_other_keys(created, home, tmp_path):
    copy, on_cpu = created[0].clone(tmp_path / "copy"), home | {"THEANO_FLAGS": "device=cpu"}
    before = created[0].run(KEY, env=on_cpu)
    assert copy.run(KEY, env=on_cpu) == before
    library = next(copy.site.glob("pygpu/.libs/libgpuarray*"))
    content = library.read_bytes()
    library.unlink()
    library.write_bytes(content + b"\0")
    assert copy.run(KEY, env=on_cpu) != before


@pytest.mark.extended
def test_doctor_and_the_chosen_tests_pass(created, home):
    assert gpubuild("doctor", "--python", created[0], "--json", env=home).json["ok"]
    tests = gpubuild("test", "theano", "--python", created[0], "--json").json["tests"]
    assert (tests["passed"], tests["failed"]) == (5, 0)


@pytest.mark.extended
@pytest.mark.parametrize("python", ["3.7", "3.8", "3.9", "3.11"])
def test_each_other_python(pocl, home, tmp_path, python):
    gpubuild("theano", "--create", tmp_path / "env", "--python-version", python, "--test", "none")
    assert sh(tmp_path / "env/bin/python", USE, env=home | ON_OPENCL) == "opencl0:0 True"


@pytest.mark.extended
def test_a_machine_with_only_python_and_opencl(bare_root, pocl, tmp_path):
    assert bare_root.attempt("sh", "-c", "command -v gcc || command -v g++ || command -v conda").status
    # A driver is the machine's own affair. Debian's PoCL would bring a compiler, so this is conda-forge's.
    driver = make_conda(tmp_path / "pocl", "pocl-cpu", "ocl-icd", "ld_impl_linux-64").root
    (tmp_path / "loader").mkdir()
    (tmp_path / "loader/libOpenCL.so.1").symlink_to(driver / "lib/libOpenCL.so.1")
    # PoCL links each kernel with it.
    (tmp_path / "loader/ld").symlink_to(driver / "bin/x86_64-conda-linux-gnu-ld")
    variables = {"OCL_ICD_VENDORS": driver / "etc/OpenCL/vendors", "LD_LIBRARY_PATH": tmp_path / "loader"}
    variables["PATH"] = f"/usr/bin:/bin:{tmp_path / 'loader'}"
    bare_root.sh("python3", "-m", "venv", "tool")
    bare_root.sh("tool/bin/pip", "install", copy_of_checkout(tmp_path / "checkout"))
    bare_root.sh("tool/bin/gpubuild", "theano", "--create", "env", "--test", "none", env=variables)
    shutil.rmtree(tmp_path / ".cache/gpubuild")
    assert (
        bare_root.sh(
            "env/bin/python", "checkout/tests/theano/programs/use_theano.py", env=variables | ON_OPENCL
        )
        == "opencl0:0 True"
    )


@pytest.mark.extended
def test_its_wheel_installs_with_plain_pip(pocl, home, tmp_path):
    for package in ("libgpuarray", "theano"):
        gpubuild(
            "wheel", package, "--python-version", "3.11", "--no-nvidia-wheels", "--out", tmp_path / "wheels"
        )
    venv = make_venv(tmp_path / "venv", python=make_conda(tmp_path / "python", "python=3.11").python)
    venv.pip("install", *tmp_path.glob("wheels/*.whl"))
    assert sh(venv.python, USE, env=home | ON_OPENCL) == "opencl0:0 True"
