"""Turns a built wheel into one that plain pip can install anywhere, with the same bytes every time."""

from __future__ import annotations

import csv
import email.policy
import io
import json
import re
import sys
import zipfile
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from gpubuild.core import fs
from gpubuild.core.errors import BuildError
from gpubuild.runtime import process
from gpubuild.runtime.monitor import Step
from gpubuild.runtime.wheels import record_digest

_METADATA = email.policy.EmailPolicy(utf8=True, mangle_from_=False, max_line_length=0)
_EARLIEST_TIME = (1980, 1, 1, 0, 0, 0)


@dataclass(frozen=True)
class Changes:
    version: str
    # The last part of its tag.
    platform: str
    # Each is joined with the wheel's own requirement of that name.
    requirements: Sequence[str]
    # By their names in site-packages, and in the dist-info folder.
    files: Mapping[str, bytes]
    metadata_files: Mapping[str, bytes]


def repack(wheel: Path, changes: Changes, folder: Path) -> Path:
    name, version, *_, python, abi, _ = wheel.stem.split("-")
    old, new = f"{name}-{version}.", f"{name}-{changes.version}."
    with zipfile.ZipFile(wheel) as archive:
        entries = {
            re.sub(f"^{re.escape(old)}", new, each.filename): each
            for each in archive.infolist()
            if not each.is_dir()
        }
        members = {path: archive.read(each) for path, each in entries.items()}
    info = f"{new}dist-info"
    tags = [f"{each}-{abi}-{changes.platform}" for each in python.split(".")]
    members |= {
        **changes.files,
        **{f"{info}/{path}": content for path, content in changes.metadata_files.items()},
        f"{info}/METADATA": _metadata(members[f"{info}/METADATA"], changes),
        f"{info}/WHEEL": _with_headers(members[f"{info}/WHEEL"], {"Tag": tags, "Generator": ["gpubuild"]}),
    }
    del members[f"{info}/RECORD"]
    members = dict(sorted(members.items(), key=lambda member: (member[0].startswith(info), member[0])))
    record = io.StringIO()
    rows = [(path, record_digest(content), len(content)) for path, content in members.items()]
    csv.writer(record, lineterminator="\n").writerows([*rows, (f"{info}/RECORD", "", "")])
    members[f"{info}/RECORD"] = record.getvalue().encode()

    result = folder / f"{name}-{changes.version}-{python}-{abi}-{changes.platform}.whl"
    with zipfile.ZipFile(result, "w") as archive:
        for path, content in members.items():
            entry = zipfile.ZipInfo(path, _EARLIEST_TIME)
            is_program = path in entries and entries[path].external_attr >> 16 & 0o100
            entry.external_attr = (0o100755 if is_program else 0o100644) << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return result


def files_in(folder: Path, under: str) -> dict[str, bytes]:
    return {f"{under}/{name}": path.read_bytes() for name, path in fs.walk(folder) if path.is_file()}


def platform_tag(wheel: Path, allowed: Collection[str], step: Step) -> str:
    """The one that auditwheel finds, when it leaves out the `allowed` libraries. Any other is a fault."""
    if wheel.stem.endswith("-any"):
        return "any"
    # With nowhere to look, it does not go on to what this machine's copies of those libraries need.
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
        raise _not_portable("the wheel needs newer system libraries than manylinux has", step.with_log(tag))
    step.summary = f"auditwheel finds it {tag}, apart from {', '.join(sorted(report['external_libs']))}"
    return str(tag)


def _not_portable(summary: str, evidence: str) -> BuildError:
    return BuildError(
        "wheel-not-portable", summary, evidence, "leave out any option that adds flags or libraries"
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
