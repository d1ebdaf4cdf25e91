"""Asks uv or pip which versions meet some requirements. They only resolve: nothing is installed."""

from __future__ import annotations

import functools
import json
import os
import re
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from gpubuild.core.codes import Code
from gpubuild.core.errors import DownloadError, UnsupportedError, UsageError
from gpubuild.inspect.constraints import Constraint
from gpubuild.inspect.distributions import unmet, visible_distributions
from gpubuild.inspect.target import Target
from gpubuild.obtain.download import Downloader
from gpubuild.obtain.index import local_path
from gpubuild.obtain.integrity import require_sound
from gpubuild.plan.dependencies import conflict
from gpubuild.platforms import host
from gpubuild.runtime import probing, process
from gpubuild.runtime.monitor import Step
from gpubuild.runtime.wheels import flat_scheme, unpack_wheel

# The first with --dry-run and --report.
PIP = "pip>=22.2"
_TIMEOUT = 1800
# Of uv's variables, those that are given anew, or that are meant for the user's own installs.
_UV_REPLACED = (
    *("UV_INDEX", "UV_DEFAULT_INDEX", "UV_EXTRA", "UV_FIND", "UV_CONFIG", "UV_INSECURE", "UV_CONSTRAINT"),
    *("UV_BUILD_CONSTRAINT", "UV_REQUIRE_HASHES", "UV_PROJECT", "UV_WORKING_DIR"),
)
_WRONG_HASH = re.compile(r"DO NOT MATCH THE HASHES|Hash mismatch")
_BAD_FILE = re.compile(rf"{_WRONG_HASH.pattern}|Wheel .* is invalid|BadZipFile|\bzip (file|archive)", re.I)


