"""Gets the planned wheel: from the cache, or by compiling it."""

from __future__ import annotations

import contextlib
import json
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from gpubuild.build.job import BuildJob
from gpubuild.build.key import wheel_key
from gpubuild.build.patches import apply_patches
from gpubuild.cli.output import Console, Step
from gpubuild.core import fs
from gpubuild.core.findings import Finding
from gpubuild.obtain.build_inputs import BuildInputs, build_tools
from gpubuild.obtain.source import release_tree
from gpubuild.plan.plan import Plan
from gpubuild.runtime.tasks import Tasks


@dataclass(frozen=True)
class Built:
    key: str
    wheel: Path
    # Upstream's tests, which its wheel does not carry. The folder may be absent.
    suite: Path
    from_cache: bool
    warnings: tuple[Finding, ...]


@contextlib.contextmanager
def built_wheel(plan: Plan, supplies: BuildInputs, work: Path, console: Console) -> Iterator[Built]:
    """The cache entry stays locked for the block."""
    key = wheel_key(plan, supplies.toolkit, supplies.numpy.version)
    folder = work / "build"
    with contextlib.ExitStack() as stack:
        with console.step("build") as step:

            def fill(entry: Path) -> None:
                _compile(plan, supplies, folder, entry, console, step)

            cache = supplies.fetcher.cache
            entry = stack.enter_context(cache.entry("wheels", key, fill, step, refill=plan.request.force))
            wheel, from_cache = next(entry.glob("*.whl")), not folder.exists()
            step.summary = wheel.name + (", from the cache" if from_cache else "")
        warnings = [Finding(**fields) for fields in json.loads((entry / "warnings.json").read_text())]
        yield Built(key, wheel, entry / "suite", from_cache, tuple(warnings))


def _compile(
    plan: Plan, supplies: BuildInputs, folder: Path, entry: Path, console: Console, step: Step
) -> None:
    folder.mkdir()
    with Tasks() as tasks:
        tools = tasks.start(lambda: build_tools(plan, supplies.fetcher, console))
        with console.step("source") as fetching:
            release = plan.source.release
            tree = plan.source.tree or (
                release and release_tree(plan.recipe, release, supplies.fetcher, folder / "archive", fetching)
            )
    assert tree
    job = BuildJob(plan, supplies.toolkit, tools.result(), supplies.numpy.folder, folder, entry, step)
    tree.rename(job.tree)

    job.notes.extend(apply_patches(plan, job.tree))
    for name, text in plan.recipe.configuration(plan, supplies.toolkit).items():
        step.log(f"{name}:\n{text}")
        (job.tree / name).write_text(text, encoding="utf-8")
    job.link_inputs()
    step.announce(f"compiling with {plan.jobs} {'job' if plan.jobs == 1 else 'jobs'}")
    plan.recipe.build(job)
    (entry / "warnings.json").write_text(json.dumps([vars(note) for note in job.notes]))
    if plan.recipe.suite_folder and fs.is_folder(job.tree / plan.recipe.suite_folder):
        shutil.copytree(job.tree / plan.recipe.suite_folder, entry / "suite", copy_function=shutil.copyfile)
