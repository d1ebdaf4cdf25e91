"""Times the first use of ten array operations in a new process.

It compares PyCUDA with nvcc, PyCUDA in its default mode, and CuPy. Each runs once with empty caches,
including the driver's cache, and once more with the caches that the first run filled. The clock starts once
the context and the operands exist, and stops when the GPU has finished.
"""

import argparse
import json
import logging
import os
import subprocess
import sys
import tempfile
import time
from statistics import median

WAYS = {"nvcc": "PyCUDA, nvcc", "auto": "PyCUDA, NVRTC", "cupy": "CuPy"}
CACHES = ("empty", "full")
CACHE_VARIABLES = ("PYCUDA_CACHE_DIR", "CUPY_CACHE_DIR", "CUDA_CACHE_PATH")
# The required speed-up over nvcc, for each state of the cache.
TARGETS = {"empty": 5, "full": 50}


def operations(a, b, functions, reductions) -> list:
    arithmetic = [a + b, a * b, a / b, 2 * a + 1]
    elementwise = [functions.sin(a), functions.exp(a), functions.sqrt(a)]
    return [*arithmetic, *elementwise, reductions.sum(a), reductions.max(a), reductions.dot(a, b)]


def time_operations(way: str) -> None:
    """Time the operations and print the result as JSON. This runs in the child process."""
    import numpy

    host = numpy.random.default_rng(0).uniform(1, 2, (2, 10_000)).astype(numpy.float32)
    if way == "cupy":
        import cupy

        operands, modules, wait = map(cupy.asarray, host), (cupy, cupy), cupy.cuda.Device().synchronize
        gpu = cupy.cuda.runtime.getDeviceProperties(0)["name"].decode()
    else:
        # Import `reduction` now, because PyCUDA would otherwise import it while the clock runs.
        from pycuda import autoinit, cumath, gpuarray, reduction  # noqa: F401

        operands, modules, wait = map(gpuarray.to_gpu, host), (cumath, gpuarray), autoinit.context.synchronize
        gpu = autoinit.device.name()
    a, b = operands
    steps, handler = set(), logging.Handler()
    handler.emit = lambda record: steps.add(record.getMessage().partition(":")[0])
    logging.getLogger("pycuda.kernels").addHandler(handler)
    logging.getLogger("pycuda.kernels").setLevel(logging.DEBUG)
    wait()

    started = time.perf_counter()
    results = operations(a, b, *modules)
    wait()
    seconds = time.perf_counter() - started

    for result, expected in zip(results, operations(*host, numpy, numpy), strict=True):
        numpy.testing.assert_allclose(result.get(), expected, rtol=1e-4)
    print(json.dumps({"seconds": seconds, "gpu": gpu, "compiled_by": sorted(steps)}))


def run_child(python: str, way: str, caches: str) -> dict:
    variables = {name: os.path.join(caches, name) for name in CACHE_VARIABLES}
    for folder in variables.values():
        os.makedirs(folder, exist_ok=True)
    env = os.environ | variables | {"GPUBUILD_KERNELS": way}
    started = time.perf_counter()
    result = subprocess.run([python, __file__, "--child", way], env=env, capture_output=True, text=True)
    if result.returncode:
        sys.exit(f"{WAYS[way]} failed:\n{result.stdout}{result.stderr}")
    return json.loads(result.stdout.splitlines()[-1]) | {"process": time.perf_counter() - started}


def compare(python: str, with_cupy: str, rounds: int) -> bool:
    """Print the timings, and return whether the default mode meets its speed targets against nvcc and CuPy.

    nvcc, the default mode and CuPy take turns, so that a busy moment on the machine slows them equally.
    """
    samples = {(way, cache): [] for way in WAYS for cache in CACHES}
    for _ in range(rounds):
        for way in WAYS:
            with tempfile.TemporaryDirectory() as caches:
                for cache in CACHES:
                    samples[way, cache].append(run_child(with_cupy if way == "cupy" else python, way, caches))

    print(f"{samples['auto', 'empty'][0]['gpu']}; medians of {rounds}, in seconds\n")
    print("| | Cache | Ten operations | Min to max | Whole process | Kernels from |\n" + "| --- " * 6 + "|")
    medians = {}
    for (way, cache), runs in samples.items():
        times = [run["seconds"] for run in runs]
        medians[way, cache], process = median(times), median(run["process"] for run in runs)
        sources = ", ".join(sorted({compiler for run in runs for compiler in run["compiled_by"]}))
        figures = f"{median(times):.4f} | {min(times):.4f} to {max(times):.4f} | {process:.2f}"
        print(f"| {WAYS[way]} | {cache} | {figures} | {sources} |")

    met = []
    for cache in CACHES:
        over_nvcc, over_cupy = (medians[way, cache] / medians["auto", cache] for way in ("nvcc", "cupy"))
        met.append(over_nvcc >= TARGETS[cache] and over_cupy > 1)
        print(
            f"\n{cache} cache: {over_nvcc:.1f} times as fast as nvcc (target {TARGETS[cache]}), "
            f"{over_cupy:.1f} times CuPy (target above 1): {'met' if met[-1] else 'MISSED'}"
        )
    return all(met)


def main() -> None:
    if sys.argv[1:2] == ["--child"]:
        time_operations(sys.argv[2])
        return
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", help="a Python that has gpubuild's PyCUDA")
    parser.add_argument("with_cupy", nargs="?", help="a Python that has CuPy (default: the same Python)")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    sys.exit(0 if compare(arguments.python, arguments.with_cupy or arguments.python, arguments.rounds) else 1)


if __name__ == "__main__":
    main()
