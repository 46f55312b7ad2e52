"""Following what another shell gives to `pwsh`, `powershell` or `cmd`."""

import binascii
import re
from collections.abc import Sequence

from memory_bank.guard import arguments
from memory_bank.guard.acts import Act
from memory_bank.guard.arguments import UNKNOWN
from memory_bank.guard.effects import Effects
from memory_bank.guard.powershell import values
from memory_bank.guard.powershell.walker import Walker
from memory_bank.guard.targets import FileUse

_VALUED = ("executionpolicy", "ep", "windowstyle", "inputformat", "outputformat", "version", "configurationname")
_CMD_COMMAND = r'(?:"[^"]*+"?|\^.|[^&|"])++'
_CMD_WORD = r'(?:"[^"]*+"?|[^\s"])++'
_CMD_REMOVERS = ("rd", "rmdir", "del", "erase")


def follow(outer: Effects, name: str, words: Sequence[str]) -> str:
    """Returns what it prints."""
    inner = Walker(outer.folder)
    with outer.followed_by(inner):
        if name != "cmd":
            return inner.code(_powershell_text(name, words)) or UNKNOWN
        for command in re.findall(_CMD_COMMAND, _cmd_text(words)):
            _cmd_command(inner, [word.replace('"', "") for word in re.findall(_CMD_WORD, command)])
    return UNKNOWN


def _powershell_text(name: str, words: Sequence[str]) -> str:
    """Empty if the script is in a file. Any start of a flag's name will do."""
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
        if any(each.startswith(flag) for each in _VALUED):
            next(rest, "")
        elif flag == "wd" or "workingdirectory".startswith(flag):
            folder = next(rest, "").replace("'", "''")
            return f"Set-Location '{folder}'\n{_powershell_text(name, list(rest))}"
    return ""


def _decoded(encoded: str) -> str:
    try:
        return binascii.a2b_base64(encoded).decode("utf-16-le")
    except ValueError:
        return ""


def _cmd_text(words: Sequence[str]) -> str:
    """What follows `/c`, which Git Bash wants written `//c`, with its variables expanded."""
    start = next((position for position, word in enumerate(words) if word.lower() in ("/c", "//c")), len(words))
    rest = words[start + 1 :]
    if len(rest) > 1:
        rest = [f'"{word}"' if " " in word else word for word in rest]
    return re.sub(r"%(\w+)%", lambda found: values.preset(f"env:{found[1].lower()}", UNKNOWN), " ".join(rest))


def _cmd_command(walker: Walker, words: list[str]) -> None:
    name = arguments.first(words).lower()
    switches = [word.lower().lstrip("/") for word in words[1:] if re.fullmatch(r"(//?\w)+", word)]
    operands = [word for word in words[1:] if not re.fullmatch(r"(//?\w)+", word)]
    if name in _CMD_REMOVERS:
        walker.acts.append(Act("Shell", tuple(words), folder=walker.folder))
        for path in operands:
            walker.touch(FileUse("remove", path, with_contents=any("s" in each for each in switches)))
    elif name in ("cd", "chdir", "pushd"):
        walker.run(["cd", values.path(" ".join(operands)) or "."], "")
    else:
        walker.run(words, "")
