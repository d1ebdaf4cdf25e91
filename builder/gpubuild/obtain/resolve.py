"""Asks uv which package versions meet a set of requirements. uv is not asked to install anything."""

from __future__ import annotations

import functools
import math
import os
import re
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from urllib.parse import urlsplit

import uv
from packaging.utils import canonicalize_name

from gpubuild.core.codes import Code
from gpubuild.core.errors import DownloadError, NotOfferedError, UnsupportedError, UsageError
from gpubuild.core.findings import first_few
from gpubuild.core.redact import redact
from gpubuild.inspect.distributions import Distribution, visible_distributions
from gpubuild.inspect.target import Target
from gpubuild.obtain.download import Downloader
from gpubuild.obtain.index import local_path
from gpubuild.obtain.integrity import require_intact
from gpubuild.obtain.uv_config import FIRST_INDEX
from gpubuild.platforms import host
from gpubuild.project.model import Constraint
from gpubuild.runtime import process
from gpubuild.runtime.monitor import Step

_TIMEOUT = 1800
# Prefixes of the user's variables that uv must not inherit. gpubuild either sets them again from
# IndexSettings, or they are meant for the user's own installs.
_DROPPED_VARIABLES = (
    *("UV_INDEX", "UV_DEFAULT_INDEX", "UV_EXTRA", "UV_FIND", "UV_CONFIG", "UV_INSECURE", "UV_CONSTRAINT"),
    *("UV_BUILD_CONSTRAINT", "UV_REQUIRE_HASHES", "UV_PROJECT", "UV_WORKING_DIR", "UV_PYTHON"),
)
_PLANNED_INSTALL = re.compile(r"^ \+ ([\w.-]+)==(\S+)", re.MULTILINE)
_NO_SOLUTION = "No solution found"
_FAILED_BUILD = "Failed to build"
_LACKS_WHEELS = re.compile(r"Wheels are required for `([\w.-]+)`")
_FAILED_FETCH = re.compile(r"Failed to fetch: `?(http[^`\s]+)")
_WRONG_HASH = "Hash mismatch"
_BAD_FILE = re.compile(rf"{_WRONG_HASH}|\bzip (file|archive)", re.IGNORECASE)


