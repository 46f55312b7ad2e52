"""Which notes are about which code: a cache, so that a tool hook need not read every note."""

import os
import posixpath
from collections.abc import Collection
from contextlib import suppress

from memory_bank import files
from memory_bank.anchors import anchor, verdicts
from memory_bank.bank import notes
from memory_bank.bank.model import Bank
from memory_bank.errors import MemoryBankError

_KIND = "subjects"
_NOTES_PER_TOOL_HOOK = 100
_NOTES_ALWAYS_WATCHED = 60


def of(note: notes.Note) -> list[str]:
    """Anchors, and files that the text names. A folder counts only as an anchor, written with a closing slash."""
    from memory_bank.anchors import mentions

    anchored = [each.path for each in anchor.of(note)]
    return [*anchored, *(f"{path}/" for path in anchored), *mentions.in_text(note.body)]


def keys_for(path: str) -> list[str]:
    """The file, then its folders from the nearest up."""
    return [path, *(f"{folder}/" for folder in files.ancestors(posixpath.dirname(path)) if folder)]


def _stamp(path: str) -> str:
    try:
        info = os.stat(path)
    except OSError:
        return ""
    return f"{info.st_size}.{info.st_ctime_ns}"


def refresh(bank: Bank, most_read: int | None = None) -> str:
    """Read the notes that have changed. The first line holds the folder's stamp once none is left."""
    folder, saved = bank.file(notes.FOLDER), verdicts.read_cache(bank, _KIND)
    known = {row[0]: row[:-1] for line in saved.split("\n")[1:] if len(row := line.split("\t")) > 2}
    rows, read = [[_stamp(folder)]], 0
    for name in filter(str.isprintable, notes.list_files(bank)):
        stamp = _stamp(f"{bank.path}/{name}")
        if name in known and known[name][1] == stamp:
            rows.append(known[name])
        elif read == most_read:
            rows[0] = ["unfinished"]
        else:
            read += 1
            rows.append([name, stamp])
            with suppress(MemoryBankError, OSError):  # `mb check` names it
                rows[-1] += [] if (note := notes.load(bank, name)).is_retired else of(note)
    content = "".join("\t".join(row) + "\t\n" for row in rows)
    if content != saved and (saved or len(rows) > 1):
        with suppress(MemoryBankError, OSError):  # it works unsaved, only more slowly
            verdicts.write_cache(bank, _KIND, rows)
    return content


def notes_for(bank: Bank, keys: Collection[str]) -> list[str]:
    """The files of the notes that may be about any of these, in that order, and newest first."""
    saved = verdicts.read_cache(bank, _KIND)
    header, *newest = (line.split("\t", 2) for line in saved.split("\n", _NOTES_ALWAYS_WATCHED + 1)[:-1] or [""])
    # An edit in place leaves the folder's stamp alone. Beyond the newest notes, `stop` catches those.
    is_edited = any(len(row) < 3 or _stamp(f"{bank.path}/{row[0]}") != row[1] for row in newest)
    if is_edited or header[0] != _stamp(bank.file(notes.FOLDER)):
        saved = refresh(bank, _NOTES_PER_TOOL_HOOK)
    found = []
    for key in keys:
        position = 0
        while (position := saved.find(f"\t{key}\t", position + 1)) >= 0:
            start = saved.rfind("\n", 0, position) + 1
            found.append(saved[start : saved.find("\t", start)])
    return list(dict.fromkeys(found))
