"""The public interface for recipes. A recipe imports nothing else from gpubuild. See docs/recipes.md."""

from gpubuild.core.configfiles import read_config_text as read_text
from gpubuild.core.errors import UnsupportedError, UsageError
from gpubuild.core.findings import Finding
from gpubuild.core.outcome import Case, Device
from gpubuild.core.request import Request, Supply
from gpubuild.recipe.base import Recipe
from gpubuild.recipe.contexts import (
    BuildContext,
    CheckContext,
    Context,
    DoctorContext,
    PlanContext,
    SelectContext,
    Selection,
    TestContext,
)
from gpubuild.recipe.options import Options, option
from gpubuild.recipe.project import Extension, Project
from gpubuild.recipe.rows import (
    Companion,
    KnownDefect,
    Needs,
    Patch,
    Release,
    Requires,
    Toolkit,
    When,
    cmake_tools,
    within,
)
from gpubuild.runtime.probing import Answers
from gpubuild.runtime.process import run as run_program

__all__ = [
    "Answers",
    "BuildContext",
    "Case",
    "CheckContext",
    "Companion",
    "Context",
    "Device",
    "DoctorContext",
    "Extension",
    "Finding",
    "KnownDefect",
    "Needs",
    "Options",
    "Patch",
    "PlanContext",
    "Project",
    "Recipe",
    "Release",
    "Request",
    "Requires",
    "SelectContext",
    "Selection",
    "Supply",
    "TestContext",
    "Toolkit",
    "UnsupportedError",
    "UsageError",
    "When",
    "cmake_tools",
    "option",
    "read_text",
    "run_program",
    "within",
]
