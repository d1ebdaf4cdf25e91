"""What else could undo or miss an install, and what to do about it."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from packaging.utils import canonicalize_name

from gpubuild.core.configfiles import read_toml
from gpubuild.core.errors import UsageError
from gpubuild.core.findings import Finding
from gpubuild.inspect.conda import conda_records
from gpubuild.inspect.copies import Copy, PackageNames
from gpubuild.inspect.target import Target
from gpubuild.install.provenance import Provenance

# Jupyter's server, Colab, Kaggle, and the IPython kernel itself.
_NOTEBOOK_VARIABLES = ("JPY_PARENT_PID", "JPY_SESSION_NAME", "COLAB_RELEASE_TAG", "KAGGLE_KERNEL_RUN_TYPE")


def advice_after_install(
    title: str, names: PackageNames, target: Target, built: Provenance, removed: Sequence[Copy]
) -> list[Finding]:
    return [
        *_conda(title, names, target, built, removed),
        *_uv_project(title, names, target, built),
        *notebook_advice(title),
    ]


def notebook_advice(title: str) -> Iterator[Finding]:
    if any(map(os.environ.get, _NOTEBOOK_VARIABLES)) or "matplotlib_inline" in os.environ.get(
        "MPLBACKEND", ""
    ):
        yield Finding(
            "restart-kernel",
            "warning",
            f"this notebook's kernel needs a restart, since it may hold the earlier {title}",
            remedy="Kernel > Restart (in Colab, in the Runtime menu)",
        )


def _conda(
    title: str, names: PackageNames, target: Target, built: Provenance, removed: Sequence[Copy]
) -> Iterator[Finding]:
    if not (built.numpy and any(copy.form == "conda record" for copy in removed)):
        return
    pinned = shlex.quote(str(target.prefix / "conda-meta/pinned"))
    pin = f"echo {shlex.quote('numpy ==' + built.numpy)} >> {pinned}"
    if dependents := [
        record.name
        for record in conda_records(target.prefix)
        if set(names.conda_packages) & set(record.depends_on())
    ]:
        yield Finding(
            "conda-dependents",
            "warning",
            f"conda's {', '.join(dependents)} stays, and depends on the {title} that was replaced",
            "a later `conda install` may put conda's copy back over this one",
            f"after using conda, run `gpubuild status`, and do as it says\nto hold NumPy too: {pin}",
        )
    else:
        summary = f"conda no longer holds NumPy at a version that suits {title}"
        yield Finding("conda-constraints-gone", "info", summary, remedy=pin)


def _uv_project(title: str, names: PackageNames, target: Target, built: Provenance) -> Iterator[Finding]:
    named = os.environ.get("UV_PROJECT_ENVIRONMENT")
    is_named = named and Path(os.path.realpath(named)) == target.root
    lock = Path("uv.lock").absolute() if is_named else target.root.parent / "uv.lock"
    if not lock.exists() or not (is_named or target.root.name == ".venv"):
        return
    name = names.distribution
    try:
        packages = read_toml(lock).get("package", ())
        locked = [str(each["version"]) for each in packages if canonicalize_name(each["name"]) == name]
    except (UsageError, KeyError, TypeError):
        locked = []
    if built.version not in locked:
        yield Finding(
            "uv-project-will-undo",
            "warning",
            f"`uv sync` will {'replace' if locked else 'remove'} this {title}",
            f"{lock} has {f'{name} {locked[0]}' if locked else f'no {name}'}",
            f"uv add --no-sync {name}=={built.version}" + (f" numpy=={built.numpy}" if built.numpy else ""),
        )
