"""Who else is affected when a change is undone."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name

from gpubuild.core import fs
from gpubuild.inspect.conda import conda_records
from gpubuild.inspect.distributions import Distribution, applies, fits, unmet, visible_distributions
from gpubuild.inspect.target import Target
from gpubuild.install.journal import Change, State
from gpubuild.install.provenance import read_provenance


def dependencies_to_keep(target: Target, change: Change) -> set[str]:
    """Of those that came with a change: each that has since been replaced, or that another package needs."""
    added = {owner for entry in change.entries for owner in entry.owners}
    if not added or change.state in (State.STAGING, State.SWAPPING):
        return set()
    interrupted = change.state != State.COMMITTED
    kept = {
        owner
        for entry, swap in zip(change.entries, change.swaps, strict=True)
        for owner in entry.owners
        if swap.is_changed(interrupted=interrupted)
        or not (interrupted or entry.new is None or fs.exists(swap.path))
    }
    visible = visible_distributions(target)
    displaced = [Distribution.at(change.root / entry.path) for entry in change.entries if entry.old]
    earlier = {found.name: found.version for found in displaced if found}
    going = {change.root / entry.path for entry in change.entries if not entry.owners}
    staying = {name for name, found in visible.items() if name not in added and found.metadata not in going}
    while needed := {
        name
        for _, name, requirement in _requirements(staying | kept, visible, target)
        if name in added - kept
        and fits(visible[name].version, requirement)
        and not (name in earlier and fits(earlier[name], requirement))
    }:
        kept |= needed
    return kept


def dependents(target: Target, distribution: str) -> dict[str, Requirement]:
    """The installed distributions that need this one, each with what it asks for."""
    visible = visible_distributions(target)
    found = _requirements(set(visible) - {distribution}, visible, target)
    return {user: requirement for user, name, requirement in found if name == distribution}


def toolkits_in_use(target: Target, apart_from: Iterable[Path]) -> set[Path]:
    """And compilers. Those of gpubuild's installs, less the ones whose metadata is given."""
    going = set(apart_from)
    builds = [
        read_provenance(each) for each in visible_distributions(target).values() if each.metadata not in going
    ]
    return {folder for built in builds if built for folder in built.folders_used(target)}


def lacking_for(target: Target, restored: Iterable[Path]) -> list[str]:
    """What the restored packages were made for, and the environment no longer has."""
    paths, visible, records = set(restored), visible_distributions(target), conda_records(target.prefix)
    versions = {record.name: record.version for record in records}
    lacking = [
        spec
        for record in records
        if record.path in paths
        for spec in record.depends()
        if not spec.startswith("__") and not _conda_has(spec, versions)
    ]
    wanted = [
        str(each) for found in visible.values() if found.metadata in paths for each in found.requirements()
    ]
    return list(dict.fromkeys([*lacking, *unmet(wanted, visible, target)]))


def _conda_has(spec: str, versions: Mapping[str, str]) -> bool:
    """A range that PEP 440 cannot express gets the benefit of the doubt."""
    name, ranges, *_ = [*spec.split(), "*"]
    if name not in versions:
        return False
    try:
        return any(
            SpecifierSet(re.sub(r"^(?=[0-9])", "==", each)).contains(versions[name], prereleases=True)
            for each in ranges.split("|")
        ) or not re.fullmatch(r"[0-9.]+", versions[name])
    except (InvalidSpecifier, ValueError):
        return True


def _requirements(
    names: Iterable[str], visible: Mapping[str, Distribution], target: Target
) -> Iterator[tuple[str, str, Requirement]]:
    """Who needs which visible distribution, and how; through the extras that they ask of one another too."""
    pending = [(name, name, "") for name in names if name in visible]
    for user, provider, extra in pending:
        for requirement in visible[provider].requirements():
            name = canonicalize_name(requirement.name)
            if name in visible and applies(requirement, target, extra):
                yield user, name, requirement
                pending += [(user, name, e) for e in requirement.extras if (user, name, e) not in pending]
