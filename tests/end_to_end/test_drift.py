"""What `status` notices after an install, and that building again repairs it."""

import json
import shlex
import shutil

import pytest

from support.commands import gpubuild, sh
from support.stand_ins import stand_in_wheel

pytestmark = pytest.mark.slow


def status(environment, expect):
    return gpubuild("status", "--python", environment, "--json", expect=expect)


def test_status_shows_how_it_was_built(installed, first_build):
    text = gpubuild("status", "--python", installed, "-v").stdout
    for fact in ("2026.1 with GL", "gpubuild pycuda --gl", str(first_build.toolkit), "find-toolkit.patch"):
        assert fact in text
    assert status(installed, 0).codes == []
    assert not (installed.site / "pycuda-2026.1.dist-info/direct_url.json").exists()


def overwritten_by_pip(environment, scratch):
    environment.pip("install", "--no-index", stand_in_wheel(scratch, "pycuda", "1.0"))


def edited(environment, scratch):
    (environment.site / "pycuda/tools.py").write_text("")


def stray_extension(environment, scratch):
    (environment.site / "pycuda/_driver.so").touch()


def dependency_removed(environment, scratch):
    environment.pip("uninstall", "--yes", "mako")


def provenance_damaged(environment, scratch):
    (environment.site / "pycuda-2026.1.dist-info/gpubuild.json").write_text('{"format": 1, "version": 3}')


@pytest.mark.parametrize(
    "meddle", [overwritten_by_pip, edited, stray_extension, dependency_removed, provenance_damaged]
)
def test_the_printed_command_repairs_it(installed, tmp_path, meddle):
    meddle(installed, tmp_path)
    remedy = shlex.split(status(installed, 1).cause["remedy"])
    assert gpubuild(*remedy[1:], "--offline", "--test", "none", "--json").json["changed"]
    assert status(installed, 0).codes == []


@pytest.mark.parametrize(
    ("field", "value", "code"), [("numpy", "1.26.4", "numpy-mismatch"), ("python", "3.6.0", "python-changed")]
)
def test_a_changed_python_or_numpy_is_seen(installed, field, value, code):
    # Rewriting what the build recorded stands in for changing the environment, which a later test does.
    file = installed.site / "pycuda-2026.1.dist-info/gpubuild.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {field: value}))
    assert code in status(installed, 1).codes


@pytest.mark.extended
def test_a_really_changed_numpy_is_built_against_anew_only_if_it_is_not_served(installed, loadable):
    installed.pip("install", "numpy==1.26.4")
    assert status(installed, 0).codes == []
    assert installed.run("import pycuda.gpuarray, numpy; print(numpy.__version__)", env=loadable) == "1.26.4"
    installed.pip("install", "numpy==1.25.2")
    remedy = shlex.split(status(installed, 1).finding("numpy-mismatch")["remedy"])
    assert gpubuild(*remedy[1:], "--test", "none", "--json").json["changed"]
    assert status(installed, 0).codes == []


def test_a_toolkit_that_has_gone_is_seen_and_replaced(ready, first_build, tmp_path):
    sh("cp", "-al", first_build.toolkit, tmp_path / "cuda")
    gpubuild(*first_build.again, "--python", ready, "--cuda-root", tmp_path / "cuda")
    shutil.rmtree(tmp_path / "cuda")
    assert status(ready, 1).cause["code"] == "toolkit-changed"
    assert gpubuild(*first_build.again, "--python", ready).json["changed"]
    status(ready, 0)


def test_the_repair_command_for_a_private_source_has_neither_its_secret_nor_a_mask(installed):
    file = installed.site / "pycuda-2026.1.dist-info/gpubuild.json"
    stored = json.loads(file.read_text())
    words = [*stored["words"], "--source", "https://****@example.test/pycuda.tar.gz?****"]
    # An earlier release stored the source only among the words.
    del stored["source"]
    file.write_text(json.dumps(stored | {"words": words}))
    wanted = f"--source https://example.test/pycuda.tar.gz --sha256 {stored['source_sha256']}"
    assert wanted in status(installed, 1).cause["remedy"]
