"""Runs pygpu's tests, in parallel and without nose. gpubuild adds this module to pygpu.

The tests were written for nose, which no longer runs. Most of them are generators, which pytest refuses to
collect. Each worker is a process with its own GPU context, so a crash or a hang fails only one case.
"""

from __future__ import annotations

import argparse
import collections
import functools
import importlib
import inspect
import json
import math
import os
import pkgutil
import select
import subprocess
import sys
import tempfile
import threading
import time
import traceback
import types
import unittest
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Callable, Dict, Iterator, Sequence, Tuple

Result = Dict[str, Any]
# A test case: its module's name, its own name, and the function that runs it.
Case = Tuple[str, str, Callable[[], object]]
SECONDS_EACH = 600


def run(
    device: str | None = None,
    workers: int | None = None,
    sample: int = 0,
    verbose: bool = False,
    also: Sequence[str] = (),
) -> list[Result]:
    """Run the test cases on the device, and return a result for each case.

    If `sample` is not 0, at most that many cases of each generator test run. `also` lists extra folders to
    import from.
    """
    device = device or os.environ.get("GPUARRAY_TEST_DEVICE") or os.environ.get("DEVICE") or _first_device()
    settings = [device, str(sample), *also]
    first = _Worker(settings, 0)
    pending, results = collections.deque(enumerate(first.names)), []
    lock = threading.Lock()

    def drain(worker_number: int) -> None:
        worker = None if worker_number else first
        while pending:
            worker = worker if worker and worker.alive else _Worker(settings, worker_number)
            with lock:
                if not pending:
                    break
                number, (group, name) = pending.popleft()
            result = {"group": group, "name": name, **worker.run(number)}
            with lock:
                results.append(result)
                if verbose or result["result"] == "failed":
                    print(f"{len(results)}/{len(first.names)} {result['result']} {group}.{name}", flush=True)
                if result["result"] == "failed":
                    print(result["detail"], flush=True)
        if worker:
            worker.stop()

    count = workers or min(len(os.sched_getaffinity(0)), 8)
    print(f"running {len(pending)} cases on {device}, {count} at a time", flush=True)
    with ThreadPoolExecutor(count) as pool:
        try:
            list(pool.map(drain, range(count)))
        finally:
            pending.clear()
    counts = collections.Counter(result["result"] for result in results)
    print(", ".join(f"{counts[outcome]} {outcome}" for outcome in ("passed", "failed", "skipped")))
    return results


def passed(results: Sequence[Result]) -> bool:
    kinds = {result["result"] for result in results}
    return "passed" in kinds and "failed" not in kinds


def _first_device() -> str:
    gpuarray = importlib.import_module("pygpu.gpuarray")
    try:
        return "cuda0" if gpuarray.count_devices("cuda", 0) else "opencl0:0"
    except gpuarray.GpuArrayException:
        return "opencl0:0"


class _Worker:
    """The parent's handle on a worker process. It sends a case's number, and reads back a line of JSON."""

    def __init__(self, settings: Sequence[str], worker_number: int) -> None:
        # PoCL sometimes fails to build a kernel that two processes write to its cache at the same time, so
        # each worker gets its own cache.
        default_cache = os.path.join(
            os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "pocl"
        )
        cache = os.path.join(
            os.environ.get("POCL_CACHE_DIR") or default_cache, f"pygpu-worker-{worker_number}"
        )
        self._stderr = tempfile.TemporaryFile()  # noqa: SIM115
        command = [sys.executable, os.path.abspath(__file__), "--serve", *settings]
        self._child = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._stderr,
            env={**os.environ, "POCL_CACHE_DIR": cache},
        )
        self.alive = True
        self.names = self._read_answer()
        if self.names is None:
            raise RuntimeError(
                f"the tests could not start on {settings[0]}: {self._stop_and_describe_exit()}"
            )

    def run(self, number: int) -> Result:
        assert self._child.stdin
        started = time.monotonic()
        self._child.stdin.write(b"%d\n" % number)
        self._child.stdin.flush()
        result, detail = self._read_answer() or ("failed", self._stop_and_describe_exit())
        return {"result": result, "detail": detail, "seconds": time.monotonic() - started}

    def stop(self) -> None:
        self.alive = False
        self._child.kill()
        self._child.communicate()

    def _read_answer(self) -> Any:
        assert self._child.stdout
        self._answered_in_time = select.select([self._child.stdout], [], [], SECONDS_EACH)[0]
        line = self._child.stdout.readline() if self._answered_in_time else b""
        return json.loads(line) if line.endswith(b"\n") else None

    def _stop_and_describe_exit(self) -> str:
        self.stop()
        self._stderr.seek(0)
        ending = (
            f"ended with status {self._child.returncode}" if self._answered_in_time else "ran out of time"
        )
        return f"the worker {ending}\n" + self._stderr.read()[-2000:].decode(errors="replace")


