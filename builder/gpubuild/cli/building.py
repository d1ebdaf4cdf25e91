"""The command that builds a recipe."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Any

import click

from gpubuild.cli import options as shared
from gpubuild.cli.output import Console
from gpubuild.cli.reporting import begin_build, reported
from gpubuild.core.cuda import CudaVersion
from gpubuild.core.errors import UsageError, contradiction
from gpubuild.core.report import Report
from gpubuild.core.request import BuildRequest
from gpubuild.registry import load_recipe, recipe_summary

_FOLDER = shared.OutputPath(folder=True)

build_options = shared.together(
    click.option("--version", metavar="V", help="The release to build. Default: the newest that fits."),
    click.option(
        "--source", metavar="PATH_OR_URL", help="Another source archive, or a checkout (copied first)."
    ),
    click.option("--sha256", metavar="H", help="The hash that the --source archive must have."),
    click.option("--cuda-root", metavar="DIR", help="Use this CUDA toolkit."),
    click.option("--cuda", metavar="X.Y", help="Use this CUDA version, and obtain it if need be."),
)

run_options = shared.together(
    shared.python_option,
    click.option("--dry-run", is_flag=True, help="Show the plan and the generated configuration."),
    click.option("--force", is_flag=True, help="Compile again, even if a wheel is cached."),
    click.option(
        "-j", "--jobs", metavar="N", type=click.IntRange(min=1), help="Default: what cores and memory allow."
    ),
    shared.source_options,
    click.option("--no-build-isolation", is_flag=True, help="Use the environment's own build tools."),
    click.option("--wheel-dir", metavar="DIR", type=_FOLDER, help="Also put the wheel in this folder."),
    click.option("--no-install", is_flag=True, help="Build and verify, but leave the environment alone."),
    click.option(
        "--download-only", metavar="DIR", type=_FOLDER, help="Gather all that an offline build needs."
    ),
    shared.test_options,
    click.option("--evict-user-site", is_flag=True, help="Move a copy in the user site aside too."),
    click.option("--break-system-packages", is_flag=True, help="Change a Python that the system manages."),
)


def build_command(package: str) -> click.Command:
    own = load_recipe(package).options

    @click.command(package, help=recipe_summary(package), params=list(own))
    @build_options
    @run_options
    @reported
    def command(console: Console, report: Report, **options: Any) -> None:
        # Here too, for a request that is refused.
        begin_build(package, report)
        run_build(build_request(package, options), console, report)

    return command


def run_build(request: BuildRequest, console: Console, report: Report) -> None:
    begin_build(request.package, report)
    shared.require_linux()
    from gpubuild.inspect.known_gpus import driver_for_planning
    from gpubuild.inspect.target import choose_interpreter, describe_target
    from gpubuild.runtime.cache import Cache
    from gpubuild.runtime.tasks import Tasks

    python, why = choose_interpreter(request.python)
    with Tasks() as tasks:
        # These two wait on child processes, which run while the pipeline is imported.
        driver = tasks.start(lambda: driver_for_planning(python, Cache.locate().gpus))
        target = tasks.start(lambda: describe_target(python, why))
        from gpubuild.commands.pipeline import build_package

        build_package(request, target.result(), driver, console, report)


def parse_options(package: str, words: list[str]) -> dict[str, Any]:
    """As the package's own command would, less the options of output."""
    options = build_command(package).make_context(package, words).params
    return {name: value for name, value in options.items() if name not in ("as_json", "verbose", "quiet")}


def build_request(package: str, options: dict[str, Any]) -> BuildRequest:
    recipe = load_recipe(package)
    shared.require_values(options)
    own = {str(option.name): options.pop(str(option.name)) for option in recipe.options}
    root, cuda, sha256 = options.pop("cuda_root"), options.pop("cuda"), options.pop("sha256")
    if options["source"] and "://" not in options["source"]:
        options["source"] = os.path.abspath(os.path.expanduser(options["source"]))
    request = BuildRequest(
        package=package,
        options=own,
        sha256=sha256 and sha256.lower(),
        cuda_root=None if root is None else Path(os.path.abspath(os.path.expanduser(root))),
        cuda=None if cuda is None else _cuda_version(cuda),
        sources=shared.take_sources(options),
        tests=shared.take_tests(options),
        build_isolation=not options.pop("no_build_isolation"),
        install=not options.pop("no_install"),
        **options,
    )
    # Only to refuse bad values now, before anything has been done.
    recipe.settle(own, {})
    recipe.check_request(request)
    if sha256 is not None and not (request.source and re.fullmatch(r"[0-9a-fA-F]{64}", sha256)):
        raise UsageError(
            "bad-usage",
            "--sha256 takes 64 hexadecimal digits, and needs --source",
            remedy="see: sha256sum ARCHIVE",
        )
    if request.tests.require_gpu and not request.changes_environment and not request.dry_run:
        raise contradiction("--require-gpu", "--download-only" if request.download_only else "--no-install")
    return request


def _cuda_version(text: str) -> CudaVersion:
    if version := CudaVersion.parse(text):
        return version
    raise UsageError(
        "bad-usage", f"--cuda {text} is not a CUDA version", remedy="give two numbers, as in --cuda 12.4"
    )