class Resolver:
    """Runs uv's resolver for the target's Python version, with the user's package index settings."""

    def __init__(
        self, target: Target, downloader: Downloader, scratch: Path, stated: Sequence[Constraint] = ()
    ) -> None:
        self._project_constraints = stated
        self._target = target
        self._downloader = downloader
        self._scratch = scratch
        # This uses sysconfig, whose first use is not thread-safe before Python 3.12. It must therefore
        # happen here, before resolving and downloading start in separate threads.
        self._uv = uv.find_uv_bin()
        self._unreachable: set[str] = set()

    def resolve(self, requirements: Sequence[str], step: Step, *, beside_installed: bool) -> list[str]:
        """Return `NAME==VERSION` for each requirement and each of its dependencies.

        With `beside_installed`, omit the distributions that the target already has in a matching version. The
        versions meet the constraints in pip's and uv's settings. The project's constraints are ignored.
        """
        installed = list(visible_distributions(self._target).values()) if beside_installed else []
        return self._resolve(requirements, self._configured_constraints(), step, installed)

    def resolve_tools(self, requirements: Sequence[str], step: Step) -> list[str]:
        """Return `NAME==VERSION` for each tool and each of its dependencies.

        All constraints are ignored, because tools are not installed in the environment.
        """
        return self._resolve(requirements, (), step, [])

    def resolve_for_project(
        self,
        requirements: Sequence[str],
        step: Step,
        built: Mapping[str, str] | None = None,
        *,
        beside_installed: bool = True,
        pins: Sequence[str] = (),
    ) -> list[str]:
        """Return versions as `resolve` does, but also meet the project's constraints and `pins`.

        `built` maps each distribution that gpubuild is about to install to its version. The resolver treats
        these distributions as already installed.
        """
        stated = [
            line.requirement
            for line in self._project_constraints
            if line.specifier and line.name not in (built or {})
        ]
        texts = [*stated, *pins, *(f"{name}=={version}" for name, version in (built or {}).items())]
        files = self._configured_constraints()
        if texts:
            file = Path(tempfile.mkdtemp(dir=self._scratch), "constraints.txt")
            file.write_text("".join(f"{text}\n" for text in texts), "utf-8")
            files += (str(file),)
        installed = list(visible_distributions(self._target).values()) if beside_installed else []
        installed += [
            Distribution(name, version, self._scratch / "none") for name, version in (built or {}).items()
        ]
        return self._resolve(requirements, files, step, installed)

    def wheel_from(self, sdist: Path, step: Step) -> Path:
        """Build a wheel for a dependency that publishes only a source archive."""
        folder = Path(tempfile.mkdtemp(prefix="wheel-", dir=self._scratch))
        result = self._run_uv(["build", "--wheel", "--out-dir", folder, sdist], (), step)
        if not result.ok:
            raise NotOfferedError(
                f"{sdist.name} could not be built for Python {self._target.short_version}",
                step.with_log(result.tail(6)),
                "install that package yourself\nor put a wheel of it in a --find-links folder",
            )
        return next(folder.glob("*.whl"))

    def _resolve(
        self,
        requirements: Sequence[str],
        constraints: Sequence[str],
        step: Step,
        installed: Sequence[Distribution],
    ) -> list[str]:
        # uv fails when it is given nothing to install.
        if not requirements:
            return []
        step.progress("resolving " + first_few(requirements, ", "))
        # uv leaves a lock file in the environment that it inspects, so it gets a copy of the metadata.
        site = Path(tempfile.mkdtemp(prefix="resolve-", dir=self._scratch))
        for distribution in installed:
            _copy_metadata(distribution, site)
        dry_run = ["pip", "install", "--dry-run", "--target", str(site), *requirements]

        # uv has no equivalent of pip's --prefer-binary. It would choose the newest NumPy even if that has
        # no wheel for this machine. So source archives are allowed one package at a time, as uv reports that
        # it needs them, and for all packages only if that gives no solution.
        forbidden, from_source = self._downloader.index.only_binary, set[str]()
        while True:
            no_binary = [f"--no-binary={name}" for name in sorted(from_source)]
            result = self._run_uv([*dry_run, "--only-binary=:all:", *no_binary], constraints, step)
            lacking = (
                set(_LACKS_WHEELS.findall(result.output))
                - from_source
                - set(map(canonicalize_name, forbidden))
            )
            if result.ok or not lacking or ":all:" in forbidden:
                break
            from_source |= lacking
        if not result.ok and _NO_SOLUTION in result.output:
            result = self._run_uv(
                [*dry_run, *(f"--only-binary={name}" for name in forbidden)], constraints, step
            )
        if not result.ok:
            raise self._resolution_error(requirements, constraints, result, step)
        planned = _PLANNED_INSTALL.findall(result.output)
        return [f"{canonicalize_name(name)}=={version}" for name, version in planned]

    def _resolution_error(
        self, requirements: Sequence[str], constraints: Sequence[str], result: process.Completed, step: Step
    ) -> UnsupportedError:
        remedy = self._downloader.remedy
        if configured := [file for file in constraints if file in self._downloader.index.constraints]:
            remedy = f"see whether the constraints in {', '.join(configured)} allow it\nor {remedy}"
        summary = f"{', '.join(requirements)} could not be resolved for Python {self._target.short_version}"
        evidence = step.with_log(re.sub(r"^Using CPython.*\n", "", result.tail(6)))
        if _WRONG_HASH in result.output:
            return UnsupportedError(Code.HASH_MISMATCH, summary, evidence, remedy)
        is_about_packages = any(text in result.output for text in (_NO_SOLUTION, _FAILED_BUILD))
        return (NotOfferedError if is_about_packages else DownloadError)(summary, evidence, remedy)

    def _configured_constraints(self) -> tuple[str, ...]:
        """Return the constraints files in pip's and uv's settings. Raise if a local file is missing."""
        constraints = self._downloader.index.constraints
        for path in filter(None, map(local_path, constraints)):
            if not os.path.exists(path):
                raise UsageError(
                    Code.BAD_CONFIGURATION,
                    f"the constraints file {path} does not exist",
                    remedy="correct PIP_CONSTRAINT, UV_CONSTRAINT, or `constraint` in pip's configuration",
                )
        return constraints

    def _run_uv(
        self, arguments: process.Command, constraints: Sequence[str], step: Step
    ) -> process.Completed:
        command = [self._uv, *arguments, "--no-config", "--color=never"]
        command += ["--python", self._target.python]
        if not self._downloader.index_urls:
            command.append("--no-index")
        if self._downloader.index.offline:
            command.append("--offline")
        # uv splits UV_CONSTRAINT at spaces, which a path may contain. A URL may contain a password.
        command += [f"--constraint={file}" for file in constraints if local_path(file)]
        urls = [file for file in constraints if not local_path(file)]

        def run(*more: str) -> process.Completed:
            env = {**self._environment(), **({"UV_CONSTRAINT": " ".join(urls)} if urls else {})}
            return process.run([*command, *more], timeout=_TIMEOUT, env=env, cwd=self._scratch, log=step.log)

        result = run()
        while not result.ok and (index := self._index_to_skip(result.output)):
            step.log(f"{redact(index)} does not answer, so gpubuild skips that index, as pip does")
            self._unreachable.add(index)
            result = run()
        if not result.ok and _BAD_FILE.search(result.output):
            self._require_intact_find_links(result.output)
            # uv may have cached a bad response that the server has since corrected.
            result = run("--no-cache")
        return result

    @property
    def _index_urls(self) -> list[str]:
        return [url for url in self._downloader.index_urls if url not in self._unreachable]

    def _index_to_skip(self, output: str) -> str | None:
        """Return the index that uv could not reach, if the user's settings allow skipping it, or else None.

        pip gives all indexes the same priority, and skips an index that is down. With uv's first-index
        strategy, skipping is unsafe, because a public package could then take the place of a private package.
        """
        failed = _FAILED_FETCH.search(output)
        if not failed or self._downloader.index.strategy == FIRST_INDEX or len(self._index_urls) < 2:
            return None
        page = _without_login(failed[1])
        return next((url for url in self._index_urls if page.startswith(_without_login(url))), None)

    def _environment(self) -> dict[str, str]:
        """Return the environment variables with which to run uv.

        URLs are passed in variables, because a URL may contain a password and other users can read a command
        line.
        """
        index, urls = self._downloader.index, self._index_urls
        inherited = {
            name: value
            for name, value in self._connection_variables.items()
            if not name.startswith(_DROPPED_VARIABLES)
        }
        settings = {
            "UV_NO_WRAP": "1",
            "UV_CACHE_DIR": str(self._downloader.cache.indexes / "uv"),
            "UV_INDEX": " ".join(urls[:-1]),
            "UV_DEFAULT_INDEX": "".join(urls[-1:]),
            "UV_INDEX_STRATEGY": index.strategy,
            "UV_FIND_LINKS": ",".join(self._find_links()),
            "UV_INSECURE_HOST": " ".join(index.connection.trusted_hosts),
            "UV_HTTP_TIMEOUT": str(math.ceil(index.connection.timeout)),
            "SSL_CLIENT_CERT": index.connection.client_certificate,
        }
        return {**index.uv_defaults, **inherited, **{name: text for name, text in settings.items() if text}}

    @functools.cached_property
    def _connection_variables(self) -> dict[str, str]:
        index = self._downloader.index
        return dict(os.environ) if index.offline else index.connection.environment(self._scratch)

    def _find_links(self) -> list[str]:
        downloader = self._downloader
        if downloader.index_urls:
            return list(downloader.index.find_links)
        # With no index, uv gets the cached downloads, without any files that the user keeps beside them.
        folder = Path(tempfile.mkdtemp(prefix="cached-", dir=self._scratch))
        for file in downloader.cached_files:
            host.link(file, folder / file.name)
        return [*downloader.index.find_links, folder.as_uri()]

    def _require_intact_find_links(self, output: str) -> None:
        """Raise if a find-links folder has a damaged wheel of a package that uv's `output` mentions.

        The error names the wheel's file, because uv's message names only the package.
        """
        named = set(map(canonicalize_name, re.findall(r"\w[\w.-]*", output)))
        for folder in self._downloader.find_links_folders:
            for wheel in folder.glob("*.whl"):
                if canonicalize_name(wheel.name.partition("-")[0]) in named:
                    require_intact(wheel, ())


def _without_login(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}/"


def _copy_metadata(distribution: Distribution, site: Path) -> None:
    """Write just enough of a dist-info folder for uv to count the distribution as installed."""
    name, version = distribution.name, distribution.version
    if not re.fullmatch(r"[0-9]+(\.[0-9]+)*((a|b|rc|\.post|\.dev)[0-9]+)*(\+[\w.]+)?", version):
        return
    folder = site / f"{name.replace('-', '_')}-{version}.dist-info"
    folder.mkdir()
    lines = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    lines += [f"Requires-Dist: {requirement}" for requirement in distribution.requirements()]
    (folder / "METADATA").write_text("\n".join(lines) + "\n", "utf-8")
