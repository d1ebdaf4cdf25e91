"""Applies a project's requirements and lock files to a command's requests.

Also reports each requirement line that gpubuild does not follow.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from gpubuild.core.codes import Code
from gpubuild.core.errors import ConflictError
from gpubuild.core.findings import Finding, first_few
from gpubuild.core.request import Request, StrPath
from gpubuild.core.results import SyncResult
from gpubuild.inspect.target import Target
from gpubuild.pipeline.results import Session
from gpubuild.plan.release import is_allowed, version_range
from gpubuild.plan.wanted import Wanted
from gpubuild.project.files import read_files, sets_of_files
from gpubuild.project.lines import index_name
from gpubuild.project.model import (
    PYTHON,
    Constraint,
    Contents,
    Role,
    allowed_versions,
    allows_python,
    by_name,
    source_of,
)
from gpubuild.recipe.base import Recipe
from gpubuild.registry import Registry

# conda's CUDA packages. gpubuild ignores them, and chooses a CUDA that matches the driver.
_CUDA_PACKAGES = ("cudatoolkit", "cudatoolkit-dev", "cuda-toolkit", "cuda-version", "cuda", "cudnn")


class ProjectFiles:
    """The project files that a command's requests name. Each set of files is read only once."""

    def __init__(self, session: Session[SyncResult], requests: Sequence[Request]) -> None:
        self._session, self._requests = session, requests
        self._contents: dict[tuple[Sequence[StrPath], Sequence[StrPath]], Contents] = {}

    def of(self, request: Request) -> Contents:
        key = (tuple(request.requirement), tuple(request.constraint))
        if key not in self._contents:
            contents = with_distribution_names(read_files(*key), self._recipes)
            if contents.files:
                self._session.monitor.say(
                    "project", "read " + ", ".join(map(str, dict.fromkeys(contents.files)))
                )
            self._session.note(*_files_not_read(request, contents))
            if request.create:
                self._session.note(*_add_companions(contents, self._recipes))
            self._contents[key] = contents
        return self._contents[key]

    def lines_for(self, request: Request, target: Target) -> dict[str, list[Constraint]]:
        return self.of(request).for_python(
            target.full_version, {recipe.distribution for recipe in self._recipes}
        )

    def with_source(self, request: Request, target: Target) -> Request:
        """Return the request, with its source set to the URL or path that the project gives for the package.

        Return the request unchanged if the project gives no source, or if --source or --version was used.
        """
        recipe = self._session.registry.get(request.package)
        lines = self.lines_for(request, target).get(recipe.distribution, [])
        line = source_of(lines)
        if line is None or request.source or request.version:
            return request
        if line.source.partition("#")[0].endswith(".whl"):
            summary = f"the project names a wheel of {recipe.title}, and gpubuild builds only from source"
            raise ConflictError(
                summary, str(line), "install that wheel with pip\nor add --version V to build a release"
            )
        digests = [text[7:] for found in lines for text in found.hashes if text.startswith("sha256:")]
        return replace(request, source=line.source, sha256=next(iter(digests), None))

    def constraints_for(self, package: Wanted, target: Target) -> tuple[Constraint, ...]:
        """Return the project's requirement lines that limit the versions of the package or of other packages.

        A requirement line that --version or --source overrides is left out, with a warning.
        """
        request, recipe = package.request, package.recipe
        lines = self.lines_for(request, target)
        own_lines = lines.get(recipe.distribution, [])
        overridden = (
            []
            if package.needed_by
            else [line for line in own_lines if _is_overridden(line, request, own_lines)]
        )
        if overridden:
            flag = "--source" if request.source else f"--version {request.version}"
            summary = f"{flag} overrides the project's choice of {recipe.title}"
            remedy = "change that line too, or installing the project's requirements will replace this build"
            self._session.note(
                Finding(
                    Code.PIN_OVERRIDDEN, "warning", summary, first_few(list(map(str, overridden))), remedy
                )
            )
        if not (request.version or request.source):
            require_buildable(recipe, lines)
        self._session.note(*_lines_not_followed(lines, target))
        kept = (line for name, found in lines.items() for line in found if name not in ("", PYTHON))
        return tuple(line for line in kept if line.limits_anything and line not in overridden)

    @property
    def _recipes(self) -> list[Recipe]:
        registry = self._session.registry
        return [
            recipe
            for request in self._requests
            for recipe in registry.with_needs(registry.get(request.package))
        ]


def with_distribution_names(contents: Contents, recipes: Sequence[Recipe]) -> Contents:
    """Return `contents`, with the package in each requirement line renamed to its name on the package index.

    This is needed because a conda package or a Git repository can have a different name for the same package.
    """
    names = {
        str(canonicalize_name(alias)): recipe.distribution
        for recipe in recipes
        for alias in (recipe.name, *recipe.conda_packages)
    }

    def renamed(line: Constraint) -> Constraint:
        name = names.get(line.name) or (index_name(line.name) if line.is_conda else line.name)
        return line if name == line.name else replace(line, name=name, text=line.text or line.requirement)

    return replace(contents, constraints=[renamed(line) for line in contents.constraints])


