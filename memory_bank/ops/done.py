"""`mb done`: storing the model's summary of a chat, what it decided and learnt, and a handover for the team."""

import os
import time
import zlib
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from memory_bank import git, hosts, text
from memory_bank.bank import cleaning, handovers, layouts, notes, progress_log
from memory_bank.bank.handovers import Handover
from memory_bank.bank.model import Bank
from memory_bank.chats import activity, branch_work, journal, records, summaries
from memory_bank.chats.chat import Chat
from memory_bank.chats.journal import COMMANDS, FILES, Entry
from memory_bank.errors import MemoryBankError
from memory_bank.ops import catch_up, check, remember
from memory_bank.stale import cache, fingerprint, history, references

_MOST_STALE = 30
_CHATS_COMPARED = 4
_NOT_LOGGED = "Nothing was logged and no note was kept. Once the bank is back, run the same command again."


class Result(NamedTuple):
    chat_key: str
    log: str  # "" if the bank's folder is absent
    notes: list[notes.Note]
    stale: list[check.Finding]  # about files that the chat changed
    unchecked: str = ""  # why `stale` is not to be trusted, if so
    handover: str = ""  # its file, as cited
    unshared: str = ""  # why there is no such file, or why git will not take it

    def as_json(self) -> dict[str, object]:
        stale = [finding._asdict() for finding in self.stale]
        return {
            "session_id": self.chat_key,
            "log": self.log or None,
            "notes": [each.id for each in self.notes],
            "stale": stale,
            "unchecked": self.unchecked or None,
            "handover": self.handover or None,
        }

    def __str__(self) -> str:
        logged = f"Logged in {self.log}." if self.log else _NOT_LOGGED
        lines = [logged, *(f"Kept the {each.kind} as {each.id}." for each in self.notes)]
        lines.append(self._sharing())
        if self.unchecked:
            lines.append(self.unchecked)
        if self.stale:
            lines.append(
                "Stale, about code that this chat touched. `mb confirm` each note, supersede it, or correct the page:"
            )
        return "\n".join([*lines, *(f"  {finding}" for finding in self.stale[:_MOST_STALE])])

    def _sharing(self) -> str:
        """Say whether the team will get a handover, and if not, why."""
        if not self.handover:
            return f"No handover file was written: {self.unshared}. The summary is saved for your own next chat."
        if self.unshared:
            return f"The handover is in {self.handover}, but {self.unshared}."
        return f"Commit {self.handover} to hand the work over to your team."


class _Summary(NamedTuple):
    """What the caller gave, cleaned."""

    summary: str
    next_step: str
    learnt: list[tuple[str, str]]  # each with its kind

    @property
    def learnt_lines(self) -> list[str]:
        return [f"{kind.capitalize()}: {text.one_line(item)}" for kind, item in self.learnt]


def done(
    bank: Bank, summary: str, *, next_step: str = "", decisions: Sequence[str] = (), lessons: Sequence[str] = ()
) -> Result:
    """Log a summary, add it to the calling chat's record, write a handover, and keep decisions and lessons as notes."""
    said = _clean_summary(bank, summary, next_step, decisions, lessons)
    author = _git_author(bank)
    obstacle = _why_no_handover(bank)
    with bank.locked():
        catch_up.if_possible(bank)
        earlier = handovers.find_duplicate(bank, author, said.summary, said.next_step)
        chat_id = activity.find_done_caller(
            bank, summary, [next_step, *decisions, *lessons], _chat_ids_in_environment()
        )
        chat_id = chat_id or _likely_chat(bank, earlier)
        chat = records.load_current(bank, journal.chat_key(chat_id))
        if bank.is_absent:
            _add_to_record(bank, chat, chat_id, said._replace(summary="\n".join([said.summary, *said.learnt_lines])))
            return Result(chat.key, log="", notes=[], stale=[], unshared=obstacle)
        handover = earlier if _wrote_handover(chat, earlier, said) else None
        _add_to_log(bank, chat, said)
        if bank.captures:
            _add_to_record(bank, chat, chat_id, said)
        if not handover and not obstacle:
            handover = _write_handover(bank, chat, author, said.summary, said.next_step)
        written = keep_as_notes(bank, said.learnt, summaries.touched_paths(chat.entries, FILES))
    result = Result(chat.key, bank.cite(progress_log.path(bank)), written, stale=[], unshared=obstacle)
    if handover:
        is_ignored = _git_output(bank.path, "check-ignore", "--", handover.file)
        unshared = "git ignores it, so your team will not get it" if is_ignored else ""
        result = result._replace(handover=bank.cite(bank.file(handover.file)), unshared=unshared)
    try:
        return result._replace(stale=_stale_findings(bank, chat.entries))
    except git.GitError as error:
        return result._replace(unchecked=f"Nothing was checked for staleness: {error}")


