"""Handovers: what `mb done` leaves for teammates, one tracked file each. Its id is its file name without `.md`.

A name is the time in UTC, the branch and a unique ending: `2026-01-31_09-30-05-250_fix-rounding_5d41402a9f3c.md`.
So names sort by time in every zone, and a branch's handovers are found without opening the others.
"""

import os
import zlib
from collections.abc import Collection, Iterable, Iterator
from datetime import UTC, datetime
from itertools import islice
from typing import NamedTuple

from memory_bank import files, text
from memory_bank.bank import model, notes
from memory_bank.bank.model import Bank
from memory_bank.errors import MemoryBankError
from memory_bank.text import dates, markdown

FOLDER = "handovers"
_SUMMARY = "Summary"
_NEXT = "Next step"
_FILES = "Files changed"
_PARTS = {
    "summary": _SUMMARY,
    "next": _NEXT,
    "next step": _NEXT,
    "next steps": _NEXT,
    "files": _FILES,
    "files changed": _FILES,
    "changed files": _FILES,
}
_FILES_NAMED = 50
_EXTRA_READ = 3  # read beyond what is asked for, since a wrong clock or an edit by hand makes a name mislead
_MAX_READ = 60


class Handover(NamedTuple):
    """One parsed handover. Its texts have no private blocks, but are not yet redacted."""

    id: str
    file: str  # relative to the bank
    author: str
    branch: str
    commit: str  # HEAD when it was written, in full; "" if there was none
    time: float
    chat_key: str
    summary: str
    next_step: str
    files: list[str]


def is_handover(file: str) -> bool:
    """Return True if a path within the bank is in the handovers' folder."""
    return file.lower().startswith(f"{FOLDER}/")


def list_files(bank: Bank) -> list[str]:
    """Return the handovers' files, newest first by the time that starts a name. Undated names come before those."""
    names = sorted(files.names_in(bank.file(FOLDER)), reverse=True)
    listed = (name for name in names if name[-3:].lower() == ".md" and name[0] != ".")
    return [f"{FOLDER}/{name}" for name in listed if name.lower() != "readme.md"]


def latest(
    bank: Bank, branches: Collection[str], problems: list[str], *, most_own: int, most_any: int
) -> list[Handover]:
    """Return the latest handovers of these branches, however many newer ones others have, then those of any branch.

    Each group is newest first. Why a file cannot be read is added to `problems`.
    """
    names = _list_or_report(bank, problems)
    recent = list(readable(bank, _worth_reading(names, most_any), problems))
    slugs = tuple(f"_{_slug(branch)}" for branch in branches)
    named_so = [name for name in names if name.rpartition("_")[0].endswith(slugs)]
    # Two branches may have one slug.
    of_branches = (each for each in readable(bank, named_so[:_MAX_READ], problems) if each.branch in branches)
    own = {each.id: each for each in (*recent, *islice(of_branches, most_own + _EXTRA_READ)) if each.branch in branches}
    return _newest_first(own.values())[:most_own] + _newest_first(recent)[:most_any]


def of_chat(bank: Bank, key: str) -> list[Handover]:
    """Return all of one chat's handovers, newest first. This opens every file, so it is not for hooks."""
    return _newest_first(handover for handover in readable(bank, list_files(bank), []) if handover.chat_key == key)


def readable(bank: Bank, names: Iterable[str], problems: list[str]) -> Iterator[Handover]:
    """Yield the handovers that can be read and are not empty. Why others cannot be read is added to `problems`."""
    for name in names:
        try:
            handover = load(bank, name)
        except (MemoryBankError, OSError) as error:
            problems.append(str(error))
            continue
        if handover.summary or handover.next_step:
            yield handover


def load(bank: Bank, file: str) -> Handover:
    """Read and parse a handover. A time in the future is capped at when its file arrived."""
    handover = parse(file, bank.read(file))
    return handover._replace(time=model.clamp_timestamp(bank, bank.file(file), handover.time))


def parse(file: str, content: str) -> Handover:
    """Parse a handover. Its time is what the file or its name states, or 0."""
    fields, body = markdown.split_front_matter(text.printable(content))
    parts = _parts(body)
    identifier = notes.id_of(file)
    commit = markdown.field_text(fields, "commit").lower()
    if not set(commit) <= set("0123456789abcdef"):  # it may be given to git
        commit = ""
    return Handover(
        id=identifier,
        file=file,
        author=text.one_line(markdown.field_text(fields, "author"), 100),
        branch=text.one_line(markdown.field_text(fields, "branch")),
        commit=commit,
        time=_parse_time(markdown.field_text(fields, "time")) or _time_in_name(identifier),
        chat_key=text.one_line(markdown.field_text(fields, "chat")),
        summary="\n".join(parts[_SUMMARY]).strip(),
        next_step="\n".join(parts[_NEXT]).strip(),
        files=[markdown.without_bullet(row).strip("`") for row in parts[_FILES] if markdown.is_item(row)],
    )


