"""A chat as its session record holds it, and the rules for taking in new entries."""

import json
import os
import zlib
from collections.abc import Iterable
from typing import Any

from memory_bank import text
from memory_bank.capture import digest, journal, prompts, record_format
from memory_bank.capture.entries import CHANGES, COMMANDS, FILES, MESSAGES, SIGNALS, Entry
from memory_bank.text import dates, frontmatter, redaction

STATE_KEY = "capture"
_REMEMBERED_REPEATS = 24


class Chat:
    def __init__(self, key: str, path: str, source: str = "") -> None:
        """`source` is the record's text, which `to_text` keeps byte for byte and adds to."""
        self.key = key
        self.path = path
        self._source = source
        fields, body = frontmatter.split(source.replace("\r\n", "\n"))
        self.state = _state(frontmatter.scalar(fields, STATE_KEY))
        self.id = frontmatter.scalar(fields, "session_id") or key
        self.host = frontmatter.scalar(fields, "host")
        self.branch = frontmatter.scalar(fields, "branch")
        self.started = dates.epoch(frontmatter.scalar(fields, "started") or (os.path.basename(path) if source else ""))
        self.updated = float(
            self.state.get("updated") or dates.epoch(frontmatter.scalar(fields, "updated")) or self.started
        )
        self.entries = record_format.parse(redaction.strip_private(body), self.started)
        self._stored = len(self.entries)

    @property
    def goal(self) -> str:
        return digest.goal(self.entries)

    @property
    def title(self) -> str:
        summary = digest.last(self.entries, "done")
        return text.one_line(self.goal or (summary.text if summary else "A chat with no stated goal"), 120)

    @property
    def is_subagent(self) -> bool:
        """Known only through its tool calls."""
        return not self.state.get("main") and all(entry.kind in (*FILES, *COMMANDS) for entry in self.entries)

    @property
    def did_work(self) -> bool:
        if any(entry.kind == "done" or (entry.kind in CHANGES and digest.is_work(entry)) for entry in self.entries):
            return True
        is_only_chores = all(prompts.is_chore(entry.text) for entry in self.entries if entry.kind == "prompt")
        if is_only_chores and digest.last(self.entries, "prompt"):
            return False
        return any(map(digest.advances_work, self.entries))

    @property
    def is_worth_telling(self) -> bool:
        return not self.is_subagent and (self.did_work or bool(self.goal))

    def take_journal(self, pending: journal.Journal) -> None:
        """Take what this record does not hold yet. The offset is saved with the entries, so each counts once."""
        offsets = self.state.setdefault("journals", {})
        for origin, entry in pending.rows(offsets.get(pending.identity, 0)):
            self.id, self.host = origin.chat_id or self.id, self.host or origin.host
            if origin.transcript:
                self.state["transcript"] = origin.transcript
            if entry.kind == "prompt":
                self.state["prompt_hook"] = True
            if self.take(entry) or not self.entries:
                self.branch = origin.branch
        if pending.data:
            offsets[pending.identity] = len(pending.data)

    def take(self, entry: Entry) -> bool:
        """Whether the entry was new activity."""
        self.started = self.started or entry.time
        if entry.kind in SIGNALS and entry.kind != "alive":
            self.state["main"] = True
            if entry.kind == "end":
                self.state["ended"] = True
            return False
        if entry.kind != "alive":
            if self._is_repeat(entry):
                return False
            if not self._adds_nothing(entry):
                self.entries.append(entry)
        self.updated = max(self.updated, entry.time)
        self.state.pop("ended", None)
        return True

    def _is_repeat(self, entry: Entry) -> bool:
        """The same event again, with no other run of that command or message of that kind since."""
        if entry.kind in FILES or not entry.id:
            return False
        subject = entry.kind if entry.kind in MESSAGES else _checksum(entry.text)
        content = _checksum(entry.kind, entry.id, entry.text, entry.detail)
        seen: dict[str, str] = self.state.setdefault("seen", {})
        is_repeat = seen.pop(subject, None) == content
        seen[subject] = content
        for oldest in list(seen)[:-_REMEMBERED_REPEATS]:
            del seen[oldest]
        return is_repeat

    def _adds_nothing(self, entry: Entry) -> bool:
        """A file stands once between two commands or messages, however often it was touched."""
        if entry.kind not in FILES:
            return not entry.id and bool(self.entries) and self.entries[-1][:3] == entry[:3]
        for index in range(len(self.entries) - 1, max(len(self.entries) - 500, -1), -1):
            earlier = self.entries[index]
            if earlier.kind not in FILES:
                break
            if earlier.text == entry.text and (earlier.kind in CHANGES or entry.kind == "read"):
                return entry.kind in ("read", earlier.kind)
        return False

    def take_transcript(self, transcript: Iterable[Entry]) -> None:
        """Fill in what no hook reported: prompts and answers, and the tool calls too if hooks saw none."""
        known = {entry[:2] for entry in self.entries}
        has_tools = any(entry.kind in (*FILES, *COMMANDS) for entry in self.entries)
        missing = [
            entry for entry in transcript if entry[:2] not in known and (entry.kind in MESSAGES or not has_tools)
        ]
        unsaved = self.entries[self._stored :]
        del self.entries[self._stored :]
        # A transcript has no times to interleave by: the hooks' entries go under its last prompt.
        split = max((index + 1 for index, entry in enumerate(missing) if entry.kind == "prompt"), default=0)
        moment = self.updated or self.started
        self.entries += (entry._replace(time=unsaved[0].time if unsaved else moment) for entry in missing[:split])
        self.entries += unsaved
        self.entries += (entry._replace(time=moment) for entry in missing[split:])
        self.updated = moment if self.entries else self.updated

    def to_text(self) -> str:
        previous = self.entries[self._stored - 1] if self._stored else None
        source = self._source or f"\n# Chat {self.key}\n"
        added = record_format.render(self.entries[self._stored :], previous)
        # An unclosed private block, added by hand, would swallow all that follows it.
        closing = "</private>\n" * source.lower().count("<private") * redaction.has_open_private(source)
        body = source + ("" if source.endswith("\n") else "\n") + closing + added
        fields = {
            "session_id": text.printable(self.id),
            "host": self.host,
            "branch": self.branch,
            "started": dates.minute(self.started),
            "updated": dates.minute(self.updated or self.started),
            "goal": text.one_line(self.goal, 200) or None,
            STATE_KEY: json.dumps(self.state | {"updated": self.updated}, separators=(",", ":")),
        }
        return frontmatter.update(body, fields)


def _state(saved: str) -> dict[str, Any]:
    try:
        return dict(json.loads(saved or "{}"))
    except (ValueError, TypeError, RecursionError):  # mangled by hand; at worst, one journal is folded twice
        return {}


def _checksum(*parts: str) -> str:
    return f"{zlib.crc32(repr(parts).encode(errors='replace')):08x}"