def keep_as_notes(bank: Bank, learnt: Sequence[tuple[str, str]], touched: Sequence[str] = ()) -> list[notes.Note]:
    """Write a note for each kind and text, unless a recent one says exactly that."""
    with bank.locked():
        superseded = cache.superseded_ids(bank)
        latest = notes.readable(bank, notes.list_files(bank)[:100], [])
        current = [each for each in latest if each.is_current(superseded)]
        known = {(each.kind, each.body.strip().partition("\n\n")[2]) for each in current}
        return [
            remember.add_note(
                bank,
                text.one_line(item, 80),
                item,
                kind=kind,
                named=_note_anchors(bank, kind, _paths_named(bank, item, touched)),
            )
            for kind, item in dict.fromkeys(learnt)
            if (kind, item) not in known
        ]


def _clean_summary(
    bank: Bank, summary: str, next_step: str, decisions: Sequence[str], lessons: Sequence[str]
) -> _Summary:
    summary = cleaning.clean_or_refuse(summary, "summary", bank)
    next_step = cleaning.clean_or_refuse(next_step, "next step", bank) if next_step.strip() else ""
    learnt = [("decision", cleaning.clean_or_refuse(item, "decision", bank)) for item in decisions]
    learnt += [("lesson", cleaning.clean_or_refuse(item, "lesson", bank)) for item in lessons]
    return _Summary(summary, next_step, learnt)


def _is_repeat(chat: Chat, said: _Summary) -> bool:
    """Return True if the chat's last summary is this one, and it has done no work since."""
    earlier = summaries.last_entry(chat.entries, "done")
    if not earlier or summaries.unlogged_entries(chat.entries):
        return False
    return earlier.text == said.summary and earlier.detail == said.next_step


def _wrote_handover(chat: Chat, handover: Handover | None, said: _Summary) -> bool:
    """Return True if the same call already wrote this handover. For an unrecorded chat, equal words suffice."""
    if not handover or handover.chat_key != chat.key:
        return False
    return not chat.entries or _is_repeat(chat, said)


def _add_to_record(bank: Bank, chat: Chat, calling_id: str, said: _Summary) -> None:
    if _is_repeat(chat, said):
        return
    chat_id = chat.id if chat.entries else calling_id
    summary = Entry("done", said.summary, said.next_step, time=time.time())
    journal.append(bank, journal.Origin(chat_id, chat.host, bank.branch), [summary])
    catch_up.one_chat(bank, chat.key)


def _note_anchors(bank: Bank, kind: str, paths: list[str]) -> list[str]:
    """Return a note's anchors. A decision's have fingerprints, since it is undone with its code and a lesson is not."""
    if kind != "decision":
        return paths
    try:
        return [str(fingerprint.make_anchor(bank, path)) for path in paths]
    except (MemoryBankError, OSError):  # a file that cannot be read must not cost the note
        return paths


def _paths_named(bank: Bank, content: str, touched: Sequence[str]) -> list[str]:
    """Return the files that a text names. `pool.py` stands for `db/pool.py` if the chat or git has just one."""
    found = []
    past = history.History(bank)
    for name in filter(references.is_local, references.paths_in(content)):
        if references.exists(bank, name):
            found.append(name)
            continue
        matches = [path for path in touched if path.endswith(f"/{name}")]
        with suppress(git.GitError):  # the note is worth keeping unanchored; the check that follows reports the failure
            matches = matches or [path for path in past.tracked if path.endswith(f"/{name}")]
        if len(matches) == 1 and references.exists(bank, matches[0]) and references.is_local(matches[0]):
            found.append(matches[0])
    return found


def _stale_findings(bank: Bank, entries: Sequence[Entry]) -> list[check.Finding]:
    """Return the findings about files that the chat changed, or named in a command that may have moved them."""
    commands = " ".join(entry.text for entry in entries if entry.kind in COMMANDS and summaries.has_effect(entry))
    touched = {*summaries.touched_paths(entries), *references.paths_in(commands)}
    return [finding for finding in check.check(bank).findings if touched & {finding.target, finding.moved_to}]


