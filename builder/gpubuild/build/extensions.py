"""The fast path: compiles a package's extensions with scikit-build-core, CMake and Ninja, in parallel."""

from __future__ import annotations

import json
import os
import re
import shutil
import string
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from gpubuild.build.inputs import PYTHON_INCLUDE
from gpubuild.build.job import BuildJob
from gpubuild.build.stub import TEMPLATES
from gpubuild.runtime import probing

TOOLS = ("scikit-build-core>=0.10", "cmake>=3.19", "ninja", "setuptools")

# -O3 compiles more slowly and runs no faster; below -O2, calls into the extension slow down.
_FLAGS = ("-O2", "-DNDEBUG", "-fwrapv", "-pthread", "-pipe", "-w")
# Noting where each token of Boost's macros came from takes GCC a third of its memory, only for messages.
_GCC_FLAGS = ("-ftrack-macro-expansion=0",)
# Calls within an extension then skip the loader's table, as pip's do on Debian. No export is lost.
_LINK_FLAGS = ("-Wl,-Bsymbolic-functions",)
# With fewer, every core is busy anyway.
_JOBS_FOR_LINK_TIME_CODE = 6
# From the folder in which compilers run.
_TO_TREE = "../source"


@dataclass(frozen=True)
class Schedule:
    """How to order and group a package's sources, by patterns that match their paths."""

    # Started before all others, since they take the longest.
    first: str
    # Each group is compiled as one unit, since its files spend most of their time on the same headers.
    together: tuple[str, ...] = ()


@dataclass(frozen=True)
class Extension:
    """As setuptools describes one. Paths are relative to the source tree."""

    name: str
    sources: Sequence[str]
    macros: Sequence[str] = ()
    include_dirs: Sequence[str] = ()
    library_dirs: Sequence[str] = ()
    libraries: Sequence[str] = ()
    extra_compile_args: Sequence[str] = ()
    extra_link_args: Sequence[str] = ()


@dataclass(frozen=True)
class Project:
    # name, version, description, license and python_requires.
    metadata: Mapping[str, str]
    # What goes into site-packages as it is.
    files: Sequence[str]
    extensions: Sequence[Extension]
    requirements: Sequence[str] = ()
    # A folder whose content goes into the environment's root.
    data: Path | None = None


def project_of_setup_py(job: BuildJob) -> Project:
    declared = job.ask(probing.PROBES / "setup_arguments.py")
    extensions = [Extension(**each) for each in declared["extensions"]]
    return Project(declared["metadata"], declared["files"], extensions, declared["requirements"])


def build_project(job: BuildJob, project: Project, schedule: Schedule) -> None:
    folder = job.folder / "project"
    for name in project.files:
        (folder / "site" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(job.tree / name, folder / "site" / name)
    if project.data:
        shutil.copytree(project.data, folder / "data")
    for licence in job.tree.glob("LICEN[CS]E*"):
        shutil.copyfile(licence, folder / licence.name)
    shutil.copyfile(TEMPLATES / "CMakeLists.txt", folder / "CMakeLists.txt")
    (folder / "pyproject.toml").write_text(_pyproject(job, project), encoding="utf-8")
    flags = [*_GCC_FLAGS, *_link_time_flags(job)] if job.plan.compiler.family == "gcc" else []
    targets = [_write_target(job, extension, schedule, flags, folder) for extension in project.extensions]
    (folder / "extensions.json").write_text(json.dumps(targets))

    in_c = all(source.endswith(".c") for extension in project.extensions for source in extension.sources)
    language, compiler = "C" if in_c else "CXX", job.plan.compiler
    settings = {"cmake.define.LANGUAGE": language}
    if launcher := job.plan.facts.compilers.launcher:
        settings[f"cmake.define.CMAKE_{language}_COMPILER_LAUNCHER"] = str(launcher)
    job.run_backend(folder, settings, {"CC": str(compiler.for_c), "CXX": str(compiler.path)})


def _link_time_flags(job: BuildJob) -> list[str]:
    """Half of the longest unit's time is code generation, which GCC can share among cores at link time.

    It does that through make. A compiler cache could not keep that work, and saves more than this does.
    """
    plan = job.plan
    if plan.jobs < _JOBS_FOR_LINK_TIME_CODE or plan.facts.compilers.launcher:
        return []
    flags = [f"-flto={plan.jobs}"]
    trial = [
        str(plan.compiler.path),
        *flags,
        "-shared",
        "-xc++",
        os.devnull,
        "-o",
        str(job.folder / "trial.so"),
    ]
    return flags if shutil.which("make") and job.attempt(trial).ok else []


def _pyproject(job: BuildJob, project: Project) -> str:
    requirements = [*job.plan.recipe.requirements(job.plan.source.version), *project.requirements]
    by_name = {canonicalize_name(Requirement(text).name): text for text in requirements}
    values = {**project.metadata, "dependencies": list(by_name.values())}
    values["python_requires"] = project.metadata["python_requires"] or ">=3.7"
    template = string.Template((TEMPLATES / "pyproject.toml.in").read_text())
    return template.substitute({key: json.dumps(value, ensure_ascii=False) for key, value in values.items()})


def _write_target(
    job: BuildJob, extension: Extension, schedule: Schedule, flags: Sequence[str], folder: Path
) -> dict[str, str]:
    package, _, name = extension.name.rpartition(".")
    includes = [*extension.include_dirs, job.numpy_include, PYTHON_INCLUDE]
    common = [*_FLAGS, *flags, f"-ffile-prefix-map={job.folder}/="]
    compile_flags = [*common, *(f"-D{macro}" for macro in extension.macros)]
    compile_flags += ["-I" + os.path.join(_TO_TREE, each) for each in includes]
    link_flags = [*common, *("-L" + os.path.join(_TO_TREE, each) for each in extension.library_dirs)]
    link_flags += [*_LINK_FLAGS, *job.plan.compiler.link_flags]
    link_flags += [f"-l{library}" for library in extension.libraries]
    _write_response_file(folder / f"{name}.compile", [*compile_flags, *extension.extra_compile_args])
    _write_response_file(folder / f"{name}.link", [*link_flags, *extension.extra_link_args])

    sources = sorted(os.path.join(_TO_TREE, source) for source in extension.sources)
    for number, pattern in enumerate(schedule.together):
        if together := [source for source in sources if re.search(pattern, source)]:
            unit = folder / f"{name}-together-{number}.cpp"
            unit.write_text("".join(f'#include "{source}"\n' for source in together))
            sources = [unit.name, *(source for source in sources if source not in together)]
    sources.sort(key=lambda source: not re.search(schedule.first, source))
    return {
        "name": name,
        "folder": package.replace(".", "/") or ".",
        "suffix": job.plan.facts.target.extension_suffix,
        "sources": ";".join(sources),
    }


def _write_response_file(path: Path, arguments: Sequence[str]) -> None:
    escaped = [re.sub(r"""([\s'"\\])""", r"\\\1", argument) for argument in arguments]
    path.write_bytes(os.fsencode("\n".join(escaped) + "\n"))
