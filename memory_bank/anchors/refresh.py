"""New verdicts for the notes that are due. It takes git and a parser, so it runs in the child that `stop` leaves."""

import os

from memory_bank.anchors import anchor, judging, subjects, verdicts
from memory_bank.anchors.history import History
from memory_bank.anchors.watch import Watch
from memory_bank.bank import notes
from memory_bank.bank.model import Bank

_ROUNDS = 3  # a turn that ends meanwhile starts no second child, so its changes are taken up here
_NOTES_A_SAVE = 100
_LOCK_SECONDS = 5


def run(bank: Bank) -> None:
    for _ in range(_ROUNDS):
        watch = Watch(bank)
        due = watch.due()
        if not due:
            return
        past = History(bank)
        superseded = subjects.superseded(bank, quickly=True)
        while due:
            names, due = due[:_NOTES_A_SAVE], due[_NOTES_A_SAVE:]
            current = [note for note in notes.readable(bank, names, []) if note.is_current(superseded)]
            found = judging.of_anchors(bank, {each for note in current for each in anchor.of(note)}, past, [])
            if not os.path.isdir(bank.private):  # the project was deleted meanwhile, and must stay so
                return
            with bank.locked(_LOCK_SECONDS):
                not_forgotten = [note for note in current if os.path.exists(bank.locate(note.file))]
                verdicts.update(bank, not_forgotten, found)
                watch.note_seen(all_but=due)
