"""The PowerShell cmdlets that the guard knows: their aliases, their paths, and what they do to those."""

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from memory_bank import places
from memory_bank.guard import targets
from memory_bank.guard.arguments import BREAK, UNKNOWN, has
from memory_bank.guard.targets import FileUse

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
DOWNLOADERS = ("invoke-webrequest", "invoke-restmethod")
# The programs for which Windows PowerShell itself lets these stand.
_PROGRAMS = {"remove-item": "rm", "copy-item": "cp", "move-item": "mv", "get-content": "cat"}
_PROGRAMS |= dict.fromkeys(DOWNLOADERS, "curl")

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
_SECOND = {"copy-item": "destination", "move-item": "destination", "rename-item": "newname", "get-childitem": "filter"}
_SECOND |= dict.fromkeys(_WRITERS, "value")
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


class Argument(NamedTuple):
    text: str
    is_parameter: bool = False  # `-Force`, but not `'-Force'`


class Call(NamedTuple):
    """A cmdlet and its parameters, by their full names in lower case. A switch has the value ""."""

    name: str
    operands: list[str]  # its paths, or its address or text
    given: dict[str, str]

    def is_narrowed(self) -> bool:
        """Return True if it takes only some of what its paths name."""
        patterns = {self.given.get("filter", "*"), self.given.get("include", "*")}
        return has(self.given, "exclude hidden") or patterns != {"*"}


def native_path(written: str) -> str:
    """Return a path in this system's form, or "" for one like `Env:PATH`. A cmdlet expands `~` in quotes too."""
    if re.match(r"\w{2,}:", written):
        return ""
    written = written.replace("\\", "/")
    if written == "~" or written.startswith("~/"):
        return places.home() + written[1:]
    return written


def bind(name: str, words: Sequence[Argument], piped: str) -> Call | None:
    """Return the call of a known cmdlet, or None for any other command."""
    if name in ("curl", "wget") and any(word.text.lower() in ("-uri", "-outfile") for word in words):
        name = "iwr"  # as in Windows PowerShell 5
    if name not in _BY_ALIAS or (name in _ALSO_PROGRAMS and any(map(_is_a_programs_flag, words))):
        return None
    name = _BY_ALIAS[name]
    given, unnamed = _parameters(words)
    if name == "select-string" and "pattern" not in given:
        unnamed = unnamed[1:]
    subjects = [given.pop("path")] if "path" in given else []
    return _with_operands(name, subjects + unnamed, given, piped)


def _with_operands(name: str, operands: list[str], given: dict[str, str], piped: str) -> Call:
    if len(operands) > 1 and name == "join-path":
        operands, given["childpath"] = operands[:1], "/".join(operands[1:])
    if len(operands) > 1 and name in _SECOND:
        given.setdefault(_SECOND[name], operands.pop())
    if not operands and name not in (*_WRITERS, *DOWNLOADERS, "select-string"):  # to these a pipe gives only text
        operands = [piped]
    return Call(name, [item for item in BREAK.join(operands).split(BREAK) if item], given)


def _is_a_programs_flag(word: Argument) -> bool:
    if not word.is_parameter:
        return word.text.startswith("--")
    is_letter = len(word.text) == 2 and word.text.lower() not in ("-r", "-f")
    return is_letter or _full_name(word.text) not in _PARAMETERS


def _parameters(words: Sequence[Argument]) -> tuple[dict[str, str], list[str]]:
    """Return the named arguments, and the others."""
    given = {}
    unnamed = []
    rest = iter(words)
    for word in rest:
        name, value = _full_name(word.text), word.text.partition(":")[2]
        if not word.is_parameter:
            unnamed.append(word.text)
        elif name not in _SWITCHES:
            given["path" if name in _SUBJECTS else name] = value or next(rest, Argument("")).text
        elif value != "False":  # -Recurse:$false
            given[name] = ""
    return given, unnamed


def _full_name(parameter: str) -> str:
    written = parameter[1:].partition(":")[0].lower()
    if written in _PARAMETERS:
        return written
    return next((name for name in (*_SWITCHES, *_PARAMETERS) if name.startswith(written)), written)


def of_method(member: str, argument: str) -> Call | None:
    """Return the call that does what a .NET method such as `[IO.File]::Delete` does."""
    for pattern, name in _METHODS.items():
        if re.search(pattern, member):
            return Call(name, [argument], {"recurse": ""})
    return None


def other_spellings(call: Call) -> list[tuple[str, ...]]:
    """Return the call as a `Shell(…)` rule may have it: `remove-item -recurse a` and `rm -r a` for `del a -rec`."""
    switches = [name for name, value in call.given.items() if not value]
    operands = [*call.operands, *filter(None, [call.given.get(_SECOND.get(call.name, ""))])]
    spellings = [(call.name, *(f"-{name}" for name in switches), *operands)]
    if call.name in _PROGRAMS and "whatif" not in switches:
        flags = [f"-{name[0]}" for name in switches if name in ("recurse", "force")]
        spellings.append((_PROGRAMS[call.name], *flags, *operands))
    return spellings


def file_uses(call: Call, folder: str) -> list[FileUse]:
    """Return what a call does to each file that it names."""
    paths = [UNKNOWN] if call.is_narrowed() else list(map(native_path, call.operands))
    if "whatif" in call.given:
        return []
    if call.name == "remove-item":
        return [FileUse("remove", path, with_contents="recurse" in call.given) for path in paths]
    if call.name in _READERS:
        return [FileUse("read", path) for path in paths]
    if call.name in _WRITERS:
        return _writes(call, paths)
    if call.name in DOWNLOADERS:
        return [FileUse("replace", call.given.get("outfile", "")), FileUse("read", call.given.get("infile", ""))]
    if call.name == "rename-item" and paths:
        target = os.path.join(os.path.dirname(paths[0]), call.given.get("newname", UNKNOWN))
        return [FileUse("move", paths[0], with_contents=True), FileUse("append", target)]  # it replaces nothing
    if call.name in ("copy-item", "move-item") and paths:
        target = native_path(call.given.get("destination", "."))
        return targets.file_uses(_PROGRAMS[call.name], ["--", *paths, target], folder)
    return []


def _writes(call: Call, paths: list[str]) -> list[FileUse]:
    keeps_text = call.name == "add-content" or has(call.given, "append noclobber")
    if call.name == "new-item":
        if call.given.get("itemtype", call.given.get("type", "")).lower().startswith("d"):  # a directory
            return []
        keeps_text = "force" not in call.given
        paths = [os.path.join(path, call.given.get("name", ".")) for path in paths or ["."]]
    return [FileUse("append" if keeps_text else "replace", path) for path in paths]


def output(call: Call, piped: str, folder: str) -> str:
    """Return what a call gives, as far as that is known."""
    if call.name == "write-output":
        return call.given.get("inputobject") or BREAK.join(call.operands)
    if call.name == "tee-object":
        return piped
    if call.name == "get-location":
        return folder
    if call.is_narrowed() or has(call.given, "file directory name depth attributes"):
        return UNKNOWN
    paths = [os.path.join(folder, native_path(path)) for path in call.operands or ["."]]
    if call.name == "join-path":
        return BREAK.join(f"{parent}/{call.given.get('childpath') or UNKNOWN}" for parent in call.operands)
    if call.name in ("get-item", "resolve-path"):
        return BREAK.join(paths)
    if call.name == "get-childitem":
        return BREAK.join(os.path.join(path, "*") if os.path.isdir(path) else path for path in paths)
    return UNKNOWN
