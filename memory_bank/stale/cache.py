"""The caches from which a hook learns which notes are about a file, without reading every note.

They are lines of fields, which a hook searches without parsing. Every field ends with a tab, so a search for a field
between two tabs finds only whole ones. A stamp is a file's size and times, which show whether it has changed.

Every tool hook loads this module and few must read a note, so the modules that read notes are imported late.
"""

import os
import posixpath
import zlib
from collections.abc import Iterable
from contextlib import suppress

from memory_bank import files
from memory_bank.bank.model import Bank
from memory_bank.errors import MemoryBankError

FOLDER = "anchors"
VERDICTS = "verdicts"
# The number rises when the rows change their meaning, so that releases never read each other's.
NOTE_PATHS = "subjects-2"
FACTS = "facts"  # these three hold JSON; see `facts.cues`
FACT_CUES = "fact-cues"
FACT_WORDS = "fact-words"
WATCHED = "watched"

_CHANGE_TIME_NS = f"{files.CHANGE_TIME}_ns"
_NOTES_FOLDER = "notes"
_NOTES_PER_TOOL_HOOK = 100
_NOTES_ALWAYS_WATCHED = 60
# No path starts with a slash, so these fields cannot be taken for one.
_SUPERSEDES = "/supersedes/"  # then an id
_UNREAD = "/unread"  # in place of paths that are still to be read


class NotePaths:
    """The cache of which paths each note is about, and which notes it supersedes.

    The first line holds the notes folder and its stamp. Then each note has a line, newest first: its file, its stamp,
    the notes that it supersedes, and its paths.
    """

    def __init__(self, content: str) -> None:
        self._content = content

    def superseded(self) -> set[str]:
        """Return the ids that some note says it supersedes."""
        return {rest.partition("\t")[0] for rest in self._content.split(f"\t{_SUPERSEDES}")[1:]}

    def notes_with_any(self) -> set[str]:
        """Return the files of the notes that are about some code, or that supersede another."""
        rows = [line.split("\t") for line in self._content.split("\n")[1:]]
        return {fields[0] for fields in rows if any(fields[2:])}

    def notes_for(self, keys: Iterable[str]) -> list[str]:
        """Return the files of the notes about any of these paths, by path and then newest first."""
        found = []
        for key in keys:
            position = self._content.find(f"\t{key}\t")
            while position >= 0:
                start = self._content.rfind("\n", 0, position) + 1
                found.append(self._content[start : self._content.find("\t", start)])
                position = self._content.find(f"\t{key}\t", position + 1)
        return list(dict.fromkeys(found))

    def anchored(self) -> list[tuple[str, str, list[str]]]:
        """Return the file, stamp and anchored paths of each note with anchors. Only anchors end in a slash."""
        rows = [line.split("\t") for line in self._content.split("\n")[1:] if "/\t" in line]
        return [(name, stamp, [each[:-1] for each in rest if each.endswith("/")]) for name, stamp, *rest in rows]


def path_of(bank: Bank, kind: str) -> str:
    """Return the path of a cache. Worktrees share the private folder but not their code, so each has its own."""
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
    """Return the first line for a cache that is valid only while these files and folders stay unchanged."""
    return format_line(field for path in sources for field in (path, _source_stamp(path)))


def read_if_current(bank: Bank, kind: str) -> str | None:
    """Return what follows a cache's `stamp_line`, or None if one of its sources has changed."""
    header, newline, rest = read(bank, kind).partition("\n")
    sources = header.split("\t")[:-1:2]
    if sources and stamp_line(sources) == header + newline:
        return rest
    return None


def clear(bank: Bank) -> None:
    """Remove all caches, those of other worktrees and releases too."""
    for name in files.names_in(bank.private_file(FOLDER)):
        files.remove(bank.private_file(FOLDER, name))


def former_paths(saved_verdicts: str, path: str) -> list[str]:
    """Return where a file was before it moved, from the rows that end `moved, NEW, checksum, also, OLD`."""
    found = []
    for rest in saved_verdicts.split(f"\tmoved\t{path}\t")[1:]:
        fields = rest.split("\t", 3)
        if len(fields) > 2:
            found.append(fields[2])
    return found


def paths_covering(path: str) -> list[str]:
    """Return the paths by which a note can be about a file: its own, then its folders from the nearest up."""
    folders = [f"{folder}/" for folder in files.ancestors(posixpath.dirname(path)) if folder]
    return [path, *folders]


def superseded_ids(bank: Bank, *, quickly: bool = False) -> set[str]:
    """Return the ids that some note says it supersedes, for `Note.is_current`. Nothing is written.

    `quickly` is for hooks: it trusts the cache as far as `_looks_current` does.
    """
    try:
        saved = _read_note_paths(bank)
        if quickly and _looks_current(bank, saved):
            return NotePaths(saved).superseded()
        return NotePaths(_updated_note_paths(bank, saved, most_read=0)).superseded()
    except (MemoryBankError, OSError):  # the folder cannot be listed, which whoever reads the notes will report
        return set()


