"""Finds where NVRTC would take a kernel, but perhaps not as nvcc does. gpubuild adds this module to PyCUDA.

nvcc preprocesses with the host's compiler and C library, so `#ifdef __GNUC__` or `#ifndef PATH_MAX` goes one
way there and the other way in NVRTC, with no error.
"""

from __future__ import annotations

import re
from typing import Container, Iterable, Sequence

from pycuda._kernel_headers import Text

_TESTS = ("if", "ifdef", "ifndef", "elif", "elifdef", "elifndef")
_WORD = re.compile(r"\b[A-Za-z_]\w*")

# The families of macros that the host's compiler and headers define. A name too many only costs time.
_OF_THE_HOST = re.compile(
    r"""_\w+ | linux | unix | (cuda|CUDART|CUDA_IPC|CUDA_DOUBLE|CU_UUID)\w*
    | (ADJ|CLOCK|EXIT|FD|FLT|DBL|LDBL|FP|L|M|MATH|MOD|NL|P|PTHREAD|RENAME|SEEK|STA|TIME|TIMER)_\w+
    | (AIO|BC|BOOL|S?U?CHAR|CHARCLASS|COLL|DELAYTIMER|EXPR|FILENAME|FOPEN|HOST_NAME|IOV|LINE|LOGIN|MB|MQ|NAME
       |NGROUPS|PATH|PTRDIFF|RE_DUP|RTSIG|SEM|S?SIZE|SIG_ATOMIC|TMP|TTY|U?INT\w*|U?L?LONG|U?SHRT|WCHAR|WINT
       |WORD|XATTR)(_\w+)?_(MAX|MIN|WIDTH|BIT|C)
    | (BIG|LITTLE|PDP)_ENDIAN | BYTE_ORDER | BUFSIZ | CLOCKS_PER_SEC | DECIMAL_DIG | HUGE_VAL\w* | SNAN\w*
    | MAX_CANON | MAX_INPUT | NFDBITS | NZERO | PIPE_BUF | (PRI|SCN)[diouxX]\w+
    | W(CONTINUED|EXITED|EXITSTATUS|IF[A-Z]+|NOHANG|NOWAIT|STOPPED|STOPSIG|TERMSIG|UNTRACED)
    | [bl]e\d+toh | hto[bl]e\d+ | (is|to)(\w+_l|ascii) | issubnormal | alloca | assert_perror
    | math_errhandling | std(in|out|err) | strn?dupa | va_(start|end|arg|copy) | bool""",
    re.VERBOSE,
)
_IN_BOTH = re.compile(
    r"""__cplusplus | __CUDACC__ | __CUDA_ARCH__ | __CUDACC_VER_(MAJOR|MINOR|BUILD)__ | CUDART_VERSION
    | __has_include | __(host|device|global|shared|constant|forceinline)__ | __LINE__""",
    re.VERBOSE,
)
# What nvrtc-overloads.hpp turns the names of functions into.
_RENAMED = re.compile(r"_Z\d[a-z][a-z0-9]+d|_pycuda_(?:is[a-z]+|signbit)")
# nvcc says these too, and they change no code: unused names, unreachable code, pointless comparisons, lost
# signs and digits, a missing return, and a variable that is read before it is set.
_HARMLESS_WARNINGS = {"68", "69", "111", "128", "174", "177", "186", "549", "550", "940"}


def in_texts(texts: Sequence[Text], given: Sequence[Text], headers_found: Container[str]) -> list[str]:
    """`texts` are the caller's, and `given` the headers that stand in for what nvcc includes by itself."""
    defined, supplied = _definitions(texts), _definitions(given)
    tested = _tested(texts, defined)
    found = [
        f"it tests {name}, which the two compilers may define differently"
        for name in sorted(tested)
        if _OF_THE_HOST.fullmatch(name)
        and not (_IN_BOTH.fullmatch(name) or name in supplied or _is_guard(name, defined))
    ]
    undefined = {rest.strip() for text in texts for keyword, rest in text.directives if keyword == "undef"}
    found += [f"{name} is a macro only for NVRTC" for name in renamed(given) if name in tested | undefined]
    absent = [name for text in texts for name in text.asked_about if name not in headers_found]
    return found + [f"it asks about {name}, which the host may have" for name in absent]


def renamed(given: Sequence[Text]) -> dict[str, str]:
    """The functions that nvrtc-overloads.hpp replaces, each with the name that it gets."""
    macros = _definitions(given).items()
    return {name: words[0] for name, words in macros if len(words) == 1 and _RENAMED.fullmatch(words[0])}


def shows_renaming(binary: bytes, names: Iterable[str]) -> bool:
    """Whether a new name got into a symbol or a string, as when a macro pastes `sin` into a kernel's name."""
    for name in filter(binary.__contains__, map(str.encode, names)):
        # The functions themselves, and the libraries' overloads of them, show in debugging information.
        expected = re.compile(
            rb"(_Z\d+)?%b([fd]*|I\w+_pycuda_both\w+)(_param_\d)?|_ZN(6pycuda|4cuda)\w+" % name
        )
        if not all(expected.fullmatch(word) for word in re.findall(rb"\w+", binary) if name in word):
            return True
    return False


def in_warnings(said: str) -> bool:
    """An unknown attribute or pragma, for one, draws no more than a warning."""
    return not _HARMLESS_WARNINGS.issuperset(re.findall(r"\): warning(?: #(\d+))?", said))


def _definitions(texts: Sequence[Text]) -> dict[str, list[str]]:
    """Each macro, with the words of all its definitions."""
    macros: dict[str, list[str]] = {}
    for text in texts:
        for keyword, rest in text.directives:
            words = _WORD.findall(rest) if keyword == "define" else []
            if words:
                macros.setdefault(words[0], []).extend(words[1:])
    return macros


def _tested(texts: Sequence[Text], defined: dict[str, list[str]]) -> set[str]:
    """The words of every condition, and those that they expand to."""
    conditions = [rest for text in texts for keyword, rest in text.directives if keyword in _TESTS]
    waiting, tested = [word for rest in conditions for word in _WORD.findall(rest)], set()
    while waiting:
        word = waiting.pop()
        if word not in tested:
            tested.add(word)
            waiting += defined.get(word, ())
    return tested


def _is_guard(name: str, defined: dict[str, list[str]]) -> bool:
    """Many headers guard themselves with a name that is reserved, such as _KERNEL_H_."""
    return defined.get(name) == [] and re.search(r"_(H|HPP|CUH|CU|INCLUDED|SEEN)_*$", name) is not None
