"""Saving, showing, confirming and forgetting a standing instruction or a fact."""

import os
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from memory_bank import text
from memory_bank.bank import instruction_files
from memory_bank.bank.instruction_files import Instruction, Scope
from memory_bank.bank.model import Bank
from memory_bank.chats import declared
from memory_bank.chats.chat import Chat
from memory_bank.chats.journal import Entry
from memory_bank.errors import MemoryBankError
from memory_bank.facts import cues, evidence
from memory_bank.facts.store import Store, is_copy
from memory_bank.text import redaction

_FACT_BYTES = 1500
_MOST_AN_ANSWER = 50
_MOST_MENTIONS = 20
# Code comes first, so that quote marks inside it are passed over.
_CODE_OR_QUOTE = r"""`[^`]*`|"([^"]+)"|“([^”]+)”|«([^»]+)»|「([^」]+)」|(?<!\w)['‘](.+?)['’](?!\w)"""


REACH: dict[Scope, str] = {
    "here": "for you in this project",
    "user": "for you in every project",
    "team": "for the team",
}


class Saved(NamedTuple):
    """What came of saving an instruction or a fact."""

    instruction: Instruction  # as it is now kept
    duplicate: Instruction | None  # the copy that was there already, as it was
    replaced: list[Instruction]
    unreplaced: list[Instruction]  # the user's own, which it would replace if they agreed


def save(store: Store, new: Instruction, old: Sequence[Instruction]) -> Saved:
    """Add `new`, or merge it into its copy, and retire those of `old` that it may. The caller holds the lock."""
    unreplaced = [each for each in old if each.is_users_own and not new.said]
    replaced = [each for each in old if each not in unreplaced]
    superseded = [identifier for each in replaced for identifier in _superseded_ids(each, new.scope)]
    if new.scope == "team":  # its file is tracked, so it gets none of the user's words and names nothing private
        new = new.without_evidence()
    else:
        superseded += [each.id for each in unreplaced]
    new = new._replace(supersedes=unique([*new.supersedes, *superseded]), is_fact=new.is_fact and not new.said)
    kept, duplicate = _add_once(store, new, old)
    for each in replaced:
        store.retire(each, by=kept)
    return Saved(kept, duplicate, replaced, unreplaced)


def unique(values: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(values))


def existing_paths(bank: Bank | None, fact: str) -> tuple[str, ...]:
    """Return the project's files and folders that a fact names in backticks."""
    if bank is None:
        return ()
    inside = filter(None, map(bank.relative, cues.named_paths(fact)))
    return unique(path for path in inside if os.path.lexists(os.path.join(bank.project, path)))[:_MOST_MENTIONS]


def save_declared_facts(bank: Bank, chat: Chat, answers: Iterable[Entry]) -> None:
    """Save the facts that these answers of a chat declare. Doing it again changes nothing."""
    if not bank.keeps_facts or chat.state.get("delegated"):
        return
    store = Store(bank)
    for answer in answers:
        for line in declared.facts(answer.text)[:_MOST_AN_ANSWER]:
            _save_line(store, chat, line, answer.time)


def _add_once(store: Store, new: Instruction, old: Sequence[Instruction]) -> tuple[Instruction, Instruction | None]:
    """Return what is now kept, and the copy that was there already, if there was one."""
    duplicate = next((each for each in store.in_force() if each not in old and _can_absorb(store, each, new)), None)
    if duplicate is None:
        store.add(new)
        return new, None
    kept = _merged(duplicate, new)
    if duplicate.scope == "here":  # said again, it is the latest word
        kept = kept._replace(time=max(duplicate.time, new.time))
    store.update(duplicate, kept)
    return kept, duplicate


def _superseded_ids(old: Instruction, scope: Scope) -> tuple[str, ...]:
    """Return the ids for the new entry to name, so that one write is enough. No other file names a private one."""
    if old.scope == "here" and scope != "here":
        return ()
    if old.scope == scope == "team":  # its file goes, and with it the record of what it had replaced
        return (old.id, *old.supersedes)
    return (old.id,)


def _can_absorb(store: Store, kept: Instruction, new: Instruction) -> bool:
    """Return True if `kept` says the same, and either has all that `new` brings or can be given it."""
    if not is_copy(new.text, kept.text):
        return False
    if new.files and not kept.files:  # files would take it out of the brief
        return False
    if kept.scope == new.scope and not store.is_agreement(kept):
        return True
    reaches_as_far = new.scope in ("here", kept.scope)
    return reaches_as_far and _merged(kept, new) == kept


def _merged(kept: Instruction, new: Instruction) -> Instruction:
    """Return `kept` with the quote, files, denials and replaced ids that its copy `new` brings."""
    return kept._replace(
        said=kept.said or new.said,
        is_fact=kept.is_fact and new.is_fact,
        files=unique([*kept.files, *new.files]),
        deny=unique([*kept.deny, *new.deny]),
        supersedes=unique([*kept.supersedes, *new.supersedes]),
    )


