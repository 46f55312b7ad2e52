"""Reading a bash command without running it, to find the simple commands and the redirections in it."""

from __future__ import annotations

import os
import re
import shlex
import sys
from collections.abc import Sequence
from functools import cache
from importlib.machinery import PathFinder
from itertools import pairwise
from typing import TYPE_CHECKING

from memory_bank import places
from memory_bank.chats import command_lines
from memory_bank.guard import powershell, programs
from memory_bank.guard.effects import MAX_COMMAND_BYTES, SimulatedShell, refuse_oversized
from memory_bank.guard.matching import Act
from memory_bank.guard.programs import BREAK, DOWNLOAD, STREAM, UNKNOWN
from memory_bank.text import globs

if TYPE_CHECKING:
    from tree_sitter import Node, Parser

_LITERALS = ("word", "number", "regex", "extglob_pattern")

_REDIRECTS = ("file_redirect", "heredoc_redirect", "herestring_redirect")

_Word = list["Node"]  # its pieces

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


def analyse_bash(command: str, folder: str) -> list[Act]:
    """Return the acts of a command, in order. Raise MemoryBankError if it is too large or too deeply nested."""
    refuse_oversized(command)
    walker = BashReader(folder)
    walker.script(command.replace("\r\n", "\n").replace("\0", ""), "")
    return walker.acts


def analyse_without_parser(command: str, folder: str) -> list[Act]:
    """Return the acts of a command's plain start, so that plain denials still hold where the parser is broken.

    This reads words, quotes, lists, pipes and redirections, and stops at the first thing that needs more.
    """
    reader = _PlainReader(folder)
    reader.script(command, "")
    return reader.acts


