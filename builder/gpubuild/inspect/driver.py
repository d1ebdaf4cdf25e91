"""Describes the NVIDIA driver and its GPUs by calling the driver library, never by running nvidia-smi."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from gpubuild.core import cuda
from gpubuild.core.codes import Code
from gpubuild.core.cuda import CudaVersion
from gpubuild.core.findings import Finding, Severity
from gpubuild.core.results import Gpu
from gpubuild.runtime import probing

_PROBE = probing.PROBES / "driver.py"


@dataclass(frozen=True)
class Driver:
    # The driver library that was loaded, or None if it does not load.
    library: str | None = None
    version: CudaVersion | None = None
    gpus: tuple[Gpu, ...] = ()
    # The return code of cuInit, or None if cuInit was not called or did not return.
    status: int | None = None
    # The symbols in cuda.SYMBOL_SINCE that the library does not define.
    lacks: tuple[str, ...] = ()
    # The error from loading the library, or how the probe crashed.
    trouble: str = ""

    @property
    def ceiling(self) -> CudaVersion | None:
        """The newest CUDA version that the driver is known to support."""
        if self.version or not self.lacks:
            return self.version
        first_lacking = min(cuda.SYMBOL_SINCE[symbol] for symbol in self.lacks)
        return max(version for version in cuda.DOWNLOADABLE if version < first_lacking)

    def __str__(self) -> str:
        if self.library is None:
            return "none"
        version = f"CUDA {self.version}" if self.version else f"{self.library}, which reports no version"
        gpus = [f"{gpu.name} (sm_{gpu.architecture})" for gpu in dict.fromkeys(self.gpus)]
        return f"{version}; {', '.join(gpus) or 'no GPU'}"

    def why_no_gpu(self, severity: Severity) -> Finding | None:
        if self.gpus:
            return None
        if self.library is None or self.status == cuda.STATUS_STUB:
            return Finding(
                Code.DRIVER_LIBRARY_MISSING,
                severity,
                "there is no NVIDIA driver here",
                self.trouble or f"{self.library} is a stub, which can only be used for linking",
                "run `gpubuild test` on a machine with a GPU\n"
                "or, if you use a container, start the container with Docker's `--gpus all` or "
                "Apptainer's `--nv`",
            )
        if self.status in (0, cuda.STATUS_NO_DEVICE):
            return Finding(
                Code.NO_GPU_VISIBLE,
                severity,
                "the driver sees no GPU",
                f"cuInit in {self.library} found no device",
                "run `gpubuild test` where a GPU is attached or allocated, and check CUDA_VISIBLE_DEVICES",
            )
        return Finding(
            Code.DRIVER_INIT_FAILED,
            severity,
            "the NVIDIA driver does not start",
            self.trouble or f"cuInit in {self.library} returned {self.status}",
            "reboot if the driver was just updated\n"
            "or check whether LD_LIBRARY_PATH leads to the wrong libcuda",
        )


def inspect_driver(python: Path, *, start: bool = True) -> Driver:
    """Return a description of the NVIDIA driver and its GPUs.

    With `start=False`, the slow cuInit call is skipped, so `gpus` is empty and `status` is None in the
    result.
    """
    answers = probing.ask(python, _PROBE, "devices" if start else "version", *cuda.SYMBOL_SINCE, timeout=60)
    found = answers.merged
    crash = "" if answers.child.ok else f"the process that loaded the driver {answers.child.ending}"
    return Driver(
        library=found.get("library"),
        version=CudaVersion.from_number(found["version"]) if found.get("version") else None,
        gpus=tuple(Gpu(**device) for device in found.get("devices", ())),
        status=found.get("status"),
        lacks=tuple(found.get("missing", ())),
        trouble=found.get("load_error", crash),
    )


def has_other_opencl(prefix: Path) -> bool:
    """Return whether an OpenCL driver from a vendor other than NVIDIA is registered."""
    folders = [
        Path(os.environ.get("OCL_ICD_VENDORS") or "/etc/OpenCL/vendors"),
        prefix / "etc/OpenCL/vendors",
    ]
    return any("nvidia" not in file.name for folder in folders for file in folder.glob("*.icd"))


def symbols_missing_from_driver(python: Path, symbols: Iterable[str]) -> list[str]:
    return list(probing.ask(python, _PROBE, "symbols", *sorted(symbols)).merged.get("missing", ()))
