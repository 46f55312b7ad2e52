"""The files of standing instructions and facts: their Markdown, where they are, and which items are in force."""

import os
import re
import time
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import Literal, NamedTuple
from zlib import crc32

from memory_bank import files, places
from memory_bank.bank import layouts
from memory_bank.bank.model import Bank
from memory_bank.errors import MemoryBankError
from memory_bank.text import dates, markdown, redaction

#     - Use uv, never pip.
#       - Id: R-3fa9c1d2
#       - Said: we use uv here, so please stop running pip
#       - Deny: `Shell(pip)`
#
# The active entries of skill-memory-bank's `agreements.md` are read as the team's instructions, and never written.

Scope = Literal["here", "user", "team"]

ID_PREFIX = "R-"
NOTHING = "nothing"  # what supersedes an entry that only records the retirement of others
_LONGEST_ID = 40
_YES = ("yes", "y", "true", "x", "1")
# Each way to spell a detail's name, with the name that we write.
_NAMES = {
    "id": "Id",
    "saved": "Saved",
    "said": "Said",
    "said elsewhere": "Said elsewhere",
    "confirmed": "Confirmed",
    "file": "File",
    "files": "File",
    "deny": "Deny",
    "supersedes": "Supersedes",
    "superseded by": "Superseded by",
    "kind": "Kind",
    "from chat": "From chat",
    "mentions": "Mentions",
}


# AGR-001 (2026-01-31, user-confirmed): text
_AGREEMENT = r"(?i)(?P<id>AGR-\d{1,9})\b\s*(?:\((?P<about>[^()]*)\))?[\s:—–-]*(?P<text>.*)"
_SUPERSEDES = r"(?i)\s*\[supersedes (AGR-\d+)\]"
_RETIRED = r"(?i)\[(?:superseded|rejected)"


# The user has one file for the project and one for all projects. The team has a file for each, so that branches merge.

FILE = layouts.INSTRUCTIONS_FILE  # in the private folder, and in the config folder
TEAM_FOLDER = layouts.INSTRUCTIONS_FOLDER
AGREEMENTS = "agreements.md"
# A private folder inside the bank can arrive in a stranger's archive. It is this user's if its key is among theirs.
KEY_FILE = "instructions.key"
OWN_KEYS = "instruction-keys"  # in the state folder
COPIES = "instruction-copies"  # in the state folder, for when a clone is deleted
MAX_FILE_BYTES = 2 * 1024 * 1024


class Instruction(NamedTuple):
    """An instruction or a fact. Its text may have been edited by hand, so redact whatever you pass on."""

    id: str
    scope: Scope
    text: str
    said: str = ""  # the user's whole sentence
    is_confirmed: bool = False
    files: tuple[str, ...] = ()  # files, folders or globs, relative to the project
    deny: tuple[str, ...] = ()  # the policy's tokens, which a hand edit may have broken
    time: str = ""  # local, as in 2026-01-31 09:30:05; a hand-written one may have less, or none
    supersedes: tuple[str, ...] = ()
    superseded_by: str = ""
    said_elsewhere: str = ""  # a quote that came from another machine, and is no evidence here
    is_fact: bool = False  # a model learnt it; with the user's words or confirmation it becomes an instruction
    chat: str = ""  # the key of the chat whose answer it was taken from
    mentions: tuple[str, ...] = ()  # the paths in its text that existed when it was saved

    @property
    def is_users_own(self) -> bool:
        return self.scope != "team" and (bool(self.said) or self.is_confirmed)

    @property
    def kind(self) -> Literal["fact", "instruction"]:
        return "fact" if self.is_fact else "instruction"

    @property
    def only_retires(self) -> bool:
        """Return True if it is just the record that others were retired, and says nothing of its own."""
        return self.superseded_by == NOTHING

    def without_evidence(self) -> "Instruction":
        return self._replace(said="", said_elsewhere="", is_confirmed=False)

    def from_elsewhere(self) -> "Instruction":
        return self.without_evidence()._replace(said_elsewhere=self.said or self.said_elsewhere)


