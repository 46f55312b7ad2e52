"""Cursor's permission tokens, such as `Shell(git:push*)`."""

from typing import Literal, NamedTuple

from memory_bank.errors import MemoryBankError

Kind = Literal["Shell", "Read", "Write", "WebFetch", "Mcp"]
KINDS: tuple[Kind, ...] = ("Shell", "Read", "Write", "WebFetch", "Mcp")
MAX_TOKEN_CHARS = 1000
_BY_LOWER_CASE = {kind.lower(): kind for kind in KINDS}
_PUNCTUATION = str.maketrans(dict.fromkeys(" !\"#$%&'()+,-./:;<=>@[\\]^`{|}~", "_"))  # all but the wildcards


class Token(NamedTuple):
    kind: Kind
    pattern: str

    def __str__(self) -> str:
        return f"{self.kind}({self.pattern})"


def parse(text: object) -> Token:
    """Raises MemoryBankError for what is no token, and for one that could match nothing."""
    if not isinstance(text, str):
        raise MemoryBankError('a token is text, such as "Shell(rm)"; put it in quotes')
    if len(text) > MAX_TOKEN_CHARS:
        raise MemoryBankError(f"a token is over the limit of {MAX_TOKEN_CHARS:,} characters; shorten it")

    quoted = repr(text[:80])
    name, _, rest = text.strip().partition("(")
    kind = _BY_LOWER_CASE.get(name.strip().lower())
    if not kind or not rest.endswith(")"):
        raise MemoryBankError(f"{quoted} is not a token; write KIND(pattern), with one of {', '.join(KINDS)}")
    pattern = rest.removesuffix(")").strip()
    _check_pattern(kind, pattern, quoted)
    return Token(kind, pattern)


def _check_pattern(kind: Kind, pattern: str, quoted: str) -> None:
    if not pattern:
        everything = "*:*" if kind == "Mcp" else "*"
        raise MemoryBankError(f"{kind}() matches nothing; for everything, write {kind}({everything})")
    if "\0" in pattern or _has_surrogate(pattern):
        raise MemoryBankError(f"{quoted} holds an escape that is not text; remove it")
    if kind == "Shell" and pattern.startswith(":"):
        raise MemoryBankError(f"{quoted} names no program; for any, write Shell(*{pattern[:60]})")
    if kind == "Mcp":
        server, _, tool = pattern.partition(":")
        if not server.strip() or not tool.strip():
            raise MemoryBankError(f"{quoted} matches nothing; write Mcp(server:tool), with * for any")
    if kind == "WebFetch" and "/" in pattern:
        raise MemoryBankError(f"{quoted} matches nothing; give only the host, as in WebFetch(*.example.com)")


def _has_surrogate(text: str) -> bool:
    return not text.isascii() and any("\ud800" <= char <= "\udfff" for char in text)


def mcp_name(name: str) -> str:
    """Return a server's or tool's name in one spelling, since hosts write `a.b` as `a_b` or `a-b`."""
    return name.lower().translate(_PUNCTUATION)