def note_paths_for_tool_hook(bank: Bank) -> NotePaths:
    """Return the cache, after reading at most as many changed notes as a tool hook can afford."""
    saved = _read_note_paths(bank)
    if _looks_current(bank, saved):
        return NotePaths(saved)
    return refresh_note_paths(bank, _NOTES_PER_TOOL_HOOK)


def refresh_note_paths(bank: Bank, most_read: int | None = None) -> NotePaths:
    """Bring the cache up to date. Beyond `most_read` changed notes, only what they supersede is looked for."""
    saved = _read_note_paths(bank)
    content = _updated_note_paths(bank, saved, most_read)
    has_notes = content.count("\n") > 1
    if content != saved and (saved or has_notes):
        with suppress(MemoryBankError, OSError):  # it works unsaved, only more slowly
            write(bank, NOTE_PATHS, content)
    return NotePaths(content)


def _source_stamp(path: str) -> str:
    try:
        info = os.stat(path)
    except (OSError, ValueError):
        return ""
    return f"{info.st_mtime_ns} {info.st_ctime_ns} {info.st_size} {info.st_ino}"


def _read_note_paths(bank: Bank) -> str:
    try:
        return read(bank, NOTE_PATHS)
    except (MemoryBankError, OSError):  # the notes themselves are then read
        return ""


def _looks_current(bank: Bank, saved: str) -> bool:
    """Return True if the notes folder and the newest notes are as the cache saw them.

    An edit in place leaves the folder's stamp alone. In an older note, `stop` and `mb check` catch that.
    """
    if not saved:
        return not files.names_in(bank.file(_NOTES_FOLDER)) and not bank.borrowed_notes
    header, _, rest = saved.partition("\n")
    if header != f"{_NOTES_FOLDER}\t{_folder_stamp(bank)}\t":
        return False
    newest = rest.split("\n", _NOTES_ALWAYS_WATCHED)[:-1]
    return all(line.startswith(_line_start(bank, line.partition("\t")[0])) for line in newest)


def _updated_note_paths(bank: Bank, saved: str, most_read: int | None) -> str:
    """Return the cache's new content, keeping the lines of unchanged notes."""
    # The stamp is taken before the listing, so that a note added meanwhile is not missed for good.
    folder_stamp = _folder_stamp(bank)
    known = {line.partition("\t")[0]: line + "\n" for line in saved.split("\n")[1:-1]}
    lines = []
    notes_read = 0
    for name in _note_files(bank):
        start = _line_start(bank, name)
        line = known.get(name, "")
        is_unchanged = line.startswith(start)
        if is_unchanged and not _is_unread(line):
            lines.append(line)
        elif notes_read != most_read:
            notes_read += 1
            lines.append(start + _line_end(_read_fields(bank, name, with_paths=not _is_in_subfolder(name))))
        else:
            folder_stamp = "unfinished"
            lines.append(line if is_unchanged else start + _line_end([*_supersedes_fields(bank, name), _UNREAD]))
    return format_line([_NOTES_FOLDER, folder_stamp]) + "".join(lines)


def _note_files(bank: Bank) -> list[str]:
    """List the notes' files. Those in subfolders come last, and count only for what they supersede."""
    from memory_bank.bank import notes

    names = notes.list_files(bank)
    folder = bank.file(_NOTES_FOLDER)
    others = (name for name in files.names_in(folder) if not name.endswith(".md"))
    if any(os.path.isdir(os.path.join(folder, name)) for name in others):
        from memory_bank.search import sources

        names += filter(_is_in_subfolder, sources.bank_files(bank, f"{_NOTES_FOLDER}/"))
    return [name for name in names if name.isprintable()]


def _read_fields(bank: Bank, name: str, *, with_paths: bool) -> list[str]:
    """Read a note, and return the fields of its line: what it supersedes, then its paths."""
    from memory_bank.stale import references

    superseded, paths = references.read_references(bank, name)
    fields = [_SUPERSEDES + identifier for identifier in superseded if identifier.isprintable()]
    return fields + paths if with_paths else fields


def _supersedes_fields(bank: Bank, name: str) -> list[str]:
    """Return only what a note supersedes. Few have the word, and looking for it is cheaper than parsing."""
    try:
        data = files.read_bytes(bank.file(name)) or b""
    except (MemoryBankError, OSError):
        return []
    if b"supersedes" not in data.lower():
        return []
    return _read_fields(bank, name, with_paths=False)


def _is_in_subfolder(name: str) -> bool:
    return name.count("/") > 1


def _is_unread(line: str) -> bool:
    return line.endswith(f"\t{_UNREAD}\t\n")


def _line_start(bank: Bank, name: str) -> str:
    stamp = _note_stamp(bank.locate(name))
    return f"{name}\t{stamp}\t"


def _line_end(fields: list[str]) -> str:
    """Return the rest of a note's line, after its file and stamp."""
    return format_line(fields) if fields else "\n"


def _folder_stamp(bank: Bank) -> str:
    folders = [bank.file(_NOTES_FOLDER), *(os.path.join(copy, _NOTES_FOLDER) for copy in bank.other_copies)]
    return " ".join(map(_note_stamp, folders))


def _note_stamp(path: str) -> str:
    try:
        info = os.stat(path)
    except OSError:
        return ""
    return f"{info.st_size}.{getattr(info, _CHANGE_TIME_NS)}"
