import pytest

from support.commands import gpubuild
from support.stand_ins import stand_in_wheel

pytestmark = pytest.mark.slow


def test_it_takes_the_package_and_its_toolkit_names_dependents_and_is_undone(
    first_build, ready, tmp_path, without_driver
):
    gpubuild("pycuda", "--python", ready, "--cuda", "13.0", "--offline")
    ready.pip("install", "--no-index", stand_in_wheel(tmp_path, "user", "1", requires=["pycuda"]))
    before, uninstall = ready.snapshot(), ["uninstall", "pycuda", "--python", ready, "--json"]
    planned = gpubuild(*uninstall, "--dry-run").json
    assert ready.snapshot() == before

    done = gpubuild(*uninstall)
    assert sorted(done.json["removed"]) == sorted(planned["removed"]) and done.json["dependents"] == ["user"]
    assert not [*ready.site.glob("pycuda*"), *ready.root.glob("share/gpubuild/cuda-*")]
    assert (ready.site / "numpy").is_dir() and gpubuild("status", "--python", ready, "--json").codes == []
    assert gpubuild(*uninstall, expect=3).cause["code"] == "not-installed-in-this-env"

    assert "undid the uninstall of PyCUDA 2026.1" in gpubuild("rollback", "--python", ready).stdout
    assert ready.snapshot() == before


def test_a_toolkit_that_another_install_uses_stays(first_build, ready, tmp_path, without_driver):
    """A stand-in plays the other install: it has a copy of PyCUDA's record."""
    gpubuild("pycuda", "--python", ready, "--cuda", "13.0", "--offline")
    ready.pip("install", "--no-index", stand_in_wheel(tmp_path, "other", "1"))
    record = next(ready.site.glob("pycuda-*/gpubuild.json"))
    (ready.site / "other-1.dist-info/gpubuild.json").write_text(record.read_text())
    for command in ("uninstall", "rollback", "rollback"):
        gpubuild(command, "pycuda", "--python", ready)
        assert (ready.root / "share/gpubuild/cuda-13.0/bin/nvcc").exists()
    assert not (ready.site / "pycuda").exists()


def test_condas_copy_goes_and_comes_back(conda_pycuda, tmp_path):
    conda = conda_pycuda.clone(tmp_path / "env")
    before = conda.snapshot()
    gpubuild("uninstall", "pycuda", "--python", conda)
    assert not [*conda.site.glob("pycuda*"), *conda.root.glob("conda-meta/pycuda-*")]
    gpubuild("rollback", "--python", conda)
    assert conda.snapshot() == before
