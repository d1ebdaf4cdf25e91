"""Provides the wheel for a plan, either from the cache or by compiling the package."""

from __future__ import annotations

import contextlib
import json
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from gpubuild.build.context import BuildContextImpl
from gpubuild.build.job import BuildJob, numpy_includes
from gpubuild.build.key import wheel_family, wheel_key
from gpubuild.build.patches import apply_patches
from gpubuild.core import fs
from gpubuild.core.codes import Code
from gpubuild.core.errors import UnsupportedError
from gpubuild.core.findings import Finding
from gpubuild.core.fs import read_text
from gpubuild.core.numpy_abi import is_compatible
from gpubuild.inspect.compilers import OBTAIN
from gpubuild.inspect.distributions import Distribution
from gpubuild.inspect.toolkits import CudaToolkit
from gpubuild.obtain.build_inputs import build_tools
from gpubuild.obtain.fetcher import Fetcher
from gpubuild.obtain.python import obtain_python_headers
from gpubuild.obtain.source import release_tree
from gpubuild.plan.plan import Plan
from gpubuild.platforms import host
from gpubuild.runtime import manifest
from gpubuild.runtime.monitor import Monitor, Step
from gpubuild.runtime.tasks import Tasks

_MADE_BY = "made-by.json"


@dataclass(frozen=True)
class Built:
    key: str
    wheel: Path
    # The folder of upstream's tests, which are not in the wheel. The folder may not exist.
    suite: Path
    from_cache: bool
    warnings: tuple[Finding, ...]
    # The NumPy version and the compiler that the wheel was built with. Either may be empty.
    numpy: str
    compiler: str


@dataclass(frozen=True)
class BuildInputs:
    fetcher: Fetcher
    # If the toolkit was downloaded for this run, its paths still point into the cache.
    toolkit: CudaToolkit
    # The NumPy that the package will run with, or None if the package does not use NumPy.
    numpy: Distribution | None
    # The key of a matching wheel in the cache, as the function `cached_key` returns it.
    cached_key: str | None = None


def cached_key(plan: Plan, inputs: BuildInputs) -> str | None:
    """Return the key of a cached wheel that matches the NumPy version and the compiler, or None.

    If the plan has no compiler, a wheel from any compiler matches, unless `--compiler obtained` was given.
    """
    cache, numpy = inputs.fetcher.cache, inputs.numpy.version if inputs.numpy else ""
    any_compiler = plan.compiler is None and plan.request.compiler != OBTAIN
    for key in [] if plan.request.force else cache.names("wheels", wheel_family(plan, inputs.toolkit)):
        with contextlib.suppress(ValueError, KeyError, TypeError):
            made = json.loads(read_text(cache.root / "wheels" / key / _MADE_BY))
            compiler_matches = any_compiler or (plan.compiler and made == _made_by(plan, made["numpy"]))
            if (
                compiler_matches
                and is_compatible(made["numpy"], numpy)
                and manifest.is_intact(cache.root / "wheels" / key, thorough=True)
            ):
                return key
    return None


@contextlib.contextmanager
def built_wheel(plan: Plan, inputs: BuildInputs, work: Path, monitor: Monitor) -> Iterator[Built]:
    """Yield the wheel from the cache, compiling it first if necessary.

    The wheel's cache entry stays locked until the caller leaves the `with` block.
    """
    made = _made_by(plan, inputs.numpy.version if inputs.numpy else "")
    key = inputs.cached_key or wheel_key(wheel_family(plan, inputs.toolkit), made)
    folder = work / "build"
    # An earlier candidate may have failed to build here.
    fs.remove(folder)
    with contextlib.ExitStack() as stack:
        with monitor.step("build") as step:

            def fill(entry: Path) -> None:
                _compile(plan, inputs, folder, entry, monitor, step)
                (entry / _MADE_BY).write_text(json.dumps(made))

            cache = inputs.fetcher.cache
            entry = stack.enter_context(cache.entry("wheels", key, fill, step, refill=plan.request.force))
            wheel, from_cache = next(entry.glob("*.whl")), not folder.exists()
            step.summary = wheel.name + (", from the cache" if from_cache else "")
        warnings = [Finding(**fields) for fields in json.loads((entry / "warnings.json").read_text())]
        maker = json.loads(read_text(entry / _MADE_BY))
        yield Built(
            key, wheel, entry / "suite", from_cache, tuple(warnings), maker["numpy"], maker["compiler"]
        )


def _made_by(plan: Plan, numpy: str) -> dict[str, str]:
    identity, flags = (plan.compiler.identity, plan.compiler.link_flags) if plan.compiler else ("", ())
    return {"numpy": numpy, "compiler": identity, "link_flags": " ".join(flags)}


def _compile(
    plan: Plan, inputs: BuildInputs, folder: Path, entry: Path, monitor: Monitor, step: Step
) -> None:
    recipe, numpy = plan.recipe, _numpy_folder(inputs.numpy) if inputs.numpy else None
    folder.mkdir()
    headers = plan.target.include
    if recipe.compiles and not plan.machine.has_python_headers:
        with monitor.step("headers") as fetching:
            headers = obtain_python_headers(inputs.fetcher, fetching)
    with Tasks() as tasks:
        tools = tasks.start(lambda: build_tools(plan, inputs.fetcher, monitor))
        with monitor.step("source") as fetching:
            release = plan.source.release
            tree = plan.source.tree or (
                release and release_tree(recipe, release, inputs.fetcher, folder / "archive", fetching)
            )
    assert tree
    job = BuildJob(plan, inputs.toolkit, tools.result(), numpy, headers, folder, entry, step)
    host.rename(tree, job.tree)

    build = BuildContextImpl(job, inputs.fetcher, inputs.numpy.version if inputs.numpy else "")
    build.notes += apply_patches(plan, job.tree, step)
    for name, text in recipe.configure(build).items():
        step.log(f"{name}:\n{text}")
        (job.tree / name).write_text(text, encoding="utf-8")
    job.link_inputs()
    step.announce(f"compiling with {plan.jobs} {'job' if plan.jobs == 1 else 'jobs'}")
    recipe.build(build)
    if not any(entry.glob("*.whl")):
        raise build.failure(f"the recipe for {recipe.title} made no wheel")
    (entry / "warnings.json").write_text(json.dumps([note.as_json() for note in build.notes]))
    if recipe.suite and fs.is_folder(job.tree / recipe.suite):
        shutil.copytree(job.tree / recipe.suite, entry / "suite", copy_function=shutil.copyfile)


def _numpy_folder(numpy: Distribution) -> Path:
    folder = (numpy.metadata if numpy.metadata.suffix == ".egg" else numpy.metadata.parent) / "numpy"
    if not any((include / "numpy/arrayobject.h").exists() for include in numpy_includes(folder)):
        raise UnsupportedError(
            Code.NUMPY_MISMATCH,
            f"NumPy {numpy.version} is listed as installed, but its headers are missing",
            f"there is no arrayobject.h below {folder}",
            f"pip install --force-reinstall numpy=={numpy.version}",
        )
    return folder
