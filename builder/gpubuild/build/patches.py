"""Applies a recipe's patches to a source tree."""

from __future__ import annotations

import io
import shutil
from pathlib import Path

from gpubuild.core.codes import Code
from gpubuild.core.errors import BuildError
from gpubuild.core.findings import Finding
from gpubuild.plan.plan import Plan
from gpubuild.runtime.monitor import Step


def apply_patches(plan: Plan, tree: Path, step: Step) -> list[Finding]:
    """Apply the plan's patches, and return a warning for each skipped patch.

    If a patch cannot be applied, raise BuildError. If the source was given with `--source`, skip the patch
    instead.
    """
    skipped = []
    for patch in plan.variant.patches:
        file = plan.recipe.patch_folder / patch.file
        if patch.adds:
            (tree / patch.adds).parent.mkdir(exist_ok=True)
            shutil.copyfile(file, tree / patch.adds)
        elif problem := apply_patch(file, tree):
            summary = f"{patch.file} cannot be applied to this source"
            if plan.source.tree is None:
                step.log(f"{summary}: {problem}")
                remedy = "report this as a bug in gpubuild"
                raise BuildError(Code.PATCH_FAILED, summary, step.with_log(problem), remedy)
            remedy = f"if your source does not have this change yet, apply it by hand from {file}"
            skipped.append(Finding(Code.PATCH_SKIPPED, "warning", summary, problem, remedy))
    return skipped


def apply_patch(file: Path, tree: Path) -> str | None:
    """Apply a unified diff and return None. If any hunk does not apply, change nothing and return why.

    A hunk applies if its old lines occur exactly once in the file. Line numbers are ignored, so that one
    patch can work for several releases.
    """
    import patch_ng

    parsed = patch_ng.PatchSet()
    if not parsed.parse(io.BytesIO(file.read_bytes())) or parsed.warnings:
        return f"{file.name} is not a well-formed unified diff"
    edited: dict[Path, bytes] = {}
    for item in parsed.items:
        name = item.target.decode().removeprefix("b/")
        path = tree / name
        if not path.is_file():
            return f"there is no {name}"
        text = b"\n" + edited.get(path, path.read_bytes().replace(b"\r\n", b"\n"))
        for hunk in item.hunks:
            old = b"\n" + b"".join(line[1:] for line in hunk.text if not line.startswith(b"+"))
            new = b"\n" + b"".join(line[1:] for line in hunk.text if not line.startswith(b"-"))
            if text.count(old) != 1:
                return (
                    f"{name} must contain the lines of the hunk at line {hunk.startsrc} exactly once, "
                    f"but contains them {text.count(old)} times"
                )
            text = text.replace(old, new)
        edited[path] = text[1:]
    for path, text in edited.items():
        path.write_bytes(text)
    return None
