"""Reading a PowerShell or `cmd` command without running it, to the same acts that a bash command gives.

Any text gives a result: what is left open ends where the text does. BREAK stands between the items of an array.
"""

import binascii
import os
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from memory_bank import places
from memory_bank.guard import matching, programs, targets
from memory_bank.guard.effects import SimulatedShell, refuse_oversized
from memory_bank.guard.matching import Act
from memory_bank.guard.programs import BREAK, DOWNLOAD, UNKNOWN, has_flag
from memory_bank.guard.targets import FileUse

StartBash = Callable[[str], SimulatedShell]  # starts a simulated bash in a folder, for what `bash -c` is given

_SINGLE = "'‘’‚‛"
_DOUBLE = '"“”„'
_VARIABLE = r"\$ (?:script:|global:)? ( \{[^}]*+\}? | \w++ (?: :\w++ )? | [$?^] )"
_BLANK = r"(?: [^\S\n] | `\n | <\#.*?(?:\#>|\Z) | \#[^\n]*+ )*+"
_GAP = rf"(?: {_BLANK} \n )*+ {_BLANK}"
# [string]$a = …, $a.b[0] += …, `$a in …`, and a table's `key = …`
_ASSIGNMENT = rf"(?: \[ [\w.\[\]]++ [ ]*+ )*+ {_VARIABLE} ( [\w.\[\],$ ]*+ [-+*/%?]* = | [ ]++ in \s ) | \w++ [ ]*+ ="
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

_ALIASES = {
    "remove-item": "rm ri del erase rd rmdir",
    "copy-item": "cp cpi copy",
    "move-item": "mv mi move",
    "rename-item": "ren rni",
    "new-item": "ni",
    "get-item": "gi",
    "get-childitem": "ls dir gci",
    "get-content": "cat gc type",
    "import-csv": "ipcsv",
    "select-string": "sls",
    "set-content": "",
    "add-content": "ac",
    "clear-content": "clc",
    "out-file": "",
    "tee-object": "tee",
    "export-csv": "epcsv",
    "invoke-webrequest": "iwr",
    "invoke-restmethod": "irm",
    "invoke-expression": "iex",
    "set-location": "cd sl chdir",
    "push-location": "pushd",
    "pop-location": "popd",
    "get-location": "pwd gl",
    "join-path": "",
    "resolve-path": "rvpa",
    "write-output": "echo write",
}
_BY_ALIAS = {alias: name for name, aliases in _ALIASES.items() for alias in (name, *aliases.split())}
# Aliases on Windows, and programs with other flags where PowerShell runs on Linux or macOS.
_ALSO_PROGRAMS = ("rm", "rmdir", "cp", "mv", "cat", "ls", "tee")
_WRITERS = ("set-content", "add-content", "clear-content", "out-file", "tee-object", "export-csv", "new-item")
_READERS = ("get-content", "import-csv", "select-string")
_DOWNLOADERS = ("invoke-webrequest", "invoke-restmethod")
# The programs for which Windows PowerShell itself lets these stand.
_PROGRAMS = {"remove-item": "rm", "copy-item": "cp", "move-item": "mv", "get-content": "cat"}
_PROGRAMS |= dict.fromkeys(_DOWNLOADERS, "curl")

# One list serves every cmdlet. A shortened parameter is the first that it starts, and an unlisted one takes a value.
_SWITCHES = (
    *("recurse", "force", "whatif", "confirm", "verbose", "debug", "append", "noclobber", "nonewline", "passthru"),
    *("raw", "wait", "asbytestream", "container", "file", "directory", "hidden", "simplematch", "casesensitive"),
    *("quiet", "list", "notmatch", "allmatches", "notypeinformation", "useculture", "resolve", "relative"),
    *("usebasicparsing", "usedefaultcredentials", "skipcertificatecheck", "noenumerate"),
)
_SUBJECTS = ("path", "literalpath", "lp", "pspath", "filepath", "uri", "command")  # what the cmdlet works on
_VALUED = ("destination", "filter", "include", "exclude", "pattern", "name", "newname", "itemtype", "outfile", "infile")
_PARAMETERS = (*_SUBJECTS, *_SWITCHES, *_VALUED, "erroraction", "ea")
# The parameter that a cmdlet's second unnamed argument fills.
_SECOND_PARAMETER = {
    "copy-item": "destination",
    "move-item": "destination",
    "rename-item": "newname",
    "get-childitem": "filter",
}
_SECOND_PARAMETER |= dict.fromkeys(_WRITERS, "value")
# .NET methods, each with the cmdlet that does the same to its first argument.
_METHODS = {
    r"io\.(file|directory)\]::read": "get-content",
    r"io\.(file|directory)\]::write": "set-content",
    r"io\.(file|directory)\]::append": "add-content",
    r"io\.(file|directory)\]::delete": "remove-item",
    r"scriptblock\]::create": "invoke-expression",
    r"\.downloadstring": "invoke-restmethod",
    r"\.getstring": "write-output",
}


