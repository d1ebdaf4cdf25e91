"""Makes NVRTC lay out structs as nvcc does. gpubuild adds this module to PyCUDA.

nvcc follows GCC's rules for attributes, and NVRTC does not. The two compilers differ in three ways:

1. nvcc applies an attribute after the closing brace, as in `struct {...} __align__(16)`, to the struct. NVRTC
   applies it to the name that follows, so arrays get the wrong stride. This module moves the attribute to
   just after the keyword `struct`, where both compilers apply it to the struct. If macros or #if hide the
   keyword, the kernel is refused, which means that NVRTC is not used for it.
2. The compilers give different layouts for two alignments on one struct or member, for an aligned bit-field,
   for an aligned member under `#pragma pack` or in a packed template, and for bit-fields under `#pragma
   pack(2)` and above. A kernel that has any of these is refused.
3. nvcc ignores an alignment that is less than the type's natural alignment, but NVRTC applies it. Only a
   compiler knows the natural alignment, so the kernel is compiled a second time with `alignas` in place of
   each alignment attribute. This second compilation is called the alignment check. If NVRTC reports that an
   `alignas` is too small, the kernel is refused.
"""

from __future__ import annotations

import copy
import re
from typing import NamedTuple, Sequence

from pycuda._nvrtc_source import ELSE, ENDIF, IF, Macros, Source, Token, after_parentheses, word_at

_CUDA_ALIGN = frozenset(["__align__", "__builtin_align__"])
_GNU_ALIGN = frozenset(["aligned", "__aligned__"])
_ALIGNMENTS = _CUDA_ALIGN | _GNU_ALIGN | {"alignas"}
_PACKED = frozenset(["packed", "__packed__"])
_LAYOUT_WORDS = _ALIGNMENTS | _PACKED
_ATTRIBUTES = _CUDA_ALIGN | {"__attribute__", "__attribute", "alignas"}
_CLASS_KEYS = frozenset(["struct", "class", "union", "enum"])
_PRAGMA_PACK = re.compile(r"[Pp]ragma\W+pack\s*\(([^)]*)")

# The alignment check does not need generated code, so an #error stops NVRTC before that slow step.
CHECK_START = "#define _pycuda_aligned(n) )) alignas(n) __attribute__((\n"
CHECK_END = "#error end of the alignment check\n"
TOO_SMALL = "alignment cannot be set to less than"
_MOVE_HINT = "Write the attribute directly after the keyword, as in `struct __align__(16) Name {...}`"


def correct_layouts(sources: Sequence[Source], macros: Macros) -> bool:
    """Move each attribute that follows a struct's closing brace to just after the keyword `struct`.

    Return whether a struct or member has an explicit alignment, in which case the caller must run the
    alignment check. Raise Unsupported if a difference in layout cannot be corrected.
    """
    words = {token.word for source in sources for token in source.tokens}
    pragmas = [arguments for source in sources for arguments in _PRAGMA_PACK.findall(source.original)]
    if not (pragmas or words & _LAYOUT_WORDS):
        return False
    packing = _Packing(
        forbids_aligned_members=bool(pragmas or ("template" in words and words & _PACKED)),
        forbids_bit_fields=any(re.search(r"\b(?!push\b|pop\b|1\b)\w", arguments) for arguments in pragmas),
    )
    walks = [_Walk(source, macros, source.code, False, packing) for source in sources]
    walks += [
        _Walk(source, macros, macro.body, True, packing) for source in sources for macro in source.macros
    ]
    for walk in walks:
        walk.run()
    return any(walk.aligns_a_struct for walk in walks)


class _Packing(NamedTuple):
    """The features that this kernel must not use, because it packs its structs.

    With packing, nvcc and NVRTC can lay out aligned members and bit-fields differently.
    """

    forbids_aligned_members: bool
    forbids_bit_fields: bool