class Item:
    """One instruction's rows in a file. Rows count from 0."""

    def __init__(self, row: int, indent: int, text: str, *, has_bullet: bool) -> None:
        self.indent = indent
        self.has_bullet = has_bullet
        self.text = text
        self.text_rows = [row]
        self.details: dict[str, list[str]] = {}
        self.detail_rows: dict[int, str] = {}  # the name of the detail that each row belongs to
        self.last_row = row

    def add_detail(self, row: int, name: str, value: str) -> None:
        self.details.setdefault(name, []).append(value)
        self.detail_rows[row] = name
        self.last_row = row

    def add_text(self, row: int, text: str, *, is_wrapped: bool) -> None:
        """Add a row of text to the rule, or to the detail above it if the row is wrapped from that."""
        name = self.detail_rows.get(self.last_row)
        if is_wrapped and name in ("Said", "Said elsewhere", "File", "Deny"):
            self.details[name][-1] = f"{self.details[name][-1]} {text}".strip()
            self.detail_rows[row] = name
        else:
            self.text += f" {text}"
            self.text_rows.append(row)
        self.last_row = row

    def instruction(self, scope: Scope) -> Instruction:
        text = " ".join(self.text.split())
        identifier = _as_id(self._one("Id"))
        said = self._one("Said")
        is_confirmed = self._one("Confirmed").lower() in _YES
        return Instruction(
            id=identifier if identifier.startswith(ID_PREFIX) else id_for(f"{scope} {text}"),
            scope=scope,
            text=text,
            said=said,
            is_confirmed=is_confirmed,
            files=self._many("File"),
            deny=self._many("Deny"),
            time=_as_time(self._one("Saved")),
            supersedes=tuple(map(_as_id, self._many("Supersedes"))),
            superseded_by=self._one("Superseded by")[:_LONGEST_ID],
            said_elsewhere=self._one("Said elsewhere"),
            is_fact=self._one("Kind").lower() == "fact" and not said and not is_confirmed,
            chat=self._one("From chat"),
            mentions=self._many("Mentions"),
        )

    def _one(self, name: str) -> str:
        return self.details[name][-1] if name in self.details else ""

    def _many(self, name: str) -> tuple[str, ...]:
        if name not in self.details:
            return ()
        return tuple(value for row in self.details[name] for value in _values(row, name))


def parse(content: str, scope: Scope) -> list[Instruction]:
    """Return a file's instructions, in its order."""
    return list(_parsed(content, scope))


@lru_cache(maxsize=256)  # saving one fact looks at every file several times
def _parsed(content: str, scope: Scope) -> tuple[Instruction, ...]:
    return tuple(item.instruction(scope) for item in items(content))


def items(content: str) -> list[Item]:
    """Return the items of a text with LF endings. A paragraph is an instruction only if details follow it."""
    found: list[Item] = []
    item = None
    for number, row in enumerate(_visible_rows(content)):
        stripped = row.strip()
        if not stripped:
            continue
        if stripped[0] == "#" and stripped.lstrip("#")[:1] in ("", " "):
            item = None
            continue
        text = _without_bullet(stripped)
        has_bullet = text != stripped
        indent = row.index(stripped[0])
        if item is None or not _extend(item, number, indent, text, has_bullet=has_bullet):
            item = Item(number, indent, text, has_bullet=has_bullet)
            found.append(item)
    return [item for item in found if item.text and (item.has_bullet or item.details)]


def is_own_id(value: str) -> bool:
    """Return True for an id with our prefix, so that no instruction takes the id of a chat, a note or a task."""
    return _as_id(value.strip()).startswith(ID_PREFIX)


def canonical_id(value: str) -> str:
    """Return an id as we spell it: R-3fa9c1d2, AGR-001."""
    prefix, hyphen, rest = value.strip().partition("-")
    return prefix.upper() + hyphen + rest.lower()


def id_for(text: str) -> str:
    """Return an id that is derived from a text, as for an instruction that was written by hand without one."""
    return f"{ID_PREFIX}{crc32(text.encode()):08x}"


def time_of(moment: float) -> str:
    """Return a moment in the form of `Instruction.time`."""
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(moment))


