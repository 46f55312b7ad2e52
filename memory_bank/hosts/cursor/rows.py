"""The rows of Cursor's transcripts, as entries. Hooks read these too, so older layouts are in `transcript.py`."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping

from memory_bank import places
from memory_bank.capture.entries import Entry, Kind
from memory_bank.hints import Any
from memory_bank.hosts import jsonl
from memory_bank.hosts.cursor import events
from memory_bank.hosts.payloads import content_blocks, mapping, string

_DATA_VARIABLE = "CURSOR_DATA_DIR"
# Transcripts have tool names that hooks never see.
_FILE_TOOLS: dict[str, Kind] = {"ReadFile": "read", "MultiEdit": "edit", "EditNotebook": "edit", "DeleteFile": "delete"}
_FILE_KINDS: dict[str, Kind] = {"read": "read", "write": "edit", "delete": "delete"}


def folders() -> list[str]:
    """The usual one counts too: the variable may be set in a shell and not for the editor."""
    homes = [os.path.expanduser(os.environ.get(_DATA_VARIABLE, "").strip()), places.agent_dir(events.NAME)]
    return list(dict.fromkeys(os.path.abspath(os.path.join(home, "projects")) for home in homes if home))


def slug_of(project: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "-", project).strip("-")


def folders_of(project: str) -> list[str]:
    return [os.path.join(folder, slug_of(project), "agent-transcripts") for folder in folders()]


def of_chat(given_path: str, project: str, key: str) -> Iterator[Entry]:
    """Many payloads give no path although the file exists."""
    usual = [os.path.join(folder, key, f"{key}.jsonl") for folder in folders_of(project)]
    if path := next(filter(os.path.isfile, [given_path] if given_path else usual), ""):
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
                yield from _tool_entries(string(block, "name"), block.get("input"))
            elif row.get("role") == "user":
                yield Entry("prompt", prompt_in(string(block, "text")))
            elif row.get("role") == "assistant":
                # That mark is where Cursor left the model's reasoning out.
                yield Entry("answer", string(block, "text").strip().removesuffix("[REDACTED]").strip())


def _tool_entries(name: str, given: object) -> Iterator[Entry]:
    arguments = mapping(given)
    kind = events.tool_kind(name)
    if name == "ApplyPatch":
        from memory_bank.hosts import patches

        yield from patches.entries(string(arguments, "patch", "input") or str(given))
    elif kind == "shell":
        yield Entry("ran", string(arguments, "command"))
    elif file_kind := _FILE_TOOLS.get(name) or _FILE_KINDS.get(kind):
        yield Entry(file_kind, string(arguments, "path", "file_path", "target_file", "target_notebook"))
