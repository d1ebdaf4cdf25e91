"""Defines `Request`, which holds the options that the user gave for one build."""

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
from gpubuild.core.flags import Flag, Kind, Verb, require_text, require_texts, with_flag

Depth = Literal["none", "smoke", "suite", "full"]
DEPTHS = ("none", "smoke", "suite", "full")
StrPath = str | os.PathLike[str]

_EVERY_VERB: tuple[Verb, ...] = ("build", "sync", "wheel")
# `sync` takes these options from each package's table instead.
_ONE_PACKAGE: tuple[Verb, ...] = ("build", "wheel")


@dataclass(frozen=True)
class PackageSources:
    """The values of --offline and --find-links, which apply in addition to pip's and uv's configuration."""

    offline: bool = False
    find_links: tuple[str, ...] = ()


@dataclass(frozen=True)
class Request:
    """A request to build one package.

    Each keyword-only field is the command-line option of the same name. An invalid value raises UsageError.
    """

    package: str
    # The package's own options, such as {"gl": True}. They are checked when the request is used.
    options: Mapping[str, Any] = field(default_factory=dict)
    _: KW_ONLY
    version: str | None = with_flag(
        None,
        Flag(
            Kind.TEXT,
            "The release to build, or a range such as '>=2022'. Default: the newest that works here.",
            "V",
            verbs=_ONE_PACKAGE,
            toml="package",
        ),
    )
    source: StrPath | None = with_flag(
        None,
        Flag(
            Kind.PATH_OR_URL,
            "Build this source: an archive, a folder (which is not changed), or git+URL[@REVISION].",
            "PATH_OR_URL",
            verbs=_ONE_PACKAGE,
            toml="package",
        ),
    )
    sha256: str | None = with_flag(
        None,
        Flag(
            Kind.TEXT,
            "The hash that the --source archive must have.",
            "H",
            verbs=_ONE_PACKAGE,
            toml="package",
        ),
    )
    python: StrPath | None = with_flag(
        None,
        Flag(
            Kind.TEXT,
            "The environment to use: its folder or its python. Default: the active environment.",
            "PATH",
        ),
    )
    create: StrPath | None = with_flag(
        None,
        Flag(
            Kind.PATH,
            "Make a new environment in this folder, with a Python that the packages support.",
            "DIR",
        ),
    )
    python_version: str | None = with_flag(None, Flag(Kind.TEXT, "The Python version for --create.", "X.Y"))
    cuda: str | None = with_flag(
        None,
        Flag(
            Kind.TEXT,
            "Use this CUDA version, and download it if necessary.",
            "X.Y",
            verbs=_ONE_PACKAGE,
            toml="shared",
        ),
    )
    cuda_root: StrPath | None = with_flag(
        None, Flag(Kind.PATH, "Use the CUDA toolkit in this folder.", "DIR", verbs=("build",), toml="shared")
    )
    # None keeps the compiler choice of the last build.
    compiler: StrPath | None = with_flag(
        None,
        Flag(
            Kind.PROGRAM,
            "The C++ compiler. 'auto' downloads one only if the machine has none that works. "
            "'obtained' always downloads one.",
            "auto|obtained|PATH",
            verbs=("build",),
            toml="shared",
        ),
    )
    constraint: Sequence[StrPath] = with_flag(
        (),
        Flag(
            Kind.PATHS,
            "Obey the version limits in this file, without installing the packages that it lists.",
            "FILE",
            "-c",
            verbs=_EVERY_VERB,
            toml="shared",
        ),
    )
    requirement: Sequence[StrPath] = with_flag(
        (),
        Flag(
            Kind.PATHS,
            "Use the versions in this requirements file or lock file. "
            "The file's other packages are not installed, except by `sync --create`.",
            "FILE",
            "-r",
            verbs=_EVERY_VERB,
        ),
    )
    offline: bool = with_flag(
        False, Flag(Kind.SWITCH, "Use no network: only the cache and --find-links.", verbs=_EVERY_VERB)
    )
    find_links: Sequence[StrPath] = with_flag(
        (), Flag(Kind.TEXTS, "Look for package files here first.", "DIR", verbs=_EVERY_VERB)
    )
    jobs: int | None = with_flag(
        None,
        Flag(
            Kind.COUNT,
            "How many files to compile at a time. Default: as many as the cores and memory allow.",
            "N",
            "-j",
            verbs=_EVERY_VERB,
            toml="shared",
        ),
    )
    force: bool = with_flag(
        False, Flag(Kind.SWITCH, "Compile again, even if a wheel is cached.", verbs=_EVERY_VERB)
    )
    build_isolation: bool = with_flag(
        True,
        Flag(Kind.SWITCH, "Build with the tools in the environment, instead of downloading separate ones."),
    )
    install: bool = with_flag(True, Flag(Kind.SWITCH, "Build and verify, but do not change the environment."))
    wheel_dir: StrPath | None = with_flag(
        None, Flag(Kind.OUTPUT_FOLDER, "Also put the wheel in this folder.", "DIR")
    )
    # None runs the suite only if the package was installed just now.
    test: Depth | None = with_flag(
        None,
        Flag(
            Kind.CHOICE,
            "'smoke' runs quick checks. 'suite' (the default) adds the package's own tests. "
            "'full' adds the tests that 'suite' leaves out for their memory use or running time.",
            choices=DEPTHS,
            toml="shared",
        ),
    )
    require_gpu: bool = with_flag(
        False, Flag(Kind.SWITCH, "Exit with status 6 if no test could run on a GPU.")
    )
    evict_user_site: bool = with_flag(
        False, Flag(Kind.SWITCH, "Also remove a copy of the package in ~/.local. It is backed up.")
    )
    break_system_packages: bool = with_flag(
        False, Flag(Kind.SWITCH, "Allow changing a Python that the operating system manages.")
    )

    def __post_init__(self) -> None:
        require_text("package", self.package or "")
        if not isinstance(self.options, Mapping):
            raise UsageError(Code.BAD_USAGE, f"options is {self.options!r}", remedy="make it a dict")
        require_depth(self.test, self.require_gpu)
        for name, flag in FLAGS.items():
            flag.check(name, getattr(self, name))
            # Paths are stored, and the current folder may change.
            object.__setattr__(self, name, flag.with_absolute_paths(getattr(self, name)))
        if self.sha256 is not None:
            if not (self.source and re.fullmatch(r"[0-9a-fA-F]{64}", self.sha256)):
                summary = "--sha256 takes 64 hexadecimal digits, and needs --source"
                raise UsageError(
                    Code.BAD_USAGE,
                    summary,
                    remedy="give --source ARCHIVE, and the hash that `sha256sum ARCHIVE` prints",
                )
            object.__setattr__(self, "sha256", self.sha256.lower())
        if self.cuda and not self.cuda_version:
            summary = f"--cuda {self.cuda} is not a CUDA version"
            raise UsageError(Code.BAD_USAGE, summary, remedy="give two numbers, as in --cuda 12.4")
        self._check_create()

    def __str__(self) -> str:
        return command_line(*self.argv())

    @property
    def cuda_version(self) -> CudaVersion | None:
        """The `cuda` field parsed as a `CudaVersion`, or None if the field is not set."""
        return CudaVersion.parse(str(self.cuda or ""))

    @property
    def sources(self) -> PackageSources:
        """The `offline` and `find_links` fields together."""
        return package_sources(self.offline, self.find_links)

    def argv(self) -> list[str]:
        """Return the command-line arguments that make this request."""
        words = [self.package, *(word for pair in self.options.items() for word in _words(*pair))]
        for name in FLAGS:
            # The planner fills in `compiler`. A suggested command should show only flags that were given.
            if (value := getattr(self, name)) != getattr(Request, name) and (name, value) != (
                "compiler",
                "auto",
            ):
                words += _words(name, value)
        return words

    def elsewhere(self) -> str:
        """Return the command that runs this build in a new environment, for use in a finding's remedy."""
        moved = replace(self, python=None, create=None, python_version=None)
        return f"{moved} --create {self.package}-env"

    def _check_create(self) -> None:
        if self.create and (self.python or not self.install):
            raise contradiction("--create", "--python" if self.python else "--no-install")
        if self.python_version and not self.create:
            remedy = "add --create DIR\nor name an existing environment with --python"
            raise UsageError(Code.BAD_USAGE, "--python-version is for a new environment", remedy=remedy)
        if self.python_version and not re.fullmatch(r"3\.[1-9][0-9]?", self.python_version):
            summary = f"--python-version {self.python_version} is not a version of Python 3"
            raise UsageError(Code.BAD_USAGE, summary, remedy="give two numbers, as in --python-version 3.11")


