"""`--prebuilt`, in real environments, computing on PoCL."""

import xml.etree.ElementTree as ElementTree

import pytest

from support import CHECKOUT
from support.commands import attempt, gpubuild, sh
from support.environments import conda_listing, make_conda, micromamba, snapshot, write_tree
from support.stand_ins import stand_in_wheel

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("pocl")]

MATCH = ["libgpuarray", "--match-pygpu", "--prebuilt", "--json"]
COMPUTE = """
import numpy, pygpu
x = pygpu.array(numpy.arange(4, dtype="float32"), context=pygpu.init("opencl0:0"), cls=pygpu.ndgpuarray)
print(pygpu.__version__, numpy.asarray(x * x))
"""
GEMV_IN_USED_MEMORY = """
import numpy, pygpu, pygpu.blas
context = pygpu.init("opencl0:0")
matrix, vector = (pygpu.array(numpy.ones(shape, "float32"), context=context) for shape in ((100, 8), 8))
results = []
for _ in range(20):
    freed = [pygpu.array(numpy.full(100, numpy.nan, "float32"), context=context) for _ in range(20)]
    del freed
    results.append(numpy.asarray(pygpu.blas.gemv(1.0, matrix, vector)))
print(numpy.unique(results))
"""


def test_condas_broken_pygpu_is_replaced_and_comes_back(broken_pygpu, tmp_path):
    conda = broken_pygpu.clone(tmp_path / "env")
    before = conda.snapshot()
    assert "has no attribute 'bool'" in attempt(conda.python, "-B", "-c", "import pygpu").stderr

    result = gpubuild(*MATCH, "--python", conda, "--junit", tmp_path / "junit.xml")
    assert "0.7.6, the release of the installed pygpu" in result.stderr
    assert conda.run(COMPUTE) == "0.7.6 [0. 1. 4. 9.]"
    assert conda.run(GEMV_IN_USED_MEMORY) == "[8.]"
    assert {"pygpu", "libgpuarray"} <= set(conda_listing(conda))
    assert [path.name for path in conda.root.glob("lib/libgpuarray*")] == ["libgpuarray.so"]

    tests = result.json["tests"]
    assert (tests["status"], tests["failed"]) == ("passed", 0) and "a CPU" in tests["device"]
    passed = [case for case in ElementTree.parse(tmp_path / "junit.xml").iter("testcase") if not len(case)]
    assert len(passed) == tests["passed"] > 100 and any(
        case.get("classname") == "test_blas" for case in passed
    )
    smoke = ["test", "--python", conda, "--test", "smoke", "--json"]
    assert gpubuild(*smoke, "--require-gpu", expect=6).cause["code"] == "tested-on-cpu"

    assert not gpubuild(*MATCH, "--python", conda).json["changed"]
    assert gpubuild("status", "--python", conda, "--json").codes == []
    gpubuild("rollback", "--python", conda)
    assert conda.snapshot() == before


@pytest.mark.extended
def test_a_plain_venv_on_311_gets_a_pygpu_whose_own_test_works_and_pip_removes_it(with_numpy):
    venv = with_numpy("3.11", "1.26")
    write_tree(
        venv.root, {"include/gpuarray/gone.h": "", "lib/libgpuarray.so.2": "", "lib/libgpuarray-static.a": ""}
    )
    result = gpubuild(*MATCH, "--python", venv, "--test", "smoke")
    assert (
        "the newest release, because pygpu is not installed" in result.stderr
        and not (venv.root / "include/gpuarray/gone.h").exists()
    )
    assert [path.name for path in venv.root.glob("lib/libgpuarray*")] == ["libgpuarray.so"]
    assert venv.run(COMPUTE) == "0.7.6 [0. 1. 4. 9.]"
    assert venv.run("import pygpu; print(pygpu.test(sample=1))").endswith("True")
    # Cython's tracebacks use what the patches change.
    assert 'gpuarray.pyx", line' in attempt(venv.python, "-c", "import pygpu; pygpu.init('nothing')").stderr

    venv.pip("uninstall", "--yes", "pygpu")
    assert not [path for path in snapshot(venv.root) if "gpuarray" in path and not path.startswith("share")]


@pytest.mark.extended
def test_an_installed_075_is_matched_with_075(with_numpy, tmp_path):
    venv = with_numpy("3.8", "1.23")
    files = {
        "pygpu/__init__.py": "raise ImportError",
        "pygpu/_version.py": """version_json = '{"version": "0.7.5"}'""",
    }
    venv.uv("install", "--no-index", stand_in_wheel(tmp_path, "pygpu", "0+unknown", files))
    assert gpubuild(*MATCH, "--python", venv, "--test", "none").json["version"] == "0.7.5"
    assert venv.run(COMPUTE) == "0.7.5 [0. 1. 4. 9.]"