class BashReader(SimulatedShell):
    """A simulated bash, which walks the syntax tree: it turns words into text, and follows statements."""

    def __init__(self, folder: str) -> None:
        super().__init__(folder)
        self.source = b""  # the script whose tree is being walked
        self._trailing_redirects: dict[int, list[Node]] = {}  # by the id of the node that they belong to

    def text(self, node: Node) -> str:
        return self.source[node.start_byte : node.end_byte].decode(errors="replace")

    def word(self, pieces: Sequence[Node]) -> str:
        """Return what a word expands to. If that is several words, BREAK stands between them."""
        word = "".join([self.value(piece) for piece in pieces])
        raw = "".join(map(self.text, pieces)).lstrip("\n")
        has_quotes = "'" in raw or '"' in raw
        if "{" in word and not has_quotes:
            word = BREAK.join(globs.expand_braces(word, MAX_COMMAND_BYTES))
        if raw.startswith(("~", "{")):
            word = BREAK.join(map(_expand_tilde, word.split(BREAK)))
        return word

    def value(self, node: Node, *, is_quoted: bool = False) -> str:
        """Return what one piece of a word expands to."""
        raw = self.text(node)
        with self.nested():
            if node.type in _LITERALS or not node.is_named:
                return _unescape(raw.lstrip("\n"))
            if node.type == "raw_string":  # 'text'
                return raw[1:-1]
            if node.type == "ansi_c_string":  # $'text'
                return programs.decode_escapes(raw[2:-1]).replace("\0", "")
            if node.type in ("concatenation", "command_name"):
                return "".join([self.value(child) for child in node.children])
            if node.type == "string":
                return self._double_quoted(node)
            if node.type == "process_substitution":
                return STREAM + self.substitute(node, "")
            value = self._expansion(node, raw.strip())
        with self.nested(len(value)):
            if is_quoted:
                return value
            return BREAK.join(value.split())

    def substitute(self, node: Node, stdin: str) -> str:
        """Follow the commands in `$(...)`, `<(...)` or `>(...)`, and return what they print."""
        with self.subshell():
            return self._sequence(_statements_in(node), stdin).rstrip("\n")

    def _double_quoted(self, node: Node) -> str:
        pieces = []
        position = node.start_byte + 1
        for child in node.named_children:
            if child.type == "string_content":
                continue
            # The grammar counts the blanks before an expansion as part of it.
            start = child.end_byte - len(self.source[child.start_byte : child.end_byte].lstrip())
            pieces.append(self._quoted_text(position, start))
            pieces.append(self.value(child, is_quoted=True))
            position = child.end_byte
        pieces.append(self._quoted_text(position, node.end_byte - 1))
        return "".join(pieces)

    def _quoted_text(self, start: int, end: int) -> str:
        return _unescape(self.source[start:end].decode(errors="replace"), '$`"\\')

    def _expansion(self, node: Node, raw: str) -> str:
        """Return the value of something that starts with `$` or a backtick."""
        if raw.startswith("`"):
            with self.subshell():
                return self.script(_unescape(raw[1:-1], "$`\\"), "").rstrip("\n")
        if node.type == "command_substitution":
            return self.substitute(node, "")

        inner = "".join([self.walk(child, "") for child in node.named_children])  # ${NAME:-$(command)}
        if node.type not in ("simple_expansion", "expansion") or not node.named_children or DOWNLOAD in inner:
            return UNKNOWN
        name = self.text(node.named_children[0])
        if node.type == "expansion" and not _keeps_value(raw[len("${") + len(name) : -1]):
            return UNKNOWN
        preset = {"HOME": places.home(), "PWD": self.folder}
        return self.variables.get(name, preset.get(name, UNKNOWN))

    def script(self, text: str, stdin: str, *, is_fragment: bool = False) -> str:
        outer_source = self.source
        self.source = text.replace(BREAK, " ").encode(errors="replace")
        with self.nested(len(text) + 100):
            root = _parse_tree(self.source)
            output = self.walk(root, stdin)
            if root.has_error and not is_fragment:
                self._follow_fragments(root, stdin)
        self.source = outer_source
        return output

    def windows_script(self, name: str, words: list[str]) -> str:
        return powershell.follow_windows_shell(self, name, words, BashReader)

    def _follow_fragments(self, root: Node, stdin: str) -> None:
        """Try each piece of text that does not parse as a command, since it may still run."""
        self.acts.append(Act("", ("text that does not parse as bash",)))
        parts = [root] if root.is_error else root.children
        for part in parts:
            if part.has_error:
                for fragment in _split_unparsed(self.text(part)):
                    self.script(fragment, stdin, is_fragment=True)

    def walk(self, node: Node, stdin: str) -> str:
        with self.nested():
            redirects = self._trailing_redirects.pop(node.id, [])
            if node.type == "command":
                return self._command(node, _redirects_in(node) + redirects, stdin)
            if node.type == "redirected_statement":
                return self._redirected(node, _redirects_in(node) + redirects, stdin)
            stdin = self._redirect_input(redirects, stdin)
            output = self._compound(node, stdin)
            return self._redirect_output(redirects, output)

    def _compound(self, node: Node, stdin: str) -> str:
        if node.type == "pipeline":
            for stage in _statements_in(node):
                stdin = self.walk(stage, stdin)
            return stdin
        if node.type == "variable_assignment":
            self._assign(node)
            return ""
        if node.type in ("command_substitution", "process_substitution"):
            self.value(node)
            return ""
        if node.type in _REDIRECTS:
            return self._redirect_output([node], "")
        if node.type == "for_statement":
            return self._for_loop(node, stdin)
        if node.type == "subshell":
            with self.subshell():
                return self._sequence(_statements_in(node), stdin)
        return self._sequence(_statements_in(node), stdin)

    def _sequence(self, statements: list[Node], stdin: str) -> str:
        return "".join([self.walk(statement, stdin) for statement in statements])

    def _assign(self, node: Node) -> None:
        name = node.child_by_field_name("name")
        value = node.child_by_field_name("value")
        expanded = self.word([value]) if value else ""
        self.variables[self.text(name) if name else ""] = expanded

    def _for_loop(self, node: Node, stdin: str) -> str:
        """Follow a loop's body once, with the variable standing for all of its values."""
        statements = _statements_in(node)
        variable = node.child_by_field_name("variable")
        if not variable:
            return self._sequence(statements, stdin)
        values = [self.word([value]) for value in node.children_by_field_name("value")]
        self.variables[self.text(variable)] = BREAK.join(values) or UNKNOWN
        return self._sequence(statements[-1:], stdin)

    def _redirected(self, node: Node, redirects: list[Node], stdin: str) -> str:
        """Follow a statement that has redirections.

        The grammar hangs a redirection on the whole of `a && b | c`, where the shell gives it to `c`.
        """
        body = node.child_by_field_name("body")
        if body is None:
            return self._redirect_output(redirects, self._redirect_input(redirects, ""))
        last = body
        while last.type in ("list", "pipeline", "negated_command") and last.named_children:
            last = last.named_children[-1]
        self._trailing_redirects[last.id] = redirects
        return self.walk(body, stdin)

    def _command(self, node: Node, redirects: list[Node], stdin: str) -> str:
        pieces = []
        for child in node.children:
            if child.type in ("variable_assignment", "subshell"):
                self.walk(child, stdin)
            elif child.type not in _REDIRECTS:
                pieces.append(child)

        late_words = self._expand(self._words_after(redirects))
        lines = [self._expand(line) for line in _split_lines(pieces, self.source)]
        for earlier in lines[:-1]:
            self.run(_split_at_breaks(earlier), stdin)

        words = [word for word in _split_at_breaks(lines[-1] + late_words) if word]
        output = self.run(words, self._redirect_input(redirects, stdin))
        return self._redirect_output(redirects, output)

    def _expand(self, words: list[_Word]) -> list[str]:
        return [self.word(word) for word in words]

    def _words_after(self, redirects: list[Node]) -> list[_Word]:
        """Return the command's words that stand after a redirection: the `b` of `rm a 2>log b`."""
        words = []
        for redirect in redirects:
            words += self._words_of(redirect, "destination")[1:]
            words += self._words_of(redirect, "argument")
        return words

    def _words_of(self, redirect: Node, field: str) -> list[_Word]:
        """Return a redirection's words. Lines that the grammar ran into it are followed apart, by `_file_redirect`."""
        return _split_lines(redirect.children_by_field_name(field), self.source)[0]

    def _redirect_input(self, redirects: Sequence[Node], stdin: str) -> str:
        """Return what the command reads, after its redirections."""
        for redirect in redirects:
            if redirect.type == "herestring_redirect":
                stdin = self.word(redirect.named_children[-1:])
            elif redirect.type == "heredoc_redirect":
                stdin = self._here_document(redirect)
            elif _redirect_operator(redirect) == "<":
                words = self._words_of(redirect, "destination")
                if words:
                    stdin = self._read_from(words[0])
        return stdin

    def _read_from(self, source: _Word) -> str:
        path = self.word(source)
        self.note_redirect("<", path)
        if path.startswith(STREAM):
            return path.removeprefix(STREAM)
        return UNKNOWN

    def _here_document(self, redirect: Node) -> str:
        parts = {child.type: self.text(child) for child in redirect.named_children}
        body = parts.get("heredoc_body", "")
        marker = parts.get("heredoc_start", "")
        if any(quote in marker for quote in "'\"\\"):  # <<'EOF' expands nothing
            return body
        for command in _heredoc_commands(body):
            with self.subshell():
                self.script(command, "")
        return _unescape(body, "$`\\")

    def _redirect_output(self, redirects: Sequence[Node], output: str) -> str:
        """Follow where the command's output goes, and return what comes out in the end."""
        for redirect in redirects:
            if redirect.type == "heredoc_redirect":
                output = self._after_marker(redirect, output)
            else:
                self._file_redirect(redirect, output)
        return output

    def _after_marker(self, redirect: Node, output: str) -> str:
        """Follow the rest of a here-document's first line: the `| sh` of `cat <<EOF | sh`."""
        for child in redirect.named_children:
            if not child.type.startswith("heredoc_") and child.type not in _LITERALS:
                output = self.walk(child, output) or output
        return output

    def _file_redirect(self, redirect: Node, output: str) -> None:
        words, *later_lines = _split_lines(redirect.children_by_field_name("destination"), self.source)
        operator = _redirect_operator(redirect)
        if ">" in operator and words:
            self._write_to(words[0], operator, output)
        for line in later_lines:
            self.run(self._expand(line), "")

    def _write_to(self, target: _Word, operator: str, output: str) -> None:
        if self.text(target[0]).startswith(">("):
            self.substitute(target[0], output)
            return
        path = self.word(target)
        if operator.endswith("&") and path.isdecimal():  # 2>&1 names no file
            return
        self.note_redirect(operator, path)


