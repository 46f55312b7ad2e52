"""Walking a shell command's tree without running it, to find the simple commands and the redirections in it."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from tree_sitter import Node

from memory_bank import places
from memory_bank.errors import MemoryBankError
from memory_bank.guard import syntax
from memory_bank.guard.acts import Act
from memory_bank.guard.arguments import BREAK, DOWNLOAD, STREAM, UNKNOWN
from memory_bank.guard.effects import Effects

MAX_COMMAND_BYTES = 256 * 1024
MAX_DEPTH = 100
_MAX_EXPANDED = 16 * MAX_COMMAND_BYTES
_REDIRECTS = ("file_redirect", "heredoc_redirect", "herestring_redirect")
_LITERALS = ("word", "number", "regex", "extglob_pattern")


def analyse(command: str, folder: str) -> list[Act]:
    """Raises MemoryBankError past the limits."""
    if len(command.encode(errors="replace")) > MAX_COMMAND_BYTES:
        raise MemoryBankError(f"it is over the limit of {MAX_COMMAND_BYTES // 1024} KiB")
    walker = _Walker(folder)
    walker.script(command.replace("\r\n", "\n").replace("\0", ""), "")
    return walker.acts


class _Walker(Effects):
    """Each step takes what a command would get on stdin, and returns what it would print, as far as that is known."""

    def __init__(self, folder: str) -> None:
        super().__init__(folder)
        self._source = b""
        self._depth = self._spent = 0
        self._trailing: dict[int, list[Node]] = {}

    @contextmanager
    def nested(self, size: int = 0) -> Iterator[None]:
        self._depth += 1
        self._spent += size
        if self._depth > MAX_DEPTH:
            raise MemoryBankError(f"it is nested more than {MAX_DEPTH} deep")
        if self._spent > _MAX_EXPANDED:
            raise MemoryBankError("it expands too far")
        yield
        self._depth -= 1

    def script(self, text: str, stdin: str, *, is_fragment: bool = False) -> str:
        outer, self._source = self._source, text.replace(BREAK, " ").encode(errors="replace")
        with self.nested(len(text) + 100):
            root = syntax.parse(self._source)
            output = self._walk(root, stdin)
            if root.has_error and not is_fragment:
                self.acts.append(Act("", ("text that does not parse as bash",)))
                for child in [root] if root.is_error else root.children:
                    for fragment in syntax.fragments(self._text(child)) if child.has_error else ():
                        self.script(fragment, stdin, is_fragment=True)
        self._source = outer
        return output

    def _text(self, node: Node) -> str:
        return self._source[node.start_byte : node.end_byte].decode(errors="replace")

    def _walk(self, node: Node, stdin: str) -> str:
        with self.nested():
            redirects = self._trailing.pop(node.id, [])
            if node.type == "command":
                return self._command(node, redirects, stdin)
            if node.type == "redirected_statement":
                return self._redirected(node, redirects, stdin)
            if redirects:
                stdin = self._input(redirects, stdin)
            return self._after(redirects, self._compound(node, stdin))

    def _compound(self, node: Node, stdin: str) -> str:
        if node.type == "pipeline":
            for stage in syntax.statements(node):
                stdin = self._walk(stage, stdin)
            return stdin
        if node.type == "variable_assignment":
            name, value = node.child_by_field_name("name"), node.child_by_field_name("value")
            self.variables[self._text(name) if name else ""] = self._word([value]) if value else ""
            return ""
        if node.type in ("command_substitution", "process_substitution"):
            self._value(node)
            return ""
        if node.type in _REDIRECTS:
            return self._after([node], "")
        parts = syntax.statements(node)
        if node.type == "for_statement" and (variable := node.child_by_field_name("variable")):
            values = [self._word([value]) for value in node.children_by_field_name("value")]
            self.variables[self._text(variable)] = BREAK.join(values) or UNKNOWN
            parts = parts[-1:]
        with self.subshell(node.type == "subshell"):
            return "".join([self._walk(part, stdin) for part in parts])

    def _redirected(self, node: Node, outer: list[Node], stdin: str) -> str:
        """The grammar hangs a redirection on the whole of `a && b | c`, where the shell gives it to `c`."""
        redirects = [child for child in node.named_children if child.type in _REDIRECTS] + outer
        if (body := node.child_by_field_name("body")) is None:
            return self._after(redirects, self._input(redirects, ""))
        last = body
        while last.type in ("list", "pipeline", "negated_command") and last.named_children:
            last = last.named_children[-1]
        self._trailing[last.id] = redirects
        return self._walk(body, stdin)

    def _command(self, node: Node, redirects: list[Node], stdin: str) -> str:
        pieces = []
        redirects = [child for child in node.named_children if child.type in _REDIRECTS] + redirects
        for child in node.children:
            if child.type in ("variable_assignment", "subshell"):
                self._walk(child, stdin)
            elif child.type not in _REDIRECTS:
                pieces.append(child)
        # Words after a redirection are the command's too.
        late = [
            self._word(word)
            for redirect in redirects
            for word in self._targets(redirect, "destination")[1:] + self._targets(redirect, "argument")
        ]
        *earlier, last = ([self._word(word) for word in line] for line in syntax.lines(pieces, self._source))
        for line in earlier:
            self.run(BREAK.join(line).split(BREAK), stdin)
        words = [word for word in BREAK.join(last + late).split(BREAK) if word]
        return self._after(redirects, self.run(words, self._input(redirects, stdin)))

    def _targets(self, redirect: Node, field: str) -> list[list[Node]]:
        """A redirection's words. Lines that the grammar ran into it are run apart, by `_after`."""
        return next(syntax.lines(redirect.children_by_field_name(field), self._source))

    def _input(self, redirects: Sequence[Node], stdin: str) -> str:
        for redirect in redirects:
            if redirect.type == "herestring_redirect":
                stdin = self._word(redirect.named_children[-1:])
            elif redirect.type == "heredoc_redirect":
                stdin = self._here_document(redirect)
            elif _operator(redirect) == "<" and (targets := self._targets(redirect, "destination")):
                source = self._word(targets[0])
                self.touch("read", source)
                stdin = source[1:] if source.startswith(STREAM) else UNKNOWN
        return stdin

    def _here_document(self, redirect: Node) -> str:
        parts = {child.type: self._text(child) for child in redirect.named_children}
        body = parts.get("heredoc_body", "")
        if any(quote in parts.get("heredoc_start", "") for quote in "'\"\\"):
            return body
        for inner in syntax.substitutions(body):
            with self.subshell():
                self.script(inner, "")
        return syntax.unescape(body, "$`\\")

    def _after(self, redirects: Sequence[Node], output: str) -> str:
        """Output redirections, and whatever follows a here-document's marker on its line."""
        for redirect in redirects:
            if redirect.type == "heredoc_redirect":
                for child in redirect.named_children:
                    if not child.type.startswith("heredoc_") and child.type not in _LITERALS:
                        output = self._walk(child, output) or output
                continue
            targets, *others = syntax.lines(redirect.children_by_field_name("destination"), self._source)
            if ">" in (operator := _operator(redirect)) and targets:
                if self._text(targets[0][0]).startswith(">("):
                    self._compound_of(targets[0][0], output)
                elif not (target := self._word(targets[0])).isdecimal() or not operator.endswith("&"):
                    self.touch("append" if ">>" in operator else "replace", target, is_implied=False)
            for line in others:
                self.run([self._word(word) for word in line], "")
        return output

    def _compound_of(self, node: Node, stdin: str) -> str:
        with self.subshell():
            return "".join([self._walk(part, stdin) for part in syntax.statements(node)]).rstrip("\n")

    def _word(self, pieces: Sequence[Node]) -> str:
        word = "".join([self._value(piece) for piece in pieces])
        raw = "".join(map(self._text, pieces)).lstrip("\n")
        if "{" in word and not any(quote in raw for quote in "'\""):
            word = syntax.expand_braces(word, MAX_COMMAND_BYTES)
        if raw.startswith(("~", "{")):
            word = BREAK.join(os.path.expanduser(each) if "\0" not in each else each for each in word.split(BREAK))
        return word

    def _value(self, node: Node, *, is_quoted: bool = False) -> str:
        kind, raw = node.type, self._text(node)
        with self.nested():
            if kind in _LITERALS or not node.is_named:
                return syntax.unescape(raw.lstrip("\n"))
            if kind == "raw_string":
                return raw[1:-1]
            if kind == "ansi_c_string":
                return syntax.decode_escapes(raw[2:-1]).replace("\0", "")
            if kind in ("concatenation", "command_name"):
                return "".join([self._value(child) for child in node.children])
            if kind == "string":
                return self._string(node)
            if kind == "process_substitution":
                return STREAM + self._compound_of(node, "")
            value = self._expansion(node, raw.strip())
        with self.nested(len(value)):
            return value if is_quoted else BREAK.join(value.split())

    def _string(self, node: Node) -> str:
        pieces, position = [], node.start_byte + 1
        for child in node.named_children:
            if child.type != "string_content":
                # The grammar counts the blanks before an expansion as part of it.
                start = child.end_byte - len(self._source[child.start_byte : child.end_byte].lstrip())
                pieces += [self._quoted(position, start), self._value(child, is_quoted=True)]
                position = child.end_byte
        return "".join(pieces) + self._quoted(position, node.end_byte - 1)

    def _quoted(self, start: int, end: int) -> str:
        return syntax.unescape(self._source[start:end].decode(errors="replace"), '$`"\\')

    def _expansion(self, node: Node, raw: str) -> str:
        if raw.startswith("`"):
            with self.subshell():
                return self.script(syntax.unescape(raw[1:-1], "$`\\"), "").rstrip("\n")
        if node.type == "command_substitution":
            return self._compound_of(node, "")
        inner = "".join([self._walk(child, "") for child in node.named_children])
        if node.type not in ("simple_expansion", "expansion") or not node.named_children:
            return UNKNOWN
        name = self._text(node.named_children[0])
        value = self.variables.get(name, {"HOME": places.home(), "PWD": self.folder}.get(name, UNKNOWN))
        modifier = raw[2 + len(name) : -1] if node.type == "expansion" else ""
        is_plain = not modifier or modifier.lstrip(":")[:1] in ("?", "-", "=") or modifier == "%/"
        return value if is_plain and DOWNLOAD not in inner else UNKNOWN


def _operator(redirect: Node) -> str:
    return next((child.type for child in redirect.children if not child.is_named), "")
