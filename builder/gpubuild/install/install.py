"""Puts a verified stage into the environment, in place of every conflicting copy."""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from pathlib import Path

from gpubuild.build.wheel import Built
from gpubuild.cli.output import Console
from gpubuild.core import fs
from gpubuild.core.findings import Finding
from gpubuild.inspect.copies import Copy, copies_inside
from gpubuild.inspect.toolkits import CudaToolkit
from gpubuild.install import access
from gpubuild.install.advice import advice_after_install
from gpubuild.install.journal import Heading
from gpubuild.install.moves import plan_moves
from gpubuild.install.provenance import FILE_NAME, SUITE_FOLDER, Provenance
from gpubuild.install.removal import plan_removal
from gpubuild.install.stage import Stage, add_to_record
from gpubuild.install.transaction import KEPT_BACKUPS, prune, transact
from gpubuild.plan.plan import Plan


def copies_to_remove(plan: Plan) -> list[Copy]:
    """Looked for anew at each call: pip takes no lock, and may have run during the build."""
    evicted = [c for c in plan.facts.copies if c.place == "user site" and plan.request.evict_user_site]
    return [*copies_inside(plan.facts.target, plan.recipe.names), *evicted]


def require_removable(plan: Plan) -> None:
    """Refuse now what would otherwise be refused after compiling."""
    removal = plan_removal(plan.facts.target, copies_to_remove(plan))
    access.require_writable(plan.facts.target, *{path.parent for path in (*removal.paths, *removal.edits)})


def add_metadata(
    stage: Stage, plan: Plan, built: Built, toolkit: CudaToolkit, provenance: Provenance
) -> None:
    """Add what no wheel holds. `toolkit` is where it will be once installed."""
    distribution = stage.distributions()[plan.recipe.names.distribution]
    files = stage.write(
        {
            **plan.recipe.machine_files(plan, toolkit),
            f"{distribution.metadata.name}/{FILE_NAME}": json.dumps(provenance.as_json(), indent=1),
        }
    )
    if built.suite.exists():
        suite = distribution.metadata / SUITE_FOLDER
        fs.copy(built.suite, suite, grant=distribution.metadata.stat().st_mode & 0o055)
        files += [path for _, path in fs.walk(suite) if path.is_file()]
    add_to_record(distribution, files)


def install_stage(
    plan: Plan,
    stage: Stage,
    extras: dict[Path, Path],
    provenance: Provenance,
    console: Console,
    check: Callable[[], None],
    done: Callable[[Sequence[Path]], None],
) -> list[Finding]:
    """`check` runs on the swapped environment, and may still undo it. `done` is told what was displaced."""
    target, recipe = plan.facts.target, plan.recipe
    present = {*plan.facts.distributions, recipe.names.distribution}
    heading = Heading(recipe.name, plan.title, provenance.time, tuple(sorted(present)), provenance.as_json())
    with access.installers_locked_out(target, console):
        copies = copies_to_remove(plan)
        moves = plan_moves(stage, recipe.names, copies, extras)
        access.require_writable(target, *{move.path.parent for move in moves})
        displaced = [move.path for move in moves if fs.exists(move.path)]

        def finish() -> None:
            for copy in copies:
                console.say("removed", f"{recipe.title} {copy}")
            done(displaced)

        transact(target.root, heading, moves, check, finish)
    return [*prune(target.root, KEPT_BACKUPS), *advice_after_install(recipe, target, provenance, copies)]
