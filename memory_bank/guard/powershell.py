"""Reading a PowerShell or `cmd` command in one pass, to the same acts that a bash command gives. Nothing is run.

Any text gives a result: what is left open ends where the text does. BREAK stands between the items of an array.
"""

import binascii
import os
import re
from collections.abc import Callable, Sequence

from memory_bank import places
from memory_bank.guard import arguments, cmdlets, matching
from memory_bank.guard.acts import Act
from memory_bank.guard.arguments import BREAK, DOWNLOAD, UNKNOWN
from memory_bank.guard.cmdlets import Argument, Call
from memory_bank.guard.effects import Effects, refuse_oversized
from memory_bank.guard.targets import FileUse

Bash = Callable[[str], Effects]  # starts an imagined bash in a folder, for what `bash -c` is given

_SINGLE = "'‘’‚‛"
_DOUBLE = '"“”„'
_NAME = r"\$ (?:script:|global:)? ( \{[^}]*+\}? | \w++ (?: :\w++ )? | [$?^] )"
_BLANK = r"(?: [^\S\n] | `\n | <\#.*?(?:\#>|\Z) | \#[^\n]*+ )*+"
_GAP = rf"(?: {_BLANK} \n )*+ {_BLANK}"
# [string]$a = …, $a.b[0] += …, `$a in …`, and a table's `key = …`
_ASSIGNMENT = rf"(?: \[ [\w.\[\]]++ [ ]*+ )*+ {_NAME} ( [\w.\[\],$ ]*+ [-+*/%?]* = | [ ]++ in \s ) | \w++ [ ]*+ ="
_KEYWORD = "if|elseif|for|foreach|while|until|switch|function|param|catch|throw|exit|break|continue"
# It starts with a value, a type, an operator, a keyword, or a word before a block: `try {`, or a label of `switch`.
_EXPRESSION = rf"[-+!$@(\[{{{_SINGLE}{_DOUBLE}] | \d++\b | (?: {_KEYWORD} ) (?![\w.-]) | \w++ [ ]*+ \{{"
_BARE = rf"(?: `[^\n] | \$(?![\w{{($?^]) | @(?![({{]) | [^\s`@$(){{}};&|,{_SINGLE}{_DOUBLE}] )++"
_MEMBER = r"( (?: \. | :: | \[ [\w.]++ \]:: ) \w++ ) (\()?"
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_CONSTANTS = {"null": "", "true": "True", "false": "False"}
# A hook has the same values for these as the agent's shell.
_FOLDER_VARIABLES = ("env:localappdata", "env:appdata", "env:systemdrive", "env:homedrive", "env:homepath")
_SAME_VALUE = (".path", ".fullname", ".content", ".tostring", ".trim")
_LAUNCH_VALUED = ("executionpolicy", "ep", "windowstyle", "inputformat", "outputformat", "version", "configurationname")


def analyse(command: str, folder: str, bash: Bash, *, may_be_bash: bool = False) -> list[Act] | None:
    """Return all that a command would do, or None if it may be bash and has a `<`, which PowerShell lacks.

    Raises MemoryBankError past the limits.
    """
    refuse_oversized(command)
    reader = _Reader(folder, bash)
    reader.code(command)
    return None if may_be_bash and reader.has_input_redirect else reader.acts


def follow(outer: Effects, name: str, words: Sequence[str], bash: Bash) -> str:
    """Follow what a shell gives to `pwsh`, `powershell` or `cmd`, and return what it prints."""
    reader = _Reader(outer.folder, bash)
    with outer.followed_by(reader):
        if name != "cmd":
            return reader.code(_script_in(name, words)) or UNKNOWN
        for command in re.findall(r'(?:"[^"]*+"?|\^.|[^&|"])++', _cmd_text(words)):
            reader.cmd_command([word.replace('"', "") for word in re.findall(r'(?:"[^"]*+"?|[^\s"])++', command)])
    return UNKNOWN


