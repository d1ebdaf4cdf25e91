"""What each release stored opens whole."""

import json
import runpy
import shutil

import pytest

from support import CHECKOUT
from support.commands import gpubuild
from support.contract import released_environment
from support.environments import write_tree
from support.released import RECORDS, RELEASES, recorded, released_program, restore
from support.stand_ins import stand_in_wheel

every_release = pytest.mark.parametrize("release", RELEASES)


def status_of(package, environment, **options):
    packages = gpubuild("status", "--python", environment, "--json", expect=None, **options).json["packages"]
    return next(each for each in packages if each["package"] == package)


def holds(whole, part):
    if isinstance(part, dict):
        return all(key in whole and holds(whole[key], value) for key, value in part.items())
    return whole == part


@every_release
def test_provenance_is_read(release, venv):
    write_tree(venv.site, {"pycuda/__init__.py": "", "pycuda-2026.1.dist-info/RECORD": ""})
    shutil.copy(RECORDS / release / "gpubuild.json", venv.site / "pycuda-2026.1.dist-info")
    assert holds(status_of("pycuda", venv)["build"], recorded(release, "gpubuild"))


@every_release
def test_the_journal_is_read_and_its_backup_restored(release, tmp_path):
    venv = released_environment(release, tmp_path / "venv")
    stored = json.loads(next(venv.site.glob("scikit_cuda-*/gpubuild.json")).read_text())
    found = status_of("scikit-cuda", venv)
    assert found["backups"] == 1 and holds(found["build"], stored)
    gpubuild("rollback", "--python", venv)
    assert sorted(path.name for path in venv.site.glob("s*/*")) == ["METADATA", "__init__.py"]
    assert (venv.site / "skcuda/__init__.py").read_text() == "old = True\n"
    assert not (venv.root / "share").exists()


@every_release
def test_a_change_that_was_cut_short_is_recovered(release, tmp_path):
    venv = released_environment(release, tmp_path / "venv")
    state = next(venv.root.glob("share/gpubuild/journal/*/committed"))
    state.rename(state.with_name("swapping"))
    assert gpubuild("status", "--python", venv, "--json", expect=1).cause["code"] == "unfinished-change"
    gpubuild("rollback", "--python", venv)
    assert (venv.site / "skcuda/__init__.py").read_text() == "old = True\n"


@every_release
def test_a_cache_entry_is_listed_and_pruned(release, tmp_path):
    restore(recorded(release, "cache"), tmp_path)
    (entry,), cache = (tmp_path / "wheels").iterdir(), {"GPUBUILD_CACHE_DIR": tmp_path}
    listed = gpubuild("cache", "list", "--json", env=cache).json["entries"]
    assert [(each["kind"], each["name"]) for each in listed] == [("wheels", entry.name)]
    assert gpubuild("cache", "prune", "--all", "--json", env=cache).json["removed"] == [str(entry)]
    assert not entry.exists()


@pytest.mark.parametrize("package", ["pycuda", "scikit-cuda", "theano"])
def test_a_portable_wheels_provenance_is_read(package, venv):
    stored = recorded("0.2.0", "portable-wheels")[package]["gpubuild.json"]
    metadata = f"{package.replace('-', '_')}-{stored['version']}.dist-info"
    write_tree(venv.site, {f"{metadata}/RECORD": "", f"{metadata}/gpubuild.json": json.dumps(stored)})
    assert holds(status_of(package, venv)["build"], stored)


@pytest.fixture
def finder(tmp_path):
    """Return a function that loads today's run-time finder beside a stored _toolkit.json."""

    def load(record):
        package = write_tree(
            tmp_path / "lib/python3.11/site-packages/package", {"_toolkit.json": json.dumps(record)}
        )
        return runpy.run_path(shutil.copy(CHECKOUT / "patches/common/toolkit_record.py", package))

    return load


@every_release
def test_pycudas_toolkit_record_is_read(release, finder):
    found = finder(recorded(release, "_toolkit"))
    assert found["path"]("nvcc").endswith("share/gpubuild/cuda-13.0/bin/nvcc")
    assert found["path"]("host_compiler") == "/usr/bin/g++"