class _Argument(NamedTuple):
    text: str
    is_parameter: bool = False  # `-Force`, but not `'-Force'`


class _CmdletCall(NamedTuple):
    """A cmdlet and its parameters, by their full names in lower case. A switch has the value ""."""

    name: str
    operands: list[str]  # its paths, or its address or text
    given: dict[str, str]

    def is_narrowed(self) -> bool:
        """Return True if it takes only some of what its paths name."""
        patterns = {self.given.get("filter", "*"), self.given.get("include", "*")}
        return has_flag(self.given, "exclude hidden") or patterns != {"*"}


def analyse_powershell(command: str, folder: str, bash: StartBash, *, may_be_bash: bool = False) -> list[Act] | None:
    """Return all that a command would do, or None if it may be bash and has a `<`, which PowerShell lacks.

    Raises MemoryBankError past the limits.
    """
    refuse_oversized(command)
    reader = _PowerShellReader(folder, bash)
    reader.code(command)
    return None if may_be_bash and reader.has_input_redirect else reader.acts


def follow_windows_shell(outer: SimulatedShell, name: str, words: Sequence[str], bash: StartBash) -> str:
    """Follow what a shell gives to `pwsh`, `powershell` or `cmd`, and return what it prints."""
    reader = _PowerShellReader(outer.folder, bash)
    with outer.handed_to(reader):
        if name != "cmd":
            return reader.code(_script_in(name, words)) or UNKNOWN
        for command in re.findall(r'(?:"[^"]*+"?|\^.|[^&|"])++', _cmd_text(words)):
            reader.cmd_command([word.replace('"', "") for word in re.findall(r'(?:"[^"]*+"?|[^\s"])++', command)])
    return UNKNOWN


class _PowerShellReader(SimulatedShell):
    """A simulated PowerShell, which follows each command as soon as it has read it."""

    wildcards_take_any_name = True
    has_input_redirect = False
    _text = ""
    _position = 0

    def __init__(self, folder: str, bash: StartBash) -> None:
        super().__init__(folder)
        self._bash = bash
        self._pushed: list[str] = []

    def script(self, text: str, stdin: str) -> str:
        """Follow what a program such as `bash -c` is given, which is no PowerShell."""
        inner = self._bash(self.folder)
        with self.handed_to(inner):
            return inner.script(text, stdin)

    def windows_script(self, name: str, words: list[str]) -> str:
        return follow_windows_shell(self, name, words, self._bash)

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

    def note_file_use(self, use: FileUse, *, is_implied: bool = True) -> None:
        super().note_file_use(use._replace(path=_native_path(use.path)), is_implied=is_implied)

    def cmd_command(self, words: list[str]) -> None:
        name = programs.first(words).lower()
        switches = [word for word in words[1:] if re.fullmatch(r"(//?\w)+", word)]
        operands = [word for word in words[1:] if word not in switches]
        if name in ("rd", "rmdir", "del", "erase"):
            self.acts.append(Act("Shell", tuple(words), folder=self.folder))
            for path in operands:
                self.note_file_use(FileUse("remove", path, with_contents="s" in "".join(switches).lower()))
        elif name in ("cd", "chdir", "pushd"):
            self.run(["cd", _native_path(" ".join(operands)) or "."], "")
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
                    self.variables[_variable_key(assignment[1])] = output if assignment[2].strip() == "=" else UNKNOWN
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
        call = _parse_cmdlet(name.lower(), words[1:], piped)
        if call is None:
            return self.run([name, *items], piped.replace(BREAK, "\n")).rstrip("\n")
        self.acts.append(Act("Shell", (name, *items), folder=self.folder))
        for spelling in _other_spellings(call):
            self.acts.append(Act("Shell", spelling, folder=self.folder, is_implied=True))
        with self.nested(sum(map(len, items)) + len(piped)):
            return self._cmdlet(call, piped)

    def _words(self) -> list[_Argument]:
        """Read one command's words, and follow its redirections."""
        words: list[_Argument] = []
        while self._take(_BLANK) and not self._peek(r"[;&|)}\n] | `?\Z"):
            if self._take("<"):
                self.has_input_redirect = True
            elif self._take(r"[\d*]? >&\d"):  # 2>&1 names no file
                continue
            elif redirect := self._take(rf"[\d*]? (>>?) {_BLANK}"):
                self.note_file_use(
                    FileUse("append" if redirect[1] == ">>" else "replace", self._word()), is_implied=False
                )
            elif verbatim := self._take(r"--% \s ([^\n|]*+)"):
                words += [_Argument(word.strip('"')) for word in verbatim[1].split()]
            else:
                is_parameter = bool(self._peek("-[a-z]"))
                words.append(_Argument(self._word(), is_parameter))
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
        if variable := self._take(_VARIABLE):
            value = self.variables.get(_variable_key(variable[1])) or _preset_variable(
                _variable_key(variable[1]), self.folder
            )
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
            if call := _cmdlet_for_method(member[1].lower(), given.partition(BREAK)[0]):
                value = self._cmdlet(call, "")
            elif member[1].lower() not in _SAME_VALUE:
                value = UNKNOWN
        return value

    def _cmdlet(self, call: _CmdletCall, piped: str) -> str:
        for use in _cmdlet_file_uses(call, self.folder):
            self.note_file_use(use)
        target = programs.first(call.operands, UNKNOWN)
        if call.name in _DOWNLOADERS:
            self.acts.append(Act("WebFetch", (matching.host_of(target),), is_implied=True))
            return "" if "outfile" in call.given else DOWNLOAD
        if call.name == "invoke-expression":
            return self.code("\n".join(call.operands))
        if call.name not in ("set-location", "push-location", "pop-location"):
            return _cmdlet_output(call, piped, self.folder)
        if call.name == "push-location":
            self._pushed.append(self.folder)
        elif call.name == "pop-location" and self._pushed:
            target = self._pushed.pop()
        target = _native_path(target)
        self.folder = UNKNOWN if target in ("", "-", "+") else self._absolute(target)
        return ""