class _Reader(Effects):
    """An imagined PowerShell, which follows each command as soon as it has read it."""

    wildcards_take_any_name = True
    has_input_redirect = False
    _text = ""
    _position = 0

    def __init__(self, folder: str, bash: Bash) -> None:
        super().__init__(folder)
        self._bash = bash
        self._pushed: list[str] = []

    def script(self, text: str, stdin: str) -> str:
        """Follow what a program such as `bash -c` is given, which is no PowerShell."""
        inner = self._bash(self.folder)
        with self.followed_by(inner):
            return inner.script(text, stdin)

    def windows_script(self, name: str, words: list[str]) -> str:
        return follow(self, name, words, self._bash)

    def code(self, text: str) -> str:
        """Follow PowerShell's text, and return what it gives."""
        outer = self._text, self._position
        self._text, self._position = text.replace("\r\n", "\n").replace("\0", ""), 0
        outputs = []
        with self.nested(len(text) + 100):
            while self._position < len(self._text):  # past any stray bracket
                outputs.append(self._statements())
        self._text, self._position = outer
        return BREAK.join(outputs)

    def touch(self, use: FileUse, *, is_implied: bool = True) -> None:
        super().touch(use._replace(path=cmdlets.native_path(use.path)), is_implied=is_implied)

    def cmd_command(self, words: list[str]) -> None:
        name = arguments.first(words).lower()
        switches = [word for word in words[1:] if re.fullmatch(r"(//?\w)+", word)]
        operands = [word for word in words[1:] if word not in switches]
        if name in ("rd", "rmdir", "del", "erase"):
            self.acts.append(Act("Shell", tuple(words), folder=self.folder))
            for path in operands:
                self.touch(FileUse("remove", path, with_contents="s" in "".join(switches).lower()))
        elif name in ("cd", "chdir", "pushd"):
            self.run(["cd", cmdlets.native_path(" ".join(operands)) or "."], "")
        else:
            self.run(words, "")

    def _peek(self, pattern: str) -> re.Match[str] | None:
        return re.compile(pattern, re.VERBOSE | re.DOTALL | re.IGNORECASE).match(self._text, self._position)

    def _take(self, pattern: str) -> re.Match[str] | None:
        found = self._peek(pattern)
        if found:
            self._position = found.end()
        return found

    def _statements(self) -> str:
        """Follow pipelines up to a closing bracket, and return what they give."""
        outputs = []
        with self.nested():
            while not self._take(rf"{_GAP} (?: [)}}] | \Z )"):
                assignment = self._take(f"{_GAP} (?: {_ASSIGNMENT} )")
                output = self._command("")
                while self._take(r"\s*+ \| (?!\|)"):
                    output = self._command(output)
                self._take(r"&& | \|\| | [^)}]")  # whatever ended it
                if assignment and assignment[1]:
                    self.variables[_key(assignment[1])] = output if assignment[2].strip() == "=" else UNKNOWN
                elif output and not assignment:
                    outputs.append(output)
        return BREAK.join(outputs)

    def _command(self, piped: str) -> str:
        self._take(rf"{_GAP} (?: return \s {_BLANK} )?")
        is_call = self._take(r"&(?!&) | \.(?=[\s$('\"])")
        is_expression = not is_call and self._peek(_EXPRESSION)
        words = self._words()
        if not words:
            return ""
        if is_expression:
            return words[0].text if len(words) == 1 else UNKNOWN
        name = words[0].text.replace(DOWNLOAD, UNKNOWN) if is_call else words[0].text  # & takes a name, and no script
        items = [item for word in words[1:] for item in word.text.split(BREAK) if item]
        call = cmdlets.bind(name.lower(), words[1:], piped)
        if call is None:
            return self.run([name, *items], piped.replace(BREAK, "\n")).rstrip("\n")
        self.acts.append(Act("Shell", (name, *items), folder=self.folder))
        for spelling in cmdlets.other_spellings(call):
            self.acts.append(Act("Shell", spelling, folder=self.folder, is_implied=True))
        with self.nested(sum(map(len, items)) + len(piped)):
            return self._cmdlet(call, piped)

    def _words(self) -> list[Argument]:
        """Read one command's words, and follow its redirections."""
        words: list[Argument] = []
        while self._take(_BLANK) and not self._peek(r"[;&|)}\n] | `?\Z"):
            if self._take("<"):
                self.has_input_redirect = True
            elif self._take(r"[\d*]? >&\d"):  # 2>&1 names no file
                continue
            elif redirect := self._take(rf"[\d*]? (>>?) {_BLANK}"):
                self.touch(FileUse("append" if redirect[1] == ">>" else "replace", self._word()), is_implied=False)
            elif verbatim := self._take(r"--% \s ([^\n|]*+)"):
                words += [Argument(word.strip('"')) for word in verbatim[1].split()]
            else:
                is_parameter = bool(self._peek("-[a-z]"))
                words.append(Argument(self._word(), is_parameter))
        return words

    def _word(self) -> str:
        comma = "," if self._peek("--") else BREAK  # --format=a,b is no array
        word = ""
        while not (word and not word.endswith(comma) and self._peek(r"[({>\#]")):  # `iex(…)` is two words
            if self._take(r"[ \t]*+ , \s*+"):
                word += comma
            elif (value := self._value()) is not None:
                word += self._with_members(value)
            elif bare := self._take(_BARE):
                word += re.sub("`(.)", r"\1", bare[0])
            else:
                break
        return word

    def _value(self) -> str | None:
        """Read a string, a variable, a static member or what is in brackets. Return None if none starts here."""
        if here := self._take(rf"@[{_SINGLE}] [ \t]*+ (?=\n) (.*?) (?: \n[{_SINGLE}]@ | \Z )"):
            return here[1][1:]
        if quoted := self._take(rf"[{_SINGLE}] ( (?: [^{_SINGLE}] | [{_SINGLE}]{{2}} )*+ ) [{_SINGLE}]?"):
            return re.sub(f"[{_SINGLE}]([{_SINGLE}])", r"\1", quoted[1])
        if self._take(rf"@[{_DOUBLE}] [ \t]*+ (?=\n)"):
            return self._expandable(rf"\n[{_DOUBLE}]@ | \Z")
        if self._take(f"[{_DOUBLE}]"):
            return self._expandable(rf"[{_DOUBLE}] (?![{_DOUBLE}]) | \Z")
        if self._peek(r"\[ [\w.]++ \]::\w"):
            return UNKNOWN
        return self._evaluated()

    def _evaluated(self) -> str | None:
        if variable := self._take(_NAME):
            value = self.variables.get(_key(variable[1])) or _preset(_key(variable[1]), self.folder)
            with self.nested(len(value)):
                return value
        if opening := self._take(r"[$@]?\( | @?\{"):
            value = self._statements()
            return value if opening[0].endswith("(") else UNKNOWN
        return None

    def _expandable(self, end: str) -> str:
        """Read the rest of a string in double quotes."""
        pieces = []
        while not self._take(end):
            if self._peek(r"\$") and (value := self._evaluated()) is not None:
                pieces.append(value)
            elif text := self._take(rf"`(.) | [{_DOUBLE}]([{_DOUBLE}]) | ( . [^`$\n{_DOUBLE}]*+ )"):
                pieces.append(_ESCAPES.get(text[1], text[text.lastindex or 0]))
        return "".join(pieces)

    def _with_members(self, value: str) -> str:
        """Follow `.Content`, `[IO.File]::Delete('a')` and the like after a value, and return what they give."""
        while member := self._take(_MEMBER):
            given = self._statements() if member[2] else ""
            if call := cmdlets.of_method(member[1].lower(), given.partition(BREAK)[0]):
                value = self._cmdlet(call, "")
            elif member[1].lower() not in _SAME_VALUE:
                value = UNKNOWN
        return value

    def _cmdlet(self, call: Call, piped: str) -> str:
        for use in cmdlets.file_uses(call, self.folder):
            self.touch(use)
        target = arguments.first(call.operands, UNKNOWN)
        if call.name in cmdlets.DOWNLOADERS:
            self.acts.append(Act("WebFetch", (matching.host_of(target),), is_implied=True))
            return "" if "outfile" in call.given else DOWNLOAD
        if call.name == "invoke-expression":
            return self.code("\n".join(call.operands))
        if call.name not in ("set-location", "push-location", "pop-location"):
            return cmdlets.output(call, piped, self.folder)
        if call.name == "push-location":
            self._pushed.append(self.folder)
        elif call.name == "pop-location" and self._pushed:
            target = self._pushed.pop()
        target = cmdlets.native_path(target)
        self.folder = UNKNOWN if target in ("", "-", "+") else self._absolute(target)
        return ""


