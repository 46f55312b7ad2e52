"""Reading a PowerShell or `cmd` command without running it, to the same acts that a bash command gives.

A cmdlet is followed as the program that does the same. Variables and brackets are not evaluated: each may stand for
any value that the line has stored, and the acts that come of that are guesses, which only ask.

Any text gives a result: what is left open ends where the text does. BREAK stands between the items of an array.
"""

import binascii
import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import dropwhile

from memory_bank import places
from memory_bank.guard import programs
from memory_bank.guard.effects import SimulatedShell, refuse_oversized
from memory_bank.guard.matching import Act, host_of
from memory_bank.guard.programs import BREAK, DOWNLOAD, UNKNOWN, Flags, first, has_flag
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
# A hook has the same values for these as the agent's shell.
_FOLDER_VARIABLES = ("env:localappdata", "env:appdata", "env:systemdrive", "env:homedrive", "env:homepath")
_LAUNCH_VALUED = ("executionpolicy", "ep", "windowstyle", "inputformat", "outputformat", "version", "configurationname")

# Each cmdlet with the program that does the same to its operands, and its aliases. `echo` only passes them on.
_CMDLETS = {
    "remove-item": ("rm", "rm ri del erase rd rmdir"),
    "copy-item": ("cp", "cp cpi copy"),
    "move-item": ("mv", "mv mi move"),
    "rename-item": ("mv", "ren rni"),
    "new-item": ("touch", "ni"),
    "get-content": ("cat", "cat gc type"),
    "import-csv": ("cat", "ipcsv"),
    "select-string": ("cat", "sls"),
    "set-content": ("tee", ""),
    "add-content": ("touch", "ac"),
    "clear-content": ("tee", "clc"),
    "out-file": ("tee", ""),
    "tee-object": ("tee", "tee"),
    "export-csv": ("tee", "epcsv"),
    "invoke-webrequest": ("curl", "iwr"),
    "invoke-restmethod": ("curl", "irm"),
    "invoke-expression": ("eval", "iex"),
    "set-location": ("cd", "cd sl chdir"),
    "push-location": ("pushd", "pushd"),
    "pop-location": ("popd", "popd"),
    "get-location": ("pwd", "pwd gl"),
    "get-item": ("echo", "gi"),
    "get-childitem": ("echo", "ls dir gci"),
    "join-path": ("echo", ""),
    "resolve-path": ("echo", "rvpa"),
    "write-output": ("echo", "echo write"),
}
_BY_ALIAS = {alias: name for name, (_, aliases) in _CMDLETS.items() for alias in (name, *aliases.split())}
# Aliases on Windows, and programs with other flags where PowerShell runs on Linux or macOS.
_ALSO_PROGRAMS = ("rm", "rmdir", "cp", "mv", "cat", "ls", "tee")
# Windows PowerShell itself lets the program's name stand for these, so a rule for the program covers them.
_NAMED_AS_PROGRAMS = ("remove-item", "copy-item", "move-item", "get-content", "invoke-webrequest", "invoke-restmethod")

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
# .NET methods, each with the cmdlet that does the same to its first argument.
_METHODS = {
    r"io\.(file|directory)\]::read": "get-content",
    r"io\.(file|directory)\]::write": "set-content",
    r"io\.(file|directory)\]::append": "add-content",
    r"io\.(file|directory)\]::delete": "remove-item",
    r"scriptblock\]::create": "invoke-expression",
    r"\.downloadstring": "invoke-restmethod",
}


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
        return reader.code(_cmd_script(words) if name == "cmd" else _script_in(name, words))


