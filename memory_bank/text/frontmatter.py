"""Front matter: the flat subset of YAML between two `---` lines. Hooks cannot afford a YAML library."""

import json
from collections.abc import Mapping

from memory_bank import files
from memory_bank.text import yaml_values

Fields = dict[str, str | list[str]]

_BOM = "\ufeff"
_MOST_LINES = 2000
# The keys under which format 1 may hold the word null without quotes, and mean the word.
_TEXT_KEYS = ("session_id", "host", "branch", "goal", "title", "tags", "supersedes")


def split(text: str) -> tuple[Fields, str]:
    """The fields, with keys in lower case, and the body."""
    block, rest = _block_and_body(text)
    entries = _entries([line.removesuffix("\r") for line in block])
    is_ours = any(_is_our_stamp(lines[0]) for _, lines in entries)
    fields: Fields = {}
    for key, lines in entries:
        if not key:
            continue
        first = lines[0].partition(":")[2]
        below = lines[1:]
        if is_ours:
            first, below = _with_null_words_quoted(key, first, below)
        fields[key] = yaml_values.read(first, below)
    return fields, rest


def body(text: str) -> str:
    """The text after the front matter, without the work of reading the fields."""
    return _block_and_body(text)[1]


def scalar(fields: Fields, key: str) -> str:
    """A field as one string, without the line break that ends a `>` or `|` block."""
    return ", ".join(items(fields, key))


def items(fields: Fields, key: str) -> list[str]:
    """A field as a list, without the line break that ends a `>` or `|` block."""
    value = fields.get(key)
    if not value:
        return []
    if isinstance(value, str):
        value = [value]
    return [item.rstrip("\n") for item in value]


def update(text: str, changes: Mapping[str, str | list[str] | None]) -> str:
    """Set keys, or drop those given None, and keep every other byte. There is never a second block."""
    bom = _BOM if text.startswith(_BOM) else ""
    carriage_return = files.newline_of(text).removesuffix("\n")
    lines = text.removeprefix(bom).split("\n", _MOST_LINES)
    span = _span(lines)
    if span is None:
        lines = [f"---{carriage_return}", f"---{carriage_return}", *lines]
        span = (0, 1)
    start, end = span
    pending = dict(changes)
    block = []
    for key, old_lines in _entries(lines[start + 1 : end]):
        if key not in changes:
            block += old_lines
            continue
        block += [row + carriage_return for row in _render(key, pending.pop(key, None))]
        block += [line for line in old_lines if line.startswith("#")]
    for key, value in pending.items():
        block += [row + carriage_return for row in _render(key, value)]
    return bom + "\n".join([*lines[: start + 1], *block, *lines[end:]])


def _block_and_body(text: str) -> tuple[list[str], str]:
    if not text[:200].lstrip(f"{_BOM} \t\r\n").startswith("---"):
        return [], text
    lines = text.split("\n", _MOST_LINES)
    span = _span(lines)
    if span is None:
        return [], text
    start, end = span
    return lines[start + 1 : end], "\n".join(lines[end + 1 :])


def _span(lines: list[str]) -> tuple[int, int] | None:
    """Indexes of the two `---` lines."""
    padding = f"{_BOM} \t\r"
    start = next((number for number, line in enumerate(lines) if line.strip(padding)), 0)
    if lines[start].strip(padding) != "---":
        return None
    for end in range(start + 1, len(lines)):
        if lines[end].rstrip() not in ("---", "..."):
            continue
        filled = [line for line in lines[start + 1 : end] if line.strip()]
        if filled and not any(map(_key, filled)):  # prose between two rules
            return None
        return start, end
    return None


def _entries(block: list[str]) -> list[tuple[str, list[str]]]:
    """Each key with all the lines of its value. The key is "" for lines that are not ours to read."""
    entries: list[tuple[str, list[str]]] = []
    for line in block:
        key = _key(line)
        if key or not entries or _has_other_key(line):
            entries.append((key, [line]))
        else:
            entries[-1][1].append(line)
    return entries


def _key(line: str) -> str:
    """The key that a line starts with, or ""."""
    key, colon, _ = line.partition(":")
    if not colon or line.startswith("-"):
        return ""
    key = key.rstrip().lower().replace("-", "_")
    if key.startswith(('"', "'")) and key[-1] == key[0]:
        key = key[1:-1]
    return key if key.isidentifier() else ""


def _has_other_key(line: str) -> bool:
    """A key that is no identifier, such as `og.title` or `Last reviewed`."""
    return line[:1].isalnum() and ": " in f"{line.rstrip()} "


def _is_our_stamp(line: str) -> bool:
    """Whether a line shows that we wrote the block: a record's id, or a note's `created: "2026-01-31 09:30"`."""
    if line.startswith("session_id: "):
        return True
    return line.startswith('created: "') and len(line) == len('created: "2026-01-31 09:30"')


def _with_null_words_quoted(key: str, first: str, below: list[str]) -> tuple[str, list[str]]:
    """Stored records and notes have `branch: null` for a branch called null, where YAML would want quotes."""
    if key in _TEXT_KEYS:
        first = _quote_null_word(first, after=" ")
    if not first:
        below = [_quote_null_word(line, after="  - ") for line in below]
    return first, below


def _quote_null_word(text: str, *, after: str) -> str:
    word = text.removeprefix(after)
    if text.startswith(after) and word in yaml_values.NULL_WORDS:
        return f'{after}"{word}"'
    return text


def _render(key: str, value: str | list[str] | None) -> list[str]:
    if value is None:
        return []
    if isinstance(value, str):
        return [f"{key}: {_quoted(value)}"]
    if not value:
        return [f"{key}: []"]
    return [f"{key}:", *(f"  - {_quoted(item)}" for item in value)]


def _quoted(value: str) -> str:
    is_word = value[:1].isalnum() and all(char.isalnum() or char in "_-./" for char in value)
    if is_word and value not in yaml_values.NULL_WORDS:
        return value
    return json.dumps(value, ensure_ascii=False)
