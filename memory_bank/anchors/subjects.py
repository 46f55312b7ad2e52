"""Which code each note is about, and which notes it supersedes: a cache, so that a hook need not read every note.

The first line holds the notes folder and its stamp. Then each note has a line, newest first: its file, its stamp,
the notes that it supersedes, and its subjects. Most tool calls need only this, so what reads notes is imported late.
"""

import os
import posixpath
from collections.abc import Iterable
from contextlib import suppress

from memory_bank import files
from memory_bank.anchors import cache
from memory_bank.bank.model import Bank
from memory_bank.errors import MemoryBankError

TYPE_CHECKING = False  # typing's own would cost the hook an import
if TYPE_CHECKING:
    from memory_bank.bank.notes import Note

_CHANGE_TIME_NS = f"{files.CHANGE_TIME}_ns"
_FOLDER = "notes"
_NOTES_PER_TOOL_HOOK = 100
_NOTES_ALWAYS_WATCHED = 60
# No subject starts with a slash, so these fields cannot be taken for one.
_SUPERSEDES = "/supersedes/"  # then an id
_UNREAD = "/unread"  # in place of subjects that are still to be read


class Subjects:
    """The cache's content."""

    def __init__(self, content: str) -> None:
        self._content = content

    def superseded(self) -> set[str]:
        """The ids that some note says it supersedes, for `Note.is_current`."""
        return {rest.partition("\t")[0] for rest in self._content.split(f"\t{_SUPERSEDES}")[1:]}

    def notes_with_any(self) -> set[str]:
        """The files of the notes that are about some code, or that supersede another."""
        rows = [line.split("\t") for line in self._content.split("\n")[1:]]
        return {fields[0] for fields in rows if any(fields[2:])}

    def notes_for(self, keys: Iterable[str]) -> list[str]:
        """The files of the notes that may be about any of these, in that order, and newest first."""
        found = []
        for key in keys:
            position = self._content.find(f"\t{key}\t")
            while position >= 0:
                start = self._content.rfind("\n", 0, position) + 1
                found.append(self._content[start : self._content.find("\t", start)])
                position = self._content.find(f"\t{key}\t", position + 1)
        return list(dict.fromkeys(found))

    def anchored(self) -> list[tuple[str, str, list[str]]]:
        """For each note with anchors: its file, its stamp and their paths. Only anchors are listed as folders too."""
        rows = [line.split("\t") for line in self._content.split("\n")[1:] if "/\t" in line]
        return [(name, stamp, [each[:-1] for each in rest if each.endswith("/")]) for name, stamp, *rest in rows]


def of(note: "Note") -> list[str]:
    """Anchors, and files that the text names. A folder counts only as an anchor, written with a closing slash."""
    from memory_bank.anchors import anchor, mentions

    anchored = [each.path for each in anchor.of(note)]
    as_folders = [f"{path}/" for path in anchored]
    return [*anchored, *as_folders, *mentions.in_text(note.body)]


def keys_for(path: str) -> list[str]:
    """The file, then its folders from the nearest up."""
    folders = [f"{folder}/" for folder in files.ancestors(posixpath.dirname(path)) if folder]
    return [path, *folders]


def superseded(bank: Bank, *, quickly: bool = False) -> set[str]:
    """The ids that some note says it supersedes, for `Note.is_current`. It writes nothing.

    `quickly` is for hooks: it trusts the cache as far as `_looks_current` does.
    """
    try:
        saved = _saved(bank)
        if quickly and _looks_current(bank, saved):
            return Subjects(saved).superseded()
        return Subjects(_updated(bank, saved, most_read=0)).superseded()
    except (MemoryBankError, OSError):  # the folder cannot be listed, which whoever reads the notes will report
        return set()


def for_tool_hook(bank: Bank) -> Subjects:
    saved = _saved(bank)
    if _looks_current(bank, saved):
        return Subjects(saved)
    return refresh(bank, _NOTES_PER_TOOL_HOOK)


def refresh(bank: Bank, most_read: int | None = None) -> Subjects:
    """Bring the cache up to date. Beyond `most_read` changed notes, only what they supersede is looked for."""
    saved = _saved(bank)
    content = _updated(bank, saved, most_read)
    has_notes = content.count("\n") > 1
    if content != saved and (saved or has_notes):
        with suppress(MemoryBankError, OSError):  # it works unsaved, only more slowly
            cache.write(bank, cache.SUBJECTS, content)
    return Subjects(content)


