"""Formats each command's result as text for people to read."""

from __future__ import annotations

import shlex
from collections.abc import Iterable, Mapping, Sequence

from gpubuild.cli.output import Console
from gpubuild.core.outcome import Outcome
from gpubuild.core.results import (
    NOT_REACHED,
    BuildResult,
    CopySummary,
    DoctorResult,
    PackageStatus,
    PlanSummary,
    Result,
    RollbackResult,
    StatusResult,
    SyncResult,
    TestResult,
    ToolkitSummary,
    UninstallResult,
)
from gpubuild.registry import Registry

_NO_PACKAGES = {"packages": ["none of the packages that gpubuild builds is installed"]}


def show(result: Result, console: Console) -> None:
    match result:
        case BuildResult():
            _build(result, console)
            _downloads([result], console)
        case SyncResult():
            for build in result.builds:
                _build(build, console)
            _downloads(result.builds, console)
        case TestResult():
            for package, outcome in result.packages.items():
                _tests(Registry().get(package).title, outcome, console)
        case RollbackResult():
            for change in result.undone:
                console.show(f"undid {change}")
            if result.undone and result.ok:
                console.show("the files that were there before are restored")
                console.show("to see whether earlier changes can be undone too, run `gpubuild status`")
        case UninstallResult():
            _rows({"removed" if result.changed else "would remove": result.removed}, console)
            if result.changed:
                console.show("to undo this, run `gpubuild rollback`")
                console.show("to delete the backup and free its space, run `gpubuild cache prune --backups`")
        case StatusResult() if result.python:
            rows = {
                package.package: _status(package, console) for package in result.packages if package.copies
            }
            _rows({"target": [result.target], **(rows or _NO_PACKAGES)}, console)
        case DoctorResult() if result.python:
            _doctor(result, console)


def aftermath(result: Result) -> str:
    """Return the last line to print after an error, which says what state the environment is in."""
    if not isinstance(result, BuildResult | SyncResult | RollbackResult | UninstallResult):
        return ""
    if result.unfinished:
        what = "rollback" if isinstance(result, RollbackResult) else "change"
        return f"The {what} is unfinished. Run `gpubuild rollback`."
    builds = (
        result.builds
        if isinstance(result, SyncResult)
        else [*result.built_first, result]
        if isinstance(result, BuildResult)
        else []
    )
    if installed := [build.title for build in builds if build.installed]:
        return f"{' and '.join(installed)} {'is' if len(installed) == 1 else 'are'} still installed."
    if result.kept_environment:
        return f"The new environment in {result.kept_environment} was not removed."
    if not result.changed:
        return "Your environment was not changed."
    if isinstance(result, RollbackResult):
        return "The rollback is complete."
    if isinstance(result, UninstallResult) and result.removed:
        return "The uninstall is complete."
    if isinstance(result, SyncResult) and not any(build.changed for build in builds):
        return "uv installed the project's locked packages. Nothing else was changed."
    return "An unfinished change was undone. Nothing else was changed."


def _rows(groups: Mapping[str, Iterable[object]], console: Console) -> None:
    for label, texts in groups.items():
        for number, text in enumerate(texts):
            console.show_row("" if number else label, str(text))


def _patches(names: Sequence[str], console: Console) -> Sequence[str]:
    if not names:
        return ["none"]
    return names if console.verbosity > 0 else [f"{len(names)} (-v lists them)"]


def _plan(plan: PlanSummary, console: Console) -> None:
    groups: dict[str, Iterable[object]] = {
        "source": [f"{plan.origin}, sha256 {plan.sha256}"],
        "patches": _patches(plan.patches, console),
        "jobs": [plan.jobs],
        "would add": plan.add,
        "would remove": plan.remove,
    }
    _rows(groups, console)
    if plan.obtains_toolkit or plan.obtains_compiler:
        size = "an unknown amount" if plan.download_size is None else f"{plan.download_size / 1e6:.0f} MB"
        wanted = {"the toolkit": plan.obtains_toolkit, "the compiler": plan.obtains_compiler}
        what = " and ".join(name for name, is_needed in wanted.items() if is_needed)
        console.show_row("download", f"{size} for {what}, not counting what is cached")
    for name, text in plan.configuration.items():
        console.show(f"\n{name}:\n{text.rstrip()}")


