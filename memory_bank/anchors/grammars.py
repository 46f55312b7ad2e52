"""The languages that anchors understand. Hooks never import this."""

import importlib
import os
from functools import cache

from tree_sitter import Language, Node, Parser

MAX_PARSED_BYTES = 4 * 1024 * 1024
# The grammar's package, and the function in it that gives the language.
_GRAMMARS = {
    **dict.fromkeys((".py", ".pyi"), ("python", "language")),
    **dict.fromkeys((".js", ".jsx", ".mjs", ".cjs"), ("javascript", "language")),
    **dict.fromkeys((".ts", ".mts", ".cts"), ("typescript", "language_typescript")),
    ".tsx": ("typescript", "language_tsx"),
    ".go": ("go", "language"),
    ".rs": ("rust", "language"),
}


@cache
def _parser(package: str, function: str) -> Parser:
    module = importlib.import_module(f"tree_sitter_{package}")
    return Parser(Language(getattr(module, function)()))


def parse(path: str, source: bytes) -> Node | None:
    """None for another language, or a file too large to parse."""
    grammar = _GRAMMARS.get(os.path.splitext(path)[1].lower())
    if grammar is None or len(source) > MAX_PARSED_BYTES:
        return None
    return _parser(*grammar).parse(source).root_node


def text(node: Node | None) -> str:
    if node is None:
        return ""
    return (node.text or b"").decode(errors="replace")
