"""What a simple command prints, as far as that can be known without running it."""

import os

from memory_bank.guard import arguments
from memory_bank.guard.arguments import DOWNLOAD, UNKNOWN, first, split

_GIT_ANSWERS = {"branch --show-current": "HEAD", "rev-parse --abbrev-ref HEAD": "HEAD"}


def printed(name: str, words: list[str], stdin: str, folder: str) -> str:
    _, operands = split(words, stop=True)
    if name == "echo":
        return _echo(operands, with_escapes=first(words) == "-e")
    if name == "printf" and operands:
        return _printf(operands[0], operands[1:])
    if name == "pwd":
        return folder
    if name == "git":
        return _git(words, folder)
    if name in ("which", "command"):
        return first(operands)
    if name == "tee" or (name == "cat" and operands in ([], ["-"])):
        return stdin
    if DOWNLOAD in stdin or any(DOWNLOAD in word for word in words):  # still a download after gunzip or sed
        return DOWNLOAD
    return UNKNOWN


def _echo(operands: list[str], *, with_escapes: bool) -> str:
    line = " ".join(operands)
    if with_escapes:
        line = arguments.decode_escapes(line)
    return line + "\n"


def _printf(template: str, values: list[str]) -> str:
    template = arguments.decode_escapes(template).replace("\0", "\n")
    return "".join(template.replace("%s", value, 1) for value in values or [""])


def _git(words: list[str], folder: str) -> str:
    if words == ["rev-parse", "--show-toplevel"] and os.path.exists(f"{folder}/.git"):
        return folder
    return _GIT_ANSWERS.get(" ".join(words), UNKNOWN)
