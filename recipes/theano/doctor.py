"""The checks that `doctor` runs on an installed Theano."""

from __future__ import annotations

from gpubuild.recipe import DoctorContext, Finding, within

from . import cudnn
from .options import TheanoOptions


def diagnose(ctx: DoctorContext[TheanoOptions]) -> None:
    if ctx.options is not None:
        ctx.passed(ctx.ask("probes/without_device.py", "paths"))
        return
    if "pygpu" in ctx.installed and ctx.driver.library and ctx.system.name == "linux":
        cudnn.diagnose(ctx)
    numpy = ctx.installed.get("numpy", "0")
    if ctx.copy.version.startswith("1.0") and within(numpy, ">=1.22"):
        # With NumPy 1.22 and 1.23, a Theano flag works around the problem, so the finding is only "info".
        summary = f"Theano {ctx.copy.version} was written for NumPy before 1.22, but {numpy} is installed"
        finding = Finding(
            "numpy-mismatch",
            "info" if within(numpy, "<1.24") else "warning",
            summary,
            remedy=ctx.repair.elsewhere(),
        )
        can_repair = within(numpy, "<2") and within(ctx.python.full_version, ">=3.7,<3.12")
        ctx.note(finding.fixed_by(ctx.repair) if can_repair and ctx.system.name == "linux" else finding)
