"""Cursor's past chats: its JSON Lines transcripts, and the `.txt` ones of older versions."""

import glob
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from memory_bank import files
from memory_bank.chats import journal
from memory_bank.chats.journal import FILES, Entry, Kind
from memory_bank.hosts import cursor, patches
from memory_bank.hosts.base import content_blocks, mapping, string
from memory_bank.hosts.histories import FILE_KINDS, History, Imported, Rows
from memory_bank.text import dates

# Transcripts have tool names that hooks never see.
_FILE_TOOLS: dict[str, Kind] = {"ReadFile": "read", "MultiEdit": "edit", "EditNotebook": "edit", "DeleteFile": "delete"}
_SPEAKER = re.compile(r"(?im)^(user|assistant):[ \t]*$")
_MARK = re.compile(r"(?m)^\[(Thinking|Tool call|Tool result)\]")


class CursorHistory(History):
    other_suffixes = (".txt",)

    def folders(self) -> list[str]:
        return cursor.data_folders()

    def find(self, roots: Sequence[str]) -> list[str]:
        return [
            path for root in roots for folder in cursor.transcript_folders(root) for path in _found_in(folder, root)
        ]

    def recognises(self, row: Mapping[str, Any]) -> bool:
        return "role" in row

    def chats(self, rows: Rows) -> Iterator[Imported]:
        read = _text_entries if rows.path.endswith(".txt") else _entries
        started = next((entry.time for entry in read(Rows(rows.path)) if entry.time), os.path.getmtime(rows.path))
        parent = cursor.parent_chat_id(os.path.abspath(rows.path))
        yield Imported(
            _id_of(rows.path), cursor.HOST.name, read(rows), started, is_subagent=bool(parent), parent_id=parent
        )

    def running_entries(self, path: str, project: str, chat_id: str) -> Iterator[Entry]:
        if found := cursor.find_transcript(path, project, journal.chat_key(chat_id)):
            yield from _entries(Rows(found))


HISTORY = CursorHistory()


def _prompt_in(content: str) -> Entry:
    """Return a prompt at its own time, without what Cursor wraps around it."""
    before, tag, rest = content.partition("<user_query>")
    words = (rest.rpartition("</user_query>")[0] or rest) if tag else content.rpartition("</timestamp>")[2]
    return Entry("prompt", words.strip(), time=_time_in(before))


def _time_in(content: str) -> float:
    """Return the time of a stamp such as "Tuesday, Dec 8, 2026, 9:14 AM (UTC+5:30)", or 0."""
    stamp = content.partition("<timestamp>")[2].partition("</timestamp>")[0][:80]
    if not dates.epoch(stamp):
        return 0.0
    moment = datetime.fromtimestamp(dates.epoch(stamp)).replace(hour=0, minute=0)
    if clock := re.search(r"(\d\d?):(\d\d)(?::\d\d)?\s?([AP]M)?", stamp.partition("(")[0]):
        hour = int(clock[1]) % 12 + 12 * (clock[3] == "PM") if clock[3] else int(clock[1])
        moment += timedelta(hours=hour, minutes=int(clock[2]))
    zone = re.search(r"\((?:UTC|GMT)(?:([+-])(\d\d?):?(\d\d)?)?\)", stamp)
    if not zone:
        return moment.timestamp()
    sign, hours, minutes = zone.groups("0")
    offset = int(hours) * 3600 + int(minutes) * 60
    return moment.replace(tzinfo=UTC).timestamp() + (offset if sign == "-" else -offset)


def _entries(rows: Rows) -> Iterator[Entry]:
    """Yield the entries. Where typed prompts stand on lines of their own, one on its tag's line is Cursor's."""
    sets_off_prompts = False
    for row in rows:
        for block in content_blocks(row):
            content = string(block, "text")
            if block.get("type") == "tool_use":
                yield from _tool_entries(string(block, "name"), block.get("input"))
            elif row.get("role") == "user":
                is_set_off = "<user_query>\n" in content or "<user_query>\r\n" in content
                sets_off_prompts |= is_set_off
                if is_set_off or not sets_off_prompts or "<user_query>" not in content:
                    yield _prompt_in(content)
            elif row.get("role") == "assistant":
                # That mark is where Cursor left the model's reasoning out.
                yield Entry("answer", content.strip().removesuffix("[REDACTED]").strip())


