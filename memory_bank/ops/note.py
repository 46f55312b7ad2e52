"""Writing notes."""

import os
import re
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from memory_bank import files, git, text
from memory_bank.anchors import anchor, fingerprint, history, judging, verdicts
from memory_bank.bank import cleaning, notes
from memory_bank.bank.model import Bank
from memory_bank.errors import MemoryBankError
from memory_bank.text import dates, markdown


def add(
    bank: Bank,
    title: str,
    body: str,
    *,
    kind: str | None = None,
    targets: Sequence[str] = (),
    named: Sequence[str] = (),
    supersedes: str | None = None,
    warn: Callable[[str], None] = lambda _: None,
) -> notes.Note:
    """`targets` are `PATH` or `PATH::SYMBOL`, absolute or relative to the project. `named` are stored as they are.

    Unless they are given, the kind and the targets are those of the note that this one supersedes.
    `warn` is told of each of those targets that is no longer there.
    """
    title = text.one_line(cleaning.clean_or_refuse(title, "title", bank))
    given, bare_body = markdown.split_front_matter(cleaning.clean_or_refuse(body, "body", bank))
    fields: markdown.Fields = {**given, "type": kind or "note", "created": dates.minute()}
    if targets or named:
        anchors = [str(_anchor(bank, target)) for target in targets]
        fields[anchor.KEY] = list(dict.fromkeys([*anchors, *named]))
    if supersedes:
        replaced = notes.find(bank, supersedes)
        fields["type"] = kind or replaced.kind
        if anchor.KEY not in fields and (inherited := _inherited(bank, replaced, warn)):
            fields[anchor.KEY] = inherited
    with bank.locked():
        old = notes.find(bank, supersedes) if supersedes else None
        same, edited = notes.copies(bank, old) if old else ([], [])
        if old:
            fields["supersedes"] = [old.id, *(each.id for each in same)] if same else old.id
        name = _free_name(bank, title)
        bank.write(name, markdown.update_front_matter(f"\n# {title}\n\n{bare_body.strip()}\n", fields))
        if old:
            _mark_superseded(bank, old, by=notes.id_of(name))
    for each in edited:
        warn(f"{each.file} looks like an edited copy of the old note, and still stands; delete it if it is one")
    return notes.load(bank, name)


def _inherited(bank: Bank, old: notes.Note, warn: Callable[[str], None]) -> list[str]:
    """Its anchors, for the code as it is now: where it has moved to, and without what is gone."""
    anchors = anchor.of(old)
    if not anchors:
        return []
    judged = judging.of_anchors(bank, set(anchors), history.History(bank), [])
    found = []
    for each in anchors:
        verdict = judged.get(each)
        path = verdict.moved_to if verdict and verdict.moved_to else each.path
        current = _as_it_is_now(bank, each._replace(path=path))
        if current is None:
            warn(f"{each.target} is gone, so the new note is not anchored to it; --file names other code")
            continue
        if each.symbol and not current.symbol:
            warn(f"{each.target} cannot be anchored any more, so the new note is about all of {path}")
        found.append(str(current))
    return list(dict.fromkeys(found))


def _as_it_is_now(bank: Bank, old: anchor.Anchor) -> anchor.Anchor | None:
    """A symbol that is gone leaves its file."""
    if not anchor.exists(bank, old.path):
        return None
    if not old.code and not old.symbol:
        return old
    for symbol in (old.symbol, ""):
        with suppress(MemoryBankError):
            return fingerprint.make(bank, old.path, symbol)
    return anchor.Anchor(old.path)


def _mark_superseded(bank: Bank, old: notes.Note, *, by: str) -> None:
    """A note that git tracks is left alone, or two branches would conflict. The new note's `supersedes` retires it."""
    path = bank.file(old.file)
    repository = git.find(bank.path)
    if repository is None or not repository.may_track(path):
        found = files.read_exact(path)
        bank.write(old.file, markdown.update_front_matter(found, {"superseded_by": by}), was=found)
    verdicts.drop_note(bank, old.file)


def _anchor(bank: Bank, target: str) -> anchor.Anchor:
    name, _, symbol = target.partition("::")
    if re.search(r":\d+$", name):
        raise MemoryBankError("lines shift, so a note is not anchored to one; give PATH or PATH::SYMBOL")
    path = bank.relative(name)
    if path is None or path == "." or not anchor.is_local(path):
        raise MemoryBankError(f"{name} is not inside the project; name a file or folder in {bank.project}")
    return fingerprint.make(bank, path, symbol.strip())


def _free_name(bank: Bank, title: str) -> str:
    """The random ending keeps two branches from giving different notes one name."""
    slug = text.slug(title) or "note"
    while True:
        name = f"{notes.FOLDER}/{time.strftime('%Y-%m-%d_%H-%M')}_{slug}-{os.urandom(2).hex()}.md"
        if not os.path.lexists(bank.file(name)):
            return name
