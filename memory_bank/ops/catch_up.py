"""Folding journals into records, and closing finished chats with an entry in the log."""

import time
from collections.abc import Sequence

from memory_bank import text
from memory_bank.bank import progress
from memory_bank.bank.model import Bank
from memory_bank.capture import catalog, digest, ending, failing, journal, marks, merge, recent
from memory_bank.capture.chat import Chat
from memory_bank.capture.entries import Entry
from memory_bank.errors import MemoryBankError
from memory_bank.hosts import transcripts
from memory_bank.text import dates

IDLE_SECONDS = 30 * 60
_OTHERS_PER_HOOK = 12


def all_chats(bank: Bank, *, own_key: str = "", timeout: float = 30) -> None:
    """With `own_key` this is that chat's hook: it closes finished chats too, and does a bounded share of the work."""
    with bank.locked(timeout):
        keys = [own_key, *journal.pending_keys(bank)] if own_key else journal.pending_keys(bank)
        if own_key and progress.hooks_may_append(bank):
            keys += (row.key for row in catalog.load(bank) if row.is_unlogged and _is_abandoned(bank, row))
        failure: Exception | None = None
        for key in list(dict.fromkeys(keys))[: _OTHERS_PER_HOOK + 1 if own_key else None]:
            try:
                one_chat(bank, key, own_key=own_key)
            except (MemoryBankError, OSError) as error:  # one spoilt record must not hold up the rest
                failure = failure or error
        for key in merge.sweep(bank):
            one_chat(bank, key)
        marks.prune(bank)
        if failure:
            raise failure


def if_possible(bank: Bank) -> None:
    """For commands that only read: they work in a sandbox and on a read-only bank too."""
    if journal.pending_keys(bank) or merge.spent_journals(bank):
        try:
            all_chats(bank, timeout=5)
        except (MemoryBankError, OSError):
            return


def one_chat(bank: Bank, key: str, *, own_key: str = "") -> Chat:
    """The caller holds the lock."""
    failures: list[Exception] = []

    def finish(chat: Chat) -> None:
        transcripts.complete(bank, chat)
        has_ended = bool(chat.state.get("ended"))
        if has_ended:
            chat.state.pop("prompt_hook", None)  # it may be resumed where that hook does not fire
        is_own_end = has_ended and key == own_key
        if own_key and (is_own_end or _is_abandoned(bank, catalog.row_of(chat), has_ended=has_ended)):
            try:
                _close(bank, chat, with_stub=is_own_end)
            except (MemoryBankError, OSError) as error:  # the record is saved even if the log cannot be
                failures.append(error)

    chat = merge.into_record(bank, key, finish)
    if not chat.entries and own_key and any(row.key == key for row in catalog.load(bank)):
        catalog.update(bank, without=key)  # its record was deleted by hand
    if failures:
        raise failures[0]
    return chat


def _is_abandoned(bank: Bank, row: catalog.Row, *, has_ended: bool = False) -> bool:
    return row.branch == bank.branch and (has_ended or time.time() - row.updated > IDLE_SECONDS)


def _close(bank: Bank, chat: Chat, *, with_stub: bool) -> None:
    if chat.is_subagent or not progress.hooks_may_append(bank):
        return
    stretch = digest.unlogged(chat.entries)
    part = sum(entry.kind in ("logged", "done") for entry in chat.entries)
    if not stretch and (part or not with_stub):
        return
    moment = chat.updated or time.time()
    others = (row.key for row in catalog.load(bank))
    progress.append(
        bank,
        key=chat.key,
        mark=f"{chat.key}:{part + 1 if stretch else 0}",
        topic=f"{progress.AUTO_CAPTURE} {dates.day(moment)} (session {catalog.short_id(chat.key, others)})",
        lines=_summary(bank, chat, stretch) if stretch else [progress.EMPTY_CHAT],
        moment=moment,
    )
    if stretch:
        chat.entries.append(Entry("logged", time=moment))


def _summary(bank: Bank, chat: Chat, stretch: Sequence[Entry]) -> list[str]:
    changed = digest.paths(stretch)
    listed = ", ".join(changed[:12]) + (f" and {len(changed) - 12} more" if len(changed) > 12 else "")
    failures = [each for each in recent.failures_of(bank, chat, is_saved=False) if each.entry in stretch]
    outcomes = [f"`{text.one_line(each.entry.text, 100)}` still fails." for each in failures]
    if not failures and (passed := failing.last_pass(stretch)):
        outcomes.append(f"`{text.one_line(passed, 100)}` passed.")
    answers = [turn.answer for turn in digest.without_closing_chores(stretch) if turn.answer]
    if answers:
        outcomes.append(ending.gist(answers[-1], 199))
    return [
        f"Goal: {text.one_line(digest.goal(stretch) or chat.goal, 160) or 'not stated'}",
        f"Files: {listed or 'none changed'}",
        f"Outcome: {' '.join(outcomes) or 'not recorded'}",
    ]
