"""What Codex told its model about a command or a patch, read back."""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

from memory_bank.hosts import patches
from memory_bank.hosts.claude_format.events import output_of
from memory_bank.hosts.payloads import mapping, string
from memory_bank.text import patch

_EXIT_CODE = re.compile(r"(?m)^(?:Process exited with code |Exit code: )(-?\d{1,10})\b")
_SESSION = re.compile(r"(?m)^Process running with session ID (\d+)")
_REFUSAL = re.compile(r"Rejected\(|rejected by user|rejected: |blocked by (?:policy|PreToolUse)|approval policy is ")
_STRING = r""" "(?: [^"\\\n] | \\. )*+" | '(?: [^'\\\n] | \\. )*+' | `(?: [^`\\] | \\. )*+` """
# Example: `cmd: "make test"`, or any other string in JavaScript.
_SCRIPT_STRING = re.compile(
    rf"""(?P<is_command> \bcmd \s*:\s* | "cmd" \s*:\s* )? (?P<string> {_STRING})""", re.X | re.S
)
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}


class Result(NamedTuple):
    output: str
    code: int | None = None
    session: str = ""  # of a command that is still running
    is_refusal: bool = False


def parse(response: object) -> Result:
    """Only Codex's own heading counts, since a command may print anything."""
    text = output_of(response) or string(mapping(response), "content")
    wrapped = mapping(response) or mapping(text)
    code = mapping(wrapped.get("metadata")).get("exit_code", wrapped.get("exit_code"))
    if isinstance(code, int):
        return Result(string(wrapped, "output"), code)
    heading, has_output, output = text.partition("Output:\n")
    if exited := _EXIT_CODE.search(heading):
        return Result(output, int(exited[1]))
    if running := _SESSION.search(heading):
        return Result(output, session=running[1])
    if has_output:
        return Result(output)
    return Result(text, is_refusal=bool(_REFUSAL.search(text)))


def has_applied(result: Result) -> bool:
    """Whether a call of the patch tool succeeded."""
    if result.code is not None:
        return result.code == 0
    return patches.has_applied(result.output)


def script_patches(script: str) -> Iterator[str]:
    """The patches that are spelt out in a script for the `exec` tool."""
    for found in _SCRIPT_STRING.finditer(script):
        if patch.BEGIN in found["string"]:
            yield _unquoted(found["string"])


def script_commands(script: str) -> Iterator[str]:
    for found in _SCRIPT_STRING.finditer(script):
        is_template = found["string"].startswith("`") and "${" in found["string"]
        if found["is_command"] and not is_template and patch.BEGIN not in found["string"]:
            yield _unquoted(found["string"])


def _unquoted(literal: str) -> str:
    try:
        return str(json.loads(literal))
    except ValueError:
        return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), literal[1:-1])
