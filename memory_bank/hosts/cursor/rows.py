"""The rows of Cursor's transcripts, as entries. Hooks read these too, so older layouts are in `transcript.py`."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping

from memory_bank import places
from memory_bank.capture.entries import Entry
from memory_bank.hints import Any
from memory_bank.hosts import jsonl
from memory_bank.hosts.cursor import events
from memory_bank.hosts.payloads import content_blocks, mapping, string


def folder_of(project: str) -> str:
    slug = re.sub(r"[^A-Za-z0-9]+", "-", project).strip("-")
    return os.path.join(places.agent_dir(events.NAME), "projects", slug, "agent-transcripts")


def of_chat(given_path: str, project: str, key: str) -> Iterator[Entry]:
    """Many payloads give no path although the file exists."""
    path = given_path or os.path.join(folder_of(project), key, f"{key}.jsonl")
    if os.path.isfile(path):
        yield from entries(jsonl.Rows(path))


def prompt_in(content: str) -> str:
    """What the user typed, without what Cursor wraps around it."""
    _, tag, rest = content.partition("<user_query>")
    if tag:
        return (rest.rpartition("</user_query>")[0] or rest).strip()
    return content.rpartition("</timestamp>")[2].strip()


def entries(rows: Iterable[Mapping[str, Any]]) -> Iterator[Entry]:
    for row in rows:
        for block in content_blocks(row):
            if block.get("type") == "tool_use":
                yield from _tool_entries(string(block, "name"), mapping(block.get("input")))
            elif row.get("role") == "user":
                yield Entry("prompt", prompt_in(string(block, "text")))
            elif row.get("role") == "assistant":
                # That mark is where Cursor left the model's reasoning out.
                yield Entry("answer", string(block, "text").strip().removesuffix("[REDACTED]").strip())


def _tool_entries(name: str, arguments: Mapping[str, Any]) -> Iterator[Entry]:
    kind = events.tool_kind(name)
    path = string(arguments, "path", "file_path")
    if kind == "shell":
        yield Entry("ran", string(arguments, "command"))
    elif kind == "read":
        yield Entry("read", path)
    elif kind == "write":
        yield Entry("edit", path)
    elif kind == "delete":
        yield Entry("delete", path)
