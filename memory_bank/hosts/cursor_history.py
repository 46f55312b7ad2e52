"""Cursor's past chats, in its present layout and its older ones."""

import glob
import os
import re
from collections.abc import Iterator
from itertools import islice

from memory_bank import files
from memory_bank.capture.entries import FILES, Entry
from memory_bank.hosts import cursor, cursor_transcript
from memory_bank.hosts.imported import Imported
from memory_bank.hosts.jsonl import Rows
from memory_bank.text import dates


def candidates(project: str) -> list[str]:
    folder = glob.escape(cursor_transcript.folder_of(project))
    return [path for pattern in ("*/*.jsonl", "*.jsonl", "*.txt") for path in glob.glob(f"{folder}/{pattern}")]


def chats(rows: Rows) -> Iterator[Imported]:
    name, suffix = os.path.splitext(os.path.basename(rows.path))
    entries = _plain_text(rows) if suffix == ".txt" else cursor_transcript.entries(rows)
    yield Imported(name, cursor.NAME, entries, _started(rows.path))


def _started(path: str) -> float:
    """From the stamp before the first prompt, such as "Tuesday, Dec 8, 2026, 9:14 AM (UTC)"; else the file's time."""
    for row in islice(Rows(path), 3):
        stamp = repr(row).partition("<timestamp>")[2].partition("</timestamp>")[0][:80]
        if midnight := dates.epoch(stamp):
            clock = re.search(r"(\d\d?):(\d\d) ?([AP])M", stamp)
            return midnight + (
                (int(clock[1]) % 12 + 12 * (clock[3] == "P")) * 3600 + int(clock[2]) * 60 if clock else 0
            )
    return os.path.getmtime(path)


def _plain_text(rows: Rows) -> Iterator[Entry]:
    parts = re.split(r"(?im)^(user|assistant):\s*$", files.read_text(rows.path))
    if len(parts) == 1 and (unread := sum(1 for line in parts[0].splitlines() if line.strip())):
        rows.skip_file(unread, 'no turn was found; in a .txt file, put "user:" or "assistant:" on a line before each')
    for role, said in zip(parts[1::2], parts[2::2], strict=True):
        if role.lower() == "user":
            yield Entry("prompt", cursor_transcript.prompt_in(said))
        else:  # tool calls and results hold file contents
            yield Entry("answer", re.sub(r"(?m)^\[Tool (?:call|result)\].*\n(?:[ \t].*\n)*", "", said))


def is_about(path: str, project: str) -> bool:
    """`w/a-b` and `w/a/b` share one folder of transcripts, so the files that a chat touched must decide."""
    rivals = [folder for folder in _namesakes(project) if folder != project]
    entries = cursor_transcript.entries(Rows(path))
    touched = [entry.text for entry in entries if entry.kind in FILES and os.path.isabs(entry.text)]
    if any(files.is_within(file, project) for file in touched):
        return True
    own_folder = cursor_transcript.folder_of(project)
    above = {folder for file in touched for folder in files.ancestors(file)}
    return not rivals and not any(cursor_transcript.folder_of(folder) == own_folder for folder in above)


def _namesakes(project: str) -> Iterator[str]:
    """Folders on this machine that Cursor would give the same name."""
    wanted = cursor_transcript.folder_of(project)
    stem = os.path.dirname(wanted)
    waiting = [list(files.ancestors(project))[-1]]
    while waiting:
        folder = waiting.pop()
        for child in glob.glob(os.path.join(glob.escape(folder), "*"), include_hidden=True):
            slug = os.path.dirname(cursor_transcript.folder_of(child))
            if slug == stem and os.path.isdir(child) and os.path.realpath(child) == child:
                yield child
            elif stem.startswith(slug + "-") and not os.path.islink(child):
                waiting.append(child)
