"""Claude Code's transcripts: where they are, and the chat in one."""

import glob
import os
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

from memory_bank import places
from memory_bank.capture.entries import NO_OUTPUT, Entry
from memory_bank.hosts import checkouts
from memory_bank.hosts.claude_code import dialogs, remotes
from memory_bank.hosts.claude_code.events import FOLDER_VARIABLE, NAME
from memory_bank.hosts.claude_format.events import output_of
from memory_bank.hosts.imported import Imported, moment
from memory_bank.hosts.jsonl import Rows
from memory_bank.hosts.payloads import content_blocks, mapping, string

OTHER_SUFFIXES: tuple[str, ...] = ()
_EDITING_TOOLS = ("Write", "Edit", "MultiEdit", "NotebookEdit")


def folders() -> list[str]:
    return [os.path.join(os.environ.get(FOLDER_VARIABLE) or places.agent_dir(NAME), "projects")]


def find(roots: Sequence[str]) -> list[str]:
    """A folder's name does not identify its project, so each chat's `cwd` decides."""
    [folder] = folders()
    candidates = filter(os.path.isfile, glob.glob(os.path.join(glob.escape(folder), "*", "*.jsonl")))
    return [path for path in candidates if next(chats(Rows(path))).ran_in(roots)]


def recognises(row: Mapping[str, Any]) -> bool:
    return "sessionId" in row or row.get("type") in ("user", "assistant")


def chats(rows: Rows) -> Iterator[Imported]:
    first = next((row for row in islice(Rows(rows.path), 200) if row.get("cwd")), {})
    cwd = string(first, "cwd")
    yield Imported(
        id=string(first, "sessionId") or os.path.basename(rows.path).removesuffix(".jsonl"),
        host=NAME,
        entries=_entries(rows),
        started=moment(first.get("timestamp")),
        branch=string(first, "gitBranch").removeprefix("HEAD"),
        cwd=cwd,
        remote=remotes.shown_in(rows.path, cwd) if checkouts.is_gone(cwd) else "",
    )


def _entries(rows: Rows) -> Iterator[Entry]:
    calls: dict[str, Mapping[str, Any]] = {}
    for row in rows:
        if row.get("type") not in ("user", "assistant") or row.get("isMeta") or row.get("isCompactSummary"):
            continue
        when = moment(row.get("timestamp"))
        for block in content_blocks(row):
            typed = dialogs.in_result(row, block)
            if entry := _entry(row, block, calls):
                if typed:  # a command that the user refused
                    entry = Entry("ran", entry.text, NO_OUTPUT)
                yield entry._replace(time=when, by_subagent=bool(row.get("isSidechain")))
            yield from typed


def _entry(row: Mapping[str, Any], block: Mapping[str, Any], calls: dict[str, Mapping[str, Any]]) -> Entry | None:
    """`calls` holds the tool calls that await their result."""
    if block.get("type") == "tool_use":
        calls[string(block, "id")] = block
        return None
    if block.get("type") == "tool_result" and string(block, "tool_use_id") in calls:
        return _finished(calls.pop(string(block, "tool_use_id")), block)
    said = string(block, "text").strip()
    if not said or row.get("isSidechain"):
        return None
    return Entry("prompt" if row["type"] == "user" else "answer", said)


def _finished(call: Mapping[str, Any], result: Mapping[str, Any]) -> Entry | None:
    name = string(call, "name")
    arguments = mapping(call.get("input"))
    has_failed = bool(result.get("is_error"))
    if name == "Bash":
        command = string(arguments, "command")
        if arguments.get("run_in_background"):
            return Entry("ran", command, NO_OUTPUT)
        return Entry("failed" if has_failed else "passed", command, output_of(result.get("content")))
    if has_failed:
        return None
    path = string(arguments, "file_path", "notebook_path")
    if name == "Read":
        return Entry("read", path)
    if name in _EDITING_TOOLS:
        return Entry("edit", path)
    return None