class _PowerShellReader(SimulatedShell):
    """A simulated PowerShell, which follows each command as soon as it has read it."""

    wildcards_take_any_name = True
    has_input_redirect = False
    _text = ""
    _position = 0

    def __init__(self, folder: str, bash: StartBash) -> None:
        super().__init__(folder)
        self._bash = bash
        self._values: dict[str, None] = {}  # those that the line has stored so far, in order

    def script(self, text: str, stdin: str) -> str:
        """Follow what a program such as `bash -c` is given, which is no PowerShell."""
        inner = self._bash(self.folder)
        with self.handed_to(inner):
            return inner.script(text, stdin)

    def windows_script(self, name: str, words: list[str]) -> str:
        return follow_windows_shell(self, name, words, self._bash)

    def code(self, text: str) -> str:
        """Follow PowerShell's text. Return DOWNLOAD if it gives one, and otherwise UNKNOWN."""
        outer = self._text, self._position
        self._text, self._position = text.replace("\r\n", "\n").replace("\0", ""), 0
        output = UNKNOWN
        with self.nested(len(text) + 100):
            while self._position < len(self._text):  # past any stray bracket
                output = self._statements(is_stored=False)
        self._text, self._position = outer
        return output

    def note_file_use(self, use: FileUse, *, is_implied: bool = True) -> None:
        super().note_file_use(use._replace(path=_native_path(use.path)), is_implied=is_implied)

    def _peek(self, pattern: str) -> re.Match[str] | None:
        return re.compile(pattern, re.VERBOSE | re.DOTALL | re.IGNORECASE).match(self._text, self._position)

    def _take(self, pattern: str) -> re.Match[str] | None:
        found = self._peek(pattern)
        if found:
            self._position = found.end()
        return found

    def _statements(self, *, is_stored: bool = True) -> str:
        """Follow pipelines up to a closing bracket. Return DOWNLOAD if one gives that, and otherwise UNKNOWN."""
        result = UNKNOWN
        with self.nested():
            while not self._take(rf"{_GAP} (?: [)}}] | \Z )"):
                is_assigned = self._take(f"{_GAP} (?: {_ASSIGNMENT} )")
                output = self._command("")
                while self._take(r"\s*+ \| (?!\|)"):
                    output = self._command(output)
                self._take(r"&& | \|\| | [^)}]")  # whatever ended it
                if is_stored or is_assigned:
                    self._note_values(output)
                if DOWNLOAD in output:
                    result = DOWNLOAD
        return result

    def _command(self, piped: str) -> str:
        self._take(rf"{_GAP} (?: return \s {_BLANK} )?")
        is_call = self._take(r"&(?!&) | \.(?=[\s$('\"])")
        is_expression = not is_call and self._peek(_EXPRESSION)
        words = self._words()
        if is_expression or not words:
            return words[0] if len(words) == 1 else UNKNOWN
        return self._follow_with_guesses(self._call, ["&", *words] if is_call else words, piped)

    def _note_values(self, output: str) -> None:
        """Remember each text in a command's output, and each existing path that it makes with an earlier one."""
        for value in filter(None, re.split(rf"{BREAK}|{UNKNOWN}[/\\]?", output)):
            with self.nested(100 * len(self._values)):
                paths = [self._absolute(_native_path(f"{earlier}/{value}")) for earlier in self._values]
            self._values |= dict.fromkeys([value, *filter(os.path.lexists, paths)])

    def _follow_with_guesses(self, follow: Callable[[list[str], str], str], words: list[str], piped: str) -> str:
        """Follow a command as it stands, after trying each of the line's values, and all at once, for what it lacks."""
        if UNKNOWN in "".join([*words, piped, self.folder]) and self._values:
            for value in [*self._values, BREAK.join(self._values)]:
                with self.nested(500), self.subshell(), self.guessing():
                    above, is_unknown, below = self.folder.partition(UNKNOWN)
                    if is_unknown:
                        self.folder = os.path.join(above, _native_path(value) + below)
                    follow([word.replace(UNKNOWN, value) for word in words], piped.replace(UNKNOWN, value))
        return follow(words, piped)

    def _call(self, words: list[str], piped: str) -> str:
        """Follow a cmdlet or a program, and return what it gives."""
        if words[0] == "&":  # it takes a name, and no script
            words = [first(words[1:]).replace(DOWNLOAD, UNKNOWN), *words[2:]]
        items = _items(words)
        name = _cmdlet_name(words)
        if not name:
            return self.run(items, piped.replace(BREAK, "\n")).rstrip("\n")
        self.acts.append(Act("Shell", tuple(items), folder=self.folder))
        with self.nested(sum(map(len, items))):
            return self._cmdlet([name, *words[1:]], piped)

    def _cmdlet(self, words: list[str], piped: str) -> str:
        """Follow a cmdlet, given by its full name, as the program that does the same."""
        name = words[0]
        program, _ = _CMDLETS[name]
        given, operands = _split_parameters(name, words[1:], piped)
        # A rule may have the call as `Remove-Item -Recurse a` or `rm -r a`, where the line has `del a -rec`.
        switches = [f"-{switch}" for switch, value in given.items() if not value]
        self.acts.append(Act("Shell", (name, *switches, *operands), folder=self.folder, is_implied=True))
        if "whatif" in given:
            return ""
        flags = [switch[:2] for switch in switches if switch in ("-recurse", "-force")]
        if name in _NAMED_AS_PROGRAMS:
            self.acts.append(Act("Shell", (program, *flags, *operands), folder=self.folder, is_implied=True))
        if program == "eval":
            return self.code("\n".join(operands))
        if program == "curl":
            return self._download(first(operands, UNKNOWN), given)
        if _is_narrowed(given):
            return UNKNOWN
        if name == "get-childitem":
            return BREAK.join(map(self._children, operands or ["."]))
        if program == "echo":
            return given.get("inputobject") or BREAK.join(operands)
        program, paths = _as_program(name, given, list(map(_native_path, operands)))
        return self.follow(program, [*flags, "--", *paths], piped)

    def _children(self, path: str) -> str:
        return f"{path}/*" if os.path.isdir(self._absolute(_native_path(path))) else path

    def _download(self, url: str, given: Flags) -> str:
        self.acts.append(Act("WebFetch", (host_of(url),), is_implied=True))
        self.note_file_use(FileUse("read", given.get("infile", "")))
        self.note_file_use(FileUse("replace", given.get("outfile", "")))
        return "" if "outfile" in given else DOWNLOAD

    def _words(self) -> list[str]:
        """Read one command's words, and follow its redirections."""
        words = []
        while self._take(_BLANK) and not self._peek(r"[;&|)}\n] | `?\Z"):
            if self._take("<"):
                self.has_input_redirect = True
            elif self._take(r"[\d*]? >&\d"):  # 2>&1 names no file
                continue
            elif redirect := self._take(rf"[\d*]? (>>?) {_BLANK}"):
                self._follow_with_guesses(self._redirect, [redirect[1], self._word()], "")
            elif verbatim := self._take(r"--% \s ([^\n|]*+)"):
                words += [word.strip('"') for word in verbatim[1].split()]
            else:
                is_quoted = self._peek(f"[{_SINGLE}{_DOUBLE}]-")  # `'-Force'` is an item, and no parameter
                words.append((BREAK if is_quoted else "") + self._word())
        return words

    def _redirect(self, words: list[str], _piped: str) -> str:
        self.note_redirect(*words)
        return ""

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
        return self._variable_or_bracket()

    def _variable_or_bracket(self) -> str | None:
        if variable := self._take(_VARIABLE):
            return _preset_variable(variable[1].strip("{}").lower(), self.folder)
        if self._take(r"[$@]?\( | @?\{"):
            return self._statements()
        return None

    def _expandable(self, end: str) -> str:
        """Read the rest of a string in double quotes."""
        pieces = []
        while not self._take(end):
            if self._peek(r"\$") and (value := self._variable_or_bracket()) is not None:
                pieces.append(value)
            elif text := self._take(rf"`(.) | [{_DOUBLE}]([{_DOUBLE}]) | ( . [^`$\n{_DOUBLE}]*+ )"):
                pieces.append(_ESCAPES.get(text[1], text[text.lastindex or 0]))
        return "".join(pieces)

    def _with_members(self, value: str) -> str:
        """Follow `.Content`, `[IO.File]::Delete('a')` and the like after a value, and return what they give."""
        while member := self._take(_MEMBER):
            self._note_values(value)
            argument = self._statements() if member[2] else UNKNOWN
            for pattern, name in _METHODS.items():
                if re.search(pattern, member[1].lower()):
                    argument = self._follow_with_guesses(self._cmdlet, [name, argument, "-Recurse"], "")
            value = DOWNLOAD if DOWNLOAD in value + argument else UNKNOWN
        return value


