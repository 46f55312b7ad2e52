"""Walking PowerShell's pipelines, to find the commands in them and the values of their words."""

import re
from collections.abc import Sequence

from memory_bank.guard import arguments, matching
from memory_bank.guard.acts import Act
from memory_bank.guard.arguments import BREAK, DOWNLOAD, UNKNOWN
from memory_bank.guard.effects import Effects, refuse_oversized
from memory_bank.guard.powershell import cmdlets, syntax, values
from memory_bank.guard.powershell.cmdlets import Argument, Call
from memory_bank.guard.powershell.syntax import Piece, Pipeline, Word
from memory_bank.guard.targets import FileUse

_KEYWORDS = (
    *("if", "elseif", "else", "for", "foreach", "while", "do", "until", "try", "catch", "finally", "trap", "throw"),
    *("function", "filter", "param", "begin", "process", "end", "exit", "break", "continue", "using"),
)
_KEYWORDS_WITH_LABELS = ("switch", "enum", "class")  # in their braces, a line's first word is no command
_OPERATOR_OR_NUMBER = r"[-+!].*|[\d.]+"
_PARAMETER = r"-[A-Za-z]"
_PATH_PARAMETERS = ("path", "destination", "outfile", "infile")


def analyse(command: str, folder: str) -> list[Act]:
    """All that a command would do, in order. Raises MemoryBankError past the limits."""
    refuse_oversized(command)
    walker = Walker(folder)
    walker.code(command)
    return walker.acts


def is_bash(command: str) -> bool:
    """PowerShell has no `<`, so a here-document gives another shell away."""
    refuse_oversized(command)
    return _reads_input(syntax.parse(command))


def _reads_input(pipelines: Sequence[Pipeline]) -> bool:
    pieces = (piece for each in pipelines for stage in each.stages for word in stage for piece in word)
    return any(piece[:2] == ("redirect", "<") or _reads_input(piece.body) for piece in pieces)


