"""JSON with comments, as hosts' settings and our policy files are written."""

import re

_STRING_OR_COMMENT = r"""
    " (?: [^"\\]++ | \\. )*+ "?     # "https://example.org" holds no comment
    | // [^\n]*+                    # // to the end of the line
    | /\* .*? (?: \*/ | \Z )        # /* a block */
"""


def without_comments(source: str) -> str:
    """Comments become spaces, so that every line and column stays where the user sees it."""
    if "//" not in source and "/*" not in source:
        return source
    return re.sub(_STRING_OR_COMMENT, _blank_comment, source, flags=re.VERBOSE | re.DOTALL)


def without_comments_anywhere(source: str) -> str:
    """As a careless reader has it, which takes `//` for a comment inside a string too. Lines keep their numbers."""
    return re.sub(r"(?s)//[^\n]*|/\*.*?\*/", lambda comment: "\n" * comment[0].count("\n"), source)


def _blank_comment(found: re.Match[str]) -> str:
    piece = found[0]
    is_unclosed = piece.startswith("/*") and not piece[2:].endswith("*/")
    if piece.startswith('"') or is_unclosed:  # the JSON parser then names the place
        return piece
    return "\n".join(" " * len(line) for line in piece.split("\n"))
