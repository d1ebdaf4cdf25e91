import os
import sys
from pathlib import Path

import pytest

from gpubuild.core.parts import ToolkitNeeds
from gpubuild.inspect import toolkits
from gpubuild.inspect.driver import inspect_driver
from gpubuild.inspect.target import find_target
from gpubuild.inspect.toolkits import describe_toolkit, find_toolkits
from gpubuild.platforms.base import GIB
from gpubuild.platforms.cgroups import read_resources
from gpubuild.platforms.system import System
from support.commands import sh
from support.environments import write_tree
from support.stand_ins import stand_in_driver, stand_in_toolkit

NEEDS = ToolkitNeeds(("nvcc", "curand"))


def test_the_driver_is_asked_for_its_version_and_gpus(tmp_path, monkeypatch):
    stand_in_driver(tmp_path, 12040, architecture=86)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
    assert str(inspect_driver(Path(sys.executable))) == "CUDA 12.4; Stand-in GPU (sm_86)"


def test_a_driver_that_crashes_is_a_finding(tmp_path, monkeypatch):
    source = (
        "int cuDriverGetVersion(int *v) { *v = 12040; return 0; } int cuInit() { return *(volatile int *)0; }"
    )
    sh("gcc", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "libcuda.so.1", input=source)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(tmp_path))
    finding = inspect_driver(Path(sys.executable)).why_no_gpu("error")
    assert finding.code == "driver-init-failed" and "Segmentation fault" in finding.evidence


def test_a_wrapper_script_on_path_leads_to_its_toolkit(venv, tmp_path, monkeypatch):
    root = stand_in_toolkit(tmp_path / "far/away", "12.6")
    wrapper = write_tree(tmp_path, {"bin/nvcc": f"#!/bin/sh\necho '#$ _HERE_={root}/bin'\n"}) / "bin/nvcc"
    wrapper.chmod(0o755)
    monkeypatch.setenv("PATH", f"{wrapper.parent}:{os.environ['PATH']}")
    first = find_toolkits(find_target(str(venv)), NEEDS)[0]
    assert (first.root, first.found_by, first.faults) == (root, "nvcc on PATH", ())


def test_nvidias_wheels_of_mixed_versions_are_not_a_toolkit(tmp_path):
    root = stand_in_toolkit(tmp_path / "nvidia/cu13", "13.0")
    (tmp_path / "nvidia_nvvm-13.5.1.dist-info").mkdir()
    assert describe_toolkit(root, "", NEEDS).faults == (
        "has CUDA 13.0 headers, which do not match nvidia-nvvm 13.5.1",
    )


def test_cuda_10_2_has_its_cublas_among_the_systems_libraries(tmp_path, monkeypatch):
    monkeypatch.setattr(
        toolkits, "_SYSTEM_LIBRARIES", write_tree(tmp_path / "usr", {"lib64/libcublas.so.10": ""})
    )
    found = describe_toolkit(stand_in_toolkit(tmp_path / "cuda", "10.2"), "", ToolkitNeeds(("cublas",)))
    assert (found.libraries, found.faults) == ((tmp_path / "usr/lib64/libcublas.so.10",), ())


CUDA_H_OF_11_8 = "#define CUDA_VERSION 11080\n"


@pytest.mark.parametrize(
    ("system", "files", "version"),
    [
        ("linux", {"lib64/libcudart.so.11.0": "", "lib64/libcudart.so.11.8.89": ""}, "11.8"),
        ("linux", {"lib64/libcudart.so.11.0": "", "lib64/libcudart.so.11.0.221": ""}, "11.0"),
        ("linux", {"lib/libcudart.so.11.0": "", "include/cuda.h": CUDA_H_OF_11_8}, "11.8"),
        (
            "linux",
            {"cuda_runtime/lib/libcudart.so.11.0": "", "cuda_runtime/include/cuda.h": CUDA_H_OF_11_8},
            "11.8",
        ),
        ("linux", {"lib/libcudart.so.11.0": ""}, "11.0"),
        ("windows", {"bin/cudart64_110.dll": "", "include/cuda.h": CUDA_H_OF_11_8}, "11.8"),
    ],
)
def test_the_name_that_every_cuda_11_runtime_has_is_not_taken_for_its_version(
    tmp_path, system, files, version
):
    root = write_tree(tmp_path / "nvidia", files)
    assert str(describe_toolkit(root, "", ToolkitNeeds(("cudart",)), System(system)).version) == version


@pytest.mark.parametrize(
    "files",
    [
        {
            "proc/self/cgroup": "0::/job/step\n",
            "sys/fs/cgroup/job/cpu.max": "50000 100000",
            "sys/fs/cgroup/job/step/cpu.max": "max 100000",
            "sys/fs/cgroup/job/memory.max": str(3 * GIB),
            "sys/fs/cgroup/job/memory.current": str(2 * GIB),
            "sys/fs/cgroup/job/memory.stat": f"anon 1\ninactive_file {GIB}\n",
        },
        {
            "proc/self/cgroup": "2:cpu,cpuacct:/\n1:memory:/\n",
            "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us": "100000",
            "sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us": "100000",
            "sys/fs/cgroup/memory/memory.limit_in_bytes": str(3 * GIB),
            "sys/fs/cgroup/memory/memory.usage_in_bytes": str(GIB),
        },
    ],
    ids=["cgroups 2", "cgroups 1"],
)
def test_a_containers_limits_count(tmp_path, files):
    resources = read_resources(
        write_tree(tmp_path, {"proc/meminfo": "MemAvailable:   99999999 kB\n", **files})
    )
    assert (resources.cores, resources.free_memory) == (1, 2 * GIB)