def _preset_variable(variable: str, folder: str) -> str:
    """Return the value of a variable that every PowerShell has, and UNKNOWN for any other."""
    if variable in ("home", "env:home", "env:userprofile"):
        return places.home()
    if variable == "pwd":
        return folder
    if variable in _FOLDER_VARIABLES:
        return os.environ.get(variable.removeprefix("env:").upper(), UNKNOWN)
    return {"null": "", "false": "False"}.get(variable, UNKNOWN)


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
            with suppress(ValueError):
                return binascii.a2b_base64(next(rest, "")).decode("utf-16-le")
        if "file".startswith(flag):
            return ""
        if any(each.startswith(flag) for each in _LAUNCH_VALUED):
            next(rest, "")
        elif flag == "wd" or "workingdirectory".startswith(flag):
            folder = next(rest, "").replace("'", "''")
            return f"Set-Location '{folder}'\n{_script_in(name, list(rest))}"
    return ""


def _cmd_script(words: Sequence[str]) -> str:
    """Return what follows `/c`, which Git Bash wants written `//c`, as PowerShell would have it."""
    rest = list(dropwhile(lambda word: word.lower() not in ("/c", "//c"), words))[1:]
    if len(rest) > 1:
        rest = [f'"{word}"' if " " in word else word for word in rest]
    escaped = re.sub(r"\^(.)|([`$'#;(){}@,])", r"`\1\2", " ".join(rest))  # to `cmd` these are plain text
    called = re.sub(r'(^|[&|])\s*"', r'\1 & "', escaped)  # PowerShell runs a quoted name only after an &
    return re.sub(r"%(\w+)%", r"${env:\1}", called)


