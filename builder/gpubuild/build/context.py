"""Implements the context of a recipe's `build` hook. recipe/contexts.py describes its members."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path

from gpubuild.build.extensions import build_project, project_of_setup_py
from gpubuild.build.for_windows import build_for_windows
from gpubuild.build.job import BuildJob
from gpubuild.build.patches import apply_patches
from gpubuild.core.codes import Code
from gpubuild.core.errors import BuildError
from gpubuild.core.findings import Finding
from gpubuild.obtain.fetcher import Fetcher
from gpubuild.obtain.source import release_tree
from gpubuild.plan.context import PlanContextImpl
from gpubuild.platforms.mingw import MinGw
from gpubuild.recipe.project import Project
from gpubuild.runtime.process import Completed


class BuildContextImpl(PlanContextImpl):
    def __init__(self, job: BuildJob, fetcher: Fetcher, numpy_version: str) -> None:
        super().__init__(job.plan.survey, job.plan.variant, job.toolkit)
        self.tree, self.scratch, self.launcher = job.tree, job.folder, job.plan.machine.compilers.launcher
        self.python_include = job.python_include
        self.jobs, self.is_release = 1 if job.plan.portable else job.plan.jobs, job.plan.source.tree is None
        self.numpy_version = numpy_version
        self.notes: list[Finding] = []
        self._job, self._fetcher = job, fetcher

    def supplement_tree(self) -> Path:
        plan = self._job.plan.supplement
        if plan is None or plan.source.release is None:
            title = self._job.plan.recipe.title
            summary = (
                f"this build needs files from a release, but {title} {self.version} is not a known release"
            )
            raise self.failure(summary)
        folder = self.scratch / "supplement"
        tree = release_tree(plan.recipe, plan.source.release, self._fetcher, folder, self._job.step)
        apply_patches(plan, tree, self._job.step)
        return tree

    def attempt(self, command: Sequence[str | Path], env: Mapping[str, str] | None = None) -> Completed:
        return self._job.attempt(command, env)

    def run(self, *command: str | Path, or_else: str) -> None:
        if not (result := self.attempt(command)).ok:
            raise self._job.failure(result, or_else)

    def run_backend(self, settings: Mapping[str, str] | None = None) -> None:
        compiler, includes = self._job.plan.compiler, self._job.includes
        variables = compiler.setuptools_variables(self.launcher, includes, self.scratch) if compiler else {}
        self._job.run_backend(self.tree, settings, variables)

    def read_setup_py(self) -> Project:
        return project_of_setup_py(self._job)

    def compile(self, project: Project) -> None:
        if isinstance(compiler := self._job.compiler, MinGw):
            build_for_windows(self._job, compiler, project)
        else:
            build_project(self._job, project)

    def note(self, finding: Finding) -> None:
        self.notes.append(finding)

    def failure(self, summary: str) -> BuildError:
        return BuildError(
            Code.BUILD_FAILED, summary, self._job.step.with_log(""), self.options.build_remedy()
        )
