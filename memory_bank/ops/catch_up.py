"""Merging journals into records, and closing finished chats with an entry in the log."""

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from memory_bank import files, text
from memory_bank.bank import log_format, progress_log
from memory_bank.bank.model import Bank
from memory_bank.chats import activity, branch_work, injected, journal, messages, records, summaries
from memory_bank.chats.chat import Chat
from memory_bank.chats.journal import TRIED, Entry
from memory_bank.errors import MemoryBankError
from memory_bank.hosts import transcripts
from memory_bank.state_file import StateFileError
from memory_bank.text import dates

IDLE_SECONDS = 30 * 60
_DAY = 86400
_OTHERS_PER_HOOK = 12
_CHATS_PER_COMMIT = 100
_FILES_NAMED = 12


def all_chats(bank: Bank, *, own_key: str = "", timeout: float = 30) -> None:
    """Merge pending journals into their records.

    A hook gives its chat's `own_key`. It then logs finished chats too, and merges only a few others.
    """
    with bank.locked(timeout):
        keys = _keys_for_hook(bank, own_key) if own_key else journal.pending_keys(bank)
        failures = _merge_each(bank, keys, own_key)
        failures += _merge_each(bank, records.sweep_merged_journals(bank), own_key="")
        _prune_daily(bank)
        if own_key:
            progress_log.sync(bank)
        if failures:
            raise failures[0]


def if_possible(bank: Bank) -> None:
    """Merge pending journals and ignore failure, so that reading works in a sandbox or a read-only bank."""
    with suppress(MemoryBankError, OSError):
        if journal.pending_keys(bank) or records.needs_sweep(bank):  # the lock's library is slow to load
            all_chats(bank, timeout=5)


def one_chat(bank: Bank, key: str) -> Chat:
    """Bring one record up to date. The caller holds the lock."""
    batch = records.MergeBatch(bank)
    chat = _merge_one(bank, batch, key, own_key="", failures=[])
    batch.commit()
    return chat


def keep_facts(bank: Bank, chat: Chat) -> None:
    """Save the facts of a chat's new answers, before its record is saved. The caller holds the lock."""
    every = [entry for entry in chat.entries if entry.kind == "answer" and not entry.by_subagent]
    new = sum(entry.kind == "answer" and not entry.by_subagent for entry in chat.unsaved_entries)
    # This stays in the record if saving fails, so that the next merge starts from the same answer.
    answers = every[chat.state.setdefault("facts_from", len(every) - new) :]
    if any(messages.may_have_facts(answer.text) for answer in answers):
        from memory_bank.facts import curating  # most answers have none

        curating.save_declared_facts(bank, chat, answers)
    del chat.state["facts_from"]


def _prune_daily(bank: Bank) -> None:
    """Once a day, drop what is noted about chats that have long been quiet."""
    stamp = bank.private_file("pruned")
    if os.path.exists(stamp) and time.time() - os.path.getmtime(stamp) < _DAY:
        return
    files.write_atomic(stamp, "", mode=files.PRIVATE_FILE)
    before = time.time() - injected.KEPT_DAYS * _DAY
    activity.prune(bank, before)
    with suppress(StateFileError):  # tomorrow will do
        injected.prune_marks(bank, before)
        injected.prune_injections(bank)


def _merge_each(bank: Bank, keys: list[str], own_key: str) -> list[Exception]:
    """Merge these chats and return the errors, since one spoilt record must not hold up the rest."""
    if not keys:
        return []
    batch = records.MergeBatch(bank)
    # A hook closes chats, and a chat's entry in the log depends on those that the catalog lists.
    per_commit = 1 if own_key else _CHATS_PER_COMMIT
    failures: list[Exception] = []
    for start in range(0, len(keys), per_commit):
        for key in keys[start : start + per_commit]:
            with _collect_errors(failures):
                _merge_one(bank, batch, key, own_key, failures)
        with _collect_errors(failures):
            batch.commit()
    return failures


@contextmanager
def _collect_errors(failures: list[Exception]) -> Iterator[None]:
    try:
        yield
    except (MemoryBankError, OSError) as error:
        failures.append(error)


def _keys_for_hook(bank: Bank, own_key: str) -> list[str]:
    """Return the hook's own chat, and a few others that have a journal or were left without a log entry."""
    keys = [own_key, *journal.pending_keys(bank)]
    if progress_log.hooks_may_append(bank):
        for row in records.load_catalog(bank):
            if row.is_unlogged and _is_abandoned(bank, row):
                keys.append(row.key)
    return list(dict.fromkeys(keys))[: _OTHERS_PER_HOOK + 1]


def _merge_one(bank: Bank, batch: records.MergeBatch, key: str, own_key: str, failures: list[Exception]) -> Chat:
    """Merge one chat's journal and save its facts. In a hook, also log the chat if it is finished."""

    def finish(chat: Chat) -> None:
        transcripts.add_missed_turns(bank, chat)
        transcripts.add_missed_replies(bank, chat)
        _save_briefing_time(bank, chat)
        with _collect_errors(failures):  # the record is saved even if its facts cannot be
            keep_facts(bank, chat)
        if chat.state.get("ended"):
            chat.state.pop("prompt_hook", None)  # it may be resumed where that hook does not fire
        if not own_key:
            return
        with _collect_errors(failures):  # the record is saved even if the log cannot be
            _close_if_finished(bank, chat, is_own=key == own_key)

    chat = batch.into_record(key, finish)
    if not chat.entries and own_key and any(row.key == key for row in records.load_catalog(bank)):
        records.update_catalog(bank, without=key)  # its record was deleted by hand
    return chat


