"""Folder trees stand in for Windows. tests/windows has the repair itself, under Wine."""

import pytest

from gpubuild.core.cuda import CudaVersion
from gpubuild.recipes.libgpuarray.doctor import windows
from support.environments import write_tree


@pytest.mark.parametrize(
    ("driver", "release", "override", "asked"),
    [
        ("10.1", "0.7.6", "80", "101 91 90 80 75 70"),
        ("9.0", "0.7.6", "", "90 80 75 70"),
        ("9.1", "0.7.5", "", "91 90 80 75 70"),
        ("9.1", "0.7.4", "", "91 80 75 70"),
        ("9.0", "0.6.9", "", "90"),
        ("9.0", "0.6.9", "80", "80"),
        ("9.0", "0.6.9", "8.0", "90"),
    ],
)
def test_the_names_follow_the_driver_and_the_release(driver, release, override, asked):
    lookup = windows.look_up(CudaVersion.parse(driver), release, {"GPUARRAY_CUDA_VERSION": override})
    assert lookup.asked == tuple(f"nvrtc64_{number}.dll" for number in asked.split())


@pytest.mark.parametrize(
    ("driver", "release", "dll", "on_path", "fix"),
    [
        ("9.1", "0.7.6", "NVRTC64_80.DLL", True, None),
        ("9.0", "0.7.6", "nvrtc64_90.dll", False, "to PATH"),
        ("9.0", "0.6.9", "nvrtc64_80.dll", True, "set GPUARRAY_CUDA_VERSION=80"),
        ("10.2", "0.7.6", "nvrtc64_101_0.dll", True, 'nvrtc64_102.dll"\nand also copy'),
        ("10.2", "0.6.9", "nvrtc64_101_0.dll", True, "upgrade to pygpu 0.7.6"),
        ("10.2", "0.7.6", "nvrtc64_112_0.dll", True, "no newer than 10.2"),
    ],
)
def test_the_fix_follows_what_exists(tmp_path, driver, release, dll, on_path, fix):
    toolkit, version = write_tree(tmp_path / "GPU Toolkit", {f"bin/{dll}": ""}), CudaVersion.parse(driver)
    variables = {"CUDA_PATH": str(toolkit), "PATH": f"{tmp_path};;" + f'"{toolkit}/bin"' * on_path}
    lookup = windows.look_up(version, release, variables)
    assert bool(lookup.first_asked_of(lookup.on_path)) == (fix is None)
    assert fix is None or fix in windows.remedy(lookup, version, release)


@pytest.mark.parametrize(("builtins", "fix"), [("124", 'copy "'), ("129", "no newer than 12.4")])
def test_the_version_of_nvrtc_12_is_told_by_its_builtins(tmp_path, builtins, fix):
    write_tree(tmp_path, {"nvrtc64_120_0.dll": "", f"nvrtc-builtins64_{builtins}.dll": ""})
    driver = CudaVersion(12, 4)
    assert fix in windows.remedy(windows.look_up(driver, "0.7.6", {"PATH": str(tmp_path)}), driver, "0.7.6")
