"""Reversible edits of other tools' configuration files, and the ledger by which uninstalling undoes them.

JSON with comments and TOML are edited in place: every byte outside the changed value stays as it was.
"""

import contextlib
import difflib
import hashlib
import itertools
import json
import os
import re
import shutil
import time
import tomllib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import pydantic
import tomlkit

from memory_bank import files, places
from memory_bank.errors import MemoryBankError
from memory_bank.text import host_formats

KeyPath = Sequence[str | int]
_TOKEN_START = re.compile(r"\S")


Splice = tuple[int, int, str]  # start, end, and the text that belongs between them
_EXACT_DIFF_WORDS = 3000


@dataclass
class _Node:
    lead: int  # where its key starts, or the value itself in a list
    start: int
    end: int
    comma: int | None = None
    children: dict[str | int, "_Node"] = field(default_factory=dict)


class Document:
    """A JSON object in a file's text. `escape` adapts new text to a host's quirks."""

    def __init__(self, text: str, path: str, escape: Callable[[str], str] = str) -> None:
        self._path = path
        self._escape = escape
        self._newline = files.newline_of(text)
        self.text = text.lstrip("\ufeff")
        if not isinstance(self.data, dict):
            raise MemoryBankError(f"{path}, line 1: the file should hold one JSON object; correct it")
        if not _without_comments(self.text).strip():
            self.text = f"{self.text.rstrip()}{self._newline}{{}}{self._newline}".lstrip()

    @property
    def data(self) -> Any:
        return load_json(self.text, self._path)

    def get(self, path: KeyPath) -> Any:
        value = self.data
        for step in path:
            if isinstance(value, dict):
                value = value.get(step)
            elif isinstance(value, list) and isinstance(step, int):
                value = value[step]
            else:
                return None
        return value

    def where(self, path: KeyPath) -> str:
        """Return a value's file, line and keys, for an error message."""
        return f"{self._path}, line {self.line_of(path)}, at {'.'.join(map(str, path))}"

    def line_of(self, path: KeyPath) -> int:
        """Return the line of a value, or of the nearest one around it if it is missing."""
        try:
            return self.text.count("\n", 0, self._node(path).lead) + 1
        except KeyError:
            return self.line_of(path[:-1])

    def set(self, path: KeyPath, value: object) -> None:
        """Set a value, and create any objects that are missing along its path."""
        if path[:-1] and self.get(path[:-1]) is None:
            self.set(path[:-1], {path[-1]: value})
        elif node := self._node(path[:-1]).children.get(path[-1]):
            if self.get(path) != value:
                self._splice(node.start, node.end, self._dump(value, self._indent_at(node.lead)))
        else:
            self._insert(self._node(path[:-1]), f"{json.dumps(path[-1])}: ", value)

    def append(self, path: KeyPath, value: object) -> None:
        if self.get(path) is None:
            self.set(path, [value])
        else:
            self._insert(self._node(path), "", value)

    def remove(self, path: KeyPath) -> None:
        siblings = list(self._node(path[:-1]).children.values())
        node = self._node(path)
        if node.comma is not None:
            self._splice(node.comma, node.comma + 1, "")
        start = len(self.text[: node.lead].rstrip(" \t"))
        if self.text[node.end :].lstrip(" \t").startswith(("\n", "\r")):  # its line would be left empty
            start = len(self.text[:start].removesuffix("\n").removesuffix("\r"))
        self._splice(start, node.end, "")
        was_last_of_several = node.comma is None and len(siblings) > 1
        if was_last_of_several and (comma := siblings[-2].comma) is not None:
            self._splice(comma, comma + 1, "")

    def prune(self, path: KeyPath) -> None:
        """Remove a list or object that has nothing left in it, not even a comment."""
        if self.get(path) not in ([], {}):
            return
        node = self._node(path)
        if not self.text[node.start + 1 : node.end - 1].strip():
            self.remove(path)

    def _insert(self, parent: _Node, key: str, value: object) -> None:
        last = max(parent.children.values(), key=lambda child: child.end, default=None)
        outer = self._indent_at(parent.start)
        indent = outer + "  "
        if last and "\n" in self.text[parent.start : last.lead]:  # the items have lines of their own
            indent = self._indent_at(last.lead)
        # After any comment that trails the last item, so that it stays with that item.
        position = len(self.text[: parent.end - 1].rstrip())
        closing = "" if "\n" in self.text[position : parent.end] else self._newline + outer
        self._splice(position, position, f"{self._newline}{indent}{key}{self._dump(value, indent)}{closing}")
        if last:
            self._splice(last.end, last.end, ",")

    def _dump(self, value: object, indent: str) -> str:
        return self._escape(json.dumps(value, indent=2, ensure_ascii=False)).replace("\n", self._newline + indent)

    def _indent_at(self, position: int) -> str:
        line = self.text[self.text.rfind("\n", 0, position) + 1 : position]
        return line[: len(line) - len(line.lstrip(" \t"))]

    def _splice(self, start: int, end: int, new: str) -> None:
        self.text = self.text[:start] + new + self.text[end:]

    def _node(self, path: KeyPath) -> _Node:
        """Return where a value is in the text. Only its path is scanned, since some settings run to megabytes."""
        plain = _without_comments(self.text)
        start = _next_token(plain, 0)
        node = _find_children(plain, _Node(start, start, len(plain.rstrip())))
        for step in path:
            node = _find_children(plain, node.children[step])
        return node


