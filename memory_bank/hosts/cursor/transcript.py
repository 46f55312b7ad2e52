"""Cursor's past chats, in its present layout and its older ones."""

import glob
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

from memory_bank import files
from memory_bank.capture.entries import FILES, Entry
from memory_bank.hosts.cursor import rows as cursor_rows
from memory_bank.hosts.cursor.events import NAME, parent_by_transcript
from memory_bank.hosts.cursor.rows import entries, folders_of, prompt_in, slug_of
from memory_bank.hosts.imported import Imported
from memory_bank.hosts.jsonl import Rows
from memory_bank.text import dates

OTHER_SUFFIXES: tuple[str, ...] = (".txt",)


folders = cursor_rows.folders


def find(roots: Sequence[str]) -> list[str]:
    return [path for root in roots for folder in folders_of(root) for path in _found_in(folder, root)]


def _found_in(folder: str, root: str) -> list[str]:
    """A subagent belongs where its parent does."""
    is_ours = {}
    for pattern in ("*/*.jsonl", "*.jsonl", "*.txt"):
        for path in glob.glob(f"{glob.escape(folder)}/{pattern}"):
            is_ours[path] = _is_about(path, root)
    by_id = {_id_of(path): verdict for path, verdict in is_ours.items()}
    for path in glob.glob(f"{glob.escape(folder)}/*/subagents/*.jsonl"):
        parent = parent_by_transcript(path)
        is_ours[path] = by_id[parent] if parent in by_id else _is_about(path, root)
    return [path for path, verdict in is_ours.items() if verdict]


def _id_of(path: str) -> str:
    return os.path.splitext(os.path.basename(path))[0]


def recognises(row: Mapping[str, Any]) -> bool:
    return "role" in row


def chats(rows: Rows) -> Iterator[Imported]:
    found = _plain_text(rows) if rows.path.endswith(".txt") else entries(rows)
    parent = parent_by_transcript(os.path.abspath(rows.path))
    yield Imported(_id_of(rows.path), NAME, found, _started(rows.path), is_subagent=bool(parent), parent_id=parent)


def _started(path: str) -> float:
    """From the stamp before the first prompt, such as "Tuesday, Dec 8, 2026, 9:14 AM (UTC)"; else the file's time."""
    for row in islice(Rows(path), 3):
        stamp = repr(row).partition("<timestamp>")[2].partition("</timestamp>")[0][:80]
        if midnight := dates.epoch(stamp):
            return midnight + _seconds_into_day(stamp)
    return os.path.getmtime(path)


def _seconds_into_day(stamp: str) -> int:
    clock = re.search(r"(?P<hour>\d\d?):(?P<minute>\d\d) ?(?P<half>[AP])M", stamp)
    if not clock:
        return 0
    hour = int(clock["hour"]) % 12
    if clock["half"] == "P":
        hour += 12
    return hour * 3600 + int(clock["minute"]) * 60


def _plain_text(rows: Rows) -> Iterator[Entry]:
    opening, *turns = re.split(r"(?im)^(user|assistant):\s*$", files.read_text(rows.path))
    if not turns and opening.strip():
        unread = [line for line in opening.splitlines() if line.strip()]
        cause = 'no turn was found; in a .txt file, put "user:" or "assistant:" on a line before each'
        rows.skip_file(len(unread), cause)
    for role, said in zip(turns[::2], turns[1::2], strict=True):
        if role.lower() == "user":
            yield Entry("prompt", prompt_in(said))
        else:  # tool calls and results hold file contents
            yield Entry("answer", re.sub(r"(?m)^\[Tool (?:call|result)\].*\n(?:[ \t].*\n)*", "", said))


def _is_about(path: str, project: str) -> bool:
    """`w/a-b` and `w/a/b` share one folder of transcripts, so the files that a chat touched must decide."""
    touched = [entry.text for entry in entries(Rows(path)) if entry.kind in FILES and os.path.isabs(entry.text)]
    if any(files.is_within(file, project) for file in touched):
        return True
    if any(folder != project for folder in _namesakes(project)):
        return False
    above = {folder for file in touched for folder in files.ancestors(file)}
    return slug_of(project) not in map(slug_of, above)


def _namesakes(project: str) -> Iterator[str]:
    """Folders on this machine that Cursor would give the same name."""
    wanted = slug_of(project)
    waiting = [list(files.ancestors(project))[-1]]
    while waiting:
        folder = waiting.pop()
        for child in glob.glob(os.path.join(glob.escape(folder), "*"), include_hidden=True):
            slug = slug_of(child)
            if slug == wanted and os.path.isdir(child) and os.path.realpath(child) == child:
                yield child
            elif wanted.startswith(slug + "-") and not os.path.islink(child):
                waiting.append(child)
