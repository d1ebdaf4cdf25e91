"""Lists the packages that a command will build, each after the packages that it needs."""

from __future__ import annotations

import graphlib
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from gpubuild.core.codes import Code
from gpubuild.core.errors import UnsupportedError, UsageError
from gpubuild.core.request import Request
from gpubuild.inspect.compilers import AUTO
from gpubuild.plan.variant import Variant
from gpubuild.platforms.system import System
from gpubuild.recipe.base import Recipe
from gpubuild.recipe.rows import Needs
from gpubuild.registry import Registry


@dataclass(frozen=True)
class LastBuild:
    """How gpubuild last built a package in the target environment."""

    settings: Mapping[str, Any]
    # The CUDA version, or "" for a build without a toolkit.
    cuda: str
    compiler: str
    rebuild_request: Request


@dataclass(frozen=True)
class Wanted:
    """A package that the user requested, or that a requested package needs."""

    request: Request
    variant: Variant
    last_build: LastBuild | None = None
    # The requested package that needs this one. None if the user requested this one.
    needed_by: str | None = None

    @property
    def recipe(self) -> Recipe:
        return self.variant.recipe


def wanted_packages(
    requests: Sequence[Request],
    registry: Registry,
    system: System,
    installed: Container[str] = (),
    last_builds: Mapping[str, LastBuild] | None = None,
    adjusted: Callable[[Request], Request] = lambda request: request,
) -> list[Wanted]:
    """Return the requested packages and the packages that they need, in the order to build them.

    A needed package is left out if `installed` has the name of its distribution, unless it must use the same
    CUDA version as the package that needs it. `adjusted` is a function that fills in a request's defaults
    from the project or the environment, such as the source that the project names.
    """
    requested = _with_shared_cuda({request.package: adjusted(request) for request in requests}, registry)
    wanted: dict[str, Wanted] = {}

    def add(request: Request, needed_by: str | None) -> None:
        if request.package in wanted:
            return
        recipe, last = registry.get(request.package), (last_builds or {}).get(request.package)
        require_system(recipe, system)
        variant = Variant(recipe, recipe.options.of(request, last.settings if last else None), system)
        for need in variant.needs:
            if need.name in requested:
                add(requested[need.name], None)
            elif need.shares_cuda or registry.get(need.name).distribution not in installed:
                need_request = _request_for(need, request, (last_builds or {}).get(need.name))
                # The default options apply only to the recipe's own sources, so drop them for a fork.
                if (fork_request := adjusted(need_request)).source != need_request.source:
                    need_request = replace(fork_request, options={})
                add(need_request, needed_by or request.package)
        compiler = request.compiler or (last.compiler if last else AUTO)
        wanted[request.package] = Wanted(replace(request, compiler=compiler), variant, last, needed_by)

    for request in requested.values():
        _require_no_cycle(registry.with_needs(registry.get(request.package)))
        add(request, None)
    return list(wanted.values())


def in_order(recipes: Sequence[Recipe]) -> list[Recipe]:
    """Sort recipes so that each follows the recipes that it needs. Raise if some need one another."""
    by_name = {recipe.name: recipe for recipe in recipes}
    graph = {recipe.name: [need.name for need in recipe.needs] for recipe in recipes}
    try:
        return [by_name[name] for name in graphlib.TopologicalSorter(graph).static_order() if name in by_name]
    except graphlib.CycleError as error:
        summary = "these recipes need one another: " + ", ".join(dict.fromkeys(error.args[1]))
        raise UnsupportedError(
            Code.RECIPE_BROKEN, summary, remedy="report this to the recipes' authors"
        ) from None


def require_system(recipe: Recipe, system: System) -> None:
    if system.name not in recipe.systems:
        summary = f"gpubuild cannot build {recipe.title} for {system.name.title().replace('Darwin', 'macOS')}"
        raise UnsupportedError(Code.PLATFORM_UNSUPPORTED, summary, remedy=recipe.system_remedy)


def _require_no_cycle(recipes: Sequence[Recipe]) -> None:
    in_order(recipes)


def _request_for(need: Needs, dependent: Request, last: LastBuild | None) -> Request:
    """Return a request to build `need`, a dependency of the package in `dependent`, without testing it.

    The environment, CUDA and network settings are copied from `dependent`. The options, version and source
    are those of the needed package's `last` build, if there was one.
    """
    base = last.rebuild_request if last else Request(need.name, need.options)
    return replace(
        dependent,
        package=need.name,
        options=base.options,
        version=base.version,
        source=base.source,
        sha256=base.sha256,
        wheel_dir=None,
        force=False,
        # The tests of the requested package also exercise this dependency.
        test="none",
        require_gpu=False,
    )


def _with_shared_cuda(requests: dict[str, Request], registry: Registry) -> dict[str, Request]:
    """Return the requests, with --cuda and --cuda-root copied to dependencies that must use the same CUDA.

    Only dependencies that are themselves in `requests`, and that name no CUDA, are changed. Raise if a
    package and such a dependency ask for different CUDA versions.
    """
    for name, request in list(requests.items()):
        for need in registry.get(name).needs:
            other = requests.get(need.name)
            if not (other and need.shares_cuda and (request.cuda or request.cuda_root)):
                continue
            if request.cuda and other.cuda and request.cuda_version != other.cuda_version:
                summary = f"{name} must use the same CUDA as {need.name}, but they ask for different versions"
                raise UsageError(Code.BAD_USAGE, summary, remedy="give both packages the same `cuda`")
            if not (other.cuda or other.cuda_root):
                requests[need.name] = replace(other, cuda=request.cuda, cuda_root=request.cuda_root)
    return requests
