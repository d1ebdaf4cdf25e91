"""Finds the CUDA toolkits on this machine, and their contents. plan/toolkit.py chooses among them."""

from __future__ import annotations

import glob
import os
import re
import shutil
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from gpubuild.core import fs
from gpubuild.core.cuda import DOWNLOADABLE, CudaVersion, oldest_architecture
from gpubuild.core.fs import read_text
from gpubuild.core.parts import PARTS, ToolkitNeeds
from gpubuild.inspect.distributions import distributions_in
from gpubuild.inspect.target import Target
from gpubuild.platforms import host
from gpubuild.platforms.system import System, library_of, versioned_libraries
from gpubuild.runtime import manifest, process

OBTAINED = "installed by gpubuild"
# A completed toolkit is an installed toolkit plus downloaded parts. This file in it holds the root of the
# installed toolkit.
BASE_FILE = "completes.txt"
LINKS_FOLDER = "gpubuild_toolkit"
_USUAL_FOLDERS = ("/usr/local/cuda", "/usr/local/cuda-*", "/opt/cuda", "/opt/cuda-*", "/usr/lib/cuda", "/usr")
# These releases' packages put cuBLAS with the system's libraries.
_CUBLAS_OUTSIDE_TOOLKIT = (CudaVersion(10, 1), CudaVersion(10, 2))
# The oldest NVRTC that has been tested with kernels that include CUDA's own headers.
_OLDEST_NVRTC_WITH_HEADERS = CudaVersion(11, 8)
# Where DLLs are: in CUDA 13's installer, in CUDA 13's wheels, and in earlier releases.
_DLL_FOLDERS = ("bin/x64", "bin/x86_64", "bin")
_SYSTEM_LIBRARIES = Path("/usr")
# The runtime library of every CUDA 11 has this version in its name, so it is used only as a last resort.
_CUDART_OF_ANY_11 = "11.0"
_LACKS = "lacks "
_WHEELS_THAT_MUST_MATCH = ("nvidia-cuda-nvcc", "nvidia-nvvm", "nvidia-cuda-crt")


@dataclass(frozen=True)
class CudaToolkit:
    root: Path
    found_by: str
    version: CudaVersion | None
    nvcc: Path | None = None
    include: Path | None = None
    # The needed libraries that were found, each under the file name that the loader asks for.
    libraries: tuple[Path, ...] = ()
    library_folder: Path | None = None
    # Missing files and mismatched versions, each as a phrase that follows "the toolkit".
    faults: tuple[str, ...] = ()
    # The names of the missing parts, including parts for which an alternative is present.
    missing: tuple[str, ...] = ()
    # Whether downloaded parts can be added to this toolkit to supply the missing parts.
    can_be_completed: bool = False
    # The major and minor version of its cuDNN, if cuDNN is needed and its headers give them.
    cudnn_version: tuple[int, int] | None = None
    # The current location of the files, if the toolkit is about to be moved to `root`.
    moved_from: Path | None = field(default=None, compare=False)

    def __str__(self) -> str:
        return f"CUDA {self.version} in {self.root}" if self.version else str(self.root)

    @property
    def oldest_architecture(self) -> int:
        """The oldest GPU architecture that the toolkit compiles for, such as 75 for sm_75."""
        assert self.version
        return oldest_architecture(self.version)

    def library(self, name: str) -> Path | None:
        """Return the path of a library, given the name that a linker takes, such as "curand"."""
        return next((path for path in self.libraries if library_of(path) == name), None)

    def files_in(self, folder: Path) -> list[Path]:
        """Return the paths of the files and folders in `folder`.

        A downloaded toolkit is described before it is moved from the cache (`moved_from`) to its final
        location (`root`). Such a toolkit's files are listed in the cache, but the returned paths are their
        final paths.
        """
        is_moving = self.moved_from and folder.is_relative_to(self.root)
        actual = self.moved_from / folder.relative_to(self.root) if self.moved_from and is_moving else folder
        return [folder / path.name for path in fs.children(actual)]

    def for_fewer_parts(self, needs: ToolkitNeeds) -> CudaToolkit:
        """Return a copy of this description that considers only the toolkit parts in `needs`.

        Use it when a package needs fewer toolkit parts than the toolkit was checked for.
        """
        missing = tuple(name for name in self.missing if name in needs.parts)
        faults = self.faults
        if missing != self.missing and not _required(missing, needs):
            faults = tuple(problem for problem in faults if not problem.startswith(_LACKS))
        cudnn_version = self.cudnn_version if "cudnn" in needs.parts else None
        libraries = tuple(path for path in self.libraries if library_of(path) in needs.libraries)
        return replace(self, missing=missing, faults=faults, libraries=libraries, cudnn_version=cudnn_version)

    def moved_to(self, root: Path) -> CudaToolkit:
        def moved(path: Path) -> Path:
            return root / path.relative_to(self.root)

        return replace(
            self,
            root=root,
            moved_from=self.moved_from or self.root,
            nvcc=self.nvcc and moved(self.nvcc),
            include=self.include and moved(self.include),
            libraries=tuple(map(moved, self.libraries)),
            library_folder=self.library_folder and moved(self.library_folder),
        )