def test_theanos_toolkit_record_is_read(finder, tmp_path):
    toolkit = write_tree(tmp_path / "share/gpubuild/cuda-13.0-headers-cudnn", {"lib/libcudnn.so.9": ""})
    found = finder(recorded("0.2.0", "theano-toolkit"))
    assert (found["path"]("include"), found["path"]("host_compiler")) == (
        f"{toolkit}/include",
        "/usr/bin/g++",
    )
    assert found["library_files"]("libcudnn") == [f"{toolkit}/lib/libcudnn.so.9"]


@pytest.mark.parametrize(
    ("package", "file"),
    [
        ("pycuda", "cu13/lib/libcurand.so.10"),
        ("scikit-cuda", "cu13/lib/libcufft.so.12"),
        ("theano", "cudnn/lib/libcudnn.so.9"),
    ],
)
def test_a_portable_wheels_toolkit_record_still_leads_to_nvidias_wheels(package, file, finder, tmp_path):
    wheels = write_tree(tmp_path / "lib/python3.11/site-packages/nvidia", {file: ""})
    found = finder(recorded("0.2.0", "portable-wheels")[package]["_toolkit.json"])
    assert found["in_declared_wheels"](file.partition("/")[2])[0] == f"{wheels}/{file}"


@pytest.mark.parametrize(
    ("command", "records"),
    [
        ("uninstall", ["lab-tools-1.0-py_0.json"]),
        ("rollback", ["lab-tools-1.0-py_0.json", "scikit-cuda-0.1-py_0.json"]),
    ],
)
def test_conda_pins_and_placeholders_are_read_and_removed(command, records, tmp_path):
    venv = released_environment("0.2.0", tmp_path / "venv", "conda-environment")
    assert "numpy" in (venv.root / "conda-meta/pinned").read_text()
    gpubuild(command, "scikit-cuda", "--python", venv)
    left = sorted(path for path in (venv.root / "conda-meta").iterdir() if path.suffix != ".lock")
    assert [path.name for path in left] == records
    assert not any("gpubuild_placeholder" in path.read_text() for path in left)


@every_release
@pytest.mark.parametrize("command", ["status", "doctor"])
def test_an_install_with_known_defects_gets_a_warning(release, command, venv):
    write_tree(
        venv.site, {"pycuda/__init__.py": "", "pycuda-2026.1.dist-info/RECORD": "pycuda/__init__.py,,\n"}
    )
    shutil.copy(RECORDS / release / "gpubuild.json", venv.site / "pycuda-2026.1.dist-info")
    finding = gpubuild(command, "--python", venv, "--json", expect=None).finding("known-defects")
    assert finding["severity"] == "warning"
    assert finding["remedy"].startswith("gpubuild pycuda --gl")
    assert "register_host_memory" in finding["evidence"]
    # 0.1.0 compiled every kernel with nvcc.
    assert ("NVRTC" in finding["evidence"]) == (release == "0.2.0")


@pytest.mark.slow
@pytest.mark.extended
@every_release
def test_a_real_install_is_read_replaced_from_its_bundle_and_rolled_back(
    release, venv, tmp_path, without_driver
):
    venv.pip("install", "--no-index", stand_in_wheel(tmp_path, "pycuda", "1.0"))
    before, program = venv.snapshot(), released_program(release, tmp_path / "release")
    build = ["pycuda", "--gl", "--cuda", "13.0", "--python", venv, "--json"]
    gpubuild(*build, "--download-only", tmp_path / "bundle", program=program)
    gpubuild(*build, program=program)
    installed = venv.snapshot()

    assert holds(status_of("pycuda", venv), status_of("pycuda", venv, program=program))
    assert "known-defects" in gpubuild("doctor", "--python", venv, "--json").codes
    from_bundle = [*build, "--offline", "--find-links", tmp_path / "bundle"]
    empty_cache = {"GPUBUILD_CACHE_DIR": tmp_path / "cache"}
    assert gpubuild(*from_bundle, env=empty_cache).json["changed"]
    assert "known-defects" not in gpubuild("status", "--python", venv, "--json").codes
    assert not gpubuild(*from_bundle, env=empty_cache).json["changed"]

    gpubuild("rollback", "--python", venv)
    assert venv.snapshot() == installed
    gpubuild("rollback", "--python", venv)
    assert venv.snapshot() == before
