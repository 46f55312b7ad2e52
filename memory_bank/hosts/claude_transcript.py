"""Claude Code's transcripts: where they are, and the chat in one."""

import glob
import os
import re
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

from memory_bank import places
from memory_bank.capture.entries import NO_OUTPUT, Entry
from memory_bank.hosts import claude_format
from memory_bank.hosts.imported import Imported, moment
from memory_bank.hosts.jsonl import Rows
from memory_bank.hosts.payloads import mapping, sequence, string

NAME = "claude-code"
_FILE_KINDS = {"Read": "read", "Write": "edit", "Edit": "edit", "MultiEdit": "edit", "NotebookEdit": "edit"}


def candidates(project: str) -> list[str]:
    """A folder's name does not identify its project, so the caller checks each chat's `cwd`."""
    folder = os.environ.get("CLAUDE_CONFIG_DIR") or places.agent_dir(NAME)
    slug = re.sub(r"[^A-Za-z0-9]", "-", project)[:200]
    return glob.glob(os.path.join(glob.escape(folder), "projects", f"{slug}*", "*.jsonl"))


def chats(rows: Rows) -> Iterator[Imported]:
    first = next((row for row in islice(Rows(rows.path), 200) if row.get("cwd")), {})
    chat_id = string(first, "sessionId") or os.path.basename(rows.path).removesuffix(".jsonl")
    branch = string(first, "gitBranch").removeprefix("HEAD")
    yield Imported(chat_id, NAME, _entries(rows), moment(first.get("timestamp")), branch, string(first, "cwd"))


def _entries(rows: Rows) -> Iterator[Entry]:
    calls: dict[str, Mapping[str, Any]] = {}
    for row in rows:
        role, when = row.get("type"), moment(row.get("timestamp"))
        if role not in ("user", "assistant") or row.get("isMeta") or row.get("isCompactSummary"):
            continue
        content = mapping(row.get("message")).get("content")
        for block in map(
            mapping, [{"type": "text", "text": content}] if isinstance(content, str) else sequence(content)
        ):
            if block.get("type") == "tool_use":
                calls[string(block, "id")] = block
            elif block.get("type") == "tool_result" and (call := calls.pop(string(block, "tool_use_id"), None)):
                yield from (
                    each._replace(time=when, by_subagent=bool(row.get("isSidechain")))
                    for each in _finished(call, block)
                )
            elif (said := string(block, "text").strip()) and not row.get("isSidechain"):
                yield Entry("prompt" if role == "user" else "answer", said, time=when)


def _finished(call: Mapping[str, Any], result: Mapping[str, Any]) -> Iterator[Entry]:
    name, arguments, has_failed = string(call, "name"), mapping(call.get("input")), bool(result.get("is_error"))
    if name == "Bash" and arguments.get("run_in_background"):
        yield Entry("ran", string(arguments, "command"), NO_OUTPUT)
    elif name == "Bash":
        output = claude_format.output_of(result.get("content"))
        yield Entry("failed" if has_failed else "passed", string(arguments, "command"), output)
    elif name in _FILE_KINDS and not has_failed:
        yield Entry(_FILE_KINDS[name], string(arguments, "file_path", "notebook_path"))
