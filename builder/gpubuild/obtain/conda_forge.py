"""Downloads packages from conda-forge or from the user's mirror of it, without needing conda."""

from __future__ import annotations

import functools
import hashlib
import json
import platform
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlencode, urlsplit

from gpubuild.core import fs
from gpubuild.core.codes import Code
from gpubuild.core.errors import DownloadError, NotOfferedError, UnsupportedError, UsageError
from gpubuild.obtain.conda_config import CHANNEL, CondaSettings, read_conda_settings
from gpubuild.obtain.download import Downloader, Origin
from gpubuild.runtime import probing
from gpubuild.runtime.monitor import Step


class CondaForge:
    def __init__(self, downloader: Downloader, prefix: Path, scratch: Path, subdir: str = "") -> None:
        self._subdir = subdir
        self._downloader = downloader
        self._prefix = prefix
        self._scratch = scratch
        self._solutions: dict[tuple[str, ...], list[dict[str, Any]]] = {}

    def for_platform(self, subdir: str) -> CondaForge:
        return CondaForge(self._downloader, self._prefix, self._scratch, subdir)

    def download(self, specs: Sequence[str], wanted: Callable[[str], bool], step: Step) -> list[Path]:
        """Resolve conda specifications, download the resulting packages, and return their files.

        A package is skipped if `wanted` returns False for its name.
        """
        # The solution is saved with the downloads, so that an offline run does not need the channel's index.
        identity = hashlib.sha256(
            repr((sorted(specs), self._subdir or platform.machine())).encode()
        ).hexdigest()[:12]
        name = f"conda-solution-{identity}.json"
        if self._downloader.index.offline:
            files = self._saved_solution(name, specs)
            return [
                self._downloader.file(f"offline:///{file}", sha256, step, origin=Origin.CHANNEL)
                for file, sha256 in files.items()
            ]

        packages = [package for package in self._solution(specs, step) if wanted(package["name"])]
        paths, files = [], {}
        for package in packages:
            url = f"{self._with_credentials(package['url'])}#{urlencode(package['hashes'])}"
            path = self._downloader.file(url, None, step, self._settings.connection, Origin.CHANNEL)
            paths.append(path)
            files[_file_name(package)] = package["hashes"].get("sha256") or fs.file_sha256(path)
        solution_file = self._downloader.cache.downloads / name
        with self._downloader.cache.locked(name, step):
            solution_file.write_text(
                json.dumps({"format": 1, "specs": list(specs), "files": files}, indent=1)
            )
        self._downloader.used.add(solution_file)
        return paths

    def size(self, specs: Sequence[str], wanted: Callable[[str], bool], step: Step) -> int:
        """Return the number of bytes that `download` would fetch."""
        packages = [] if self._downloader.index.offline else self._solution(specs, step)
        files = {_file_name(package): package["size"] or 0 for package in packages if wanted(package["name"])}
        return sum(size for name, size in files.items() if not self._downloader.has(name, size))

    def python_packages(self, names: Sequence[str], step: Step) -> set[str]:
        """Return which of the conda packages in `names` are Python packages, not C libraries or programs.

        The result is empty when gpubuild is offline.
        """
        if not names or self._downloader.index.offline:
            return set()
        step.progress(f"asking {CHANNEL} which packages are for Python")
        answers = self._ask(
            "kinds", self._scratch / "repodata", *names, step=step, env=self._solver_environment()
        )
        if "for_python" not in answers.merged:
            raise self._unreachable(answers, step)
        return set(answers.merged["for_python"])

    def file(self, path: str, sha256: str, step: Step) -> Path:
        """Return the file at this path in the channel, downloading it unless there is a local copy."""
        if local_copy := self._downloader.nearby(path.rpartition("/")[2], sha256, step):
            return local_copy
        channel = "" if self._downloader.index.offline else self._channel_url()
        url = f"{channel.rstrip('/')}/{path}" if channel else f"offline:///{path}"
        return self._downloader.file(url, sha256, step, self._settings.connection)

    def extract(self, files: Sequence[Path], folder: Path, step: Step) -> None:
        self._unpack(["extract"], files, folder, step)
        fs.remove(folder / "info")

    def install(self, files: Sequence[Path], folder: Path, step: Step) -> None:
        """Install the packages into the folder as conda would, so that their programs can run from there."""
        self._unpack(["install", self._scratch / "packages"], files, folder, step)
        fs.remove(folder / "conda-meta")

    def _unpack(self, verb: Sequence[str | Path], files: Sequence[Path], folder: Path, step: Step) -> None:
        step.progress("unpacking")
        child = self._ask(*verb, folder, *files, step=step).child
        if not child.ok:
            raise UnsupportedError(
                Code.BAD_ARCHIVE,
                "conda-forge's packages could not be unpacked",
                step.with_log(child.tail(1)),
                f"check the free space in {folder.parent}",
            )

    @functools.cached_property
    def _settings(self) -> CondaSettings:
        return read_conda_settings(self._prefix, self._downloader.index.connection)

    def _channel_url(self) -> str:
        import rattler
        from rattler.exceptions import InvalidChannelError

        channel = self._settings.channel
        try:
            return channel if "://" in channel else rattler.Channel(channel).base_url
        except InvalidChannelError as error:
            remedy = "set channel_alias in ~/.condarc to the mirror's URL"
            summary = f"{channel} is not a valid conda channel"
            raise UsageError(Code.BAD_CONFIGURATION, summary, str(error), remedy) from None

    def _solver_environment(self) -> dict[str, str]:
        address, connection = self._channel_url(), self._settings.connection
        # conda can set a proxy for a single host. Variables cannot express that, so use it for all hosts.
        proxy = connection.proxy_for(address)
        connection = replace(connection, proxies=dict.fromkeys(("http", "https"), proxy) if proxy else {})
        return connection.environment(self._scratch) | {
            "GPUBUILD_CHANNEL": address,
            "GPUBUILD_RATTLER_CONFIG": "" if connection.verifies(address) else "tls-no-verify = true",
        }

    def _with_credentials(self, url: str) -> str:
        """Return the package's URL with the channel's password or token, which the solver may drop."""
        server = urlsplit(self._settings.channel).netloc
        return url.replace(f"://{server.rpartition('@')[2]}/", f"://{server}/", 1)

    def _solution(self, specs: Sequence[str], step: Step) -> list[dict[str, Any]]:
        if tuple(specs) not in self._solutions:
            self._solutions[tuple(specs)] = self._solve(specs, step)
        return self._solutions[tuple(specs)]

    def _solve(self, specs: Sequence[str], step: Step) -> list[dict[str, Any]]:
        step.progress(f"asking {CHANNEL} for {specs[0]}")
        env = self._solver_environment()
        answers = self._ask("solve", self._scratch / "repodata", self._subdir, *specs, step=step, env=env)
        if "unsolvable" in answers.merged:
            reason = answers.merged["unsolvable"].partition("\n")[0]
            raise NotOfferedError(f"{CHANNEL} does not offer {specs[0]}", reason)
        if "packages" not in answers.merged:
            raise self._unreachable(answers, step)
        return list(answers.merged["packages"])

    def _unreachable(self, answers: probing.Answers, step: Step) -> DownloadError:
        return DownloadError(
            f"{self._settings.channel} could not be reached",
            step.with_log(answers.child.tail(3)),
            f"if you use a mirror of {CHANNEL}, set channel_alias in ~/.condarc\n"
            f"or {self._downloader.remedy}",
        )

    def _saved_solution(self, name: str, specs: Sequence[str]) -> dict[str, str]:
        for folder in self._downloader.local_folders:
            try:
                files = dict(json.loads((folder / name).read_text())["files"].items())
            except (OSError, ValueError, KeyError, TypeError, AttributeError):
                continue
            self._downloader.used.add(folder / name)
            return files
        raise NotOfferedError(f"{specs[0]} is not available offline", "", self._downloader.remedy)

    def _ask(self, *arguments: str | Path, step: Step, env: dict[str, str] | None = None) -> probing.Answers:
        """Run the probe that calls py-rattler, and return its answers.

        The probe is a child process, so that it can have separate proxy variables and can be cancelled.
        """
        script = probing.PROBES / "conda_packages.py"
        return probing.ask(Path(sys.executable), script, *arguments, timeout=1800, env=env, log=step.log)


def _file_name(package: dict[str, Any]) -> str:
    return unquote(package["url"].rpartition("/")[2])
