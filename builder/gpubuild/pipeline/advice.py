"""Warns when conda, pixi or uv could undo an install, or when a running notebook would not see it."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from gpubuild.core.codes import Code
from gpubuild.core.errors import UsageError
from gpubuild.core.findings import Finding
from gpubuild.inspect.copies import Copy
from gpubuild.inspect.distributions import visible_distributions
from gpubuild.inspect.project import find_project
from gpubuild.install.conda_pins import Held, is_pixi_environment, pinned_file
from gpubuild.plan.plan import Plan
from gpubuild.project.files import read_files

# Environment variables that are set by Jupyter's server, the IPython kernel, Colab and Kaggle.
_NOTEBOOK_VARIABLES = ("JPY_PARENT_PID", "JPY_SESSION_NAME", "COLAB_RELEASE_TAG", "KAGGLE_KERNEL_RUN_TYPE")


def advice_after_install(plan: Plan, held: Held, removed: Sequence[Copy]) -> list[Finding]:
    # On a first install, a notebook's kernel cannot have imported an earlier copy.
    had_earlier_copy = removed or plan.survey.copies
    return [
        *_conda_advice(plan, held),
        *_uv_advice(plan),
        *(notebook_advice(plan.recipe.title) if had_earlier_copy else ()),
    ]


def notebook_advice(title: str) -> Iterator[Finding]:
    if any(map(os.environ.get, _NOTEBOOK_VARIABLES)) or "matplotlib_inline" in os.environ.get(
        "MPLBACKEND", ""
    ):
        yield Finding(
            Code.RESTART_KERNEL,
            "warning",
            f"this notebook's kernel needs a restart, since it may have imported the earlier {title}",
            remedy="choose Kernel > Restart (in Colab, use the Runtime menu)",
        )


def _conda_advice(plan: Plan, held: Held) -> Iterator[Finding]:
    title, file = plan.recipe.title, pinned_file(plan.target)
    if is_pixi_environment(plan.target) and held.placeholders:
        listed = " and ".join(held.placeholders)
        summary = f"pixi will replace this {title} the next time that pixi updates {listed}"
        remedy = f"after a `pixi update` or `pixi reinstall`, run this again:\n{plan.rebuild_request}"
        yield Finding(Code.PIXI_MAY_UNDO, "warning", summary, "pixi ignores conda's pins", remedy)
        return
    if held.dependents:
        yield Finding(
            Code.CONDA_DEPENDENTS,
            "warning",
            f"conda's {', '.join(held.dependents)} is still installed, and depends on the replaced {title}",
            f"to satisfy that dependency, conda keeps an empty record of {' and '.join(held.placeholders)}",
            f"if a forced reinstall puts conda's copy back, run this again:\n{plan.rebuild_request}",
        )
    if held.pins and held.is_written:
        remedy = f"`gpubuild uninstall {plan.recipe.name}` removes these pins"
        yield Finding(Code.CONDA_PINNED, "info", f"{file} now pins {'; '.join(held.pins)}", remedy=remedy)
    elif held.pins:
        summary = f"conda may change the packages that {title} needs, because gpubuild cannot write to {file}"
        words = [word for pin in held.pins for word in ("--add", "pinned_packages", pin)]
        remedy = "in that environment, run:\n" + shlex.join(["conda", "config", "--env", *words])
        yield Finding(Code.CONDA_CONSTRAINTS_GONE, "warning", summary, remedy=remedy)


def _uv_advice(plan: Plan) -> Iterator[Finding]:
    target, title, name = plan.target, plan.recipe.title, plan.recipe.distribution
    projects = filter(None, [find_project(), find_project(target.root.parent)])
    project = next(
        (project for project in projects if Path(os.path.realpath(project.environment)) == target.root), None
    )
    lock = project.lock if project and project.uses_uv else None
    try:
        lines = read_files([lock] if lock else []).for_python(target.full_version)
    except UsageError:
        return
    locked = {name: found[-1] for name, found in lines.items() if found[-1].is_locked}
    visible = visible_distributions(target)
    wanted = [name, *(canonicalize_name(Requirement(text).name) for text in plan.variant.requires)]
    versions = {package: visible[package].version for package in wanted if package in visible}
    differing = {
        package: version
        for package, version in versions.items()
        if package not in locked or not locked[package].specifier.contains(version)
    }
    if not (lock and differing):
        return
    first = next(iter(differing))
    subject = f"this {title}" if first == name else f"{first}, which {title} depends on"
    # A release that comes from its own URL or from conda is on no package index, so uv cannot lock it.
    release = plan.source.release
    is_on_index = release and not (release.url or release.conda_files)
    pins = [
        f"{package}=={version}" for package, version in differing.items() if package != name or is_on_index
    ]
    fixes = [f"uv add --no-sync {' '.join(pins)}"] if pins else []
    if name in differing and not is_on_index:
        fixes.append(
            "use `uv sync --inexact` from now on\n"
            f"or make a wheel with `gpubuild wheel {plan.recipe.name}`, and add that wheel to the project"
        )
    if name in differing and name in locked:
        fixes.insert(
            0,
            f"to use the versions in the lock file, build again with `-c {shlex.quote(str(lock))}`\n"
            "or, to change the lock file:",
        )
    yield Finding(
        Code.UV_PROJECT_WILL_UNDO,
        "warning",
        f"`uv sync` will {'replace' if first in locked else 'remove'} {subject}",
        str(locked[first]) if first in locked else f"{lock} has no {first}",
        "\n".join(fixes),
    )
