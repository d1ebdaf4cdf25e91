"""Reads conda's dependency specifications, such as `numpy >=1.21,<3`, with py-rattler.

py-rattler takes about 35 ms to import, so each function imports it only when it is called.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from gpubuild.inspect.conda import CondaRecord

if TYPE_CHECKING:
    from rattler import MatchSpec


def parse_dependencies(record: CondaRecord) -> dict[str, MatchSpec]:
    """Return the record's dependencies, keyed by their text. Skip any that is not a valid specification."""
    from rattler import MatchSpec
    from rattler.exceptions import InvalidMatchSpecError

    specs = {}
    for text in record.depends():
        try:
            specs[text] = MatchSpec(text)
        except InvalidMatchSpecError:
            continue
    return specs


def unmet_dependencies(record: CondaRecord, installed: Sequence[CondaRecord]) -> list[str]:
    """Return the record's dependencies that no installed package matches.

    Virtual packages such as `__glibc` describe the machine and have no record, so they count as met.
    """
    return [
        text
        for text, spec in parse_dependencies(record).items()
        if not text.startswith("__") and not any(_matches(spec, candidate) for candidate in installed)
    ]


def _matches(spec: MatchSpec, record: CondaRecord) -> bool:
    from rattler import PackageRecord
    from rattler.exceptions import InvalidVersionError
    from rattler.package import BuildString

    if record.name != spec.name.normalized:
        return False
    build = BuildString.new_unchecked(record.path.stem.rpartition("-")[2])
    try:
        return spec.matches(PackageRecord(record.name, record.version, build, 0, "noarch"))
    except InvalidVersionError:
        # The package is installed, and nothing shows that its version is wrong.
        return True
