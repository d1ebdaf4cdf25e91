"""Usage: run_samples.py OPTIONS FILE...

Launches each file's kernel on the GPU, with those options, and prints a digest of all that it wrote.
"""

import hashlib
import json
import sys
from pathlib import Path

import numpy
import pycuda.autoinit  # noqa: F401
from pycuda import driver
from pycuda.compiler import SourceModule

THREADS, RESULTS_EACH = 256, 96

inputs = numpy.random.default_rng(1).normal(0, 3, 2 * THREADS)
inputs[:8] = 0.0, -0.0, 1.0, numpy.inf, -numpy.inf, numpy.nan, 1e-42, 3e38

digests = {}
for file in map(Path, sys.argv[2:]):
    module = SourceModule(
        file.read_text(), options=sys.argv[1].split(), no_extern_c=True, include_dirs=[str(file.parent)]
    )
    results = numpy.zeros(THREADS * RESULTS_EACH, numpy.uint64)
    module.get_function("run")(driver.In(inputs), driver.InOut(results), block=(THREADS, 1, 1))
    assert numpy.count_nonzero(results) >= THREADS, file
    digests[file.name] = hashlib.sha256(results).hexdigest()
print(json.dumps(digests))
