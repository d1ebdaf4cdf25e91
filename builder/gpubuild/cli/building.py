"""Defines the commands that build: `gpubuild PACKAGE`, `gpubuild wheel PACKAGE` and `gpubuild sync`."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from gpubuild.cli import options as shared
from gpubuild.cli.help import Command
from gpubuild.cli.options import reported
from gpubuild.core.codes import Code
from gpubuild.core.errors import UsageError
from gpubuild.core.request import Request
from gpubuild.registry import Registry

if TYPE_CHECKING:
    from gpubuild.cli.reporting import Invocation
    from gpubuild.core.results import Result
    from gpubuild.recipe import Recipe
    from gpubuild.recipe.options import Option


_FOLDER = shared.OutputPath(folder=True)

# These say what to do with the requests, and are therefore not fields of Request.
_mode_options = shared.together(
    click.option("--dry-run", is_flag=True, help="Show what would be done, and change nothing."),
    click.option(
        "--download-only",
        metavar="DIR",
        type=_FOLDER,
        help="Download everything for an offline build into this folder. Do not build.",
    ),
    shared.junit_option,
)


class _Switch(click.Option):
    """A recipe's on/off option, which accepts both --NAME and --no-NAME.

    --help normally shows only the flag that changes the default. It shows both flags if the option is on by
    default and is remembered from the last build (`sticky`).
    """

    def __init__(self, flag: str, declared: Option) -> None:
        super().__init__([f"--{flag}/--no-{flag}"], default=None, help=declared.help)
        shown = f"--no-{flag}" if declared.default else f"--{flag}"
        self._shown = f"--{flag} / {shown}" if declared.default and declared.sticky else shown

    def get_help_record(self, ctx: click.Context) -> tuple[str, str]:
        return self._shown, self.help or ""


def build_command(recipe: Recipe) -> click.Command:
    own = recipe.options.public()

    @click.command(
        recipe.name,
        Command,
        help=type(recipe).__doc__ or Registry().summary(recipe.name),
        params=[_parameter(*pair) for pair in own.items()],
        examples=_examples(recipe),
    )
    @shared.request_options("build")
    @_mode_options
    @reported
    def command(call: Invocation, dry_run: bool, download_only: Path | None, **given: Any) -> Result:
        from gpubuild import api

        call.console.update(api.BuildResult(package=recipe.name))
        request = _request(recipe, given)
        if dry_run:
            return api.plan(request, reporter=call.console)
        if download_only:
            return api.download(request, download_only, reporter=call.console)
        return api.install(request, reporter=call.console)

    return command


def wheel_command(recipe: Recipe) -> click.Command:
    own = recipe.options.public()

    examples = [f"wheel {recipe.name} --out wheels --cuda 12.9 --python-version 3.11"]

    @click.command(
        recipe.name,
        Command,
        help=f"Make wheels of {recipe.title} that pip or uv can install on other machines.",
        params=[_parameter(*pair) for pair in own.items()],
        examples=examples,
    )
    @click.option("--out", metavar="DIR", type=_FOLDER, required=True, help="The folder for the wheels.")
    @click.option(
        "--python-version",
        metavar="X.Y",
        multiple=True,
        help="The Python to build for. May be repeated. Default: gpubuild's own.",
    )
    @click.option(
        "--platform",
        metavar="NAME",
        multiple=True,
        help="linux-x86_64, linux-aarch64 or windows-x86_64. May be repeated. Default: this machine's.",
    )
    @click.option(
        "--no-nvidia-wheels",
        is_flag=True,
        help="Make a wheel that uses each machine's own CUDA, and not NVIDIA's wheels. A Jetson needs this.",
    )
    @shared.request_options("wheel")
    @reported
    def command(
        call: Invocation,
        out: Path,
        python_version: tuple[str, ...],
        platform: tuple[str, ...],
        no_nvidia_wheels: bool,
        **given: Any,
    ) -> Result:
        from gpubuild import api

        call.console.update(api.BuildResult(package=recipe.name))
        return api.wheel(
            _request(recipe, given),
            out,
            python_versions=python_version,
            platforms=platform,
            nvidia_wheels=not no_nvidia_wheels,
            reporter=call.console,
        )

    return command


@click.command(cls=Command, examples=["sync --create .venv", "sync -r requirements-gpu.txt --dry-run"])
@shared.request_options("sync")
@_mode_options
@reported
def sync(call: Invocation, dry_run: bool, download_only: Path | None, **given: Any) -> Result:
    """Build and install the GPU packages that this folder's project needs.

    It reads requirements.txt, pyproject.toml, Pipfile, environment.yml or a lock file, and uses the versions
    that the file gives. With --create, it also installs the project's other requirements.
    """
    from dataclasses import replace

    from gpubuild import api

    call.console.update(api.SyncResult())
    # This checks the options, so that a bad option is reported before a bad file.
    api.Request("sync", **(fields := _request_fields(given)))
    requests = []
    for request in api.declared_requests(requirements=given["requirement"], python=given["python"]):
        declared: dict[str, Any] = {"test": request.test} if request.test and not given["test"] else {}
        declared |= {
            "constraint": (*request.constraint, *given["constraint"]),
            "requirement": request.requirement,
        }
        requests.append(replace(request, **{**fields, **declared}))
    return api.sync(requests, dry_run=dry_run, download_to=download_only, reporter=call.console)


def _examples(recipe: Recipe) -> list[str]:
    """Return two example commands for the recipe's --help: a typical build, and a build with --create."""
    return [f"{recipe.name} {recipe.example_flags}".strip(), f"{recipe.name} --create env --cuda 12.4"]


def _request(recipe: Recipe, given: Mapping[str, Any]) -> Request:
    own = recipe.options.public()
    options = {name: _value(own[name], name, given[name]) for name in own if given[name] not in (None, ())}
    return Request(recipe.name, options, **_request_fields({n: v for n, v in given.items() if n not in own}))


def _parameter(name: str, declared: Option) -> click.Option:
    flag = name.replace("_", "-")
    if isinstance(declared.default, bool):
        return _Switch(flag, declared)
    flags = [*filter(None, [declared.short]), f"--{flag}"]
    if isinstance(declared.default, str):
        return click.Option(
            flags, type=click.Choice(declared.choices) if declared.choices else str, help=declared.help
        )
    return click.Option(flags, metavar=declared.metavar, multiple=True, help=declared.help)


def _value(declared: Option, name: str, value: Any) -> Any:
    if not isinstance(value, tuple):
        return value
    for pair in value:
        if "=" not in pair:
            summary = f"{declared.short or '--' + name} {pair} has no value"
            raise UsageError(Code.BAD_SETTING, summary, remedy=f"write it as {declared.metavar}")
    return dict(pair.split("=", 1) for pair in value)


def _request_fields(given: Mapping[str, Any]) -> dict[str, Any]:
    """Return the `Request` fields for the options that the user gave on the command line.

    A negative flag sets its field to False. For example, --no-install sets `install` to False.
    """
    fields = {
        name.removeprefix("no_"): False if name.startswith("no_") else value
        for name, value in given.items()
        if value not in (None, False, ())
    }
    # A report on the tests means running them, even if nothing has changed.
    return {"test": "suite", **fields} if fields.pop("junit", None) else fields
