"""Lists the files that an index or a find-links location has for a requirement."""

from __future__ import annotations

import contextlib
import logging
import sys
import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import cast

import unearth
from packaging.requirements import Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import parse_sdist_filename, parse_wheel_filename
from unearth.fetchers import Fetcher, PyPIClient

from gpubuild.obtain.client import ATTEMPTS, NETWORK_ERRORS, is_transient
from gpubuild.plan.wheel_offers import Offer
from gpubuild.runtime import process
from gpubuild.runtime.wheels import metadata_values


@dataclass
class Search:
    client: PyPIClient
    requirement: str
    # The Python version that the files must support. None means the Python that runs gpubuild.
    python: tuple[int, ...] | None
    source_only: bool
    # The platform tags of the wheels to accept. If this is empty, this machine's tags are used.
    platforms: Sequence[str] = ()
    # Whether to list the files for every Python and platform, and those that were yanked.
    lists_everything: bool = False
    # The errors from the locations that have been searched so far.
    trouble: list[str] = field(default_factory=list)

    def links(self, places: Sequence[str], *, are_indexes: bool = False) -> Iterator[unearth.Link]:
        """Yield links to the files that match the requirement, one location at a time.

        Within a location, the best file comes first. A location is not queried until its links are needed.
        """
        for place in places:
            yield from self._matches(place, [place] if are_indexes else [], [] if are_indexes else [place])

    def links_of_first_index(self, indexes: Sequence[str]) -> Iterator[unearth.Link]:
        """Yield the matching links from the first index that has any version of the package.

        If an index fails to answer, the later indexes are not tried.
        """
        for index in indexes:
            any_version = replace(self, requirement=Requirement(self.requirement).name, trouble=[])
            yield from self.links([index], are_indexes=True)
            if any(any_version.links([index], are_indexes=True)) or any_version.trouble:
                return

    def among(self, files: Sequence[str]) -> Iterator[unearth.Link]:
        """Yield a link for each of the files that matches the requirement, best first."""
        # With no files, unearth would query the public index.
        return self._matches("the cache", [], files) if files else iter(())

    def _matches(self, place: str, indexes: Sequence[str], links: Sequence[str]) -> Iterator[unearth.Link]:
        name, python = Requirement(self.requirement).name, self.python
        finder = unearth.PackageFinder(
            cast("Fetcher", self.client),
            index_urls=indexes,
            find_links=links,
            target_python=unearth.TargetPython(
                python[:2] if python else None,
                _abis(python) if python else None,
                None,
                list(self.platforms) or None,
            ),
            ignore_compatibility=self.source_only or self.lists_everything,
            no_binary=[name] if self.source_only else [],
            prefer_binary=[] if self.source_only else [name],
        )
        found = []
        for attempts_left in reversed(range(ATTEMPTS)):
            process.check_cancelled()
            try:
                with _warnings_of_unearth() as warnings:
                    packages = (
                        finder.find_all_packages(name, allow_yanked=True)
                        if self.lists_everything
                        else finder.find_matches(self.requirement)
                    )
                    found = [package.link for package in packages]
            except NETWORK_ERRORS as error:
                if attempts_left and is_transient(error):
                    continue
                self.trouble.append(f"{place}: {str(error) or type(error).__name__}")
            except (ValueError, AttributeError, TypeError):
                self.trouble.append(f"{place}: its answer is not a list of packages")
            else:
                self.trouble += [warning for warning in warnings if "(404)" not in warning]
            break
        return (
            link
            for link in found
            if self.lists_everything or _supports_python(link, python or sys.version_info[:3])
        )


def offer_of(link: unearth.Link) -> Offer | None:
    """Return what the file's name and the index say about the file, or None if the name cannot be parsed."""
    requires_python = link.requires_python or ""
    try:
        if not link.is_wheel:
            return Offer(parse_sdist_filename(link.filename)[1], frozenset(), requires_python)
        if link.is_file:
            requires_python = ",".join(metadata_values(link.file_path, "Requires-Python"))
        _, version, _, tags = parse_wheel_filename(link.filename)
    except ValueError:
        return None
    return Offer(version, tags, requires_python)


def _supports_python(link: unearth.Link, python: tuple[int, ...]) -> bool:
    """Return False if the link is a local wheel whose Requires-Python excludes this Python version.

    Other links are accepted, because unearth has already checked the Requires-Python that an index lists.
    """
    if not (link.is_file and link.is_wheel):
        return True
    try:
        wanted = metadata_values(link.file_path, "Requires-Python")
        return all(SpecifierSet(specifier).contains(".".join(map(str, python))) for specifier in wanted)
    except InvalidSpecifier:
        return True


def _abis(python: tuple[int, ...]) -> list[str]:
    return [f"cp{python[0]}{python[1]}" + ("m" if python < (3, 8) else "")]


@contextlib.contextmanager
def _warnings_of_unearth() -> Iterator[list[str]]:
    """Collect the warnings that unearth logs in this thread.

    For a refused login or an insecure index, unearth only logs a warning and then finds no packages.
    """
    messages: list[str] = []
    thread = threading.get_ident()

    class Collector(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if record.thread == thread:
                messages.append(record.getMessage())

    logger, collector = logging.getLogger("unearth"), Collector(logging.WARNING)
    logger.addHandler(collector)
    try:
        yield messages
    finally:
        logger.removeHandler(collector)