class _Block:
    """A part of the kernel's source that is enclosed in a pair of braces."""

    def __init__(self, may_be_class: bool, key: Token | None = None) -> None:
        self.may_be_class = may_be_class
        # The keyword (struct, class, union or enum) of this block, if it certainly belongs to these braces.
        self.key = key
        # The alignments of the class itself.
        self.alignments: list[Token] = []
        # The current declaration in the block: its tokens except attributes, and its alignments.
        self.declaration: list[Token] = []
        self.declared_alignments: list[Token] = []

    def end_declaration(self) -> None:
        self.declaration, self.declared_alignments = [], []

    def copy(self) -> _Block:
        block = copy.copy(self)
        block.declaration, block.declared_alignments = self.declaration[:], self.declared_alignments[:]
        return block


class _Walk:
    """Checks and moves the layout attributes in one file's code, or in the body of one macro."""

    def __init__(
        self, source: Source, macros: Macros, tokens: Sequence[Token], in_macro: bool, packing: _Packing
    ) -> None:
        self.aligns_a_struct = False
        self._packing = packing
        self._source, self._macros, self._tokens = source, macros, tokens
        # A macro may be used inside a class.
        self._blocks = [_Block(may_be_class=in_macro)]
        # The class that has just ended, if only attributes have followed it.
        self._closed: _Block | None = None
        # For each open #if: the blocks and `_closed` at its start, then `_closed` at the end of each branch.
        self._conditionals: list[tuple[list[_Block], list[_Block | None]]] = []

    def run(self) -> None:
        index = 0
        while index < len(self._tokens):
            end = self._attribute_end(self._tokens, index, frozenset())
            if end > index:
                self._attribute(index, end)
            elif self._tokens[index].word in (IF, ELSE, ENDIF):
                self._conditional(self._tokens[index].word)
            elif self._tokens[index].word in self._macros.definitions:
                self._other_macro(index)
            else:
                self._plain_token(self._tokens[index])
            index = max(end, index + 1)

    def _attribute_end(self, tokens: Sequence[Token], start: int, expanding: frozenset[str]) -> int:
        """Return the index after the attribute at `start`, or `start` if there is no attribute.

        A macro counts as an attribute if each of its definitions is empty or contains only attributes.
        """
        word = tokens[start].word
        has_arguments = word_at(tokens, start + 1) == "("
        if word in _ATTRIBUTES and has_arguments:
            return after_parentheses(tokens, start + 1)
        definitions = () if word in expanding else self._macros.definitions.get(word, ())
        if not definitions or not all(
            self._only_attributes(macro.body, expanding | {word}) for macro in definitions
        ):
            return start
        is_call = has_arguments and any(macro.has_parameters for macro in definitions)
        return after_parentheses(tokens, start + 1) if is_call else start + 1

    def _only_attributes(self, body: Sequence[Token], expanding: frozenset[str]) -> bool:
        index = 0
        while index < len(body):
            start, index = index, self._attribute_end(body, index, expanding)
            if index == start:
                return False
        return True

    def _attribute(self, start: int, end: int) -> None:
        tokens, block = self._tokens[start:end], self._blocks[-1]
        words = {word for token in tokens for word in self._macros.reach(token.word)}
        if not words & _ATTRIBUTES:
            return
        for token in tokens:
            token.check_text = _as_alignas(token)
        alignments = [token for token in tokens if token.word in _ALIGNMENTS]
        alignments = alignments or (tokens[:1] if words & _ALIGNMENTS else [])
        if self._closed:
            self._move_to_class(tokens, self._closed, "alignas" in words)
            self._add_alignments(self._closed.alignments, alignments)
        elif words & _LAYOUT_WORDS and self._is_macro_argument(start):
            raise self._source.refusal(tokens[0], f"an attribute is passed to a macro. {_MOVE_HINT}")
        elif block.declaration and block.declaration[-1].word in _CLASS_KEYS:
            self._add_alignments(block.declared_alignments, alignments)
        elif block.may_be_class and alignments:
            # A macro whose whole body is an attribute does not align any member by itself.
            if self._packing.forbids_aligned_members and end - start < len(self._tokens):
                raise self._source.refusal(
                    tokens[0], "a member has an alignment, and the kernel packs structs"
                )
            self._add_alignments(block.declared_alignments, alignments)
            self._move_to_front_for_check(tokens, block)

    def _add_alignments(self, earlier: list[Token], alignments: list[Token]) -> None:
        for token in alignments:
            if any(other.branch == token.branch or not (other.branch and token.branch) for other in earlier):
                raise self._source.refusal(token, "one declaration has two alignments. Keep only one")
            earlier.append(token)
            self.aligns_a_struct = True

    def _move_to_class(self, tokens: Sequence[Token], block: _Block, is_alignas: bool) -> None:
        key, first = block.key, tokens[0]
        if key is None or is_alignas or key.branch != first.branch or self._is_redefined(tokens, key.line):
            raise self._misplaced(first)
        key.check_text = " ".join([_check_text(key), *map(_check_text, tokens)])
        key.text = " ".join([key.text, *(token.text for token in tokens)])
        for token in tokens:
            token.text = token.check_text = " "

    def _is_redefined(self, tokens: Sequence[Token], since_line: int) -> bool:
        """Return whether `tokens` use a macro that is defined between line `since_line` and the tokens.

        If they do, moving the tokens up to `since_line` could change their meaning.
        """
        words = {word for token in tokens for word in self._macros.reach(token.word)}
        return any(
            macro.name.word in words and since_line < macro.name.line < tokens[0].line
            for macro in self._source.macros
        )

    def _move_to_front_for_check(self, tokens: Sequence[Token], block: _Block) -> None:
        """Move an attribute's tokens to the front of the declaration, in the text for the alignment check.

        The check turns the attribute into `alignas`, and only the front of a declaration always allows
        `alignas`.
        """
        if block.declaration and block.declaration[0].branch == tokens[0].branch:
            front = block.declaration[0]
            front.check_text = " ".join(map(_check_text, [*tokens, front]))
            for token in tokens:
                token.check_text = " "

    def _is_macro_argument(self, index: int) -> bool:
        if word_at(self._tokens, index - 1) not in ("(", ","):
            return False
        return (
            word_at(self._tokens, _last_open_parenthesis(self._tokens, index) - 1) in self._macros.definitions
        )

    def _conditional(self, marker: str) -> None:
        if marker == IF:
            self._conditionals.append(([block.copy() for block in self._blocks], [self._closed]))
            return
        blocks, closed = self._conditionals[-1]
        closed.append(self._closed)
        if marker == ELSE:
            self._blocks, self._closed = [block.copy() for block in blocks], closed[0]
        else:
            self._conditionals.pop()
            self._closed = next(filter(None, reversed(closed)), None)

    def _other_macro(self, index: int) -> None:
        """Process the use of a macro that expands to something other than attributes alone.

        The expansion might contain a brace, or start with an attribute. Raise Unsupported if the expansion
        could put a layout attribute after a struct's closing brace, because that attribute cannot be moved.
        """
        token = self._tokens[index]
        words = self._macros.reach(token.word)
        if (
            self._closed
            and words & _ATTRIBUTES
            and words & _LAYOUT_WORDS
            and self._may_start_attribute(token)
        ):
            raise self._misplaced(token)
        self._plain_token(token)
        bodies = [
            [part.word for part in macro.body]
            for word in words
            for macro in self._macros.definitions.get(word, ())
        ]
        if any(body.count("{") != body.count("}") for body in bodies):
            for block in self._blocks:
                block.may_be_class, block.key = True, None
        if any(body[-1:] == ["}"] for body in bodies):
            has_arguments = word_at(self._tokens, index + 1) == "("
            end = after_parentheses(self._tokens, index + 1) if has_arguments else index + 1
            if end < len(self._tokens) and self._may_start_attribute(self._tokens[end]):
                raise self._misplaced(self._tokens[end])

    def _may_start_attribute(self, token: Token) -> bool:
        """Return whether the token could expand to text that starts with an attribute about layout."""
        words = self._macros.reach(token.word)
        bodies = [macro.body for word in words for macro in self._macros.definitions.get(word, ())]
        starts = {token.word, *(word_at(body, 0) for body in bodies)}
        return bool(starts & _ATTRIBUTES) and (token.word in _ATTRIBUTES or bool(words & _LAYOUT_WORDS))

    def _plain_token(self, token: Token) -> None:
        block, closed, self._closed = self._blocks[-1], self._closed, None
        if closed and closed.key and token.word in (")", ","):
            raise self._source.refusal(
                token, "a struct is passed to a macro, which may add an attribute to it"
            )
        if token.word == "{":
            self._blocks.append(self._block_after(block.declaration, token))
            self._blocks[-1].alignments, block.declared_alignments = block.declared_alignments, []
        elif token.word == "}":
            ended = self._blocks.pop() if len(self._blocks) > 1 else _Block(may_be_class=True)
            self._closed = ended if ended.may_be_class else None
            if not ended.may_be_class:
                self._blocks[-1].end_declaration()
        elif token.word == ";" or (token.word == ":" and len(block.declaration) == 1):
            self._require_same_bit_field(block, token)
            block.end_declaration()
        else:
            block.declaration.append(token)
            if token.word == ",":
                block.declared_alignments = []

    def _require_same_bit_field(self, block: _Block, end: Token) -> None:
        words = [token.word for token in block.declaration]
        if not (block.may_be_class and ":" in words) or {"?", "(", *_CLASS_KEYS} & set(
            words[: words.index(":")]
        ):
            return
        if block.declared_alignments or self._packing.forbids_bit_fields:
            raise self._source.refusal(end, "NVRTC would misplace a bit-field that is aligned or packed")

    def _block_after(self, head: Sequence[Token], brace: Token) -> _Block:
        """Return a `_Block` for the opening `brace`.

        `head` holds the tokens before the brace. They show whether the block may be the body of a struct or
        class.
        """
        key, is_hidden, angle_depth = None, not head and self._blocks[-1].may_be_class, 0
        # In the argument of a macro, only the argument counts.
        index = _last_open_parenthesis(head, len(head)) + 1
        while index < len(head):
            token, is_macro = head[index], head[index].word in self._macros.definitions
            index += 1
            angle_depth += {"<": 1, ">": -1}.get(token.word, 0)
            if token.word == "(" or (is_macro and word_at(head, index) == "("):
                start = index if is_macro else index - 1
                index = after_parentheses(head, start)
                is_hidden = is_hidden or (is_macro and any(t.word in _CLASS_KEYS for t in head[start:index]))
            if angle_depth > 0:
                continue
            if token.word in _CLASS_KEYS:
                key = token
            elif token.word == "=" or (token.word == "(" and word_at(head, start - 1) != "decltype"):
                # The brace opens an initializer, or the body of a function that returns a struct.
                key, is_hidden = None, False
            elif is_macro and self._macros.reach(token.word) & _CLASS_KEYS:
                key, is_hidden = None, True
        is_certain = key is not None and key.branch == brace.branch
        return _Block(may_be_class=is_hidden or key is not None, key=key if is_certain else None)

    def _misplaced(self, token: Token) -> Exception:
        reason = f"NVRTC would not apply the attribute after this closing brace to the struct. {_MOVE_HINT}"
        return self._source.refusal(token, reason)


def _last_open_parenthesis(tokens: Sequence[Token], end: int) -> int:
    """Return the index of the innermost "(" that is still open at `end`, or -1."""
    depth = 0
    for index in reversed(range(end)):
        depth += {")": 1, "(": -1}.get(tokens[index].word, 0)
        if depth < 0:
            return index
    return -1


def _as_alignas(token: Token) -> str | None:
    return "alignas" if token.word in _CUDA_ALIGN else "_pycuda_aligned" if token.word in _GNU_ALIGN else None


def _check_text(token: Token) -> str:
    return token.text if token.check_text is None else token.check_text
