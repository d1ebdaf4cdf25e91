"""Gets files from a find-links folder, the cache or a server, and checks each file before it is used."""

from __future__ import annotations

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote, urldefrag, urlsplit

from gpubuild.core import fs
from gpubuild.core.errors import DownloadError, NotOfferedError, UnsupportedError
from gpubuild.obtain.connection import Connection, usable_url
from gpubuild.obtain.download_cache import DownloadCache, files_named, free_place
from gpubuild.obtain.index import IndexSettings, default_index, local_path
from gpubuild.obtain.integrity import Hashes, damage, hash_difference, mismatch, promised, require_intact
from gpubuild.obtain.uv_config import FIRST_INDEX
from gpubuild.runtime import process
from gpubuild.runtime.cache import Cache
from gpubuild.runtime.monitor import Step

# The HTTP client is imported lazily. An install from the cache does not need it, and the import would take
# a tenth of that install's time.
if TYPE_CHECKING:
    import unearth
    from unearth.fetchers import PyPIClient

    from gpubuild.obtain.search import Search
    from gpubuild.plan.wheel_offers import Offer

_OFFLINE_REMEDY = (
    "download the files on another machine with `--download-only DIR`, and use `--offline --find-links DIR`"
)


class Origin(Enum):
    """The kind of place that a file is downloaded from.

    The origin decides what happens when a local file has the same name but different content.
    """

    # On a package index a name identifies one file, so a different cached file of that name is replaced.
    INDEX = auto()
    # Two URLs may end in the same name, so the cache keeps both files. A different file of that name in a
    # find-links folder is still reported as altered.
    ADDRESS = auto()
    # A conda channel uses the same file name for different platforms, so such files are expected anywhere.
    CHANNEL = auto()


