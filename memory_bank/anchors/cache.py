"""The files that keep verdicts and subjects: tab-separated lines, in which a hook finds one thing without parsing.

Every field ends with a tab, so a search for a field between two tabs finds only whole ones.
"""

import os
import zlib
from collections.abc import Iterable

from memory_bank import files
from memory_bank.bank.model import Bank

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


def line(fields: Iterable[str]) -> str:
    return "\t".join(fields) + "\t\n"


def stamps(sources: Iterable[str]) -> str:
    """The first line of a cache that holds only while these files and folders stay as they are."""
    return line(field for path in sources for field in (path, _stamp(path)))


def read_if_current(bank: Bank, kind: str) -> str | None:
    """What follows the `stamps`, or None if they no longer hold."""
    header, newline, rest = read(bank, kind).partition("\n")
    sources = header.split("\t")[:-1:2]
    if sources and stamps(sources) == header + newline:
        return rest
    return None


def _stamp(path: str) -> str:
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
