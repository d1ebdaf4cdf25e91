"""The NVIDIA driver and its GPUs, asked through the driver library itself and never through nvidia-smi."""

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
    # None if the library does not load.
    library: str | None = None
    version: CudaVersion | None = None
    gpus: tuple[Gpu, ...] = ()
    # What cuInit returned; None if it never did.
    status: int | None = None
    # Those of cuda.SYMBOL_SINCE that the library does not define.
    lacks: tuple[str, ...] = ()
    trouble: str = ""

    @property
    def ceiling(self) -> CudaVersion | None:
        """The newest CUDA that the library is known to serve."""
        if self.version or not self.lacks:
            return self.version
        first_lacking = min(cuda.SYMBOL_SINCE[symbol] for symbol in self.lacks)
        return max(version for version in cuda.OBTAINABLE if version < first_lacking)

    def __str__(self) -> str:
        if self.library is None:
            return "none"
        version = f"CUDA {self.version}" if self.version else f"{self.library}, which tells no version"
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
                self.trouble or f"{self.library} is a stub, which is only good for linking",
                "run `gpubuild test` where there is a GPU; start a container with --gpus all (or --nv)",
            )
        if self.status in (0, cuda.STATUS_NO_DEVICE):
            return Finding(
                Code.NO_GPU_VISIBLE,
                severity,
                "the driver sees no GPU",
                f"cuInit in {self.library} found no device",
                "run `gpubuild test` where a GPU is attached or allocated; check CUDA_VISIBLE_DEVICES",
            )
        return Finding(
            Code.DRIVER_INIT_FAILED,
            severity,
            "the NVIDIA driver does not start",
            self.trouble or f"cuInit in {self.library} returned {self.status}",
            "reboot if the driver was just updated; otherwise look for a stray libcuda on LD_LIBRARY_PATH",
        )


def inspect_driver(python: Path, *, start: bool = True) -> Driver:
    """A driver that is not started tells no GPUs and no status."""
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
    """Whether an OpenCL driver that is not NVIDIA's is registered."""
    folders = [
        Path(os.environ.get("OCL_ICD_VENDORS") or "/etc/OpenCL/vendors"),
        prefix / "etc/OpenCL/vendors",
    ]
    return any("nvidia" not in file.name for folder in folders for file in folder.glob("*.icd"))


def symbols_missing_from_driver(python: Path, symbols: Iterable[str]) -> list[str]:
    return list(probing.ask(python, _PROBE, "symbols", *sorted(symbols)).merged.get("missing", ()))
