"""The commands that build: two for each recipe, and `sync`."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from gpubuild.cli import options as shared
from gpubuild.cli.options import reported
from gpubuild.core.codes import Code
from gpubuild.core.errors import UsageError

if TYPE_CHECKING:
    from gpubuild.cli.reporting import Invocation
    from gpubuild.core.request import Request
    from gpubuild.core.results import Result
    from gpubuild.recipe import Recipe
    from gpubuild.recipe.options import Option


_FOLDER = shared.OutputPath(folder=True)

_release_options = shared.together(
    click.option(
        "--version", metavar="V", help="The release to build, or a range. Default: the newest that fits."
    ),
    click.option(
        "--source",
        metavar="PATH_OR_URL",
        help="An archive, a checkout (copied first), or git+URL[@REVISION].",
    ),
    click.option("--sha256", metavar="H", help="The hash that the --source archive must have."),
    click.option("--cuda", metavar="X.Y", help="Use this CUDA version, and obtain it if need be."),
)

build_options = shared.together(
    _release_options,
    click.option("--cuda-root", metavar="DIR", help="Use this CUDA toolkit."),
    click.option("--compiler", metavar="auto|obtained|PATH", help="auto obtains one only where none suits."),
)

_compile_options = shared.together(
    click.option(
        "-c",
        "--constraint",
        metavar="FILE",
        multiple=True,
        help="Install only versions that this file allows.",
    ),
    click.option(
        "-r", "--requirement", metavar="FILE", multiple=True, help="The same. What it lists is not installed."
    ),
    click.option("--force", is_flag=True, help="Compile again, even if a wheel is cached."),
    click.option(
        "-j", "--jobs", metavar="N", type=click.IntRange(min=1), help="Default: what cores and memory allow."
    ),
    shared.source_options,
)

run_options = shared.together(
    shared.python_option,
    click.option("--create", metavar="DIR", help="Make a new environment there, with a Python that suits."),
    click.option("--python-version", metavar="X.Y", help="The Python for --create."),
    click.option("--dry-run", is_flag=True, help="Show the plan and the generated configuration."),
    _compile_options,
    click.option("--no-build-isolation", is_flag=True, help="Use the environment's own build tools."),
    click.option("--wheel-dir", metavar="DIR", type=_FOLDER, help="Also put the wheel in this folder."),
    click.option("--no-install", is_flag=True, help="Build and verify, but leave the environment alone."),
    click.option(
        "--download-only", metavar="DIR", type=_FOLDER, help="Gather all that an offline build needs."
    ),
    shared.test_options,
    click.option("--evict-user-site", is_flag=True, help="Move a copy in the user site aside too."),
    shared.system_packages_option,
)


class _Switch(click.Option):
    """A recipe's switch has both forms, but the help leaves out one that only restates a default."""

    def __init__(self, flag: str, declared: Option) -> None:
        super().__init__([f"--{flag}/--no-{flag}"], default=None, help=declared.help)
        shown = f"--no-{flag}" if declared.default else f"--{flag}"
        self._shown = f"--{flag} / {shown}" if declared.default and declared.sticky else shown

    def get_help_record(self, ctx: click.Context) -> tuple[str, str]:
        return self._shown, self.help or ""


def build_command(recipe: Recipe, summary: str) -> click.Command:
    own = recipe.options.public()

    @click.command(recipe.name, help=summary, params=[_parameter(*pair) for pair in own.items()])
    @build_options
    @run_options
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


def wheel_command(recipe: Recipe, summary: str) -> click.Command:
    own = recipe.options.public()

    @click.command(recipe.name, help=summary, params=[_parameter(*pair) for pair in own.items()])
    @click.option(
        "--out", metavar="DIR", type=_FOLDER, required=True, help="The folder for the wheels. Required."
    )
    @click.option(
        "--python-version", metavar="X.Y", multiple=True, help="May be repeated. Default: gpubuild's own."
    )
    @click.option(
        "--platform",
        metavar="NAME",
        multiple=True,
        help="linux-x86_64, linux-aarch64 or windows-x86_64. May be repeated. Default: this machine's.",
    )
    @click.option("--no-nvidia-wheels", is_flag=True, help="Use each machine's own CUDA, as a Jetson must.")
    @_release_options
    @_compile_options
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


@click.command()
@run_options
@reported
def sync(call: Invocation, dry_run: bool, download_only: Path | None, **given: Any) -> Result:
    """Build what the project's [tool.gpubuild] lists, at its locked versions."""
    from dataclasses import replace

    from gpubuild import api

    call.console.update(api.SyncResult())
    # Made first, so that a bad option is told before a bad file.
    api.Request("sync", **(fields := _request_fields(given)))
    requests = []
    for each in api.declared_requests():
        declared: dict[str, Any] = {"test": each.test} if each.test and not given["test"] else {}
        declared["constraint"] = (*each.constraint, *given["constraint"])
        requests.append(replace(each, **{**fields, **declared}))
    return api.sync(requests, dry_run=dry_run, download_to=download_only, reporter=call.console)


def _request(recipe: Recipe, given: Mapping[str, Any]) -> Request:
    from gpubuild.core.request import Request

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
    """Those that were given. A flag such as --no-install sets `install` to False."""
    fields = {
        name.removeprefix("no_"): False if name.startswith("no_") else value
        for name, value in given.items()
        if value not in (None, False, ())
    }
    # A report on the tests means running them, even if nothing has changed.
    return {"test": "suite", **fields} if fields.pop("junit", None) else fields