def _saved(bank: Bank) -> str:
    try:
        return cache.read(bank, cache.SUBJECTS)
    except (MemoryBankError, OSError):  # the notes themselves are then read
        return ""


def _looks_current(bank: Bank, saved: str) -> bool:
    """Whether the folder and the newest notes are unchanged.

    An edit in place leaves the folder's stamp alone. In an older note, `stop` and `mb check` catch that.
    """
    if not saved:
        return not files.names_in(bank.file(_FOLDER)) and not bank.borrowed_notes
    header, _, rest = saved.partition("\n")
    if header != f"{_FOLDER}\t{_folder_stamp(bank)}\t":
        return False
    newest = rest.split("\n", _NOTES_ALWAYS_WATCHED)[:-1]
    return all(line.startswith(_line_start(bank, line.partition("\t")[0])) for line in newest)


def _updated(bank: Bank, saved: str, most_read: int | None) -> str:
    # The stamp is taken before the listing, so that a note added meanwhile is not missed for good.
    folder_stamp = _folder_stamp(bank)
    known = {line.partition("\t")[0]: line + "\n" for line in saved.split("\n")[1:-1]}
    lines = []
    read = 0
    for name in _note_files(bank):
        start = _line_start(bank, name)
        line = known.get(name, "")
        is_unchanged = line.startswith(start)
        if is_unchanged and not _is_unread(line):
            lines.append(line)
        elif read != most_read:
            read += 1
            lines.append(start + _fields(_read_whole(bank, name)))
        else:
            folder_stamp = "unfinished"
            lines.append(line if is_unchanged else start + _fields([*_skim(bank, name), _UNREAD]))
    return cache.line([_FOLDER, folder_stamp]) + "".join(lines)


def _note_files(bank: Bank) -> list[str]:
    """Notes in subfolders come last. They are there for what they supersede, as they are in search."""
    from memory_bank.bank import notes

    names = notes.list_files(bank)
    folder = bank.file(_FOLDER)
    others = (name for name in files.names_in(folder) if not name.endswith(".md"))
    if any(os.path.isdir(os.path.join(folder, name)) for name in others):
        from memory_bank.search import sources

        names += filter(_is_in_subfolder, sources.bank_files(bank, f"{_FOLDER}/"))
    return [name for name in names if name.isprintable()]


def _read_whole(bank: Bank, name: str) -> list[str]:
    note = _load(bank, name)
    if note is None:
        return []
    if note.is_retired or _is_in_subfolder(name):
        return _supersedes(note)
    return [*_supersedes(note), *of(note)]


def _skim(bank: Bank, name: str) -> list[str]:
    """Just what a note supersedes. Few have the word, and looking for it costs far less than parsing."""
    try:
        data = files.read_bytes(bank.file(name)) or b""
    except (MemoryBankError, OSError):
        return []
    if b"supersedes" not in data.lower():
        return []
    note = _load(bank, name)
    return _supersedes(note) if note else []


def _load(bank: Bank, name: str) -> "Note | None":
    from memory_bank.bank import notes

    try:
        return notes.load(bank, name)
    except (MemoryBankError, OSError):  # `mb check` names it
        return None


def _supersedes(note: "Note") -> list[str]:
    return [_SUPERSEDES + identifier for identifier in note.supersedes if identifier.isprintable()]


def _is_in_subfolder(name: str) -> bool:
    return name.count("/") > 1


def _is_unread(line: str) -> bool:
    return line.endswith(f"\t{_UNREAD}\t\n")


def _line_start(bank: Bank, name: str) -> str:
    stamp = _stamp(bank.locate(name))
    return f"{name}\t{stamp}\t"


def _fields(fields: list[str]) -> str:
    """The rest of a note's line."""
    return cache.line(fields) if fields else "\n"


def _folder_stamp(bank: Bank) -> str:
    return " ".join(map(_stamp, [bank.file(_FOLDER), *(os.path.join(copy, _FOLDER) for copy in bank.other_copies)]))


def _stamp(path: str) -> str:
    try:
        info = os.stat(path)
    except OSError:
        return ""
    return f"{info.st_size}.{getattr(info, _CHANGE_TIME_NS)}"