def is_standard_json(text: str) -> bool:
    """Return True if the text is standard JSON, without comments."""
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True


def load_json(text: str, path: str) -> Any:
    """Parse JSON, allowing comments and a BOM. An empty file is an empty object."""
    plain = _without_comments(text.lstrip("\ufeff"))
    if not plain.strip():
        return {}
    try:
        return json.loads(plain)
    except json.JSONDecodeError as error:
        place = f"{path}, line {error.lineno}, column {error.colno}"
        raise MemoryBankError(f"{place}: {error.msg}: {_advice_for(error)}") from None
    except RecursionError:
        raise MemoryBankError(f"{path} is nested too deeply to be a settings file; correct it") from None


def _without_comments(text: str) -> str:
    return text if is_standard_json(text) else host_formats.strip_json_comments(text)


def _advice_for(error: json.JSONDecodeError) -> str:
    if error.pos >= len(error.doc.rstrip()) or error.msg.startswith("Unterminated"):
        return "the file is cut short; complete it"
    if error.doc[: error.pos + 1].rstrip("]} \t\r\n").endswith(","):
        return "remove the trailing comma"
    return "correct it"


def _next_token(plain: str, position: int) -> int:
    found = _TOKEN_START.search(plain, position)
    return found.start() if found else len(plain)


def _find_children(plain: str, node: _Node) -> _Node:
    """Fill in where a value's children begin and end, and return it. The text is known to be valid."""
    decode = json.JSONDecoder().raw_decode
    position = _next_token(plain, node.start + 1)
    while plain[node.start] in "{[" and position < node.end - 1:
        name: str | int = len(node.children)
        start = position
        if plain[node.start] == "{":
            name, after_name = decode(plain, position)
            start = _next_token(plain, plain.index(":", after_name) + 1)
        child = _Node(position, start, end=decode(plain, start)[1])
        node.children[name] = child
        position = _next_token(plain, child.end)
        if plain[position] == ",":
            child.comma = position
            position = _next_token(plain, position + 1)
    return node


# TOML


def load_toml(text: str, path: str) -> dict[str, Any]:
    """Parse TOML, allowing a BOM."""
    try:
        return tomllib.loads(text.lstrip("\ufeff"))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise MemoryBankError(f"{path} is not valid TOML: {error}; correct it") from None


def with_toml_values(text: str, path: str, parent: str, name: str, values: Mapping[str, object]) -> str:
    """Return the text with these values set in the table `parent.name`, which is added if it is missing."""
    is_new = name not in load_toml(text, path).get(parent, {})
    if is_new and (longer := _with_table_appended(text, path, {parent: {name: values}})):
        return longer
    document: Any = tomlkit.parse(text.lstrip("\ufeff"))
    if is_new:
        document[parent][name] = tomlkit.inline_table()
    for key, value in values.items():
        document[parent][name][key] = value
    return _checked_toml(tomlkit.dumps(document), path)


def without_toml_table(text: str, path: str, parent: str, name: str) -> str:
    """Return the text without the table `parent.name`."""
    document: Any = tomlkit.parse(text.lstrip("\ufeff"))
    del document[parent][name]
    return _checked_toml(tomlkit.dumps(document), path)


def _with_table_appended(text: str, path: str, table: Mapping[str, Any]) -> str | None:
    """Return the text with a table added at the end, or None if TOML forbids that since its parent is inline."""
    newline = files.newline_of(text)
    if text.strip():
        if not text.endswith("\n"):
            text += newline
        text += newline
    try:
        return _checked_toml(text + tomlkit.dumps(table).replace("\n", newline), path)
    except MemoryBankError:
        return None


def _checked_toml(text: str, path: str) -> str:
    """Return edited text after parsing it again, so that invalid TOML is never written."""
    load_toml(text, path)
    return text


