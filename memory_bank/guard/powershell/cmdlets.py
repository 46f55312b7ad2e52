"""The cmdlets that the guard knows: their aliases, how their arguments bind, and what they do to files."""

import os
from collections.abc import Sequence
from typing import NamedTuple

from memory_bank.guard import targets
from memory_bank.guard.arguments import BREAK, UNKNOWN, has
from memory_bank.guard.targets import FileUse


class _Cmdlet(NamedTuple):
    """Each text lists names, with blanks between them. A parameter that is not listed is taken to have a value."""

    aliases: str = ""
    positional: str = "path"
    switches: str = ""
    valued: str = ""
    piped: str = "path"  # the parameter that the pipeline fills


_FILTERS = "filter include exclude"
_CONTENT = _Cmdlet("", "path value", "force passthru nonewline asbytestream", _FILTERS, piped="")
_WEB = _Cmdlet("", "uri", "usebasicparsing usedefaultcredentials skipcertificatecheck passthru", "outfile infile", "")
_CMDLETS = {
    "remove-item": _Cmdlet("rm ri del erase rd rmdir", "path", "recurse force", _FILTERS),
    "copy-item": _Cmdlet("cp cpi copy", "path destination", "recurse force passthru container", _FILTERS),
    "move-item": _Cmdlet("mv mi move", "path destination", "force passthru", _FILTERS),
    "rename-item": _Cmdlet("ren rni", "path newname", "force passthru"),
    "new-item": _Cmdlet("ni", "path", "force", "name itemtype type value", piped=""),
    "get-item": _Cmdlet("gi", "path", "force", _FILTERS),
    "get-childitem": _Cmdlet("ls dir gci", "path filter", "recurse force file directory hidden name", _FILTERS),
    "get-content": _Cmdlet("cat gc type", "path", "raw force wait asbytestream", _FILTERS),
    "import-csv": _Cmdlet("ipcsv", "path delimiter", "useculture"),
    "select-string": _Cmdlet(
        "sls", "pattern path", "simplematch casesensitive quiet list notmatch allmatches raw", _FILTERS, piped=""
    ),
    "set-content": _CONTENT,
    "add-content": _CONTENT._replace(aliases="ac"),
    "clear-content": _Cmdlet("clc", "path", "force", _FILTERS),
    "out-file": _Cmdlet("", "path encoding", "append force noclobber nonewline", piped=""),
    "tee-object": _Cmdlet("tee", "path", "append", "variable", piped=""),
    "export-csv": _Cmdlet("epcsv", "path delimiter", "append force noclobber notypeinformation", piped=""),
    "invoke-webrequest": _WEB._replace(aliases="iwr"),
    "invoke-restmethod": _WEB._replace(aliases="irm"),
    "invoke-expression": _Cmdlet("iex", "command", piped="command"),
    "set-location": _Cmdlet("cd sl chdir", "path", "passthru"),
    "push-location": _Cmdlet("pushd", "path", "passthru"),
    "pop-location": _Cmdlet("popd", "", "passthru"),
    "get-location": _Cmdlet("pwd gl", ""),
    "join-path": _Cmdlet("", "path childpath", "resolve"),
    "resolve-path": _Cmdlet("rvpa", "path", "relative"),
    "write-output": _Cmdlet("echo write", "inputobject", "noenumerate", piped="inputobject"),
}
_BY_ALIAS = {alias: name for name, cmdlet in _CMDLETS.items() for alias in (name, *cmdlet.aliases.split())}
_COMMON_SWITCHES = "whatif confirm verbose debug"
_COMMON_VALUED = "erroraction ea errorvariable warningaction"
_PATH_NAMES = ("literalpath", "lp", "pspath", "filepath")
# Aliases on Windows, and programs with other flags where PowerShell runs on Linux or macOS.
_ALSO_PROGRAMS = ("rm", "rmdir", "cp", "mv", "cat", "ls", "tee")
_WRITERS = ("set-content", "add-content", "clear-content", "out-file", "tee-object", "export-csv")
_READERS = ("get-content", "import-csv", "select-string")
DOWNLOADERS = ("invoke-webrequest", "invoke-restmethod")
# The programs for which Windows PowerShell itself lets these stand.
_PROGRAMS = {
    "remove-item": "rm",
    "copy-item": "cp",
    "move-item": "mv",
    "get-content": "cat",
    **dict.fromkeys(DOWNLOADERS, "curl"),
}


class Argument(NamedTuple):
    text: str  # BREAK stands between the items of an array
    is_parameter: bool = False  # `-Force`, but not `'-Force'`


class Call(NamedTuple):
    """A cmdlet and its arguments, all by their full names in lower case. A switch has the value ""."""

    name: str
    given: dict[str, str]

    def values(self, parameter: str) -> list[str]:
        return [value for value in self.given.get(parameter, "").split(BREAK) if value]

    def is_narrowed(self) -> bool:
        """Whether it takes only some of what its path names."""
        return has(self.given, "exclude hidden") or any(
            self.given.get(name, "*") != "*" for name in ("filter", "include")
        )


