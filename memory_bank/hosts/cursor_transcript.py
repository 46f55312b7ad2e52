"""Cursor's transcripts: where they are, and the entries in them."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from memory_bank import places
from memory_bank.capture.entries import Entry
from memory_bank.hosts import cursor, jsonl
from memory_bank.hosts.payloads import mapping, sequence, string

_FILE_KINDS = {"read": "read", "write": "edit", "delete": "delete"}


def folder_of(project: str) -> str:
    slug = re.sub(r"[^A-Za-z0-9]+", "-", project).strip("-")
    return os.path.join(places.agent_dir(cursor.NAME), "projects", slug, "agent-transcripts")


def read(given_path: str, project: str, key: str) -> Iterator[Entry]:
    """A chat's entries. Many payloads give no path although the file exists."""
    path = given_path or os.path.join(folder_of(project), key, f"{key}.jsonl")
    return entries(jsonl.Rows(path) if os.path.isfile(path) else ())


def has_prompt(given_path: str, project: str, key: str) -> bool:
    return any(entry.kind == "prompt" and entry.text for entry in read(given_path, project, key))


def prompt_in(content: str) -> str:
    """What the user typed, without what Cursor wraps around it."""
    _, tag, rest = content.partition("<user_query>")
    if tag:
        return (rest.rpartition("</user_query>")[0] or rest).strip()
    return content.rpartition("</timestamp>")[2].strip()


def entries(rows: Iterable[Mapping[str, Any]]) -> Iterator[Entry]:
    for row in rows:
        content = mapping(row.get("message")).get("content")
        for block in map(mapping, [{"text": content}] if isinstance(content, str) else sequence(content)):
            if block.get("type") == "tool_use":
                yield from tool_entries(string(block, "name"), mapping(block.get("input")))
            elif row.get("role") == "user":
                yield Entry("prompt", prompt_in(string(block, "text")))
            elif row.get("role") == "assistant":
                # That mark is where Cursor left the model's reasoning out.
                yield Entry("answer", string(block, "text").strip().removesuffix("[REDACTED]").strip())


def tool_entries(name: str, arguments: Mapping[str, Any]) -> Iterator[Entry]:
    kind = cursor.tool_kind(name)
    if kind == "shell":
        yield Entry("ran", string(arguments, "command"))
    elif kind in _FILE_KINDS:
        yield Entry(_FILE_KINDS[kind], string(arguments, "path", "file_path"))
