"""Claude Code's hooks, and what the user answered in its dialogs."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping

from memory_bank.chats.journal import Entry
from memory_bank.events import Event, Outcome, Shell, ToolCall, ToolKind
from memory_bank.hosts.base import (
    Host,
    content_blocks,
    mapping,
    native_path,
    native_paths,
    output_of,
    parse_time,
    sequence,
    string,
)

TYPE_CHECKING = False  # spares hooks the import of `typing`
if TYPE_CHECKING:
    from typing import Any

_TOOL_KINDS: dict[str, ToolKind] = {
    "Bash": "shell",
    "PowerShell": "shell",
    "Monitor": "shell",
    "Read": "read",
    "ReadMcpResourceTool": "read",
    "Write": "write",
    "Edit": "write",
    "MultiEdit": "write",
    "NotebookEdit": "write",
    "Grep": "search",
    "Glob": "search",
    "WebFetch": "fetch",
    "Agent": "task",
    "Task": "task",
}
_SHELLS: dict[str, Shell] = {"Bash": "bash", "Monitor": "bash", "PowerShell": "powershell"}  # on Windows, Git Bash
_BACKGROUND_TOOLS = ("Monitor",)  # they return once the command has started
_REFUSALS = ("The user doesn't want to", "Permission for this tool use was denied")
_BEFORE_REASON = "user said:"
_AFTER_REASON = "\n\nNote: The user's next message"
_LONGEST_REFUSAL = 400  # characters of Claude Code's own, before the reason
_RECOMMENDED = "(Recommended)"  # ends the label of the option that the agent favours
_REPLY_MARKS = (_BEFORE_REASON.encode(), b'"answers"')
_MAX_READ_BYTES = 32 * 1024 * 1024


class ClaudeCode(Host):
    name = "claude-code"
    title = "Claude Code"
    variable_prefix = "CLAUDE_"
    hooks_file = "settings.json"
    chat_variable = "CLAUDE_CODE_SESSION_ID"
    asks_user = True
    tool_kinds = _TOOL_KINDS

    def read_event(self, name: str, payload: Mapping[str, Any]) -> Event:
        # `cwd` follows the agent's `cd` and `EnterWorktree`; the variable stays where the chat began.
        cwd = string(payload, "cwd")
        roots = tuple(dict.fromkeys(native_paths([os.environ.get("CLAUDE_PROJECT_DIR", ""), cwd])))
        is_scripted = is_script(os.environ.get("CLAUDE_CODE_ENTRYPOINT", ""))
        return super().read_event(name, payload)._replace(roots=roots, cwd=native_path(cwd), is_scripted=is_scripted)

    def read_tool_calls(self, event: Event) -> list[ToolCall]:
        [call] = super().read_tool_calls(event)
        call = call._replace(outcome=_outcome(call, event.payload))
        if call.name == "Glob":
            return [call._replace(glob=string(call.arguments, "pattern"), lists_names=True)]
        socket_url = string(mapping(call.arguments.get("ws")), "url")
        if call.kind == "shell" and socket_url and not call.command:  # Monitor watches a command or a WebSocket
            return [call._replace(kind="fetch", url=socket_url)]
        return [call._replace(shell=_SHELLS.get(call.name, ""))]

    def dialog_replies(self, event: Event) -> list[Entry]:
        tool = event.tool
        if not tool or tool.name != "AskUserQuestion" or event.name != "postToolUse":
            return []
        result = {"questions": tool.arguments.get("questions"), **mapping(event.payload.get("tool_response"))}
        return question_replies(result, tool.id)

    def transcript_replies(self, path: str, start: int) -> tuple[list[Entry], int]:
        if not os.path.isfile(path):
            return [], start
        try:
            with open(path, "rb") as file:
                size = file.seek(0, os.SEEK_END)
                if size < start:  # it was written anew
                    start = 0
                start = file.seek(max(start, size - _MAX_READ_BYTES))
                data = file.read(size - start)
        except OSError:
            return [], start
        data = data[: data.rfind(b"\n") + 1]
        found = []
        for row in _rows_with_replies(data):
            for block in content_blocks(row):
                found += replies_in_result(row, block)
        return found, start + len(data)


HOST = ClaudeCode()


def is_script(entrypoint: str) -> bool:
    """Return True for `claude -p`, which calls itself `sdk-cli`, and for programs built on the Agent SDK."""
    return entrypoint.startswith("sdk")


def _outcome(call: ToolCall, payload: Mapping[str, Any]) -> Outcome:
    response = mapping(payload.get("tool_response"))
    if payload.get("is_interrupt") or response.get("interrupted"):
        return "interrupted"
    is_running = response.get("backgroundTaskId") or call.name in _BACKGROUND_TOOLS
    if call.outcome == "passed" and is_running:
        return "unknown"
    return call.outcome


def _rows_with_replies(data: bytes) -> Iterator[Mapping[str, Any]]:
    """Yield the rows that may hold a dialog reply. Few do, so the others are not parsed."""
    if not any(sign in data for sign in _REPLY_MARKS):
        return
    for line in data.split(b"\n"):
        if any(sign in line for sign in _REPLY_MARKS):
            yield mapping(line.decode("utf-8-sig", errors="replace"))


def replies_in_result(row: Mapping[str, Any], block: Mapping[str, Any]) -> list[Entry]:
    """Return the dialog replies in one block of a transcript's row."""
    if row.get("type") != "user" or block.get("type") != "tool_result":
        return []
    call_id = string(block, "tool_use_id")
    result = row.get("toolUseResult")
    # A tool's own output is text, even if it is JSON.
    found = question_replies(result, call_id) if isinstance(result, dict) else []
    if block.get("is_error") and (reason := _refusal_reason(output_of(block.get("content")))):
        found = [Entry("reply", reason, id=call_id)]
    return [reply._replace(time=parse_time(row.get("timestamp"))) for reply in found]


def _refusal_reason(error: str) -> str:
    """Return the reason that the user typed when refusing a call. A tool's own error never starts that way."""
    if not error.startswith(_REFUSALS) or _BEFORE_REASON not in error[:_LONGEST_REFUSAL]:
        return ""
    return error.partition(_BEFORE_REASON)[2].partition(_AFTER_REASON)[0].strip()


def question_replies(result: Mapping[str, Any], call_id: str) -> list[Entry]:
    """Return what the user picked and typed in answer to AskUserQuestion, from its result."""
    found = []
    for asked in map(mapping, sequence(result.get("questions"))):
        question = string(asked, "question")
        labels = [string(mapping(option), "label") for option in sequence(asked.get("options"))]
        picked, answer = _split_answer(mapping(result.get("answers")).get(question), labels)
        notes = string(mapping(mapping(result.get("annotations")).get(question)), "notes").strip()
        if picked:
            found.append(Entry("choice", picked, question, id=call_id))
        found += [Entry("reply", said, question, id=call_id) for said in dict.fromkeys((answer, notes)) if said]
    return found


def _split_answer(answer: object, labels: list[str]) -> tuple[str, str]:
    """Return the options that were picked, and the text that was typed. Commas join several of them."""
    parts = [part.strip() for part in sequence(answer) or [answer] if isinstance(part, str)]
    whole = ", ".join(parts)
    rest = f", {whole}, "
    picked = []
    for label in sorted(map(str.strip, labels), key=len, reverse=True):
        if f", {label}, " in rest:
            picked.append(label)
            rest = rest.replace(f", {label}, ", ", ", 1)
    rest = rest.removeprefix(", ").removesuffix(", ")
    if rest.endswith(_RECOMMENDED):
        return whole, ""
    return ", ".join(sorted(picked, key=whole.find)), rest
