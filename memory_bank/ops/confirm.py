"""`mb confirm`: a note still holds, so anchor it to the code as it is now."""

from typing import NamedTuple

from memory_bank import files
from memory_bank.anchors import anchor, fingerprint
from memory_bank.anchors.anchor import Anchor
from memory_bank.bank import notes
from memory_bank.bank.model import Bank
from memory_bank.errors import MemoryBankError
from memory_bank.ops import check
from memory_bank.text import dates, frontmatter


class Confirmed(NamedTuple):
    id: str
    anchors: list[str]
    known_gone: list[str]


def confirm(bank: Bank, identifier: str) -> Confirmed:
    with bank.locked():
        note = notes.find(bank, identifier)
        findings = [finding for finding in check.check(bank).findings if finding.note == note.id]
        moves = {finding.target: finding.moved_to for finding in findings if finding.moved_to}
        old = anchor.of(note)
        new = [renewed for each in old if (renewed := _renewed(bank, note, each, moves.get(each.path, each.path)))]
        # The text is the author's, so a path in it is accepted as it stands. An anchor follows it if it has moved.
        followed = [Anchor(now) for path, now in moves.items() if all(each.path != path for each in old)]
        anchors = list(dict.fromkeys(str(each) for each in (*new, *followed)))
        missing = [
            each.target for each in findings if each.target in note.body and not anchor.exists(bank, each.target)
        ]
        accepted = list(dict.fromkeys([*frontmatter.items(note.fields, anchor.ACCEPTED_KEY), *missing]))
        changes = {anchor.KEY: anchors or None, anchor.ACCEPTED_KEY: accepted or None}
        content = files.read_exact(bank.file(note.file))
        bank.write(note.file, frontmatter.update(content, {**changes, "confirmed": dates.minute()}))
        check.check(bank)
    return Confirmed(note.id, [anchor.parse(each).target for each in anchors], accepted)


def _renewed(bank: Bank, note: notes.Note, old: Anchor, path: str) -> Anchor | None:
    if not old.code:
        return old._replace(path=path) if anchor.exists(bank, path) else None
    try:
        return fingerprint.make(bank, path, old.symbol)
    except MemoryBankError:
        raise MemoryBankError(
            f"{old.target} is gone, so there is nothing to anchor to; "
            f"use `mb note … --file NEW --supersedes {note.id}`, or `mb forget {note.id}`"
        ) from None
