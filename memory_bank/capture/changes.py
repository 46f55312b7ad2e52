"""The files that a chat changed through commands and MCP tools, which no hook names.

Tool hooks note when each call starts and ends. At the end of a turn git lists the changed files, and a file is the
chat's if it was last written during one of its calls that can write, and during no call of another chat.
"""

import os
import time
import zlib

from memory_bank import files, git
from memory_bank.bank.model import Bank
from memory_bank.capture import activity
from memory_bank.capture.entries import FOUND_LATER, Entry
from memory_bank.events import ToolCall

Note = tuple[float, str, str]  # when, what happened, and the call's id or the checksum of a path
Span = tuple[float, float]

_ABOUT_CALLS = ("start", "edit", "wrote", "end", "stop")
_TICK = 0.01  # a file's time can lag the clock by this much
_LONGEST_CALL = 600  # seconds; a chat that has been silent for longer is taken to run nothing
_MOST_FILES = 100
_GIT_THAT_RESTORES_NOTHING = ("add", "apply", "mv", "rm", "push", "fetch", "branch", "tag")


def note_start(bank: Bank, key: str, tool: ToolCall) -> None:
    if tool.kind in ("shell", "mcp"):
        activity.add(bank, key, "start", tool.id)


def note_end(bank: Bank, key: str, tool: ToolCall, command: Entry | None) -> None:
    if tool.kind == "write":
        for path in tool.paths:
            activity.add(bank, key, "edit", _checksum(path))
    elif tool.kind in ("shell", "mcp"):
        is_writer = may_write(command.text) if command else tool.kind == "mcp"
        activity.add(bank, key, "wrote" if is_writer else "end", tool.id)


def may_write(command: str) -> bool:
    """Return True for a command that can edit files. What a checkout or a stash brings back is nobody's edit."""
    from memory_bank.capture import programs

    calls = programs.calls(command)
    if any(call.role == "git" and call.verb not in _GIT_THAT_RESTORES_NOTHING for call in calls):
        return False
    return any(call.role in ("action", "git") or call.program == "tee" or call.fixes_code for call in calls)


def _notes(bank: Bank, key: str) -> list[Note]:
    """Return the notes of a chat's calls in this checkout. Worktrees share a private folder, but no files."""
    return [note[:3] for note in activity.notes(bank, key) if note[1] in _ABOUT_CALLS and note[3] == bank.project]


def _checksum(path: str) -> str:
    return f"{zlib.crc32(os.fsencode(os.path.realpath(path))):08x}"


def take(bank: Bank, key: str) -> list[Entry]:
    """Return the edits since this was last called, each with its time. They are not yet fit to store."""
    notes = _notes(bank, key)
    turn = notes[max((at + 1 for at, note in enumerate(notes) if note[1] == "stop"), default=0) :]
    if not turn:
        return []
    activity.add(bank, key, "stop")
    spans = _spans(turn, "wrote")
    if not spans:
        return []
    since = min(spans)[0]
    written = {path: moment for path, moment in _changed_files(bank, since).items() if _is_during(moment, spans)}
    if not written:
        return []
    others = [_notes(bank, other) for other in activity.active_since(bank, since - _LONGEST_CALL) - {key}]
    # The added note ends the calls that still run.
    busy = [span for each in others for span in _spans([*each, (time.time(), "stop", "")], "wrote", "end", "stop")]
    reported = [note for each in (turn, *others) for note in each if note[1] == "edit"]
    last_reported = {checksum: moment for moment, _, checksum in sorted(reported)}
    return [
        Entry("edit", path, time=moment, id=FOUND_LATER)
        for path, moment in sorted(written.items())
        if not _is_during(moment, busy) and last_reported.get(_checksum(path), 0) < moment
    ][:_MOST_FILES]


def _spans(notes: list[Note], *endings: str) -> list[Span]:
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


def _is_during(moment: float, spans: list[Span]) -> bool:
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
