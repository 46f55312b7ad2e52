"""Editing JSON with comments, and TOML, in place: every byte outside the changed value stays as it was."""

import json
import re
import tomllib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import tomlkit

from memory_bank import files
from memory_bank.errors import MemoryBankError
from memory_bank.text import host_formats

KeyPath = Sequence[str | int]
_TOKEN_START = re.compile(r"\S")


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