def _tool_entries(name: str, given: object) -> Iterator[Entry]:
    arguments = mapping(given)
    kind = cursor.tool_kind(name)
    if name == "ApplyPatch":
        yield from patches.entries(string(arguments, "patch", "input") or str(given))
    elif kind == "shell":
        yield Entry("ran", string(arguments, "command"))
    elif file_kind := _FILE_TOOLS.get(name) or FILE_KINDS.get(kind):
        yield Entry(file_kind, string(arguments, "path", "file_path", "target_file", "target_notebook"))


def _found_in(folder: str, root: str) -> list[str]:
    """Return the transcripts in a folder that belong to this checkout. A subagent belongs where its parent does."""
    is_ours = {}
    for pattern in ("*/*.jsonl", "*.jsonl", "*.txt"):
        for path in glob.glob(f"{glob.escape(folder)}/{pattern}"):
            is_ours[path] = _belongs_to(path, root)
    by_id = {_id_of(path): verdict for path, verdict in is_ours.items()}
    for path in glob.glob(f"{glob.escape(folder)}/*/subagents/*.jsonl"):
        parent = cursor.parent_chat_id(path)
        is_ours[path] = by_id[parent] if parent in by_id else _belongs_to(path, root)
    return [path for path, verdict in is_ours.items() if verdict]


def _id_of(path: str) -> str:
    return os.path.splitext(os.path.basename(path))[0]


def _text_entries(rows: Rows) -> Iterator[Entry]:
    """Yield the entries of a `.txt` transcript."""
    opening, *turns = _SPEAKER.split(files.read_text(rows.path))
    if not turns and opening.strip():
        unread = [line for line in opening.splitlines() if line.strip()]
        cause = 'no turn was found; in a .txt file, put "user:" or "assistant:" on a line before each'
        rows.skip_file(len(unread), cause)
    has_tags = any("<user_query>" in said for said in turns[1:2])
    is_in_call = False
    for role, said in zip(turns[::2], turns[1::2], strict=True):
        is_user = role.lower() == "user"
        # A file that a call writes may have a line like a speaker's, as YAML does.
        is_untagged = is_user and has_tags and "<user_query>" not in said
        if is_in_call and (is_untagged or said.lstrip("\n").startswith((" ", "\t"))):
            yield from _text_tool_entries(said)
            continue
        is_in_call = not is_user and bool(_MARK.search(said))
        if is_user:
            yield _prompt_in(said)
        else:
            yield Entry("answer", _MARK.split(said)[0].strip())
            yield from _text_tool_entries(said)


def _text_tool_entries(said: str) -> Iterator[Entry]:
    """Yield each call's path or command. Nothing shows where reasoning or a value ends, so all else is dropped."""
    _, *marked = _MARK.split(said)
    for mark, body in zip(marked[::2], marked[1::2], strict=True):
        name, _, listed = body.partition("\n")
        if mark != "Tool call":
            continue
        arguments = re.findall(r"(?m)^  (\w+): (.*)", listed)
        # A value's later lines can look like arguments. The first line is a real one, and so is a key's last.
        given = dict([*arguments, *arguments[:1]])
        yield from _tool_entries(name.strip(), given | {"patch": listed[max(listed.find("*** Begin Patch"), 0) :]})


def _belongs_to(path: str, project: str) -> bool:
    """Return True if a chat is this project's. `w/a-b` and `w/a/b` share a folder, so the files it touched decide."""
    touched = [entry.text for entry in _entries(Rows(path)) if entry.kind in FILES and os.path.isabs(entry.text)]
    if any(files.is_within(file, project) for file in touched):
        return True
    if any(folder != project for folder in _same_named_folders(project)):
        return False
    above = {folder for file in touched for folder in files.ancestors(file)}
    return cursor.folder_name(project) not in map(cursor.folder_name, above)


def _same_named_folders(project: str) -> Iterator[str]:
    """Yield the folders on this machine that Cursor would give the same name as the project."""
    wanted = cursor.folder_name(project)
    waiting = [list(files.ancestors(project))[-1]]
    while waiting:
        folder = waiting.pop()
        for child in glob.glob(os.path.join(glob.escape(folder), "*"), include_hidden=True):
            slug = cursor.folder_name(child)
            if slug == wanted and os.path.isdir(child) and os.path.realpath(child) == child:
                yield child
            elif wanted.startswith(slug + "-") and not os.path.islink(child):
                waiting.append(child)
