"""Blanking out what a preprocessor would remove, since it trips up a parser. Every other byte keeps its place."""

import re
from collections.abc import Iterator

_ATTRIBUTES = rb"""(?mx)
    \b(?:class|struct)[ ]+ ([A-Z][A-Z0-9_]++) (?=[ ]+\w++\s*+(?:final\b|[:{]))    # class DLL_EXPORT Pool {
  | (?:\)|\bconst|\boverride|\bnoexcept)\s++
    ([A-Z]++_[A-Z0-9_]++(?:\([^()]*+\))?) (?=\s*+[;{])                           # void get() LOCKS_EXCLUDED(mu);
  | \w\s++ ([A-Z_]+_BY\([^()]*+\))                                               # int size GUARDED_BY(mu);
  | ^[ ]*+ ([A-Z0-9_]+_(?:EXPORT|API)) (?=[ ]+\w)                                # DLL_EXPORT int get();
"""
_CONDITION = re.compile(rb"[ \t]*#[ \t]*(if|el|endif)")


def readings(grammar: str, source: bytes) -> Iterator[bytes]:
    """Ways to read a file, the most faithful first."""
    if grammar in ("c", "cpp"):
        source = re.sub(_ATTRIBUTES, _without_attribute, source)
    yield source
    if grammar in ("c", "cpp", "c_sharp", "swift") and _CONDITION.search(source):
        yield _without_conditions(source, keep_else=True)
        yield _without_conditions(source, keep_else=False)


def _without_attribute(match: re.Match[bytes]) -> bytes:
    start, end = (position - match.start() for position in match.span(match.lastindex or 0))
    return match[0][:start] + re.sub(rb"[^\n]", b" ", match[0][start:end]) + match[0][end:]


def _without_conditions(source: bytes, *, keep_else: bool) -> bytes:
    """Where both branches of an `#if` open the same brace, only one of them can stay."""
    lines = []
    depth = 0
    hidden_from = 0  # the depth of the `#else` that is being blanked
    is_continued = False
    for line in source.split(b"\n"):
        found = _CONDITION.match(line)
        word = found[1] if found else b""
        is_directive: bool = bool(word) or is_continued
        lines.append(b" " * len(line) if is_directive or hidden_from else line)
        is_continued = is_directive and line.endswith(b"\\")
        if word == b"if":
            depth += 1
        elif word == b"el" and not keep_else:
            hidden_from = hidden_from or depth
        elif word == b"endif":
            if hidden_from == depth:
                hidden_from = 0
            depth -= 1
    return b"\n".join(lines)
