"""Cursor's past chats, in its present layout and its older ones."""

import glob
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from memory_bank import files
from memory_bank.capture.entries import FILES, Entry
from memory_bank.hosts.cursor import rows as cursor_rows
from memory_bank.hosts.cursor.events import NAME, parent_by_transcript
from memory_bank.hosts.cursor.rows import entries, folders_of, prompt_in, slug_of, tool_entries
from memory_bank.hosts.imported import Imported
from memory_bank.hosts.jsonl import Rows

OTHER_SUFFIXES: tuple[str, ...] = (".txt",)
_SPEAKER = re.compile(r"(?im)^(user|assistant):[ \t]*$")
_MARK = re.compile(r"(?m)^\[(Thinking|Tool call|Tool result)\]")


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
    found = list(_plain_text(rows) if rows.path.endswith(".txt") else entries(rows))
    started = next((entry.time for entry in found if entry.time), 0.0) or os.path.getmtime(rows.path)
    parent = parent_by_transcript(os.path.abspath(rows.path))
    yield Imported(_id_of(rows.path), NAME, found, started, is_subagent=bool(parent), parent_id=parent)


def _plain_text(rows: Rows) -> Iterator[Entry]:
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
            yield from _marked_work(said)
            continue
        is_in_call = not is_user and bool(_MARK.search(said))
        if is_user:
            yield prompt_in(said)
        else:
            yield Entry("answer", _MARK.split(said)[0].strip())
            yield from _marked_work(said)


def _marked_work(said: str) -> Iterator[Entry]:
    """Yield each call's path or command. Nothing shows where reasoning or a value ends, so all else is dropped."""
    _, *marked = _MARK.split(said)
    for mark, body in zip(marked[::2], marked[1::2], strict=True):
        name, _, listed = body.partition("\n")
        if mark != "Tool call":
            continue
        arguments = re.findall(r"(?m)^  (\w+): (.*)", listed)
        # A value's later lines can look like arguments. The first line is a real one, and so is a key's last.
        given = dict([*arguments, *arguments[:1]])
        yield from tool_entries(name.strip(), given | {"patch": listed[max(listed.find("*** Begin Patch"), 0) :]})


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
