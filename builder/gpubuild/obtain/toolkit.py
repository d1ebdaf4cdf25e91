"""Downloads a CUDA toolkit, or the toolkit parts that an installed toolkit lacks, without root.

A toolkit part is one component, such as nvcc or cuBLAS. A download order (`Order`) says which CUDA version
and which toolkit parts to download.

The toolkit parts come from NVIDIA's wheels. The exception is a complete CUDA 12 toolkit, which comes from
conda-forge because the wheels of CUDA 12 have no nvcc.
"""

from __future__ import annotations

import hashlib
import os
from pathlib import Path

from gpubuild.core import fs
from gpubuild.core.codes import Code
from gpubuild.core.errors import UnsupportedError
from gpubuild.core.parts import CUDNN_WHEELS, ToolkitNeeds
from gpubuild.inspect.distributions import applies, parse_requirements
from gpubuild.inspect.machine import Survey
from gpubuild.inspect.toolkits import BASE_FILE, OBTAINED, CudaToolkit, describe_toolkit
from gpubuild.obtain.fetcher import Fetcher
from gpubuild.plan.toolkit import Order
from gpubuild.platforms import host
from gpubuild.platforms.system import System
from gpubuild.runtime.cache import Cache
from gpubuild.runtime.monitor import Step
from gpubuild.runtime.wheels import flat_scheme, metadata_values, unpack_wheel

_FIRST_MAJOR_IN_ONE_FOLDER = 13


def download_toolkit(order: Order, survey: Survey, fetcher: Fetcher, step: Step) -> CudaToolkit:
    """Return the toolkit that the download order describes, downloading it into the cache if necessary."""
    system = survey.machine.system
    folder = _cached_or_filled(order, system, fetcher, step)
    toolkit = describe_toolkit(folder, OBTAINED, survey.needs, system)
    if toolkit.faults:
        raise UnsupportedError(
            Code.CUDA_HEADERS_MISSING,
            f"the downloaded CUDA {order.version} toolkit {' and '.join(toolkit.faults)}",
            f"it is in {folder}",
            "choose another version with --cuda\n"
            "or set GPUBUILD_CACHE_DIR to a folder where programs may run",
        )
    step.summary = f"CUDA {order.version} is ready"
    return toolkit


def is_cached(order: Order, system: System, cache: Cache) -> bool:
    return cache.has("toolkits", _name(order, system))


def download_size(order: Order, system: System, fetcher: Fetcher, step: Step) -> int:
    """Return the number of bytes that `download_toolkit` would download."""
    return 0 if is_cached(order, system, fetcher.cache) else files_size(order, fetcher, step)


def _name(order: Order, system: System) -> str:
    needs = _parts(order)
    identity: tuple[object, ...] = (needs.wheel_extras, needs.conda_packages)
    if system.is_windows:
        identity += ("windows",)
    elif order.in_wheels:
        identity += ("wheels",)
    if order.base:
        identity += (str(order.base.root), sorted(_links_to(order.base).items()))
    digest = hashlib.sha256(repr(identity).encode()).hexdigest()[:8]
    return f"cuda-{order.version}-{system.machine}-{digest}"


def _cached_or_filled(order: Order, system: System, fetcher: Fetcher, step: Step) -> Path:
    def fill(folder: Path) -> None:
        if size := files_size(order, fetcher, step):
            step.announce(
                f"downloading {size / 1e6:.0f} MB of CUDA {order.version}: {', '.join(_parts(order).parts)}"
            )
        files = download_files(order, fetcher, step)
        if _is_from_conda(order):
            fetcher.conda_forge.extract(files, folder, step)
        else:
            _unpack_wheels(files, folder, fetcher, step)
        if order.base:
            _link_installed_parts(order.base, folder)

    with fetcher.cache.entry("toolkits", _name(order, system), fill, step) as folder:
        return folder


def _parts(order: Order) -> ToolkitNeeds:
    return order.needs.only(order.base.missing) if order.base else order.needs


def _is_from_conda(order: Order) -> bool:
    is_complete = not (order.base or order.in_wheels or order.needs.wheels_only)
    return order.version.major == 12 and is_complete and (order.needs.nvcc or not order.needs.headers)


