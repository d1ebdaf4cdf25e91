"""What the user asked for."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, fields, replace
from typing import Any, Literal

from gpubuild.core.codes import Code
from gpubuild.core.cuda import CudaVersion
from gpubuild.core.errors import UsageError, contradiction
from gpubuild.core.findings import command_line, spelling_hint

Depth = Literal["none", "smoke", "suite", "full"]
DEPTHS = ("none", "smoke", "suite", "full")
StrPath = str | os.PathLike[str]

_PATHS = ("cuda_root", "wheel_dir", "create")
_TEXTS = ("version", "source", "sha256", "python", "python_version", "cuda", "compiler", *_PATHS)
_FILE_LISTS = ("constraint", "requirement")
_SWITCHES = (
    "offline",
    "force",
    "build_isolation",
    "install",
    "require_gpu",
    "evict_user_site",
    "break_system_packages",
)


@dataclass(frozen=True)
class PackageSources:
    """Where packages may come from, beyond what pip and uv are configured with."""

    offline: bool = False
    find_links: tuple[str, ...] = ()


@dataclass(frozen=True)
class Request:
    """A build. Each field is the command-line option of the same name. A bad value raises UsageError."""

    package: str
    # The recipe's own, such as {"gl": True}. They are checked when the request is used.
    options: Mapping[str, Any] = field(default_factory=dict)
    _: KW_ONLY
    version: str | None = None
    source: StrPath | None = None
    sha256: str | None = None
    python: StrPath | None = None
    # The folder for a new environment, in place of `python`; and its Python, such as "3.11".
    create: StrPath | None = None
    python_version: str | None = None
    cuda: str | None = None
    cuda_root: StrPath | None = None
    # "auto", "obtained" or a program. None keeps the choice of the last build.
    compiler: StrPath | None = None
    # Files that limit the versions to install: requirements, a lock, or a pyproject.toml. Both mean the same.
    constraint: Sequence[StrPath] = ()
    requirement: Sequence[StrPath] = ()
    offline: bool = False
    find_links: Sequence[StrPath] = ()
    jobs: int | None = None
    force: bool = False
    build_isolation: bool = True
    install: bool = True
    wheel_dir: StrPath | None = None
    # None tests only an install that has changed.
    test: Depth | None = None
    require_gpu: bool = False
    evict_user_site: bool = False
    break_system_packages: bool = False

    def __post_init__(self) -> None:
        self._check_types()
        # Paths are made whole now, since they are stored, and the current folder may change.
        is_url = "://" in str(self.source)
        for name in _PATHS if is_url else (*_PATHS, "source"):
            if path := getattr(self, name):
                object.__setattr__(self, name, os.path.abspath(os.path.expanduser(path)))
        for name in _FILE_LISTS:
            files = (os.path.abspath(os.path.expanduser(file)) for file in getattr(self, name))
            object.__setattr__(self, name, tuple(files))
        if self.compiler and os.path.dirname(self.compiler):
            object.__setattr__(self, "compiler", os.path.abspath(os.path.expanduser(self.compiler)))
        if self.sha256 is not None:
            if not (self.source and re.fullmatch(r"[0-9a-fA-F]{64}", self.sha256)):
                summary = "--sha256 takes 64 hexadecimal digits, and needs --source"
                raise UsageError(Code.BAD_USAGE, summary, remedy="see: sha256sum ARCHIVE")
            object.__setattr__(self, "sha256", self.sha256.lower())
        if self.cuda and not self.cuda_version:
            summary = f"--cuda {self.cuda} is not a CUDA version"
            raise UsageError(Code.BAD_USAGE, summary, remedy="give two numbers, as in --cuda 12.4")
        require_depth(self.test, self.require_gpu)
        self._check_create()

    def __str__(self) -> str:
        return command_line(*self.argv())

    @property
    def cuda_version(self) -> CudaVersion | None:
        return CudaVersion.parse(str(self.cuda or ""))

    @property
    def sources(self) -> PackageSources:
        return package_sources(self.offline, self.find_links)

    @property
    def constraint_files(self) -> tuple[StrPath, ...]:
        return (*self.constraint, *self.requirement)

    def argv(self) -> list[str]:
        """The words after `gpubuild` that ask for the same."""
        words = [self.package, *(word for pair in self.options.items() for word in _words(*pair))]
        for each in fields(self)[2:]:
            if (value := getattr(self, each.name)) != each.default:
                words += _words(each.name, value)
        return words

    def elsewhere(self) -> str:
        """Return the command that builds the same in a new environment, for use in a remedy."""
        compiler = None if self.compiler == "auto" else self.compiler
        moved = replace(self, python=None, create=None, python_version=None, compiler=compiler)
        return f"{moved} --create {self.package}-env"

    def _check_create(self) -> None:
        if self.create and (self.python or not self.install):
            raise contradiction("--create", "--python" if self.python else "--no-install")
        if self.python_version and not self.create:
            remedy = "add --create DIR; or name an environment that exists with --python"
            raise UsageError(Code.BAD_USAGE, "--python-version is for a new environment", remedy=remedy)
        if self.python_version and not re.fullmatch(r"3\.[1-9][0-9]?", self.python_version):
            summary = f"--python-version {self.python_version} is not a version of Python 3"
            raise UsageError(Code.BAD_USAGE, summary, remedy="give two numbers, as in --python-version 3.11")

    def _check_types(self) -> None:
        require_text("package", self.package or "")
        for name in _TEXTS:
            require_text(name, getattr(self, name))
        for name in ("find_links", *_FILE_LISTS):
            require_texts(name, getattr(self, name))
        wrong = {name: "True or False" for name in _SWITCHES if not isinstance(getattr(self, name), bool)}
        if self.jobs is not None and (type(self.jobs) is not int or self.jobs < 1):
            wrong["jobs"] = "a whole number, 1 or more"
        if not isinstance(self.options, Mapping):
            wrong["options"] = "a dict"
        for name, wanted in wrong.items():
            raise UsageError(Code.BAD_USAGE, f"{name} is {getattr(self, name)!r}", remedy=f"make it {wanted}")


@dataclass(frozen=True)
class Rollback:
    """As a finding's fix."""

    package: str | None = None
    python: StrPath | None = None
    force: bool = False

    def __str__(self) -> str:
        return command_line(*self.argv())

    def argv(self) -> list[str]:
        words = ["rollback", *filter(None, [self.package]), *(["--force"] if self.force else [])]
        return words + _words("python", self.python)