def require_buildable(recipe: Recipe, lines: dict[str, list[Constraint]]) -> None:
    """Raise if the project asks for an old release or a fork that the recipe lists in `not_built`."""
    for text, advice in recipe.not_built.items():
        requirement = Requirement(text)
        name = canonicalize_name(requirement.name)
        found = [line for line in lines.get(name, ()) if line.role is not Role.CONSTRAINT or line.specifier]
        if name == recipe.distribution:
            is_requested = not any(is_allowed(release.version, found) for release in recipe.releases)
        else:
            is_requested = recipe.distribution not in lines and any(
                line.role is not Role.CONSTRAINT for line in found
            )
        if (
            found
            and is_requested
            and not (allowed_versions(found) & requirement.specifier).is_unsatisfiable()
        ):
            summary = f"the project asks for {text}, which gpubuild does not build"
            raise ConflictError(summary, first_few(list(map(str, found))), advice)


def named_recipes(contents: Contents, registry: Registry, pythons: Sequence[str]) -> list[Recipe]:
    """Return the recipes whose packages the project requires.

    A requirement line counts if it applies to any of `pythons`, which are full versions such as "3.12.0".
    """
    recipes = registry.all()
    lines = by_name(with_distribution_names(contents, recipes).constraints)
    return [
        recipe
        for recipe in recipes
        if any(
            line.role is not Role.CONSTRAINT and any(map(line.applies_to, pythons))
            for line in lines.get(recipe.distribution, ())
        )
    ]


def _is_overridden(line: Constraint, request: Request, own_lines: Sequence[Constraint]) -> bool:
    if request.source:
        chosen = source_of(own_lines)
        return bool(line.source and chosen and chosen.source != request.source)
    if not request.version:
        return False
    if versions := version_range(request.version):
        return bool(line.source) or (versions & line.specifier).is_unsatisfiable()
    return bool(line.source or line.problem) or not is_allowed(request.version, [line])


def _add_companions(contents: Contents, recipes: Sequence[Recipe]) -> Iterator[Finding]:
    """Add version limits to `contents` for libraries that the project uses together with the built packages.

    Each recipe lists such libraries in `companions`, with the versions that are known to work. If the project
    pins a version outside those limits, keep the project's pin and yield a warning.
    """
    lines = by_name(contents.constraints)

    def conflicts(requirement: Requirement) -> list[Constraint]:
        own_lines = lines.get(canonicalize_name(requirement.name), [])
        return [line for line in own_lines if (line.specifier & requirement.specifier).is_unsatisfiable()]

    for companion in dict.fromkeys(row for recipe in recipes for row in recipe.companions):
        library = Requirement(companion.library)
        users = [
            line
            for line in lines.get(canonicalize_name(library.name), ())
            if line.role is not Role.CONSTRAINT
        ]
        if not users or source_of(users) or conflicts(library):
            continue
        for limit in (library, *map(Requirement, companion.requires)):
            if conflicting := conflicts(limit):
                summary = f"{companion.library} needs {limit}, which the project does not allow"
                remedy = f"change that line to {limit}"
                yield Finding(
                    Code.CONSTRAINT_CONFLICT,
                    "warning",
                    summary,
                    first_few(list(map(str, conflicting))),
                    remedy,
                )
                continue
            user, name = users[0], canonicalize_name(limit.name)
            text = f"{limit}, which {user.name} needs"
            contents.constraints.append(
                Constraint(name, limit.specifier, user.file, user.line, user.role, user.marker, text=text)
            )


def _files_not_read(request: Request, contents: Contents) -> Iterator[Finding]:
    """Report the project's other requirements files that were not read, since their pins may differ."""
    beside = [
        file
        for first in request.requirement[:1]
        for files in sets_of_files(Path(first).parent)
        for file in files
    ]
    if unread := [file.name for file in dict.fromkeys(beside) if file not in contents.files]:
        summary = f"the project also has {', '.join(unread)}, which gpubuild did not read"
        yield Finding(
            Code.PROJECT_LINE_SKIPPED, "info", summary, remedy="to use a file, name it with -r FILE"
        )


def _lines_not_followed(lines: dict[str, list[Constraint]], target: Target) -> Iterator[Finding]:
    # Skip conda's own libraries. Their versions often do not fit pip's syntax, and gpubuild installs none.
    unread = [
        line
        for found in lines.values()
        for line in found
        if line.problem and not (line.is_conda and line.name)
    ]
    if unread:
        evidence = first_few([f"{line} ({line.problem})" for line in unread])
        summary = "some lines of the project's files were ignored"
        yield Finding(
            Code.PROJECT_LINE_SKIPPED,
            "warning",
            summary,
            evidence,
            "correct any of those lines that you need",
        )
    if other_python := [
        line for line in lines.get(PYTHON, ()) if not allows_python(line, target.short_version)
    ]:
        summary = f"the project does not allow Python {target.short_version}, which this environment has"
        remedy = "for a Python that it allows, use --create DIR without --python-version"
        yield Finding(
            Code.PROJECT_LINE_SKIPPED, "warning", summary, first_few(list(map(str, other_python))), remedy
        )
    if cuda := [line for name in _CUDA_PACKAGES for line in lines.get(name, ()) if line.is_conda]:
        summary = (
            "the project's conda packages for CUDA are not used: CUDA is chosen to match your driver and GPU"
        )
        remedy = "to choose another version, use --cuda X.Y, or `cuda` in [tool.gpubuild]"
        yield Finding(Code.PROJECT_LINE_SKIPPED, "info", summary, first_few(list(map(str, cuda))), remedy)