def _save_line(store: Store, chat: Chat, line: declared.DeclaredFact, moment: float) -> None:
    """Save one `For later chats` line, unless it is known, was forgotten or has been said again since."""
    named = unique(map(instruction_files.canonical_id, line.replaces))
    new = Instruction(
        # The same line always gets the same id, so that the ids in an imported `replaces` still mean something.
        id=instruction_files.id_for(f"{chat.key} {line.text} {named}"),
        scope="here",
        text=text.one_line(line.text or f"No longer true: {', '.join(named)}", _FACT_BYTES),
        time=instruction_files.time_of(moment),
        is_fact=True,
        chat=chat.key,
        mentions=existing_paths(store.bank, line.text),
    )
    known = {each.id: each for each in store.every()}
    if new.id in known or store.is_forgotten(new) or (not named and _has_later_copy(new, known.values())):
        return
    old, said = _replaced_and_quoted(store, chat, line.text, named)
    to_come = [identifier for identifier in named if identifier not in known]  # an import may bring them later
    new = new._replace(said=said, supersedes=tuple(filter(instruction_files.is_own_id, to_come)))
    if line.text:
        save(store, new, old)
    else:  # kept, though never in force, as the record of what it retired
        record = new._replace(superseded_by=instruction_files.NOTHING)
        save(store, record, [each for each in old if not each.is_users_own])


def _has_later_copy(new: Instruction, known: Iterable[Instruction]) -> bool:
    """Return True if the same was saved later. An old line that is imported must not undo a replacement."""
    return any(each.time > new.time and is_copy(new.text, each.text) for each in known)


def _replaced_and_quoted(store: Store, chat: Chat, fact: str, named: Sequence[str]) -> tuple[list[Instruction], str]:
    """Return those of the named that a line may replace, and the user's sentence that it quotes.

    No guard sees a line, so it lifts no denial and touches nothing of other projects.
    """
    in_force = store.in_force() if named else []  # most lines replace none, which spares parsing the store again
    old = [each for each in in_force if each.id in named and not each.deny and each.scope != "user"]
    said = _quoted_sentence(chat, fact, [each for each in old if each.is_users_own])
    return [each for each in old if said or each.is_fact or each.scope == "here"], said


def _quoted_sentence(chat: Chat, fact: str, later_than: Sequence[Instruction]) -> str:
    """Return the user's sentence that a fact quotes, or ""."""
    quotes = filter(None, map("".join, re.findall(_CODE_OR_QUOTE, fact)))
    return next(filter(None, (evidence.find_in_chat(chat, quote, later_than) for quote in quotes)), "")


def find_by_id(store: Store, identifier: str) -> Instruction | None:
    """Return the instruction or fact with this id, or None. An id of another kind costs no read."""
    if not instruction_files.is_own_id(identifier):
        return None
    return store.find(identifier)


def describe(instruction: Instruction) -> str:
    """Return the text that `mb show` prints for an instruction or a fact."""
    what = "A fact" if instruction.is_fact else "A standing instruction"
    if instruction.only_retires:
        what = "A record of what was retired"
    lines = [f"{what} {REACH[instruction.scope]}.", instruction_files.render(instruction).rstrip()]
    if instruction.scope != "team" and not instruction.is_users_own and not instruction.is_fact:
        lines.append(how_to_confirm(instruction))
    return redacted("\n".join(lines))


def how_to_confirm(instruction: Instruction) -> str:
    return f"It is unconfirmed, so chats are told it only as data until the user runs `mb confirm {instruction.id}`."


def redacted(content: str) -> str:
    """Return a text without secrets or control characters, since a file edited by hand may hold anything."""
    return redaction.redact(text.printable(content))


def confirm(store: Store, instruction: Instruction) -> None:
    """Make an instruction or a fact the user's own, and retire those that it was waiting to replace."""
    if instruction.scope == "team":
        raise MemoryBankError(
            f"{instruction.id} is the team's, and anyone who can commit can change it; "
            f"for one of your own, run `mb remember TEXT --supersedes {instruction.id}` and confirm that"
        )
    with store.locked(instruction.scope):
        current = store.require(instruction.id)
        waiting = [old for old in store.in_force() if old.id in current.supersedes]
        missing = instruction_files.missing_paths(store.bank, current)  # it holds without them
        mentions = tuple(path for path in current.mentions if path not in missing)
        store.update(current, current._replace(is_confirmed=True, is_fact=False, mentions=mentions))
        for old in waiting:
            store.retire(old, by=current)


def forget(store: Store, instruction: Instruction) -> None:
    with store.locked(instruction.scope):
        store.remove(instruction)


def drop_quotes(store: Store, chat_text: str) -> list[str]:
    """After a chat was erased, remove the sentences that only it held. Returns the ids of those that quoted it."""
    spoken = _letters_and_digits(chat_text)
    changed = []
    for instruction in store.every():
        quote = instruction.said or instruction.said_elsewhere
        if (
            not _letters_and_digits(quote)
            or _letters_and_digits(quote) not in spoken
            or evidence.find_in_project(store.bank, quote)
        ):
            continue
        with store.locked(instruction.scope):
            store.update(instruction, instruction._replace(said="", said_elsewhere=""))
        changed.append(instruction.id)
    return changed


def _letters_and_digits(content: str) -> str:
    """Return a text's letters and digits alone, since a record quotes and wraps what was said."""
    return "".join(filter(str.isalnum, content.lower()))
