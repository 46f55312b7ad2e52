"""Parsing shell text with tree-sitter-bash, and reading the pieces of its tree."""

import re
import sys
from collections.abc import Sequence
from functools import cache
from importlib.machinery import PathFinder
from itertools import pairwise

from tree_sitter import Language, Node, Parser

Word = list[Node]  # its pieces

_GRAMMAR = "tree_sitter_bash"
_ASCII_ONLY = bytes(min(byte, 127) for byte in range(256))
_SUBSTITUTION = r"""
    \\.                                         # \$ starts nothing
    | \$\( ( (?: [^()] | \( [^()]*+ \) )*+ ) \) # $(date), with one level of brackets inside
    | ` ( [^`]*+ ) `                            # `date`
"""
_COMMAND_START = r"""
    [;&|\n(){}`]+                               # a && b
    | \b (?: then | do | else ) \s              # then b
"""


@cache
def _parser() -> Parser:
    # The grammar's package imports importlib.resources, which costs more than a whole hook. Only its binding is needed.
    package = PathFinder.find_spec(_GRAMMAR, sys.path)
    missing = ImportError(f"{_GRAMMAR} is not installed")
    if not package:
        raise missing
    spec = PathFinder.find_spec(f"{_GRAMMAR}._binding", package.submodule_search_locations)
    if not spec or not spec.loader:
        raise missing
    binding = spec.loader.create_module(spec)
    if not binding:
        raise missing
    spec.loader.exec_module(binding)
    return Parser(Language(binding.language()))


def parse(source: bytes) -> Node:
    """The tree gives positions only: read a node's text from `source`.

    The grammar's scanner crashes on some characters beyond ASCII. None of those is shell syntax, so it sees a filler.
    """
    return _parser().parse(source.translate(_ASCII_ONLY)).root_node


def statements(node: Node) -> list[Node]:
    """A node's parts in order. `a && b && c` nests to the left, and is flattened so that its length costs no depth."""
    found = []
    pending = node.named_children[::-1]
    while pending:
        child = pending.pop()
        if child.type == "list":
            pending += child.named_children[::-1]
        elif child.type != "comment":
            found.append(child)
    return found


def lines(nodes: Sequence[Node], source: bytes) -> list[list[Word]]:
    """A command's nodes as the shell sees them: one or more lines, each a list of words.

    The grammar runs some lines together (after a long pipeline, or before a backslash) and cuts some words in two.
    """
    if not nodes:
        return [[]]
    found = [[[nodes[0]]]]
    for previous, node in pairwise(nodes):
        gap = source[previous.end_byte : node.start_byte].replace(b"\\\n", b"")
        starts_line = (b"\n" in gap and gap.isspace()) or source.startswith(b"\n", node.start_byte)
        line = found[-1]
        if starts_line:
            found.append([[node]])
        elif gap:
            line.append([node])
        else:
            line[-1].append(node)
    return found


def unescape(raw: str, escapable: str = "") -> str:
    """Remove the backslashes before `escapable` characters, or before any if none are given. Join continued lines."""
    if "\\" not in raw:
        return raw

    def replace(escape: re.Match[str]) -> str:
        character = escape[1]
        if character == "\n":
            return ""
        if not escapable or character in escapable:
            return character
        return escape[0]

    return re.sub(r"\\(.)", replace, raw, flags=re.DOTALL)


def substitutions(body: str) -> list[str]:
    """The commands in a here-document that expands. The grammar misses those in backticks or after an indent."""
    if "$(" not in body and "`" not in body:
        return []
    found = re.findall(_SUBSTITUTION, body, re.VERBOSE | re.DOTALL)
    commands = (in_brackets or in_backticks for in_brackets, in_backticks in found)
    return [command for command in commands if command]


def fragments(broken: str) -> list[str]:
    """Text that did not parse, cut wherever a command could start."""
    return [piece for piece in re.split(_COMMAND_START, broken, flags=re.VERBOSE) if piece.strip()]


def redirect_operator(redirect: Node) -> str:
    """Such as `<`, `>>` or `>&`."""
    for child in redirect.children:
        if not child.is_named:
            return child.type
    return ""
