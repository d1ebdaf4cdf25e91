"""The patched ctypes declarations, compared with NVIDIA's own headers and libraries. No GPU is needed."""

import json
import re
import shutil
import sys
import zipfile

import pytest

from gpubuild.build.patches import apply_patches
from gpubuild.core.reporter import Reporter
from gpubuild.core.request import PackageSources, Request
from gpubuild.inspect.target import find_target
from gpubuild.obtain.fetcher import Fetcher
from gpubuild.obtain.source import release_tree
from gpubuild.runtime.cache import Cache
from gpubuild.runtime.monitor import Monitor, Step
from support import facts
from support.commands import sh
from support.environments import make_conda
from support.stand_ins import stand_in_library

pytestmark = pytest.mark.slow

RUNTIME_WHEELS = {
    11080: "nvidia-cuda-runtime-cu11==11.8.*",
    12090: "nvidia-cuda-runtime-cu12==12.9.*",
    13000: "nvidia-cuda-runtime==13.0.*",
    13050: "nvidia-cuda-runtime==13.5.*",
}
# No package has the headers of CUDA 10, so this stands in for their declaration.
STAND_IN_FOR_CUDA_10 = """
struct cudaPointerAttributes {
  int memoryType, type, device;
  void *devicePointer, *hostPointer;
  int isManaged;
};
"""
STAND_IN_RUNTIME = """
#include <string.h>
enum cudaMemoryType { cudaMemoryTypeDevice = 2 };
DECLARATION
const char *cudaGetErrorString(int status) { return ""; }
int cudaRuntimeGetVersion(int *version) { *version = VERSION; return 0; }
int size_of_attributes(void) { return sizeof(struct cudaPointerAttributes); }
int cudaPointerGetAttributes(struct cudaPointerAttributes *attributes, void *pointer) {
#if VERSION < 11000
  attributes->memoryType = cudaMemoryTypeDevice;
#endif
  attributes->type = cudaMemoryTypeDevice;
  attributes->device = 5;
  return 0;
}
"""
STAND_IN_DRIVER = """
int cuPointerGetAttribute(unsigned long long *result, int attribute, unsigned long long pointer) {
  if (!result) return 1;
  *result = pointer;
  return 0;
}
"""
NAME_EXCEPTIONS = """
import json
from skcuda import cudart
names = {}
for status in range(1, 1000):
    try:
        cudart.cudaCheckStatus(status)
    except cudart.cudaError as error:
        if type(error) is not cudart.cudaError:
            assert getattr(cudart, type(error).__name__) is type(error)
            names[type(error).__name__] = status
print(json.dumps(names))
"""


@pytest.fixture(scope="module")
def fetch(tmp_path_factory):
    """Return a function that calls its argument with a fetcher and a step."""

    def fetch_with(action):
        cache, monitor, scratch = Cache.locate(), Monitor(), tmp_path_factory.mktemp("scratch")
        with cache.in_use(monitor), monitor.step("download") as step:
            return action(Fetcher(find_target(sys.executable), PackageSources(), cache, scratch), step)

    return fetch_with


@pytest.fixture(scope="module")
def patched_tree(fetch, tmp_path_factory):
    plan = facts.plan(Request("scikit-cuda"), facts.machine())
    folder = tmp_path_factory.mktemp("source") / "tree"
    tree = fetch(lambda fetcher, step: release_tree(plan.recipe, plan.source.release, fetcher, folder, step))
    apply_patches(plan, tree, Step(Reporter(), "patch", None))
    return tree


@pytest.fixture
def run(patched_tree, tmp_path):
    """Return a function that runs code on the patched package, with the given CUDA libraries."""
    site = tmp_path / "site"
    shutil.copytree(patched_tree / "skcuda", site / "skcuda")
    (site / "numpy.py").write_text('"""A stand-in: these modules import NumPy and do not use it here."""\n')

    def run_code(code, *libraries):
        (site / "skcuda/_toolkit.json").write_text(json.dumps({"libraries": list(map(str, libraries))}))
        return sh(sys.executable, "-c", code, env={"PYTHONPATH": site, "LD_LIBRARY_PATH": tmp_path})

    return run_code


def real_runtime(fetch, version, folder):
    """Return the library of NVIDIA's runtime wheel, and its driver_types.h without comments."""
    wheel = fetch(lambda fetcher, step: fetcher.downloader.package(RUNTIME_WHEELS[version], step))
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder)
    header = next(folder.glob("**/driver_types.h")).read_text(errors="replace")
    return next(folder.glob("**/libcudart.so.*")), re.sub(r"(?s)/\*.*?\*/", "", header)


@pytest.mark.parametrize("version", RUNTIME_WHEELS)
def test_each_runtime_error_raises_the_exception_that_the_header_names(fetch, run, tmp_path, version):
    library, header = real_runtime(fetch, version, tmp_path / "cuda")
    declared = {name: int(number) for name, number in re.findall(r"(cudaError\w+) *= *([0-9]+)", header)}
    del declared["cudaErrorApiFailureBase"]
    assert json.loads(run(NAME_EXCEPTIONS, library)) == declared


@pytest.mark.extended
@pytest.mark.parametrize(("version", "invalid_value"), [("10.0", 11), ("10.1", 1), ("10.2", 1)])
def test_the_error_numbers_change_with_cuda_10_1(run, tmp_path, version, invalid_value):
    root = make_conda(tmp_path / "cuda", "--no-deps", f"cudatoolkit={version}").root
    names = json.loads(run(NAME_EXCEPTIONS, root / f"lib/libcudart.so.{version}"))
    assert names["cudaErrorInvalidValue"] == invalid_value


@pytest.mark.parametrize("version", [10000, 10020, *RUNTIME_WHEELS])
def test_pointer_attributes_have_the_layout_of_the_loaded_runtime(fetch, run, tmp_path, version):
    declaration = STAND_IN_FOR_CUDA_10
    if version in RUNTIME_WHEELS:
        _, header = real_runtime(fetch, version, tmp_path / "cuda")
        declaration = "struct " + re.search(r"(?s)cudaPointerAttributes\s*\{.*?\n\};", header)[0]
    source = STAND_IN_RUNTIME.replace("DECLARATION", declaration)
    library = stand_in_library(tmp_path / "libcudart.so.0", source, f"-DVERSION={version}")
    start = "import ctypes; from skcuda import cudart; "
    real_size = run(start + "print(cudart._libcudart.size_of_attributes())", library)
    assert run(start + "print(ctypes.sizeof(cudart.cudaPointerAttributes))", library) == real_size
    assert run(start + "print(cudart.cudaPointerGetAttributes(None))", library) == "(2, 5)"


def test_the_driver_is_given_a_whole_pointer_and_room_for_its_answer(run, tmp_path):
    stand_in_library(tmp_path / "libcuda.so.1", STAND_IN_DRIVER)
    code = "from skcuda import cudadrv; print(hex(cudadrv.cuPointerGetAttribute(3, 0x7F0012345678).value))"
    assert run(code) == "0x7f0012345678"


def test_a_driver_error_with_no_exception_of_its_own_gives_its_number(run, tmp_path):
    stand_in_library(tmp_path / "libcuda.so.1", STAND_IN_DRIVER)
    code = "from skcuda import cudadrv as d\ntry: d.cuCheckStatus(803)\nexcept d.CUDA_ERROR as e: print(e)"
    assert run(code) == "CUDA driver error 803"