class Resolver:
    def __init__(
        self, target: Target, downloader: Downloader, scratch: Path, stated: Sequence[Constraint] = ()
    ) -> None:
        self._stated = stated
        self._target = target
        self._downloader = downloader
        self._scratch = scratch

    def resolve(
        self, requirements: Sequence[str], step: Step, *, beside_installed: bool, constrained: bool = True
    ) -> list[str]:
        """Exact pins. With `beside_installed`, only for what the target lacks: what fits is left alone."""
        # pip and uv both fail when they are given nothing to install.
        if not requirements:
            return []
        step.progress("resolving " + ", ".join(requirements))
        resolve = functools.partial(self._resolve, beside_installed, step)
        configured = self._constraints() if constrained else ()
        if not (constrained and self._stated):
            return resolve(requirements, configured)
        file = Path(tempfile.mkdtemp(dir=self._scratch), "constraints.txt")
        file.write_text("".join(f"{each.requirement}\n" for each in self._stated), "utf-8")
        try:
            return resolve(requirements, (*configured, str(file)))
        except DownloadError as failure:
            said = failure.finding.evidence
        # If this fails too, the constraints are not the cause.
        pins = resolve([Requirement(text).name for text in requirements], configured)
        free = {str(canonicalize_name(pin.split("==")[0])): pin.split("==")[1] for pin in pins}
        lines = [c for c in self._stated if c.name in free and not c.specifier.contains(free[c.name])]
        summary = f"{', '.join(requirements)} cannot be had within the project's constraints"
        raise conflict(summary, [*(lines or {each.file for each in self._stated}), said])

    def _resolve(
        self, beside_installed: bool, step: Step, requirements: Sequence[str], constraints: Sequence[str]
    ) -> list[str]:
        folder = Path(tempfile.mkdtemp(prefix="resolve-", dir=self._scratch))
        if uv := shutil.which("uv"):
            return self._with_uv(uv, requirements, constraints, folder, beside_installed, step)
        report = folder / "report.json"
        fresh = [] if beside_installed else ["--ignore-installed"]
        arguments = ["install", "--dry-run", "--prefer-binary", "--report", str(report), *fresh]
        self._pip(arguments, requirements, constraints, step)
        chosen = [item["metadata"] for item in json.loads(report.read_bytes())["install"]]
        return [f"{item['name']}=={item['version']}" for item in chosen]

    def wheel_from(self, sdist: Path, step: Step) -> Path:
        """For the odd dependency that publishes no wheel."""
        folder = Path(tempfile.mkdtemp(prefix="wheel-", dir=self._scratch))
        self._pip(["wheel", "--no-deps", "--wheel-dir", folder], [str(sdist)], (), step)
        return next(folder.glob("*.whl"))

    def pip_wheel(self, step: Step) -> Path:
        return self._downloader.package(PIP, step, python=self._target.version)

    def _constraints(self) -> tuple[str, ...]:
        constraints = self._downloader.index.constraints
        for path in filter(None, map(local_path, constraints)):
            if not os.path.exists(path):
                raise UsageError(
                    Code.BAD_CONFIGURATION,
                    f"the constraints file {path} does not exist",
                    remedy="correct PIP_CONSTRAINT, UV_CONSTRAINT, or constraint in pip's configuration",
                )
        return constraints

    def _pip(
        self, arguments: process.Command, requirements: Sequence[str], constraints: Sequence[str], step: Step
    ) -> None:
        index, urls = self._downloader.index, self._downloader.index_urls
        # pip is told what to use, and reads nothing: settings such as no-deps and target would mislead it.
        env = {name: value for name, value in self._environment.items() if not name.startswith("PIP_")}
        # Addresses go in the environment, where other users of the machine cannot read their passwords.
        env |= {
            "PIP_RETRIES": "2",
            **{f"PIP_{name.upper().replace('-', '_')}": value for name, value in index.pip_options.items()},
            "PIP_CONFIG_FILE": os.devnull,
            "PIP_FIND_LINKS": " ".join(self._find_links()),
            "PIP_NO_INDEX": str(not urls),
            "PIP_INDEX_URL": "".join(urls[:1]),
            "PIP_EXTRA_INDEX_URL": " ".join(urls[1:]),
            "PIP_CACHE_DIR": str(self._downloader.cache.indexes / "pip"),
            "PIP_TRUSTED_HOST": " ".join(index.connection.trusted_hosts),
            "PIP_CERT": "" if index.offline else env["SSL_CERT_FILE"],
            "PIP_CLIENT_CERT": index.connection.client_certificate or "",
            "PIP_TIMEOUT": str(index.connection.timeout),
            **dict.fromkeys(
                ("PIP_DISABLE_PIP_VERSION_CHECK", "PIP_NO_INPUT", "PIP_BREAK_SYSTEM_PACKAGES"), "1"
            ),
        }
        site = self._pip_site(step)
        command = probing.script_command(
            self._target.python, site / "pip/__main__.py", *arguments, *requirements, layers=[site]
        )
        self._run("PIP", command, env, requirements, constraints, step)

    def _pip_site(self, step: Step) -> Path:
        visible = visible_distributions(self._target)
        if not unmet([PIP], visible, self._target) and not self._downloader.index_urls:
            return visible["pip"].metadata.parent

        def fill(folder: Path) -> None:
            unpack_wheel(self.pip_wheel(step), flat_scheme(folder), self._target.python)
            probing.precompile(self._target.python, folder)

        with self._downloader.cache.entry(
            "tools", f"pip-py{self._target.short_version}", fill, step
        ) as folder:
            return folder / "site"

    def _with_uv(
        self,
        uv: str,
        requirements: Sequence[str],
        constraints: Sequence[str],
        folder: Path,
        beside_installed: bool,
        step: Step,
    ) -> list[str]:
        index, urls = self._downloader.index, self._downloader.index_urls
        env = {name: value for name, value in self._environment.items() if not name.startswith(_UV_REPLACED)}
        given = {
            "UV_CACHE_DIR": str(self._downloader.cache.indexes / "uv"),
            "UV_INDEX": " ".join(urls[:-1]),
            "UV_DEFAULT_INDEX": "".join(urls[-1:]),
            "UV_FIND_LINKS": ",".join(self._find_links()),
            "UV_INSECURE_HOST": " ".join(index.connection.trusted_hosts),
            "SSL_CLIENT_CERT": index.connection.client_certificate,
        }
        env |= {name: value for name, value in given.items() if value}
        # uv leaves a lock file in the environment that it looks at, so it is shown a copy of the metadata.
        visible = visible_distributions(self._target) if beside_installed else {}
        for found in visible.values():
            _write_metadata(folder, found.name, found.version, list(map(str, found.requirements())))
        command = [
            uv,
            "pip",
            "install",
            "--dry-run",
            "--no-config",
            "--color",
            "never",
            "--target",
            str(folder),
        ]
        command += ["--python", str(self._target.python), "--index-strategy", index.strategy]
        command += ["--no-index"] * (not urls) + ["--offline"] * index.offline
        output = self._run("UV", [*command, *requirements], env, requirements, constraints, step).output
        return [
            f"{canonicalize_name(n)}=={v}"
            for n, v in re.findall(r"^ \+ ([\w.-]+)==(\S+)", output, re.MULTILINE)
        ]

    @functools.cached_property
    def _environment(self) -> dict[str, str]:
        index = self._downloader.index
        return dict(os.environ) if index.offline else index.connection.environment(self._scratch)

    def _find_links(self) -> list[str]:
        downloader = self._downloader
        if downloader.index_urls:
            return list(downloader.index.find_links)
        # The cache stands in for the index, less whatever else lies in its folder.
        folder = Path(tempfile.mkdtemp(prefix="cached-", dir=self._scratch))
        for file in downloader.kept.files():
            host.link(file, folder / file.name)
        return [*downloader.index.find_links, folder.as_uri()]

    def _run(
        self,
        tool: Literal["PIP", "UV"],
        command: process.Command,
        env: dict[str, str],
        requirements: Sequence[str],
        constraints: Sequence[str],
        step: Step,
    ) -> process.Completed:
        # A path may hold a space, at which the variable is split. An address may hold a password.
        command = [*command, *(f"--constraint={each}" for each in constraints if local_path(each))]
        if addresses := [each for each in constraints if not local_path(each)]:
            env = env | {f"{tool}_CONSTRAINT": " ".join(addresses)}
        run = functools.partial(process.run, timeout=_TIMEOUT, env=env, cwd=self._scratch, log=step.log)
        result = run(command)
        if not result.ok and _BAD_FILE.search(result.output):
            self._require_sound_find_links(result.output)
            # The tool's own cache may hold a bad answer that the server has since mended.
            result = run([*command, "--no-cache-dir"])
        if result.ok:
            return result

        remedy = self._downloader.remedy
        if constraints:
            remedy = f"see whether the constraints in {', '.join(constraints)} allow it\nor {remedy}"
        summary = f"{', '.join(requirements)} could not be resolved for Python {self._target.short_version}"
        evidence = step.with_log(result.tail(3))
        if _WRONG_HASH.search(result.output):
            raise UnsupportedError(Code.HASH_MISMATCH, summary, evidence, remedy)
        raise DownloadError(summary, evidence, remedy)

    def _require_sound_find_links(self, output: str) -> None:
        """Name the user's damaged wheel, where the tool names only its project."""
        named = set(map(canonicalize_name, re.findall(r"\w[\w.-]*", output)))
        for folder in self._downloader.find_links_folders:
            for wheel in folder.glob("*.whl"):
                if canonicalize_name(wheel.name.partition("-")[0]) in named:
                    require_sound(wheel, ())


def _write_metadata(site: Path, name: str, version: str, requirements: list[str]) -> None:
    """Just enough of a dist-info folder for a resolver to count the distribution as installed."""
    if not re.fullmatch(r"[0-9]+(\.[0-9]+)*((a|b|rc|\.post|\.dev)[0-9]+)*(\+[\w.]+)?", version):
        return
    folder = site / f"{name.replace('-', '_')}-{version}.dist-info"
    folder.mkdir()
    lines = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    (folder / "METADATA").write_text(
        "\n".join(lines + [f"Requires-Dist: {line}" for line in requirements]) + "\n", "utf-8"
    )