class StepResult(NamedTuple):
    """What a step changed, or would change."""

    path: str
    summary: str

    def __str__(self) -> str:
        return f"{self.path}: {self.summary}"


class Change(NamedTuple):
    """A file's text with our entries put in, and what is needed to take them out again."""

    text: str
    summary: str
    displaced: tuple[Any, ...] = ()  # JSON values that `take_out` needs to put back what this removed
    found: tuple[str, ...] = ()  # the lists and objects that were there already


class EditRecord(pydantic.BaseModel):
    """How to undo one edit. It holds the differences and no copy, since hosts' settings contain secrets."""

    after: str = ""  # a digest of the file as we left it
    undo: list[Splice] | None = None  # None: there was no such file
    displaced: list[Any] = []
    found: list[str] = []  # lists and objects that were there before us, and so stay even when empty

    def before(self, text: str) -> str | None:
        """Return the text as it was before the edit, or None if there was no such file."""
        if self.undo is None:
            return None
        for start, end, old in reversed(self.undo):
            text = text[:start] + old + text[end:]
        return text


class Ledger(pydantic.BaseModel):
    """What installing has changed, so that uninstalling can undo it. It is saved before each change is made."""

    project: str = ""  # a project's committed files have a ledger of their own, which outlives the installation
    agents: list[str] = []
    moved_hosts: list[dict[str, str]] = []  # the variables that moved hosts' folders, for each installation with any
    guard: bool = False
    edits: dict[str, EditRecord] = {}
    moved: dict[str, str] = {}  # where something was, and where we keep it
    folders: list[str] = []  # those that we made

    def save(self) -> None:
        files.make_private_dir(os.path.dirname(ledger_path(self.project)))
        files.write_atomic(ledger_path(self.project), self.model_dump_json(indent=2), mode=files.PRIVATE_FILE)

    def make_folder(self, folder: str) -> None:
        """Create a folder, and record the ones that were missing so that uninstalling can remove them."""
        missing = [above for above in files.ancestors(folder) if not os.path.exists(above)]
        if missing:
            self.folders += missing
            self.save()
            os.makedirs(folder, exist_ok=True)

    def remove_empty_folders(self) -> None:
        for folder in sorted(self.folders, key=len, reverse=True):
            with contextlib.suppress(OSError):
                os.rmdir(folder)


class Step(Protocol):
    """One reversible part of an installation. With `dry_run` it only checks that it could go ahead."""

    @property
    def key(self) -> str: ...

    def apply(self, ledger: Ledger, *, dry_run: bool) -> list[StepResult]: ...

    def revert(self, ledger: Ledger, *, dry_run: bool) -> list[StepResult]: ...


@dataclass(frozen=True)
class Edit:
    """A step that changes one of the user's files.

    Undoing it restores the old bytes if the file is untouched since, and otherwise takes out only our entries.
    """

    name: str
    path: str
    put_in: Callable[[str, str], Change]  # path, text
    take_out: Callable[[str, str, EditRecord], str | None]  # None: nothing worth a file is left
    mode: int | None = None  # for a file that we create

    @property
    def key(self) -> str:
        return f"{self.name} {self.path}"

    def apply(self, ledger: Ledger, *, dry_run: bool) -> list[StepResult]:
        current = self._current()
        change = self.put_in(self.path, current or "")
        if change.text == (current or ""):
            return []
        if not dry_run:
            ledger.edits[self.key] = self._record(change, current, ledger.edits.get(self.key))
            ledger.make_folder(os.path.dirname(os.path.realpath(self.path)))
            ledger.save()
            files.write_atomic(self.path, change.text, mode=self.mode if current is None else None)
        return [StepResult(self.path, change.summary)]

    def revert(self, ledger: Ledger, *, dry_run: bool) -> list[StepResult]:
        current = self._current()
        record = ledger.edits.get(self.key)
        restored = self._without_ours(current, record)
        if restored and record and not record.displaced:
            # The old bytes may hold entries of ours too, from an installation whose ledger was lost.
            restored = self.take_out(self.path, restored, record)
        if not dry_run:
            if restored is None:
                files.remove(os.path.realpath(self.path))
            elif restored != current:
                files.write_atomic(self.path, restored)
            ledger.edits.pop(self.key, None)
        if restored == current:
            return []
        return [StepResult(self.path, "removed" if restored is None else "restored")]

    def _current(self) -> str | None:
        if not os.path.exists(self.path):
            return None
        return files.read_exact(self.path)

    def _without_ours(self, current: str | None, record: EditRecord | None) -> str | None:
        if record and current is not None and _digest(current) == record.after:
            return record.before(current)
        if not current:
            return current
        return self.take_out(self.path, current, record or EditRecord())

    def _record(self, change: Change, current: str | None, earlier: EditRecord | None) -> EditRecord:
        """Return how to undo a change. After an upgrade, that still leads to the file before the first installation."""
        record = EditRecord(after=_digest(change.text), found=list(change.found))
        original = current
        if earlier:
            original = self._without_ours(current, earlier)
            record.found = earlier.found
            record.displaced = list(earlier.displaced)
        record.displaced += [item for item in change.displaced if item not in record.displaced]
        if original is not None:
            record.undo = _undo_splices(change.text, original)
        return record


