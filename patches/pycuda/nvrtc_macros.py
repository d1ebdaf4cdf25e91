"""Makes #if directives take the same branch in NVRTC as in nvcc. gpubuild adds this module to PyCUDA.

nvcc preprocesses with the host's compiler and C library, which define hundreds of macros. NVRTC has none of
them, and silently treats an unknown name in an #if as zero.

- A macro whose value depends only on the platform, such as __BYTE_ORDER__, is given that value.
- A macro that depends on the host's compiler, such as __GNUC__, has no correct value under NVRTC. Each test
  of such a macro is rewritten to divide by zero. If the preprocessor reaches the test, the kernel is refused.
"""

from __future__ import annotations

import functools
import glob
import os
import platform
import re
import sys
from typing import Container, Mapping, Sequence

from pycuda._nvrtc_source import Directive, Macros, Source, Token, after_parentheses, header_names, word_at

DIVISION_BY_ZERO = "error: division by zero"
_IS_WINDOWS = sys.platform == "win32"
_CONDITIONS = {"if": "", "elif": "", "ifdef": "if", "ifndef": "if !", "elifdef": "elif", "elifndef": "elif !"}
# NVRTC always defines these macros, but nvcc's preprocessor does not.
_ONLY_IN_NVRTC = (
    *("__USE_FAST_MATH__", "__CUDA_FTZ", "__CUDA_PREC_DIV", "__CUDA_PREC_SQRT", "__CUDANVVM__"),
    *("__EDG__", "__EDG_VERSION__", "__has_feature", "__has_extension"),
)
_COMMON_HOST_MACROS = r"""
    (cudaStream(Graph)?(FireAndForget\w*|TailLaunch)) | CUDA_DOUBLE_MATH_FUNCTIONS
    | __cpp_lib_\w+ | __COUNTER__
    | FP_(NAN|INFINITE|ZERO|SUBNORMAL|NORMAL|ILOGB0|ILOGBNAN|INT_\w+|LLOGB\w+|FAST_FMA\w*)
    | (FLT|DBL|LDBL)_(DIG|EPSILON|MANT_DIG|(MAX|MIN)(_10_EXP|_EXP)?|DECIMAL_DIG|HAS_SUBNORM|TRUE_MIN)
    | FLT_(RADIX|ROUNDS|EVAL_METHOD) | DECIMAL_DIG | HUGE_VAL\w+ | MATH_ERR(NO|EXCEPT) | math_errhandling
    | (BOOL|PTRDIFF|SIG_ATOMIC|S?SIZE|WCHAR|WINT|U?INT(\d+|MAX|PTR|_(FAST|LEAST)\d+))_(MAX|MIN|WIDTH|C)
    | (S?U?CHAR|U?SHRT|U?INT|U?L?LONG)_WIDTH | (PRI|SCN)[diouxX](\d+|MAX|PTR|(FAST|LEAST)\d+)
    | (FILENAME|FOPEN|MB_CUR|MB_LEN|TMP)_MAX | BUFSIZ | CLOCKS_PER_SEC | L_tmpnam | TIME_UTC
    | SEEK_(SET|CUR|END|DATA|HOLE) | std(in|out|err) | bool | __bool_true_false_are_defined
"""
_WINDOWS_HOST_MACROS = r"_MSC_\w+ | _MSVC_\w+ | _UCRT | _INC_\w+ | _CPP(RTTI|UNWIND) | _MT | _MAX_PATH"
_LINUX_HOST_MACROS = r"""
    _*(GNUC|GNUG|GNU_LIBRARY|GXX|GLIBC|GLIBCXX\d*)_\w* | __GCC_\w+ | __VERSION__
    | __OPTIMIZE__ | __NO_INLINE__ | __STRICT_ANSI__
    | __(FLT\d*X?|DBL|LDBL|DEC\d*|DECIMAL|ATOMIC|SEG|USE|SIZEOF|STDC|STDCPP|ARM)_[A-Z]\w*
    | __(U?INT\w*|S?CHAR\d*|SHRT|LONG|LONG_LONG|PTRDIFF|SIG_ATOMIC|SIZE|WCHAR|WINT)
      _(MAX__|MIN__|TYPE__|WIDTH__|C)
    | __(MMX\w*|SSE|SSE2|SSE2?_MATH|FXSR|k8|code_model_small|pic|PIC|pie|PIE|BIGGEST_ALIGNMENT)(__)?
    | __(FINITE_MATH_ONLY__|REGISTER_PREFIX__|USER_LABEL_PREFIX__|DEPRECATED|HAVE_SPECULATION_SAFE_VALUE)
    | __cpp_(runtime_arrays|rvalue_reference|template_auto|digit_separators)
    | _(POSIX2?|XOPEN|ISOC\w+|DEFAULT|ATFILE|LARGEFILE(64)?)_[A-Z]\w+
    | _(STDC_PREDEF|ASSERT|CTYPE|ENDIAN|FEATURES|MATH|STDDEF|STDINT|STDIO|STDLIB|STRINGS?|SYS_TYPES|TIME)_H
    | M_(E|LOG2E|LOG10E|LN2|LN10|PI|PI_2|PI_4|1_PI|2_PI|2_SQRTPI|SQRT2|SQRT1_2)(l|f|f\d+x?) | SNAN(F\d*X?|L)?
    | (ADJ|MOD)_(OFFSET\w*|FREQUENCY|MAXERROR|ESTERROR|STATUS|TIMECONST|TAI|SETOFFSET|MICRO|NANO|TICK|CLK[AB])
    | STA_(PLL|PPS\w+|FLL|INS|DEL|UNSYNC|FREQHOLD|CLOCKERR|NANO|MODE|CLK|RONLY) | TIMER_ABSTIME
    | CLOCK_(REALTIME\w*|MONOTONIC\w*|BOOTTIME\w*|\w+_CPUTIME_ID|TAI) | FD_(CLR|ISSET|SET|SETSIZE|ZERO)
    | NL_(ARG|LANG|MSG|N|SET|TEXT)MAX | RENAME_(EXCHANGE|NOREPLACE|WHITEOUT) | PTHREAD_\w+ | XATTR_\w+_MAX
    | (AIO_PRIO_DELTA|BC_[A-Z]+|CHARCLASS_NAME|COLL_WEIGHTS|DELAYTIMER|EXPR_NEST|HOST_NAME|IOV|LINE|LOGIN_NAME
       |MQ_PRIO|NAME|NGROUPS|PATH|RE_DUP|RTSIG|SEM_VALUE|TTY_NAME|U?LONG_LONG)_(MAX|MIN)
    | (LONG|WORD)_BIT | MAX_CANON | MAX_INPUT | NFDBITS | NZERO | PIPE_BUF | L_ctermid | L_cuserid | P_tmpdir
    | W(CONTINUED|EXITED|EXITSTATUS|IF[A-Z]+ED|NOHANG|NOWAIT|STOPPED|STOPSIG|TERMSIG|UNTRACED)
    | [bl]e\d+toh | hto[bl]e\d+ | (is|to)([a-z]+_l|ascii) | issubnormal | alloca | assert_perror | strn?dupa
"""
_DEPENDS_ON_HOST = re.compile(
    f"{_COMMON_HOST_MACROS} | {_WINDOWS_HOST_MACROS if _IS_WINDOWS else _LINUX_HOST_MACROS}", re.VERBOSE
)
_SYSTEM_FOLDERS = ("/usr/include", "/usr/include/*-linux-gnu", "/usr/local/include")


