"""What the user asked for."""

from __future__ import annotations

import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from gpubuild.core.cuda import CudaVersion

Depth = Literal["none", "smoke", "suite", "full"]


@dataclass(frozen=True)
class PackageSources:
    """Where packages may come from, beyond what pip and uv are configured with."""

    offline: bool = False
    find_links: tuple[str, ...] = ()


@dataclass(frozen=True)
class TestRequest:
    __test__ = False

    # None if the user did not say.
    depth: Depth | None = None
    require_gpu: bool = False
    junit: Path | None = None


@dataclass(frozen=True)
class BuildRequest:
    package: str
    # The recipe's own options, by the names that it declared.
    options: Mapping[str, Any] = field(default_factory=dict)
    python: str | None = None
    version: str | None = None
    source: str | None = None
    sha256: str | None = None
    cuda_root: Path | None = None
    cuda: CudaVersion | None = None
    sources: PackageSources = PackageSources()
    tests: TestRequest = TestRequest()
    # The requirements of packages that are to follow, which a dependency added now has to meet too.
    constraints: tuple[str, ...] = ()
    jobs: int | None = None
    dry_run: bool = False
    force: bool = False
    build_isolation: bool = True
    install: bool = True
    wheel_dir: Path | None = None
    download_only: Path | None = None
    evict_user_site: bool = False
    break_system_packages: bool = False

    @property
    def changes_environment(self) -> bool:
        return self.install and not self.dry_run and self.download_only is None


def command_line(*words: str | Path, python: str | Path | None = None) -> str:
    """A gpubuild command that can be pasted into a shell."""
    return shlex.join(["gpubuild", *map(str, words), *(["--python", str(python)] if python else [])])
