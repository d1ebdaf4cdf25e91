"""Usage: conda_packages.py solve CACHE SUBDIR SPEC... | extract FOLDER FILE...
       conda_packages.py install CACHE FOLDER FILE...

Solves, extracts or installs conda packages with py-rattler, on gpubuild's own Python. An empty SUBDIR
means this machine's platform.
"""

from __future__ import annotations

import asyncio
import os
import sys
from pathlib import Path

import rattler
from rattler import package_streaming
from rattler.config import Config
from rattler.exceptions import SolverError
from rattler.package import BuildString

from gpubuild.probes.protocol import emit


async def solve(cache: str, subdir: str, *specs: str) -> None:
    # From the environment, since the address may hold a token and command lines are public.
    channel = os.environ["GPUBUILD_CHANNEL"]
    config = Config.from_toml(os.environ["GPUBUILD_RATTLER_CONFIG"])
    gateway = rattler.Gateway(cache_dir=Path(cache), client=rattler.Client.from_config(config, max_retries=1))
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
    elif sys.argv[1] == "install":
        asyncio.run(install(*sys.argv[2:]))
    else:
        extract(*sys.argv[2:])
    # rattler's worker threads can crash an interpreter that is shutting down under them.
    os._exit(0)
