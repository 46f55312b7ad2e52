"""Code as a row of tokens, without layout or comments.

The parser at most tells where comments and strings are. So a macro that it cannot read still counts, and the shape of
its trees is no part of a fingerprint.
"""

import re
import textwrap
from collections.abc import Iterator

from tree_sitter import Node

_COMMENTS = frozenset(("comment", "line_comment", "block_comment", "multiline_comment"))
_STRINGS = frozenset(
    (
        *("string", "string_literal", "encapsed_string", "raw_string_literal", "verbatim_string_literal"),
        *("interpolated_string_expression", "line_string_literal", "multi_line_string_literal"),
        *("multiline_string_literal", "char_literal", "character_literal", "character", "regex", "regex_literal"),
        *("heredoc", "nowdoc", "heredoc_body", "subshell", "shell_command_expression", "text"),
    )
)
# Comments and strings are here too, since the parser leaves the body of a `#define` whole.
_TOKEN = re.compile(
    r"""(?x)
        //.* | /\*(?s:.*?)(?:\*/|\Z) | \\\n
      | ^[ \t]*\#[ \t]*(?:end)?region\b.*      # C# folds
      | ( "(?:\\.|[^"\\\n])*+"? | '(?:\\.|[^'\\\n])' | \w+ | \+\+ | -- | \S )
    """,
    re.MULTILINE | re.ASCII,
)
# The grammars of Kotlin and Swift lose track of strings after an error, so these are read without them.
COMMENT_OR_STRING = re.compile(
    rb"""(?x)
        (?P<comment> //.* | /\*(?s:.*?)(?:\*/|\Z) )
      | (?<!\#)(?P<fence>\#++)"(?s:.*?)(?:"(?P=fence)|\Z)                  # #"raw"#
      | "{3}(?s:.*?)(?:"{3,}|\Z)
      | "(?: \$\{[^{}\n]*+\} | \\\([^()\n]*+(?:\([^()\n]*+\))?              # "${f("a")}", "\(f("a"))"
           | \\. | [^"\\\n] )*+"?
      | '(?:\\.|[^'\\\n])' | `[^`\n]*+`
    """
)
_OPTIONAL_SEMICOLONS = ("ruby", "kotlin", "swift")
_TWO_QUOTES = ("ruby", "php")


def of(source: bytes, root: Node, start: int, end: int, grammar: str) -> str:
    """The form of `source[start:end]`."""
    found: list[str] = []
    if grammar in ("kotlin", "swift"):
        pieces = ((*each.span(), not each["comment"]) for each in COMMENT_OR_STRING.finditer(source, start, end))
    else:
        nodes = _comments_and_strings(root, start, end)
        pieces = ((node.start_byte, node.end_byte, node.type in _STRINGS) for node in nodes)
    for piece_start, piece_end, is_string in pieces:
        found += _plain(source[start:piece_start])
        if is_string:
            found.append(_string(source[piece_start:piece_end].decode("latin-1"), grammar))
        start = piece_end
    found += _plain(source[start:end])
    if grammar in _OPTIONAL_SEMICOLONS:
        found = [token for token in found if token != ";"]
    pairs = zip(found, [*found[1:], ""], strict=False)
    return "\0".join(token for token, following in pairs if token != "," or following not in (")", "]", "}", ";"))


def _comments_and_strings(root: Node, start: int, end: int) -> Iterator[Node]:
    pending = [root.descendant_for_byte_range(start, end) or root]
    while pending:
        node = pending.pop()
        if node.end_byte <= start or node.start_byte >= end:
            continue
        if node.is_named and (node.type in _COMMENTS or node.type in _STRINGS):
            yield node
        else:
            pending += reversed(node.named_children)


def _plain(code: bytes) -> list[str]:
    return [token for token in _TOKEN.findall(code.decode("latin-1")) if token]


def _string(literal: str, grammar: str) -> str:
    opening, newline, rest = literal.partition("\n")
    if newline and (not opening or opening.endswith('"""') or opening.startswith("<<<")):
        return f"{opening}\n{textwrap.dedent(rest)}"  # a block of text moves with the code around it
    if grammar in _TWO_QUOTES and re.fullmatch(r"""'[^'"\\$]*'""", literal) and not re.search("#[{@]", literal):
        return f'"{literal[1:-1]}"'
    return literal
