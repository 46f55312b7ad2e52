"""The caches from which a hook learns which notes are about a file, without reading every note."""

import os
import posixpath
import zlib
from collections.abc import Iterable
from contextlib import suppress

from memory_bank import files
from memory_bank.bank.model import Bank
from memory_bank.errors import MemoryBankError

TYPE_CHECKING = False  # typing's own would cost the hook an import
if TYPE_CHECKING:
    from memory_bank.bank.notes import Note

# Every field ends with a tab, so a search for a field between two tabs finds only whole ones.

FOLDER = "anchors"
VERDICTS = "verdicts"
# The number rises when the rows change their meaning, so that releases never read each other's.
SUBJECTS = "subjects-2"
FACTS = "facts"  # these three hold JSON; see `facts.cues`
FACT_CUES = "fact-cues"
FACT_WORDS = "fact-words"
WATCHED = "watched"


def path_of(bank: Bank, kind: str) -> str:
    """Worktrees share the private folder, and each has code of its own."""
    return bank.private_file(FOLDER, f"{kind}-{zlib.crc32(os.fsencode(bank.project)):08x}.tsv")


def read(bank: Bank, kind: str) -> str:
    data = files.read_bytes(path_of(bank, kind), limit=1024**3) or b""
    return data.decode(errors="replace")


def write(bank: Bank, kind: str, content: str) -> None:
    bank.private_dir(FOLDER)
    files.write_atomic(path_of(bank, kind), content.encode(errors="replace"), mode=files.PRIVATE_FILE)


def format_line(fields: Iterable[str]) -> str:
    return "\t".join(fields) + "\t\n"


def stamp_line(sources: Iterable[str]) -> str:
    """The first line of a cache that holds only while these files and folders stay as they are."""
    return format_line(field for path in sources for field in (path, _source_stamp(path)))


def read_if_current(bank: Bank, kind: str) -> str | None:
    """What follows the `stamps`, or None if they no longer hold."""
    header, newline, rest = read(bank, kind).partition("\n")
    sources = header.split("\t")[:-1:2]
    if sources and stamp_line(sources) == header + newline:
        return rest
    return None


def _source_stamp(path: str) -> str:
    try:
        info = os.stat(path)
    except (OSError, ValueError):
        return ""
    return f"{info.st_mtime_ns} {info.st_ctime_ns} {info.st_size} {info.st_ino}"


def clear(bank: Bank) -> None:
    """Remove them all, those of other worktrees and releases too."""
    for name in files.names_in(bank.private_file(FOLDER)):
        files.remove(bank.private_file(FOLDER, name))


def former_paths(saved_verdicts: str, path: str) -> list[str]:
    """Where a file was before it moved. A verdict's row ends `moved, NEW PATH, checksum, also, OLD PATH`."""
    found = []
    for rest in saved_verdicts.split(f"\tmoved\t{path}\t")[1:]:
        fields = rest.split("\t", 3)
        if len(fields) > 2:
            found.append(fields[2])
    return found


# The first line holds the notes folder and its stamp. Then each note has a line, newest first: its file, its stamp,
# the notes that it supersedes, and its subjects. Most tool calls need only this, so what reads notes is imported late.


_CHANGE_TIME_NS = f"{files.CHANGE_TIME}_ns"
_NOTES_FOLDER = "notes"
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


def subjects_of(note: "Note") -> list[str]:
    """Anchors, and files that the text names. A folder counts only as an anchor, written with a closing slash."""
    from memory_bank.stale import anchor, prose

    anchored = [each.path for each in anchor.in_note(note)]
    as_folders = [f"{path}/" for path in anchored]
    return [*anchored, *as_folders, *prose.paths_in(note.body)]


def subjects_covering(path: str) -> list[str]:
    """The file, then its folders from the nearest up."""
    folders = [f"{folder}/" for folder in files.ancestors(posixpath.dirname(path)) if folder]
    return [path, *folders]


