"""Fails if NVRTC is left a kernel that tests a macro which only nvcc defines. Prints how many both define."""

import os
import re
import subprocess
from unittest import mock

from pycuda import _toolkit, compiler

HEADERS = "".join(f"#include <{name}.h>\n" for name in ("stdint", "float", "inttypes", "stdarg", "stdbool"))

nvcc, options = _toolkit.nvcc_command("nvcc", ["-E", "-x", "cu", "-Xcompiler", "-dM", "-"])
defined = subprocess.run([nvcc, *options], input=HEADERS, capture_output=True, text=True, check=True).stdout
names = re.findall(r"^#define ([A-Za-z]\w*)", defined, re.MULTILINE)
assert "M_PI" in names and "PATH_MAX" in names

os.environ["GPUBUILD_KERNELS"] = "auto"
with (
    mock.patch("pycuda._kernels_nvcc.compile_watching_headers", return_value=b""),
    mock.patch("pycuda._nvrtc_library.Nvrtc.compile", return_value=(b"taken", "")),
):
    taken = [
        name for name in names if compiler.compile(f"#ifdef {name}\n#endif", arch="sm_80", cache_dir=False)
    ]

os.environ["GPUBUILD_KERNELS"] = "nvrtc"
questions = "".join(f"#ifndef {name}\n#error {name}\n#endif\n" for name in taken)
compiler.compile(questions, arch="sm_80", cache_dir=False)
print(len(taken))