def _key(variable: str) -> str:
    return variable.strip("{}").lower()


def _preset(variable: str, folder: str) -> str:
    """Return the value of a variable that the command has not set."""
    if variable in ("home", "env:home", "env:userprofile"):
        return places.home()
    if variable == "pwd":
        return folder
    if variable in _FOLDER_VARIABLES:
        return os.environ.get(variable.removeprefix("env:").upper(), UNKNOWN)
    return _CONSTANTS.get(variable, UNKNOWN)


def _script_in(name: str, words: Sequence[str]) -> str:
    """Return the script among the arguments, or "" if it is in a file. Any start of a flag's name will do."""
    rest = iter(words)
    for word in rest:
        if not arguments.is_flag(word):  # to pwsh it names a file
            return " ".join([word, *rest]) if name == "powershell" else ""
        flag = word.lstrip("-").lower()
        if "command".startswith(flag):
            return " ".join(rest)
        if flag == "ec" or "encodedcommand".startswith(flag):
            return _decoded(next(rest, ""))
        if "file".startswith(flag):
            return ""
        if any(each.startswith(flag) for each in _LAUNCH_VALUED):
            next(rest, "")
        elif flag == "wd" or "workingdirectory".startswith(flag):
            folder = next(rest, "").replace("'", "''")
            return f"Set-Location '{folder}'\n{_script_in(name, list(rest))}"
    return ""


def _decoded(encoded: str) -> str:
    try:
        return binascii.a2b_base64(encoded).decode("utf-16-le")
    except ValueError:
        return ""


def _cmd_text(words: Sequence[str]) -> str:
    """Return what follows `/c`, which Git Bash wants written `//c`, with its variables expanded."""
    start = next((position for position, word in enumerate(words) if word.lower() in ("/c", "//c")), len(words))
    rest = words[start + 1 :]
    if len(rest) > 1:
        rest = [f'"{word}"' if " " in word else word for word in rest]
    return re.sub(r"%(\w+)%", lambda found: _preset(f"env:{found[1].lower()}", UNKNOWN), " ".join(rest))
