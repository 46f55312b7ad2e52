"""Cursor's permission tokens, such as `Shell(git:push*)`, and the globs inside them."""

import re
from typing import NamedTuple

from memory_bank.errors import MemoryBankError

KINDS = ("Shell", "Read", "Write", "WebFetch", "Mcp")
MAX_TOKEN_CHARS = 1000
_BY_LOWER_CASE = {kind.lower(): kind for kind in KINDS}


class Token(NamedTuple):
    kind: str
    pattern: str

    def __str__(self) -> str:
        return f"{self.kind}({self.pattern})"


def parse(text: object) -> Token:
    if not isinstance(text, str):
        raise MemoryBankError('a token is text, such as "Shell(rm)"; put it in quotes')
    if len(text) > MAX_TOKEN_CHARS:
        raise MemoryBankError(f"a token is over the limit of {MAX_TOKEN_CHARS:,} characters; shorten it")
    name, _, rest = text.strip().partition("(")
    kind, pattern = _BY_LOWER_CASE.get(name.strip().lower()), rest[:-1].strip()
    if not kind or not rest.endswith(")"):
        raise MemoryBankError(f"{text[:80]!r} is not a token; write KIND(pattern), with one of {', '.join(KINDS)}")
    if not pattern:
        raise MemoryBankError(
            f"{kind}() matches nothing; for everything, write {kind}({'*:*' if kind == 'Mcp' else '*'})"
        )
    if "\0" in pattern or (not pattern.isascii() and any("\ud800" <= char <= "\udfff" for char in pattern)):
        raise MemoryBankError(f"{text[:80]!r} holds an escape that is not text; remove it")
    if kind == "Shell" and pattern[0] == ":":
        raise MemoryBankError(f"{text[:80]!r} names no program; for any, write Shell(*{pattern[:60]})")
    if kind == "Mcp" and not all(part.strip() for part in pattern.partition(":")):
        raise MemoryBankError(f"{text[:80]!r} matches nothing; write Mcp(server:tool), with * for any")
    if kind == "WebFetch" and "/" in pattern:
        raise MemoryBankError(f"{text[:80]!r} matches nothing; give only the host, as in WebFetch(*.example.com)")
    return Token(kind, pattern)


def glob(pattern: str, text: str) -> bool:
    """`*` is any text, slashes included, as in Cursor; `?` is one character; `/**/` may be a single slash.

    Each piece is taken at its first place, so no pattern can make this backtrack.
    """
    first, *rest = pattern.split("*")
    if not rest:
        return len(text) == len(first) and _find(first, text, 0) == 0
    if _find(first, text[: len(first)], 0) != 0:
        return False
    position = len(first)
    for index, piece in enumerate(rest):
        if piece[:1] == "/" and index and not rest[index - 1] and text[position - 1 : position] == "/":
            position -= 1
        start = max(position, len(text) - len(piece)) if index == len(rest) - 1 else position
        if (found := _find(piece, text, start)) < 0:
            return False
        position = found + len(piece)
    return True


def _find(piece: str, text: str, start: int) -> int:
    if "?" not in piece:
        return text.find(piece, start)
    match = re.compile(".".join(map(re.escape, piece.split("?"))), re.DOTALL).search(text, start)
    return match.start() if match else -1
