"""Making anchors, and comparing them with the code as it is now. Hooks never import this."""

import hashlib
import re
from functools import cached_property

from tree_sitter import Node

from memory_bank.anchors import anchor, canonical, grammars, symbols
from memory_bank.anchors.anchor import Anchor
from memory_bank.bank.model import Bank
from memory_bank.errors import MemoryBankError


class Source:
    """One file, parsed at most once."""

    def __init__(self, path: str, data: bytes) -> None:
        self.path = path
        self.data = data
        self.raw = anchor.checksum(data)

    @cached_property
    def _root(self) -> Node | None:
        return grammars.parse(self.path, self.data)

    @cached_property
    def _definitions(self) -> dict[str, list[Node]]:
        return symbols.definitions(self._root) if self._root else {}

    def names_for(self, symbol: str) -> list[str]:
        """The full names that a symbol could mean. In other languages, it is itself if the file has that word."""
        if self._root:
            return symbols.matching(symbol, self._definitions)
        word = symbols.normal(symbol).rpartition(".")[2].encode()
        if word and re.search(rb"(?<!\w)%s(?!\w)" % re.escape(word), self.data):
            return [symbol]
        return []

    def spans(self, symbol: str, line: int) -> bool:
        """Whether the line lies in the symbol. True where that cannot be told."""
        nodes = self._nodes(symbol)
        return not nodes or any(node.start_point[0] < line <= node.end_point[0] + 1 for node in nodes)

    def code(self, symbol: str) -> str:
        """The fingerprint of a symbol, or with none of the whole file. Empty if the symbol is not here."""
        if self._root is None:
            if symbol and not self.names_for(symbol):
                return ""
            return _digest(canonical.of_text(self.path, self.data))
        nodes = self._nodes(symbol)
        if not nodes:
            return ""
        try:
            return _digest(canonical.of_nodes(nodes))
        except canonical.TooDeep:
            return _digest(canonical.of_text(self.path, b"\n".join(node.text or b"" for node in nodes)))

    def _nodes(self, symbol: str) -> list[Node]:
        if self._root is None:
            return []
        if not symbol:
            return [self._root]
        return self._definitions.get(symbols.normal(symbol), [])


def _digest(form: str) -> str:
    return hashlib.sha256(form.encode()).hexdigest()[:12]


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
    if not symbol:
        return Anchor(path, "", source.code(""), source.raw)
    names = source.names_for(symbol)
    if not names:
        raise MemoryBankError(f"{path} does not define {symbol}; check the name, or leave it out to anchor the file")
    if len(names) > 1:
        raise MemoryBankError(f"{symbol} could be {' or '.join(names[:4])} in {path}; give the full name")
    return Anchor(path, names[0], source.code(names[0]), source.raw)