NO_TOOLKIT = CudaToolkit(Path(), "none", None)


def obtained_folder(target: Target, version: CudaVersion | str, needs: ToolkitNeeds) -> Path:
    """Return the folder in the environment where a downloaded toolkit with these needs is installed.

    A toolkit that can compile kernels goes in cuda-X.Y, or in cuda-X.Y-dev if it has any "-dev" part. Any
    other toolkit has the names of its parts in the folder name, as in cuda-X.Y-cublas-cufft, so that one
    package's download does not replace the toolkit parts that another package uses.
    """
    if any(name.endswith("-dev") for name in needs.parts):
        return target.own_folder / f"cuda-{version}-dev"
    is_whole = needs.nvcc or (needs.headers and "nvrtc" in needs.parts)
    return target.own_folder / "-".join(["cuda", str(version), *(() if is_whole else needs.parts)])


def find_toolkits(
    target: Target, needs: ToolkitNeeds, given: Path | None = None, earlier: Path | None = None
) -> tuple[CudaToolkit, ...]:
    """Return the CUDA toolkits on this machine, in order of preference.

    `given` is the value of --cuda-root, and `earlier` is the root of the toolkit that the last build used.

    If `given` is set, no search is made, and the result is normally only that toolkit. There is one
    exception. If the last build added downloaded toolkit parts to `given`, and the combined toolkit has
    everything that is needed now, then the combined toolkit comes first.
    """
    if given:
        is_completed = earlier and read_text(earlier / BASE_FILE) == os.path.realpath(given)
        completed = [describe_toolkit(earlier, OBTAINED, needs)] if earlier and is_completed else []
        return (
            *(toolkit for toolkit in completed if not toolkit.missing),
            describe_toolkit(given, "--cuda-root", needs),
        )
    toolkits: dict[str, CudaToolkit] = {}
    for root, found_by in _candidate_roots(target, needs, earlier):
        # The CUDA_HOME of `gpubuild run` only has links to other toolkits, and is replaced as they change.
        if os.path.realpath(root) not in toolkits and root.name != LINKS_FOLDER:
            toolkit = describe_toolkit(root, found_by, needs)
            if toolkit.version or toolkit.nvcc or found_by.startswith("CUDA_"):
                toolkits[os.path.realpath(root)] = toolkit
    return tuple(toolkits.values())