@functools.lru_cache(maxsize=None)
def _platform_macros() -> dict[str, int | None]:
    """Return the values of the macros that depend only on the platform, as nvcc sees them.

    A value of None means that the macro is not defined under nvcc.
    """
    macros: dict[str, int | None] = {"__NVCC__": 1, **dict.fromkeys(_ONLY_IN_NVRTC)}
    if _IS_WINDOWS:
        return {**macros, "_WIN32": 1, "_M_X64": 100, "_M_AMD64": 100}
    names = ["linux", "__linux", "__linux__", "__gnu_linux__", "unix", "__unix", "__unix__"]
    names += ["__ELF__", "_LP64", "_GNU_SOURCE"]
    if platform.machine() == "x86_64":
        names += ["__x86_64", "__x86_64__", "__amd64", "__amd64__"]
    elif platform.machine() == "aarch64":
        names += ["__aarch64__", "__AARCH64EL__", "__CHAR_UNSIGNED__"]
    macros.update(dict.fromkeys(names, 1))
    for order, value in (("LITTLE", 1234), ("BIG", 4321), ("PDP", 3412)):
        macros.update(
            dict.fromkeys((f"{order}_ENDIAN", f"__{order}_ENDIAN", f"__ORDER_{order}_ENDIAN__"), value)
        )
    orders = ("BYTE_ORDER", "__BYTE_ORDER", "__BYTE_ORDER__", "__FLOAT_WORD_ORDER", "__FLOAT_WORD_ORDER__")
    sizes = {"SHORT": 2, "INT": 4, "FLOAT": 4, "WCHAR_T": 4, "INT128": 16}
    sizes.update(dict.fromkeys(("LONG", "LONG_LONG", "DOUBLE", "POINTER", "SIZE_T", "PTRDIFF_T"), 8))
    macros.update({f"__SIZEOF_{name}__": size for name, size in sizes.items()})
    return {**macros, **dict.fromkeys(orders, 1234), "__CHAR_BIT__": 8, "__WORDSIZE": 64}


