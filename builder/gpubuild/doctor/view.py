"""A diagnosis as people and programs read it."""

from __future__ import annotations

import shutil
import sys
from typing import Any

from gpubuild.doctor.checks import Diagnosis
from gpubuild.inspect.machine import Machine
from gpubuild.inspect.toolkits import CudaToolkit


def rows(diagnosis: Diagnosis) -> list[tuple[str, str]]:
    facts = diagnosis.facts
    driver = facts.driver
    groups = {
        "driver": [f"CUDA {driver.version or 'of no stated version'} ({driver.library})"]
        * bool(driver.library),
        "GPUs": [f"{gpu.name} (sm_{gpu.architecture}, {gpu.memory / 2**30:.0f} GiB)" for gpu in driver.gpus],
        "toolkits": list(map(_toolkit, facts.toolkits)),
        "compiler": list(filter(None, [_compiler(facts)])),
        "Python": [str(facts.target).removeprefix("Python ")],
        "NumPy": list(filter(None, [_numpy(facts)])),
    }
    for package in diagnosis.packages:
        copies = [copy.with_standing for copy in package.facts.copies]
        groups[package.recipe.name] = [*copies, *package.observations]
    return [
        (label * (not number), text)
        for label, texts in groups.items()
        for number, text in enumerate(texts or ["none"])
    ]


def as_json(diagnosis: Diagnosis) -> dict[str, Any]:
    facts = diagnosis.facts
    return {
        "driver": facts.driver.library
        and {"library": facts.driver.library, "cuda": facts.driver.version and str(facts.driver.version)},
        "gpus": [vars(gpu) for gpu in facts.driver.gpus],
        "toolkits": [
            {"root": each.root, "version": each.version and str(each.version), "faults": each.faults}
            for each in facts.toolkits
        ],
        "compiler": _compiler(facts),
        "python": facts.target.python,
        "numpy": _numpy(facts),
        "packages": [
            {
                "package": package.recipe.name,
                "copies": [copy.as_json() for copy in package.facts.copies],
                "observations": package.observations,
            }
            for package in diagnosis.packages
        ],
    }


def _toolkit(toolkit: CudaToolkit) -> str:
    # Completeness is judged by Linux's file names.
    faults = toolkit.faults if sys.platform == "linux" else ()
    return f"{toolkit} ({toolkit.found_by})" + "".join(f"; it {fault}" for fault in faults)


def _compiler(facts: Machine) -> str | None:
    return str(facts.compilers.default) if facts.compilers.default else shutil.which("cl.exe")


def _numpy(facts: Machine) -> str | None:
    return facts.distributions["numpy"].version if "numpy" in facts.distributions else None