def describe_toolkit(
    root: Path, found_by: str, needs: ToolkitNeeds, system: System | None = None
) -> CudaToolkit:
    """Return a description of the toolkit in `root`, including which toolkit parts in `needs` it lacks.

    `system` is the system that the toolkit is for, and defaults to the system that gpubuild runs on.
    """
    system = system or host.system()
    # Resolve links, so that repointing /usr/local/cuda does not change an installed package's toolkit.
    root = Path(os.path.realpath(root))
    if root.parent.name == "targets":
        root = root.parent.parent
    machine = host.system().machine
    bases = [root / "targets" / f"{name}-linux" for name in (machine, "sbsa")] + [root]
    include = next((base / "include" for base in bases if os.path.isfile(base / "include/cuda.h")), None)
    names = _DLL_FOLDERS if system.is_windows else (f"lib/{machine}-linux-gnu", "lib64", "lib")
    folders = [base / name for base in bases for name in names]
    if root.name == "nvidia":
        # Before CUDA 13, each of NVIDIA's wheels has a folder of its own.
        folders += [
            path for path in sorted(root.glob(f"*/{names[-1]}")) if not path.parent.name[2:].isdigit()
        ]
    # cuDNN's wheel has its own folder, next to the folder that CUDA 13's wheels share.
    cudnn = [root.with_name("cudnn")] if root.parent.name == "nvidia" else []
    folders += [folder / names[-1] for folder in cudnn]
    includes = [*filter(None, [include]), *(folder / "include" for folder in cudnn)]
    program = f"bin/{system.program('nvcc')}"
    nvcc = root / program if shutil.which(str(root / program)) else None
    # A system folder has thousands of files, so skip a folder at once if it has none of the libraries.
    any_library = f"(lib)?({'|'.join(needs.libraries)})"
    promising = [folder for folder in folders if needs.libraries and fs.children(folder, any_library)]
    libraries = {name: _find_library(name, promising, system) for name in needs.libraries}
    version = _header_version(include)
    if not needs.headers:
        version = _version_of_libraries(root, folders, system, version)
    if needs.headers and "nvrtc" in libraries and version and version < _OLDEST_NVRTC_WITH_HEADERS:
        libraries["nvrtc"] = None
    system_folders = [_SYSTEM_LIBRARIES / name for name in (f"lib/{machine}-linux-gnu", "lib64")]
    if version in _CUBLAS_OUTSIDE_TOOLKIT and libraries.get("cublas", root) is None:
        libraries["cublas"] = _find_library("cublas", system_folders, system, "10")
    if libraries.get("cudnn", root) is None and _may_use_system_cudnn(version, system):
        libraries["cudnn"] = _find_library("cudnn", system_folders, system)
    cudnn_library = libraries.get("cudnn")
    if cudnn_library and cudnn_library.parent in system_folders:
        includes += [_SYSTEM_LIBRARIES / name for name in ("include", f"include/{machine}-linux-gnu")]

    def missing_files(name: str) -> list[str]:
        part = PARTS[name]
        headers = ("cuda.h", *part.headers) if part.headers else ()
        files = [program] if name == "nvcc" and not nvcc else []
        files += [header for header in headers if not any(_has_header(path, header) for path in includes)]
        absent = [lib for lib in part.libraries if libraries[lib] is None]
        return files + [f"{lib}64_*.dll" if system.is_windows else f"lib{lib}" for lib in absent]

    missing = {name: files for name in needs.parts if (files := missing_files(name))}
    lacking = [file for name in _required(missing, needs) for file in missing[name]]
    problems = []
    if include and not version:
        problems.append("has a cuda.h that defines no version")
    if nvcc and version and needs.nvcc:
        problems += _compiler_problems(root, nvcc, version)
    if found_by == OBTAINED and not manifest.is_intact(root):
        problems.append("has files that are missing or changed")
    # A toolkit from Debian, conda or wheels cannot be completed. Its files are mixed with other packages'
    # files, and its nvcc looks for them there.
    stands_alone = include and root != _SYSTEM_LIBRARIES and "nvidia" not in (root.name, root.parent.name)
    # Completing a toolkit needs symbolic links, which rules out Windows.
    can_be_completed = stands_alone and found_by != OBTAINED and not system.is_windows
    can_be_completed = can_be_completed and not (root / "conda-meta").exists()
    archives = [
        root / "lib/x64/cudadevrt.lib",
        root / "lib/cudadevrt.lib",
        *(folder / "libcudadevrt.a" for folder in folders),
    ]
    return CudaToolkit(
        root=root,
        found_by=found_by,
        version=version,
        nvcc=nvcc,
        include=include,
        libraries=tuple(path for path in libraries.values() if path),
        library_folder=next((file.parent for file in archives if os.path.isfile(file)), None),
        faults=(*([_LACKS + ", ".join(dict.fromkeys(lacking))] if lacking else []), *problems),
        missing=tuple(missing),
        can_be_completed=bool(can_be_completed and not problems and "nvcc" not in missing),
        cudnn_version=_cudnn_version(includes) if cudnn_library else None,
    )


def _required(missing: Collection[str], needs: ToolkitNeeds) -> list[str]:
    """Return the toolkit parts that are both missing and required.

    A missing part in `needs.alternatives` is not required if another of the alternatives is present.
    """
    replaceable = needs.alternatives if set(needs.alternatives) - set(missing) else ()
    return [name for name in missing if name not in replaceable]


def _may_use_system_cudnn(version: CudaVersion | None, system: System) -> bool:
    """Return whether to look for cuDNN in /usr, where JetPack and NVIDIA's system packages install it.

    That cuDNN may not match the toolkit, because its files do not say which CUDA version it was built for. It
    is therefore used only on a Jetson, or with a CUDA version that is too old for gpubuild to download.
    """
    return system.is_jetson or (version is not None and version < min(DOWNLOADABLE))


def _cudnn_version(includes: Iterable[Path]) -> tuple[int, int] | None:
    """Return cuDNN's (major, minor) version from its headers, or None if no header gives the version."""
    # Before cuDNN 8, the version is in cudnn.h.
    for include in includes:
        text = read_text(include / "cudnn_version.h") or read_text(include / "cudnn.h")
        numbers = dict(re.findall(r"#\s*define\s+CUDNN_(MAJOR|MINOR)\s+([0-9]+)", text))
        if len(numbers) == 2:
            return int(numbers["MAJOR"]), int(numbers["MINOR"])
    return None