def _keeps_value(modifier: str) -> bool:
    """Return True if `${NAME<modifier>}` is as good as `$NAME` for a variable that is set: `${HOME:?}`, `${DIR%/}`."""
    return modifier in ("", "%/") or modifier.lstrip(":").startswith(("?", "-", "="))


def _expand_tilde(word: str) -> str:
    if "\0" in word:  # expanduser would raise
        return word
    return os.path.expanduser(word)


def _redirects_in(node: Node) -> list[Node]:
    return [child for child in node.named_children if child.type in _REDIRECTS]


def _split_at_breaks(words: list[str]) -> list[str]:
    return BREAK.join(words).split(BREAK)


class _PlainReader(SimulatedShell):
    def script(self, text: str, stdin: str) -> str:
        words: list[str] = []
        redirect = ""  # one that still waits for its file
        with self.nested(len(text) + 100):
            for kind, token in command_lines.tokens(text.replace("\n", f" {command_lines.NEWLINE} ")):
                if token == "(" and len(words) == 1:  # a function is defined, and not run
                    return ""
                if token in ("(", ")") or token.startswith("<<") or (kind == "word" and _literal_word(token) is None):
                    return self.run([*words, UNKNOWN], stdin)
                if kind == "operator":
                    output = self.run(words, stdin)
                    words, stdin = [], output if token == "|" else ""
                elif kind == "redirect":
                    redirect = token if command_lines.takes_file(token) else ""
                elif kind == "word":
                    words += self._argument(_literal_word(token) or "", redirect)
                    redirect = ""
            return self.run(words, stdin)

    def windows_script(self, name: str, words: list[str]) -> str:
        return powershell.follow_windows_shell(self, name, words, _PlainReader)

    def _argument(self, word: str, redirect: str) -> list[str]:
        """Return the word, unless it is the file of a redirection."""
        if not redirect:
            return [word]
        self.note_redirect(redirect, word)
        return []