def _native_path(written: str) -> str:
    """Return a path in this system's form, or UNKNOWN for one like `Env:PATH`. `~` counts in quotes too."""
    if re.match(r"\w{2,}:", written):
        return UNKNOWN
    written = written.replace("\\", "/")
    if written == "~" or written.startswith("~/"):
        return places.home() + written[1:]
    return written


def _items(words: Sequence[str]) -> list[str]:
    """Return the words with each array's items apart."""
    return [item for item in BREAK.join(words).split(BREAK) if item]


def _cmdlet_name(words: Sequence[str]) -> str:
    """Return the full name of the cmdlet that a command calls, or "" if it is none that we know."""
    name, *rest = map(str.lower, words)
    if name in ("curl", "wget") and ("-uri" in rest or "-outfile" in rest):
        name = "iwr"  # as in Windows PowerShell 5
    if name in _ALSO_PROGRAMS and any(map(_is_a_programs_flag, filter(programs.is_flag, rest))):
        return ""
    return _BY_ALIAS.get(name, "")


def _is_a_programs_flag(flag: str) -> bool:
    is_letter = len(flag) == 2 and flag not in ("-r", "-f")
    return is_letter or _full_parameter_name(flag) not in _PARAMETERS


def _split_parameters(cmdlet: str, words: Sequence[str], piped: str) -> tuple[Flags, list[str]]:
    """Return a cmdlet's parameters by their full names, with "" for a switch, and its operands."""
    given = {}
    operands: list[str] = []
    rest = iter(words)
    for word in rest:
        name, value = _full_parameter_name(word), word.partition(":")[2]
        if re.fullmatch(r"(?i)(//?[sqfdap])+", word):  # the switches of `rd /s /q` and `cd /d`
            given["recurse" if "s" in word.lower() else "quiet"] = ""
        elif not re.fullmatch(r"-[a-zA-Z]\w*(:.*)?", word):
            operands.append(word)
        elif name not in _SWITCHES:
            given["path" if name in _SUBJECTS else name] = value or next(rest, "")
        elif value != "False":  # -Recurse:$false
            given[name] = ""
    if cmdlet == "get-childitem" and len(operands) + ("path" in given) > 1:
        given["filter"] = operands.pop()
    return given, _operands(cmdlet, given, operands, piped)


def _operands(cmdlet: str, given: Flags, unnamed: list[str], piped: str) -> list[str]:
    """Return what a cmdlet works on, with its destination last."""
    program, _ = _CMDLETS[cmdlet]
    if cmdlet == "select-string" and "pattern" not in given:
        unnamed = unnamed[1:]
    if "path" in given:
        unnamed.insert(0, given.pop("path"))
    if cmdlet == "join-path":
        children = [*unnamed[1:], given.get("childpath", "")]
        return ["/".join([parent, *filter(None, children)]) for parent in _items(unnamed[:1] or [piped])]
    if program in ("tee", "touch", "curl") or cmdlet == "select-string":  # a pipe or a second word gives only text
        return _items(unnamed[:1])
    if program in ("cp", "mv") and len(unnamed) < 2:
        unnamed = [first(unnamed, piped), given.get("destination", given.get("newname", "."))]
    return _items(unnamed or [piped])


def _is_narrowed(given: Flags) -> bool:
    """Return True if a cmdlet takes only some of what its paths name."""
    patterns = {given.get("filter", "*"), given.get("include", "*")}
    return has_flag(given, "exclude hidden file directory") or patterns != {"*"}


def _as_program(cmdlet: str, given: Flags, paths: list[str]) -> tuple[str, list[str]]:
    """Return the program that does to files what the cmdlet does, and its operands."""
    program, _ = _CMDLETS[cmdlet]
    if cmdlet == "rename-item" and paths:
        return program, [paths[0], os.path.join(os.path.dirname(paths[0]), paths[-1])]
    if program in ("cd", "pushd"):  # `cmd` needs no quotes around a folder's name
        return program, [" ".join(paths) or UNKNOWN]
    if cmdlet == "new-item":
        if given.get("itemtype", given.get("type", "")).lower().startswith("d"):
            return "mkdir", paths
        program = "tee" if "force" in given else "touch"
        paths = [os.path.join(path, given.get("name", ".")) for path in paths or ["."]]
    return "touch" if has_flag(given, "append noclobber") else program, paths


def _full_parameter_name(parameter: str) -> str:
    written = parameter[1:].partition(":")[0].lower()
    if written in _PARAMETERS:
        return written
    return next((name for name in (*_SWITCHES, *_PARAMETERS) if name.startswith(written)), written)