def details(instruction: Instruction) -> dict[str, list[str]]:
    """Return the details that stand under an instruction, by name, as they are written."""
    found = {
        "Id": [instruction.id],
        "Kind": ["fact"] if instruction.is_fact else [],
        "Saved": [instruction.time],
        "From chat": [instruction.chat],
        "Said": [instruction.said],
        "Said elsewhere": [instruction.said_elsewhere],
        "Confirmed": ["yes"] if instruction.is_confirmed else [],
        "File": [f"`{path}`" for path in instruction.files],
        "Mentions": [f"`{path}`" for path in instruction.mentions],
        "Deny": [f"`{token}`" for token in instruction.deny],
        "Supersedes": list(instruction.supersedes),
        "Superseded by": [instruction.superseded_by],
    }
    return {name: [value for value in values if value] for name, values in found.items()}


def detail_rows(named: dict[str, list[str]]) -> list[str]:
    return [f"  - {name}: {value}" for name, values in named.items() for value in values]


def render(instruction: Instruction) -> str:
    return "\n".join([f"- {instruction.text}", *detail_rows(details(instruction)), ""])


def is_active_agreements(section: markdown.Section) -> bool:
    """Return True if a section is "Active" or a part of that. The page's own title does not count."""
    titles = (*section.parents, section.title) if section.level > 2 else (section.title,)
    return any(re.match(r"(?i)\W*active\b", title) for title in titles)


def parse_agreements(content: str) -> list[Instruction]:
    """Return the active entries of an `agreements.md` as the team's instructions."""
    entries = [
        entry
        for section in markdown.sections(content)
        if is_active_agreements(section)
        for entry in _agreement_entries(section)
    ]
    found = [_agreement(entry) for entry in entries if not re.search(_RETIRED, entry)]
    return [instruction for instruction in found if instruction.text]


def _extend(item: Item, number: int, indent: int, text: str, *, has_bullet: bool) -> bool:
    """Add a row to the item above it, unless it starts one of its own."""
    is_indented = indent > item.indent
    if has_bullet and not is_indented:
        return False
    label, colon, value = text.partition(":")
    name = _NAMES.get(label.strip("*_ ").lower())
    if name and colon:
        if label.startswith("**") and not label.endswith("**"):
            value = value.removeprefix("**")
        item.add_detail(number, name, value.strip())
        return True
    if has_bullet and not item.has_bullet:  # a list under a line of prose
        return False
    is_adjacent = number == item.last_row + 1
    if not is_indented and (item.details or not is_adjacent):
        return False
    item.add_text(number, text, is_wrapped=not has_bullet)
    return True


def _visible_rows(content: str) -> list[str]:
    """Return the rows, with private blocks, conflict markers, comments, code and dividers left blank."""
    if "<p" in content or "<P" in content:
        content = redaction.strip_private(content, keep_lines=True)
    if "<<<<<<<" in content:
        content = markdown.without_conflict_markers(content)
    rows = content.replace("\u00a0", " ").split("\n")
    if not any(sign in content for sign in ("<!--", "```", "~~~", "---", "***")):
        return rows
    is_in_comment = False
    fence = ""
    for number, row in enumerate(map(str.strip, rows)):
        if not fence and (is_in_comment or row.startswith("<!--")):
            is_in_comment = "-->" not in row
        elif fence or markdown.fence_after(row):
            fence = markdown.fence_after(row, fence)
        elif row.strip("-*"):
            continue
        rows[number] = ""
    return rows


def _without_bullet(row: str) -> str:
    if row.startswith("- "):
        return row[2:].lstrip()
    return markdown.without_bullet(row)


def _values(row: str, name: str) -> list[str]:
    """Return the values that a row lists: each in backticks, or else between commas."""
    if row.startswith("`") and row.endswith("`") and row.count("`") == 2:
        return [row[1:-1]]
    if row.startswith("`"):
        values = row.split("`")[1::2]
    elif name == "Deny":  # a pattern may hold commas of its own
        values = row.replace("),", ")\n").split("\n")
    else:
        values = row.split(",")
    return [value.strip() for value in values if value.strip()]


def _as_id(value: str) -> str:
    """Return a value as an id, or "" unless it is a short word, since ids are shown to models and name files."""
    value = value.strip("`")
    if len(value) > _LONGEST_ID or not value.isascii() or not value.replace("-", "").isalnum():
        return ""
    return canonical_id(value)


