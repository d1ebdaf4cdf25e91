"""Chooses the target environment and describes it."""

from __future__ import annotations

import os
import re
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from gpubuild.core.codes import Code
from gpubuild.core.errors import UnsupportedError, UsageError
from gpubuild.core.flags import require_text
from gpubuild.core.request import StrPath
from gpubuild.inspect.project import PYPROJECT, Project, find_project, plain_project, upwards
from gpubuild.runtime import probing, process

# The files by which pipx, uv and gpubuild's Makefile mark an environment that exists only to hold a tool.
_TOOL_MARKERS = ("pipx_metadata.json", "uv-receipt.toml", "gpubuild-tool")
_ON_PATH = "first on PATH"
_OWN = "gpubuild is installed in it"


@dataclass(frozen=True)
class Target:
    python: Path
    # Why this interpreter was chosen, for messages. It is empty if the caller named the interpreter.
    why: str
    version: tuple[int, ...]
    implementation: str
    free_threaded: bool
    is_venv: bool
    prefix: Path
    # The folder that installs go under. Debian's Python has the prefix /usr, and the root /usr/local.
    root: Path
    purelib: Path
    platlib: Path
    scripts: Path
    stdlib: Path
    include: Path
    extension_suffix: str
    sys_path: tuple[Path, ...]
    user_site: Path | None
    # The platform's name in sysconfig, such as "win-amd64".
    platform: str = ""

    def __str__(self) -> str:
        reason = f" ({self.why})" if self.why else ""
        return f"Python {self.full_version}, the {self.kind} in {self.prefix}{reason}"

    @property
    def short_version(self) -> str:
        return f"{self.version[0]}.{self.version[1]}"

    @property
    def full_version(self) -> str:
        return ".".join(map(str, self.version))

    @property
    def import_library(self) -> str:
        """The name of Python's import library, such as python312.lib, which Windows extensions link with."""
        return f"python{self.version[0]}{self.version[1]}.lib"

    @property
    def multiarch_root(self) -> Path | None:
        """The extra include folder that Debian's and Ubuntu's Python needs, or None for any other Python.

        Their pyconfig.h only includes a second pyconfig.h, which is specific to the processor architecture.
        The path in that #include is relative to this folder, which is usually /usr/include.
        """
        return self.include.parent if multiarch_includes(self.include) else None

    @property
    def is_conda(self) -> bool:
        return (self.prefix / "conda-meta").is_dir()

    @property
    def is_global_by_default(self) -> bool:
        """Whether this is a global Python that was chosen only because no environment was found."""
        return self.why == _ON_PATH and not self.is_venv and (not self.is_conda or _is_base(self.prefix))

    @property
    def kind(self) -> str:
        return "venv" if self.is_venv else "conda environment" if self.is_conda else "system Python"

    @property
    def sites(self) -> tuple[Path, ...]:
        return tuple(dict.fromkeys((self.platlib, self.purelib)))

    @property
    def own_folder(self) -> Path:
        """The folder in the environment where gpubuild keeps journals, backups, and downloaded toolkits."""
        return self.root / "share" / "gpubuild"

    def contains(self, path: Path) -> bool:
        """Return whether a path is inside the environment, after following links in its parent folders."""
        folders = (self.root, *self.sites)
        real = Path(os.path.realpath(path.parent))
        return path.name != ".." and any(real.is_relative_to(os.path.realpath(f)) for f in folders)


def find_target(wanted: StrPath | None) -> Target:
    return describe_target(*choose_interpreter(wanted))


def choose_interpreter(wanted: StrPath | None) -> tuple[Path, str]:
    """Return the target's interpreter, and the reason why it was chosen."""
    require_text("python", wanted)
    return (_interpreter_named(os.fspath(wanted)), "") if wanted else _default_interpreter()


