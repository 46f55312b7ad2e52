"""The part of the brief that comes from chats: where work stopped, and what came before."""

import os
import time
from collections.abc import Sequence

from memory_bank.bank import dates, text
from memory_bank.bank.model import Bank
from memory_bank.capture import catalog, digest, fold, journal, records
from memory_bank.capture.chat import Chat
from memory_bank.errors import MemoryBankError
from memory_bank.hosts import transcripts
from memory_bank.ops.brief.budget import Section

_OTHERS = 4
_JOURNALS_READ = 24
_SHARED_READ = 6


def recent(bank: Bank, current_key: str, problems: list[str]) -> list[Chat]:
    """Enough of the latest chats to find where work on this branch stopped, newest first."""
    rows = catalog.load(bank)
    here = [row for row in rows if _is_on(row.branch, bank)]
    chosen = [*here[: _OTHERS + 1], *[row for row in here if row.did_work][:2], *rows[: max(_OTHERS - len(here), 0)]]
    pending = journal.pending_keys(bank)[:_JOURNALS_READ]
    found: dict[str, Chat] = {}
    for source in dict.fromkeys([*pending, *(row.key for row in chosen), *records.shared_files(bank)[:_SHARED_READ]]):
        try:
            chat = fold.peek_at(bank, source)
            if source in pending:
                transcripts.complete(bank, chat)
        except (MemoryBankError, OSError) as error:
            problems.append(str(error))
            continue
        # A chat that has only just begun needs no account of itself; after compaction it does.
        is_new = chat.key == current_key and not digest.last(chat.entries, "answer", "edit", "failed")
        if chat.is_worth_telling and not is_new:
            found.setdefault(chat.key, chat)
    return sorted(found.values(), key=lambda chat: chat.updated, reverse=True)


def _is_on(branch: str, bank: Bank) -> bool:
    """An imported chat, or one from before `git init`, has no branch and counts everywhere."""
    return not branch or not bank.branch or branch == bank.branch


def sections(bank: Bank, chats: Sequence[Chat], current_key: str) -> list[Section]:
    here = [chat for chat in chats if _is_on(chat.branch, bank)]
    lead = next((chat for chat in here if chat.did_work), here[0] if here else None)
    others = [*(chat for chat in here if chat is not lead), *(chat for chat in chats if chat not in here)][:_OTHERS]
    return [
        Section(
            "the last chat",
            f"Where work stopped ({'this chat, ' if lead.key == current_key else ''}{_label(lead)})" if lead else "",
            _handover(bank, lead, here) if lead else [],
            share=32,
            source=f"`mb show {lead.key[:8]}`" if lead else "",
            line_bytes=520,
        ),
        Section(
            "other chats",
            "Other recent chats" if lead else f"No chat on {text.one_line(bank.branch, 60)} yet; on other branches",
            [_one_liner(chat, bank) for chat in others],
            share=14,
            source="`mb recall`",
            line_bytes=400,
        ),
    ]


def _label(chat: Chat, *, with_branch: bool = True) -> str:
    days = int((time.time() - chat.updated) // 86400)
    when = dates.minute(chat.updated) + (f", {days} days ago" if days > 1 else "")
    branch = f", branch {text.one_line(chat.branch, 60)}" if chat.branch and with_branch else ""
    return f"{when}{branch}, chat {chat.key[:8]}"


def _handover(bank: Bank, lead: Chat, here: Sequence[Chat]) -> list[str]:
    earlier_goal = next((chat.goal for chat in here if chat.updated < lead.updated and chat.goal), "")
    lines = []
    if lead.goal:
        lines.append(f"Goal: {text.one_line(lead.goal, 400)}")
    elif earlier_goal and digest.last(lead.entries, "prompt"):
        lines.append(f"Goal, carried on from the chat before: {text.one_line(earlier_goal, 300)}")
    if changed := digest.paths(lead.entries):
        lines.append(f"Files changed: {_listing([_as_now(bank, path) for path in changed[:12]], len(changed))}")
    elif read := digest.paths(lead.entries, ["read"]):
        lines.append(f"Files read: {_listing(read[:6], len(read))}")
    lines += _checks(lead, here)
    done = digest.last(lead.entries, "done")
    # Work after a summary may have undone it, and its next step with it.
    is_overtaken = bool(digest.unlogged([entry for entry in lead.entries if entry.kind != "logged"]))
    if done:
        lines.append(
            f"Summary{', before the work that followed' if is_overtaken else ''}: {text.one_line(done.text, 400)}"
        )
        lines += [f"Next step: {text.one_line(done.detail, 300)}"] if done.detail and not is_overtaken else []
    if not done or is_overtaken:
        lines += _last_exchange(lead)
    return lines


def _as_now(bank: Bank, path: str) -> str:
    return path if os.path.lexists(os.path.join(bank.project, path)) else f"{path} (not there now)"


def _listing(paths: Sequence[str], total: int) -> str:
    shown = list(paths)
    while len(shown) > 1 and text.size(", ".join(shown)) > 360:
        shown.pop()
    return ", ".join(shown) + (f" and {total - len(shown)} more" if total > len(shown) else "")


def _checks(lead: Chat, here: Sequence[Chat]) -> list[str]:
    """A failure stays news, across chats, until some run passes."""
    history = [entry for chat in reversed(here) for entry in chat.entries]
    lines = []
    for failure in digest.failing(history)[:2]:
        notes = [] if failure in lead.entries else [f"last run {dates.day(failure.time)}"]
        if digest.paths(history[len(history) - history[::-1].index(failure) :]):
            notes.append("not rerun since later edits")
        label = f"Still failing ({', '.join(notes)})" if notes else "Still failing"
        error = digest.error_line(failure.detail, 200)
        lines.append(f"{label}: `{text.one_line(failure.text, 140)}`" + (f" → {error}" if error else ""))
    passed = digest.last([entry for entry in lead.entries if digest.is_work(entry)], "passed", "failed", "edit")
    if not lines and passed and passed.kind == "passed":
        lines.append(f"Last command passed: `{text.one_line(passed.text, 140)}`")
    return lines


def _last_exchange(chat: Chat) -> list[str]:
    asked = [entry.text for entry in chat.entries if entry.kind == "prompt" and digest.is_substantive(entry.text)]
    answer, final = digest.last(chat.entries, "answer"), digest.last(chat.entries, "answer", "prompt")
    is_open = final is not None and final.kind == "prompt" and digest.is_substantive(final.text)
    request = [f"Last request{', unanswered' if is_open else ''}: {text.one_line(asked[-1], 240)}"] if asked[1:] else []
    answers = [f"Last answer: {_both_ends(answer.text, 480)}"] if answer else []
    return answers + request if is_open else request + answers


def _both_ends(message: str, limit: int) -> str:
    """An answer opens with what was done and closes with what is left."""
    line = text.one_line(message)
    if text.size(line) <= limit:
        return line
    ending = line.encode()[-limit * 2 // 5 :].decode(errors="ignore")
    return f"{text.clip(line, limit * 3 // 5 - 2)} {ending.partition(' ')[2] or ending}"


def _one_liner(chat: Chat, bank: Bank) -> str:
    closing = digest.last(chat.entries, "done") or digest.last(chat.entries, "answer")
    changed = digest.paths(chat.entries)
    line = (
        f"- {_label(chat, with_branch=chat.branch != bank.branch)}: {text.one_line(chat.goal, 140) or 'no stated goal'}"
    )
    if changed:
        line += f" [{text.one_line(', '.join(changed[:3]), 80)}]"
    return line + (f" → {text.one_line(closing.text, 110)}" if closing else "")