def _variable_key(variable: str) -> str:
    return variable.strip("{}").lower()


def _preset_variable(variable: str, folder: str) -> str:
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
        if not programs.is_flag(word):  # to pwsh it names a file
            return " ".join([word, *rest]) if name == "powershell" else ""
        flag = word.lstrip("-").lower()
        if "command".startswith(flag):
            return " ".join(rest)
        if flag == "ec" or "encodedcommand".startswith(flag):
            return _decode_script(next(rest, ""))
        if "file".startswith(flag):
            return ""
        if any(each.startswith(flag) for each in _LAUNCH_VALUED):
            next(rest, "")
        elif flag == "wd" or "workingdirectory".startswith(flag):
            folder = next(rest, "").replace("'", "''")
            return f"Set-Location '{folder}'\n{_script_in(name, list(rest))}"
    return ""


def _decode_script(encoded: str) -> str:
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
    return re.sub(r"%(\w+)%", lambda found: _preset_variable(f"env:{found[1].lower()}", UNKNOWN), " ".join(rest))


def _native_path(written: str) -> str:
    """Return a path in this system's form, or "" for one like `Env:PATH`. A cmdlet expands `~` in quotes too."""
    if re.match(r"\w{2,}:", written):
        return ""
    written = written.replace("\\", "/")
    if written == "~" or written.startswith("~/"):
        return places.home() + written[1:]
    return written


def _parse_cmdlet(name: str, words: Sequence[_Argument], piped: str) -> _CmdletCall | None:
    """Return the call of a known cmdlet, or None for any other command."""
    if name in ("curl", "wget") and any(word.text.lower() in ("-uri", "-outfile") for word in words):
        name = "iwr"  # as in Windows PowerShell 5
    if name not in _BY_ALIAS or (name in _ALSO_PROGRAMS and any(map(_is_a_programs_flag, words))):
        return None
    name = _BY_ALIAS[name]
    given, unnamed = _split_parameters(words)
    if name == "select-string" and "pattern" not in given:
        unnamed = unnamed[1:]
    subjects = [given.pop("path")] if "path" in given else []
    return _with_operands(name, subjects + unnamed, given, piped)


def _with_operands(name: str, operands: list[str], given: dict[str, str], piped: str) -> _CmdletCall:
    if len(operands) > 1 and name == "join-path":
        operands, given["childpath"] = operands[:1], "/".join(operands[1:])
    if len(operands) > 1 and name in _SECOND_PARAMETER:
        given.setdefault(_SECOND_PARAMETER[name], operands.pop())
    if not operands and name not in (*_WRITERS, *_DOWNLOADERS, "select-string"):  # to these a pipe gives only text
        operands = [piped]
    return _CmdletCall(name, [item for item in BREAK.join(operands).split(BREAK) if item], given)


