"""Tests an installed PyCUDA."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from gpubuild.recipe import Answers, Finding, TestContext

from .gl_routes import ask_each
from .options import PyCudaOptions

# Each of these tests needs between 4.5 and 17 GB on the device, and up to 13 GB on the host.
_HEAVY_TESTS = ("test_curand_wrappers_8gb", "test_curand_wrappers_16gb", "test_big_array_")
# One test in the suite compiles these generators one after another, which takes seconds for each. Spare
# workers compile them in advance. A smoke check compiles the sixth generator, XORWOW.
_GENERATORS = ("MRG32k3a", "Sobol32", "Sobol64", "ScrambledSobol32", "ScrambledSobol64")
# The architecture to compile for when there is no GPU. Every toolkit from CUDA 10 to 13 supports sm_75.
COMMON_ARCHITECTURE = 75


def test(ctx: TestContext[PyCudaOptions]) -> None:
    features = ctx.options.features if ctx.options else []
    ctx.check("probes/health.py", f"sm_{COMMON_ARCHITECTURE}", "0")
    if ctx.device:
        ctx.pytest(
            heavy=_HEAVY_TESTS, conftest="probes/suite_conftest.py", smoke=lambda: _smoke(ctx, features)
        )


def _smoke(ctx: TestContext[PyCudaOptions], features: list[str]) -> None:
    def checks_of(probe: str, *arguments: str) -> Callable[[], Answers]:
        return lambda: ctx.ask(probe, *arguments)

    work = [
        checks_of("probes/compute.py", *features, *(["take"] if ctx.options else [])),
        lambda: _gl_round_trip(ctx, features),
    ]
    if ctx.wants_suite and "curand" in features and ctx.workers >= len(work) + len(_GENERATORS):
        work += [checks_of("probes/generator.py", name) for name in _GENERATORS]
    compute_answers, gl_answers, *_ = ctx.together(*work)
    ctx.add_smoke(compute_answers)
    for case in ctx.add_smoke(gl_answers):
        if case.result == "skipped" and "gl" in features and not ctx.system.is_wsl:
            remedy = (
                "run `gpubuild test` on a display driven by an NVIDIA GPU, or with NVIDIA's EGL installed"
            )
            summary = "GL is compiled in, but was not tested, because this machine has no usable GL context"
            ctx.note(Finding("gl-context-failed", "warning", summary, case.detail, remedy))


def _gl_round_trip(ctx: TestContext[PyCudaOptions], features: list[str]) -> Answers:
    """Return the result of the GL interop check, from the first of GLX, EGL or WGL with which it can run.

    If the check cannot run at all, return a "not-run" result that lists the reasons.
    """
    reasons = []
    for answers in ask_each(ctx, "probes/gl_round_trip.py", *features):
        if any(check.status != "not-run" for check in answers.checks):
            return answers
        reasons.append(answers.checks[0].detail)
    not_run = {"check": "gl", "status": "not-run", "detail": "; ".join(dict.fromkeys(reasons))}
    return replace(answers, each=(not_run,))