def bind(name: str, arguments: Sequence[Argument], piped: str) -> Call | None:
    """None for a program, or a cmdlet that is not in the table."""
    if name in ("curl", "wget") and any(each.text.lower() in ("-uri", "-outfile") for each in arguments):
        name = "iwr"  # as in Windows PowerShell 5
    if name not in _BY_ALIAS:
        return None
    cmdlet = _CMDLETS[_BY_ALIAS[name]]
    given, operands = _named(cmdlet, arguments)
    free = [parameter for parameter in cmdlet.positional.split() if parameter not in given]
    fits = len(operands) <= len(free) and set(given) <= set(_parameters(cmdlet))
    if name in _ALSO_PROGRAMS and (not fits or any(operand.startswith("--") for operand in operands)):
        return None
    given.update(zip(free, operands, strict=False))
    if free and len(operands) > len(free):
        given[free[-1]] = BREAK.join(operands[len(free) - 1 :])
    if piped and cmdlet.piped:
        given.setdefault(cmdlet.piped, piped)
    return Call(_BY_ALIAS[name], given)


def _parameters(cmdlet: _Cmdlet) -> list[str]:
    return f"{cmdlet.positional} {cmdlet.switches} {cmdlet.valued} {_COMMON_SWITCHES} {_COMMON_VALUED}".split()


def _named(cmdlet: _Cmdlet, arguments: Sequence[Argument]) -> tuple[dict[str, str], list[str]]:
    given = {}
    operands = []
    switches = f"{cmdlet.switches} {_COMMON_SWITCHES}".split()
    rest = iter(arguments)
    for argument in rest:
        if not argument.is_parameter:
            operands.append(argument.text)
            continue
        written, _, value = argument.text[1:].partition(":")
        parameter = _full_name(written.lower(), cmdlet)
        if parameter not in switches:
            given[parameter] = value or next(rest, Argument("")).text
        elif value != "False":  # -Recurse:$false
            given[parameter] = ""
    return given, operands


def _full_name(written: str, cmdlet: _Cmdlet) -> str:
    """Any start of a name will do, if no other has it."""
    names = _parameters(cmdlet)
    if written in names:
        return written
    matching = [name for name in names if name.startswith(written)]
    if not matching and any(name.startswith(written) for name in _PATH_NAMES):
        return "path"
    return matching[0] if len(matching) == 1 else written


def other_spellings(call: Call) -> list[tuple[str, ...]]:
    """The call as a `Shell(…)` rule may have it: `remove-item -recurse a` and `rm -r a` for `del a -rec`."""
    operands = [value for name in _CMDLETS[call.name].positional.split() for value in call.values(name)]
    switches = [name for name, value in call.given.items() if not value]
    spellings = [(call.name, *(f"-{name}" for name in switches), *operands)]
    if call.name in _PROGRAMS and "whatif" not in switches:
        flags = [f"-{name[0]}" for name in switches if name in ("recurse", "force")]
        spellings.append((_PROGRAMS[call.name], *flags, *operands))
    return spellings


def file_uses(call: Call, folder: str) -> list[FileUse]:
    """`call` has its paths in this system's form."""
    paths = [UNKNOWN] if call.is_narrowed() else call.values("path")
    if "whatif" in call.given:
        return []
    if call.name == "remove-item":
        return [FileUse("remove", path, with_contents="recurse" in call.given) for path in paths]
    if call.name in _READERS:
        return [FileUse("read", path) for path in paths]
    if call.name in _WRITERS:
        keeps_text = call.name == "add-content" or has(call.given, "append noclobber")
        return [FileUse("append" if keeps_text else "replace", path) for path in paths]
    if call.name in DOWNLOADERS:
        return [FileUse("replace", call.given.get("outfile", "")), FileUse("read", call.given.get("infile", ""))]
    if call.name == "new-item":
        return _new_item_uses(call)
    if call.name == "rename-item" and paths:
        target = os.path.join(os.path.dirname(paths[0]), call.given.get("newname", UNKNOWN))
        return [FileUse("move", paths[0], with_contents=True), FileUse("append", target)]  # it replaces nothing
    if call.name in ("copy-item", "move-item") and paths:
        return targets.file_uses(_PROGRAMS[call.name], ["--", *paths, call.given.get("destination", ".")], folder)
    return []


def _new_item_uses(call: Call) -> list[FileUse]:
    kind = call.given.get("itemtype") or call.given.get("type", "")
    if kind.lower().startswith("d"):  # a directory
        return []
    paths = [os.path.join(path, *call.values("name")) for path in call.values("path") or ["."]]
    return [FileUse("replace" if "force" in call.given else "append", path) for path in paths]
