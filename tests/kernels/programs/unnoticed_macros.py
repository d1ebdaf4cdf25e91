"""Prints each macro that nvcc defines, and that a kernel compiled by NVRTC would take for undefined.

It checks the compiler's own macros and all public names, but not the private names of the system's headers.
"""

import os
import re
import subprocess

from pycuda import _toolkit, compiler, driver

HEADERS = "".join(f"#include <{name}.h>\n" for name in ("stdint", "float", "inttypes", "stdarg", "stdbool"))


def macros(command, text=""):
    defined = subprocess.run(command, input=text, capture_output=True, text=True, check=True).stdout
    return set(re.findall(r"^#define (\w+)", defined, re.MULTILINE))


nvcc, options = _toolkit.nvcc_command("nvcc", ["-E", "-x", "cu", "-Xcompiler", "-dM", "-"])
of_compiler = macros([_toolkit.find_host_compiler(), "-E", "-dM", "-xc++", "-"])
names = sorted(name for name in macros([nvcc, *options], HEADERS) if name in of_compiler or name[0] != "_")
assert {"M_PI", "PATH_MAX", "__GNUC__"} <= set(names)

os.environ["GPUBUILD_KERNELS"] = "nvrtc"
# NVRTC stops after 100 errors. A test that is refused divides by zero.
for start in range(0, len(names), 40):
    questions = "".join(
        f"#ifndef {name}\n#error undefined {name}\n#endif\n" for name in names[start : start + 40]
    )
    try:
        compiler.compile(HEADERS + questions, arch="sm_80", cache_dir=False)
    except driver.CompileError as error:
        refused = {int(line) for line in re.findall(r"\((\d+)\): error: division by zero", error.stderr)}
        for line, name in re.findall(r"\((\d+)\): .*directive: undefined (\w+)", error.stderr):
            if int(line) - 1 not in refused:
                print(name)
print("checked", len(names))