def _chat_ids_in_environment() -> list[str]:
    return [os.environ[variable] for variable in hosts.chat_variables() if os.environ.get(variable)]


def _likely_chat(bank: Bank, same_words: Handover | None) -> str:
    """Guess the calling chat's id when the host gives none.

    It is an unrecorded chat that just said the same, or the one last active on this branch, or else a new id.
    """
    if not bank.captures and same_words and same_words.branch == bank.branch and _is_recent(same_words.time):
        return same_words.chat_key
    rows = [row for row in records.load_catalog(bank) if row.branch or not bank.branch]  # an imported chat has none
    routes = branch_work.routes(bank, bank.branch, rows)
    rows = [row for row in rows if routes.get(row.key) in ("same", "renamed", "detached")]
    # A row may hold a time that its record has corrected since.
    chats = []
    for row in rows[:_CHATS_COMPARED]:
        with suppress(MemoryBankError):  # `mb show` on it says why
            chats.append(records.load(bank, row.key))
    latest = max(chats, key=lambda chat: chat.updated, default=None)
    if latest and (summaries.unlogged_entries(latest.entries) or _is_recent(latest.updated)):
        return latest.id
    return f"{os.urandom(4).hex()}-summary"


def _is_recent(moment: float) -> bool:
    return time.time() - moment < catch_up.IDLE_SECONDS


def _add_to_log(bank: Bank, chat: Chat, said: _Summary) -> None:
    # On one line each: a line of the summary must not pass for a heading of the log.
    topic = text.one_line(said.summary, 100)
    lines = []
    if topic != text.one_line(said.summary):
        lines.append(text.one_line(said.summary))
    if changed := summaries.touched_paths(summaries.unlogged_entries(chat.entries)):
        lines.append(f"Files: {', '.join(changed[:20])}")
    lines += [*said.learnt_lines, f"Next: {text.one_line(said.next_step) or 'nothing noted'}"]
    progress_log.append(bank, key=chat.key, mark=_log_mark(chat, said), topic=topic, lines=lines)


def _log_mark(chat: Chat, said: _Summary) -> str:
    """Return the log entry's mark, which is the same for a repeated call, so that the log takes it once."""
    number = sum(entry.kind == "done" for entry in chat.entries)
    if not _is_repeat(chat, said):
        number += 1
    checksum = zlib.crc32(repr((number, said.summary, said.next_step)).encode())
    return f"{chat.key}:{checksum:08x}"


def _why_no_handover(bank: Bank) -> str:
    """Say why no commit made here could carry a handover, or return "" if one can."""
    if bank.is_absent:
        return "the bank's folder is not in this checkout"
    if bank.storage == "global":
        return "a global bank is not shared"
    holder = git.find(bank.path)
    if holder is None:
        return "the bank is not in a git repository"
    here = bank.repository
    if here and holder.common_dir == here.common_dir and holder.root != here.root:
        return "the bank's folder is in another worktree"
    return ""


def _git_author(bank: Bank) -> str:
    """Return git's `user.name`, without any e-mail address that was put in it."""
    words = _git_output(bank.project, "config", "user.name").split()
    name = " ".join(word for word in words if "@" not in word) or "".join(words[:1]).partition("@")[0].lstrip("<")
    return text.one_line(cleaning.clean(name, bank), 100)


def _write_handover(bank: Bank, chat: Chat, name: str, summary: str, next_step: str) -> Handover:
    """Write the chat's handover file. The caller holds the lock and has cleaned the texts."""
    own_folders = (f"{bank.cite(bank.path)}/", f"{layouts.NATIVE_FOLDER}/")
    changed = [path for path in summaries.touched_paths(chat.entries) if not path.startswith(own_folders)]
    draft = Handover(
        id="",
        file="",
        author=name,
        branch=bank.branch,
        commit=_git_output(bank.project, "rev-parse", "--quiet", "--verify", "HEAD"),
        time=time.time(),
        chat_key=chat.key,
        summary=summary,
        next_step=next_step,
        files=[cleaning.clean(path, bank) for path in changed],
    )
    return handovers.write(bank, draft)


def _git_output(folder: str, *arguments: str) -> str:
    """Return git's output, or "" if it fails: a summary is worth keeping without it."""
    try:
        return git.run(folder, *arguments).data.decode(errors="replace").strip()
    except git.GitError:
        return ""
