"""A chat and the Markdown of its record: parsing it, taking in new entries, and writing it back."""

import json
import os
import re
import time
import zlib
from collections.abc import Callable, Iterable
from typing import NamedTuple, TypedDict, cast

from memory_bank import files, text
from memory_bank.chats import declared, journal, messages, summaries
from memory_bank.chats.journal import (
    ACTIONS,
    CHANGES,
    COMMANDS,
    DIALOGS,
    FILES,
    FOLLOW_UP,
    FOUND_LATER,
    MESSAGES,
    SIGNALS,
    TYPED,
    Entry,
    Kind,
)
from memory_bank.text import dates, markdown, redaction

STATE_KEY = "capture"
_REMEMBERED_REPEATS = 24
_FILES_LOOKED_BACK = 499
_MINUTE = 60

LATEST_TIME = 2**33
_LARGEST_COUNT = 2**53
_COUNTS = ("imported", "facts_from", "heard")
_CHECKSUM_LISTS = ("witnessed", "replies", "follow_ups")

_HEADINGS: dict[Kind, str] = {
    "prompt": "Prompt",
    "answer": "Answer",
    "reply": "Reply",
    "choice": "Choice",
    "done": "Summary",
}
_DETAIL_LABELS: dict[Kind, str] = {"done": "Next:", "reply": "Asked:", "choice": "Asked:"}
_ACTION_LABELS: dict[Kind, str] = {
    "read": "Read",
    "edit": "Edited",
    "delete": "Deleted",
    "passed": "Passed",
    "failed": "Failed",
    "ran": "Ran",
    "refused": "Refused",
}
_HEADING_KINDS = {word.lower(): kind for kind, word in _HEADINGS.items()}
_ACTION_KINDS = {word.lower(): kind for kind, word in _ACTION_LABELS.items()}
_LINE_AND_QUOTE = r"(\S.*)((?:\n\s*+>.*)*+)"
_WORK = "Work"
_LOGGED = "Closed."
_SUBAGENT = " (subagent)"
_LONGEST_PAUSE = 1800  # seconds; after a longer one, work gets a new heading with its time


class LeftToDo(NamedTuple):
    """A chat's last `Left to do` line."""

    key: str
    text: str  # empty if nothing is left
    time: float
    branch: str
    briefed: float  # the chat was told the lines that stood at this time


