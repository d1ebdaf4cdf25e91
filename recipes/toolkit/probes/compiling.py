"""Usage: compiling.py CUDA_HOME links | CUDA_HOME compile LIBRARY... | CUDA_HOME run

Checks the toolkit's links; or compiles a program against the libraries; or runs a kernel on the GPU.
"""

from __future__ import annotations

import glob
import os
import subprocess
import sys

from gpubuild.probes.protocol import run_checks

HOME, MODE, LIBRARIES = sys.argv[1], sys.argv[2], sys.argv[3:]
HEADERS = {"cublas": "cublas_v2.h", "cusolver": "cusolverDn.h"}
PROGRAM = """
#include <cuda.h>
__global__ void square(int *value) { *value *= *value; }
int main() {
  int *value, version;
  if (cuDriverGetVersion(&version) || cudaMallocManaged(&value, sizeof *value)) return 2;
  *value = 7;
  square<<<1, 1>>>(value);
  return cudaDeviceSynchronize() || *value != 49;
}
"""


def links() -> None:
    broken = [
        path for path in glob.glob(os.path.join(glob.escape(HOME), "*", "*")) if not os.path.exists(path)
    ]
    if broken:
        raise FileNotFoundError(f"{broken[0]} points to {os.readlink(broken[0])}, which does not exist")


def program() -> None:
    with open("program.cu", "w") as file:
        file.writelines(f"#include <{HEADERS.get(name, name + '.h')}>\n" for name in LIBRARIES)
        file.write(PROGRAM)
    command = [os.path.join(HOME, "bin/nvcc"), "program.cu", "-o", "program", "-lcuda"]
    _run([*command, *(f"-l{name}" for name in LIBRARIES), *(["-arch=native"] if MODE == "run" else [])])


def kernel() -> str:
    program()
    _run(["./program"])
    return "a kernel that nvcc compiled gives the correct value"


def _run(command: list[str]) -> None:
    libraries = os.path.join(HOME, "lib64")
    variables = {
        "PATH": os.pathsep.join([os.path.join(HOME, "bin"), os.environ.get("PATH", "")]),
        "LIBRARY_PATH": os.pathsep.join([libraries, os.path.join(libraries, "stubs")]),
        "LD_RUN_PATH": libraries,
        "NVCC_APPEND_FLAGS": "-Xlinker=--allow-shlib-undefined",
    }
    result = subprocess.run(
        command, env={**os.environ, **variables}, capture_output=True, text=True, errors="replace"
    )
    if result.returncode:
        raise RuntimeError(
            f"{command[0]} exited with {result.returncode}: {(result.stdout + result.stderr)[-1500:]}"
        )


if __name__ == "__main__":
    run_checks(*([kernel] if MODE == "run" else [links, program] if MODE == "compile" else [links]))
