"""How a PyCUDA build is verified without a GPU, and tested with one."""

from __future__ import annotations

from pathlib import Path

from gpubuild.build.verification import Verification
from gpubuild.core import cuda
from gpubuild.core.findings import Finding
from gpubuild.platforms.elf import linkage_if_elf
from gpubuild.recipe import Settings
from gpubuild.testing.runner import TestRun

PROBES = Path(__file__).parent / "probes"
GL_SYMBOL = "cuGraphicsGLRegisterBuffer"
# Each needs between 4.5 and 17 GB on the device, and up to 13 GB on the host.
_HEAVY_TESTS = ("test_curand_wrappers_8gb", "test_curand_wrappers_16gb", "test_big_array_")
_WHAT_FAILED = {
    "load": "does not load",
    "features": "lacks what was asked for",
    "kernel": "cannot compile a kernel",
}


def verify(verification: Verification) -> None:
    settings, version = verification.plan.settings, verification.toolkit.version
    assert version
    linkage = verification.driver_extension("pycuda._driver")
    if settings["gl"] and GL_SYMBOL not in linkage.undefined:
        raise verification.failure("gl-missing", "was compiled without GL", f"it does not call {GL_SYMBOL}")

    gpus = verification.plan.facts.driver.gpus
    architecture = gpus[0].architecture if gpus else cuda.oldest_architecture(version)
    arguments = [str(verification.sites[0]), *_features(settings)]
    arguments += [f"sm_{architecture}"] * verification.staged
    symbols = cuda.driver_symbols(linkage.undefined)
    verification.require_checks(
        PROBES / "without_gpu.py", *arguments, meanings=_WHAT_FAILED, driver_symbols=symbols
    )
    if verification.staged:
        against = "the driver" if verification.plan.facts.driver.library else "a stub of the driver"
        verification.step.summary = (
            f"it loads against {against}, {'has GL, ' * settings['gl']}and compiles a kernel"
        )


def test(run: TestRun) -> None:
    features = _features(run.settings or {})
    run.smoke(PROBES / "compute.py", *features, *["take"] * (run.settings is not None))
    # In a process of its own, since a GL driver may crash where CUDA works.
    for check in run.smoke(PROBES / "gl_round_trip.py", *features):
        if check.status == "not-run" and "gl" in features:
            remedy = "to check it, run `gpubuild test` where NVIDIA's EGL or an NVIDIA display is available"
            summary = "GL is compiled in, but this machine gave no GL context to try it with"
            run.notes.append(Finding("gl-context-failed", "warning", summary, check.detail, remedy))
    run.pytest_suite(heavy=_HEAVY_TESTS, conftest=PROBES / "suite_conftest.py")


def test_without_device(run: TestRun) -> None:
    extensions = [path for site in run.target.sys_path for path in site.glob("pycuda/_driver*.so")]
    called = {name for linkage in map(linkage_if_elf, extensions) if linkage for name in linkage.undefined}
    architecture = max(cuda.OLDEST_ARCHITECTURE.values())
    run.smoke(PROBES / "health.py", f"sm_{architecture}", "0", driver_symbols=cuda.driver_symbols(called))


def _features(settings: Settings) -> list[str]:
    return [feature for feature in ("gl", "curand") if settings.get(feature)]
