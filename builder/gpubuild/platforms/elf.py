"""What a shared library asks of the loader."""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Linkage:
    soname: str | None
    needed: tuple[str, ...]
    # The loader looks in the first before LD_LIBRARY_PATH, and in the second after it.
    rpath: tuple[str, ...]
    runpath: tuple[str, ...]
    undefined: frozenset[str]

    @property
    def search_path(self) -> tuple[str, ...]:
        return self.rpath + self.runpath


def linkage_if_elf(library: Path | None) -> Linkage | None:
    """For a file that someone else made: it may be for another system, or damaged."""
    from elftools.common.exceptions import ELFError

    try:
        return read_linkage(library) if library else None
    except (OSError, ELFError, AssertionError, ValueError, OverflowError):
        return None


def read_linkage(library: Path) -> Linkage:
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
            # Undefined symbols are among those that the hash table leaves out, which come first and are few.
            hashes = elf.get_section_by_name(".gnu.hash")
            unhashed = hashes.params["symoffset"] if isinstance(hashes, GNUHashSection) else 0
            symbols = list(itertools.islice(table.iter_symbols(), unhashed if unhashed > 1 else None))

    def values(key: str) -> tuple[str, ...]:
        return tuple(part for tag in tags if key in tag for part in tag[key].split(":"))

    undefined = frozenset(each.name for each in symbols if each.name and each["st_shndx"] == "SHN_UNDEF")
    soname = next(iter(values("soname")), None)
    return Linkage(soname, values("needed"), values("rpath"), values("runpath"), undefined)