def superseded_ids(bank: Bank, *, quickly: bool = False) -> set[str]:
    """The ids that some note says it supersedes, for `Note.is_current`. It writes nothing.

    `quickly` is for hooks: it trusts the cache as far as `_looks_current` does.
    """
    try:
        saved = _saved_subjects(bank)
        if quickly and _looks_current(bank, saved):
            return Subjects(saved).superseded()
        return Subjects(_updated_subjects(bank, saved, most_read=0)).superseded()
    except (MemoryBankError, OSError):  # the folder cannot be listed, which whoever reads the notes will report
        return set()


def subjects_for_tool_hook(bank: Bank) -> Subjects:
    saved = _saved_subjects(bank)
    if _looks_current(bank, saved):
        return Subjects(saved)
    return refresh_subjects(bank, _NOTES_PER_TOOL_HOOK)


def refresh_subjects(bank: Bank, most_read: int | None = None) -> Subjects:
    """Bring the cache up to date. Beyond `most_read` changed notes, only what they supersede is looked for."""
    saved = _saved_subjects(bank)
    content = _updated_subjects(bank, saved, most_read)
    has_notes = content.count("\n") > 1
    if content != saved and (saved or has_notes):
        with suppress(MemoryBankError, OSError):  # it works unsaved, only more slowly
            write(bank, SUBJECTS, content)
    return Subjects(content)


def _saved_subjects(bank: Bank) -> str:
    try:
        return read(bank, SUBJECTS)
    except (MemoryBankError, OSError):  # the notes themselves are then read
        return ""


def _looks_current(bank: Bank, saved: str) -> bool:
    """Whether the folder and the newest notes are unchanged.

    An edit in place leaves the folder's stamp alone. In an older note, `stop` and `mb check` catch that.
    """
    if not saved:
        return not files.names_in(bank.file(_NOTES_FOLDER)) and not bank.borrowed_notes
    header, _, rest = saved.partition("\n")
    if header != f"{_NOTES_FOLDER}\t{_folder_stamp(bank)}\t":
        return False
    newest = rest.split("\n", _NOTES_ALWAYS_WATCHED)[:-1]
    return all(line.startswith(_line_start(bank, line.partition("\t")[0])) for line in newest)


def _updated_subjects(bank: Bank, saved: str, most_read: int | None) -> str:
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
            lines.append(start + _line_end(_read_whole(bank, name)))
        else:
            folder_stamp = "unfinished"
            lines.append(line if is_unchanged else start + _line_end([*_skim(bank, name), _UNREAD]))
    return format_line([_NOTES_FOLDER, folder_stamp]) + "".join(lines)


def _note_files(bank: Bank) -> list[str]:
    """Notes in subfolders come last. They are there for what they supersede, as they are in search."""
    from memory_bank.bank import notes

    names = notes.list_files(bank)
    folder = bank.file(_NOTES_FOLDER)
    others = (name for name in files.names_in(folder) if not name.endswith(".md"))
    if any(os.path.isdir(os.path.join(folder, name)) for name in others):
        from memory_bank.search import sources

        names += filter(_is_in_subfolder, sources.bank_files(bank, f"{_NOTES_FOLDER}/"))
    return [name for name in names if name.isprintable()]


def _read_whole(bank: Bank, name: str) -> list[str]:
    note = _load(bank, name)
    if note is None:
        return []
    if note.is_retired or _is_in_subfolder(name):
        return _supersedes(note)
    return [*_supersedes(note), *subjects_of(note)]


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
    stamp = _note_stamp(bank.locate(name))
    return f"{name}\t{stamp}\t"


def _line_end(fields: list[str]) -> str:
    """The rest of a note's line."""
    return format_line(fields) if fields else "\n"


def _folder_stamp(bank: Bank) -> str:
    return " ".join(
        map(_note_stamp, [bank.file(_NOTES_FOLDER), *(os.path.join(copy, _NOTES_FOLDER) for copy in bank.other_copies)])
    )


def _note_stamp(path: str) -> str:
    try:
        info = os.stat(path)
    except OSError:
        return ""
    return f"{info.st_size}.{getattr(info, _CHANGE_TIME_NS)}"
