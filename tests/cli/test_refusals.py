"""Bad input is refused before compiling, in a few lines that give the cause and the fix."""

import os
import shutil
import sys
import sysconfig
from pathlib import Path

import pytest

from gpubuild.core.request import Request
from support.commands import UNPRIVILEGED, gpubuild
from support.environments import Environment, write_tree
from support.stand_ins import stand_in_driver, stand_in_toolkit, tarball


@pytest.fixture
def refused(venv, tmp_path):
    def check(*arguments, status, code, fix, target=venv, env=None, **options):
        before = target.snapshot()
        variables = {"CUDA_HOME": stand_in_toolkit(tmp_path / "cuda", "12.4"), **(env or {})}
        result = gpubuild(
            "pycuda",
            "--python",
            target,
            "--offline",
            "-q",
            *arguments,
            expect=status,
            env=variables,
            **options,
        )
        lines = result.stderr.splitlines()
        error = next(number for number, line in enumerate(lines) if line.startswith("error: "))
        assert lines[error].endswith(f"[{code}]") and len(lines) - error <= 9, result
        assert fix in result.stderr.partition("fix: ")[2], result
        assert target.snapshot() == before

    return check


@pytest.mark.parametrize(
    ("arguments", "code", "fix"),
    [
        (["--version", "1999.1"], "unknown-version", "--version 20"),
        (["--version", "latest"], "unknown-version", "--version 2026.1"),
        (["--set", "CUDA_ENABLE_OPENGL=1"], "bad-setting", "did you mean CUDA_ENABLE_GL?"),
        (["--gl", "--set", "CUDA_ENABLE_GL=False"], "bad-setting", "leave out"),
        (["--set", "CXXFLAGS"], "bad-setting", "KEY=VALUE"),
        (["--cuda", "twelve"], "bad-usage", "--cuda 12.4"),
        (["--source", "/nowhere"], "source-not-found", "archive"),
        (["--sha256", "abc"], "bad-usage", "sha256sum"),
        (["--require-gpu", "--test", "none"], "bad-usage", "leave one"),
        (["--find-links", "/nowhere"], "find-links-missing", "folder"),
        (["--wheel-dir", os.devnull + "/x"], "bad-usage", "--help"),
    ],
)
def test_bad_usage(refused, arguments, code, fix):
    refused(*arguments, status=2, code=code, fix=fix)


def test_a_usage_error_is_json_too_when_json_was_asked_for():
    report = gpubuild("pycdua", "--json", expect=2).json
    assert (report["schema"], report["ok"]) == (1, False) and "did you mean pycuda?" in report["findings"][0][
        "summary"
    ]


@pytest.mark.parametrize(
    ("words", "hint"),
    [(["pygpu"], "did you mean libgpuarray?"), (["--gl", "pycuda"], "options after the command")],
)
def test_a_usual_slip_gets_a_hint(words, hint):
    assert hint in gpubuild(*words, expect=2).stderr


@pytest.fixture
def nothing_to_obtain(tmp_path):
    """Variables with an empty cache, under which stand-ins pass for PyCUDA's dependencies."""
    names = ("numpy", "pytools", "mako", "platformdirs", "typing_extensions")
    metadata = {f"{n}-2030.dist-info/METADATA": f"Name: {n}\nVersion: 2030\n" for n in names}
    site = write_tree(tmp_path / "site", metadata | {"numpy/_core/include/numpy/arrayobject.h": ""})
    return {"GPUBUILD_CACHE_DIR": tmp_path / "empty", "PYTHONPATH": site}


def test_no_compiler_and_none_to_be_had(refused, nothing_to_obtain, tmp_path):
    variables = nothing_to_obtain | {"PATH": tmp_path}
    refused(status=3, code="host-compiler-missing", fix="apt install g++", env=variables)


def test_a_named_compiler_that_is_not_there(refused, tmp_path):
    refused("--compiler", tmp_path / "g++", status=3, code="host-compiler-missing", fix="--compiler")


def test_a_wrong_cuda_root(refused, tmp_path):
    refused("--cuda-root", tmp_path / "nowhere", status=3, code="cuda-headers-missing", fix="--cuda ")


@pytest.mark.parametrize("part", ["bin/nvcc", "include/cudaProfiler.h", "lib64/libcurand.so.10"])
def test_an_incomplete_cuda_root(refused, tmp_path, part):
    root = stand_in_toolkit(tmp_path / "partial", "12.4", without=[part])
    refused("--kernels", "nvcc", "--cuda-root", root, status=3, code="cuda-headers-missing", fix="--cuda ")


def test_a_toolkit_too_new_for_the_driver(refused, tmp_path):
    root, driver = stand_in_toolkit(tmp_path / "new", "13.0"), stand_in_driver(tmp_path / "driver", 12040)
    refused(
        "--cuda-root",
        root,
        status=3,
        code="driver-older-than-headers",
        fix="pycuda --gl --python",
        env=driver,
    )


