"""Writes the command reference from what --help shows, and the tables of faults and of finding codes.

With --check, it writes nothing, and fails if a page is out of date.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

import click
import marked

from gpubuild.cli import gpubuild
from gpubuild.cli.building import wheel_command
from gpubuild.core.codes import Code
from gpubuild.explain.catalogue import load_catalogue
from gpubuild.recipe import Recipe
from gpubuild.registry import Registry

DOCS = Path(__file__).parent.parent / "docs"


def commands(group: click.Group, parent: click.Context) -> Iterator[click.Context]:
    for name in group.list_commands(parent):
        context = click.Context(group.get_command(parent, name), parent, name)
        if name == "wheel":
            # Once for all packages, whose own options are listed with their builds.
            plain = type("Plain", (Recipe,), {"name": "PACKAGE", "modules": ()})()
            yield click.Context(wheel_command(plain, context.command.help), parent, "wheel PACKAGE")
        elif isinstance(context.command, click.Group):
            yield from commands(context.command, context)
        else:
            yield context


def options(context: click.Context) -> list[tuple[str, str]]:
    declared = [each for each in context.command.params if isinstance(each, click.Option)]
    records = filter(None, (option.get_help_record(context) for option in declared))
    return [(f"`{flags}`", re.sub(r"  \[.*\]$", "", meaning)) for flags, meaning in records]


def reference() -> str:
    """Options that several commands share are listed once, under the commands that have them."""
    contexts = list(commands(gpubuild, click.Context(gpubuild, info_name="gpubuild")))
    usages = [
        (" ".join([each.command_path, *each.command.collect_usage_pieces(each)[1:]]), each)
        for each in contexts
    ]
    text = marked.table(
        ["Command", "What it does"], [(f"`{usage}`", each.command.help) for usage, each in usages]
    )
    owners: dict[tuple[str, str], list[str]] = {}
    for context in contexts:
        for option in options(context):
            owners.setdefault(option, []).append(
                context.command_path.removeprefix("gpubuild ").removesuffix(" PACKAGE")
            )
    for names in sorted(dict.fromkeys(map(tuple, owners.values())), key=len, reverse=True):
        title = "every command" if len(names) == len(contexts) else ", ".join(names)
        title = title.replace(", ".join(Registry().built_in), "builds")
        rows = [option for option, having in owners.items() if tuple(having) == names]
        text += f"\n### Options of {title}\n\n" + marked.table(["Option", "Meaning"], rows)
    return text


def faults() -> str:
    registry, rows = Registry(), []
    catalogue = load_catalogue({name: registry.get(name).folder for name in registry.built_in})
    for code, kind in sorted(catalogue.kinds.items()):
        packages = {rule.package for rule in catalogue.rules if rule.kind.code == code}
        own = [name for name in registry.built_in if packages == {name}]
        remedy = kind.remedy.replace(
            "{build}", f"`{catalogue.builds[own[0]] if own else 'gpubuild PACKAGE'}`"
        )
        rows.append((f"`{code}`", kind.summary, remedy.replace("\n", "<br>").replace("__", "\\_\\_")))
    return marked.table(["Code", "Cause", "Fix"], rows)


def finding_codes() -> str:
    registry = Registry()
    kinds = load_catalogue({name: registry.get(name).folder for name in registry.built_in}).kinds
    meanings = {code: kind.summary for code, kind in kinds.items()}
    meanings |= {
        code: text for name in registry.built_in for code, text in registry.get(name).finding_codes.items()
    }
    meanings |= {code.value: code.meaning or meanings[code.value] for code in Code}
    return marked.table(["Code", "Meaning"], [(f"`{code}`", text) for code, text in sorted(meanings.items())])


def main() -> None:
    for name, marker, text in (
        ("commands.md", "reference", reference()),
        ("troubleshooting.md", "faults", faults()),
        ("findings.md", "codes", finding_codes()),
    ):
        old = (DOCS / name).read_text()
        new = marked.part(marker).sub(lambda _, text=text: text, old)
        if "--check" not in sys.argv:
            (DOCS / name).write_text(new)
        elif new != old or text not in old:
            sys.exit(f"docs/{name} is out of date: run `make docs`")


if __name__ == "__main__":
    main()
