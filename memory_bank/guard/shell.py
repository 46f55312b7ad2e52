"""Walking a shell command's tree without running it, to find the simple commands and the redirections in it."""

from collections.abc import Sequence

from tree_sitter import Node

from memory_bank.guard import powershell, syntax
from memory_bank.guard.acts import Act
from memory_bank.guard.arguments import BREAK, STREAM, UNKNOWN
from memory_bank.guard.effects import refuse_oversized
from memory_bank.guard.expansion import LITERALS, Expander
from memory_bank.guard.targets import FileUse

_REDIRECTS = ("file_redirect", "heredoc_redirect", "herestring_redirect")


def analyse(command: str, folder: str) -> list[Act]:
    """All that a command would do, in order. Raises MemoryBankError past the limits."""
    refuse_oversized(command)
    walker = Walker(folder)
    walker.script(command.replace("\r\n", "\n").replace("\0", ""), "")
    return walker.acts


class Walker(Expander):
    """The part of the imagined shell that follows statements and redirections."""

    def __init__(self, folder: str) -> None:
        super().__init__(folder)
        self._trailing_redirects: dict[int, list[Node]] = {}  # by the id of the node that they belong to

    def script(self, text: str, stdin: str, *, is_fragment: bool = False) -> str:
        outer_source = self.source
        self.source = text.replace(BREAK, " ").encode(errors="replace")
        with self.nested(len(text) + 100):
            root = syntax.parse(self.source)
            output = self.walk(root, stdin)
            if root.has_error and not is_fragment:
                self._follow_fragments(root, stdin)
        self.source = outer_source
        return output

    def windows_script(self, name: str, words: list[str]) -> str:
        return powershell.follow(self, name, words, Walker)

    def _follow_fragments(self, root: Node, stdin: str) -> None:
        """Text that does not parse may still run, so each piece of it is tried as a command."""
        self.acts.append(Act("", ("text that does not parse as bash",)))
        parts = [root] if root.is_error else root.children
        for part in parts:
            if part.has_error:
                for fragment in syntax.fragments(self.text(part)):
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
            for stage in syntax.statements(node):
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
                return self._sequence(syntax.statements(node), stdin)
        return self._sequence(syntax.statements(node), stdin)

    def _sequence(self, statements: list[Node], stdin: str) -> str:
        output = []
        for statement in statements:
            output.append(self.walk(statement, stdin))
        return "".join(output)

    def _assign(self, node: Node) -> None:
        name = node.child_by_field_name("name")
        value = node.child_by_field_name("value")
        expanded = self.word([value]) if value else ""
        self.variables[self.text(name) if name else ""] = expanded

    def _for_loop(self, node: Node, stdin: str) -> str:
        """The body is followed once, with the variable standing for all of its values."""
        statements = syntax.statements(node)
        variable = node.child_by_field_name("variable")
        if not variable:
            return self._sequence(statements, stdin)
        values = [self.word([value]) for value in node.children_by_field_name("value")]
        self.variables[self.text(variable)] = BREAK.join(values) or UNKNOWN
        return self._sequence(statements[-1:], stdin)

    def _redirected(self, node: Node, redirects: list[Node], stdin: str) -> str:
        """The grammar hangs a redirection on the whole of `a && b | c`, where the shell gives it to `c`."""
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
        lines = []
        for line in syntax.lines(pieces, self.source):
            lines.append(self._expand(line))
        for earlier in lines[:-1]:
            self.run(_split_at_breaks(earlier), stdin)

        words = [word for word in _split_at_breaks(lines[-1] + late_words) if word]
        output = self.run(words, self._redirect_input(redirects, stdin))
        return self._redirect_output(redirects, output)

    def _expand(self, words: list[syntax.Word]) -> list[str]:
        return [self.word(word) for word in words]

    def _words_after(self, redirects: list[Node]) -> list[syntax.Word]:
        """Words after a redirection are the command's too: the `b` of `rm a 2>log b`."""
        words = []
        for redirect in redirects:
            words += self._words_of(redirect, "destination")[1:]
            words += self._words_of(redirect, "argument")
        return words

    def _words_of(self, redirect: Node, field: str) -> list[syntax.Word]:
        """A redirection's words. Lines that the grammar ran into it are followed apart, by `_file_redirect`."""
        return syntax.lines(redirect.children_by_field_name(field), self.source)[0]

    def _redirect_input(self, redirects: Sequence[Node], stdin: str) -> str:
        """What the command reads, after its redirections."""
        for redirect in redirects:
            if redirect.type == "herestring_redirect":
                stdin = self.word(redirect.named_children[-1:])
            elif redirect.type == "heredoc_redirect":
                stdin = self._here_document(redirect)
            elif syntax.redirect_operator(redirect) == "<":
                words = self._words_of(redirect, "destination")
                if words:
                    stdin = self._read_from(words[0])
        return stdin

    def _read_from(self, source: syntax.Word) -> str:
        path = self.word(source)
        self.touch(FileUse("read", path))
        if path.startswith(STREAM):
            return path.removeprefix(STREAM)
        return UNKNOWN

    def _here_document(self, redirect: Node) -> str:
        parts = {child.type: self.text(child) for child in redirect.named_children}
        body = parts.get("heredoc_body", "")
        marker = parts.get("heredoc_start", "")
        if any(quote in marker for quote in "'\"\\"):  # <<'EOF' expands nothing
            return body
        for command in syntax.substitutions(body):
            with self.subshell():
                self.script(command, "")
        return syntax.unescape(body, "$`\\")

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
            if not child.type.startswith("heredoc_") and child.type not in LITERALS:
                output = self.walk(child, output) or output
        return output

    def _file_redirect(self, redirect: Node, output: str) -> None:
        words, *later_lines = syntax.lines(redirect.children_by_field_name("destination"), self.source)
        operator = syntax.redirect_operator(redirect)
        if ">" in operator and words:
            self._write_to(words[0], operator, output)
        for line in later_lines:
            self.run(self._expand(line), "")

    def _write_to(self, target: syntax.Word, operator: str, output: str) -> None:
        if self.text(target[0]).startswith(">("):
            self.substitute(target[0], output)
            return
        path = self.word(target)
        if operator.endswith("&") and path.isdecimal():  # 2>&1 names no file
            return
        self.touch(FileUse("append" if ">>" in operator else "replace", path), is_implied=False)


def _redirects_in(node: Node) -> list[Node]:
    return [child for child in node.named_children if child.type in _REDIRECTS]


def _split_at_breaks(words: list[str]) -> list[str]:
    return BREAK.join(words).split(BREAK)
