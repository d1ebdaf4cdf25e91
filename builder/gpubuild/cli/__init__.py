"""The command line. Each command imports gpubuild.api only when it runs, so that `--help` is quick."""

from __future__ import annotations

import sys
from typing import NoReturn

import click

from gpubuild import __version__
from gpubuild.cli import building, caching, completion, doctor, environment, explain, interrupts, running
from gpubuild.cli.options import reported
from gpubuild.core.errors import Exit, GpubuildError
from gpubuild.registry import Registry


class _Commands(click.Group):
    """A click group that has the built-in commands, and also one command for each recipe."""

    heading = "Build and install"
    command_for = staticmethod(building.build_command)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*Registry().names, *self.commands]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        registry = Registry()
        if cmd_name in self.commands or cmd_name not in registry:
            return self.commands.get(cmd_name)
        try:
            recipe = registry.get(cmd_name)
        except GpubuildError as error:
            return _refusing(cmd_name, error)
        return self.command_for(recipe)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, registry = args[0], Registry()
        if name == "help" and not ctx.resilient_parsing:
            return self.resolve_command(ctx, [*args[1:], "--help"]) if args[1:] else self._show_help(ctx)
        if name in ("install", "build") and name not in registry and not ctx.resilient_parsing:
            command = " ".join([ctx.command_path, *(args[1:] or ["PACKAGE"])])
            raise click.UsageError(f"there is no command {name}; name the package directly: `{command}`", ctx)
        if not (name in self.commands or name.startswith("-") or ctx.resilient_parsing or name in registry):
            raise click.UsageError(
                f"there is no command {name}: {registry.hint(name, self.list_commands(ctx))}", ctx
            )
        return super().resolve_command(ctx, args)

    def _show_help(self, ctx: click.Context) -> NoReturn:
        click.echo(ctx.get_help())
        ctx.exit()

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        registry = Registry()
        with formatter.section(self.heading):
            formatter.write_dl([(name, registry.summary(name)) for name in registry.names])
        if others := [(name, command.get_short_help_str(70)) for name, command in self.commands.items()]:
            with formatter.section("Other commands"):
                formatter.write_dl(others)


class _Wheels(_Commands):
    heading = "Packages"
    command_for = staticmethod(building.wheel_command)


def _refusing(name: str, error: GpubuildError) -> click.Command:
    """Return a placeholder command for a recipe that failed to load.

    The command accepts any options, and raises `error`.
    """

    @click.command(name, context_settings={"ignore_unknown_options": True, "allow_extra_args": True})
    @reported
    def command(call: object) -> NoReturn:
        raise error

    return command


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(__version__, prog_name="gpubuild")
def gpubuild() -> None:
    """Build GPU packages from source into your Python environment. Every change can be undone.

    For a command's options and examples, run `gpubuild COMMAND --help`.
    """


@click.group(cls=_Wheels, subcommand_metavar="PACKAGE --out DIR [ARGS]...")
def wheel() -> None:
    """Make wheels that pip or uv can install on other machines."""


for _command in (
    building.sync,
    running.run,
    running.env,
    wheel,
    environment.test,
    environment.status,
    environment.uninstall,
    environment.rollback,
    doctor.doctor,
    explain.explain,
    caching.cache,
    completion.completion,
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


def _run() -> int:
    try:
        # On Windows, click would expand variables and wildcards in every value.
        return int(gpubuild.main(prog_name="gpubuild", standalone_mode=False, windows_expand_args=False) or 0)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return Exit.USAGE
    except click.UsageError as error:
        from gpubuild.cli.reporting import report_usage_error

        name = error.ctx.command.name if error.ctx else None
        return report_usage_error(error, sys.argv, name if name in Registry() else None)
