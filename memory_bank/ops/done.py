"""`mb done`: store the model's summary of a chat, and what it decided and learnt."""

import os
import time
from collections.abc import Sequence
from typing import NamedTuple

from memory_bank import git, hosts, text
from memory_bank.anchors import anchor, history, mentions, subjects
from memory_bank.bank import handovers, notes, progress
from memory_bank.bank.handovers import Handover
from memory_bank.bank.model import Bank
from memory_bank.capture import catalog, digest, journal, merge, records
from memory_bank.capture.chat import Chat
from memory_bank.capture.entries import COMMANDS, FILES, Entry
from memory_bank.ops import catch_up, check, hand_over, note

_MOST_STALE = 30


class Result(NamedTuple):
    chat_key: str
    log: str
    notes: list[notes.Note]
    stale: list[check.Finding]  # about files that the chat changed
    unchecked: str = ""  # why `stale` is not to be trusted, if so
    handover: str = ""  # its file, as cited
    unshared: str = ""  # why there is no such file, or why git will not take it

    def as_json(self) -> dict[str, object]:
        stale = [finding._asdict() for finding in self.stale]
        return {
            "session_id": self.chat_key,
            "log": self.log,
            "notes": [each.id for each in self.notes],
            "stale": stale,
            "unchecked": self.unchecked or None,
            "handover": self.handover or None,
        }

    def __str__(self) -> str:
        lines = [f"Logged in {self.log}.", *(f"Kept the {each.kind} as {each.id}." for each in self.notes)]
        lines.append(self._sharing())
        if self.unchecked:
            lines.append(self.unchecked)
        if self.stale:
            lines.append(
                "Stale, about code that this chat touched. `mb confirm` each note, supersede it, or correct the page:"
            )
        return "\n".join([*lines, *(f"  {finding}" for finding in self.stale[:_MOST_STALE])])

    def _sharing(self) -> str:
        if not self.handover:
            return f"No handover file was written: {self.unshared}. The summary is saved for your own next chat."
        if self.unshared:
            return f"The handover is in {self.handover}, but {self.unshared}."
        return f"Commit {self.handover} to hand the work over to your team."


def done(
    bank: Bank, summary: str, *, next_step: str = "", decisions: Sequence[str] = (), lessons: Sequence[str] = ()
) -> Result:
    summary = note.checked(summary, "summary", bank)
    next_step = note.checked(next_step, "next step", bank) if next_step.strip() else ""
    learnt = [("decision", note.checked(item, "decision", bank)) for item in decisions]
    learnt += [("lesson", note.checked(item, "lesson", bank)) for item in lessons]
    author = hand_over.author(bank)
    obstacle = hand_over.obstacle(bank)
    with bank.locked():
        catch_up.if_possible(bank)
        chat_id = _calling_chat(bank)
        chat = merge.peek(bank, journal.chat_key(chat_id))
        is_repeat = _is_repeat(chat, summary, next_step)
        handover = handovers.saying(bank, author, summary, next_step) if is_repeat else None
        if not is_repeat:
            _log(bank, chat.key, summary, next_step, digest.paths(digest.unlogged(chat.entries)), learnt)
            _record(bank, chat, chat_id, Entry("done", summary, next_step, time=time.time()))
        if not handover and not obstacle:
            handover = hand_over.write(bank, chat, author, summary, next_step)
        written = keep(bank, learnt, digest.paths(chat.entries, FILES))
    result = Result(chat.key, bank.cite(progress.path(bank)), written, stale=[], unshared=obstacle)
    if handover:
        result = _with_handover(bank, result, handover)
    try:
        return result._replace(stale=_stale(bank, chat.entries))
    except git.GitError as error:
        return result._replace(unchecked=f"Nothing was checked for staleness: {error}")


def _with_handover(bank: Bank, result: Result, handover: Handover) -> Result:
    unshared = "git ignores it, so your team will not get it" if hand_over.is_ignored(bank, handover) else ""
    return result._replace(handover=bank.cite(bank.file(handover.file)), unshared=unshared)