def _candidate_roots(target: Target, needs: ToolkitNeeds, earlier: Path | None) -> Iterator[tuple[Path, str]]:
    system = host.system()
    if system.is_jetson:
        # Only JetPack's own toolkit works with the driver that is built into a Jetson's system.
        yield from ((Path(root), "JetPack") for root in sorted(glob.glob("/usr/local/cuda*")))
        return
    if earlier:
        yield earlier, OBTAINED if earlier.parent == target.own_folder else "used by the last build"
    for variable in ("CUDA_HOME", "CUDA_PATH", "CUDA_ROOT"):
        if os.environ.get(variable):
            yield Path(os.environ[variable].strip('"')), variable
    for obtained in sorted(target.own_folder.glob(obtained_folder(target, "*.?", needs).name), reverse=True):
        yield obtained, OBTAINED
    if target.is_conda:
        yield target.prefix / "Library" if system.is_windows else target.prefix, "the conda environment"
    for site in target.sites:
        yield from ((root, "NVIDIA's wheels") for root in sorted(site.glob("nvidia/cu[0-9][0-9]")))
        if not needs.headers:
            yield site / "nvidia", "NVIDIA's wheels"
    if on_path := shutil.which("nvcc"):
        yield _root_reported_by(Path(on_path)), "nvcc on PATH"
    programs = glob.escape(os.environ.get("PROGRAMFILES", "C:/Program Files"))
    for pattern in (
        [f"{programs}/NVIDIA GPU Computing Toolkit/CUDA/v*"] if system.is_windows else _USUAL_FOLDERS
    ):
        yield from ((Path(root), "a standard location") for root in sorted(glob.glob(pattern), reverse=True))


def _root_reported_by(nvcc: Path) -> Path:
    """Return the root folder of the toolkit that this nvcc belongs to."""
    nvcc = nvcc.resolve()
    root = nvcc.parent.parent
    # The real nvcc has its profile beside it. Anything else is a wrapper script, so ask it where nvcc is.
    if not nvcc.with_name("nvcc.profile").is_file():
        trial = process.run([nvcc, "--dryrun", "-x", "cu", "-E", os.devnull], timeout=20)
        if here := re.search(r"^#\$ _HERE_=(.+)$", trial.output, re.MULTILINE):
            root = Path(here[1]).parent
    # Debian keeps the compiler apart from the headers and libraries, which are under /usr.
    return root.parent.parent if root.name == "nvidia-cuda-toolkit" else root


def _has_header(include: Path, name: str) -> bool:
    return os.path.isfile(include / name) or os.path.isfile(include / "cccl" / name)


def _header_version(include: Path | None) -> CudaVersion | None:
    match = include and re.search(r"#\s*define\s+CUDA_VERSION\s+([0-9]+)", read_text(include / "cuda.h"))
    return CudaVersion.from_number(int(match[1])) if match else None


def _version_of_libraries(
    root: Path, folders: list[Path], system: System, header_version: CudaVersion | None
) -> CudaVersion | None:
    """Return the toolkit's CUDA version, or None if it cannot be determined.

    The version comes from the file name of the nvrtc-builtins or cudart library if possible, and otherwise
    from cuda.h.
    """
    names = ("nvrtc-builtins", "cudart")
    versions = [
        text for name in names for folder in folders for text in versioned_libraries(folder, name, system)
    ]
    if system.is_windows:
        versions = [f"{digits[:-1]}.{digits[-1]}" for digits in versions if len(digits) == 3]
    candidates = [
        *(CudaVersion.parse(version) for version in versions if version != _CUDART_OF_ANY_11),
        header_version,
        # Before CUDA 13, the runtime's wheel has a folder of its own.
        _header_version(root / "cuda_runtime/include"),
        *map(CudaVersion.parse, versions),
    ]
    return next(filter(None, candidates), None)


def _find_library(name: str, folders: list[Path], system: System, major: str = "") -> Path | None:
    for folder in folders:
        found = versioned_libraries(folder, name, system)
        if versions := [version for version in found if version.startswith(major)]:
            return found[min(versions, key=len)]
    return None


def _compiler_problems(root: Path, nvcc: Path, version: CudaVersion) -> list[str]:
    answer = process.run([nvcc, "--version"], timeout=20)
    release = re.search(r"release ([0-9]+\.[0-9]+)", answer.output)
    if not release:
        return [f"has an nvcc that {answer.ending}"]
    versions = {"nvcc": release[1]}
    if root.parent.name == "nvidia":
        wheels = distributions_in(root.parent.parent)
        versions |= {wheel.name: wheel.version for wheel in wheels if wheel.name in _WHEELS_THAT_MUST_MATCH}
    mismatched = [f"{name} {text}" for name, text in versions.items() if CudaVersion.parse(text) != version]
    return [f"has CUDA {version} headers, which do not match {', '.join(mismatched)}"] if mismatched else []
