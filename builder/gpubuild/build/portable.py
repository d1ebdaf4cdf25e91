"""Turns a built wheel into a reproducible wheel that plain pip can install on other machines."""

from __future__ import annotations

import email.policy
import json
import re
import sys
import zipfile
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from gpubuild.build.packing import write_wheel
from gpubuild.core import fs
from gpubuild.core.codes import Code
from gpubuild.core.errors import BuildError
from gpubuild.platforms.binaries import read_linkage
from gpubuild.platforms.mingw import SYSTEM_LIBRARIES
from gpubuild.runtime import process
from gpubuild.runtime.monitor import Step

_METADATA = email.policy.EmailPolicy(utf8=True, mangle_from_=False, max_line_length=0)


@dataclass(frozen=True)
class Changes:
    """The changes that `repack` makes to a wheel."""

    version: str
    # The platform part of the wheel's tag.
    platform: str
    # Requirements to add. Each is merged with the wheel's own requirement of the same name.
    requirements: Sequence[str]
    # Files to add, by their paths in site-packages.
    files: Mapping[str, bytes]
    # Files to add, by their paths in the dist-info folder.
    metadata_files: Mapping[str, bytes]


def repack(wheel: Path, changes: Changes, folder: Path) -> Path:
    name, version, *_, python, abi, _ = wheel.stem.split("-")
    old, new = f"{name}-{version}.", f"{name}-{changes.version}."
    with zipfile.ZipFile(wheel) as archive:
        entries = {
            re.sub(f"^{re.escape(old)}", new, entry.filename): entry
            for entry in archive.infolist()
            if not entry.is_dir()
        }
        members = {path: archive.read(entry) for path, entry in entries.items()}
    info = f"{new}dist-info"
    tags = [f"{python_tag}-{abi}-{changes.platform}" for python_tag in python.split(".")]
    members |= {
        **changes.files,
        **{f"{info}/{path}": content for path, content in changes.metadata_files.items()},
        f"{info}/METADATA": _metadata(members[f"{info}/METADATA"], changes),
        f"{info}/WHEEL": _with_headers(members[f"{info}/WHEEL"], {"Tag": tags, "Generator": ["gpubuild"]}),
    }
    del members[f"{info}/RECORD"]
    programs = [path for path, entry in entries.items() if entry.external_attr >> 16 & 0o100]
    return write_wheel(
        folder / f"{name}-{changes.version}-{python}-{abi}-{changes.platform}.whl", members, programs
    )


def files_in(folder: Path, under: str) -> dict[str, bytes]:
    return {f"{under}/{name}": path.read_bytes() for name, path in fs.walk(folder) if path.is_file()}


def platform_tag(wheel: Path, allowed: Collection[str], step: Step) -> str:
    """Return the wheel's platform tag. For Linux, auditwheel determines the tag.

    Raise BuildError if the wheel needs an external library that is not in `allowed`.
    """
    if wheel.stem.endswith("-any"):
        return "any"
    if wheel.stem.endswith("-win_amd64"):
        return _windows_tag(wheel, allowed, step)
    # An empty --ldpaths keeps auditwheel from following the dependencies of this machine's libraries.
    command = [sys.executable, "-m", "auditwheel", "show", "--json", "--ldpaths", "", str(wheel)]
    result = process.run(command, timeout=600, log=step.log)
    try:
        report = json.JSONDecoder().raw_decode(result.output[result.output.index("{") :])[0]
        tag, outside = report["sym_tag"], sorted(set(report["external_libs"]) - set(allowed))
    except (ValueError, KeyError):
        raise _not_portable("auditwheel could not examine the wheel", step.with_log(result.tail(3))) from None
    if outside:
        raise _not_portable("the wheel needs libraries that other machines may lack", ", ".join(outside))
    if not tag.startswith("manylinux"):
        summary = "the wheel needs newer system libraries than manylinux allows"
        raise _not_portable(summary, step.with_log(tag))
    external = ", ".join(sorted(report["external_libs"]))
    step.summary = f"auditwheel confirms the tag {tag}; the wheel also needs {external}"
    return str(tag)


def _windows_tag(wheel: Path, allowed: Collection[str], step: Step) -> str:
    with zipfile.ZipFile(wheel) as archive, fs.temporary_folder() as folder:
        files = [archive.extract(name, folder) for name in archive.namelist() if name.endswith(".pyd")]
        needed = {name for file in files for name in read_linkage(Path(file)).needed}
    others = sorted(name for name in needed if not re.fullmatch(SYSTEM_LIBRARIES, name))
    if outside := [name for name in others if name not in allowed]:
        raise _not_portable("the wheel needs libraries that other machines may lack", ", ".join(outside))
    step.summary = f"the wheel needs only Windows, Python and {', '.join(others)}"
    return "win_amd64"


def _not_portable(summary: str, evidence: str) -> BuildError:
    return BuildError(
        Code.WHEEL_NOT_PORTABLE, summary, evidence, "leave out any option that adds flags or libraries"
    )


def _metadata(text: bytes, changes: Changes) -> bytes:
    own = email.message_from_bytes(text, policy=_METADATA).get_all("Requires-Dist", [])
    joined: dict[tuple[str, str], Requirement] = {}
    for requirement in map(Requirement, map(str, [*own, *changes.requirements])):
        key = canonicalize_name(requirement.name), str(requirement.marker)
        joined.setdefault(key, requirement).specifier &= requirement.specifier
    return _with_headers(
        text, {"Version": [changes.version], "Requires-Dist": list(map(str, joined.values()))}
    )


def _with_headers(text: bytes, headers: Mapping[str, Sequence[str]]) -> bytes:
    message = email.message_from_bytes(text, policy=_METADATA)
    for name, values in headers.items():
        del message[name]
        for value in values:
            message[name] = value
    return message.as_bytes()
