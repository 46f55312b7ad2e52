"""Parsing shell text with tree-sitter-bash, and reading the pieces of its tree."""

import re
import sys
from collections.abc import Iterator, Sequence
from functools import cache
from importlib.machinery import PathFinder

from tree_sitter import Language, Node, Parser

from memory_bank.errors import MemoryBankError
from memory_bank.guard.arguments import BREAK

_GRAMMAR = "tree_sitter_bash"
_ASCII_ONLY = bytes(min(byte, 127) for byte in range(256))


@cache
def _parser() -> Parser:
    # The grammar's package imports importlib.resources, which costs more than a whole hook. Only its binding is needed.
    package = PathFinder.find_spec(_GRAMMAR, sys.path)
    spec = package and PathFinder.find_spec(f"{_GRAMMAR}._binding", package.submodule_search_locations)
    if not spec or not spec.loader or not (binding := spec.loader.create_module(spec)):
        raise ImportError(f"{_GRAMMAR} is not installed")
    spec.loader.exec_module(binding)
    return Parser(Language(binding.language()))


def parse(source: bytes) -> Node:
    """The tree gives positions only: read a node's text from `source`.

    The grammar's scanner crashes on some characters beyond ASCII. None of those is shell syntax, so it sees a filler.
    """
    return _parser().parse(source.translate(_ASCII_ONLY)).root_node


def statements(node: Node) -> list[Node]:
    """A node's parts in order. `a && b && c` nests to the left, and is flattened so that its length costs no depth."""
    found, pending = [], node.named_children[::-1]
    while pending:
        child = pending.pop()
        if child.type == "list":
            pending += child.named_children[::-1]
        elif child.type != "comment":
            found.append(child)
    return found


def lines(nodes: Sequence[Node], source: bytes) -> Iterator[list[list[Node]]]:
    """A command's nodes as commands, of words, of pieces.

    The grammar runs some lines together (after a long pipeline, or before a backslash) and cuts some words in two.
    """
    words: list[list[Node]] = []
    end = 0
    for node in nodes:
        gap = source[end : node.start_byte].replace(b"\\\n", b"") if words else b" "
        if words and ((b"\n" in gap and not gap.strip()) or source[node.start_byte : node.start_byte + 1] == b"\n"):
            yield words
            words = []
        if gap or not words:
            words.append([])
        words[-1].append(node)
        end = node.end_byte
    yield words


def unescape(raw: str, escapable: str = "") -> str:
    """Without `escapable`, a backslash quotes any character."""
    if "\\" not in raw:
        return raw
    return re.sub(
        r"(?s)\\(.)", lambda match: "" if match[1] == "\n" else match[not escapable or match[1] in escapable], raw
    )


def decode_escapes(raw: str) -> str:
    """As in `$'...'` and printf's format."""
    return raw.encode("latin-1", "backslashreplace").decode("unicode_escape", "ignore") if "\\" in raw else raw


def expand_braces(word: str, limit: int) -> str:
    words = [word]
    while "," in words[0] and (group := re.search(r"\{([^{},]*+(?:,[^{},]*+)++)\}", words[0])):
        choices = group[1].split(",")
        if len(words) * len(choices) * len(word) > limit:
            raise MemoryBankError("its braces expand too far")
        words = [each.replace(group[0], choice, 1) for each in words for choice in choices]
    return BREAK.join(words)


def substitutions(body: str) -> list[str]:
    """The commands in a here-document that expands. The grammar misses those in backticks or after an indent."""
    if "$(" not in body and "`" not in body:
        return []
    found = re.findall(r"(?s)\\.|\$\(((?:[^()]|\([^()]*+\))*+)\)|`([^`]*+)`", body)
    return [first or second for first, second in found if first or second]


def fragments(broken: str) -> list[str]:
    """Text that did not parse, cut wherever a command could start."""
    return [piece for piece in re.split(r"[;&|\n(){}`]+|\b(?:then|do|else)\s", broken) if piece.strip()]
