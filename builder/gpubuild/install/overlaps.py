"""Detects another distribution that has installed files in the same module as the package.

This happens with forks, because pip writes one distribution over another without a warning. Replacing or
removing the module would break the other distribution, so gpubuild stops with an error.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

from gpubuild.core import shell
from gpubuild.core.codes import Code
from gpubuild.core.errors import UnsupportedError
from gpubuild.core.findings import Finding
from gpubuild.inspect.copies import PackageNames, code_in
from gpubuild.inspect.distributions import Distribution, distributions_in, header_values
from gpubuild.inspect.target import Target


def find_overlap(target: Target, names: PackageNames) -> Finding | None:
    """Return an error that names the other distributions with files in the package's modules, if any."""
    others = [
        distribution
        for site in target.sites
        if code_in(site, names)
        for distribution in distributions_in(site)
        if distribution.name != names.distribution and _has_files_in(distribution, names.modules)
    ]
    if not others:
        return None
    titles = " and ".join(f"{_spelled_name(other)} {other.version}".strip() for other in others)
    modules = " and ".join(names.modules)
    remedy = [
        f"to keep {titles}, build in a separate environment, with --create DIR",
        f"or uninstall {titles}, and then run the build again:",
        *(_uninstall_command(target, other) for other in others),
    ]
    return Finding(
        Code.OVERLAPPING_DISTRIBUTION,
        "error",
        f"another package, {titles}, has installed files in the module {modules}",
        "\n".join(f"{other.metadata} lists those files" for other in others),
        "\n".join(remedy),
    )


def require_no_overlap(target: Target, names: PackageNames) -> None:
    if overlap := find_overlap(target, names):
        raise UnsupportedError(overlap.code, overlap.summary, overlap.evidence, overlap.remedy)


def _has_files_in(distribution: Distribution, modules: Sequence[str]) -> bool:
    """Return whether the distribution has installed a file in any of these top-level modules.

    RECORD is searched as text and not parsed, because an environment's RECORD files may list 100,000 files.
    """
    if record := distribution.read("RECORD"):
        module = "|".join(map(re.escape, modules))
        return bool(re.search(rf'\n"?(?:{module})(?:[/\\]|\.py[,"]|\.[\w.-]*(?:so|pyd)[,"])', f"\n{record}"))
    # An egg-info folder names only its modules. An egg keeps its modules inside itself.
    is_egg = distribution.metadata.suffix == ".egg"
    return not is_egg and bool(set(modules) & set(distribution.read("top_level.txt").split()))


def _spelled_name(distribution: Distribution) -> str:
    return next(iter(header_values(distribution.metadata, "Name")), distribution.name)


def _uninstall_command(target: Target, distribution: Distribution) -> str:
    installer, name = distribution.read("INSTALLER").strip(), _spelled_name(distribution)
    if installer == "conda":
        return shell.join(["conda", "remove", "--prefix", target.prefix, distribution.name])
    if installer == "uv":
        return shell.join(["uv", "pip", "uninstall", "--python", target.python, name])
    return shell.join(["pip", "--python", target.python, "uninstall", name])