def _build(result: BuildResult, console: Console) -> None:
    for needed in result.built_first:
        if needed.installed == "new":
            console.show(f"installed {needed.title} in {needed.environment}")
    planned = [build for build in (*result.built_first, result) if build.plan]
    for build in planned:
        assert build.plan
        if len(planned) > 1:
            console.show(f"\nthe plan for {build.title}:")
        _plan(build.plan, console)
    for wheel in result.wheels or filter(None, [result.wheel]):
        console.show(f"built {wheel}")
    if result.installed == "already":
        console.show(f"{result.title} is already installed in {result.environment}")
    elif result.installed:
        console.show(f"installed {result.title} in {result.environment}")
    if (
        result.tests.cases
        or result.tests.checks
        or (result.installed == "new" and result.tests != NOT_REACHED)
    ):
        _tests(Registry().get(result.package).title, result.tests, console)


def _downloads(builds: Iterable[BuildResult], console: Console) -> None:
    if files := {file for build in builds for file in build.downloaded or ()}:
        folder = shlex.quote(str(min(files).parent))
        console.show(f"downloaded {len(files)} files to {folder}")
        console.show(f"to build with no network, add: --offline --find-links {folder}")


def _tests(package: str, outcome: Outcome, console: Console) -> None:
    console.show(f"tests of {package}: {outcome}")
    if outcome.device:
        console.show(outcome.device, prefix="  device: ")


def _copies(copies: Iterable[CopySummary]) -> list[str]:
    return [f"{'the copy that Python uses' if copy.wins else 'an unused copy'}: {copy}" for copy in copies]


def _status(package: PackageStatus, console: Console) -> list[str]:
    built = package.build
    if built is None:
        return ["not built by gpubuild", *_copies(package.copies)]
    numpy, compiler = (
        built["numpy"] and f" and NumPy {built['numpy']}",
        built["compiler"] and f", by {built['compiler']}",
    )
    place = built["cuda_root"] and f" in {built['cuda_root']}"
    return [
        f"{package.label}, " + ("a portable wheel" if built["portable"] else f"installed {built['time']}"),
        f"{'built with the options of' if built['portable'] else 'to build it again'}: {package.request}",
        f"uses CUDA {built['cuda']}{place}" if built["cuda"] else "built without a CUDA toolkit",
        f"built for Python {built['python'] or 3}{numpy}{compiler}",
        f"patches applied to the source: {', '.join(_patches(built['patches'], console))}",
        f"{package.backups} {'change' if package.backups == 1 else 'changes'} can be rolled back",
        *_copies(package.copies),
    ]


def _doctor(result: DoctorResult, console: Console) -> None:
    driver = (
        result.driver_library
        and f"CUDA {result.driver_cuda or 'of unknown version'} ({result.driver_library})"
    )
    groups = {
        "driver": [driver or "none"],
        "GPUs": [f"{gpu.name} (sm_{gpu.architecture}, {gpu.memory / 2**30:.0f} GiB)" for gpu in result.gpus],
        "toolkits": list(map(_toolkit, result.toolkits)),
        "compiler": [result.compiler or "none"],
        "Python": [result.target.removeprefix("Python ")],
        "NumPy": [result.numpy or "none"],
    }
    _rows({label: texts or ["none"] for label, texts in groups.items()}, console)
    _rows(
        {found.package: [*_copies(found.copies), *found.observations] for found in result.packages}, console
    )
    if result.ok:
        console.show("no error was found")


def _toolkit(toolkit: ToolkitSummary) -> str:
    name = f"CUDA {toolkit.version} in {toolkit.root}" if toolkit.version else str(toolkit.root)
    return f"{name} ({toolkit.found_by})" + "".join(f"; it {fault}" for fault in toolkit.faults)
