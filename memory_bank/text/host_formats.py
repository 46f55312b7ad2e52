"""The small formats that hosts speak: permission tokens, patches, commented JSON, PowerShell calls and file URIs."""

from __future__ import annotations

import os
import re
from collections import namedtuple
from collections.abc import Iterable

from memory_bank.errors import MemoryBankError

TYPE_CHECKING = False  # every hook loads this module, and `typing` is slow to import
if TYPE_CHECKING:
    from typing import Literal, NamedTuple

    TokenKind = Literal["Shell", "Read", "Write", "WebFetch", "Mcp"]
    PatchAction = Literal["add", "update", "delete"]

    class _TokenFields(NamedTuple):
        kind: TokenKind
        pattern: str
else:
    TokenKind = PatchAction = str
    _TokenFields = namedtuple("Token", ["kind", "pattern"])

TOKEN_KINDS: tuple[TokenKind, ...] = ("Shell", "Read", "Write", "WebFetch", "Mcp")
MAX_TOKEN_CHARS = 1000
_BY_LOWER_CASE = {kind.lower(): kind for kind in TOKEN_KINDS}
_PUNCTUATION = str.maketrans(dict.fromkeys(" !\"#$%&'()+,-./:;<=>@[\\]^`{|}~", "_"))  # all but the wildcards


PATCH_BEGIN = "*** Begin Patch"
PATCH_END = "*** End Patch"
_PATCH_HEADERS: dict[str, PatchAction] = {
    "*** Add File": "add",
    "*** Update File": "update",
    "*** Delete File": "delete",
}
_PATCH_MOVE = "*** Move to"


_STRING_OR_COMMENT = r"""
    " (?: [^"\\]++ | \\. )*+ "?     # "https://example.org" holds no comment
    | // [^\n]*+                    # // to the end of the line
    | /\* .*? (?: \*/ | \Z )        # /* a block */
"""


_POWERSHELL_QUOTES = "'‘’‚‛"  # PowerShell takes any of these for a single quote
_POWERSHELL_FLAG = "-[A-Za-z]"
_POWERSHELL_WORD = f"{_POWERSHELL_FLAG}|'(?:[^{_POWERSHELL_QUOTES}]|[{_POWERSHELL_QUOTES}]{{2}})*'"


class Token(_TokenFields):
    """One of Cursor's permission tokens, such as `Shell(git:push*)`."""

    def __str__(self) -> str:
        return f"{self.kind}({self.pattern})"


class FileChange:
    """What a patch does to one file."""

    def __init__(self, action: PatchAction, path: str) -> None:
        self.action = action
        self.path = path  # as the patch spells it
        self.moved_to = ""
        self.removed: list[str] = []
        self.added: list[str] = []


def parse_token(text: object) -> Token:
    """Read a permission token. Raise MemoryBankError if the text is none, or could match nothing."""
    if not isinstance(text, str):
        raise MemoryBankError('a token is text, such as "Shell(rm)"; put it in quotes')
    if len(text) > MAX_TOKEN_CHARS:
        raise MemoryBankError(f"a token is over the limit of {MAX_TOKEN_CHARS:,} characters; shorten it")

    quoted = repr(text[:80])
    name, _, rest = text.strip().partition("(")
    kind = _BY_LOWER_CASE.get(name.strip().lower())
    if not kind or not rest.endswith(")"):
        raise MemoryBankError(f"{quoted} is not a token; write KIND(pattern), with one of {', '.join(TOKEN_KINDS)}")
    pattern = rest.removesuffix(")").strip()
    _check_pattern(kind, pattern, quoted)
    return Token(kind, pattern)


def _check_pattern(kind: TokenKind, pattern: str, quoted: str) -> None:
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