def _serve(device: str, sample: str, *also: str) -> None:
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    os.environ["GPUARRAY_TEST_DEVICE"] = device
    sys.path[:] = [*sys.path[1:], *also]
    _provide_nose()
    importlib.import_module("pygpu.tests.support")
    cases = list(_collect(int(sample)))
    print(json.dumps([case[:2] for case in cases]), file=answers, flush=True)
    for line in sys.stdin:
        _, name, call = cases[int(line)]
        importlib.import_module("numpy.random").seed(sum(name.encode()))
        print(json.dumps(_run_case(call)), file=answers, flush=True)


def _provide_nose() -> None:
    """Register a fake `nose` module with the two names that the tests import from it."""
    module = types.ModuleType("nose")
    vars(module).update(SkipTest=unittest.SkipTest, assert_raises=unittest.TestCase().assertRaises)
    sys.modules.update(dict.fromkeys(("nose", "nose.tools", "nose.plugins", "nose.plugins.skip"), module))


def _collect(sample: int) -> Iterator[Case]:
    for module in pkgutil.iter_modules(importlib.import_module("pygpu.tests").__path__):
        if module.name.startswith("test_"):
            try:
                yield from _cases_of(module.name, sample)
            except Exception as error:
                yield module.name, "collection", functools.partial(_raise, error)


def _cases_of(group: str, sample: int) -> Iterator[Case]:
    module = importlib.import_module("pygpu.tests." + group)
    for name, value in list(vars(module).items()):
        if inspect.isclass(value) and issubclass(value, unittest.TestCase):
            for method in unittest.defaultTestLoader.loadTestsFromTestCase(value):
                assert isinstance(method, unittest.TestCase)
                yield (
                    group,
                    f"{name}.{method.id().rpartition('.')[2]}",
                    functools.partial(_run_method, method),
                )
        elif name.startswith("test") and inspect.isgeneratorfunction(value):
            yielded = list(enumerate(value()))
            for number, call in yielded[:: max(1, math.ceil(len(yielded) / sample)) if sample else 1]:
                yield group, f"{name}[{number}]", functools.partial(*call)
        elif name.startswith("test") and inspect.isfunction(value):
            yield group, name, value


def _run_method(case: unittest.TestCase) -> None:
    """Run a unittest case, and raise if it fails or skips. A TestSuite is used so that setUpClass runs."""
    result = unittest.TestSuite([case]).run(unittest.TestResult())
    for _, details in result.errors + result.failures:
        raise AssertionError(f"{details.strip().splitlines()[-1]}\n{details}")
    for _, reason in result.skipped:
        raise unittest.SkipTest(reason)


def _raise(error: Exception) -> None:
    raise error


def _run_case(call: Callable[[], object]) -> tuple[str, str]:
    try:
        call()
    except unittest.SkipTest as reason:
        return "skipped", str(reason)
    except Exception as error:
        return (
            "failed",
            f"{type(error).__name__}: {str(error).strip()[:2000]}\n{traceback.format_exc()[-2000:]}",
        )
    return "passed", ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device")
    parser.add_argument("--workers", type=int)
    parser.add_argument("--sample", type=int, default=0)
    parser.add_argument("--verbose", action="store_true")
    parser.add_argument("--also", action="append", default=[])
    parser.add_argument("--results", help="a file for the results, as JSON")
    options = vars(parser.parse_args())
    destination = options.pop("results") or os.devnull
    results = run(**options)
    with open(destination, "w") as file:
        json.dump(results, file)
    sys.exit(not passed(results))


if __name__ == "__main__":
    _serve(*sys.argv[2:]) if sys.argv[1:2] == ["--serve"] else main()
