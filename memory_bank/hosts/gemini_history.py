"""Gemini CLI's past chats.

A transcript's first row describes the chat. A message's row is written again, under the same id, whenever it changes.
"""

import os
from collections.abc import Iterable, Iterator
from itertools import chain, pairwise

from memory_bank import files, places
from memory_bank.chats.journal import Entry
from memory_bank.hosts import gemini
from memory_bank.hosts.base import mapping, native_path, parse_time, sequence, string
from memory_bank.hosts.histories import History, Imported, Row, Rows, call_entries

_ENDED = ("success", "error", "cancelled")
# Gemini CLI sends these as if the user had typed them.
_OWN_OPENINGS = (
    "<session_context>",
    "<hook_context>",
    "<state_snapshot>",
    "Here is the user's editor context",
    "Here is a summary of changes in the user's editor context",
    "I ran the following shell command:",
    "System: ",
)
_OWN_NUDGE = "Please continue."


class GeminiHistory(History):
    pattern = "*/chats/**/*.jsonl"

    def folders(self) -> list[str]:
        return [os.path.join(places.agent_dir(gemini.HOST.name), "tmp")]

    def recognises(self, row: Row) -> bool:
        return "sessionId" in row and "projectHash" in row

    def chats(self, rows: Rows) -> Iterator[Imported]:
        first = next(iter(Rows(rows.path)), {})
        folder = os.path.dirname(os.path.abspath(rows.path))
        is_subagent = first.get("kind") == "subagent"
        parent_id = ""
        if is_subagent and os.path.basename(os.path.dirname(folder)) == "chats":
            folder, parent_id = os.path.split(folder)
        cwd = _project_of(os.path.dirname(folder))
        folders: dict[str, str] = {}
        yield Imported(
            id=string(first, "sessionId") or os.path.splitext(os.path.basename(rows.path))[0],
            host=gemini.HOST.name,
            entries=_entries(rows, cwd, folders),
            folders=folders,
            started=parse_time(first.get("startTime")),
            cwd=cwd,
            is_subagent=is_subagent,
            parent_id=parent_id,
        )


HISTORY = GeminiHistory()


def _project_of(folder: str) -> str:
    """Return the folder in which the chats of `tmp/NAME` ran, or "" if that is unknown."""
    if root := files.read_text(os.path.join(folder, ".project_root")).strip():
        return native_path(root)
    parent, name = os.path.split(folder)
    registry = mapping(files.read_text(os.path.join(os.path.dirname(parent), "projects.json")))
    return next((native_path(root) for root, each in mapping(registry.get("projects")).items() if each == name), "")


def _entries(rows: Iterable[Row], cwd: str, folders: dict[str, str]) -> Iterator[Entry]:
    seen: set[str] = set()  # the ids of prompts, and of tool calls that have ended
    answer: list[Entry] = []  # the model's last words, unless it went on to use a tool
    for row, following in pairwise(chain(rows, [{}])):
        when = parse_time(row.get("timestamp"))
        if row.get("type") == "user" and not _is_rewritten(following):
            if (said := _prompt(row)) and _is_new(row, seen):
                yield from answer
                yield Entry("prompt", said, time=when)
                answer = []
        elif row.get("type") == "gemini" and not _is_rewritten(row):
            calls = list(map(mapping, sequence(row.get("toolCalls"))))
            for call in calls:
                if call.get("status") in _ENDED and _is_new(call, seen):
                    yield from _call_entries(call, cwd, folders)
            if calls:
                answer = []
            elif said := gemini.text_of(row.get("content")).strip():
                answer = [Entry("answer", said, time=when)]
    yield from answer


def _is_new(item: Row, seen: set[str]) -> bool:
    """Return True if this id has not been seen, and remember it."""
    identifier = string(item, "id")
    if identifier in seen:
        return False
    if identifier:
        seen.add(identifier)
    return True


def _is_rewritten(row: Row) -> bool:
    """Return True if a row is part of a history written anew, as after a compression. No model wrote it."""
    if "$patch" in row:
        return True
    return row.get("type") == "gemini" and "model" not in row and isinstance(row.get("content"), list)


def _prompt(row: Row) -> str:
    """Return what the user typed in a row, or "" if Gemini CLI wrote the row itself."""
    content = row.get("content")
    parts = sequence(content) or [content]
    if any(isinstance(part, dict) and "functionResponse" in part for part in parts):
        return ""
    # Hooks' context for this turn is a part of its own.
    texts = [
        text for text in map(gemini.text_of, parts) if gemini.typed_text(text) or not text.startswith("<hook_context>")
    ]
    said = gemini.typed_text("".join(texts))
    if said.startswith(_OWN_OPENINGS) or said == _OWN_NUDGE:
        return ""
    return said


def _call_entries(recorded: Row, cwd: str, folders: dict[str, str]) -> Iterator[Entry]:
    """Yield a finished call's entries, and note in `folders` where it ran if that was not the chat's folder."""
    parts = sequence(recorded.get("result")) or [recorded.get("result")]
    response = mapping(mapping(mapping(parts[0]).get("functionResponse")).get("response"))
    is_error = recorded.get("status") != "success"
    text = string(response, "output", "error")
    when = parse_time(recorded.get("timestamp"))
    for call in gemini.tool_calls(string(recorded, "name"), mapping(recorded.get("args")), cwd, {}):
        finished = gemini.with_result(call, text, recorded.get("resultDisplay"), is_error=is_error)
        # Where the chat's folder is unknown, a relative path stays so.
        finished = finished._replace(paths=call.paths or (string(call.arguments, "file_path"),))
        call_id = string(recorded, "id") if call.cwd != cwd else ""
        if call_id:
            folders[call_id] = call.cwd
        for entry in gemini.replies_to(finished) or call_entries(finished):
            yield entry._replace(time=when, id=call_id)