def _specs(order: Order) -> list[str]:
    return [f"cuda-version={order.version}", *order.needs.conda_packages]


def _is_cuda_package(name: str) -> bool:
    """Return whether a conda package is a component of CUDA.

    The other packages that the solver picks are conda's C++ runtime. They are not needed, because the
    system's C++ runtime is used.
    """
    return name.startswith(("cuda-", "libcu", "libnv"))


def wheel_pins(order: Order, fetcher: Fetcher, step: Step) -> list[str]:
    """Return a requirement, with a version, for each NVIDIA wheel that the download order needs.

    The versions are read from the metadata of NVIDIA's cuda-toolkit wheel, because resolving nvcc's wheel by
    itself would pick newer toolkit parts that nvcc cannot work with.
    """
    extras = set(_parts(order).wheel_extras)
    if "crt" in extras and order.version.major < _FIRST_MAJOR_IN_ONE_FOLDER:
        # Before CUDA 13, the crt headers ship in the nvcc wheel, which has no nvcc binary.
        extras.add("nvcc")
    pins = {CUDNN_WHEELS[order.version.major]} if "cudnn" in extras else set()
    # cuDNN alone does not need the cuda-toolkit wheel, which does not exist before CUDA 11.8.
    if extras - {"cudnn"}:
        wheel = fetcher.downloader.package(f"cuda-toolkit=={order.version}.*", step)
        for requirement in parse_requirements(metadata_values(wheel, "Requires-Dist")):
            if any(applies(requirement, fetcher.target, extra) for extra in extras):
                pins.add(f"{requirement.name}{requirement.specifier}")
    return sorted(pins)


def files_size(order: Order, fetcher: Fetcher, step: Step) -> int:
    if _is_from_conda(order):
        return fetcher.conda_forge.size(_specs(order), _is_cuda_package, step)
    return sum(map(fetcher.downloader.size, wheel_pins(order, fetcher, step)))


def download_files(order: Order, fetcher: Fetcher, step: Step) -> list[Path]:
    if _is_from_conda(order):
        return fetcher.conda_forge.download(_specs(order), _is_cuda_package, step)
    return [fetcher.downloader.package(pin, step) for pin in wheel_pins(order, fetcher, step)]


def _unpack_wheels(wheels: list[Path], folder: Path, fetcher: Fetcher, step: Step) -> None:
    unpacked = folder / "wheels"
    for done, wheel in enumerate(wheels):
        step.progress(f"unpacking {wheel.name}", done, len(wheels))
        unpack_wheel(wheel, flat_scheme(unpacked), fetcher.target.python)
    # Before CUDA 13, each wheel has a folder of its own.
    for top in filter(fs.is_folder, fs.children(unpacked / "site/nvidia")):
        for name, file in list(fs.walk(top)):
            # The `.alt` libraries are a second build of NVRTC, which none of the packages loads.
            if not fs.is_folder(file) and file.suffix != ".py" and ".alt." not in file.name:
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                fs.replace(file, folder / name)
    fs.remove(unpacked / "site/nvidia")
    # The dist-info folders are kept, because they contain the licences.
    host.rename(unpacked / "site", folder / "licences")
    fs.remove(unpacked)


def _links_to(base: CudaToolkit) -> dict[str, str]:
    """Return the symbolic links that add the files of the installed toolkit `base` to a downloaded toolkit.

    Each key is a link's path inside the downloaded toolkit, and each value is the path that the link points
    to. nvcc looks for its files relative to the link through which it was started. So the installed nvcc also
    finds the downloaded toolkit parts.
    """
    libraries = [*(library.parent for library in base.libraries), *filter(None, [base.library_folder])]
    folders = [("bin", base.root / "bin"), ("include", base.include), *(("lib", path) for path in libraries)]
    links = {
        f"{top}/{path.name}": str(path) for top, folder in folders if folder for path in fs.children(folder)
    }
    return links | ({"nvvm": str(base.root / "nvvm")} if (base.root / "nvvm").exists() else {})


def _link_installed_parts(base: CudaToolkit, folder: Path) -> None:
    for name, link_target in _links_to(base).items():
        if not fs.exists(folder / name):
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).symlink_to(link_target)
    (folder / BASE_FILE).write_bytes(os.fsencode(base.root))