# Every build option that is not a recipe's own, by the name of its field.
FLAGS: dict[str, Flag] = {item.name: item.metadata["flag"] for item in fields(Request) if item.metadata}


@dataclass(frozen=True)
class Rollback:
    """An automatic fix for a finding. The fix undoes the last change to the environment."""

    package: str | None = None
    python: StrPath | None = None
    force: bool = False

    def __str__(self) -> str:
        return command_line(*self.argv())

    def argv(self) -> list[str]:
        """Return the command-line arguments that apply this fix."""
        words = ["rollback", *filter(None, [self.package]), *(["--force"] if self.force else [])]
        return words + _words("python", self.python)


@dataclass(frozen=True)
class Supply:
    """An automatic fix for a finding. The fix installs the CUDA DLLs that an installed package needs.

    `names` holds the file names with which the package tries to load the DLLs.
    """

    package: str
    names: tuple[str, ...]
    python: StrPath | None = None

    def __str__(self) -> str:
        return f"{command_line(*self.argv())}   (adds {' and '.join(self.names)} to the environment)"

    def argv(self) -> list[str]:
        """Return the command-line arguments that apply this fix."""
        return ["doctor", "--fix", *_words("python", self.python)]


def require_depth(depth: str | None, require_gpu: bool) -> None:
    """Raise UsageError if `depth` is not a valid --test value, or is "none" while `require_gpu` is true."""
    if depth not in (*DEPTHS, None):
        raise UsageError(
            Code.BAD_USAGE, f"there is no --test {depth}", remedy=spelling_hint(str(depth), DEPTHS)
        )
    if require_gpu and depth == "none":
        raise contradiction("--require-gpu", "--test none")


def package_sources(offline: bool, find_links: Sequence[StrPath]) -> PackageSources:
    """Return the values of --offline and --find-links as a `PackageSources`.

    Raise UsageError if `find_links` is not a list of paths or URLs.
    """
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
