"""Tracks each chat's tool calls: when and where they ran, which files they changed, and who runs `mb done`.

The notes are a file a chat, appended without a lock: they decide what is recorded, and recording must not wait.
Announcements of `mb done` are in the state file.
"""

import json
import os
import re
import time
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress

from memory_bank import files, git
from memory_bank.bank.model import Bank
from memory_bank.chats import journal
from memory_bank.chats.journal import FOUND_LATER, Entry
from memory_bank.events import ToolCall, Value
from memory_bank.state_file import StateFileError

FOLDER = "activity"

# What a note says has happened. `_ABOUT_CALLS` has the words for tool calls.
AWAY = "away"  # the chat has acted in a root that has no bank
BACKGROUND = "background"  # its host runs it for itself, so none of it is recorded
JOINED = "joined"  # it works in another bank too; the subject is that bank's project
MAIN = "main"  # it is no subagent
NESTED = "nested"  # it has acted in a repository inside the project; the subject is that repository's root
_ANNOUNCES = "announces"  # it has announced a call of `mb done` at some time

Note = tuple[float, str, str, str]  # when, what happened, its subject, and the project

_CallNote = tuple[float, str, str]  # when, what happened, and the call's id or the checksum of a path
_Span = tuple[float, float]

_ABOUT_CALLS = ("start", "edit", "wrote", "end", "stop")
_TICK = 0.01  # a file's time can lag the clock by this much
_LONGEST_CALL = 600  # seconds; a chat that has been silent for longer is taken to run nothing
_MOST_FILES = 100
_GIT_THAT_RESTORES_NOTHING = ("add", "apply", "mv", "rm", "push", "fetch", "branch", "tag")

# An approval can wait for hours, but only the call's own words prove that it did.
_KEPT_SECONDS = 12 * 3600
_UNPROVEN_SECONDS = 30 * 60
_SHARE_THAT_PROVES = 0.8
# Examples: `mb done`, `"/opt/my tools/mb" --json done`, `python -m memory_bank done`, `$MB done`
_DONE_CALL = r"""(?ix)
    (?<![\w.-]) (?: mb (?:\.exe|\.cmd)? | memory_bank )
    [\s"'\\}]+ (?: -[\w-]* [\s"'\\]+ )* done\b
"""
# Examples: `--summary "$(cat notes)"`, `--summary -`
_INDIRECT_SUMMARY = r"""--summary[\s=]+["']?(?:[$`]|-(?!\w))"""


class Announcement(Value):
    """A chat's notice that it is about to run `mb done`. The state file stores these fields by position."""

    def __init__(
        self, chat_id: str, project: str, time: float, words: list[int], is_mcp: bool, is_indirect: bool
    ) -> None:
        self.chat_id = chat_id
        self.project = project
        self.time = time
        self.words = words  # as short checksums, which tell two calls apart and give no text away
        self.is_mcp = is_mcp
        self.is_indirect = is_indirect  # the summary is not in the command


def path_of(bank: Bank, key: str) -> str:
    return bank.private_file(FOLDER, key)


def add(bank: Bank, key: str, what: str, subject: str = "") -> Note:
    """Append a note to a chat's file, and return it."""
    note = (time.time(), what, subject, bank.project)
    bank.private_dir(FOLDER)
    files.append(path_of(bank, key), f"\n{json.dumps(note)}".encode())
    return note


def add_once(bank: Bank, key: str, what: str, subject: str = "") -> bool:
    """Add a note unless the chat has it. Of several racing callers, the one whose line comes first gets True."""
    if has(bank, key, what, subject):
        return False
    own = add(bank, key, what, subject)
    return own == next((note for note in notes(bank, key, what) if note[2] == subject), None)


def has(bank: Bank, key: str, what: str, subject: str = "") -> bool:
    return any(note[2] == subject for note in notes(bank, key, what))


def notes(bank: Bank, key: str, what: str = "") -> list[Note]:
    """Return a chat's notes in order, all or those of one kind, without a line that a full disk has torn."""
    sign = f', "{what}", "' if what else ""
    lines = files.read_text(path_of(bank, key)).split("\n")
    return [tuple(json.loads(line)) for line in lines if sign in line and line.endswith('"]')]


def joined_projects(bank: Bank, key: str) -> list[str]:
    """Return a project for each other bank in which the chat works."""
    return list(dict.fromkeys(note[2] for note in notes(bank, key, JOINED)))


def active_since(bank: Bank, moment: float) -> set[str]:
    """Return the keys of the chats with a note since then."""
    keys = files.names_in(bank.private_file(FOLDER))
    return {key for key in keys if os.path.exists(path := path_of(bank, key)) and os.path.getmtime(path) >= moment}


