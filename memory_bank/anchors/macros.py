"""Blanking out macros and whatever else trips up a parser. Every other byte keeps its place."""

import re
from collections.abc import Callable, Iterator

from memory_bank.anchors.tokens import COMMENT_OR_STRING

_ATTRIBUTES = rb"""(?mx)
    \b(?:class|struct)[ ]+ ([A-Z][A-Z0-9_]++) (?=[ ]+\w++\s*+(?:final\b|[:{]))    # class DLL_EXPORT Pool {
  | (?:\)|\bconst|\boverride|\bnoexcept)\s++
    ([A-Z]++_[A-Z0-9_]++(?:\([^()]*+\))?) (?=\s*+[;{])                           # void get() LOCKS_EXCLUDED(mu);
  | \w\s++ ([A-Z_]+_BY\([^()]*+\))                                               # int size GUARDED_BY(mu);
  | ^[ ]*+ ([A-Z0-9_]+_(?:EXPORT|API)) (?=[ ]+\w)                                # DLL_EXPORT int get();
"""
_CONDITION = re.compile(rb"[ \t]*#[ \t]*(if|el|endif)")
# At the top of a file, Kotlin's grammar takes `@Target(CLASS) annotation class A` for an expression. A modifier
# stands in for the annotation, so that the definition still starts there.
_TOP_ANNOTATION = rb"(?m)^@[\w.]{3,}+(?!:)(?:\((?:[^()]|\([^()]*+\))*+\))?\s*+"
# Nor can it read a primary constructor on a line of its own.
_BEFORE_CONSTRUCTOR = rb"(\bclass \w++(?:<[^\n]*>)?)(\s++)(?=(?:@?\w++\s++){0,4}constructor\b)"
# Nor an annotated getter or setter on one.
_BEFORE_ACCESSOR = rb"(?<=\S)()(\s++)(?=(?:@\w++(?:\([^()]*+\))?\s++){1,4}(?:(?!fun )\w++ )?[gs]et\()"
# Early Swift gave a protocol's associated type as `typealias Item: Base`.
_BARE_ALIAS = rb"\btypealias[ ]++\w++[ ]*+:"
_TYPE_WORDS = (b"class", b"struct", b"interface", b"enum", b"object", b"protocol", b"extension", b"actor")
_LANDMARK = re.compile(rb"[(){}]|\b(?:fun|func|va[lr]|let|init|%s)\b" % b"|".join(_TYPE_WORDS))


def readings(grammar: str, source: bytes) -> Iterator[bytes]:
    """Ways to read a file, the most faithful first."""
    has_conditions = grammar in ("c", "cpp", "c_sharp", "swift") and _CONDITION.search(source)
    if grammar in ("c", "cpp"):
        source = re.sub(_ATTRIBUTES, _without_attribute, source)
    if grammar == "kotlin":
        source = re.sub(_TOP_ANNOTATION, lambda match: b"open".ljust(len(match[0])), source)
    # C#'s grammar can pass over all that lies under `#elif` or `#else`, and report no error.
    if not (grammar == "c_sharp" and has_conditions):
        yield source
    if grammar in ("kotlin", "swift"):
        source = COMMENT_OR_STRING.sub(_without_text, source)
        for pattern in (_BEFORE_CONSTRUCTOR, _BEFORE_ACCESSOR):
            source = re.sub(pattern, lambda match: match[1] + b" " * len(match[2]), source)
        source = re.sub(_BARE_ALIAS, _as_alias, _without_bodies(source))
        yield source
    if has_conditions:
        yield _without_conditions(source, keeps_next=lambda branch: True)
        yield _without_conditions(source, keeps_next=_stands_alone)
        yield _without_conditions(source, keeps_next=lambda branch: False)


def _blank(code: bytes) -> bytes:
    return b"\n".join(b" " * len(line) for line in code.split(b"\n"))


def _without_text(match: re.Match[bytes]) -> bytes:
    if match["comment"]:
        return _blank(match[0])
    if match[0].startswith((b"`", b"'")) or len(match[0]) < 2:
        return match[0]
    return b'"' + b"_" * (len(match[0]) - 2) + b'"'


def _without_bodies(source: bytes) -> bytes:
    """Only the braces of types keep their content, so a statement that cannot be read loses no definition."""
    kept = bytearray(source)
    keyword = b""
    parentheses = depth = start = 0
    for landmark in _LANDMARK.finditer(source):
        word = landmark[0]
        if depth:
            depth += (word == b"{") - (word == b"}")
            if not depth:
                kept[start : landmark.start()] = _blank(source[start : landmark.start()])
        elif word in (b"(", b")"):
            parentheses += (word == b"(") - (word == b")")
        elif word == b"{" and (parentheses or keyword not in _TYPE_WORDS):
            depth, start = 1, landmark.end()
        elif not parentheses:
            keyword = word
    return bytes(kept)


def _without_attribute(match: re.Match[bytes]) -> bytes:
    start, end = (position - match.start() for position in match.span(match.lastindex or 0))
    return match[0][:start] + _blank(match[0][start:end]) + match[0][end:]


def _as_alias(match: re.Match[bytes]) -> bytes:
    return match[0].replace(b":", b"=")


def _stands_alone(branch: list[bytes]) -> bool:
    """Whether these lines are whole statements or definitions, so that others can follow them."""
    code = COMMENT_OR_STRING.sub(_without_text, b"\n".join(branch)).strip()
    is_balanced = code.count(b"(") == code.count(b")") and code.count(b"{") == code.count(b"}")
    return is_balanced and code[-1:] in (b"", b";", b"}", b",")


def _without_conditions(source: bytes, *, keeps_next: Callable[[list[bytes]], bool]) -> bytes:
    """Where both branches of an `#if` open the same brace, only one can stay. `keeps_next` judges by the one before."""
    lines: list[bytes] = []
    starts: list[int] = []  # the first line of each open branch
    hidden_from = 0  # the depth of the `#else` that is being blanked
    is_continued = False
    for line in source.split(b"\n"):
        found = _CONDITION.match(line)
        word = found[1] if found else b""
        is_directive: bool = bool(word) or is_continued
        lines.append(b" " * len(line) if is_directive or hidden_from else line)
        is_continued = is_directive and line.endswith(b"\\")
        if word == b"if":
            starts.append(len(lines))
        elif word == b"el" and starts and not hidden_from:
            if not keeps_next(lines[starts[-1] :]):
                hidden_from = len(starts)
            starts[-1] = len(lines)
        elif word == b"endif" and starts:
            if hidden_from == len(starts):
                hidden_from = 0
            starts.pop()
    return b"\n".join(lines)
