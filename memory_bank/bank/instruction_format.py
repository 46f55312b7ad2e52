"""Standing instructions and facts as Markdown: a bullet for each, with its details indented under it.

    - Use uv, never pip.
      - Id: R-3fa9c1d2
      - Said: we use uv here, so please stop running pip
      - Deny: `Shell(pip)`

The active entries of skill-memory-bank's `agreements.md` are read as the team's instructions, and never written.
"""

import re
import time
from typing import Literal, NamedTuple
from zlib import crc32

from memory_bank.text import dates, markdown, redaction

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
    return [item.instruction(scope) for item in items(content)]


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