def parse_patch(patch: str) -> list[FileChange]:
    """Read the `*** Begin Patch` format, in which OpenAI's models edit files."""
    changes: list[FileChange] = []
    for line in patch.replace("\r\n", "\n").split("\n"):
        if line.startswith(" ") and changes and changes[-1].action == "update":
            continue  # a line of context, whatever it looks like
        header, _, path = line.strip().partition(": ")
        if header in _PATCH_HEADERS and path:
            changes.append(FileChange(_PATCH_HEADERS[header], path.strip()))
        elif not changes:
            continue
        elif header == _PATCH_MOVE:
            changes[-1].moved_to = path.strip()
        elif line.startswith("-"):
            changes[-1].removed.append(line[1:])
        elif line.startswith("+"):
            changes[-1].added.append(line[1:])
    return changes


def without_patches(command: str) -> str:
    """Return a command with `…` for its patches. One that only mentions `*** Begin Patch` is kept whole."""
    before, _, rest = command.partition(PATCH_BEGIN)
    if not any(header in rest for header in _PATCH_HEADERS):
        return command
    _, end, after = rest.rpartition(PATCH_END)  # the last, since a patch may add these very lines
    return f"{before}…{after}" if end else f"{before}…"


def written_paths(changes: list[FileChange]) -> list[str]:
    """Return the paths that a patch creates or changes."""
    return [change.moved_to or change.path for change in changes if change.action != "delete"]


def deleted_paths(changes: list[FileChange]) -> list[str]:
    """Return the paths that a patch deletes or moves away from."""
    return [change.path for change in changes if change.action == "delete" or change.moved_to]


def strip_json_comments(source: str) -> str:
    """Return JSON with its comments turned to spaces, so that lines and columns stay where they are."""
    if "//" not in source and "/*" not in source:
        return source
    return re.sub(_STRING_OR_COMMENT, _blank_comment, source, flags=re.VERBOSE | re.DOTALL)


def strip_json_comments_naively(source: str) -> str:
    """Strip comments as a careless reader does, even inside strings. Lines keep their numbers."""
    return re.sub(r"(?s)//[^\n]*|/\*.*?\*/", lambda comment: "\n" * comment[0].count("\n"), source)


def _blank_comment(found: re.Match[str]) -> str:
    piece = found[0]
    is_unclosed = piece.startswith("/*") and not piece[2:].endswith("*/")
    if piece.startswith('"') or is_unclosed:  # the JSON parser then names the place
        return piece
    return "\n".join(" " * len(line) for line in piece.split("\n"))


def powershell_quote(word: str) -> str:
    """Return a word as a PowerShell string in single quotes."""
    return "'" + re.sub(f"[{_POWERSHELL_QUOTES}]", r"\g<0>\g<0>", word) + "'"


def powershell_call(words: Iterable[str]) -> str:
    """Return the line of PowerShell that runs a program with its arguments.

    No word may be empty or hold a double quote: Windows PowerShell 5 drops those on the way to a program.
    """
    return "& " + " ".join(word if re.fullmatch(_POWERSHELL_FLAG, word) else powershell_quote(word) for word in words)


def powershell_words(line: str) -> list[str]:
    """Return the words that `powershell_call` made this line from, or [] for any other line."""
    words = [_powershell_unquote(word) for word in re.findall(_POWERSHELL_WORD, line)]
    return words if powershell_call(words) == line else []


def _powershell_unquote(word: str) -> str:
    if not word.startswith("'"):
        return word
    return re.sub(f"[{_POWERSHELL_QUOTES}]([{_POWERSHELL_QUOTES}])", r"\1", word[1:-1])


def percent_decode(path: str) -> str:
    """Return the path with escapes such as `%20` decoded."""
    if "%" not in path:
        return path
    from urllib.parse import unquote  # slow to import, and seldom needed

    return unquote(path)


def file_uri_path(uri: str) -> str:
    """Return the absolute path in `file:///a%20b`, `file://localhost/a` or `file:/a`, or "" for other text."""
    if uri[:6].lower() != "file:/":
        return ""

    path = uri[len("file:") :].partition("#")[0].partition("?")[0]
    if path.startswith("//"):
        _host, _, rest = path[2:].partition("/")
        path = f"/{rest}"
    path = percent_decode(path)
    if os.name == "nt" and path[2:3] == ":":
        path = path[1:]
    if "\0" in path:
        return ""
    return path