def define_platform_macros(sources: Sequence[Source]) -> str:
    """Return #define lines for the platform macros, such as __linux__, that `sources` use.

    Each macro gets the prefix `_pycuda_`, both in the returned lines and in `sources`, which are edited. The
    prefix is needed because the toolkit's headers would try to include the host's headers if they saw the
    real names.
    """
    values = _platform_macros()
    used = rename(sources, {name: f"_pycuda_{name}" for name in values})
    return "".join(f"#define _pycuda_{name} {values[name]}\n" for name in used if values[name] is not None)


def rename(sources: Sequence[Source], new_names: Mapping[str, str]) -> list[str]:
    """Rename identifiers in the user's kernel source, and return the identifiers that were found.

    The file names in #include directives are not changed.
    """
    found = set()
    for source in sources:
        tokens = [token for directive in source.directives for token in _outside_header_names(directive)]
        for token in (*source.code, *tokens):
            if token.word in new_names:
                token.text = new_names[token.word]
                found.add(token.word)
    return sorted(found)


def tested_or_undefined(sources: Sequence[Source]) -> set[str]:
    """Return the macro names that the user's kernel source tests in an #if, or removes with #undef."""
    directives = [directive for source in sources for directive in source.directives]
    return {
        token.word
        for directive in directives
        if directive.keyword.word in (*_CONDITIONS, "undef")
        for token in directive.arguments
    }


def guard_conditions(
    sources: Sequence[Source], macros: Macros, headers: Container[str], stand_ins: Container[str]
) -> dict[str, str]:
    """Rewrite each #if that depends on the host's compiler or headers, so that it divides by zero.

    NVRTC then reports an error if it reaches the #if, instead of silently taking a different branch from
    nvcc. `headers` names the real headers that were found. `stand_ins` names the C headers for which gpubuild
    provides replacements.

    Return the reason for each rewritten condition, keyed by the location that NVRTC's error would show, such
    as "kernel.cu(3)".
    """
    undefined = {
        word_at(directive.arguments, 0)
        for source in sources
        for directive in source.directives
        if directive.keyword.word == "undef"
    }
    known_macros = {*undefined, *_platform_macros()}
    reasons = {}
    for source in sources:
        for directive in source.directives:
            words = [token.word for token in directive.arguments]
            if directive.keyword.word == "pragma" and words[:1] == ["pop_macro"]:
                directive.keyword.text = "error NVRTC does not support #pragma"
            # A condition that mentions __CUDACC_RTC__ was written with NVRTC in mind, so it is not changed.
            if directive.keyword.word in _CONDITIONS and words and "__CUDACC_RTC__" not in words:
                subjects = _guard_macros(directive, macros, known_macros) + _guard_headers(
                    directive, macros, headers, stand_ins
                )
                if subjects:
                    reasons[f"{source.name}({directive.keyword.line})"] = _reason(subjects)
    return reasons