def _is_repeat(chat: Chat, summary: str, next_step: str) -> bool:
    earlier = digest.last(chat.entries, "done")
    if not earlier or digest.unlogged(chat.entries):
        return False
    return earlier.text == summary and earlier.detail == next_step


def _record(bank: Bank, chat: Chat, calling_id: str, summary: Entry) -> None:
    if not bank.captures:
        return
    chat_id = chat.id if chat.entries else calling_id
    journal.append(bank, journal.Origin(chat_id, chat.host, bank.branch), [summary])
    catch_up.one_chat(bank, chat.key)


def keep(bank: Bank, learnt: Sequence[tuple[str, str]], touched: Sequence[str] = ()) -> list[notes.Note]:
    """A note for each kind and text, unless a recent one says exactly that."""
    with bank.locked():
        superseded = subjects.superseded(bank)
        recent = notes.readable(bank, notes.list_files(bank)[:100], [])
        current = [each for each in recent if each.is_current(superseded)]
        known = {(each.kind, each.body.strip().partition("\n\n")[2]) for each in current}
        return [
            note.add(bank, text.one_line(item, 80), item, kind=kind, named=_named(bank, item, touched))
            for kind, item in dict.fromkeys(learnt)
            if (kind, item) not in known
        ]


def _named(bank: Bank, content: str, touched: Sequence[str]) -> list[str]:
    """The files that a text names. `pool.py` will do for `db/pool.py` if the chat touched, or git has, just one."""
    found = []
    past = history.History(bank)
    for name in filter(anchor.is_local, mentions.in_text(content)):
        if anchor.exists(bank, name):
            found.append(name)
            continue
        matches = [path for path in touched if path.endswith(f"/{name}")]
        matches = matches or [path for path in _tracked(past) if path.endswith(f"/{name}")]
        if len(matches) == 1 and anchor.exists(bank, matches[0]) and anchor.is_local(matches[0]):
            found.append(matches[0])
    return found


def _tracked(past: history.History) -> list[str]:
    try:
        return past.tracked
    except git.GitError:  # the note is worth keeping unanchored; the check that follows reports the failure
        return []


def _stale(bank: Bank, entries: Sequence[Entry]) -> list[check.Finding]:
    """A move or a deletion through the shell shows only in the command's words."""
    commands = " ".join(entry.text for entry in entries if entry.kind in COMMANDS and digest.has_effect(entry))
    touched = {*digest.paths(entries), *mentions.in_text(commands)}
    return [finding for finding in check.check(bank).findings if touched & {finding.target, finding.moved_to}]


def _calling_chat(bank: Bank) -> str:
    """The agent's shell may say. Otherwise it is the chat last active on this branch, if that is still going."""
    for variable in hosts.chat_variables():
        if chat_id := os.environ.get(variable):
            return chat_id
    latest = next((row for row in catalog.load(bank) if row.branch == bank.branch), None)
    if latest and (latest.is_unlogged or time.time() - latest.updated < catch_up.IDLE_SECONDS):
        return records.load(bank, latest.key).id
    return f"{os.urandom(4).hex()}-summary"


def _log(bank: Bank, key: str, summary: str, next_step: str, changed: list[str], learnt: list[tuple[str, str]]) -> None:
    # On one line each: a line of the summary must not pass for a heading of the log.
    topic = text.one_line(summary, 100)
    lines = []
    if topic != text.one_line(summary):
        lines.append(text.one_line(summary))
    if changed:
        lines.append(f"Files: {', '.join(changed[:20])}")
    lines += [f"{kind.capitalize()}: {text.one_line(item)}" for kind, item in learnt]
    lines += [f"Next: {text.one_line(next_step) or 'nothing noted'}"]
    progress.append(bank, key=key, mark=f"{key}:{os.urandom(3).hex()}", topic=topic, lines=lines)