def find_duplicate(bank: Bank, author: str, summary: str, next_step: str) -> Handover | None:
    """Return the latest handover that was written with just these words, even if it has been edited since."""
    sign = _fingerprint(author, summary, next_step)
    names = [name for name in _list_or_report(bank, []) if name.rpartition("_")[2].startswith(sign)]
    return next(readable(bank, names, []), None)


def write(bank: Bank, draft: Handover) -> Handover:
    """Save a draft, and return it with its id and file. The caller holds the lock and has redacted it."""
    moment = datetime.fromtimestamp(draft.time, UTC)
    stamp = f"{moment:%Y-%m-%d_%H-%M-%S}-{moment.microsecond // 1000:03}"
    ending = _fingerprint(draft.author, draft.summary, draft.next_step) + os.urandom(4).hex()
    file = f"{FOLDER}/{stamp}_{_slug(draft.branch)}_{ending}.md"
    fields = {
        "author": draft.author or None,
        "branch": draft.branch or None,
        "commit": draft.commit or None,
        "time": moment.astimezone().isoformat(timespec="milliseconds"),
        "chat": draft.chat_key,
    }
    bank.write(file, markdown.update_front_matter(_body(draft), fields))
    return draft._replace(id=notes.id_of(file), file=file)


def _list_or_report(bank: Bank, problems: list[str]) -> list[str]:
    try:
        return list_files(bank)
    except (MemoryBankError, OSError) as error:
        problems.append(str(error))
        return []


def _worth_reading(names: list[str], most: int) -> list[str]:
    """Return the newest names, and those that give no time."""
    start = len(FOLDER) + 1
    dated = [name for name in names if name[start : start + 4].isdecimal()]
    undated = [name for name in names if not name[start : start + 4].isdecimal()]
    return dated[: most + _EXTRA_READ] + undated[:_MAX_READ]


def _newest_first(handovers: Iterable[Handover]) -> list[Handover]:
    return sorted(handovers, key=lambda handover: (handover.time, handover.id), reverse=True)


def _parts(body: str) -> dict[str, list[str]]:
    """Return the rows under each of our headings. Rows before the first, but for our title, count as summary."""
    parts: dict[str, list[str]] = {_SUMMARY: [], _NEXT: [], _FILES: []}
    rows = body.strip().split("\n")
    if rows[0].lower().startswith("# handover"):
        del rows[0]
    current = _SUMMARY
    for row in rows:
        if not _part_named_by(row):
            parts[current].append(row)
        elif row.startswith("\\"):
            parts[current].append(row[1:])
        else:
            current = _part_named_by(row)
    return parts


def _part_named_by(row: str) -> str:
    """Return the part that a row such as `## Next step`, `**Next steps**` or `NEXT:` starts, escaped or not, or ""."""
    row = row.lstrip("\\").strip()
    if not row.startswith(("#", "**")) and not row.endswith(":"):
        return ""
    return _PARTS.get(row.strip("#*: \t").lower(), "")


def _parse_time(stated: str) -> float:
    try:
        return max(datetime.fromisoformat(stated.strip()).timestamp(), 0.0)
    except (ValueError, OverflowError, OSError):
        return dates.epoch(stated)


def _time_in_name(identifier: str) -> float:
    day, _, rest = identifier.partition("_")
    return _parse_time(f"{day}T{rest[:8].replace('-', ':')}+00:00")


def _slug(branch: str) -> str:
    return text.slug(branch) or "no-branch"


def _fingerprint(*words: str) -> str:
    return f"{zlib.crc32(repr(words).encode()):08x}"


def _body(draft: Handover) -> str:
    blocks = ["# Handover", f"## {_SUMMARY}", _escaped(draft.summary)]
    if draft.next_step:
        blocks += [f"## {_NEXT}", _escaped(draft.next_step)]
    if draft.files:
        blocks += [f"## {_FILES}", "\n".join(f"- `{text.one_line(path)}`" for path in draft.files[:_FILES_NAMED])]
    if len(draft.files) > _FILES_NAMED:
        blocks.append(f"And {len(draft.files) - _FILES_NAMED:,} more.")
    return "\n" + "\n\n".join(blocks) + "\n"


def _escaped(content: str) -> str:
    """Escape the rows of someone's text that would pass for one of our headings."""
    return "\n".join(f"\\{row}" if _part_named_by(row) else row for row in content.split("\n"))
