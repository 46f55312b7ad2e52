"""A command as the record should have it: with its folder, and with an outcome that its exit code may have hidden."""

import re

from memory_bank.bank.model import Bank
from memory_bank.capture.entries import Entry
from memory_bank.events import ToolCall

_KINDS = {"passed": "passed", "failed": "failed", "unknown": "ran", "interrupted": "ran"}
_FILTERS = ("tail", "head", "grep", "rg", "tee", "cat", "less", "sed", "awk", "sort", "cut", "wc", "true", "echo")
_CHECKS = ("test", "spec", "make", "build", "lint", "check", "tsc", "mypy", "cargo", "gcc", "clang", "mvn", "gradle")
_FAILED = (
    r"(?m)^(?:FAILED|FAIL\b|--- FAIL|not ok|npm (?:ERR!|error)|error(?:\[\w+\])?:|make: \*\*\*)"
    r"|\b[1-9]\d* (?:failed|failing|errors?)\b|: error[: ]"
)
_PASSED = r"(?m)^(?:OK|ok|PASS|Success)\b|\b\d+ pass(?:ed|ing)\b|^. fail 0"
_READ_CHARS = 20_000


def bare(command: str) -> str:
    """Without the filters after it, as in `pytest | tail` or `make || true`."""
    while "|" in command and len(command) <= _READ_CHARS:
        head, _, last = command.rpartition("|")
        if "".join(last.lstrip("& ").split()[:1]) not in _FILTERS or "&&" in last:
            break
        command = head.rstrip("| ")
    return command


def entry_of(tool: ToolCall, bank: Bank) -> Entry | None:
    """Not yet fit to store. None for a command that never ran."""
    if tool.kind != "shell" or not (kind := _KINDS.get(tool.outcome)):
        return None
    if kind == "passed" and (command := bare(tool.command)) != tool.command:
        kind = _by_output(command, tool.output[-_READ_CHARS:])
    folder = bank.relative(tool.cwd) if tool.cwd and not tool.command.startswith("cd ") else None
    command = f"cd {folder} && {tool.command}" if folder not in (None, ".") else tool.command
    # Only a failure's output is kept: that of a command that worked is, often enough, a file's contents.
    return Entry(kind, command, tool.output if kind == "failed" else "", id=tool.id)


def _by_output(command: str, output: str) -> str:
    """The exit code was the filter's. Only a test's or a build's words are believed: a log may quote any error."""
    words = command.rpartition("&& ")[2].split()
    if "".join(words[:1]) in _FILTERS or not any(check in word for word in words[:4] for check in _CHECKS):
        return "ran"
    return "failed" if re.search(_FAILED, output) else "passed" if re.search(_PASSED, output) else "ran"
