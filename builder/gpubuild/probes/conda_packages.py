"""Usage: conda_packages.py solve CACHE SUBDIR SPEC... | extract FOLDER FILE...
       conda_packages.py install CACHE FOLDER FILE... | kinds CACHE NAME...

Solves, extracts or installs conda packages with py-rattler, on gpubuild's own Python. An empty SUBDIR
means this machine's platform.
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
    # From the environment, since the address may hold a token and command lines are public.
    config = Config.from_toml(os.environ["GPUBUILD_RATTLER_CONFIG"])
    client = rattler.Client.from_config(config, max_retries=1)
    return os.environ["GPUBUILD_CHANNEL"], rattler.Gateway(cache_dir=Path(cache), client=client)


async def kinds(cache: str, *names: str) -> None:
    """Report which of the named packages are for Python: most of their builds depend on it."""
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
    present = [package.into_generic() for package in rattler.VirtualPackage.detect()]
    if subdir.startswith("win"):
        present = [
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
            virtual_packages=present,
        )
    except SolverError as error:
        emit(unsolvable=str(error))
        return
    emit(
        packages=[
            {"name": r.name.normalized, "url": r.url, "hashes": hashes_of(r), "size": r.size} for r in records
        ]
    )


def hashes_of(record: rattler.RepoDataRecord) -> dict[str, str]:
    """Some mirrors give only an MD5."""
    return {name: value.hex() for name, value in (("sha256", record.sha256), ("md5", record.md5)) if value}


def extract(folder: str, *files: str) -> None:
    for file in files:
        unpack = package_streaming.extract if file.endswith(".conda") else package_streaming.extract_tar_bz2
        unpack(Path(file), Path(folder))


async def install(cache: str, folder: str, *files: str) -> None:
    """Unlike `extract`, this writes the folder's path into the files that need it."""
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
    # rattler's worker threads can crash an interpreter that is shutting down under them.
    os._exit(0)
