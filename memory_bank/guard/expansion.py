"""Expanding a word as the shell would: quotes, variables, substitutions, braces and `~`."""

import os
from abc import abstractmethod
from collections.abc import Sequence

from tree_sitter import Node

from memory_bank import places
from memory_bank.guard import arguments, syntax
from memory_bank.guard.arguments import BREAK, DOWNLOAD, STREAM, UNKNOWN
from memory_bank.guard.effects import MAX_COMMAND_BYTES, Effects
from memory_bank.text import globs

LITERALS = ("word", "number", "regex", "extglob_pattern")


class Expander(Effects):
    """The part of the imagined shell that turns nodes into text. A word may hold commands, which `walk` follows."""

    def __init__(self, folder: str) -> None:
        super().__init__(folder)
        self.source = b""  # the script whose tree is being walked

    @abstractmethod
    def walk(self, node: Node, stdin: str) -> str:
        """Follow a statement, and return what it prints."""

    def text(self, node: Node) -> str:
        return self.source[node.start_byte : node.end_byte].decode(errors="replace")

    def word(self, pieces: Sequence[Node]) -> str:
        """What a word expands to. If that is several words, BREAK stands between them."""
        word = "".join([self.value(piece) for piece in pieces])
        raw = "".join(map(self.text, pieces)).lstrip("\n")
        has_quotes = "'" in raw or '"' in raw
        if "{" in word and not has_quotes:
            word = BREAK.join(globs.expand_braces(word, MAX_COMMAND_BYTES))
        if raw.startswith(("~", "{")):
            word = BREAK.join(map(_expand_tilde, word.split(BREAK)))
        return word

    def value(self, node: Node, *, is_quoted: bool = False) -> str:
        """What one piece of a word expands to."""
        raw = self.text(node)
        with self.nested():
            if node.type in LITERALS or not node.is_named:
                return syntax.unescape(raw.lstrip("\n"))
            if node.type == "raw_string":  # 'text'
                return raw[1:-1]
            if node.type == "ansi_c_string":  # $'text'
                return arguments.decode_escapes(raw[2:-1]).replace("\0", "")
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
            output = [self.walk(part, stdin) for part in syntax.statements(node)]
        return "".join(output).rstrip("\n")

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
        return syntax.unescape(self.source[start:end].decode(errors="replace"), '$`"\\')

    def _expansion(self, node: Node, raw: str) -> str:
        """The value of something that starts with `$` or a backtick."""
        if raw.startswith("`"):
            with self.subshell():
                return self.script(syntax.unescape(raw[1:-1], "$`\\"), "").rstrip("\n")
        if node.type == "command_substitution":
            return self.substitute(node, "")

        inner = "".join([self.walk(child, "") for child in node.named_children])  # ${NAME:-$(command)}
        if node.type not in ("simple_expansion", "expansion") or not node.named_children or DOWNLOAD in inner:
            return UNKNOWN
        name = self.text(node.named_children[0])
        if node.type == "expansion" and not _keeps_value(raw[len("${") + len(name) : -1]):
            return UNKNOWN
        return self._variable(name)

    def _variable(self, name: str) -> str:
        if name in self.variables:
            return self.variables[name]
        if name == "HOME":
            return places.home()
        if name == "PWD":
            return self.folder
        return UNKNOWN


def _keeps_value(modifier: str) -> bool:
    """Whether `${NAME<modifier>}` is as good as `$NAME` for a variable that is set: `${HOME:?}`, `${DIR%/}`."""
    return modifier in ("", "%/") or modifier.lstrip(":").startswith(("?", "-", "="))


def _expand_tilde(word: str) -> str:
    if "\0" in word:  # expanduser would raise
        return word
    return os.path.expanduser(word)
