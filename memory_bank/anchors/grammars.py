"""The languages that anchors understand. Hooks never import this."""

import importlib
import os
from collections.abc import Iterator
from functools import cache

from tree_sitter import Language, Node, Parser

from memory_bank.anchors import macros

MAX_PARSED_BYTES = 4 * 1024 * 1024
# Each file ending, and its grammar.
_GRAMMARS = {
    **dict.fromkeys((".py", ".pyi"), "python"),
    **dict.fromkeys((".js", ".jsx", ".mjs", ".cjs"), "javascript"),
    **dict.fromkeys((".ts", ".mts", ".cts"), "typescript"),
    ".tsx": "tsx",
    ".go": "go",
    ".rs": "rust",
    ".java": "java",
    ".cs": "c_sharp",
    ".c": "c",
    **dict.fromkeys((".h", ".cc", ".cpp", ".cxx", ".c++", ".hh", ".hpp", ".hxx", ".h++", ".ipp", ".tpp"), "cpp"),
    **dict.fromkeys((".rb", ".rake", ".gemspec"), "ruby"),
    ".php": "php",
    **dict.fromkeys((".kt", ".kts"), "kotlin"),
    ".swift": "swift",
}
ENDINGS = tuple(_GRAMMARS)
# The package and its function, where they are not `tree_sitter_GRAMMAR.language`.
_LOADERS = {
    "typescript": ("typescript", "language_typescript"),
    "tsx": ("typescript", "language_tsx"),
    "php": ("php", "language_php"),
}


def of(path: str) -> str:
    """The name of the file's grammar, or ""."""
    return _GRAMMARS.get(os.path.splitext(path)[1].lower(), "")


@cache
def _parser(grammar: str) -> Parser | None:
    package, function = _LOADERS.get(grammar, (grammar, "language"))
    try:
        module = importlib.import_module(f"tree_sitter_{package}")
        return Parser(Language(getattr(module, function)()))
    except (ImportError, ValueError):  # not installed, or built for another tree-sitter
        return None


def parse(path: str, source: bytes) -> Node | None:
    """None for another language, one whose grammar is not installed, or a file too large to parse.

    Macros may be blanked out in the nodes' text. Their positions are those in `source`.
    """
    if not of(path) or len(source) > MAX_PARSED_BYTES:
        return None
    flawed = []
    for root in _attempts(path, source):
        if not root.has_error:
            return root
        flawed.append(root)
    return min(flawed, key=_bytes_in_error, default=None)


def _attempts(path: str, source: bytes) -> Iterator[Node]:
    candidates = [of(path)]
    if path.lower().endswith(".h"):
        candidates.append("c")
    for grammar in candidates:
        if parser := _parser(grammar):
            for reading in macros.readings(grammar, source):
                yield parser.parse(reading).root_node


def _bytes_in_error(root: Node) -> int:
    total = 0
    pending = [root]
    while pending:
        node = pending.pop()
        if node.is_error or node.is_missing:
            total += node.end_byte - node.start_byte + 1
        else:
            pending += [child for child in node.children if child.has_error]
    return total


def text(node: Node | None) -> str:
    if node is None:
        return ""
    return (node.text or b"").decode(errors="replace")