class Chat:
    """One chat: the entries that its record holds, and those taken in since it was loaded."""

    def __init__(self, key: str, path: str, source: str = "") -> None:
        """Parse `source`, the record's text, which `to_text` keeps byte for byte and adds to."""
        self.key = key
        self.path = path
        self._source = source
        fields, body = markdown.split_front_matter(source.replace("\r\n", "\n"))
        self.state = _parse_state(markdown.field_text(fields, STATE_KEY))
        self._clean_checksums = _clean_checksums(self.state)
        self.id = markdown.field_text(fields, "session_id") or key
        self.host = markdown.field_text(fields, "host")
        self.branch = markdown.field_text(fields, "branch")
        started = markdown.field_text(fields, "started")
        if source and not started:
            started = os.path.basename(path)  # a shared record's name starts with its date
        self.started = dates.epoch(started)
        updated = self.state.get("updated") or dates.epoch(markdown.field_text(fields, "updated"))
        self.updated = float(updated or self.started)
        self.entries = parse_entries(redaction.strip_private(body), self.started)
        self._stored = len(self.entries)
        if not source:
            self.state["redaction"] = redaction.VERSION
        elif self.state.get("redaction") != redaction.VERSION:
            self.entries = [_redacted_anew(entry) for entry in self.entries]

    @property
    def unsaved_entries(self) -> list[Entry]:
        return self.entries[self._stored :]

    @property
    def is_redacted(self) -> bool:
        """Return True if all of the chat is known to have been through today's rules for secrets."""
        return not self._source or _body_checksum(self._source) in self._clean_checksums

    @property
    def goal(self) -> str:
        return summaries.goal(self.entries)

    @property
    def title(self) -> str:
        if goal := self.goal:
            return text.one_line(goal, 120)
        if summary := summaries.last_entry(self.entries, "done"):
            return text.one_line(summary.text, 120)
        return "A chat with no stated goal"

    @property
    def is_subagent(self) -> bool:
        """Return True if the chat is known only through its tool calls."""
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
            if (words := _left_to_do_in(entry)) is None:
                continue
            moment, branch = entry.time, self.branch
            if 0 <= self.state.get("left_at", -1) - entry.time < _MINUTE:  # a record's times lack the seconds
                moment, branch = self.state["left_at"], self.state.get("left_on", branch)
            return LeftToDo(self.key, words, moment, branch, self.briefed)
        return None

    @property
    def did_work(self) -> bool:
        if summaries.last_entry(self.entries, "done") or summaries.changes_project(self.entries):
            return True
        asked = [entry.text for entry in self.entries if entry.kind == "prompt"]
        if asked and all(map(messages.is_chore, asked)):
            return False
        return any(map(summaries.advances_work, self.entries))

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
            self.note_typed_here(entry)
            if is_activity or not self.entries:
                self.branch = origin.branch
            if is_activity and _left_to_do_in(entry) is not None:
                self.state["left_at"] = min(entry.time, latest)
                self.state["left_on"] = origin.branch
        if pending.data:
            offsets[pending.identity] = len(pending.data)

    def _note_who_asks(self, origin: journal.Origin) -> None:
        """Note whether a script runs the chat. Once a person has prompted it, it stays theirs."""
        if not origin.is_scripted:
            self.state.pop("scripted", None)
        elif not summaries.last_entry(self.entries, "prompt"):
            self.state["scripted"] = True

    def take(self, entry: Entry) -> bool:
        """Add an entry, and return True if it was new activity. A time in the future becomes the present."""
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
        prompt = summaries.last_entry(self.entries, "prompt") if signal.text == FOLLOW_UP else None
        if prompt and not self.is_follow_up(prompt):
            self.state.setdefault("follow_ups", []).append(_checksum(prompt.text))

    def is_follow_up(self, prompt: Entry) -> bool:
        """Return True if a hook sent this prompt in the user's name."""
        return "follow_ups" in self.state and _checksum(prompt.text) in self.state["follow_ups"]

    def is_typed_here(self, message: Entry) -> bool:
        """Return True if a prompt or reply came from a hook, or from a host's own transcript on this machine."""
        if "witnessed" in self.state:
            return _checksum(message.text) in self.state["witnessed"]
        return "imported" not in self.state

    def note_typed_here(self, entry: Entry) -> None:
        """Note that the user typed this message on this machine."""
        if entry.kind in TYPED and not self.is_typed_here(entry):
            self.state.setdefault("witnessed", []).append(_checksum(entry.text))

    def expect_imports(self) -> None:
        """Start listing the messages that were typed here, since imported ones are about to join them."""
        typed = [entry for entry in self.entries if entry.kind in TYPED]
        self.state.setdefault("witnessed", [_checksum(entry.text) for entry in typed if self.is_typed_here(entry)])

    def _take_reply(self, reply: Entry) -> None:
        """Insert a dialog's reply where it happened, once, though a hook, the transcript and an import may bring it."""
        taken = self.state.setdefault("replies", [])
        checksum = _checksum(reply.id, reply.text, reply.detail)
        if checksum in taken:
            return
        taken.append(checksum)
        alike = [entry for entry in self.entries if entry[:3] == reply[:3]]
        if reply.kind == "choice":  # a choice is never typed, and one question may get the same answer all day
            alike = [entry for entry in alike if entry.time // 60 == reply.time // 60]
        if alike and not self.is_typed_here(reply):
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
        """Return True if this event came before, with no other run of that command or message of that kind since."""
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
        """Return True if the file is already listed since the last command or message."""
        for earlier in self.entries[-_FILES_LOOKED_BACK:][::-1]:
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
            self.note_typed_here(entry)
        unsaved = self.unsaved_entries
        latest = self.updated or self.started
        earliest = unsaved[0].time if unsaved else latest
        # A transcript has no times to interleave by: the hooks' entries go under its last prompt.
        split = summaries.position_after(missing, "prompt")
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
        added = render_entries(self.unsaved_entries, previous)
        state = self.state | {"updated": self.updated}
        if self.is_redacted:
            state["written_body"] = _body_checksum(stored + added)
        fields = {
            "session_id": text.printable(self.id),
            "host": self.host,
            "branch": self.branch,
            "started": dates.minute(self.started),
            "updated": dates.minute(self.updated or self.started),
            "goal": text.one_line(self.goal, 200) or None,
            STATE_KEY: json.dumps(state, separators=(",", ":")),
        }
        return markdown.update_front_matter(stored + added, fields)


class State(TypedDict, total=False):
    """Bookkeeping, kept as JSON in a record's front matter. Keys that are not listed here are kept too."""

    journals: dict[str, int]  # by a journal's identity, how many of its bytes the record holds
    seen: dict[str, str]  # by command or kind of message, a checksum of the latest such event
    transcript: str  # the path of the host's transcript
    prompt_hook: bool  # a hook reports the prompts, so the transcript need not be read
    main: bool  # a start, a stop or an end arrived, so this is no subagent
    ended: bool
    imported: int  # how many entries of the transcript `mb import` has read
    parts: dict[str, str]  # the same for each of the chat's transcripts, with a hash of the last entry
    imported_until: float  # the time of the latest entry that import has read
    imported_body: int  # a checksum of the body, as of when it held nothing but what import wrote
    export: bool  # it was last imported from an export, such as SpecStory's, and not from the host's transcript
    delegated: bool  # imported from a subagent's transcript, so an agent wrote its prompts
    scripted: bool  # a program sent its prompts
    briefed: float  # when it was first told the brief
    facts_from: int  # while some facts could not be saved: how many answers come before theirs
    left_at: float  # when it wrote its last `Left to do` line, to the second
    left_on: str  # and on which branch
    witnessed: list[str]  # once anything is imported: a checksum of each message that a host here saw typed
    heard: int  # how many bytes of the transcript have been searched for replies
    replies: list[str]  # a checksum of each reply that was taken
    follow_ups: list[str]  # a checksum of each prompt that a hook sent
    redaction: int  # the version of the rules that all of the record has been through
    written_body: int  # a checksum of the body, as of when it held nothing but what we wrote
    updated: float


def is_as_written(record: str) -> bool:
    """Return True if a record's body is just as we wrote it under today's rules, and so holds no secret."""
    state = _parse_state(markdown.field_text(markdown.split_front_matter(record)[0], STATE_KEY))
    return _body_checksum(record) in _clean_checksums(state)


def render_entries(entries: Iterable[Entry], previous: Entry | None = None) -> str:
    """Return the Markdown to append to a record whose last entry is `previous`."""
    parts = []
    for entry in entries:
        if entry.kind in _HEADINGS:
            parts.append(_render_message(entry))
        elif entry.kind in _ACTION_LABELS:
            if _starts_work(entry, previous):
                parts.append(f"\n### {_WORK} · {dates.minute(entry.time)}\n\n")
            parts.append(_render_action(entry))
        elif entry.kind == "logged":
            parts.append(f"\n{_LOGGED}\n")
        previous = entry
    return "".join(parts)


def parse_entries(body: str, started: float = 0.0) -> list[Entry]:
    """Parse a record's body. A quote belongs to the line above it, as an entry's text or its detail."""
    entries: list[Entry] = []
    moment, stated = started, ""
    for line, quote in re.findall(_LINE_AND_QUOTE, body):
        if line[0] == "#":
            word, dot, when = line.lstrip("# ").partition(" · ")
            if when != stated:  # the headings of a turn often share their minute
                moment, stated = dates.epoch(when) or moment, when
            if dot and (kind := _HEADING_KINDS.get(word.lower())):
                entries.append(Entry(kind, _unquoted(quote), "", moment))
                continue
        elif entries and line == _DETAIL_LABELS.get(entries[-1].kind):
            entries[-1] = entries[-1]._replace(detail=_unquoted(quote) if quote else entries[-1].detail)
            continue
        elif line.rstrip() == _LOGGED:
            entries.append(Entry("logged", time=moment))
        elif action := _parse_action(line.rstrip(), moment, quote):
            entries.append(action)
            continue
        else:
            quote = line + quote
        entries += _parse_foreign(quote, moment)
    return entries


def relabel_commands(body: str, kind_of: Callable[[Entry], Kind]) -> str:
    """Return a record's body with each command labelled as `kind_of` says."""
    commands = (entry for entry in parse_entries(body) if entry.kind in COMMANDS)
    rows = []
    for row in body.split("\n"):
        action = _parse_action(row.strip(), 0.0)
        if action and action.kind in COMMANDS:
            with_detail = next(commands, action)
            row = row.replace(_ACTION_LABELS[action.kind], _ACTION_LABELS[kind_of(with_detail)], 1)
        rows.append(row)
    return "\n".join(rows)


def _left_to_do_in(entry: Entry) -> str | None:
    return declared.left_to_do(entry.text) if entry.kind == "answer" and not entry.by_subagent else None


def _redacted_anew(entry: Entry) -> Entry:
    """Redact a stored entry again: an earlier release knew fewer secrets, and cutting a text can bare one."""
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


def _clean_checksums(state: State) -> tuple[int | None, ...]:
    """Return the checksums of the bodies that we wrote for a record under today's rules for secrets."""
    is_current = state.get("redaction") == redaction.VERSION
    return (state.get("written_body"), state.get("imported_body")) if is_current else ()


def _body_checksum(record: str) -> int:
    return zlib.crc32(markdown.without_front_matter(record).encode(errors="replace"))


def _parse_state(saved: str) -> State:
    """Parse a record's state, repairing values of the wrong type. At worst, a journal is then read twice."""
    try:
        found = dict(json.loads(saved or "{}"))
    except (ValueError, TypeError, RecursionError):
        return {}
    return cast(State, {key: _repaired_state_value(key, value) for key, value in found.items()})


def _repaired_state_value(key: str, value: object) -> object:
    if key == "journals":
        return {identity: int(_number(size, _LARGEST_COUNT)) for identity, size in _mapping(value).items()}
    if key in ("seen", "parts"):
        return _mapping(value)
    if key in ("transcript", "left_on"):
        return value if isinstance(value, str) and "\0" not in value else ""
    if key in ("updated", "briefed", "left_at", "imported_until"):
        return _number(value, LATEST_TIME)
    if key in _COUNTS:
        return int(_number(value, _LARGEST_COUNT))
    if key in _CHECKSUM_LISTS:
        listed = value if isinstance(value, list) else [value]
        return [each for each in listed if isinstance(each, str)]
    return value


def _mapping(value: object) -> dict[str, object]:
    return value if isinstance(value, dict) else {}


def _number(value: object, limit: int) -> float:
    """Return a number, also one in quotes, or 0 for anything else and for a number out of range."""
    try:
        number = float(str(value))
    except ValueError:
        return 0.0
    return number if 0 <= number < limit else 0.0


def _starts_work(entry: Entry, previous: Entry | None) -> bool:
    if previous is None or previous.kind not in _ACTION_LABELS:
        return True
    return entry.time - previous.time > _LONGEST_PAUSE


def _render_message(entry: Entry) -> str:
    section = f"\n## {_HEADINGS[entry.kind]} · {dates.minute(entry.time)}\n\n{_quoted(entry.text)}"
    if entry.detail and entry.kind in _DETAIL_LABELS:
        section += f"\n{_DETAIL_LABELS[entry.kind]}\n\n{_quoted(entry.detail)}"
    return section


def _render_action(entry: Entry) -> str:
    item = f"- {_ACTION_LABELS[entry.kind]} {_code_span(entry.text)}"
    if entry.by_subagent:
        item += _SUBAGENT
    item += "\n"
    if entry.detail:
        item += _quoted(entry.detail, "  ")
    return item


def _quoted(content: str, indent: str = "") -> str:
    rows = []
    for line in content.split("\n"):
        if line:
            rows.append(f"{indent}> {line}\n")
        else:
            rows.append(f"{indent}>\n")
    return "".join(rows)


def _code_span(content: str) -> str:
    if "`" not in content:
        return f"`{content}`"
    fence = "``"
    while fence in content:
        fence += "`"
    return f"{fence} {content} {fence}"


def _unquoted(quote: str) -> str:
    if quote.rfind("\n") == 1 and quote.startswith("\n\n> "):  # one line, as we write it
        return quote[4:]
    return "\n".join([row[1:].removeprefix(" ") for row in map(str.lstrip, quote.split("\n")) if row])


def _parse_action(line: str, moment: float, quote: str = "") -> Entry | None:
    """Parse a line such as "- Edited `src/app.py` (subagent)"."""
    word, _, rest = markdown.without_bullet(line).partition(" ")
    kind = _ACTION_KINDS.get(word.lower())
    code = rest.removesuffix(_SUBAGENT)
    if not kind or not code.startswith("`") or not code.endswith("`"):
        return None
    margin = len(code) - len(code.lstrip("`"))
    if margin > 1:  # a longer fence has a space inside it
        margin += 1
    return Entry(kind, code[margin:-margin], quote and _unquoted(quote), moment, "", code != rest)


def _parse_foreign(rows: str, moment: float) -> list[Entry]:
    lines = filter(None, map(str.lstrip, rows.split("\n")))
    return [entry for line in lines for entry in _parse_foreign_line(markdown.without_bullet(line), moment)]


def _parse_foreign_line(line: str, moment: float) -> list[Entry]:
    """Parse a line added by hand, or a turn as skill-memory-bank logged it."""
    _, is_turn, rest = line.partition(' — User: "')
    if not is_turn:
        return [Entry("text", line, time=moment)]
    prompt, _, facts = rest.rpartition('" · ')
    found = [Entry("prompt", prompt or rest, time=moment)]
    listed = facts.partition("files: ")[2].partition(" · ")[0]
    for path in listed.split(","):
        if path.strip(" -—") not in ("", "(none)"):
            found.append(Entry("edit", path.strip(), time=moment))
    return found