def describe_target(python: Path, why: str) -> Target:
    answers = probing.ask(python, probing.PROBES / "interpreter.py", timeout=30)
    found = answers.merged
    if not found:
        _require_recent_enough(python)
        raise UnsupportedError(
            Code.PYTHON_UNUSABLE,
            f"{python} does not run as Python 3.7 or newer",
            f"it {answers.child.ending}\n{answers.child.tail(2)}",
            "use --python to choose a working interpreter or environment",
        )
    paths = {name: Path(path) for name, path in found["paths"].items()}
    root = Path(os.path.realpath(paths["data"]))

    def under_root(path: Path) -> Path:
        real = Path(os.path.realpath(path))
        if real.is_relative_to(root) or not path.is_relative_to(paths["data"]):
            return real
        return root / path.relative_to(paths["data"])

    includes = [paths["include"], Path(found["include"] or paths["include"])]
    return Target(
        python=Path(found["executable"] or python),
        why=why,
        version=tuple(found["version"]),
        implementation=found["implementation"],
        free_threaded=found["free_threaded"],
        is_venv=found["prefix"] != found["base_prefix"],
        prefix=Path(os.path.realpath(found["prefix"])),
        root=root,
        purelib=under_root(paths["purelib"]),
        platlib=under_root(paths["platlib"]),
        scripts=under_root(paths["scripts"]),
        stdlib=paths["stdlib"],
        include=next((folder for folder in includes if (folder / "Python.h").exists()), includes[0]),
        extension_suffix=found["extension_suffix"],
        sys_path=tuple(dict.fromkeys(under_root(Path(entry)) for entry in found["sys_path"])),
        user_site=under_root(Path(found["user_site"])) if found["user_site"] else None,
        platform=found["platform"],
    )


def _require_recent_enough(python: Path) -> None:
    answer = process.run([python, "--version"], timeout=30)
    if old := re.match(r"Python ((2\.[0-9]|3\.[0-6])\.[0-9]+)", answer.output):
        raise UnsupportedError(
            Code.PYTHON_UNUSABLE,
            f"{python} is Python {old[1]}, and gpubuild needs 3.7 or newer",
            remedy="make a new environment: use --create DIR in place of --python\n"
            "or name a newer Python with --python",
        )


def multiarch_includes(python_include: Path) -> list[Path]:
    """Return the folders in which Debian and Ubuntu keep the pyconfig.h of each processor architecture.

    An example is /usr/include/x86_64-linux-gnu/python3.12. The system's compiler finds that header without
    extra flags. A compiler that has its own C library headers, such as conda's, does not.
    """
    return sorted(python_include.parent.glob(f"*-linux-*/{python_include.name}"))


def interpreter_in(folder: Path) -> Path | None:
    names = ("bin/python", "bin/python3", "Scripts/python.exe", "python.exe")
    return next((folder / name for name in names if (folder / name).is_file()), None)


def _interpreter_named(wanted: str) -> Path:
    path = Path(os.path.abspath(os.path.expanduser(wanted)))
    python = interpreter_in(path) if os.path.isdir(path) else path if os.path.isfile(path) else None
    if python is None and (on_path := shutil.which(wanted)):
        python = Path(os.path.abspath(on_path))
    if python is None:
        raise UsageError(
            Code.PYTHON_NOT_FOUND,
            f"--python {wanted} is neither an interpreter nor an environment folder",
            remedy="give the path of a python program, or of the venv or conda environment that holds one",
        )
    return python


def _default_interpreter() -> tuple[Path, str]:
    active = {variable: _active_interpreter(variable) for variable in _active_variables()}
    if len({python.parent.resolve() for python in active.values()}) > 1:
        return _owner_of_python_on_path(active)
    for variable, python in active.items():
        return python, f"{variable} is set"

    if (project := uv_project_for_target()) and (of_project := interpreter_in(project.environment)):
        return of_project, "the project's"
    nearby = _nearby_interpreter()
    if _is_installed_in_environment() and not (nearby and (find_project() or plain_project())):
        return Path(sys.executable), _OWN
    if nearby:
        return nearby
    if on_path := _python_on_path():
        return on_path, _ON_PATH
    raise UsageError(
        Code.PYTHON_NOT_FOUND,
        "no environment is active, and there is no python on PATH",
        remedy="activate an environment, or name one with --python",
    )


