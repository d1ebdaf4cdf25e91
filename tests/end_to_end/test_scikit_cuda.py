import pytest

from support.commands import attempt, gpubuild
from support.contract import stand_in_toolkit_for_all
from support.environments import Environment
from support.stand_ins import stand_in_driver, symbols_of

pytestmark = pytest.mark.slow


def test_in_an_empty_venv_pycuda_is_built_first_with_the_same_cuda(venv, without_driver, loadable):
    build = ["scikit-cuda", "--python", venv, "--cuda", "13.0", "--no-linalg", "--json"]
    plan = gpubuild(*build, "--dry-run").json["plan"]
    assert plan["first"]["pycuda"]["toolkit"]["version"] == plan["toolkit"]["version"] == "13.0"
    assert gpubuild(*build).json["built_first"] == ["pycuda"]
    assert (
        venv.run("import skcuda.fft, pycuda.driver as d; print(d.get_version()[:2])", env=loadable)
        == "(13, 0)"
    )
    assert not gpubuild(*build).json["changed"]


def test_with_no_install_a_missing_pycuda_is_refused(venv):
    result = gpubuild("scikit-cuda", "--python", venv, "--no-install", "--json", expect=3)
    assert result.cause["remedy"].startswith("gpubuild pycuda")


def test_fft_and_misc_import_with_no_setuptools_and_only_versioned_libraries(
    installed, without_driver, loadable
):
    before = installed.snapshot()
    gpubuild("scikit-cuda", "--python", installed, "--cuda", "13.0", "--no-linalg")
    gpubuild("doctor", "--python", installed)
    maps = "import skcuda.fft, skcuda.misc; print(open('/proc/self/maps').read())"
    assert "cuda-13.0-cudart-cublas-cufft/lib/libcufft" in installed.run(maps, env=loadable)
    gpubuild("rollback", "scikit-cuda", "--python", installed)
    assert installed.snapshot() == before


@pytest.mark.extended
@pytest.mark.parametrize("cuda", ["12.4", "13.0"])
def test_every_module_loads_and_a_removed_function_says_so(without_driver, tmp_path, cuda):
    result = gpubuild("scikit-cuda", "--create", tmp_path / "env", "--cuda", cuda)
    assert "skcuda.linalg, skcuda.special, skcuda.integrate, skcuda.cusparse load" in result.stderr
    environment = Environment(tmp_path / "env")
    symbols = [*symbols_of(environment.pycuda_extension, "undefined"), "cuPointerGetAttribute"]
    code = "from skcuda import cusparse; cusparse._libcusparse.cusparseSdense2csr()"
    said = attempt(
        environment.python, "-c", code, env=stand_in_driver(tmp_path / "driver", 13000, symbols=symbols)
    )
    assert (
        "cusparseSdense2csr is not in libcusparse.so.12: this version of CUDA has removed it" in said.stderr
    )


@pytest.mark.extended
def test_nvidias_wheels_in_the_environment_are_used_where_they_are(installed, without_driver, loadable):
    installed.uv("install", "cuda-toolkit[cudart,cublas,cufft,cusolver,cusparse]==13.0.*")
    gpubuild("scikit-cuda", "--python", installed)
    maps = installed.run("import skcuda.linalg; print(open('/proc/self/maps').read())", env=loadable)
    assert "site-packages/nvidia/cu13/lib/libcusolver" in maps
    assert not list(installed.root.glob("share/gpubuild/cuda-*cusolver*"))


def test_a_named_toolkit_with_no_cusolver_serves_unless_linalg_is_asked_for(installed, tmp_path):
    toolkit = stand_in_toolkit_for_all(tmp_path / "cuda")
    plan = ["scikit-cuda", "--python", installed, "--cuda-root", toolkit, "--dry-run", "--json"]
    result = gpubuild(*plan)
    assert result.json["plan"]["settings"]["linalg_unavailable"] and "toolkit-part-missing" in result.codes
    assert gpubuild(*plan, "--linalg", expect=3).cause["code"] == "cuda-headers-missing"


@pytest.mark.extended
def test_a_folder_that_was_gathered_with_no_cusolver_still_installs(installed, without_driver, tmp_path):
    build = ["scikit-cuda", "--python", installed, "--cuda", "13.0"]
    gpubuild(*build, "--no-linalg", "--download-only", tmp_path / "kit")
    offline = [*build, "--offline", "--find-links", tmp_path / "kit", "--json"]
    empty = {"GPUBUILD_CACHE_DIR": tmp_path / "cache"}
    assert gpubuild(*offline, "--linalg", env=empty, expect=3).cause["code"] == "toolkit-unobtainable"
    result = gpubuild(*offline, env=empty)
    assert result.json["changed"] and "toolkit-part-missing" in result.codes
    assert not gpubuild(*offline, env=empty).json["changed"]
    # The fallback is not remembered as if --no-linalg had been given.
    assert gpubuild(*build, "--json").json["changed"]
    assert "cusolver" in (installed.site / "skcuda/_toolkit.json").read_text()