def _save_briefing_time(bank: Bank, chat: Chat) -> None:
    """Keep the time of the chat's first brief, which decides whose `Left to do` its own replaces."""
    if "briefed" in chat.state or not chat.entries:
        return
    briefs = []
    with suppress(StateFileError):  # the record must be saved all the same
        briefs = [each for each in injected.of_chat(bank, chat.key) if each.source == "brief" and not each.subagent]
    chat.state["briefed"] = briefs[0].time if briefs else chat.started


def _close_if_finished(bank: Bank, chat: Chat, *, is_own: bool) -> None:
    has_ended = bool(chat.state.get("ended"))
    if has_ended and is_own:
        _close(bank, chat, with_stub=True)
    elif _is_abandoned(bank, chat, has_ended=has_ended):
        _close(bank, chat, with_stub=False)


def _is_abandoned(bank: Bank, chat: Chat | records.CatalogRow, *, has_ended: bool = False) -> bool:
    """Return True if a chat has ended or long been idle, and its work is now on this branch."""
    if not has_ended and time.time() - chat.updated <= IDLE_SECONDS:
        return False
    if chat.branch == bank.branch:
        return True
    return branch_work.belongs_in_this_log(bank, chat)


def _close(bank: Bank, chat: Chat, *, with_stub: bool) -> None:
    """Log the chat's unlogged work. With `with_stub`, a chat that never had any gets an entry that says so."""
    if chat.is_subagent or not progress_log.hooks_may_append(bank):
        return
    work = summaries.unlogged_entries(chat.entries)
    earlier_parts = [entry for entry in chat.entries if entry.kind in ("logged", "done")]
    moment = chat.updated or time.time()
    if work:
        lines = _log_lines(bank, chat, work)
        part = len(earlier_parts) + 1
        # A number is taken if the record's save failed after its entry was logged. Of two that differ, both stay.
        while progress_log.lines_of_entry(bank, f"{chat.key}:{part}") not in (None, lines):
            part += 1
        _append_to_log(bank, chat, lines, part=part, moment=moment)
        chat.entries += [Entry("logged", time=moment)] * (part - len(earlier_parts))
    elif with_stub and not earlier_parts:
        _append_to_log(bank, chat, [log_format.EMPTY_CHAT], part=0, moment=moment)


def _append_to_log(bank: Bank, chat: Chat, lines: list[str], *, part: int, moment: float) -> None:
    short_id = records.short_id(chat.key, [row.key for row in records.load_catalog(bank)])
    topic = f"{log_format.AUTO_CAPTURE} {dates.day(moment)} (session {short_id})"
    mark = f"{chat.key}:{part}"
    progress_log.append(bank, key=chat.key, mark=mark, topic=topic, lines=lines, moment=moment, may_wait=True)


def _log_lines(bank: Bank, chat: Chat, work: Sequence[Entry]) -> list[str]:
    """Return the lines of a log entry for some work: its goal, files and outcome."""
    changed = f"Files: {_list_changed_files(work) or 'none changed'}"
    if not progress_log.may_quote_chats(bank):
        return [changed, f"Outcome: {_outcome(bank, chat, work, '', with_commands=False) or 'not shared'}"]
    is_shared = progress_log.is_shared(bank)
    goal = summaries.goal(work) or chat.goal
    answers = [turn.answer for turn in summaries.without_closing_chores(work) if turn.answer]
    answer = answers[-1] if answers else ""
    if is_shared:
        goal = _without_commands(goal, chat)
        answer = _without_commands(answer, chat)
    outcome = _outcome(bank, chat, work, answer, with_commands=not is_shared)
    return [
        f"Goal: {text.one_line(goal, 160) or 'not stated'}",
        changed,
        f"Outcome: {outcome or 'not recorded'}",
    ]


def _list_changed_files(work: Sequence[Entry]) -> str:
    changed = summaries.touched_paths(work)
    listed = ", ".join(changed[:_FILES_NAMED])
    if len(changed) > _FILES_NAMED:
        listed += f" and {len(changed) - _FILES_NAMED} more"
    return listed


def _without_commands(said: str, chat: Chat) -> str:
    """Replace the chat's commands in a text, since they name servers and logins.

    A single word outside backticks may be prose, so it stays.
    """
    commands = {entry.text.strip() for entry in chat.entries if entry.kind in TRIED}
    for command in sorted(commands, key=len, reverse=True):
        said = said.replace(f"`{command}`", "[command]")
        if " " in command:
            said = said.replace(command, "[command]")
    return said


def _outcome(bank: Bank, chat: Chat, work: Sequence[Entry], answer: str, *, with_commands: bool) -> str:
    """Say what still fails, or else what passed, followed by the gist of the last answer."""
    from memory_bank.failures import failing_checks  # most `stop` hooks close no chat

    def named(command: str) -> str:
        return f"`{text.one_line(command, 100)}`" if with_commands else "A command"

    sentences = []
    for failure in failing_checks.failures_of(bank, chat, is_saved=False):
        if failure.entry in work:
            sentences.append(
                f"{named(failure.entry.text)} {'failed when last run' if failure.is_in_doubt else 'still fails'}."
            )
    if not sentences and (passed := failing_checks.last_pass(work)):
        sentences.append(f"{named(passed)} passed." if with_commands else "A check passed.")
    if answer:
        sentences.append(summaries.shorten_answer(answer, 199))
    return " ".join(dict.fromkeys(sentences))