@pytest.mark.extended
def test_theano_works_afterwards_whatever_stale_copies_are_around(
    theano, stale_headers, other_library, tmp_path
):
    conda = theano.clone(tmp_path / "env")
    stale_headers(conda.root / "include")
    around = {"CPATH": stale_headers(tmp_path / "old"), "LD_LIBRARY_PATH": other_library, "HOME": tmp_path}
    check = [conda.python, CHECKOUT / "examples/theano_gpu_check.py", "opencl0:0"]
    failed = attempt(*check, env=around | {"LC_ALL": "C"})
    assert failed.status and "'gpucontext_props' has not been declared" in failed.stdout + failed.stderr
    assert (
        gpubuild("explain", "--json", input=failed.stderr.encode()).cause["code"] == "gpuarray-version-skew"
    )
    doctor = ["doctor", "--python", conda, "--json"]
    assert gpubuild(*doctor, env=around, expect=1).cause["code"] == "gpuarray-version-skew"

    assert "theano-cache" in gpubuild(*MATCH, "--python", conda, "--test", "none", env=around).codes
    assert sh(*check, env=around).endswith("with correct values")
    assert "gpuarray-version-skew" not in gpubuild(*doctor, env=around).codes

    # No install can win over the user's own flags.
    rc = write_tree(tmp_path, {"rc": f"[gcc]\ncxxflags = -I{tmp_path}/old\n"}) / "rc"
    for setting in (
        {"THEANO_FLAGS": f"floatX=float32,gcc.cxxflags='-O2 -I{tmp_path}/old'"},
        {"THEANORC": rc},
    ):
        cause = gpubuild(*doctor, env=setting, expect=1).cause
        assert cause["code"] == "gpuarray-version-skew" and "gcc.cxxflags" in cause["remedy"]


@pytest.mark.extended
def test_condas_theano_stays_and_its_solver_leaves_the_build_and_numpy_alone(tmp_path):
    conda = make_conda(tmp_path / "env", "python=3.10", "numpy=1.23", "theano=1.0.5")
    pinned = conda.root / "conda-meta/pinned"
    pinned.write_text("python 3.10.*")
    result = gpubuild(*MATCH, "--python", conda, "--test", "none")
    assert "theano" in result.finding("conda-dependents")["summary"] and "theano" in conda_listing(conda)
    micromamba("update", conda, "--all")
    micromamba("install", conda, "toolz", "pygpu")
    assert conda.run(COMPUTE) == "0.7.6 [0. 1. 4. 9.]" and conda_listing(conda)["numpy"].startswith("1.")
    gpubuild("status", "--python", conda)

    gpubuild("uninstall", "libgpuarray", "--python", conda)
    assert pinned.read_text() == "python 3.10.*\n" and "pygpu" not in conda_listing(conda)


@pytest.mark.extended
def test_with_no_dependent_numpy_is_held_and_a_pin_added_since_survives_a_rollback(tmp_path):
    conda = make_conda(tmp_path / "env", "python=3.10", "numpy=1.23", "pygpu")
    gpubuild(*MATCH, "--python", conda, "--test", "none")
    micromamba("update", conda, "--all")
    assert conda.run(COMPUTE) == "0.7.6 [0. 1. 4. 9.]"
    assert "pygpu" in conda_listing(conda)
    with (conda.root / "conda-meta/pinned").open("a") as pinned:
        pinned.write("toolz <1\n")
    gpubuild("rollback", "--python", conda)
    assert "toolz <1" in (conda.root / "conda-meta/pinned").read_text() and "pygpu" in conda_listing(conda)


@pytest.mark.extended
def test_pixi_leaves_the_build_alone_and_the_printed_command_mends_a_reinstall(tmp_path):
    pixi, project = make_conda(tmp_path / "tool", "pixi").root / "bin/pixi", tmp_path / "project"
    sh(pixi, "init", project)
    sh(pixi, "add", "python=3.10", "numpy=1.23", "pygpu", cwd=project)
    (project / "src").mkdir()
    warning = gpubuild(*MATCH, "--test", "none", cwd=project / "src").finding("pixi-may-undo")
    sh(pixi, "add", "toolz", cwd=project)
    assert sh(pixi, "run", "python", "-B", "-c", COMPUTE, cwd=project) == "0.7.6 [0. 1. 4. 9.]"
    gpubuild("status", cwd=project)

    sh(pixi, "reinstall", "pygpu", cwd=project)
    gpubuild("status", cwd=project, expect=1)
    gpubuild(*warning["remedy"].partition("gpubuild ")[2].split(), "--test", "none", cwd=project)
    gpubuild("status", cwd=project)


@pytest.mark.extended
def test_pins_that_cannot_be_written_come_with_a_command_that_works(tmp_path):
    conda = make_conda(tmp_path / "env", "python=3.10", "numpy=1.23", "pygpu", "conda")
    shared = write_tree(tmp_path, {"pinned": "python 3.10.*\n"}) / "pinned"
    (conda.root / "conda-meta/pinned").symlink_to(shared)
    warning = gpubuild(*MATCH, "--python", conda, "--test", "none").finding("conda-constraints-gone")
    active = {"CONDA_PREFIX": conda, "PATH": f"{conda}/bin:/usr/bin:/bin"}
    sh("sh", "-c", warning["remedy"].splitlines()[-1], env=active)
    micromamba("update", conda, "--all")
    assert conda_listing(conda)["numpy"].startswith("1.") and shared.read_text() == "python 3.10.*\n"
