"""Lays out --help: the options in groups, and then examples."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import click

from gpubuild.registry import Registry

# An option that is in none of these groups is the command's own, and is listed first.
_GROUPS = {
    "What to build": ("version", "source", "sha256", "requirement", "constraint"),
    "Environment": ("python", "create", "python_version", "evict_user_site", "break_system_packages"),
    "CUDA and compiler": ("cuda", "cuda_root", "compiler"),
    "Building": ("dry_run", "force", "jobs", "no_install", "wheel_dir", "no_build_isolation"),
    "Downloads": ("offline", "find_links", "download_only"),
    "Testing": ("test", "require_gpu", "junit"),
    "Output": ("as_json", "verbose", "quiet", "help"),
}
# A command with fewer options than this lists them under one heading.
_FEWEST_TO_GROUP = 9


class Command(click.Command):
    """A command with examples. In an example, {package} stands for the name of a package."""

    def __init__(self, *arguments: Any, examples: Sequence[str], **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        self._examples = examples

    @property
    def examples(self) -> list[str]:
        package = next(recipe.name for recipe in Registry().all() if recipe.suggested)
        return [f"gpubuild {example}".replace("{package}", package) for example in self._examples]

    def option_groups(self, ctx: click.Context) -> dict[str, list[tuple[str, str]]]:
        """Return a mapping from each heading in --help to the (flags, help text) rows under that heading."""
        records = {
            # click's notation for a number's range means little to a user.
            str(option.name): (record[0], record[1].removesuffix("  [x>=1]"))
            for option in self.get_params(ctx)
            if isinstance(option, click.Option) and (record := option.get_help_record(ctx))
        }
        groups = _GROUPS if len(records) >= _FEWEST_TO_GROUP else {}
        grouped = {
            heading: [records.pop(name) for name in names if name in records]
            for heading, names in groups.items()
        }
        return {
            heading: rows for heading, rows in {"Options": list(records.values()), **grouped}.items() if rows
        }

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, rows in self.option_groups(ctx).items():
            with formatter.section(heading):
                formatter.write_dl(rows, col_max=24)

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Examples"):
            formatter.write("".join(f"  {example}\n" for example in self.examples))
