"""Usage: conda_packages.py COMMAND ARGUMENT...

Solves, extracts or installs conda packages with py-rattler, on gpubuild's own Python. The commands are:

    solve CACHE SUBDIR SPEC...
    extract FOLDER FILE...
    install CACHE FOLDER FILE...
    kinds CACHE NAME...

An empty SUBDIR means this machine's platform.
"""

from __future__ import annotations

import asyncio
import os
import sys
from collections import Counter
from pathlib import Path

import rattler
from rattler import package_streaming
from rattler.config import Config
from rattler.exceptions import SolverError
from rattler.package import BuildString

from gpubuild.probes.protocol import emit


def connect(cache: str) -> tuple[str, rattler.Gateway]:
    # The settings come from environment variables, because the channel's URL may contain a token and other
    # users can read command lines.
    config = Config.from_toml(os.environ["GPUBUILD_RATTLER_CONFIG"])
    client = rattler.Client.from_config(config, max_retries=1)
    return os.environ["GPUBUILD_CHANNEL"], rattler.Gateway(cache_dir=Path(cache), client=client)


async def kinds(cache: str, *names: str) -> None:
    """Report which of the named packages are Python packages, meaning that most builds depend on Python."""
    channel, gateway = connect(cache)
    found = await gateway.query([channel], [rattler.Subdir.current(), "noarch"], names, recursive=False)
    votes: Counter[str] = Counter()
    for record in (record for records in found for record in records):
        needs_python = any(dependency.split()[0] == "python" for dependency in record.depends)
        votes[record.name.normalized] += 1 if needs_python else -1
    emit(for_python=[name for name, total in votes.items() if total > 0])


async def solve(cache: str, subdir: str, *specs: str) -> None:
    channel, gateway = connect(cache)
    platforms = [rattler.Subdir(subdir), rattler.Subdir("noarch")] if subdir else None
    virtual_packages = [package.into_generic() for package in rattler.VirtualPackage.detect()]
    if subdir.startswith("win"):
        virtual_packages = [
            rattler.GenericVirtualPackage(
                rattler.PackageName("__win"), rattler.Version("10"), BuildString("0")
            )
        ]
    try:
        records = await rattler.solve(
            [channel],
            specs,
            gateway=gateway,
            platforms=platforms,
            virtual_packages=virtual_packages,
        )
    except SolverError as error:
        emit(unsolvable=str(error))
        return
    emit(
        packages=[
            {
                "name": record.name.normalized,
                "url": record.url,
                "hashes": hashes_of(record),
                "size": record.size,
            }
            for record in records
        ]
    )


def hashes_of(record: rattler.RepoDataRecord) -> dict[str, str]:
    """Return the record's hashes. MD5 is included because some mirrors provide no SHA-256."""
    return {name: value.hex() for name, value in (("sha256", record.sha256), ("md5", record.md5)) if value}


def extract(folder: str, *files: str) -> None:
    for file in files:
        unpack = package_streaming.extract if file.endswith(".conda") else package_streaming.extract_tar_bz2
        unpack(Path(file), Path(folder))


async def install(cache: str, folder: str, *files: str) -> None:
    """Install the packages. Unlike `extract`, also write the folder's path into the files that need it."""
    records = [await rattler.RepoDataRecord.from_package_archive(file) for file in files]
    await rattler.install(records, folder, Path(cache), execute_link_scripts=False, show_progress=False)


if __name__ == "__main__":
    if sys.argv[1] == "solve":
        asyncio.run(solve(*sys.argv[2:]))
    elif sys.argv[1] == "kinds":
        asyncio.run(kinds(*sys.argv[2:]))
    elif sys.argv[1] == "install":
        asyncio.run(install(*sys.argv[2:]))
    else:
        extract(*sys.argv[2:])
    # Skip the normal shutdown, during which rattler's worker threads can crash the interpreter.
    os._exit(0)
