"""A chat as its session record holds it, and the rules for taking in new entries."""

import json
import os
import time
import zlib
from collections.abc import Callable, Iterable
from typing import NamedTuple

from memory_bank import files, text
from memory_bank.capture import chat_state, declared, digest, journal, prompts, record_format
from memory_bank.capture.entries import (
    ACTIONS,
    CHANGES,
    DIALOGS,
    FILES,
    FOLLOW_UP,
    FOUND_LATER,
    MESSAGES,
    SIGNALS,
    TYPED,
    Entry,
)
from memory_bank.text import dates, markdown, redaction

STATE_KEY = "capture"
_REMEMBERED_REPEATS = 24
_FILES_LOOKED_BACK = 499
_MINUTE = 60


class LeftToDo(NamedTuple):
    """A chat's last `Left to do` line."""

    key: str
    text: str  # empty if nothing is left
    time: float
    branch: str
    briefed: float  # the chat was told the lines that stood at this time


class Chat:
    def __init__(self, key: str, path: str, source: str = "") -> None:
        """`source` is the record's text, which `to_text` keeps byte for byte and adds to."""
        self.key = key
        self.path = path
        self._source = source
        fields, body = markdown.split_front_matter(source.replace("\r\n", "\n"))
        self.state = chat_state.parse(markdown.field_text(fields, STATE_KEY))
        self.id = markdown.field_text(fields, "session_id") or key
        self.host = markdown.field_text(fields, "host")
        self.branch = markdown.field_text(fields, "branch")
        started = markdown.field_text(fields, "started")
        if source and not started:
            started = os.path.basename(path)  # a shared record's name starts with its date
        self.started = dates.epoch(started)
        updated = self.state.get("updated") or dates.epoch(markdown.field_text(fields, "updated"))
        self.updated = float(updated or self.started)
        self.entries = record_format.parse(redaction.strip_private(body), self.started)
        self._stored = len(self.entries)
        if not source:
            self.state["redaction"] = redaction.VERSION
        elif self.state.get("redaction") != redaction.VERSION:
            self.entries = [_redacted_anew(entry) for entry in self.entries]

    def correct_times(self, believable: Callable[[str, float], float]) -> None:
        """A wrong clock must not keep a chat ahead of later work. `believable` takes a file and a time that it states.

        `started` stays, since it names the shared record.
        """
        latest = max([self.updated, *(entry.time for entry in self.entries)])
        limit = believable(self.path, latest)
        if limit < latest:
            self.updated = min(self.updated, limit)
            self.entries = [entry._replace(time=min(entry.time, self.updated or limit)) for entry in self.entries]

    def shift(self, seconds: float) -> None:
        """Move a record's times, which are those of its writer's zone, into ours."""
        self.started += seconds
        self.updated += seconds
        self.entries = [entry._replace(time=entry.time + seconds) for entry in self.entries]

    @property
    def unsaved_entries(self) -> list[Entry]:
        return self.entries[self._stored :]

    @property
    def goal(self) -> str:
        return digest.goal(self.entries)

    @property
    def title(self) -> str:
        if goal := self.goal:
            return text.one_line(goal, 120)
        if summary := digest.last(self.entries, "done"):
            return text.one_line(summary.text, 120)
        return "A chat with no stated goal"

    @property
    def is_subagent(self) -> bool:
        """Known only through its tool calls."""
        return not self.state.get("main") and all(entry.kind in ACTIONS for entry in self.entries)

    @property
    def is_scripted(self) -> bool:
        """Return True if a program ran this chat, as with `claude -p`, and no person has taken it up since."""
        return bool(self.state.get("scripted"))

    @property
    def briefed(self) -> float:
        """Return when the chat was told its brief, or else when it started."""
        return self.state.get("briefed") or self.started

    @property
    def left_to_do(self) -> LeftToDo | None:
        """Return the last `Left to do` line of the chat's answers. A scripted run leaves none."""
        if self.is_scripted:
            return None
        for entry in reversed(self.entries):
            if (words := _left_in(entry)) is None:
                continue
            moment, branch = entry.time, self.branch
            if 0 <= self.state.get("left_at", -1) - entry.time < _MINUTE:  # a record's times lack the seconds
                moment, branch = self.state["left_at"], self.state.get("left_on", branch)
            return LeftToDo(self.key, words, moment, branch, self.briefed)
        return None

    @property
    def did_work(self) -> bool:
        if digest.last(self.entries, "done") or digest.changes_project(self.entries):
            return True
        asked = [entry.text for entry in self.entries if entry.kind == "prompt"]
        if asked and all(map(prompts.is_chore, asked)):
            return False
        return any(map(digest.advances_work, self.entries))

    @property
    def is_worth_telling(self) -> bool:
        if self.is_subagent:
            return False
        return bool(self.goal or self.left_to_do) or self.did_work  # `did_work` last: it may parse every command

    def take_journal(self, pending: journal.Journal) -> None:
        """Take what this record does not hold yet. The offset is saved with the entries, so each counts once."""
        offsets = self.state.setdefault("journals", {})
        rows = pending.rows(offsets.get(pending.identity, 0))
        latest = max((entry.time for _, entry in rows), default=0.0)
        if rows:
            latest = files.no_later_than_written(pending.path, latest)
        for origin, written in rows:
            entry = _redacted_anew(written)  # a journal does not say which release wrote it
            self.id = origin.chat_id or self.id
            self.host = self.host or origin.host
            if origin.transcript:
                self.state["transcript"] = origin.transcript
            if entry.kind == "prompt":
                self.state["prompt_hook"] = True
            if entry.kind in ("start", "prompt"):
                self._note_who_asks(origin)
            is_activity = self.take(entry._replace(time=min(entry.time, latest)))
            self.witness(entry)
            if is_activity or not self.entries:
                self.branch = origin.branch
            if is_activity and _left_in(entry) is not None:
                self.state["left_at"] = min(entry.time, latest)
                self.state["left_on"] = origin.branch
        if pending.data:
            offsets[pending.identity] = len(pending.data)

    def _note_who_asks(self, origin: journal.Origin) -> None:
        """A person's chat stays theirs when a script resumes it, and a script's becomes theirs when they do."""
        if not origin.is_scripted:
            self.state.pop("scripted", None)
        elif not digest.last(self.entries, "prompt"):
            self.state["scripted"] = True

    def take(self, entry: Entry) -> bool:
        """Add an entry, and say whether it was new activity. One dated ahead, as an import may be, happened by now."""
        now = time.time()
        if entry.time > now:
            entry = entry._replace(time=now)
        self.started = self.started or entry.time
        if entry.kind in DIALOGS:
            self._take_reply(entry)
            return False
        if entry.kind in SIGNALS:
            self._take_signal(entry)
            return False
        if self._is_repeat(entry):
            return False
        if entry.id == FOUND_LATER:
            self._insert_by_time(entry)
        elif not self._adds_nothing(entry):
            self.entries.append(entry)
        self._note_activity(entry.time)
        return True

    def _take_signal(self, signal: Entry) -> None:
        self.state["main"] = True
        if signal.kind == "end":
            self.state["ended"] = True
        prompt = digest.last(self.entries, "prompt") if signal.text == FOLLOW_UP else None
        if prompt and not self.is_follow_up(prompt):
            self.state.setdefault("follow_ups", []).append(_checksum(prompt.text))

    def is_follow_up(self, prompt: Entry) -> bool:
        """Whether a hook sent this prompt in the user's name."""
        return _checksum(prompt.text) in self.state.get("follow_ups", ())

    def is_witnessed(self, message: Entry) -> bool:
        """Whether a prompt or reply came from a hook, or from a host's own transcript on this machine."""
        if "witnessed" in self.state:
            return _checksum(message.text) in self.state["witnessed"]
        return "imported" not in self.state

    def witness(self, entry: Entry) -> None:
        if entry.kind in TYPED and not self.is_witnessed(entry):
            self.state.setdefault("witnessed", []).append(_checksum(entry.text))

    def expect_imports(self) -> None:
        """From here on, a message counts as witnessed only if `witness` is told of it."""
        typed = [entry for entry in self.entries if entry.kind in TYPED]
        self.state.setdefault("witnessed", [_checksum(entry.text) for entry in typed if self.is_witnessed(entry)])

    def _take_reply(self, reply: Entry) -> None:
        """Once, though a hook, the transcript and an import may all bring it. One found late goes where it happened."""
        taken = self.state.setdefault("replies", [])
        checksum = _checksum(reply.id, reply.text, reply.detail)
        if checksum in taken:
            return
        taken.append(checksum)
        alike = [entry for entry in self.entries if entry[:3] == reply[:3]]
        if reply.kind == "choice":  # none is ever witnessed, and one question may get the same answer all day
            alike = [entry for entry in alike if entry.time // 60 == reply.time // 60]
        if alike and not self.is_witnessed(reply):
            return  # an archive brought it, without its id
        self._insert_by_time(reply)

    def _insert_by_time(self, entry: Entry) -> None:
        position = len(self.entries)
        while position > self._stored and self.entries[position - 1].time > entry.time:
            position -= 1
        self.entries.insert(position, entry)

    def _note_activity(self, moment: float) -> None:
        self.updated = max(self.updated, moment)
        self.state.pop("ended", None)

    def _is_repeat(self, entry: Entry) -> bool:
        """The same event again, with no other run of that command or message of that kind since."""
        if entry.kind in FILES or not entry.id:
            return False
        subject = entry.kind if entry.kind in MESSAGES else _checksum(entry.text)
        content = _checksum(entry.kind, entry.id, entry.text, entry.detail)
        seen = self.state.setdefault("seen", {})
        previous = seen.pop(subject, None)
        seen[subject] = content
        for oldest in list(seen)[:-_REMEMBERED_REPEATS]:
            del seen[oldest]
        return previous == content

    def _adds_nothing(self, entry: Entry) -> bool:
        if entry.kind in FILES:
            return self._has_file(entry)
        if entry.id or not self.entries:
            return False
        last = self.entries[-1]
        return (last.kind, last.text, last.detail) == (entry.kind, entry.text, entry.detail)

    def _has_file(self, entry: Entry) -> bool:
        """A file stands once between two commands or messages, however often it was touched."""
        for earlier in reversed(self.entries[-_FILES_LOOKED_BACK:]):
            if earlier.kind in DIALOGS:
                continue
            if earlier.kind not in FILES:
                return False
            if earlier.text != entry.text:
                continue
            if entry.kind == "read":
                return True
            if earlier.kind in CHANGES:
                return earlier.kind == entry.kind
        return False

    def take_transcript(self, transcript: Iterable[Entry]) -> None:
        """Fill in what no hook reported: prompts and answers, and the tool calls too if hooks saw none."""
        missing = self._unreported(transcript)
        for entry in missing:
            self.witness(entry)
        unsaved = self.unsaved_entries
        latest = self.updated or self.started
        earliest = unsaved[0].time if unsaved else latest
        # A transcript has no times to interleave by: the hooks' entries go under its last prompt.
        split = digest.position_after(missing, "prompt")
        before = [entry._replace(time=earliest) for entry in missing[:split]]
        after = [entry._replace(time=latest) for entry in missing[split:]]
        self.entries[self._stored :] = [*before, *unsaved, *after]
        if self.entries:
            self.updated = latest

    def _unreported(self, transcript: Iterable[Entry]) -> list[Entry]:
        known = {(entry.kind, entry.text) for entry in self.entries}
        missing = [entry for entry in transcript if (entry.kind, entry.text) not in known]
        if any(entry.kind in ACTIONS for entry in self.entries):
            return [entry for entry in missing if entry.kind in MESSAGES]
        return missing

    def to_text(self) -> str:
        previous = self.entries[self._stored - 1] if self._stored else None
        stored = _ready_to_append(self._source or f"\n# Chat {self.key}\n")
        added = record_format.render(self.unsaved_entries, previous)
        fields = {
            "session_id": text.printable(self.id),
            "host": self.host,
            "branch": self.branch,
            "started": dates.minute(self.started),
            "updated": dates.minute(self.updated or self.started),
            "goal": text.one_line(self.goal, 200) or None,
            STATE_KEY: json.dumps(self.state | {"updated": self.updated}, separators=(",", ":")),
        }
        return markdown.update_front_matter(stored + added, fields)


def _left_in(entry: Entry) -> str | None:
    return declared.left_to_do(entry.text) if entry.kind == "answer" and not entry.by_subagent else None


def _redacted_anew(entry: Entry) -> Entry:
    """An earlier release knew fewer secrets, and once a text is cut or joined into one line, so do we."""
    if entry.kind in FILES or entry.kind in SIGNALS:
        return entry
    return entry._replace(text=redaction.redact(entry.text), detail=redaction.redact(entry.detail))


def _ready_to_append(source: str) -> str:
    closing = ""
    if redaction.has_open_private(source):  # added by hand, it would swallow all that follows it
        closing = "</private>\n" * source.lower().count("<private")
    if not source.endswith("\n"):
        source += "\n"
    return source + closing


def _checksum(*parts: str) -> str:
    return f"{zlib.crc32(repr(parts).encode(errors='replace')):08x}"
