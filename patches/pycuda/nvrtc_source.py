"""Splits the user's C++ source into tokens that can be edited. gpubuild adds this module to PyCUDA.

Other modules edit the tokens to correct NVRTC's differences from nvcc. They must edit the text before
preprocessing, because NVRTC cannot return preprocessed text. So each edit must be valid in every branch of an
#if, and for every definition of a macro. An edit never adds or removes a line, so that error messages keep
the user's line numbers.
"""

from __future__ import annotations

import re
import sys
from typing import Iterable, NamedTuple, Sequence

_TOKEN = re.compile(
    r"""(?P<space>(?:[ \t\f\v]+|\\\n|/\*.*?(?:\*/|\Z)|//(?:\\\n|[^\n])*)+)
    | (?:u8|[uUL])?R"(?P<delimiter>[^(\s]{0,16})\(.*?\)(?P=delimiter)"
    | (?P<prefix>u8|[uUL])? (?P<quoted>"(?:\\.|[^"\\\n])*" | '(?:\\.|[^'\\\n])*')
    | \.?\d(?:[eEpP][+-]|'\w|[\w.])* | [\w$]+ | \#\# | :: | %: | .""",
    re.VERBOSE | re.DOTALL,
)
# In `Source.code`, these stand for the directives that open, switch and close a conditional block.
IF, ELSE, ENDIF = "#if", "#else", "#endif"
_MARKERS = {
    **dict.fromkeys(("if", "ifdef", "ifndef"), IF),
    **dict.fromkeys(("elif", "elifdef", "elifndef", "else"), ELSE),
    "endif": ENDIF,
}


class Unsupported(Exception):
    """NVRTC cannot compile the kernel as nvcc would."""


class Token:
    __slots__ = ("branch", "check_text", "line", "text", "word")

    def __init__(self, word: str, line: int, branch: int) -> None:
        # `word` is what the caller wrote, and `text` is what NVRTC will be given.
        self.word = self.text = word
        # What NVRTC is given in the alignment check, if that differs. See _nvrtc_layout.py.
        self.check_text: str | None = None
        self.line = line
        # Identifies the #if branch. Tokens with the same number are either all compiled or all skipped.
        self.branch = branch


class Directive(NamedTuple):
    keyword: Token
    arguments: Sequence[Token]


class Macro(NamedTuple):
    name: Token
    has_parameters: bool
    body: Sequence[Token]


class Source:
    """The editable tokens, the directives and the macro definitions of one header or of the kernel's text."""

    def __init__(self, name: str, text: str) -> None:
        self.name = name
        self.original = text
        self.tokens: list[Token] = []
        # The tokens outside directives, without spaces and comments.
        self.code: list[Token] = []
        self.directives: list[Directive] = []
        self.macros: list[Macro] = []
        self._branches = [0]
        text = re.sub(r"\r\n?", "\n", text.lstrip("\ufeff"))
        if sys.platform != "win32":
            # GCC, which preprocesses for nvcc, continues a line even if spaces follow the backslash.
            text = re.sub(r"\\[ \t\f\v]+\n", "\\\\\n", text)
        self._read(text)

    @property
    def is_changed(self) -> bool:
        return self.render() != self.original or self.render(for_check=True) != self.original

    def render(self, for_check: bool = False) -> str:
        return "".join(
            token.check_text if for_check and token.check_text is not None else token.text
            for token in self.tokens
        )

    def refusal(self, token: Token, reason: str) -> Unsupported:
        return Unsupported(f"{self.name}({token.line}): {reason}")

    def _read(self, text: str) -> None:
        line_number, line, after_space = 1, [], set()
        for match in _TOKEN.finditer(text):
            token = Token(match[0], line_number, self._branches[-1])
            self.tokens.append(token)
            if match["quoted"] and word_at(line, 1) != "include":
                token.text = _portable_literal(token.word, is_narrow=not match["prefix"])
            line_number += token.word.count("\n")
            if token.word == "\n":
                self._add_line(line, after_space)
                line, after_space = [], set()
            elif match["space"]:
                after_space.add(len(line))
            else:
                line.append(token)
        self._add_line(line, after_space)

    def _add_line(self, line: list[Token], after_space: set[int]) -> None:
        if not line or line[0].word not in ("#", "%:"):
            self.code += line
        elif len(line) > 1:
            keyword = line[1]
            self.directives.append(Directive(keyword, line[2:]))
            if keyword.word in _MARKERS:
                self._change_branch(_MARKERS[keyword.word], keyword.line)
            elif keyword.word == "define" and len(line) > 2:
                has_parameters = word_at(line, 3) == "(" and 3 not in after_space
                body = line[after_parentheses(line, 3) if has_parameters else 3 :]
                self.macros.append(Macro(line[2], has_parameters, body))

    def _change_branch(self, marker: str, line: int) -> None:
        if marker != IF:
            # The compiler reports an #else or #endif that has no #if.
            if len(self._branches) == 1:
                return
            self._branches.pop()
        if marker != ENDIF:
            self._branches.append(line)
        self.code.append(Token(marker, line, -1))