def _is_a_programs_flag(word: _Argument) -> bool:
    if not word.is_parameter:
        return word.text.startswith("--")
    is_letter = len(word.text) == 2 and word.text.lower() not in ("-r", "-f")
    return is_letter or _full_parameter_name(word.text) not in _PARAMETERS


def _split_parameters(words: Sequence[_Argument]) -> tuple[dict[str, str], list[str]]:
    """Return the named arguments, and the others."""
    given = {}
    unnamed = []
    rest = iter(words)
    for word in rest:
        name, value = _full_parameter_name(word.text), word.text.partition(":")[2]
        if not word.is_parameter:
            unnamed.append(word.text)
        elif name not in _SWITCHES:
            given["path" if name in _SUBJECTS else name] = value or next(rest, _Argument("")).text
        elif value != "False":  # -Recurse:$false
            given[name] = ""
    return given, unnamed


def _full_parameter_name(parameter: str) -> str:
    written = parameter[1:].partition(":")[0].lower()
    if written in _PARAMETERS:
        return written
    return next((name for name in (*_SWITCHES, *_PARAMETERS) if name.startswith(written)), written)


def _cmdlet_for_method(member: str, argument: str) -> _CmdletCall | None:
    """Return the call that does what a .NET method such as `[IO.File]::Delete` does."""
    for pattern, name in _METHODS.items():
        if re.search(pattern, member):
            return _CmdletCall(name, [argument], {"recurse": ""})
    return None


def _other_spellings(call: _CmdletCall) -> list[tuple[str, ...]]:
    """Return the call as a `Shell(…)` rule may have it: `remove-item -recurse a` and `rm -r a` for `del a -rec`."""
    switches = [name for name, value in call.given.items() if not value]
    operands = [*call.operands, *filter(None, [call.given.get(_SECOND_PARAMETER.get(call.name, ""))])]
    spellings = [(call.name, *(f"-{name}" for name in switches), *operands)]
    if call.name in _PROGRAMS and "whatif" not in switches:
        flags = [f"-{name[0]}" for name in switches if name in ("recurse", "force")]
        spellings.append((_PROGRAMS[call.name], *flags, *operands))
    return spellings


def _cmdlet_file_uses(call: _CmdletCall, folder: str) -> list[FileUse]:
    """Return what a call does to each file that it names."""
    paths = [UNKNOWN] if call.is_narrowed() else list(map(_native_path, call.operands))
    if "whatif" in call.given:
        return []
    if call.name == "remove-item":
        return [FileUse("remove", path, with_contents="recurse" in call.given) for path in paths]
    if call.name in _READERS:
        return [FileUse("read", path) for path in paths]
    if call.name in _WRITERS:
        return _writer_file_uses(call, paths)
    if call.name in _DOWNLOADERS:
        return [FileUse("replace", call.given.get("outfile", "")), FileUse("read", call.given.get("infile", ""))]
    if call.name == "rename-item" and paths:
        target = os.path.join(os.path.dirname(paths[0]), call.given.get("newname", UNKNOWN))
        return [FileUse("move", paths[0], with_contents=True), FileUse("append", target)]  # it replaces nothing
    if call.name in ("copy-item", "move-item") and paths:
        target = _native_path(call.given.get("destination", "."))
        return targets.file_uses(_PROGRAMS[call.name], ["--", *paths, target], folder)
    return []


def _writer_file_uses(call: _CmdletCall, paths: list[str]) -> list[FileUse]:
    keeps_text = call.name == "add-content" or has_flag(call.given, "append noclobber")
    if call.name == "new-item":
        if call.given.get("itemtype", call.given.get("type", "")).lower().startswith("d"):  # a directory
            return []
        keeps_text = "force" not in call.given
        paths = [os.path.join(path, call.given.get("name", ".")) for path in paths or ["."]]
    return [FileUse("append" if keeps_text else "replace", path) for path in paths]


def _cmdlet_output(call: _CmdletCall, piped: str, folder: str) -> str:
    """Return what a call gives, as far as that is known."""
    if call.name == "write-output":
        return call.given.get("inputobject") or BREAK.join(call.operands)
    if call.name == "tee-object":
        return piped
    if call.name == "get-location":
        return folder
    if call.is_narrowed() or has_flag(call.given, "file directory name depth attributes"):
        return UNKNOWN
    paths = [os.path.join(folder, _native_path(path)) for path in call.operands or ["."]]
    if call.name == "join-path":
        return BREAK.join(f"{parent}/{call.given.get('childpath') or UNKNOWN}" for parent in call.operands)
    if call.name in ("get-item", "resolve-path"):
        return BREAK.join(paths)
    if call.name == "get-childitem":
        return BREAK.join(os.path.join(path, "*") if os.path.isdir(path) else path for path in paths)
    return UNKNOWN
