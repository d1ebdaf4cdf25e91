"""Reads the libraries, search paths and symbols that a shared library needs, from ELF or PE files."""

from __future__ import annotations

import functools
import itertools
from dataclasses import dataclass
from pathlib import Path

from gpubuild.core import cuda


@dataclass(frozen=True)
class Linkage:
    soname: str | None
    needed: tuple[str, ...]
    # The loader searches `rpath` before LD_LIBRARY_PATH, and `runpath` after it.
    rpath: tuple[str, ...]
    runpath: tuple[str, ...]
    undefined: frozenset[str]

    @property
    def driver_symbols(self) -> list[str]:
        """The functions of NVIDIA's driver that the library calls."""
        return cuda.driver_symbols(self.undefined)

    @property
    def search_path(self) -> tuple[str, ...]:
        return self.rpath + self.runpath


def try_read_linkage(library: Path | None) -> Linkage | None:
    """Return the library's linkage, or None if the file is missing or cannot be parsed.

    Use this function instead of `read_linkage` for files that gpubuild did not build, which may be damaged or
    built for another operating system.
    """
    from elftools.common.exceptions import ELFError

    try:
        return read_linkage(library) if library else None
    except (OSError, ELFError, AssertionError, ValueError, OverflowError):
        return None


def read_linkage(library: Path) -> Linkage:
    status = library.stat()
    return _read_once(library, (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns))


@functools.lru_cache
def _read_once(library: Path, _identity: tuple[int, ...]) -> Linkage:
    return _read_pe(library) if library.suffix.lower() in (".pyd", ".dll") else _read_elf(library)


def _read_pe(library: Path) -> Linkage:
    """Read a DLL's linkage. The needed DLLs are named in lower case, because Windows ignores case."""
    import pefile

    try:
        # Pass the bytes. Given a file name, pefile would memory-map the file, which blocks renaming it.
        image = pefile.PE(data=library.read_bytes(), fast_load=True)
        image.parse_data_directories([pefile.DIRECTORY_ENTRY["IMAGE_DIRECTORY_ENTRY_IMPORT"]])
    except pefile.PEFormatError as error:
        raise ValueError(f"{library} is not a DLL: {error}") from None
    entries = getattr(image, "DIRECTORY_ENTRY_IMPORT", [])
    needed = dict.fromkeys(entry.dll.decode().lower() for entry in entries)
    functions = frozenset(
        symbol.name.decode() for entry in entries for symbol in entry.imports if symbol.name
    )
    return Linkage(library.name, tuple(needed), (), (), functions)


def _read_elf(library: Path) -> Linkage:
    from elftools.elf.dynamic import DynamicSection
    from elftools.elf.elffile import ELFFile
    from elftools.elf.hash import GNUHashSection
    from elftools.elf.sections import SymbolTableSection

    with library.open("rb") as file:
        elf = ELFFile(file)
        dynamic, table = elf.get_section_by_name(".dynamic"), elf.get_section_by_name(".dynsym")
        tags = list(map(vars, dynamic.iter_tags())) if isinstance(dynamic, DynamicSection) else []
        symbols = []
        if isinstance(table, SymbolTableSection):
            # Read only the symbols that are not in the hash table. They come first, are few, and include all
            # the undefined symbols.
            hashes = elf.get_section_by_name(".gnu.hash")
            unhashed = hashes.params["symoffset"] if isinstance(hashes, GNUHashSection) else 0
            symbols = list(itertools.islice(table.iter_symbols(), unhashed if unhashed > 1 else None))

    def values(key: str) -> tuple[str, ...]:
        return tuple(part for tag in tags if key in tag for part in tag[key].split(":"))

    undefined = frozenset(
        symbol.name for symbol in symbols if symbol.name and symbol["st_shndx"] == "SHN_UNDEF"
    )
    soname = next(iter(values("soname")), None)
    return Linkage(soname, values("needed"), values("rpath"), values("runpath"), undefined)
