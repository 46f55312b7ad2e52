"""Making anchors, and comparing them with the code as it is now. Hooks never import this.

A fingerprint starts with the name of its method, and is only ever compared with one made the same way. So once a
method is released, what it gives must never change.
"""

import hashlib
import re
from functools import cached_property

from tree_sitter import Node

from memory_bank.anchors import anchor, canonical, declarations, grammars, symbols, tokens
from memory_bank.anchors.anchor import Anchor
from memory_bank.bank.model import Bank
from memory_bank.bank.notes import Note
from memory_bank.errors import MemoryBankError

# The first method has no name, and releases that know no other still read it: the syntax tree in these languages, and
# the whole file's words in any other, whichever grammars are added later.
FIRST = ""
_FIRST_GRAMMARS = ("python", "javascript", "typescript", "tsx", "go", "rust")
TOKENS = "t1"  # a definition's tokens, in the languages of `declarations`
_DIGITS = 12


class NotChecked(Exception):
    """Nothing can be told about an anchor here. The message says why."""


class Source:
    """One file, parsed at most once."""

    def __init__(self, path: str, data: bytes) -> None:
        self.path = path
        self.data = data
        self.raw = anchor.checksum(data)
        self._grammar = grammars.of(path)

    @cached_property
    def _root(self) -> Node | None:
        return grammars.parse(self.path, self.data)

    @cached_property
    def definitions(self) -> dict[str, list[Node]]:
        """By their dotted names. Empty for a file that is not parsed."""
        if self._root is None:
            return {}
        if self._grammar in _FIRST_GRAMMARS:
            return symbols.definitions(self._root)
        return declarations.definitions(self._root, self._grammar)

    def defined_as(self, symbol: str) -> list[str]:
        """The full names of the definitions that a symbol could mean."""
        if self._grammar in _FIRST_GRAMMARS:
            return symbols.matching(symbol, self.definitions)
        return declarations.matching(symbol, self.definitions, self.data)

    def spans(self, symbol: str, line: int) -> bool:
        """Whether the line lies in the symbol. True where that cannot be told."""
        nodes = self._nodes(symbol)
        return not nodes or any(self._line(node.start_byte) <= line <= self._line(node.end_byte) for node in nodes)

    def anchor(self, symbol: str = "") -> Anchor:
        """By the best method that there is for it. A symbol that is only a word of the file covers all of it."""
        names = self.defined_as(symbol) if symbol else [""]
        if len(names) > 1 and self._has_tree:
            raise MemoryBankError(f"{symbol} could be {' or '.join(names[:4])} in {self.path}; give the full name")
        if len(names) == 1:
            symbol = names[0]
        if names and self._root and not self._has_tree:
            code = self._by_tokens(symbol)
        else:
            code = self._by_first(symbol)
        if not code:
            raise MemoryBankError(
                f"{self.path} does not define {symbol}; check the name, or leave it out to anchor the file"
            )
        return Anchor(self.path, symbol, code, self.raw)

    def code_for(self, old: Anchor) -> str:
        """Its fingerprint now, by the method that made it. Empty if its symbol is not here. Raises `NotChecked`."""
        method = _method(old.code)
        if method not in (FIRST, TOKENS):
            raise NotChecked("a later release made its fingerprint; upgrade Memory Bank")
        needs_parser = method == TOKENS or (self._grammar in _FIRST_GRAMMARS and self._is_small)
        if needs_parser and self._root is None:
            raise NotChecked(self._why_unparsed)
        if method == FIRST:
            return self._by_first(old.symbol)
        code = self._by_tokens(old.symbol)
        if not code and self._may_be_misread(old.symbol):
            raise NotChecked("the file has syntax that the parser cannot read")
        return code

    def warning(self, symbol: str) -> str:
        """Why an anchor to this symbol covers more than one definition, or ""."""
        names = self.defined_as(symbol)
        if len(names) > 1:
            return f"{symbol} could be {' or '.join(names[:4])} in {self.path}, so the note is anchored to them all"
        if names:
            return ""
        reason = "the parser finds no definition of it" if self._root else self._why_unparsed
        return f"{symbol} cannot be anchored, since {reason}; any change to {self.path} will make the note stale"

    @property
    def _is_small(self) -> bool:
        return len(self.data) <= grammars.MAX_PARSED_BYTES

    @property
    def _has_tree(self) -> bool:
        """Whether the first method parses this file."""
        return self._grammar in _FIRST_GRAMMARS and self._root is not None

    @property
    def _why_unparsed(self) -> str:
        if not self._grammar:
            return "files of this type are not parsed"
        if not self._is_small:
            return "the file is too large to parse"
        return f"the tree-sitter grammar for {self._grammar} is not installed"

    def _line(self, position: int) -> int:
        return self.data.count(b"\n", 0, position) + 1

    def _may_be_misread(self, symbol: str) -> bool:
        """A definition is not gone while a file with syntax errors still has its name."""
        if self._root is None or not self._root.has_error:
            return False
        code = tokens.of(self.data, self._root, 0, len(self.data), self._grammar)
        return _has_last_word(symbol, code.encode("latin-1"))

    def _by_first(self, symbol: str) -> str:
        if not self._has_tree:
            if symbol and not _has_last_word(symbol, self.data):
                return ""
            return _digest(canonical.of_text(self.path, self.data))
        nodes = self._nodes(symbol)
        if not nodes:
            return ""
        try:
            return _digest(canonical.of_nodes(nodes))
        except canonical.TooDeep:
            return _digest(canonical.of_text(self.path, b"\n".join(node.text or b"" for node in nodes)))

    def _by_tokens(self, symbol: str) -> str:
        ranges = [(0, len(self.data))]
        if symbol:
            extents = map(declarations.extent, self._nodes(symbol))
            ranges = [(first.start_byte, last.end_byte) for first, last in extents]
        if not ranges or self._root is None:
            return ""
        # Overloads may change places.
        forms = sorted(tokens.of(self.data, self._root, start, end, self._grammar) for start, end in ranges)
        return TOKENS + _digest("\n".join(forms))

    def _nodes(self, symbol: str) -> list[Node]:
        if self._root is None:
            return []
        if not symbol:
            return [self._root]
        if self._has_tree:
            return self.definitions.get(symbols.normal(symbol), [])
        return [node for name in self.defined_as(symbol) for node in self.definitions[name]]


