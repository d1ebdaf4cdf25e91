"""Converts results to the JSON that --json prints.

Users' programs rely on the JSON keys. New keys may be added, but an existing key must never change.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from gpubuild.core.outcome import Case, Outcome
from gpubuild.core.results import (
    BuildResult,
    DoctorResult,
    EnvResult,
    ExplainResult,
    Result,
    RollbackResult,
    StatusResult,
    SyncResult,
    TestResult,
    UninstallResult,
)

SCHEMA = 1


def as_json(result: Result) -> dict[str, Any]:
    findings = [finding.as_json() for finding in result.findings]
    return {"schema": SCHEMA, "ok": result.ok, "findings": findings, **_keys(result)}


def _keys(result: Result) -> dict[str, Any]:
    match result:
        case BuildResult():
            return _build(result)
        case SyncResult():
            return {"changed": result.changed, "packages": list(map(_build, result.builds))}
        case EnvResult():
            return _some(result, "changed", "cuda", "variables")
        case TestResult():
            packages = {name: _outcome(item) for name, item in result.packages.items()}
            return {"tests": _outcome(result.tests), "packages": packages}
        case RollbackResult():
            return _some(result, "package", "changed")
        case UninstallResult():
            return _some(result, "package", "changed", "removed", "dependents")
        case StatusResult():
            packages_found = [
                {
                    **_some(item, "package", "version", "build", "backups"),
                    "copies": list(map(vars, item.copies)),
                }
                for item in result.packages
            ]
            return {"python": result.python, "packages": packages_found}
        case ExplainResult():
            return {"origin": vars(result.origin)}
        case DoctorResult() if result.python:
            return _doctor(result)
    return {}


def _some(value: object, *names: str) -> dict[str, Any]:
    return {name: getattr(value, name) for name in names}


def _build(result: BuildResult) -> dict[str, Any]:
    keys = _some(result, "package", "version", "changed", "cache", "removed")
    keys |= {"tests": _outcome(result.tests), **result.details}
    keys |= {name: value for name, value in _some(result, "wheel", "downloaded").items() if value is not None}
    if result.built_first:
        keys["built_first"] = [item.package for item in result.built_first]
    if result.wheels:
        keys["wheels"] = result.wheels
    if result.plan:
        keys |= {"plan": _plan(result), "configuration": result.plan.configuration}
    return keys


def _plan(result: BuildResult) -> dict[str, Any]:
    plan = result.plan
    assert plan
    toolkit = {
        "version": plan.cuda,
        "root": plan.cuda_root,
        "obtain": plan.obtains_toolkit,
        "passed_over": plan.passed_over,
    }
    return {
        **_some(plan, "settings", "sha256", "patches", "driver", "compiler", "jobs", "add", "download_size"),
        "toolkit": toolkit,
        "obtain_compiler": plan.obtains_compiler,
        "remove": [copy.location for copy in plan.remove],
        "already_installed": result.installed == "already",
        "first": {needed.package: _plan(needed) for needed in result.built_first if needed.plan},
    }


def _outcome(outcome: Outcome) -> dict[str, Any]:
    return {
        "status": outcome.status,
        "device": outcome.device,
        "reason": outcome.reason or ("every test was skipped" if outcome.status == "not-run" else None),
        "passed": outcome.count("passed"),
        "failed": outcome.count("failed"),
        "skipped": outcome.count("skipped"),
        "expected_failures": outcome.count("expected failure"),
        "smoke": _by_name(case for case in outcome.cases if case.group == "smoke"),
        "checks": _by_name(outcome.checks),
    }


def _by_name(cases: Iterable[Case]) -> dict[str, dict[str, str]]:
    return {
        case.name: {"status": "not-run" if case.result == "skipped" else case.result, "detail": case.detail}
        for case in cases
    }


def _doctor(result: DoctorResult) -> dict[str, Any]:
    return {
        "driver": result.driver_library and {"library": result.driver_library, "cuda": result.driver_cuda},
        "gpus": list(map(vars, result.gpus)),
        "toolkits": [_some(item, "root", "version", "faults") for item in result.toolkits],
        **_some(result, "compiler", "python", "numpy"),
        "packages": [
            {**_some(item, "package", "observations"), "copies": list(map(vars, item.copies))}
            for item in result.packages
        ],
    }
