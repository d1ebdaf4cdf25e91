"""Compiles a package's extension modules in parallel, with scikit-build-core, CMake and Ninja."""

from __future__ import annotations

import json
import os
import posixpath
import re
import shutil
import string
from collections.abc import Sequence
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from gpubuild.build.job import BuildJob
from gpubuild.build.stub import TEMPLATES
from gpubuild.platforms.toolchain import Compiler, preprocessor_flags, rpath_flag
from gpubuild.recipe.project import Extension, Project
from gpubuild.runtime import probing

# The path of the source tree, relative to the folder in which the compiler runs.
_TO_TREE = "../source"


def project_of_setup_py(job: BuildJob) -> Project:
    declared = job.ask(probing.PROBES / "setup_arguments.py")
    extensions = [Extension(**fields) for fields in declared["extensions"]]
    return Project(declared["metadata"], declared["files"], extensions, declared["requirements"])


def build_project(job: BuildJob, project: Project) -> None:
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
    flags = job.compiler.code_flags(job.folder)
    targets = [_write_target(job, extension, project, flags, folder) for extension in project.extensions]
    (folder / "extensions.json").write_text(json.dumps(targets))

    in_c = all(source.endswith(".c") for extension in project.extensions for source in extension.sources)
    language, compiler = "C" if in_c else "CXX", job.compiler
    settings = {"cmake.define.LANGUAGE": language}
    if launcher := job.plan.machine.compilers.launcher:
        settings[f"cmake.define.CMAKE_{language}_COMPILER_LAUNCHER"] = str(launcher)
    job.run_backend(folder, settings, {"CC": str(compiler.for_c), "CXX": str(compiler.path)})


def declared_requirements(job: BuildJob, project: Project) -> list[str]:
    requirements = [*job.plan.variant.requires, *project.requirements]
    return list({canonicalize_name(Requirement(text).name): text for text in requirements}.values())


def units_of(
    extension: Extension, project: Project, compiler: Compiler, folder: Path, to_tree: str
) -> list[str]:
    """Return the source files to compile, as paths relative to `folder`. The slowest files come first.

    If the compiler allows it, the sources that match one pattern in `project.joined_sources` are compiled
    together. They are replaced by one new file in `folder`, which has an `#include` for each source.
    """
    sources = sorted(posixpath.join(to_tree, source.replace("\\", "/")) for source in extension.sources)
    for number, pattern in enumerate(project.joined_sources if compiler.can_join_sources else ()):
        if together := [source for source in sources if re.search(pattern, source)]:
            unit = folder / f"{extension.name.rpartition('.')[2]}-together-{number}.cpp"
            unit.write_text("".join(f'#include "{source}"\n' for source in together), "utf-8")
            sources = [unit.name, *(source for source in sources if source not in together)]
    return sorted(sources, key=lambda source: not re.search(project.slowest_sources, source))


def _pyproject(job: BuildJob, project: Project) -> str:
    values = {
        "description": "",
        "license": "",
        **project.metadata,
        "python_requires": project.metadata.get("python_requires") or ">=3.7",
        "dependencies": declared_requirements(job, project),
    }
    template = string.Template((TEMPLATES / "pyproject.toml.in").read_text())
    return template.substitute({key: json.dumps(value, ensure_ascii=False) for key, value in values.items()})


def _write_target(
    job: BuildJob, extension: Extension, project: Project, flags: Sequence[str], folder: Path
) -> dict[str, str]:
    package, _, name = extension.name.rpartition(".")
    includes, libraries = (
        [os.path.join(_TO_TREE, path) for path in folders]
        for folders in ([*extension.include_dirs, *job.includes], extension.library_dirs)
    )
    compile_flags = [*flags, *preprocessor_flags(extension.macros, includes)]
    link_flags = [*flags, *job.compiler.extension_link_flags(libraries, extension.libraries)]
    if extension.rpath:
        link_flags.append(rpath_flag(*extension.rpath))
    _write_response_file(folder / f"{name}.compile", [*compile_flags, *extension.extra_compile_args])
    _write_response_file(folder / f"{name}.link", [*link_flags, *extension.extra_link_args])
    return {
        "name": name,
        "folder": package.replace(".", "/") or ".",
        "suffix": job.plan.target.extension_suffix,
        "sources": ";".join(units_of(extension, project, job.compiler, folder, _TO_TREE)),
    }


def _write_response_file(path: Path, arguments: Sequence[str]) -> None:
    escaped = [re.sub(r"""([\s'"\\])""", r"\\\1", argument) for argument in arguments]
    path.write_bytes(os.fsencode("\n".join(escaped) + "\n"))
