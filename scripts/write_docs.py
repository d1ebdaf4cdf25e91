"""Writes the command reference from what --help shows, and the tables of known problems and finding codes.

With --check, it writes nothing, and fails if a page is out of date.
"""

import inspect
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

import click
import marked

from gpubuild.cli import gpubuild
from gpubuild.cli.building import wheel_command
from gpubuild.cli.help import Command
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
            yield click.Context(wheel_command(plain), parent, "wheel PACKAGE")
        elif isinstance(context.command, click.Group):
            yield from commands(context.command, context)
        else:
            yield context


def option_table(options: Iterable[tuple[str, str]]) -> str:
    rows = [
        (f"`{flags}`", re.sub(r"  \[.*\]$", "", meaning.replace("  [required]", " Required.")))
        for flags, meaning in options
    ]
    return marked.table(["Option", "Meaning"], rows) + "\n" if rows else ""


def option_groups(context: click.Context) -> dict[str, list[tuple[str, str]]]:
    assert isinstance(context.command, Command)
    groups = context.command.option_groups(context)
    return {heading: [row for row in rows if "--help" not in row[0]] for heading, rows in groups.items()}


def section(context: click.Context, shared: list[tuple[str, str]]) -> str:
    """Return the Markdown that documents one command in the command reference.

    Options that are in `shared` are only listed by name, with a link to their description. The command's
    other options are described in a table.
    """
    command = context.command
    assert isinstance(command, Command)
    usage = " ".join([context.command_path, *command.collect_usage_pieces(context)[1:]])
    examples = "\n".join(command.examples)
    text = f"### `{usage}`\n\n{inspect.cleandoc(command.help or '')}\n\n```sh\n{examples}\n```\n\n"
    options = [option for rows in option_groups(context).values() for option in rows]
    text += option_table(option for option in options if option not in shared)
    flags = [f"`{re.findall(r'--[a-z0-9-]+', option[0])[0]}`" for option in options if option in shared]
    if len(flags) == len(shared):
        return text + "It takes all the [shared options](#shared-options).\n\n"
    return text + (f"[Shared options](#shared-options): {', '.join(flags)}.\n\n" if flags else "")


def reference() -> str:
    contexts = list(commands(gpubuild, click.Context(gpubuild, info_name="gpubuild")))
    # The first command is a build, which has every shared option.
    groups = {heading: rows for heading, rows in option_groups(contexts[0]).items() if heading != "Options"}
    shared = [option for rows in groups.values() for option in rows]
    text = "".join(section(context, shared) for context in contexts) + "## Shared options\n\n"
    return text + "".join(f"### {heading}\n\n{option_table(rows)}" for heading, rows in groups.items())


def known_problems() -> str:
    registry, rows = Registry(), []
    catalogue = load_catalogue({name: registry.get(name).folder for name in registry.built_in})
    for code, kind in sorted(catalogue.kinds.items()):
        packages = {rule.package for rule in catalogue.rules if rule.kind.code == code}
        own = [name for name in registry.built_in if packages == {name}]
        remedy = kind.remedy.replace(
            "{build}", f"`{catalogue.builds[own[0]] if own else 'gpubuild PACKAGE'}`"
        )
        rows.append(
            (f"`{code}`", capitalised(kind.summary), remedy.replace("\n", "<br>").replace("__", "\\_\\_"))
        )
    return marked.table(["Code", "Cause", "Fix"], rows)


def finding_codes() -> str:
    registry = Registry()
    kinds = load_catalogue({name: registry.get(name).folder for name in registry.built_in}).kinds
    meanings = {code: kind.summary for code, kind in kinds.items()}
    meanings |= {
        code: text for name in registry.built_in for code, text in registry.get(name).finding_codes.items()
    }
    meanings |= {code.value: code.meaning or meanings[code.value] for code in Code}
    return marked.table(
        ["Code", "Meaning"], [(f"`{code}`", capitalised(text)) for code, text in sorted(meanings.items())]
    )


def capitalised(text: str) -> str:
    starts_with_name = re.match(r"(pip|nvcc|gpubuild|libgpuarray|pygpu|conda|uv|scikit)\b", text)
    return text if starts_with_name else text[:1].upper() + text[1:]


def main() -> None:
    for name, marker, text in (
        ("commands.md", "reference", reference()),
        ("troubleshooting.md", "problems", known_problems()),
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