@dataclass(frozen=True)
class Supply:
    """As a finding's fix: gives an installed package CUDA's DLLs, under the `names` that it asks for."""

    package: str
    names: tuple[str, ...]
    python: StrPath | None = None

    def __str__(self) -> str:
        return f"{command_line(*self.argv())}   (adds {' and '.join(self.names)} to the environment)"

    def argv(self) -> list[str]:
        return ["doctor", "--fix", *_words("python", self.python)]


def require_text(name: str, value: object) -> None:
    """An empty value, as from an unset variable, must not pass for one that was left out."""
    if value is None:
        return
    name = name.replace("_", "-")
    if not isinstance(value, str | os.PathLike):
        raise UsageError(Code.BAD_USAGE, f"{name} is {value!r}", remedy="make it a string, in quotes")
    if not str(value).strip() or "\0" in str(value):
        fault = "has a NUL character" if str(value).strip() else "is empty"
        remedy = "give it a value, or leave it out; if it came from a variable, set that"
        raise UsageError(Code.BAD_USAGE, f"the value of {name} {fault}", remedy=remedy)


def require_texts(name: str, values: Sequence[object]) -> None:
    if not isinstance(values, list | tuple):
        raise UsageError(Code.BAD_USAGE, f"{name} is {values!r}", remedy="make it a list")
    for value in values:
        require_text(name, value or "")


def require_depth(depth: str | None, require_gpu: bool) -> None:
    if depth not in (*DEPTHS, None):
        raise UsageError(
            Code.BAD_USAGE, f"there is no --test {depth}", remedy=spelling_hint(str(depth), DEPTHS)
        )
    if require_gpu and depth == "none":
        raise contradiction("--require-gpu", "--test none")


def package_sources(offline: bool, find_links: Sequence[StrPath]) -> PackageSources:
    require_texts("find_links", find_links)
    return PackageSources(offline, tuple(os.fspath(link) for link in find_links))


def _words(name: str, value: object) -> list[str]:
    flag = name.replace("_", "-")
    if isinstance(value, bool):
        return [f"--{flag}" if value else f"--no-{flag}"]
    if isinstance(value, Mapping):
        value = [f"{key}={item}" for key, item in value.items()]
    items = value if isinstance(value, list | tuple) else [] if value is None else [value]
    return [word for item in items for word in (f"--{flag}", str(item))]
