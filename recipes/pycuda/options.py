"""PyCUDA's options."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from gpubuild.recipe import Options, Request, UsageError, option

from . import siteconf

_KEYS_OF_SWITCHES = {
    "gl": ("CUDA_ENABLE_GL", "--gl or --no-gl"),
    "curand": ("CUDA_ENABLE_CURAND", "--no-curand"),
}


@dataclass(frozen=True)
class PyCudaOptions(Options):
    gl: bool = option(
        True,
        sticky=True,
        help="Enable OpenGL interop. This is the default, unless the last build used --no-gl.",
    )
    curand: bool = option(True, help="Build without cuRAND.")
    set: Mapping[str, Any] = option(
        {}, metavar="KEY=VALUE", help="Set a build setting in PyCUDA's siteconf.py. --dry-run shows the file."
    )
    backend: str = option(
        "cmake",
        choices=("cmake", "setuptools"),
        help="The build system. setuptools runs upstream's own build, which is not parallel.",
    )
    kernels: str = option(
        "auto",
        choices=("auto", "nvrtc", "nvcc"),
        sticky=True,
        shapes_wheel=False,
        earlier="nvcc",
        help="The compiler for kernels. 'auto' uses nvcc for your kernels, "
        "and NVRTC for the kernels that are built into PyCUDA.",
    )

    @classmethod
    def normalise(cls, given: dict[str, Any], request: Request) -> dict[str, Any]:
        values = given["set"] = siteconf.parse_values(given.get("set", {}))
        for name, (key, flag) in _KEYS_OF_SWITCHES.items():
            if key in values and given.setdefault(name, values[key]) != values.pop(key):
                raise UsageError("bad-setting", f"--set contradicts {flag}", remedy="leave out that --set")
        return given

    @property
    def features(self) -> list[str]:
        """The enabled features, by the names that the probes use."""
        return [name for name in _KEYS_OF_SWITCHES if getattr(self, name)]

    def describe(self) -> str:
        return ("with GL" if self.gl else "without GL") + ("" if self.curand else ", without cuRAND")

    def build_remedy(self) -> str:
        if self.set:
            return "check the values given with --set, or build without them"
        if self.backend == "cmake":
            return "read the log\nor on Linux, use --backend setuptools to try upstream's own build"
        return "read the log"

    def local_version(self) -> tuple[str, ...]:
        return ("gl" if self.gl else "nogl", *([] if self.curand else ["nocurand"]))
