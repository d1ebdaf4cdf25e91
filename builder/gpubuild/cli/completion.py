"""Defines the `gpubuild completion` command."""

from __future__ import annotations

import click

from gpubuild.cli.help import Command


@click.command(
    cls=Command,
    examples=["completion bash >> ~/.bashrc", "completion fish > ~/.config/fish/completions/gpubuild.fish"],
)
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(ctx: click.Context, shell: str) -> None:
    """Print a script that makes your shell complete gpubuild's commands."""
    from click.shell_completion import get_completion_class

    completer = get_completion_class(shell)
    assert completer
    click.echo(completer(ctx.find_root().command, {}, "gpubuild", "_GPUBUILD_COMPLETE").source())
