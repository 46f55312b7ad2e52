"""`mb confirm`: a note still holds, so anchor it to the code as it is now."""

from collections.abc import Sequence
from typing import NamedTuple

from memory_bank import files
from memory_bank.anchors import anchor, claims, fingerprint, removals
from memory_bank.anchors.anchor import Anchor
from memory_bank.anchors.history import History
from memory_bank.bank import notes
from memory_bank.bank.model import Bank
from memory_bank.errors import MemoryBankError
from memory_bank.ops import check
from memory_bank.text import dates, markdown


class Confirmed(NamedTuple):
    id: str
    anchors: list[str]
    known_gone: list[str]


def confirm(bank: Bank, identifiers: Sequence[str]) -> dict[str, Confirmed]:
    """By the ids as they were given. If one of the notes cannot be confirmed, none is changed."""
    removed = _removed_names(bank, [notes.find(bank, each) for each in identifiers])  # too slow to hold the lock for
    with bank.locked():
        chosen = {each: notes.find(bank, each) for each in identifiers}
        all_findings = check.check(bank).findings
        results = {}
        rewrites = {}
        for identifier, note in chosen.items():
            findings = [finding for finding in all_findings if finding.note == note.id]
            anchors = _new_anchors(bank, note, findings)
            accepted = _known_gone(bank, note, findings, removed.get(note.file, []))
            changes = {anchor.KEY: anchors or None, anchor.ACCEPTED_KEY: accepted or None, "confirmed": dates.minute()}
            content = files.read_exact(bank.file(note.file))
            rewrites[note.file] = (content, markdown.update_front_matter(content, changes))
            results[identifier] = Confirmed(note.id, [anchor.parse(each).target for each in anchors], accepted)
        for file, (content, updated) in rewrites.items():
            bank.write(file, updated, was=content)
        check.check(bank)  # so that hooks stop warning
    return results


def _removed_names(bank: Bank, chosen: list[notes.Note]) -> dict[str, list[str]]:
    """For each note's file, the names in its text that the code has lost."""
    claimed = [claim for note in chosen for claim in claims.names_in_note(note, files.read_text(bank.file(note.file)))]
    removed = removals.find(bank, {claim.name for claim in claimed}, History(bank), [])
    found: dict[str, list[str]] = {}
    for claim in claimed:
        if claim.name in removed:
            found.setdefault(claim.file, []).append(claim.name)
    return found


def _new_anchors(bank: Bank, note: notes.Note, findings: list[check.Finding]) -> list[str]:
    """Its anchors renewed, and one more for each file in its text that has moved."""
    moves = {finding.target: finding.moved_to for finding in findings if finding.moved_to}
    old = anchor.of(note)
    new = []
    for each in old:
        if renewed := _renewed(bank, note, each, moves.get(each.path, each.path)):
            new.append(renewed)
    anchored = {each.path for each in old}
    new += [Anchor(new_path) for path, new_path in moves.items() if path not in anchored]
    return list(dict.fromkeys(map(str, new)))


def _known_gone(bank: Bank, note: notes.Note, findings: list[check.Finding], names: list[str]) -> list[str]:
    """The text is the author's, so a missing path or name in it is accepted as it stands."""
    missing = [each.target for each in findings if each.target in note.body and not anchor.exists(bank, each.target)]
    return list(dict.fromkeys([*markdown.field_list(note.fields, anchor.ACCEPTED_KEY), *missing, *names]))


def _renewed(bank: Bank, note: notes.Note, old: Anchor, path: str) -> Anchor | None:
    """None for an anchor without a fingerprint whose file is gone: it is just dropped."""
    if not old.code:
        return old._replace(path=path) if anchor.exists(bank, path) else None
    try:
        return fingerprint.make(bank, path, old.symbol)
    except MemoryBankError:
        raise MemoryBankError(
            f"{old.target} is gone, so there is nothing to anchor to; "
            f"use `mb note … --file NEW --supersedes {note.id}`, or `mb forget {note.id}`"
        ) from None
