"""The released versions of gpubuild, taken from git's history, and their records in tests/contract."""

import base64
import json
import os
import sys

import pytest

from support import CHECKOUT
from support.commands import attempt, sh

RELEASES = {"0.1.0": "70a13a6", "0.2.0": "9f29153"}
RECORDS = CHECKOUT / "tests/contract/released"


def released_program(release, folder):
    """Return the command that runs that release with this Python's libraries."""
    commit = RELEASES[release]
    folder.mkdir(parents=True)
    if attempt("git", "archive", "--output", folder / "tree.tar", commit, cwd=CHECKOUT).status:
        pytest.skip(f"needs a clone whose history has {commit}")
    sh("tar", "xf", "tree.tar", cwd=folder)
    package = (folder / "builder/gpubuild").rename(folder / "gpubuild")
    for part in ("recipes", "patches"):
        (folder / part).rename(package / part)
    start = f"import sys; sys.path.insert(0, {str(folder)!r}); from gpubuild.cli import main; main()"
    return [sys.executable, "-c", start]


def released_file(release, path):
    """Return the text of a file of the checkout, as that release had it."""
    shown = attempt("git", "show", f"{RELEASES[release]}:{path}", cwd=CHECKOUT)
    if shown.status:
        pytest.skip(f"needs a clone whose history has {RELEASES[release]}")
    return shown.stdout


def recorded(release, name):
    return json.loads((RECORDS / release / f"{name}.json").read_text())


def as_record(root, *folders):
    """Trees as JSON, since git would keep neither their empty folders nor, on Windows, their bytes."""
    record = {}
    for path in sorted(path for folder in folders for path in folder.rglob("*")):
        content = path.read_bytes() if path.is_file() else None
        if content is None:
            entry = None
        elif content.isascii() and b"\0" not in content:
            entry = content.decode()
        else:
            entry = {"base64": base64.b64encode(content).decode()}
        record[str(path.relative_to(root))] = entry
    return record


def restore(record, root):
    for name, entry in record.items():
        os.makedirs(root / name if entry is None else (root / name).parent, exist_ok=True)
        if entry is not None:
            content = entry.encode() if isinstance(entry, str) else base64.b64decode(entry["base64"])
            (root / name).write_bytes(content)


def shape(value, place=""):
    """Each key of a JSON document, by its path, with the type of its value unless that is null."""
    if isinstance(value, dict):
        return {each for key, item in value.items() for each in shape(item, f"{place}.{key}")} | {place}
    if isinstance(value, list):
        return {each for item in value for each in shape(item, f"{place}[]")} | {f"{place}: list"}
    return {place} if value is None else {place, f"{place}: {type(value).__name__}"}
