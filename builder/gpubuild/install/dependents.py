"""Finds the other packages that are affected when a change is undone."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from gpubuild.core import fs
from gpubuild.inspect.conda import conda_records
from gpubuild.inspect.distributions import Distribution, applies, fits, unmet, visible_distributions
from gpubuild.inspect.target import Target
from gpubuild.install.conda_specs import unmet_dependencies
from gpubuild.install.journal import Change, State
from gpubuild.install.provenance import read_provenance


def dependencies_to_keep(target: Target, change: Change) -> set[str]:
    """Return the dependencies that a change installed and that a rollback of the change must leave alone.

    A dependency is left alone if someone has changed or removed it since the install, or if another package
    needs the installed version.
    """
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
    removed_paths = {change.root / entry.path for entry in change.entries if not entry.owners}
    staying = {
        name for name, found in visible.items() if name not in added and found.metadata not in removed_paths
    }
    while needed := {
        name
        for _, name, requirement in _requirements(staying | kept, visible, target)
        if name in added - kept
        and fits(visible[name].version, requirement)
        and not (name in earlier and fits(earlier[name], requirement))
    }:
        kept |= needed
    return kept


def dependents_of(target: Target, distribution: str) -> dict[str, Requirement]:
    """Map each installed distribution that depends on `distribution` to its requirement."""
    visible = visible_distributions(target)
    found = _requirements(set(visible) - {distribution}, visible, target)
    return {dependent: requirement for dependent, name, requirement in found if name == distribution}


def toolkits_in_use(target: Target, apart_from: Iterable[Path]) -> set[Path]:
    """Return the folders of the downloaded toolkits and compilers that gpubuild's installs use.

    Ignore the installs whose metadata folders are in `apart_from`.
    """
    ignored = set(apart_from)
    builds = [
        read_provenance(distribution)
        for distribution in visible_distributions(target).values()
        if distribution.metadata not in ignored
    ]
    return {folder for built in builds if built for folder in built.folders_used(target)}


def missing_dependencies(target: Target, restored: Iterable[Path]) -> list[str]:
    """Return the dependencies of the restored packages that the environment no longer satisfies."""
    paths, visible, records = set(restored), visible_distributions(target), conda_records(target.prefix)
    from_conda = [
        spec for record in records if record.path in paths for spec in unmet_dependencies(record, records)
    ]
    requirements = [
        str(requirement)
        for distribution in visible.values()
        if distribution.metadata in paths
        for requirement in distribution.requirements()
    ]
    return list(dict.fromkeys([*from_conda, *unmet(requirements, visible, target)]))


def _requirements(
    names: Iterable[str], visible: Mapping[str, Distribution], target: Target
) -> Iterator[tuple[str, str, Requirement]]:
    """Yield (dependent, dependency, requirement) for each requirement of the distributions in `names`.

    `visible` holds the installed distributions by name, and a dependency that is not in `visible` is skipped.
    If a requirement asks for extras, the requirements of those extras are included.
    """
    pending = [(name, name, "") for name in names if name in visible]
    for dependent, provider, extra in pending:
        for requirement in visible[provider].requirements():
            name = canonicalize_name(requirement.name)
            if name in visible and applies(requirement, target, extra):
                yield dependent, name, requirement
                extras = [(dependent, name, requested) for requested in requirement.extras]
                pending += [item for item in extras if item not in pending]