class Macros:
    """All the macro definitions in the user's source. One macro can have several definitions."""

    def __init__(self, sources: Iterable[Source]) -> None:
        self.definitions: dict[str, list[Macro]] = {}
        self._reach: dict[str, frozenset[str]] = {}
        for source in sources:
            for macro in source.macros:
                self.definitions.setdefault(macro.name.word, []).append(macro)

    def reach(self, word: str) -> frozenset[str]:
        """Return `word` and all the tokens that `word` could expand to, if it is a macro."""
        if word not in self.definitions:
            return frozenset([word])
        if word not in self._reach:
            found, waiting = {word}, [word]
            while waiting:
                new = {
                    token.word for macro in self.definitions.get(waiting.pop(), ()) for token in macro.body
                } - found
                found |= new
                waiting += new
            self._reach[word] = frozenset(found)
        return self._reach[word]


def _portable_literal(literal: str, is_narrow: bool) -> str:
    r"""Rewrite a string or character literal so that NVRTC reads it as GCC does.

    NVRTC lacks the escape \e, reads its source one byte at a time, and does not encode \u as UTF-8.
    """

    def spell(found: re.Match[str]) -> str:
        text = found[0]
        if text in ("\\e", "\\E"):
            return "\\033"
        if is_narrow and found[1] and int(found[1][1:], 16) <= sys.maxunicode:
            encoded = chr(int(found[1][1:], 16)).encode("utf-8", "surrogatepass")
            return "".join(f"\\{byte:03o}" for byte in encoded)
        return text if is_narrow or text[0] == "\\" else f"\\U{ord(text):08x}"

    return re.sub(r"\\(u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8})|\\.|[^\0-\x7f]", spell, literal)


def header_names(tokens: Sequence[Token], macros: Macros) -> list[str]:
    """Return the header names that `<a.h>`, `"a.h"` or a macro could stand for, or [] if they are unclear."""
    definitions = macros.definitions.get(tokens[0].word, ()) if len(tokens) == 1 else ()
    texts = [
        "".join(token.word for token in body) for body in [macro.body for macro in definitions] or [tokens]
    ]
    return [text[1:-1] for text in texts] if all(re.fullmatch(r'".+"|<.+>', text) for text in texts) else []


def word_at(tokens: Sequence[Token], index: int) -> str:
    return tokens[index].word if 0 <= index < len(tokens) else ""


def after_parentheses(tokens: Sequence[Token], start: int) -> int:
    """Return the index after the ")" that matches the "(" at `start`."""
    depth = 0
    for index in range(start, len(tokens)):
        depth += {"(": 1, ")": -1}.get(tokens[index].word, 0)
        if depth == 0:
            return index + 1
    return len(tokens)
