"""Interrupts, full disks, damaged caches and simultaneous runs, during real builds."""

import os
import shutil
import signal

import pytest

from support.commands import finish, gpubuild, processes_in, sh, start, wait_for
from support.environments import Environment, make_venv, mounted, overlay, write_tree

pytestmark = pytest.mark.slow

OLD = {"pycuda/__init__.py": "VERSION_TEXT = 'old'"}


@pytest.fixture
def own_cache(first_build, cache, tmp_path):
    """A copy of the shared cache that a test may harm. Only the wheels are not hard links."""
    folder = tmp_path / "cache"
    folder.mkdir()
    sh("cp", "-al", cache / "downloads", cache / "tools", folder)
    shutil.copytree(cache / "wheels", folder / "wheels")
    return folder


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_while_compiling_leaves_no_compiler_and_no_change(
    first_build, ready, tmp_path_factory, number
):
    scratch = tmp_path_factory.mktemp("scratch")
    write_tree(ready.site, OLD)
    before = ready.snapshot()
    child = start(*first_build.again, "--python", ready, "--force", env={"TMPDIR": scratch})
    wait_for(
        lambda: (
            processes_in(scratch).count("cc1plus")
            and list(scratch.glob("**/build.ninja"))
            and "ninja" in processes_in(scratch)
        )
    )
    child.send_signal(number)
    result = finish(child, expect=130)
    assert "Your environment was not changed." in result.stderr and result.cause["code"] == "interrupted"
    wait_for(lambda: not processes_in(scratch), seconds=1)
    assert ready.snapshot() == before and not list(scratch.glob("*/*/*"))


@pytest.mark.parametrize("free_kilobytes", [0, 40, 1500])
def test_a_full_disk_leaves_the_old_copy_whole(first_build, dependencies, tmp_path, free_kilobytes):
    with mounted(tmp_path / "disk", "-t", "tmpfs", "-o", "size=4m", "tmpfs") as disk:
        environment = make_venv(disk / "venv")
        write_tree(environment.site, OLD | {"dependencies.pth": f"{dependencies}\n"})
        (disk / "ballast").write_bytes(bytes(shutil.disk_usage(disk).free - free_kilobytes * 1024))
        before = environment.snapshot()
        result = gpubuild(*first_build.again, "--python", environment, expect=3)
        assert result.cause["code"] == "disk-full" and environment.snapshot() == before


def test_a_full_scratch_disk_is_named(first_build, ready, tmp_path_factory):
    with mounted(tmp_path_factory.mktemp("scratch"), "-t", "tmpfs", "-o", "size=1m", "tmpfs") as disk:
        result = gpubuild(*first_build.again, "--python", ready, "--force", env={"TMPDIR": disk}, expect=3)
    assert result.cause["code"] == "disk-full" and not (ready.site / "pycuda").exists()


def test_a_docker_layer_is_replaced_and_restored(first_build, ready, tmp_path):
    write_tree(ready.site, OLD)
    with overlay(ready.root, tmp_path / "container") as root:
        gpubuild(*first_build.again, "--python", root)
        gpubuild("status", "--python", root)
        gpubuild("rollback", "--python", root)
        assert Environment(root).snapshot() == ready.snapshot()


def test_two_runs_on_one_environment_take_turns(first_build, ready):
    runs = [start(*first_build.again, "--python", ready) for _ in range(2)]
    results = [finish(run) for run in runs]
    assert sorted(result.json["changed"] for result in results) == [False, True]
    assert any("waiting" in result.stderr for result in results)
    gpubuild("status", "--python", ready)


@pytest.mark.extended
def test_two_runs_on_one_cache_compile_a_damaged_wheel_once(
    first_build, own_cache, add_dependencies, tmp_path
):
    for wheel in own_cache.glob("wheels/*/*.whl"):
        times = wheel.stat()
        with wheel.open("r+b") as file:
            file.seek(5000)
            file.write(b"rot")
        os.utime(wheel, ns=(times.st_atime_ns, times.st_mtime_ns))
    environments = [add_dependencies(make_venv(tmp_path / name)) for name in ("one", "two")]
    runs = [
        start(*first_build.again, "--python", each, env={"GPUBUILD_CACHE_DIR": own_cache})
        for each in environments
    ]
    results = [finish(run) for run in runs]
    assert sorted(result.json["cache"] for result in results) == ["hit", "miss"]
    assert any("is damaged, and will be recreated" in result.stderr for result in results)
    for each in environments:
        gpubuild("status", "--python", each)


def test_pruning_the_cache_breaks_no_install(first_build, ready, own_cache, cache, without_driver):
    sh("cp", "-al", cache / "toolkits", own_cache)
    variables = {"GPUBUILD_CACHE_DIR": own_cache}
    gpubuild("pycuda", "--python", ready, "--cuda", "13.0", "--offline", env=variables)
    assert gpubuild("cache", "prune", "--json", env=variables).json["removed"] == []
    assert gpubuild("cache", "prune", "--all", "--json", env=variables).json["freed"] > 1e8
    assert gpubuild("cache", "list", "--json", env=variables).json["entries"] == []
    gpubuild("status", "--python", ready)
    assert "release 13.0" in sh(ready.root / "share/gpubuild/cuda-13.0/bin/nvcc", "--version")


def test_nothing_outside_the_environment_and_the_cache_is_written(first_build, venv, tmp_path):
    home, here = tmp_path / "home", tmp_path / "here"
    home.mkdir()
    here.mkdir()
    # pip asks any rustc on PATH for its version, and rustup then makes its own folder.
    variables = {"HOME": home, "XDG_CACHE_HOME": None, "RUSTUP_HOME": tmp_path / "rustup"}
    gpubuild(*first_build.again, "--python", venv, env=variables, cwd=here)
    assert list(home.iterdir()) == list(here.iterdir()) == []


def test_a_toolkit_that_was_cached_under_umask_077_is_installed_readable(
    first_build, ready, own_cache, cache, without_driver
):
    (own_cache / "toolkits").mkdir(exist_ok=True)
    sh("cp", "-a", *cache.glob("toolkits/cuda-13.0-*"), own_cache / "toolkits")
    sh("chmod", "-R", "go-rwx", own_cache / "toolkits", own_cache / "wheels")
    before = set(ready.root.rglob("*"))
    gpubuild(
        "pycuda", "--python", ready, "--cuda", "13.0", "--offline", env={"GPUBUILD_CACHE_DIR": own_cache}
    )
    assert [path for path in set(ready.root.rglob("*")) - before if not path.stat().st_mode & 0o004] == []
