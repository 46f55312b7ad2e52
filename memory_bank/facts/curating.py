"""Showing, confirming and forgetting a standing instruction or a fact."""

from memory_bank import text
from memory_bank.bank import instruction_files, instruction_format
from memory_bank.bank.instruction_format import Instruction, Scope
from memory_bank.errors import MemoryBankError
from memory_bank.facts import evidence
from memory_bank.facts.store import Store
from memory_bank.text import redaction

REACH: dict[Scope, str] = {
    "here": "for you in this project",
    "user": "for you in every project",
    "team": "for the team",
}


def find_by_id(store: Store, identifier: str) -> Instruction | None:
    """Return the instruction or fact with this id, or None. An id of another kind costs no read."""
    if not instruction_format.is_own_id(identifier):
        return None
    return store.find(identifier)


def describe(instruction: Instruction) -> str:
    """Return the text that `mb show` prints for an instruction or a fact."""
    what = "A fact" if instruction.is_fact else "A standing instruction"
    if instruction.only_retires:
        what = "A record of what was retired"
    lines = [f"{what} {REACH[instruction.scope]}.", instruction_format.render(instruction).rstrip()]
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