@dataclass(frozen=True)
class MoveAside:
    """A step that moves another tool's file or folder out of our way. A link is moved, never followed."""

    path: str
    what: str
    is_in_the_way: Callable[[str], bool]

    @property
    def key(self) -> str:
        return f"move {self.path}"

    def apply(self, ledger: Ledger, *, dry_run: bool) -> list[StepResult]:
        if not os.path.lexists(self.path) or not self.is_in_the_way(self.path):
            return []
        shelf = os.path.join(places.state_dir(), "displaced")
        if not dry_run:
            kept = os.path.join(shelf, f"{time.time_ns()}-{os.path.basename(self.path)}")
            ledger.moved[self.path] = kept
            ledger.save()
            files.make_private_dir(shelf)
            shutil.move(self.path, kept)
        return [StepResult(self.path, f"replaced {self.what}, which is kept in {shelf} until `mb uninstall`")]

    def revert(self, ledger: Ledger, *, dry_run: bool) -> list[StepResult]:
        kept = ledger.moved.get(self.path)
        if not kept or not os.path.lexists(kept):
            return []
        if not dry_run:
            del ledger.moved[self.path]
            if os.path.lexists(self.path):
                return [StepResult(self.path, f"something new is there, so {self.what} stays in {kept}")]
            os.makedirs(os.path.dirname(self.path), exist_ok=True)
            shutil.move(kept, self.path)
        return [StepResult(self.path, f"put back {self.what}")]


def ledger_path(project: str = "") -> str:
    """Return the path of the user's ledger, or of a project's."""
    if project:
        return os.path.join(places.state_dir(), "projects", f"{_digest(project)[:16]}.json")
    return os.path.join(places.state_dir(), "installed.json")


def load_ledger(project: str = "") -> Ledger:
    """Return the user's ledger, or a project's. It is empty if nothing was installed."""
    saved = files.read_text(ledger_path(project))
    if not saved:
        return Ledger(project=project)
    try:
        return Ledger.model_validate_json(saved)
    except pydantic.ValidationError:
        raise MemoryBankError(
            f"{ledger_path(project)} is corrupt; move it away (uninstall then removes only our entries)"
        ) from None


def combine_if_same_file(first: Edit, second: Edit) -> list[Edit]:
    """Combine two edits if they change one file, or upgrading either would spoil the other's undo record."""
    if first.path != second.path:
        return [first, second]

    def put_in(path: str, text: str) -> Change:
        one = first.put_in(path, text)
        two = second.put_in(path, one.text)
        summaries = [change.summary for change, before in ((one, text), (two, one.text)) if change.text != before]
        return Change(two.text, " and ".join(summaries), one.displaced + two.displaced, one.found + two.found)

    def take_out(path: str, text: str, record: EditRecord) -> str | None:
        rest = second.take_out(path, text, record)
        if rest is None:
            return None
        return first.take_out(path, rest, record)

    return [Edit(first.name, first.path, put_in, take_out, first.mode or second.mode)]


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()


def _undo_splices(after: str, before: str) -> list[Splice]:
    """Return the splices that turn `after` into `before`."""
    head = _common_prefix_length(after, before)
    tail = _common_prefix_length(after[head:][::-1], before[head:][::-1])
    new = _words(after[head : len(after) - tail])
    old = _words(before[head : len(before) - tail])
    offsets = list(itertools.accumulate(map(len, new), initial=head))
    changes = difflib.SequenceMatcher(None, new, old, autojunk=len(old) > _EXACT_DIFF_WORDS).get_opcodes()
    splices = []
    for kind, new_start, new_end, old_start, old_end in changes:
        if kind != "equal":
            splices.append((offsets[new_start], offsets[new_end], "".join(old[old_start:old_end])))
    return splices


def _common_prefix_length(first: str, second: str) -> int:
    return len(os.path.commonprefix([first, second]))  # noqa: RUF071 (these are not paths)


def _words(text: str) -> list[str]:
    return re.findall(r"\w+|\s+|.", text)