def _nearby_interpreter() -> tuple[Path, str] | None:
    """Return the Python of the nearest .venv or pixi environment, and a phrase that says where it is.

    The search goes from the current folder upwards, and ends at the first folder that has a pyproject.toml.
    Return None if no environment is found.
    """
    for folder in upwards():
        for name in (".venv", ".pixi/envs/default"):
            if local := interpreter_in(folder / name):
                return local, f"the {name} of {'this' if folder == Path.cwd() else 'a parent'} folder"
        # A project's own environment is never above it.
        if os.path.isfile(folder / PYPROJECT):
            break
    return None


def uv_project_for_target() -> Project | None:
    """Return the uv project that contains the current folder, if the project's environment should be used.

    The project's environment need not exist yet. Return None in these cases: there is no uv project; another
    environment is active; or the project has no environment yet, and the `python` on PATH belongs to the
    environment that gpubuild is installed in.
    """
    project = None if _active_variables() else find_project()
    if not (project and project.uses_uv):
        return None
    return project if interpreter_in(project.environment) or not _own_python_is_on_path() else None


def only_own_environment_is_left(project: Project) -> bool:
    """Return whether no environment was found except the one that gpubuild itself is installed in.

    Return False if that environment appears to be the project's own: it is inside the project's folder, or it
    provides the `python` on PATH.
    """
    is_the_projects = Path(sys.prefix).resolve().is_relative_to(project.root.resolve())
    return _default_interpreter()[1] == _OWN and not (is_the_projects or _own_python_is_on_path())


def _own_python_is_on_path() -> bool:
    """Return whether the `python` on PATH belongs to the environment that gpubuild is installed in.

    This is common in container images, which put an environment on PATH without activating it.
    """
    on_path = _python_on_path()
    return bool(on_path and _is_installed_in_environment() and on_path.parent == Path(sys.executable).parent)


def _is_installed_in_environment() -> bool:
    own = Path(sys.prefix)
    is_environment = sys.prefix != sys.base_prefix or ((own / "conda-meta").is_dir() and not _is_base(own))
    return is_environment and not _holds_only_a_tool(own)


def _active_variables() -> list[str]:
    venv, conda = os.environ.get("VIRTUAL_ENV"), os.environ.get("CONDA_PREFIX")
    is_active = {"VIRTUAL_ENV": venv, "CONDA_PREFIX": conda and not _is_base(Path(conda))}
    return [name for name, active in is_active.items() if active]


def _active_interpreter(variable: str) -> Path:
    python = interpreter_in(Path(os.environ[variable]).absolute())
    if python is None:
        raise UsageError(
            Code.PYTHON_NOT_FOUND,
            f"{variable} is {os.environ[variable]}, which contains no Python",
            remedy=f"activate an environment that has a Python, unset {variable}, or use --python",
        )
    return python


def _owner_of_python_on_path(active: dict[str, Path]) -> tuple[Path, str]:
    on_path = _python_on_path()
    for variable, python in active.items():
        if on_path and on_path.parent.resolve() == python.parent.resolve():
            return python, f"{variable} is set, and its python is first on PATH"
    raise UsageError(
        Code.ENVIRONMENT_AMBIGUOUS,
        "two environments are active, and the python on PATH belongs to neither",
        "\n".join(f"{variable}={os.environ[variable]}" for variable in active),
        "use --python to choose one of the two environments",
    )


def _python_on_path() -> Path | None:
    for folder in filter(None, os.get_exec_path()):
        found = shutil.which("python", path=folder) or shutil.which("python3", path=folder)
        # Windows has a python.exe there that only opens the Microsoft Store.
        is_placeholder = Path(folder).name == "WindowsApps" and not any(Path(folder).glob("PythonSoftware*"))
        if found and not (is_placeholder or _holds_only_a_tool(Path(folder).absolute().parent)):
            return Path(found).absolute()
    return None


def _is_base(conda_prefix: Path) -> bool:
    return (conda_prefix / "condabin").is_dir() or str(conda_prefix) == os.environ.get("MAMBA_ROOT_PREFIX")


def _holds_only_a_tool(prefix: Path) -> bool:
    # uvx leaves no marker, but its environments are in uv's cache, whose folder names end in a version.
    in_uv_cache = any(part.startswith(("archive-v", "environments-v")) for part in prefix.resolve().parts)
    return in_uv_cache or any((prefix / marker).exists() for marker in _TOOL_MARKERS)
