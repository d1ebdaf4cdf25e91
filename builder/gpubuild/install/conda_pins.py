"""Keeps conda's solver from undoing an install.

When gpubuild replaces a conda package, it leaves a placeholder: the package's record in conda-meta, which
still lists the dependencies but lists no files. gpubuild also pins the placeholder's version in conda's
pinned file, conda-meta/pinned. The placeholder and the pins are written in the same transaction as the
install, so a rollback undoes them too.
"""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from gpubuild.core.fs import read_text
from gpubuild.inspect.conda import PLACEHOLDER_KEY, CondaRecord, conda_records
from gpubuild.inspect.copies import PackageNames
from gpubuild.inspect.target import Target
from gpubuild.install.conda_specs import parse_dependencies
from gpubuild.install.stage import Stage

FORMAT = 1
# The conda dependencies whose version ranges still apply, in addition to the package's own requirements. The
# others, such as Boost, applied only to conda's build.
_KEPT_CONSTRAINTS = ("python", "cuda-version")


@dataclass(frozen=True)
class Held:
    pins: tuple[str, ...] = ()
    # Whether the pins were written to the pinned file. gpubuild does not write a pinned file that is
    # read-only, managed by pixi, or a link, which other environments may share.
    is_written: bool = False
    # The conda packages that depend on a replaced package.
    dependents: tuple[str, ...] = ()
    # The name and version of each placeholder record.
    placeholders: tuple[str, ...] = ()


def pinned_file(target: Target) -> Path:
    return target.prefix / "conda-meta/pinned"


def list_of_pins(target: Target, names: PackageNames) -> Path:
    """Return the path of the file that lists the pins that gpubuild added to conda for the package.

    A separate file is needed, because micromamba fails on a comment in conda's pinned file.
    """
    return target.own_folder / f"conda-pins-{names.distribution}.json"


def is_pixi_environment(target: Target) -> bool:
    return (target.prefix / "conda-meta/pixi").exists()


def hold(stage: Stage, names: PackageNames, requirements: Sequence[str]) -> Held:
    """Stage the files that stop conda from undoing this install: a placeholder record, and version pins.

    This is done for each conda package that this install replaces, or that an earlier install of the same
    package replaced. The module's docstring explains placeholders.
    """
    target, records = stage.target, conda_records(stage.target.prefix)
    replaced_names, earlier_pins = {*names.conda_packages, *stage.distributions()}, _own_pins(target, names)
    replaced = [
        record for record in records if record.name in replaced_names or _exact_pin(record) in earlier_pins
    ]
    if not replaced:
        return Held()
    own = [record for record in replaced if record.name in names.conda_packages]
    dependents = tuple(
        record.name
        for record in records
        if record not in own and {package.name for package in own} & set(record.depends_on())
    )
    required = {canonicalize_name(Requirement(text).name) for text in requirements}
    required_from_conda = [record.name for record in records if record.name in required]
    for record in replaced:
        placeholder = _placeholder(record, required_from_conda if record in own else [])
        _stage(stage, record.path, json.dumps(placeholder, indent=2))
    # A placeholder has the version of conda's copy, which a range for the installed copy may exclude.
    unbounded = {
        record.name
        for record in records
        if record in replaced or (record.name in required and record.is_placeholder)
    }
    pins = [*_ranges(own, requirements, unbounded | replaced_names), *map(_exact_pin, replaced)]

    file = pinned_file(target)
    can_write = not (file.is_symlink() or is_pixi_environment(target)) and (
        not file.exists() or os.access(file, os.W_OK)
    )
    if can_write:
        _stage(stage, file, "".join(f"{line}\n" for line in [*_unrelated_lines(target, names), *pins]))
        _stage(stage, list_of_pins(target, names), json.dumps({"format": FORMAT, "pins": pins}, indent=1))
    return Held(
        tuple(pins), can_write, dependents, tuple(f"{record.name} {record.version}" for record in replaced)
    )


def is_held(target: Target, names: PackageNames) -> bool:
    """Return whether gpubuild has left a placeholder record or version pins in conda for the package.

    Those files can outlive the package, because `pip uninstall` does not remove them.
    """
    return bool(_placeholders(target, names)) or list_of_pins(target, names).exists()


def release(stage: Stage, names: PackageNames) -> list[Path]:
    """Prepare to remove the package's conda pins and placeholders, and return the files to delete.

    If conda's pinned file also has unrelated lines, a version with only those lines is added to the stage.
    """
    target, file = stage.target, pinned_file(stage.target)
    to_remove = [record.path for record in _placeholders(target, names)]
    if not list_of_pins(target, names).exists():
        return to_remove
    to_remove.append(list_of_pins(target, names))
    if file.is_symlink() or not file.exists():
        return to_remove
    if others := _unrelated_lines(target, names):
        _stage(stage, file, "".join(f"{line}\n" for line in others))
    return to_remove if others else [*to_remove, file]


def _placeholders(target: Target, names: PackageNames) -> list[CondaRecord]:
    return [
        record
        for record in conda_records(target.prefix)
        if record.name in names.conda_packages and record.is_placeholder
    ]


def _placeholder(record: CondaRecord, required: Sequence[str]) -> dict[str, Any]:
    """Return a copy of the conda record that lists no files, and that also depends on `required`."""
    depends = [*record.depends(), *(name for name in required if name not in record.depends_on())]
    no_files = {"files": [], "paths_data": {"paths": [], "paths_version": 1}}
    return record.stored() | no_files | {"depends": depends, PLACEHOLDER_KEY: FORMAT}


def _exact_pin(record: CondaRecord) -> str:
    return " ".join(record.path.stem.rsplit("-", 2))


def _ranges(records: Sequence[CondaRecord], requirements: Sequence[str], excluded: set[str]) -> list[str]:
    """Return conda pins that keep `conda update` from moving a dependency past its upper version limit.

    The limits come from `requirements` and from the conda `records`. Names in `excluded` get no pin.
    """
    own = [
        (canonicalize_name(parsed.name), str(parsed.specifier)) for parsed in map(Requirement, requirements)
    ]
    binding = {*_KEPT_CONSTRAINTS, *(name for name, _ in own)}
    specs = [spec for record in records for spec in parse_dependencies(record).values()]
    from_conda = [(spec.name.normalized, spec.version or "") for spec in specs]
    ranges: dict[str, list[str]] = {}
    for name, versions in [*from_conda, *own]:
        if name in binding - excluded and "<" in versions and "|" not in versions:
            ranges.setdefault(name, []).extend(versions.split(","))
    return [f"{name} {','.join(dict.fromkeys(parts))}" for name, parts in ranges.items()]


def _own_pins(target: Target, names: PackageNames) -> list[str]:
    try:
        return list(json.loads(read_text(list_of_pins(target, names)))["pins"])
    except (ValueError, KeyError, TypeError):
        return []


def _unrelated_lines(target: Target, names: PackageNames) -> list[str]:
    lines = read_text(pinned_file(target)).splitlines()
    for pin in _own_pins(target, names):
        if pin in lines:
            lines.remove(pin)
    return lines


def _stage(stage: Stage, path: Path, text: str) -> None:
    stage.path_of(path).parent.mkdir(parents=True, exist_ok=True)
    stage.path_of(path).write_text(text, encoding="utf-8", errors="surrogateescape")
