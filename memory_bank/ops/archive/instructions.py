"""The project's private instructions and facts in an archive, and the ids of the forgotten ones.

Anyone can write an archive, so its evidence is believed only where it was made: the member's name is a seal that
takes a key in this user's state folder. Elsewhere the instructions arrive unconfirmed, with their quotes kept aside.
"""

import hmac
import os

from memory_bank import files
from memory_bank.bank import instruction_files, instruction_format
from memory_bank.bank.instruction_format import Instruction
from memory_bank.bank.model import Bank
from memory_bank.capture import told
from memory_bank.facts import cues, curating
from memory_bank.facts.store import Store, keys_folder
from memory_bank.ops.archive.members import Members, Merged

_KEY_FILE = "archive.key"
_SHOWN_CHARS = 500


def export_forgotten(bank: Bank, _problems: list[str]) -> Members:
    store = Store(bank)
    written_again = {instruction.id for instruction in store.every()}
    for identifier in sorted(store.forgotten_ids() - written_again):
        if instruction_format.is_own_id(identifier):
            yield identifier, ""


def merge_forgotten(bank: Bank, members: Members, tally: Merged) -> None:
    store = Store(bank)
    for identifier in (key for key, _ in members if instruction_format.is_own_id(key)):
        with bank.locked():
            instruction = store.find(identifier)
            if store.mark_forgotten(identifier) and instruction and instruction.scope == "here":
                told.erase_all(bank)
                store.remove(instruction)
                cues.clear(bank)
                tally.instructions_removed.append(instruction.id)


def export(bank: Bank, problems: list[str]) -> Members:
    if private := instruction_files.private(bank, problems):
        content = curating.redacted("".join(map(instruction_format.render, private)))
        yield _seal(content), content


def merge_in(bank: Bank, members: Members, tally: Merged) -> None:
    store = Store(bank)
    for seal, content in members:
        is_ours = seal == _seal(content)
        with bank.locked():
            forgotten = store.forgotten_ids()
            forgotten_chats = set(bank.forgotten_keys())
            known = {instruction.id: instruction for instruction in store.every()}
            for arriving in instruction_format.parse(curating.redacted(content), "here"):
                # Wording bars only what a chat wrote: the user may have saved the same again on purpose.
                is_barred = arriving.chat and (arriving.chat in forgotten_chats or store.is_forgotten(arriving))
                if arriving.id in forgotten or (is_barred and arriving.id not in known):
                    continue
                _merge(store, arriving if is_ours else _unproven(arriving, known), known, tally)


def _seal(content: str) -> str:
    path = os.path.join(keys_folder(), _KEY_FILE)
    with Store(None).locked("user"):
        if not files.read_bytes(path):
            files.write_atomic(path, os.urandom(32).hex(), mode=files.PRIVATE_FILE)
        return hmac.digest(files.read_text(path).encode(), content.encode(), "sha256").hex()


def _unproven(arriving: Instruction, known: dict[str, Instruction]) -> Instruction:
    """Nor may it set aside a user-wide instruction, or a denial of the team's."""
    protected = {each.id for each in known.values() if each.scope == "user" or each.deny}
    supersedes = tuple(identifier for identifier in arriving.supersedes if identifier not in protected)
    return arriving.from_elsewhere()._replace(supersedes=supersedes)


def _merge(store: Store, arriving: Instruction, known: dict[str, Instruction], tally: Merged) -> None:
    """Each side gains the other's details. Where the wording differs, that of this clone stays."""
    own = known.get(arriving.id)
    if own is None:
        _add(store, arriving, known, tally)
        return
    if own.scope != "here":
        return
    merged = own._replace(
        is_confirmed=own.is_confirmed or (arriving.is_confirmed and own.text == arriving.text),
        files=tuple(dict.fromkeys(own.files + arriving.files)) if own.files else (),
        deny=tuple(dict.fromkeys(own.deny + arriving.deny)),
        supersedes=tuple(dict.fromkeys(own.supersedes + arriving.supersedes)),
        superseded_by=own.superseded_by or arriving.superseded_by,
    )
    store.update(own, merged)
    known[own.id] = merged
    if merged.superseded_by != own.superseded_by:
        tally.instructions_removed.append(own.id)
    if curating.redacted(own.text) != arriving.text:
        tally.instructions_reworded[own.id] = arriving.text[:_SHOWN_CHARS]


def _add(store: Store, arriving: Instruction, known: dict[str, Instruction], tally: Merged) -> None:
    if not arriving.superseded_by and any(_has_all_of(each, arriving) for each in known.values()):
        return
    store.add(arriving)
    known[arriving.id] = arriving
    if arriving.superseded_by:
        return
    if arriving.is_fact:
        tally.facts += 1
        return
    tally.instructions += 1
    if not arriving.is_users_own:
        tally.instructions_unconfirmed.append(arriving.id)


def _has_all_of(own: Instruction, arriving: Instruction) -> bool:
    """The same rule, saved in each clone under an id of its own."""
    if own.scope != "here" or own.superseded_by or (arriving.is_users_own and not own.is_users_own):
        return False
    is_same = (own.text, own.files, own.supersedes) == (arriving.text, arriving.files, arriving.supersedes)
    return is_same and set(arriving.deny) <= set(own.deny)
