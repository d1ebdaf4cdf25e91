"""Installs the toolkit for other programs, and works out the environment variables that they need."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from gpubuild.core.codes import Code
from gpubuild.core.errors import UnsupportedError
from gpubuild.core.findings import Finding
from gpubuild.core.request import Request
from gpubuild.core.results import EnvResult, SyncResult
from gpubuild.inspect.pytorch import cuda_of_pytorch
from gpubuild.inspect.target import Target
from gpubuild.install.provenance import find_installed
from gpubuild.pipeline.execute import plan_steps, require_valid, run_builds
from gpubuild.pipeline.results import Session
from gpubuild.pipeline.run import Mode, open_run
from gpubuild.plan.plan import Plan
from gpubuild.plan.steps import Keep
from gpubuild.plan.view import expected_toolkit
from gpubuild.runtime.monitor import Monitor

TOOLKIT = "toolkit"


def provide_toolkit(session: Session[EnvResult], request: Request) -> EnvResult:
    """Install the toolkit unless it is up to date, and return the result with the variables.

    An environment that needs no change is not locked, and need not be writable.
    """
    plan, is_installed = _plan(session, request)
    if not is_installed:
        before = find_installed(plan.target, plan.recipe.distribution)

        def publish(result: SyncResult) -> None:
            session.result = replace(session.result, changed=result.changed, unfinished=result.unfinished)
            session.note(*result.findings)

        run_builds(session.part(SyncResult(), publish), [request], Mode())
        plan, _ = _plan(session, request)
        where = plan.target.root
        session.monitor.say("installed", f"the toolkit in {where}; `gpubuild uninstall {TOOLKIT}` removes it")
        session.note(*_major_version_changed(before.provenance.cuda if before else "", plan))
    toolkit = expected_toolkit(plan)
    wanted = plan.recipe.variables(plan.recipe_context(toolkit))
    variables, conflicts = merged_with(os.environ, wanted, plan.target)
    # A variable is not a conflict if its path resolves, through any links, to the chosen toolkit.
    session.note(
        *_conflict_warning(name for name in conflicts if Path(os.environ[name]).resolve() != toolkit.root)
    )
    return replace(
        session.result, variables=variables, cuda=str(toolkit.version), environment=plan.target.root
    )


def merged_with(
    current: Mapping[str, str], wanted: Mapping[str, str | Sequence[Path]], target: Target
) -> tuple[dict[str, str], list[str]]:
    """Merge the toolkit's environment variables (`wanted`) with the user's variables (`current`).

    Return the variables to set, and a list of conflicts. A conflict is the name of a variable that holds a
    single value, and that the user has set differently. The user's value is kept.

    In a list of folders or flags, the user's entries come first. PATH is the exception, because nvcc and the
    target environment's programs must be found first.
    """
    variables = {"VIRTUAL_ENV": str(target.prefix)} if target.is_venv else {}
    variables |= {"CONDA_PREFIX": str(target.prefix)} if target.is_conda else {}
    conflicts = []
    for name, value in {"PATH": (), **wanted}.items():
        user_value = current.get(name, "")
        if not isinstance(value, str):
            toolkit_folders, user_folders = (
                list(map(str, value)),
                user_value.split(os.pathsep) if user_value else [],
            )
            folders = (
                [*toolkit_folders, str(target.scripts), str(target.python.parent), *user_folders]
                if name == "PATH"
                else [*user_folders, *toolkit_folders]
            )
            variables[name] = os.pathsep.join(dict.fromkeys(folders))
        elif name.endswith("FLAGS"):
            variables[name] = user_value if value in user_value else f"{user_value} {value}".strip()
        else:
            variables[name] = user_value or value
            if user_value and user_value != value:
                conflicts.append(name)
    return variables, conflicts


def _plan(session: Session[EnvResult], request: Request) -> tuple[Plan, bool]:
    """Return the plan, and whether the toolkit is already installed.

    No progress is reported, so that gpubuild's messages do not mix with the output of the user's command.
    """
    quiet = Session(SyncResult(), Monitor(), session.registry, lambda _: None)
    require_valid(quiet, [request], Mode())
    with open_run(quiet, request) as run:
        try:
            (step,) = plan_steps(run, [request], Mode())
        except UnsupportedError as error:
            if not (request.cuda or request.cuda_root) and (cuda := cuda_of_pytorch(run.target)):
                evidence = f"{error.finding.evidence}\nthe environment's PyTorch was built with CUDA {cuda}"
                remedy = f"{error.finding.remedy}\nor install a PyTorch that was built with another CUDA"
                error.finding = replace(error.finding, evidence=evidence.strip(), remedy=remedy)
            raise
    return (step.candidate.plan, True) if isinstance(step, Keep) else (step.candidates[0].plan, False)


def _conflict_warning(names: Iterator[str]) -> Iterator[Finding]:
    # A list of architectures is the user's choice of what to build for, and cannot clash with the toolkit.
    if clashing := [name for name in names if "ARCH" not in name]:
        evidence = "\n".join(f"{name}={os.environ[name]}" for name in clashing)
        summary = "your environment variables were kept, although they differ from the toolkit's values"
        yield Finding(Code.VARIABLE_KEPT, "warning", summary, evidence, f"unset {' '.join(clashing)}")


def _major_version_changed(before: str, plan: Plan) -> Iterator[Finding]:
    now = expected_toolkit(plan).version
    if before and now and before.partition(".")[0] != str(now.major):
        summary = (
            f"the toolkit changed from CUDA {before} to {now}, so what you built with it may no longer load"
        )
        yield Finding(
            Code.TOOLKIT_CHANGED,
            "warning",
            summary,
            remedy="rebuild those packages\nor undo the change with `gpubuild rollback`",
        )
