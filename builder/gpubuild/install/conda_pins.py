"""Keeps conda's solver from undoing an install, by files that enter with the same change."""

from __future__ import annotations

import contextlib
import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from gpubuild.core.fs import read_text
from gpubuild.inspect.conda import PLACEHOLDER_KEY, CondaRecord, conda_records
from gpubuild.inspect.copies import PackageNames
from gpubuild.inspect.target import Target
from gpubuild.install.stage import Stage

FORMAT = 1
# Besides the package's own requirements. The rest, such as Boost, were for conda's build alone.
_STILL_BINDING = ("python", "cuda-version")


@dataclass(frozen=True)
class Held:
    pins: tuple[str, ...] = ()
    # Whether they are in the pinned file. One that is a link may serve other environments too.
    is_written: bool = False
    # The conda packages that depend on what was replaced; and the records that stay, with no files.
    dependents: tuple[str, ...] = ()
    placeholders: tuple[str, ...] = ()


def pinned_file(target: Target) -> Path:
    return target.prefix / "conda-meta/pinned"


def list_of_pins(target: Target, names: PackageNames) -> Path:
    """Which lines of the pinned file are the package's. micromamba fails on a comment there."""
    return target.own_folder / f"conda-pins-{names.distribution}.json"


def is_pixis(target: Target) -> bool:
    return (target.prefix / "conda-meta/pixi").exists()


def hold(stage: Stage, names: PackageNames, requirements: Sequence[str]) -> Held:
    """Stage what takes the place of conda's own records of the package, if it has any."""
    target, records = stage.target, conda_records(stage.target.prefix)
    going = [each for each in records if each.name in names.conda_packages and not each.is_placeholder]
    if not going:
        return Held()
    dependents = tuple(
        each.name
        for each in records
        if each.name not in names.conda_packages and set(names.conda_packages) & set(each.depends_on())
    )
    pins = _ranges(going, requirements, set(stage.distributions()))
    # Without a record, a dependent brings the package back, and so does pixi's lock.
    staying = going if dependents or is_pixis(target) else []
    for record in staying:
        emptied = {"files": [], "paths_data": {"paths": [], "paths_version": 1}, PLACEHOLDER_KEY: FORMAT}
        _stage(stage, record.path, json.dumps(record.stored() | emptied, indent=2))
        pins.append(" ".join(record.path.stem.rsplit("-", 2)))

    file = pinned_file(target)
    can_write = not (file.is_symlink() or is_pixis(target)) and (
        not file.exists() or os.access(file, os.W_OK)
    )
    if pins and can_write:
        _stage(stage, file, "".join(f"{line}\n" for line in [*_others_lines(target, names), *pins]))
        _stage(stage, list_of_pins(target, names), json.dumps({"format": FORMAT, "pins": pins}, indent=1))
    return Held(tuple(pins), can_write, dependents, tuple(f"{each.name} {each.version}" for each in staying))


def release(stage: Stage, names: PackageNames) -> list[Path]:
    """Stage the pinned file without the package's lines. Returns the files that are to go."""
    target, file = stage.target, pinned_file(stage.target)
    going = [
        r.path for r in conda_records(target.prefix) if r.name in names.conda_packages and r.is_placeholder
    ]
    if not list_of_pins(target, names).exists():
        return going
    going.append(list_of_pins(target, names))
    if file.is_symlink() or not file.exists():
        return going
    if others := _others_lines(target, names):
        _stage(stage, file, "".join(f"{line}\n" for line in others))
    return going if others else [*going, file]


def _ranges(going: Sequence[CondaRecord], requirements: Sequence[str], replaced: set[str]) -> list[str]:
    """Only those with an upper bound, which an update could break."""
    own = list(map(Requirement, requirements))
    binding = {*_STILL_BINDING, *(canonicalize_name(each.name) for each in own)}
    carried = [spec.split()[:2] for record in going for spec in record.depends()]
    wanted = [(each[0], each[1]) for each in carried if each[1:] and each[0] in binding - replaced]
    wanted += [(canonicalize_name(each.name), str(each.specifier)) for each in own]
    ranges: dict[str, list[str]] = {}
    for name, versions in wanted:
        if "<" in versions and "|" not in versions:
            ranges.setdefault(name, []).extend(versions.split(","))
    return [f"{name} {','.join(dict.fromkeys(parts))}" for name, parts in ranges.items()]


def _others_lines(target: Target, names: PackageNames) -> list[str]:
    lines = read_text(pinned_file(target)).splitlines()
    with contextlib.suppress(ValueError, KeyError, TypeError):
        for pin in json.loads(read_text(list_of_pins(target, names)))["pins"]:
            if pin in lines:
                lines.remove(pin)
    return lines


def _stage(stage: Stage, path: Path, text: str) -> None:
    stage.path_of(path).parent.mkdir(parents=True, exist_ok=True)
    stage.path_of(path).write_text(text, encoding="utf-8", errors="surrogateescape")
