"""The public interface for recipes, and all of gpubuild that they import. See docs/recipes.md."""

from gpubuild.core.configfiles import read_config_text
from gpubuild.core.cuda import OLDEST_ARCHITECTURE, CudaVersion, driver_symbols, oldest_architecture
from gpubuild.core.errors import BuildError, UnsupportedError, UsageError, contradiction
from gpubuild.core.findings import Finding, Severity, spelling_hint
from gpubuild.core.fs import children, read_text
from gpubuild.core.outcome import Case, Device
from gpubuild.core.request import Request, Supply
from gpubuild.inspect.copies import Copy
from gpubuild.inspect.target import Target
from gpubuild.inspect.toolkits import CudaToolkit
from gpubuild.platforms.binaries import Linkage, linkage_if_sound, read_linkage
from gpubuild.platforms.system import System
from gpubuild.platforms.toolchain import Compiler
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
from gpubuild.recipe.project import CUDA_INCLUDE, CUDA_LIBRARIES, INPUTS, Extension, Project, Schedule
from gpubuild.recipe.rows import (
    KnownDefect,
    Patch,
    Release,
    Requires,
    Toolkit,
    When,
    cmake_tools,
    pytest_tools,
    setuptools_tools,
    within,
)
from gpubuild.runtime.probing import Answers, Check
from gpubuild.runtime.process import run as run_program
from gpubuild.runtime.tasks import Tasks

__all__ = [
    "CUDA_INCLUDE",
    "CUDA_LIBRARIES",
    "INPUTS",
    "OLDEST_ARCHITECTURE",
    "Answers",
    "BuildContext",
    "BuildError",
    "Case",
    "Check",
    "CheckContext",
    "Compiler",
    "Context",
    "Copy",
    "CudaToolkit",
    "CudaVersion",
    "Device",
    "DoctorContext",
    "Extension",
    "Finding",
    "KnownDefect",
    "Linkage",
    "Options",
    "Patch",
    "PlanContext",
    "Project",
    "Recipe",
    "Release",
    "Request",
    "Requires",
    "Schedule",
    "SelectContext",
    "Selection",
    "Severity",
    "Supply",
    "System",
    "Target",
    "Tasks",
    "TestContext",
    "Toolkit",
    "UnsupportedError",
    "UsageError",
    "When",
    "children",
    "cmake_tools",
    "contradiction",
    "driver_symbols",
    "linkage_if_sound",
    "oldest_architecture",
    "option",
    "pytest_tools",
    "read_config_text",
    "read_linkage",
    "read_text",
    "run_program",
    "setuptools_tools",
    "spelling_hint",
    "within",
]