def prune(bank: Bank, before: float) -> None:
    """Drop the notes of the chats that have been quiet since a time."""
    for key in set(files.names_in(bank.private_file(FOLDER))) - active_since(bank, before):
        files.remove(path_of(bank, key))


def note_call_start(bank: Bank, key: str, tool: ToolCall) -> None:
    """Note the start of a call that may change files without naming them."""
    if tool.kind in ("shell", "mcp"):
        add(bank, key, "start", tool.id)


def note_call_end(bank: Bank, key: str, tool: ToolCall, command: Entry | None) -> None:
    """Note the files that an edit named, or the end of a call and whether it can have written any."""
    if tool.kind == "write":
        for path in tool.paths:
            add(bank, key, "edit", _path_checksum(path))
    elif tool.kind in ("shell", "mcp"):
        is_writer = may_write(command.text) if command else tool.kind == "mcp"
        add(bank, key, "wrote" if is_writer else "end", tool.id)


def may_write(command: str) -> bool:
    """Return True for a command that can edit files. What a checkout or a stash brings back is nobody's edit."""
    from memory_bank.chats import command_lines  # a hook before a call does without

    calls = command_lines.calls(command)
    if any(call.role == "git" and call.verb not in _GIT_THAT_RESTORES_NOTHING for call in calls):
        return False
    return any(call.role in ("action", "git") or call.program == "tee" or call.fixes_code for call in calls)


def take_unreported_edits(bank: Bank, key: str) -> list[Entry]:
    """Return the edits that commands and MCP tools made since the last call of this. They are not yet fit to store.

    Git lists the changed files. A file is the chat's if it was last written during one of its calls that can write,
    and during no call of another chat.
    """
    notes = _call_notes(bank, key)
    turn = notes[max((at + 1 for at, note in enumerate(notes) if note[1] == "stop"), default=0) :]
    if not turn:
        return []
    add(bank, key, "stop")
    spans = _spans(turn, "wrote")
    if not spans:
        return []
    since = min(spans)[0]
    written = {path: moment for path, moment in _changed_files(bank, since).items() if _is_during(moment, spans)}
    if not written:
        return []
    others = [_call_notes(bank, other) for other in active_since(bank, since - _LONGEST_CALL) - {key}]
    return _unclaimed_edits(written, turn, others)


def is_done_call(tool: ToolCall) -> bool:
    if tool.kind == "mcp":
        return tool.name == "done"
    return "--summary" in tool.command and bool(re.search(_DONE_CALL, tool.command))  # compiling it takes time


def announce_done_call(bank: Bank, chat_id: str, tool: ToolCall) -> None:
    """Note that a chat is about to run `mb done`, so that the call can find its chat by its own words.

    A chat has at most one announcement, which lasts until the call runs or fails, or the turn ends.
    """
    is_mcp = tool.kind == "mcp"
    said = tool.command
    if is_mcp:
        said = " ".join(str(value) for value in tool.arguments.values())
    is_indirect = bool(re.search(_INDIRECT_SUMMARY, tool.command))
    announcement = Announcement(chat_id, bank.project, time.time(), sorted(_word_checksums(said)), is_mcp, is_indirect)
    saved = json.dumps(list(vars(announcement).values()))
    add_once(bank, journal.chat_key(chat_id), _ANNOUNCES)
    bank.state.write(("REPLACE INTO announced VALUES (?, ?)", (journal.chat_key(chat_id), saved)))


def withdraw_done_call(bank: Bank, key: str) -> None:
    """Note that the chat is no longer about to run `mb done`."""
    if not has(bank, key, _ANNOUNCES):  # spares most chats a write at every prompt and stop
        return
    with suppress(StateFileError):  # the announcement then lapses with time
        bank.state.delete("announced", "chat = ?", key)


def find_done_caller(bank: Bank, summary: str, other_texts: Sequence[str], named_by_shell: Sequence[str]) -> str:
    """Return the id of the chat that is running `mb done`, or "" if nothing says. Pass the texts uncleaned.

    A shell knows its own chat. An MCP server outlives chats, so what it inherited gives way to an announcement.
    """
    standing = sorted(_current_announcements(bank), key=lambda each: each.time, reverse=True)
    proven = _with_these_words(standing, summary, other_texts)
    if named_by_shell:
        found = [each for each in proven if each.is_mcp or each.chat_id in named_by_shell]
        found += [each for each in standing if each.chat_id in named_by_shell]
    else:
        found = proven or _recent_in_checkout(bank, standing)
    chat_ids = [*(each.chat_id for each in found), *named_by_shell]
    if not chat_ids:
        return ""
    withdraw_done_call(bank, journal.chat_key(chat_ids[0]))
    return chat_ids[0]