def _literal_word(token: str) -> str | None:
    """Return a word without its quotes, or None if the shell would expand more than a `~` in it."""
    if re.search(r"[$`{}]", re.sub(r"'[^']*'|\\.", "", token)):
        return None
    try:
        word = "".join(shlex.split(token)).replace(f" {command_lines.NEWLINE} ", "\n")
        return os.path.expanduser(word) if token.startswith("~") else word
    except ValueError:  # a quote is left open
        return None


@cache
def _parser() -> Parser:
    from tree_sitter import Language, Parser  # here, so that `analyse_without_parser` works where this import fails

    # The grammar's package imports importlib.resources, which costs more than a whole hook. Only its binding is needed.
    package = PathFinder.find_spec(_GRAMMAR, sys.path)
    spec = package and PathFinder.find_spec(f"{_GRAMMAR}._binding", package.submodule_search_locations)
    if not spec or not spec.loader or not (binding := spec.loader.create_module(spec)):
        raise ImportError(f"{_GRAMMAR} is not installed")
    spec.loader.exec_module(binding)
    return Parser(Language(binding.language()))


def _parse_tree(source: bytes) -> Node:
    """Return the root of the syntax tree. It gives positions only: read a node's text from `source`.

    The grammar's scanner crashes on some characters beyond ASCII. None of those is shell syntax, so it sees a filler.
    """
    return _parser().parse(source.translate(_ASCII_ONLY)).root_node


def _statements_in(node: Node) -> list[Node]:
    """Return a node's parts in order.

    `a && b && c` nests to the left, and is flattened so that its length costs no depth.
    """
    found = []
    pending = node.named_children[::-1]
    while pending:
        child = pending.pop()
        if child.type == "list":
            pending += child.named_children[::-1]
        elif child.type != "comment":
            found.append(child)
    return found


def _split_lines(nodes: Sequence[Node], source: bytes) -> list[list[_Word]]:
    """Return a command's nodes as the shell sees them: one or more lines, each a list of words.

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


def _unescape(raw: str, escapable: str = "") -> str:
    """Remove the backslashes before `escapable` characters, or before any if none are given. Join continued lines."""

    def replace(escape: re.Match[str]) -> str:
        character = escape[1]
        if character == "\n":
            return ""
        if not escapable or character in escapable:
            return character
        return escape[0]

    return re.sub(r"\\(.)", replace, raw, flags=re.DOTALL)


def _heredoc_commands(body: str) -> list[str]:
    """Return the commands in a here-document that expands. The grammar misses those in backticks or after an indent."""
    found = re.findall(_SUBSTITUTION, body, re.VERBOSE | re.DOTALL)
    commands = (in_brackets or in_backticks for in_brackets, in_backticks in found)
    return [command for command in commands if command]


def _split_unparsed(broken: str) -> list[str]:
    """Split text that did not parse wherever a command could start."""
    return [piece for piece in re.split(_COMMAND_START, broken, flags=re.VERBOSE) if piece.strip()]


def _redirect_operator(redirect: Node) -> str:
    """Return a redirection's operator, such as `<`, `>>` or `>&`."""
    for child in redirect.children:
        if not child.is_named:
            return child.type
    return ""
