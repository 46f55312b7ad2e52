"""What the last check found, and the warnings that hooks make of it without git or a parser."""

import os
import zlib
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

from memory_bank import files
from memory_bank.anchors import anchor
from memory_bank.anchors.anchor import Anchor
from memory_bank.bank.model import Bank
from memory_bank.bank.notes import Note
from memory_bank.errors import MemoryBankError
from memory_bank.text import frontmatter

FOLDER = "anchors"
_MOST_HASHED_BYTES = 4 * 1024 * 1024
_PROSE = "prose"


class Verdict(NamedTuple):
    state: str  # fresh, changed, moved or gone; in a hook also edited
    moved_to: str = ""
    raw: str = ""  # the file's checksum when this was found
    also: str = ""  # "changed", if it has not only moved

    def about(self, target: str) -> str:
        moved = f"has moved to {self.moved_to}{' and changed' if self.also else ''}"
        endings = {"changed": "has changed", "moved": moved, "gone": "is gone"}
        return f"{target} {endings.get(self.state, 'edited since')}"


def cache_file(bank: Bank, kind: str) -> str:
    """Worktrees share the private folder, and each has code of its own."""
    return bank.private_file(FOLDER, f"{kind}-{zlib.crc32(os.fsencode(bank.project)):08x}.tsv")


def read_cache(bank: Bank, kind: str) -> str:
    return (files.read_bytes(cache_file(bank, kind), limit=1024**3) or b"").decode(errors="replace")


def write_cache(bank: Bank, kind: str, rows: Iterable[Iterable[str]]) -> None:
    """Tab-separated lines, in which a hook can find one thing without parsing the rest."""
    bank.private_dir(FOLDER)
    content = "".join("\t".join(row) + "\t\n" for row in rows)
    files.write_atomic(cache_file(bank, kind), content.encode(errors="replace"), mode=files.PRIVATE_FILE)


def save(bank: Bank, stale_notes: Iterable[str], anchors: dict[Anchor, Verdict], prose: dict[str, Verdict]) -> None:
    rows = [(str(each), *verdict, each.path) for each, verdict in anchors.items()]
    rows += [(f"{_PROSE} {path}", *verdict, path) for path, verdict in prose.items()]
    write_cache(bank, "verdicts", [tuple(stale_notes), *rows])


def drop_note(bank: Bank, file: str) -> None:
    """It no longer counts as stale."""
    names, _, rest = read_cache(bank, "verdicts").partition("\n")
    if file in names:
        files.write_atomic(cache_file(bank, "verdicts"), f"{names.replace(file, '')}\n{rest}")


class Freshness:
    def __init__(self, bank: Bank) -> None:
        self._bank = bank
        self._checksums: dict[str, str] = {}

    @cached_property
    def _saved(self) -> str:
        return read_cache(self._bank, "verdicts")

    @property
    def stale_notes(self) -> set[str]:
        """Their files, as of the last check."""
        return set(filter(None, self._saved.partition("\n")[0].split("\t")))

    def former_paths(self, path: str) -> list[str]:
        pieces = self._saved.split(f"\tmoved\t{path}\t")[1:]
        return [former for piece in pieces for former in piece.split("\t", 3)[2:3]]

    def _last(self, key: str) -> Verdict | None:
        if (start := self._saved.find(f"\n{key}\t")) < 0:
            return None
        fields = self._saved[start : self._saved.find("\n", start + 1)].split("\t")
        return Verdict(*fields[1:5]) if len(fields) > 5 else None

    def _checksum(self, path: str) -> str:
        if path not in self._checksums:
            try:
                is_small = os.path.getsize(os.path.join(self._bank.project, path)) <= _MOST_HASHED_BYTES
                data = anchor.content(self._bank, path) if is_small else None
            except (OSError, MemoryBankError):
                data = None
            self._checksums[path] = "" if data is None else anchor.checksum(data)
        return self._checksums[path]

    def of_anchor(self, each: Anchor) -> Verdict:
        if not anchor.exists(self._bank, each.path):
            last = self._last(str(each))
            return last if last and last.moved_to and anchor.exists(self._bank, last.moved_to) else Verdict("gone")
        if not each.code or (now := self._checksum(each.path)) == each.raw:
            return Verdict("fresh")
        last = self._last(str(each))
        return last if last and last.raw and now in (last.raw, "") else Verdict("edited" if now else "fresh")

    def _in_prose(self, content: str) -> dict[str, Verdict]:
        if f"\n{_PROSE} " not in self._saved:
            return {}
        from memory_bank.anchors import mentions

        found = {path: self._last(f"{_PROSE} {path}") for path in mentions.in_text(content)}
        return {path: last for path, last in found.items() if last and not anchor.exists(self._bank, path)}

    def about_text(self, content: str) -> str:
        return _warning(self._in_prose(content))

    def about_note(self, note: Note) -> str:
        """A short warning, or ""."""
        anchors = anchor.of(note)
        settled = {*frontmatter.items(note.fields, anchor.ACCEPTED_KEY), *(each.path for each in anchors)}
        found = {each.target: self.of_anchor(each) for each in anchors}
        return _warning(found | {path: last for path, last in self._in_prose(note.body).items() if path not in settled})


def _warning(verdicts: dict[str, Verdict]) -> str:
    stale = {target: verdict for target, verdict in verdicts.items() if verdict.state != "fresh"}
    if not stale:
        return ""
    target = min(stale, key=lambda each: stale[each].state == "edited")
    lead = "may be stale" if stale[target].state == "edited" else "stale"
    return f"{lead}: {stale[target].about(target)}" + (f", and {len(stale) - 1} more" if len(stale) > 1 else "")