def _method(code: str) -> str:
    if re.fullmatch("[0-9a-f]+", code):
        return FIRST
    return code[:-_DIGITS] or code


def _has_last_word(symbol: str, data: bytes) -> bool:
    word = symbols.normal(symbol).rpartition(".")[2].encode()
    return bool(word and re.search(rb"(?<!\w)%s(?!\w)" % re.escape(word), data))


def _digest(form: str) -> str:
    return hashlib.sha256(form.encode()).hexdigest()[:_DIGITS]


def load(bank: Bank, path: str) -> Source | None:
    data = anchor.content(bank, path)
    return None if data is None else Source(path, data)


def make(bank: Bank, path: str, symbol: str = "") -> Anchor:
    """A folder's anchor has no fingerprint."""
    if not anchor.exists(bank, path):
        raise MemoryBankError(f"there is no {path} in {bank.project}; name a file or folder that exists")
    source = load(bank, path)
    if source is None:
        if symbol:
            raise MemoryBankError(f"{path} is not a file of this project, so it has no {symbol}; leave the symbol out")
        return Anchor(path)
    return source.anchor(symbol)


def warnings(bank: Bank, note: Note) -> list[str]:
    """For a note that was just anchored: which of its symbols cover more than was asked for."""
    found = []
    for each in anchor.of(note):
        source = load(bank, each.path) if each.symbol and each.code else None
        if source and (warning := source.warning(each.symbol)):
            found.append(warning)
    return found