class Walker(Effects):
    """An imagined PowerShell. BREAK stands between the items of an array."""

    wildcards_take_any_name = True

    def __init__(self, folder: str) -> None:
        super().__init__(folder)
        self._pushed: list[str] = []

    def script(self, text: str, stdin: str) -> str:
        """What a program such as `bash -c` is given is no PowerShell."""
        from memory_bank.guard import shell

        inner = shell.Walker(self.folder)
        with self.followed_by(inner):
            return inner.script(text, stdin)

    def code(self, text: str) -> str:
        """Follow PowerShell's text, and return what it gives."""
        with self.nested(len(text) + 100):
            return self._pipelines(syntax.parse(text))

    def touch(self, use: FileUse, *, is_implied: bool = True) -> None:
        super().touch(use._replace(path=values.path(use.path)), is_implied=is_implied)

    def _pipelines(self, pipelines: Sequence[Pipeline]) -> str:
        outputs = []
        for pipeline in pipelines:
            output = ""
            for stage in pipeline.stages:
                output = self._stage(stage, output)
            if pipeline.variable:
                self.variables[pipeline.variable] = output if pipeline.is_whole_value else UNKNOWN
            elif output:
                outputs.append(output)
        return BREAK.join(outputs)

    def _stage(self, stage: list[Word], piped: str) -> str:
        words = []
        redirects = []
        rest = iter(stage)
        for word in rest:
            if word[0].kind != "redirect":
                words.append(word)
            elif ">" in word[0].text and "&" not in word[0].text:  # 2>&1 names no file
                redirects.append((word[0].text, next(rest, [Piece("quoted")])))
        output = self._statement(words, piped)
        for operator, target in redirects:
            self.touch(FileUse("append" if ">>" in operator else "replace", self._value(target)), is_implied=False)
        return output

    def _statement(self, words: list[Word], piped: str) -> str:
        if words[:1] == [[Piece("bare", "return")]]:
            words = words[1:]
        if not words:
            return ""
        head = words[0][0]
        if head.kind == "call" and len(words) > 1:  # & takes a name, so a download there is not run
            return self._command(self._value(words[1]).replace(DOWNLOAD, UNKNOWN), words[2:], piped)
        keyword = head.text.lower() if head.kind == "bare" else ""
        if keyword in _KEYWORDS_WITH_LABELS:
            words = [[_as_table(piece) for piece in word] for word in words]
        is_keyword = keyword in _KEYWORDS or keyword in _KEYWORDS_WITH_LABELS
        if is_keyword or syntax.is_expression(words[0]) or re.fullmatch(_OPERATOR_OR_NUMBER, keyword):
            found = [self._value(word) for word in words]
            return found[0] if len(found) == 1 else UNKNOWN
        return self._command(self._value(words[0]), words[1:], piped)

    def _command(self, name: str, words: list[Word], piped: str) -> str:
        given = [Argument(self._value(word), _is_parameter(word)) for word in words]
        items = [item for argument in given for item in argument.text.split(BREAK) if item]
        call = cmdlets.bind(name.lower(), given, piped)
        if call is None:
            return self.run([name, *items], piped.replace(BREAK, "\n")).rstrip("\n")
        self.acts.append(Act("Shell", (name, *items), folder=self.folder))
        for spelling in cmdlets.other_spellings(call):
            self.acts.append(Act("Shell", spelling, folder=self.folder, is_implied=True))
        with self.nested(sum(map(len, items)) + len(piped)):
            return self._cmdlet(_with_native_paths(call), piped)

    def _cmdlet(self, call: Call, piped: str) -> str:
        for use in cmdlets.file_uses(call, self.folder):
            self.touch(use)
        if call.name in cmdlets.DOWNLOADERS:
            self._fetch(call.given.get("uri", UNKNOWN))
            return "" if "outfile" in call.given else DOWNLOAD
        if call.name == "invoke-expression":
            return self.code("\n".join(call.values("command")))
        if call.name in ("set-location", "push-location", "pop-location"):
            self._move(call)
            return ""
        return values.output(call, piped, self.folder)

    def _fetch(self, url: str) -> None:
        self.acts.append(Act("WebFetch", (matching.host_of(url),), is_implied=True))

    def _move(self, call: Call) -> None:
        target = call.given.get("path", UNKNOWN)
        if call.name == "push-location":
            self._pushed.append(self.folder)
        elif call.name == "pop-location" and self._pushed:
            target = self._pushed.pop()
        self.folder = UNKNOWN if target in ("", "-", "+") else self._absolute(target)

    def _value(self, word: Word) -> str:
        items: list[Word] = [[]]
        for piece in word:
            if piece.kind == "comma":
                items.append([])
            else:
                items[-1].append(piece)
        is_one_flag = word[0].kind == "bare" and word[0].text.startswith("--")  # --format=a,b
        return ("," if is_one_flag else BREAK).join([self._item(item) for item in items if item])

    def _item(self, word: Word) -> str:
        if word[0].kind == "bare" and re.fullmatch(r"@\w+", word[0].text):  # splatting
            return UNKNOWN
        parts = [self._piece(piece) for piece in word]
        with self.nested(sum(map(len, parts))):
            if values.has_members(word):
                return self._members(word, parts)
            return "".join(parts)

    def _piece(self, piece: Piece) -> str:
        if piece.kind == "variable":
            return self.variables.get(piece.text) or values.preset(piece.text, self.folder)
        if piece.kind in ("bare", "quoted"):
            return piece.text
        with self.nested():
            if piece.kind == "table":
                self._only_nested(piece.body)
                return UNKNOWN
            output = self._pipelines(piece.body)
        return output if piece.kind == "group" else UNKNOWN

    def _only_nested(self, pipelines: Sequence[Pipeline]) -> None:
        for pipeline in pipelines:
            for word in (word for stage in pipeline.stages for word in stage):
                self._value(word)

    def _members(self, word: Word, parts: list[str]) -> str:
        """The value of `$page.Content`, `[IO.File]::Delete('a')` and the like."""
        value = UNKNOWN if word[0].kind == "bare" else parts[0]
        for position, piece in enumerate(word):
            if piece.kind == "bare":
                value = self._member(piece.text.lower(), value, arguments.first(parts[position + 1 :]))
        return value

    def _member(self, member: str, owner: str, given: str) -> str:
        first = given.partition(BREAK)[0]
        if member.endswith(".downloadstring"):
            self._fetch(first)
            return DOWNLOAD
        if member.endswith("scriptblock]::create"):
            self.code(first)
        elif use := values.file_use_of_method(member, given):
            self.touch(use)
        return values.of_member(member, owner, first)


def _is_parameter(word: Word) -> bool:
    return word[0].kind == "bare" and bool(re.match(_PARAMETER, word[0].text))


def _as_table(piece: Piece) -> Piece:
    return piece._replace(kind="table") if piece.kind == "block" else piece


def _with_native_paths(call: Call) -> Call:
    paths = {name: BREAK.join(map(values.path, call.values(name))) for name in _PATH_PARAMETERS if name in call.given}
    return call._replace(given=call.given | paths)
