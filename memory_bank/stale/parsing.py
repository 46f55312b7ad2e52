"""Parsing source files with tree-sitter, and reading them as tokens. Hooks never import this."""

import importlib
import os
import re
import textwrap
from collections.abc import Callable, Iterator
from functools import cache

from tree_sitter import Language, Node, Parser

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
FILE_ENDINGS = tuple(_GRAMMARS)
# The package and its function, where they are not `tree_sitter_GRAMMAR.language`.
_LOADERS = {
    "typescript": ("typescript", "language_typescript"),
    "tsx": ("typescript", "language_tsx"),
    "php": ("php", "language_php"),
}

# What trips up a parser is blanked out, so that every other byte keeps its place.
_ATTRIBUTES = rb"""(?mx)
    \b(?:class|struct)[ ]+ ([A-Z][A-Z0-9_]++) (?=[ ]+\w++\s*+(?:final\b|[:{]))    # class DLL_EXPORT Pool {
  | (?:\)|\bconst|\boverride|\bnoexcept)\s++
    ([A-Z]++_[A-Z0-9_]++(?:\([^()]*+\))?) (?=\s*+[;{])                           # void get() LOCKS_EXCLUDED(mu);
  | \w\s++ ([A-Z_]+_BY\([^()]*+\))                                               # int size GUARDED_BY(mu);
  | ^[ ]*+ ([A-Z0-9_]+_(?:EXPORT|API)) (?=[ ]+\w)                                # DLL_EXPORT int get();
"""
_IF_DIRECTIVE = re.compile(rb"[ \t]*#[ \t]*(if|el|endif)")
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
_BRACKET_OR_KEYWORD = re.compile(rb"[(){}]|\b(?:fun|func|va[lr]|let|init|%s)\b" % b"|".join(_TYPE_WORDS))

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
_COMMENT_OR_STRING = re.compile(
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


def grammar_of(path: str) -> str:
    """Return the name of the file's grammar, or ""."""
    return _GRAMMARS.get(os.path.splitext(path)[1].lower(), "")


def parse(path: str, source: bytes) -> Node | None:
    """Return a file's syntax tree, or None if it has no installed grammar or is too large.

    Macros may be blanked out in the nodes' text. Their positions are those in `source`.
    """
    if not grammar_of(path) or len(source) > MAX_PARSED_BYTES:
        return None
    flawed = []
    for root in _parse_attempts(path, source):
        if not root.has_error:
            return root
        flawed.append(root)
    return min(flawed, key=_bytes_in_error, default=None)


def node_text(node: Node | None) -> str:
    if node is None:
        return ""
    return (node.text or b"").decode(errors="replace")


def token_form(source: bytes, root: Node, start: int, end: int, grammar: str) -> str:
    """Return `source[start:end]` as a row of tokens, without layout or comments.

    The parser at most tells where comments and strings are. So a macro that it cannot read still counts, and the shape
    of its trees is no part of a fingerprint.
    """
    found: list[str] = []
    if grammar in ("kotlin", "swift"):
        pieces = ((*each.span(), not each["comment"]) for each in _COMMENT_OR_STRING.finditer(source, start, end))
    else:
        nodes = _comments_and_strings(root, start, end)
        pieces = ((node.start_byte, node.end_byte, node.type in _STRINGS) for node in nodes)
    for piece_start, piece_end, is_string in pieces:
        found += _code_tokens(source[start:piece_start])
        if is_string:
            found.append(_string_token(source[piece_start:piece_end].decode("latin-1"), grammar))
        start = piece_end
    found += _code_tokens(source[start:end])
    if grammar in _OPTIONAL_SEMICOLONS:
        found = [token for token in found if token != ";"]
    pairs = zip(found, [*found[1:], ""], strict=False)
    return "\0".join(token for token, following in pairs if token != "," or following not in (")", "]", "}", ";"))


@cache
def _parser(grammar: str) -> Parser | None:
    package, function = _LOADERS.get(grammar, (grammar, "language"))
    try:
        module = importlib.import_module(f"tree_sitter_{package}")
        return Parser(Language(getattr(module, function)()))
    except (ImportError, ValueError):  # not installed, or built for another tree-sitter
        return None


def _parse_attempts(path: str, source: bytes) -> Iterator[Node]:
    candidates = [grammar_of(path)]
    if path.lower().endswith(".h"):
        candidates.append("c")
    for grammar in candidates:
        if parser := _parser(grammar):
            for reading in _parsable_versions(grammar, source):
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


def _parsable_versions(grammar: str, source: bytes) -> Iterator[bytes]:
    """Yield versions of a file with more and more blanked out, for a parser to try in turn."""
    has_conditions = grammar in ("c", "cpp", "c_sharp", "swift") and _IF_DIRECTIVE.search(source)
    if grammar in ("c", "cpp"):
        source = re.sub(_ATTRIBUTES, _without_attribute, source)
    if grammar == "kotlin":
        source = re.sub(_TOP_ANNOTATION, lambda match: b"open".ljust(len(match[0])), source)
    # C#'s grammar can pass over all that lies under `#elif` or `#else`, and report no error.
    if not (grammar == "c_sharp" and has_conditions):
        yield source
    if grammar in ("kotlin", "swift"):
        source = _COMMENT_OR_STRING.sub(_without_text, source)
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
    """Blank out a comment, or fill a double-quoted string with underscores. Other strings stay."""
    if match["comment"]:
        return _blank(match[0])
    if match[0].startswith((b"`", b"'")) or len(match[0]) < 2:
        return match[0]
    return b'"' + b"_" * (len(match[0]) - 2) + b'"'


def _without_bodies(source: bytes) -> bytes:
    """Blank out all in braces but the members of types, so that an unreadable statement loses no definition."""
    kept = bytearray(source)
    keyword = b""
    parentheses = depth = start = 0
    for landmark in _BRACKET_OR_KEYWORD.finditer(source):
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
    """Return True if these lines are whole statements or definitions, so that others can follow them."""
    code = _COMMENT_OR_STRING.sub(_without_text, b"\n".join(branch)).strip()
    is_balanced = code.count(b"(") == code.count(b")") and code.count(b"{") == code.count(b"}")
    return is_balanced and code[-1:] in (b"", b";", b"}", b",")


def _without_conditions(source: bytes, *, keeps_next: Callable[[list[bytes]], bool]) -> bytes:
    """Blank out the `#if` directives, and each branch that `keeps_next` rejects when given the one before.

    Where both branches of an `#if` open the same brace, only one can stay.
    """
    lines: list[bytes] = []
    starts: list[int] = []  # the first line of each open branch
    hidden_from = 0  # the depth of the `#else` that is being blanked
    is_continued = False
    for line in source.split(b"\n"):
        found = _IF_DIRECTIVE.match(line)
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


def _code_tokens(code: bytes) -> list[str]:
    return [token for token in _TOKEN.findall(code.decode("latin-1")) if token]


def _string_token(literal: str, grammar: str) -> str:
    """Return a string literal without what a formatter may change: its indentation and its kind of quotes."""
    opening, newline, rest = literal.partition("\n")
    if newline and (not opening or opening.endswith('"""') or opening.startswith("<<<")):
        return f"{opening}\n{textwrap.dedent(rest)}"  # a block of text moves with the code around it
    if grammar in _TWO_QUOTES and re.fullmatch(r"""'[^'"\\$]*'""", literal) and not re.search("#[{@]", literal):
        return f'"{literal[1:-1]}"'
    return literal