def _as_time(value: str) -> str:
    if not value:
        return ""
    if len(value) == len("2026-01-31 09:30:05") and value[4:17:3] == "-- ::" and value.strip("0123456789-: ") == "":
        return value
    stamp = dates.find(value[:100])
    if stamp is None:
        return ""
    return "{:04}-{:02}-{:02} {:02}:{:02}".format(*stamp).removesuffix(" 00:00")


def _agreement_entries(section: markdown.Section) -> list[str]:
    """Return a section's entries, each joined with the rows that go on with it."""
    entries: list[str] = []
    indent = 0
    last_number = 0
    for number, row in section.lines:
        text = markdown.plain(row)
        is_under = bool(entries) and markdown.indent_of(row) > indent
        if re.match(_AGREEMENT, text) or (markdown.is_item(row) and not is_under):
            entries.append(text)
            indent = markdown.indent_of(row)
        elif is_under or (entries and number == last_number + 1):
            entries[-1] += f" {text}"
        else:
            continue
        last_number = number
    return entries


def _agreement(entry: str) -> Instruction:
    supersedes = tuple(name.upper() for name in re.findall(_SUPERSEDES, entry))
    entry = re.sub(_SUPERSEDES, "", entry)
    match = re.match(_AGREEMENT, entry)
    if not match:
        return Instruction(id_for(f"team {entry}"), "team", entry, supersedes=supersedes)
    stamp = dates.find(match["about"] or "")
    day = "{:04}-{:02}-{:02}".format(*stamp) if stamp else ""
    return Instruction(match["id"].upper(), "team", match["text"], time=day, supersedes=supersedes)


Stored = list[tuple[str, Instruction]]  # each with the path of its file


def in_force(bank: Bank | None, problems: list[str]) -> list[Instruction]:
    """Return all scopes' instructions in force, newest first. Why a file cannot be read is added to `problems`."""
    every = [instruction for _, instruction in stored(bank, problems)]
    replaced = superseded(every)
    current = [instruction for instruction in reversed(every) if instruction.id not in replaced]
    return sorted(current, key=lambda instruction: instruction.time, reverse=True)


def superseded(every: list[Instruction]) -> dict[str, str]:
    """Return the id of each that has been replaced, with that of its replacement."""
    by_id = {instruction.id: instruction for instruction in every}
    found = {}
    for instruction in every:
        if instruction.superseded_by:
            found[instruction.id] = instruction.superseded_by
        for old in instruction.supersedes:
            if _can_replace(instruction, by_id.get(old)):
                found[old] = instruction.id
    return found


def sources(bank: Bank) -> list[str]:
    """Return the files that instructions are read from, and the folders in which more could appear."""
    team = os.path.join(bank.path, TEAM_FOLDER)
    found = [layouts.user_instructions(), os.path.join(bank.private, FILE), team]
    found += [os.path.join(bank.path, AGREEMENTS), os.path.join(bank.private, KEY_FILE)]
    with suppress(OSError):
        found += [os.path.join(team, name) for name in files.names_in(team) if name.isprintable()]
    return found


def missing_paths(bank: Bank | None, instruction: Instruction) -> list[str]:
    """Return the paths that it mentions, that existed when it was saved, and that this checkout lacks."""
    if bank is None:
        return []
    wording = instruction.text.replace("\\", "/")  # an edit may have corrected the path
    named = [path for path in instruction.mentions if path.isprintable() and path in wording]
    inside = filter(None, map(bank.relative, named))
    return [path for path in inside if not os.path.lexists(os.path.join(bank.project, path))]


def staleness(bank: Bank | None, instruction: Instruction) -> str:
    """Return a warning that names its missing paths, or "" if it has none."""
    missing = missing_paths(bank, instruction)
    return f"may be stale: {', '.join(missing)} is gone" if missing else ""


def stored(bank: Bank | None, problems: list[str]) -> Stored:
    """Return every instruction with its file, superseded ones too. No two have one id."""
    found = _read_or_report(lambda: _in_file(layouts.user_instructions(), "user"), problems)
    if bank:
        found += _read_or_report(lambda: _read_private(bank), problems)
        team = _read_or_report(lambda: _agreements(bank, problems), problems)
        team += _read_or_report(lambda: _read_team(bank, problems), problems)
        found += [(path, instruction.without_evidence()) for path, instruction in team]
    return _with_unique_ids(found)


