"""The command line. Each command imports its stage only when it runs, so that `--help` is quick."""

from __future__ import annotations

import sys

import click

from gpubuild import __version__
from gpubuild.cli import caching, doctor, environment, explain, interrupts, sync
from gpubuild.cli.building import build_command
from gpubuild.cli.reporting import report_usage_error
from gpubuild.core.errors import Exit
from gpubuild.registry import name_hint, recipe_names, recipe_summary


class _Commands(click.Group):
    """The fixed commands, and one for each recipe."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*recipe_names(), *self.commands]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return build_command(cmd_name) if cmd_name in recipe_names() else self.commands.get(cmd_name)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        names = self.list_commands(ctx)
        if args[0] not in names and not args[0].startswith("-") and not ctx.resilient_parsing:
            raise click.UsageError(f"there is no command {args[0]}: {name_hint(args[0], names)}", ctx)
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Build and install"):
            formatter.write_dl([(name, recipe_summary(name)) for name in recipe_names()])
        with formatter.section("Other commands"):
            formatter.write_dl([(name, each.get_short_help_str(70)) for name, each in self.commands.items()])


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(__version__, prog_name="gpubuild")
def gpubuild() -> None:
    """Build GPU packages from source into your environment, without ever breaking it."""


for _command in (
    sync.sync,
    environment.test,
    environment.status,
    environment.rollback,
    doctor.doctor,
    explain.explain,
    caching.cache,
):
    gpubuild.add_command(_command)


def main() -> None:
    try:
        interrupts.treat_termination_as_interrupt()
        status = _run()
        interrupts.ignore()
    except (KeyboardInterrupt, click.Abort):
        status = Exit.INTERRUPTED
    sys.exit(int(status))


def _run() -> Exit:
    try:
        return Exit(gpubuild.main(prog_name="gpubuild", standalone_mode=False) or 0)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return Exit.USAGE
    except click.UsageError as error:
        return report_usage_error(error, sys.argv)
