"""Compiles a package's extensions for Windows, on any system, and packs the wheel.

CMake cannot use Zig's clang as a compiler, so this module runs the compiler itself, without a shell.
"""

from __future__ import annotations

import itertools
import os
import queue
import re
from collections.abc import Sequence
from pathlib import Path

from gpubuild.build.extensions import declared_requirements, units_of
from gpubuild.build.job import BuildJob
from gpubuild.build.packing import metadata_of, write_wheel
from gpubuild.core import cuda
from gpubuild.core.fs import read_text
from gpubuild.platforms.mingw import MinGw, definitions_of
from gpubuild.platforms.toolchain import Arguments, preprocessor_flags
from gpubuild.recipe.project import INPUTS, Extension, Project
from gpubuild.runtime.tasks import Tasks

_DRIVER_HEADERS = ("cuda.h", "cudaGL.h", "cudaProfiler.h")


def build_for_windows(job: BuildJob, compiler: MinGw, project: Project) -> None:
    (job.tree / INPUTS / "objects").mkdir()
    compiles, links, files = [], [], {name: job.tree / name for name in project.files}
    for extension in project.extensions:
        name = extension.name.replace(".", "/") + job.plan.target.extension_suffix
        includes = [*extension.include_dirs, *job.includes]
        flags = [*preprocessor_flags(extension.macros, includes), *extension.extra_compile_args]
        units = units_of(extension, project, job.compiler, job.tree, ".")
        objects = [f"{INPUTS}/objects/{extension.name}-{number}.o" for number in range(len(units))]
        compiles += [compiler.compile_command(*pair, flags) for pair in zip(units, objects, strict=True)]
        files[name] = job.tree / INPUTS / "objects" / os.path.basename(name)
        inputs = [*objects, *_libraries(job, compiler, extension)]
        folders = [f"-libpath:{folder}" for folder in extension.library_dirs]
        links.append(compiler.link_command(files[name], inputs, [*folders, *extension.extra_link_args]))
    _run_all(job, compiles, "compiled")
    _run_all(job, links, "linked")

    python = "cp" + job.plan.target.short_version.replace(".", "")
    tag = f"{python}-{python}{'m' if python == 'cp37' else ''}-{job.plan.machine.system.wheel_platform}"
    stem = f"{re.sub(r'[-_.]+', '_', project.metadata['name']).lower()}-{project.metadata['version']}"
    members = {name.replace("\\", "/"): file.read_bytes() for name, file in files.items()}
    members |= {
        f"{stem}.dist-info/{name}": content
        for name, content in metadata_of(project.metadata, declared_requirements(job, project), tag).items()
    }
    for licence in job.tree.glob("LICEN[CS]E*"):
        members[f"{stem}.dist-info/licenses/{licence.name}"] = licence.read_bytes()
    write_wheel(job.output / f"{stem}-{tag}.whl", members)


def _libraries(job: BuildJob, compiler: MinGw, extension: Extension) -> list[str | Path]:
    found: list[str | Path] = [job.python_include.parent / "libs" / job.plan.target.import_library]
    for name in extension.libraries:
        found.append(
            _driver_library(job, compiler) if name == "cuda" else job.toolkit.library(name) or f"{name}.lib"
        )
    return found


def _driver_library(job: BuildJob, compiler: MinGw) -> Path:
    """Make an import library for the driver.

    The cuda.lib of CUDA 13 is not used, because it contains code for Microsoft's compiler, and it hides which
    driver functions an extension calls.
    """
    library = job.tree / INPUTS / "driver.lib"
    if not library.exists():
        assert job.toolkit.include
        text = "".join(read_text(job.toolkit.include / name) for name in _DRIVER_HEADERS)
        functions = cuda.driver_symbols(set(re.findall(r"\bcu\w+", text)))
        definitions = library.with_suffix(".def")
        definitions.write_text(definitions_of(job.plan.machine.system.driver_library, functions), "ascii")
        _run(job, compiler.import_library_command(definitions, library))
    return library


def _run_all(job: BuildJob, commands: Sequence[Arguments], verb: str) -> None:
    waiting: queue.SimpleQueue[Arguments | None] = queue.SimpleQueue()
    for command in (*commands, *[None] * job.plan.jobs):
        waiting.put(command)
    counter = itertools.count(1)

    def work() -> None:
        while command := waiting.get():
            _run(job, command)
            done = next(counter)
            job.step.progress(f"{done} of {len(commands)} {verb}", done, len(commands))

    with Tasks() as tasks:
        for _ in range(job.plan.jobs):
            tasks.start(work)


def _run(job: BuildJob, command: Arguments) -> None:
    if not (result := job.run_compiler(command)).ok:
        raise job.failure(result, "did not compile")
