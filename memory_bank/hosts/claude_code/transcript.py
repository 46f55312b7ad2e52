"""Claude Code's transcripts: where they are, and the chat in one."""

import glob
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice, takewhile
from typing import Any

from memory_bank import places
from memory_bank.capture.entries import Entry
from memory_bank.hosts.claude_code.events import NAME, is_script
from memory_bank.hosts.claude_code.rows import Reader, Row, undone_ids
from memory_bank.hosts.imported import Imported, moment
from memory_bank.hosts.jsonl import MAX_LINE_BYTES, Rows
from memory_bank.hosts.payloads import mapping, string

OTHER_SUFFIXES: tuple[str, ...] = ()
_MOST_ANCESTORS = 50


def folders() -> list[str]:
    return [os.path.join(places.agent_dir(NAME), "projects")]


def find(roots: Sequence[str]) -> list[str]:
    """A folder's name does not identify its project, so each chat's `cwd` decides."""
    [folder] = folders()
    candidates = filter(os.path.isfile, glob.glob(os.path.join(glob.escape(folder), "*", "*.jsonl")))
    return [path for path in candidates if next(chats(Rows(path))).ran_in(roots)]


def recognises(row: Mapping[str, Any]) -> bool:
    return "sessionId" in row or row.get("type") in ("user", "assistant")


def chats(rows: Rows) -> Iterator[Imported]:
    """A file may open with rows that name an earlier chat. They are given as a part of that chat."""
    first = next((row for row in islice(Rows(rows.path), 200) if row.get("cwd")), {})
    last = _last_message(rows.path) or first
    name = os.path.basename(rows.path).removesuffix(".jsonl")
    own_id = string(last, "sessionId") or string(first, "sessionId") or name
    cwd = string(first, "cwd")
    chat = Imported(
        id=own_id,
        host=NAME,
        entries=(),
        started=moment(first.get("timestamp")),
        branch=(string(last, "gitBranch") or string(first, "gitBranch")).removeprefix("HEAD"),
        cwd=cwd,
        may_replay=True,
        ended=moment(last.get("timestamp")),
        is_scripted=all(is_script(string(row, "entrypoint")) for row in (first, last)),
    )
    if folder := _folder_of_parent(rows.path):
        parent_id = string(first, "sessionId") or os.path.basename(folder)
        subagent = chat._replace(id=name, parent_id=parent_id, companions=_files_of_chat(folder))
        yield _with_entries(subagent, rows, rows.path)
        return
    if name.startswith("agent-") and first.get("isSidechain"):  # older versions kept these beside the chats
        yield _with_entries(chat._replace(id=name, parent_id=own_id), rows, rows.path)
        return

    companions = _files_of_chat(rows.path.removesuffix(".jsonl"))
    chat = chat._replace(companions=companions)
    earlier_ids = _earlier_chats(rows.path, own_id) if _chat_of(first) not in ("", own_id) else []
    yield _with_entries(chat, _rows_of(rows, own_id, earlier_ids, companions), rows.path)
    for earlier_id in earlier_ids:
        part = chat._replace(id=earlier_id, branch=string(first, "gitBranch").removeprefix("HEAD"))
        yield _with_entries(part, _rows_of(Rows(rows.path), earlier_id, earlier_ids, ()), rows.path)


def _with_entries(chat: Imported, rows: Iterable[Row], path: str) -> Imported:
    """Return the chat with its entries, which are read only when they are asked for."""
    reader = Reader()

    def surviving() -> Iterator[Entry]:
        yield from reader.entries(rows, undone_ids(Rows(path)))

    def undone() -> Iterator[Entry]:
        ids = undone_ids(Rows(path))
        yield from Reader().entries(row for row in Rows(path) if string(row, "uuid") in ids)

    return chat._replace(entries=surviving(), undone=undone(), folders=reader.folders)


def _last_message(path: str) -> Row:
    """Read from the end, further back each time, since one row may be megabytes long."""
    with open(path, "rb") as file:
        size = file.seek(0, os.SEEK_END)
        for length in (2**16, 2**20, MAX_LINE_BYTES):
            file.seek(max(size - length, 0))
            for line in reversed(file.read(length).split(b"\n")):
                row = mapping(line.decode("utf-8-sig", errors="replace"))
                if row.get("type") in ("user", "assistant"):
                    return row
    return {}


def _chat_of(row: Row) -> str:
    return string(mapping(row.get("forkedFrom")), "sessionId") or string(row, "sessionId")


def _earlier_chats(path: str, own_id: str) -> list[str]:
    """Those that the file opens with."""
    named = (_chat_of(row) for row in Rows(path) if row.get("type") in ("user", "assistant"))
    opening = takewhile(lambda chat_id: chat_id != own_id, filter(None, named))
    return list(dict.fromkeys(opening))[:_MOST_ANCESTORS]


def _rows_of(rows: Rows, chat_id: str, earlier_ids: Sequence[str], companions: Sequence[str]) -> Iterator[Row]:
    """One chat's rows, with those of its subagents that have no file of their own."""
    filed = {os.path.basename(path) for path in companions}
    for row in rows:
        named = _chat_of(row)
        if named != chat_id and (named in earlier_ids or chat_id in earlier_ids):
            continue
        progress = mapping(row.get("data"))
        if progress.get("type") != "agent_progress":
            yield row
        elif f"agent-{string(progress, 'agentId')}.jsonl" not in filed:
            yield {**row, **mapping(progress.get("message")), "isSidechain": True}


def _folder_of_parent(path: str) -> str:
    """`ID` of `ID/subagents/agent-1.jsonl`, with either slash; "" for any other file."""
    inside = re.fullmatch(r"(.+)[/\\]subagents[/\\](?:workflows[/\\].+|[^/\\]+)", os.path.abspath(path))
    return inside[1] if inside else ""


def _files_of_chat(folder: str) -> list[str]:
    """A chat's transcript lies beside the folder that holds its subagents'."""
    escaped = glob.escape(folder)
    return [*glob.glob(f"{escaped}.jsonl"), *sorted(glob.glob(f"{escaped}/subagents/**/*.jsonl", recursive=True))]
