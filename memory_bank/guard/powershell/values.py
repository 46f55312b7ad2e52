"""What PowerShell's variables, members and cmdlets give, as far as that can be known without running them."""

import os
import re

from memory_bank import places
from memory_bank.guard.arguments import BREAK, DOWNLOAD, UNKNOWN, has
from memory_bank.guard.powershell import syntax
from memory_bank.guard.powershell.cmdlets import Call
from memory_bank.guard.targets import FileUse

_CONSTANTS = {"null": "", "true": "True", "false": "False"}
_HOME = ("home", "env:home", "env:userprofile")
# A hook has the same values for these as the agent's shell.
_FOLDER_VARIABLES = ("env:localappdata", "env:appdata", "env:systemdrive", "env:homedrive", "env:homepath")
_OTHER_PROVIDER = r"\w{2,}:"  # Env:PATH, HKCU:\Software
_SAME_VALUE = r"(\.(path|fullname|content|tostring|trim))+"
_FILE_METHOD = r"\[(?:system\.)?io\.(?:file|directory)\]::(read|write|append|delete)"


def preset(variable: str, folder: str) -> str:
    if variable in _HOME:
        return places.home()
    if variable == "pwd":
        return folder
    if variable in _FOLDER_VARIABLES:
        return os.environ.get(variable.removeprefix("env:").upper(), UNKNOWN)
    return _CONSTANTS.get(variable, UNKNOWN)


def path(written: str) -> str:
    """In this system's form, or "" if it names no file. A cmdlet takes either slash, and expands `~` in quotes too."""
    if re.match(_OTHER_PROVIDER, written):
        return ""
    written = written.replace("\\", "/")
    if written == "~" or written.startswith("~/"):
        return places.home() + written[1:]
    return written


def has_members(word: syntax.Word) -> bool:
    r"""`$a.b`, `(a)[0]` and `[Type]::b` do; `$HOME\.b` and `"$a.b"` are text."""
    if word[0].kind == "bare":
        return syntax.is_expression(word) and (len(word) > 1 or "::" in word[0].text)
    return any(piece.kind == "bare" and re.match(r"\.\w|\[|::", piece.text) for piece in word[1:2] + _after_quote(word))


def _after_quote(word: syntax.Word) -> syntax.Word:
    return word[1:] if word[0].kind == "quoted" else []


def of_member(member: str, owner: str, argument: str) -> str:
    if re.fullmatch(_SAME_VALUE, member):
        return owner
    if member.endswith(".getstring") and argument == DOWNLOAD:  # decoded bytes
        return DOWNLOAD
    return UNKNOWN


def file_use_of_method(member: str, given: str) -> FileUse | None:
    """For `[IO.File]::WriteAllText('a', …)` and its kin."""
    method = re.match(_FILE_METHOD, member)
    if not method:
        return None
    target, _, others = given.partition(BREAK)
    if method[1] == "delete":
        return FileUse("remove", target, with_contents=others == "True")
    if method[1] == "read":
        return FileUse("read", target)
    return FileUse("append" if method[1] == "append" else "replace", target)


def output(call: Call, piped: str, folder: str) -> str:
    paths = call.values("path")
    if call.name == "write-output":
        return call.given.get("inputobject", "")
    if call.name == "tee-object":
        return piped
    if call.name == "get-location":
        return folder
    if call.is_narrowed() or has(call.given, "file directory name depth attributes"):
        return UNKNOWN
    if call.name == "join-path":
        children = call.values("childpath") or [UNKNOWN]
        return BREAK.join("/".join([parent, *children]) for parent in paths) or UNKNOWN
    if call.name in ("get-item", "resolve-path"):
        return BREAK.join(os.path.join(folder, each) for each in paths) or UNKNOWN
    if call.name == "get-childitem":
        return BREAK.join(_children(os.path.join(folder, each)) for each in paths or ["."])
    return UNKNOWN


def _children(parent: str) -> str:
    return os.path.join(parent, "*") if os.path.isdir(parent) else parent
