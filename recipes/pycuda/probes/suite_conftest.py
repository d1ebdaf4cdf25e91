"""The conftest.py for upstream's test suite. It saves time in three ways that do not affect what is tested.

1. The suite creates a context for each test, and the driver creates contexts for only one process at a time.
   Here the tests in each worker share a context until a test fails. Tests about contexts still get their own.
2. The longest tests start first. Otherwise they would still be running after all the others had finished.
3. With nvcc, PyCUDA preprocesses each kernel only to find out whether its cached copy is out of date. That
   step is disabled, because the suite's cache lasts for one run and no header changes during the run. The
   smoke checks still use the normal path.

This file also skips the tests that the toolkit or the driver cannot run.
"""

from __future__ import annotations

import contextlib
import importlib
from typing import Any, Iterator

import pytest
from pycuda import compiler, driver, tools

_LONGEST = ("test_curand_wrappers", "test_scan", "test_struct_reduce")
_PTX_TOO_NEW = "PTX was compiled with an unsupported toolchain"

_make_context = tools.make_default_context
_add_stdlib = compiler.DynamicModule.add_stdlib
_driver_version = driver.get_driver_version
_shared: list[Any] = []


def _shared_context() -> Any:
    if _shared:
        _shared[0].push()
    else:
        _shared.append(_make_context())
    return _shared[0]


def pytest_runtest_protocol(item: Any) -> None:
    tools.make_default_context = _make_context if "context" in item.name else _shared_context


def pytest_runtest_logreport(report: Any) -> None:
    if report.failed:
        _shared.clear()


def pytest_collection_modifyitems(items: list[Any]) -> None:
    # xdist gives each worker two tests to begin with.
    for place, item in enumerate([item for item in items if item.name in _LONGEST]):
        items.remove(item)
        items.insert(2 * place, item)
    for item in items:
        if item.name == "test_atan" and _major < 12:
            reason = "CUDA 11's atanf is off by 2.4e-7, which is within NVIDIA's bound; the test allows 2e-7"
            item.add_marker(pytest.mark.xfail(reason=reason, raises=AssertionError, strict=False))


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(call: Any) -> Iterator[None]:
    """Skip a test that failed because its PTX is too new for the driver.

    A driver can run kernels that a later minor version of CUDA compiled, but cannot compile their PTX.
    """
    error = call.excinfo.value if call.excinfo else None
    if isinstance(error, driver.Error) and _PTX_TOO_NEW in str(error):
        reason = "the toolkit is newer than the driver, which cannot load its PTX"
        call.excinfo = pytest.CallInfo.from_call(lambda: pytest.skip(reason), call.when).excinfo
    yield


def _add_stdlib_or_skip(module: Any, name: str) -> Any:
    try:
        return _add_stdlib(module, name)
    except OSError:
        pytest.skip(f"NVIDIA's wheels for CUDA 11 have no {name}")


compiler.preprocess_source = lambda source, options, nvcc: source
with contextlib.suppress(ImportError):
    # Only a PyCUDA that gpubuild built has this module.
    vars(importlib.import_module("pycuda._kernels_nvcc"))["_watch_headers"] = lambda kernel: None

_major, _minor = driver.get_version()[:2]
if _major < 12:
    # The texture and surface tests skip themselves based on the driver's version. But CUDA 12 dropped these
    # features only from the compiler, and newer drivers still run them. So report the toolkit's version.
    driver.get_driver_version = lambda: min(_driver_version(), 1000 * _major + 10 * _minor)
    compiler.DynamicModule.add_stdlib = _add_stdlib_or_skip
