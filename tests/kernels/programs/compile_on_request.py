"""Runs where PyCUDA is installed. For each line of JSON, compiles a kernel and answers with what happened."""

import contextlib
import io
import json
import logging
import os
import sys
import warnings
from unittest import mock

from pycuda import compiler, driver

processes, steps = [], []


class Steps(logging.Handler):
    def emit(self, record):
        steps.append(record.getMessage())


def count_processes(event, arguments):
    if event in ("subprocess.Popen", "os.fork", "os.posix_spawn", "os.system"):
        processes.append(str(arguments))


def answer(source, env, **arguments):
    del processes[:], steps[:]
    binary, error = b"", None
    with (
        mock.patch.dict(os.environ, env),
        warnings.catch_warnings(record=True) as warned,
        contextlib.redirect_stdout(io.StringIO()) as printed,
    ):
        warnings.simplefilter("always")
        try:
            binary = compiler.compile(source, **arguments)
        except (driver.CompileError, ValueError) as caught:
            error = {"type": type(caught).__name__, "text": str(caught), **vars(caught)}
    return {
        "binary": binary.hex(),
        "error": error,
        "steps": steps,
        "processes": processes,
        "warnings": [str(each.message) for each in warned],
        "printed": printed.getvalue(),
    }


logging.getLogger("pycuda.kernels").addHandler(Steps())
logging.getLogger("pycuda.kernels").setLevel(logging.DEBUG)
sys.addaudithook(count_processes)
for line in sys.stdin:
    print(json.dumps(answer(**json.loads(line)), default=str), flush=True)