def test_nothing_downloaded_and_no_network(refused, tmp_path):
    variables = {
        "GPUBUILD_CACHE_DIR": tmp_path / "empty",
        "PIP_FIND_LINKS": None,
        "PIP_CONFIG_FILE": os.devnull,
    }
    refused(status=3, code="download-failed", fix="--download-only", env=variables)


def test_a_wrong_hash(refused, tmp_path):
    archive = tarball(write_tree(tmp_path / "tree", {"setup.py": ""}), tmp_path / "x.tar.gz")
    refused(
        "--source",
        archive,
        "--sha256",
        "0" * 64,
        status=3,
        code="hash-mismatch",
        fix="download the file again",
    )


def test_an_archive_that_escapes(refused, tmp_path):
    tree = write_tree(tmp_path / "tree", {"setup.py": ""})
    (tree / "out").symlink_to("/etc")
    refused("--source", tarball(tree, tmp_path / "x.tar.gz"), status=3, code="bad-archive", fix="trust")


def test_a_checkout_without_its_submodules(refused, tmp_path):
    tree = write_tree(tmp_path / "tree", {"setup.py": "", "pycuda/__init__.py": "VERSION = (2026, 1)\n"})
    refused("--source", tree, status=3, code="source-incomplete", fix="git submodule update --init")


def test_a_read_only_environment(refused, venv):
    venv.site.chmod(0o555)
    refused(status=3, code="environment-not-writable", fix="-m venv", under=UNPRIVILEGED)


@pytest.fixture
def bare_python(tmp_path):
    """This Python again, as a system's: its own prefix, a linked standard library, and no headers."""
    stdlib, root = Path(sysconfig.get_path("stdlib")), tmp_path / "system"
    (root / "bin").mkdir(parents=True)
    shutil.copy(os.path.realpath(sys.executable), root / "bin/python")
    (copy := root / "lib" / stdlib.name).mkdir(parents=True)
    for entry in stdlib.iterdir():
        if entry.name.startswith("_sysconfigdata"):
            (copy / entry.name).write_text(
                entry.read_text().replace(sys.base_prefix + "/include", f"{root}/include")
            )
        elif entry.name not in ("site-packages", "__pycache__", "EXTERNALLY-MANAGED"):
            (copy / entry.name).symlink_to(entry)
    for library in stdlib.parent.glob("lib*.so*"):
        (root / "lib" / library.name).symlink_to(library)
    return Environment(root), copy


def test_no_python_headers_and_none_to_be_had(refused, bare_python, nothing_to_obtain):
    refused(status=3, code="python-headers-missing", fix="-dev", target=bare_python[0], env=nothing_to_obtain)


def test_a_python_that_the_system_manages(refused, bare_python, nothing_to_obtain):
    python, stdlib = bare_python
    (stdlib / "EXTERNALLY-MANAGED").touch()
    refused(status=3, code="externally-managed", fix="--break-system-packages", target=python)
    refused(
        "--break-system-packages",
        status=3,
        code="python-headers-missing",
        fix="-dev",
        target=python,
        env=nothing_to_obtain,
    )


def test_a_dry_run_shows_the_configuration_and_touches_nothing(venv, tmp_path):
    root = stand_in_toolkit(tmp_path / "cuda", "12.4")
    before = venv.snapshot()
    report = gpubuild("pycuda", "--no-gl", "--python", venv, "--cuda-root", root, "--dry-run", "--json").json
    values = {}
    exec(report["configuration"]["siteconf.py"], {}, values)
    assert (values["CUDA_ROOT"], values["CUDA_ENABLE_GL"], len(values)) == (str(root), False, 20)
    assert "numpy" in report["plan"]["add"] and venv.snapshot() == before


def test_a_builds_json_has_its_keys_even_when_its_options_do_not_parse():
    report = gpubuild("pycuda", "--jobs", "0", "--json", expect=2).json
    assert (report["package"], report["changed"], report["tests"]["status"]) == ("pycuda", False, "not-run")


def test_a_relative_source_is_remembered_by_its_whole_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert Request("pycuda", source="tree").source == str(tmp_path / "tree")


@pytest.mark.parametrize(
    "words",
    [
        *([command, "--python", ""] for command in ("status", "doctor", "test", "rollback", "sync")),
        *(
            ["pycuda", "--dry-run", flag, ""]
            for flag in ("--python", "--source", "--cuda-root", "--wheel-dir")
        ),
        ["cache", "prune", "--backups", "--python", ""],
        ["rollback", ""],
    ],
    ids=" ".join,
)
def test_an_empty_value_is_not_taken_for_the_default(venv, words):
    cause = gpubuild(*words, "--json", env={"VIRTUAL_ENV": venv}, expect=2).cause
    assert cause["code"] == "bad-usage" and "is empty" in cause["summary"]


def test_a_dry_run_says_that_the_install_would_be_refused(bare_python, tmp_path):
    python, stdlib = bare_python
    (stdlib / "EXTERNALLY-MANAGED").touch()
    write_tree(python.root, {f"include/{stdlib.name}/Python.h": ""})
    result = gpubuild("pycuda", "--python", python, "--dry-run", "--json", expect=3)
    assert "--break-system-packages" in result.finding("externally-managed")["remedy"]