def _call_notes(bank: Bank, key: str) -> list[_CallNote]:
    """Return the notes of a chat's calls in this checkout. Worktrees share a private folder, but no files."""
    return [note[:3] for note in notes(bank, key) if note[1] in _ABOUT_CALLS and note[3] == bank.project]


def _path_checksum(path: str) -> str:
    return f"{zlib.crc32(os.fsencode(os.path.realpath(path))):08x}"


def _unclaimed_edits(written: dict[str, float], turn: list[_CallNote], others: list[list[_CallNote]]) -> list[Entry]:
    """Return an edit for each written file that no hook has reported since, and that no other chat can have written."""
    # The added note ends the calls that still run.
    busy = [span for each in others for span in _spans([*each, (time.time(), "stop", "")], "wrote", "end", "stop")]
    reported = [note for each in (turn, *others) for note in each if note[1] == "edit"]
    last_reported = {checksum: moment for moment, _, checksum in sorted(reported)}
    return [
        Entry("edit", path, time=moment, id=FOUND_LATER)
        for path, moment in sorted(written.items())
        if not _is_during(moment, busy) and last_reported.get(_path_checksum(path), 0) < moment
    ][:_MOST_FILES]


def _spans(notes: list[_CallNote], *endings: str) -> list[_Span]:
    """Return when each call ran that ended in one of these ways. A stop ends every call."""
    started: dict[str, float] = {}
    spans = []
    for moment, what, call in notes:
        if what == "start":
            started[call] = moment - _TICK
            continue
        ended = [started.pop(each) for each in list(started) if what == "stop" or each == call]
        if what in endings:
            spans += [(start, moment) for start in ended]
    return spans


def _is_during(moment: float, spans: list[_Span]) -> bool:
    return any(start <= moment <= end for start, end in spans)


def _changed_files(bank: Bank, since: float) -> dict[str, float]:
    """Return when each file was last written that is uncommitted, or was committed since then."""
    if not bank.repository:
        return {}
    status = ("--no-optional-locks", "status", "--porcelain", "-z", "-uall", "--no-renames", "--ignore-submodules", ".")
    log = ("log", f"--since=@{int(since)}", "--format=", "--name-only", "-z", "--no-relative", "--", ".")
    try:
        names = [line[3:] for line in git.run(bank.project, *status).text.split("\0")]
        names += git.run(bank.project, *log, codes=(0, 128)).text.split("\0")  # 128 before the first commit
    except git.GitError:  # the commands themselves are recorded all the same
        return {}
    written = {}
    for name in names:
        path = os.path.normpath(os.path.join(bank.repository.root, name))
        if os.path.isfile(path) and not files.is_within(path, bank.path):
            stat = os.lstat(path)
            written[path] = max(stat.st_mtime, stat.st_ctime)  # a move changes only the second
    return written


def _word_checksums(said: str) -> set[int]:
    return {zlib.crc32(word.encode()) & 0xFFFF for word in re.findall(r"\w+", said.replace("\\n", " "))}


def _current_announcements(bank: Bank) -> Iterator[Announcement]:
    with suppress(StateFileError, ValueError, TypeError):  # busy, or damaged
        for (saved,) in bank.state.read("SELECT announcement FROM announced"):
            announcement = Announcement(*json.loads(saved))
            if _age(announcement) < _KEPT_SECONDS:
                yield announcement


def _age(announcement: Announcement) -> float:
    return abs(time.time() - announcement.time)


def _with_these_words(standing: list[Announcement], summary: str, other_texts: Sequence[str]) -> list[Announcement]:
    """Return the announcements that hold the summary's words, the closest to the whole call first."""
    wanted = _word_checksums(summary)
    whole = _word_checksums(" ".join([summary, *other_texts]))
    least = max(len(wanted) * _SHARE_THAT_PROVES, 1)
    holding = [each for each in standing if len(wanted.intersection(each.words)) >= least]
    return sorted(holding, key=lambda each: (len(whole.difference(each.words)), len(set(each.words) - whole)))


def _recent_in_checkout(bank: Bank, standing: list[Announcement]) -> list[Announcement]:
    """Return this checkout's recent announcements, for a summary that came from a file or that the user edited."""
    recent = [each for each in standing if each.project == bank.project and _age(each) < _UNPROVEN_SECONDS]
    return sorted(recent, key=lambda each: not each.is_indirect)