class Downloader:
    def __init__(
        self, index: IndexSettings, cache: Cache, scratch: Path | None = None, platforms: Sequence[str] = ()
    ) -> None:
        self.index = index
        self.cache = cache
        self.kept = DownloadCache(cache)
        # Every file that was returned to a caller. --download-only copies these files.
        self.used: set[Path] = set()
        self._from_channel: set[Path] = set()
        self._scratch, self._platforms = scratch, platforms
        self._clients: dict[Connection, PyPIClient] = {}

    @property
    def index_urls(self) -> list[str]:
        return [url or default_index() for url in self.index.indexes]

    @property
    def find_links_folders(self) -> list[Path]:
        return list(filter(None, map(local_path, self.index.find_links)))

    @property
    def cached_files(self) -> list[Path]:
        return list(self.kept.files()) if self.index.uses_cache else []

    @property
    def local_folders(self) -> list[Path]:
        return [*self.find_links_folders, self.cache.downloads]

    @property
    def remedy(self) -> str:
        """What the user can do when a file cannot be downloaded."""
        if self.index.project_places:
            places = ", ".join(self.index.project_places)
            return f"check the project's index options, at {places}\nor {_OFFLINE_REMEDY}"
        if self.index.offline:
            return f"{_OFFLINE_REMEDY}\nor run without --offline, and without uv's offline setting"
        return f"check the network, and the index and proxy that pip is configured with\nor {_OFFLINE_REMEDY}"

    def package(
        self,
        requirement: str,
        step: Step,
        *,
        python: tuple[int, ...] | None = None,
        sdist_sha256: str | None = None,
    ) -> Path:
        """Return the local path of the best file for the requirement, downloading the file if necessary.

        If `sdist_sha256` is given, the file is the source archive with that hash. `python` is the Python
        version that the file must support. The default is the version that runs gpubuild.
        """
        from gpubuild.obtain.search import Search

        search = Search(
            self._client(self.index.connection), requirement, python, bool(sdist_sha256), self._platforms
        )
        for link in search.links([str(folder) for folder in self.find_links_folders]):
            # The cache may be given as a find-links folder. Its files are skipped here and handled below, so
            # that a damaged file is replaced.
            if not (link.is_file and self.kept.owns(link.file_path)):
                return self._linked(link, sdist_sha256, step)
        cached = [link.filename for link in search.among(list(map(str, self.cached_files)))]
        verifiable = [name for name in cached if sdist_sha256 or self.kept.is_from_index(name)]
        if file := self._first_cached(verifiable, sdist_sha256, step):
            return file
        for link in self._listed(search):
            return self._linked(link, sdist_sha256, step)
        # The other cached files cannot be checked against an index, so each is read in full before use.
        if file := self._first_cached(cached, sdist_sha256, step, thorough=True):
            return file

        if search.trouble:
            evidence = "\n".join(dict.fromkeys(search.trouble))
            raise DownloadError(f"{requirement} could not be fetched", evidence, self.remedy)
        raise NotOfferedError(
            f"{requirement} is not {'available offline' if self.index.offline else 'on the package index'}",
            "looked in " + ", ".join([*map(str, self.local_folders), *self._pages, *self.index_urls]),
            self.remedy,
        )

    def offers(self, name: str) -> list[Offer]:
        """List the files that are available for the package, whichever Python versions they support.

        An index or a find-links page that does not answer is skipped.
        """
        from gpubuild.obtain.search import Search, offer_of

        search = Search(self._client(self.index.connection), name, None, False, lists_everything=True)
        places = [*map(str, self.find_links_folders), *self._pages]
        cached = [] if self.index.indexes else list(map(str, self.cached_files))
        links = [
            *search.links(places),
            *search.among(cached),
            *search.links(self.index_urls, are_indexes=True),
        ]
        return [offer for link in links if (offer := offer_of(link))]

    def size(self, requirement: str) -> int:
        """Return the number of bytes that `package` would download, or 0 if the server does not say."""
        from gpubuild.obtain.client import NETWORK_ERRORS
        from gpubuild.obtain.search import Search

        client = self._client(self.index.connection)
        search = Search(client, requirement, None, False, self._platforms)
        local_links = [
            *search.links(list(map(str, self.find_links_folders))),
            *search.among(list(map(str, self.kept.files()))),
        ]
        link = None if local_links else next(self._listed(search), None)
        if link is None or link.is_file:
            return 0
        # This uses GET because not every server supports HEAD. The body is never read.
        with (
            contextlib.suppress(*NETWORK_ERRORS, ValueError),
            client.stream("GET", link.url_without_fragment) as response,
        ):
            return int(response.headers.get("Content-Length", 0))
        return 0

    def gather(self, folder: Path) -> list[Path]:
        """Copy every file that this downloader has used into the folder, and return the copies' paths.

        If the folder has a different conda package with the same file name, both files are kept, because the
        existing file may be for another platform.
        """
        folder.mkdir(parents=True, exist_ok=True)
        copies = []
        for file in sorted(self.used):
            copy = free_place(file, folder / file.name) if file in self._from_channel else folder / file.name
            if not copy.exists() or not file.samefile(copy):
                shutil.copyfile(file, copy)
            copies.append(copy)
        return copies

    def has(self, name: str, size: int) -> bool:
        """Return whether a find-links folder or the cache has a file with this name and size."""
        files = (file for folder in self.local_folders for file in files_named(folder, name))
        return any(file.stat().st_size == size for file in files)

    def file(
        self,
        url: str,
        sha256: str | None,
        step: Step,
        connection: Connection | None = None,
        origin: Origin = Origin.ADDRESS,
    ) -> Path:
        """Return the local path of the file at a URL or path, downloading the file if necessary.

        If the file's hash is known, a matching copy in a find-links folder or in the cache is preferred.
        """
        if "://" in url or url.startswith("file:"):
            url = usable_url(url)
            hashes = promised(sha256, url)
        else:
            hashes = promised(sha256)
        file = self._get(url, hashes, origin, step, connection or self.index.connection)
        if origin is Origin.CHANNEL:
            self._from_channel.add(file)
        return self._mark_used(file)

    def nearby(self, name: str, sha256: str, step: Step) -> Path | None:
        """Return the file from a find-links folder or the cache, or None if neither has it."""
        found = self._local_copy(name, promised(sha256), Origin.ADDRESS, step)
        return found and self._mark_used(found)

    @property
    def _pages(self) -> list[str]:
        return [url for url in self.index.find_links if not local_path(url)]

    def _listed(self, search: Search) -> Iterator[unearth.Link]:
        yield from search.links(self._pages)
        # A source archive is pinned by its hash, so it is safe to take from any index.
        if self.index.strategy == FIRST_INDEX and not search.source_only:
            yield from search.links_of_first_index(self.index_urls)
        else:
            yield from search.links(self.index_urls, are_indexes=True)

    def _linked(self, link: unearth.Link, sha256: str | None, step: Step) -> Path:
        hashes = promised(sha256, link.url, link.hashes)
        file = self._get(link.url, hashes, Origin.INDEX, step, self.index.connection)
        self.kept.mark_from_index(file, step)
        return self._mark_used(file)

    def _first_cached(
        self, names: Sequence[str], sha256: str | None, step: Step, *, thorough: bool = False
    ) -> Path | None:
        """Return the first of the named files that is undamaged in the cache."""
        for name in names:
            if file := self.kept.find(name, promised(sha256), step, thorough=thorough):
                return self._mark_used(file)
        return None

    def _local_copy(self, name: str, hashes: Hashes, origin: Origin, step: Step) -> Path | None:
        """Return the file with this name and these hashes from a find-links folder or the cache, or None.

        If a find-links folder has a file with this name but different content, raise an error. Conda packages
        are an exception, because packages for different platforms can have the same name. For those, the
        error is raised only if gpubuild is offline and the right file is not in the cache.
        """
        offered = [
            file
            for folder in self.find_links_folders
            for file in files_named(folder, name)
            if not self.kept.owns(file)
        ]
        for file in offered:
            if not hash_difference(file, hashes):
                require_intact(file, ())
                return file
        find = self.kept.find if origin is Origin.INDEX else self.kept.find_by_hash
        cached = find(name, hashes, step)
        # A conda file with another hash may be for another platform. That is an error only if the right file
        # is not in the cache and cannot be downloaded.
        is_harmless = origin is Origin.CHANNEL and (cached or not self.index.offline)
        if offered and not is_harmless:
            require_intact(offered[0], hashes)
        return cached

    def _get(self, url: str, hashes: Hashes, origin: Origin, step: Step, connection: Connection) -> Path:
        if local := local_path(url):
            if not os.path.exists(local):
                raise DownloadError(f"{local} does not exist", remedy=self.remedy)
            require_intact(local, hashes)
            return local
        name = Path(unquote(urlsplit(url).path)).name.replace("\0", "").lstrip(".") or "download"
        if hashes and (local_copy := self._local_copy(name, hashes, origin, step)):
            return local_copy
        if self.index.offline:
            raise DownloadError(f"{name} is not available offline", "", self.remedy)

        url, partial = urldefrag(url).url, self.cache.downloads / f".{name}.partial"
        with self.cache.locked(name, step):
            try:
                self._download(self._client(connection), url, partial, name, step)
                difference = hash_difference(partial, hashes)
                # Check for damage first. A response that is not an archive means that the download failed,
                # not that the file was altered.
                if reason := damage(partial, name, thorough=bool(difference or not hashes)):
                    raise self._failure(name, url, reason)
                if difference:
                    raise mismatch(url, difference)
                # A file without a hash is never looked up again, so it does not get a separate name.
                keep_namesake = bool(hashes) and origin is not Origin.INDEX
                cached = self.kept.add(partial, name, keep_namesake=keep_namesake)
                return cached or self._copy_to_scratch(partial, name)
            finally:
                fs.remove(partial)

    def _copy_to_scratch(self, partial: Path, name: str) -> Path:
        folder = Path(tempfile.mkdtemp(prefix="download-", dir=self._scratch))
        shutil.copyfile(partial, folder / name)
        return folder / name

    def _download(self, client: PyPIClient, url: str, destination: Path, name: str, step: Step) -> None:
        from gpubuild.obtain.client import ATTEMPTS, NETWORK_ERRORS, is_transient

        step.log(f"downloading {url}")
        for attempts_left in reversed(range(ATTEMPTS)):
            try:
                # Some servers label a .tar.gz as gzip-encoded, and decoding it would change its hash.
                with (
                    client.stream("GET", url, headers={"Accept-Encoding": "identity"}) as response,
                    destination.open("wb") as file,
                ):
                    response.raise_for_status()
                    total = int(response.headers.get("Content-Length", 0)) or None
                    for block in response.iter_raw(1 << 18):
                        process.check_cancelled()
                        file.write(block)
                        step.progress(f"{name}: {file.tell() / 1e6:.1f} MB", file.tell(), total)
                return
            except NETWORK_ERRORS as error:
                if not (attempts_left and is_transient(error)):
                    reason = str(error).partition("\n")[0] or type(error).__name__
                    raise self._failure(name, url, reason) from None

    def _failure(self, name: str, url: str, reason: str) -> UnsupportedError:
        summary = f"{name} could not be downloaded"
        return DownloadError(summary, f"{url}: {reason}", self.remedy)

    def _mark_used(self, file: Path) -> Path:
        self.used.add(file)
        return file

    def _client(self, connection: Connection) -> PyPIClient:
        from gpubuild.obtain.client import make_client

        if connection not in self._clients:
            self._clients[connection] = make_client(connection, [*self.index_urls, *self.index.find_links])
        return self._clients[connection]