def private(bank: Bank, problems: list[str]) -> list[Instruction]:
    """Return the user's instructions for this project, superseded ones too."""
    return [instruction for _, instruction in _with_unique_ids(_read_or_report(lambda: _read_private(bank), problems))]


def is_instruction_path(path: str, bank: Bank | None) -> bool:
    """Return True if changing this absolute path could change the instructions, in any scope."""
    kept = [layouts.user_instructions(), *(os.path.join(places.state_dir(), name) for name in (OWN_KEYS, COPIES))]
    if bank:
        kept += [os.path.join(bank.private, name) for name in (FILE, KEY_FILE)]
        kept.append(os.path.join(bank.path, TEAM_FOLDER))
    real = os.path.realpath(path).lower()
    return any(files.is_within(real, os.path.realpath(place).lower()) for place in kept)


def is_own_private_folder(bank: Bank) -> bool:
    """Return True if this user made the private folder, and it did not arrive with a copy of the bank."""
    if bank.storage == "global" or not files.is_within(bank.private, bank.path):
        return True
    key = files.read_text(bank.private_file(KEY_FILE)).strip()
    return key.isalnum() and os.path.isfile(os.path.join(places.state_dir(), OWN_KEYS, key))


def _can_replace(new: Instruction, old: Instruction | None) -> bool:
    """Return True if `new` may replace `old`: the team's replace only the team's, and only the user's own theirs."""
    if old is None or old is new or new.scope not in ("here", old.scope):
        return False
    return new.is_users_own or not old.is_users_own


def _read_or_report(read: Callable[[], Stored], problems: list[str]) -> Stored:
    """Return what `read` gives, or add its error to `problems` and return nothing."""
    try:
        return read()
    except (MemoryBankError, OSError) as error:
        problems.append(str(error))
        return []


def _in_file(path: str, scope: Scope) -> Stored:
    content = files.read_text(path, MAX_FILE_BYTES)
    return [(path, instruction) for instruction in parse(content, scope)]


def _read_private(bank: Bank) -> Stored:
    """Read the private file. In a private folder that is not this user's, nothing counts as their word."""
    found = _in_file(bank.private_file(FILE), "here")
    if not found or is_own_private_folder(bank):
        return found
    return [(path, instruction.from_elsewhere()._replace(supersedes=())) for path, instruction in found]


def _read_team(bank: Bank, problems: list[str]) -> Stored:
    if not os.path.isdir(os.path.join(bank.path, TEAM_FOLDER)):
        return []
    with os.scandir(bank.file(TEAM_FOLDER)) as listing:
        entries = sorted((entry for entry in listing if _is_team_file(entry.name)), key=lambda entry: entry.name)
    found: Stored = []
    for entry in entries:
        try:
            path = bank.file(f"{TEAM_FOLDER}/{entry.name}") if entry.is_symlink() else entry.path
            found += _in_file(path, "team")
        except (MemoryBankError, OSError) as error:
            problems.append(str(error))
    return found


def _is_team_file(name: str) -> bool:
    name = name.lower()
    return name.endswith(".md") and name[0] != "." and name != "readme.md"


def _agreements(bank: Bank, problems: list[str]) -> Stored:
    if AGREEMENTS not in map(str.lower, files.names_in(bank.path)):
        return []
    path = bank.file(AGREEMENTS)
    return [(path, instruction) for instruction in parse_agreements(bank.read(AGREEMENTS, problems))]


def _with_unique_ids(found: Stored) -> Stored:
    """Give a new id to each whose id is taken, and drop doubles. The user's come first, so they keep theirs."""
    by_id: dict[str, tuple[str, Instruction]] = {}
    for path, instruction in found:
        first = by_id.setdefault(instruction.id, (path, instruction))[1]
        if first != instruction:
            other_id = id_for(f"{instruction.id} {instruction.scope} {instruction.text}")
            by_id.setdefault(other_id, (path, instruction._replace(id=other_id)))
    return list(by_id.values())