def _guard_macros(directive: Directive, macros: Macros, known_macros: Container[str]) -> list[str]:
    keyword, tokens = directive
    guarded = []
    for index, token in enumerate(tokens):
        is_operand = _CONDITIONS[keyword.word] or _follows_defined(tokens, index)
        candidates = [token.word] if is_operand else sorted(macros.reach(token.word))
        names = [name for name in candidates if name not in known_macros and _DEPENDS_ON_HOST.fullmatch(name)]
        if not names:
            continue
        guarded += names
        # The caller, or a replacement for a C library header, may have defined the macro by this point.
        guard = "1 / (" + " && ".join(f"defined {name}" for name in names) + ")"
        if _CONDITIONS[keyword.word]:
            keyword.text, token.text = _CONDITIONS[keyword.word], f"({guard})"
            break
        if is_operand:
            start = index - 1 if tokens[index - 1].word == "defined" else index - 2
            _replace(tokens[start : index + (1 if start == index - 1 else 2)], f"({guard})")
        elif names == [token.word] and word_at(tokens, index + 1) != "(":
            token.text = f"({guard} ? {token.word} : 0)"
        else:
            keyword.text += f" {guard} &&"
    if keyword.text.endswith("&&"):
        keyword.text += " ("
        tokens[-1].text += ")"
    return guarded


def _guard_headers(
    directive: Directive, macros: Macros, headers: Container[str], stand_ins: Container[str]
) -> list[str]:
    tokens, guarded = directive.arguments, []
    for index, token in enumerate(tokens):
        if "__has_include" in macros.reach(token.word) and word_at(tokens, index + 1) == "(":
            has_include = tokens[index : after_parentheses(tokens, index + 1)]
            names = header_names(has_include[2:-1], macros)
            unknown = [name for name in names if name not in headers and name not in stand_ins]
            if any(map(_host_may_have, unknown)):
                guarded += [f"<{name}>" for name in unknown]
                _replace(has_include, "(1 / 0)")
            elif names and all(name in stand_ins for name in names):
                # In NVRTC 11.8, __has_include does not find headers that were passed in memory.
                _replace(has_include, "1")
    return guarded


def _host_may_have(header: str) -> bool:
    """Return whether the host compiler might find the header in a system folder.

    The answer is True for any name without a suffix, such as `vector`, because it might be a standard C++
    header.
    """
    patterns = (os.path.join(folder, glob.escape(header)) for folder in _SYSTEM_FOLDERS)
    return "." not in header or any(map(glob.glob, patterns))


def _reason(subjects: Sequence[str]) -> str:
    reason = (
        f"the kernel tests {' and '.join(dict.fromkeys(subjects))}, which nvcc gets from the host's compiler"
    )
    names = [subject for subject in subjects if not subject.startswith("<")]
    return (
        f"{reason}. To choose the branch yourself, add the option -D{names[0]} or -U{names[0]}"
        if names
        else reason
    )


def _outside_header_names(directive: Directive) -> Sequence[Token]:
    words = {directive.keyword.word, *(token.word for token in directive.arguments)}
    if directive.keyword.word.startswith("include"):
        return ()
    if "__has_include" not in words:
        return directive.arguments
    tokens = directive.arguments
    starts = [index + 1 for index, token in enumerate(tokens) if token.word == "__has_include"]
    inside = {i for start in starts for i in range(start, after_parentheses(tokens, start))}
    return [token for index, token in enumerate(tokens) if index not in inside]


def _follows_defined(tokens: Sequence[Token], index: int) -> bool:
    before = word_at(tokens, index - 1)
    return before == "defined" or (before == "(" and word_at(tokens, index - 2) == "defined")


def _replace(tokens: Sequence[Token], text: str) -> None:
    for token in tokens:
        token.text = ""
    tokens[0].text = text
