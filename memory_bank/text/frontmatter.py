"""Front matter: the keys between two `---` lines, each with a text or a list of texts.

PyYAML is slow to import, so only the rare forms go to it. What is not valid YAML is read a line at a time, as its
author most likely meant it.
"""

import json
from collections.abc import Mapping

from memory_bank import files

Fields = dict[str, str | list[str]]

_BOM = "\ufeff"
_MOST_LINES = 2000
_NULLS = ("", "~", "null", "Null", "NULL")
_QUOTES = ('"', "'")
_BULLETS = ("- ", "* ")


def split(text: str) -> tuple[Fields, str]:
    """Return the fields, with keys in lower case, and the body. Null is "", and is left out of lists."""
    block, rest = _block_and_body(text)
    entries = _entries([line.removesuffix("\r") for line in block])
    return {key: _value(lines[0].partition(":")[2], lines[1:]) for key, lines in entries if key}, rest


def body(text: str) -> str:
    """Return the text after the front matter, without the work of reading the fields."""
    return _block_and_body(text)[1]


def scalar(fields: Fields, key: str) -> str:
    """Return a field as one string, without the line break that ends a `>` or `|` block."""
    return ", ".join(items(fields, key))


def items(fields: Fields, key: str) -> list[str]:
    """Return a field as a list, without the line break that ends a `>` or `|` block."""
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
    """Return the indexes of the two `---` lines."""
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
    """Return each key with all the lines of its value. The key is "" for lines that are not ours to read."""
    entries: list[tuple[str, list[str]]] = []
    for line in block:
        key = _key(line)
        if key or not entries or _has_other_key(line):
            entries.append((key, [line]))
        else:
            entries[-1][1].append(line)
    return entries


def _key(line: str) -> str:
    """Return the key that a line starts with, or ""."""
    key, colon, _ = line.partition(":")
    if not colon or line.startswith("-"):
        return ""
    key = key.rstrip().lower().replace("-", "_")
    if key.startswith(('"', "'")) and key[-1] == key[0]:
        key = key[1:-1]
    return key if key.isidentifier() else ""


def _has_other_key(line: str) -> bool:
    """Return True if the line starts with a key that is no identifier, such as `og.title` or `Last reviewed`."""
    return line[:1].isalnum() and ": " in f"{line.rstrip()} "


def _value(first: str, below: list[str]) -> str | list[str]:
    """Return a key's value, from what follows its colon and the lines below it."""
    if _needs_yaml(first.strip(), below) and (value := _read_as_yaml(first, below)) is not None:
        return value
    return _read_by_line(first.strip(), below)


def _needs_yaml(first: str, below: list[str]) -> bool:
    """Return False for one plain line, `[a, b]`, and a list with a plain item on each line."""
    rows = [row.lstrip() for row in below if row.strip()]
    if rows:
        return bool(first) or not all(row.startswith("- ") and _is_plain(row[2:].strip()) for row in rows)
    if first.startswith("["):
        return any(sign in first for sign in "\"'#")
    return not _is_plain(first)


def _is_plain(text: str) -> bool:
    """Return True for text without YAML's quotes or blocks, and for a JSON string, which is how we quote."""
    return not text.startswith((*_QUOTES, "|", ">")) or _json_string(text) is not None


def _read_as_yaml(first: str, below: list[str]) -> str | list[str] | None:
    """Return a value as YAML reads it, or None unless it is a valid scalar or a list of them."""
    import yaml

    source = "\n".join([f"key: {first}", *below, ""])
    try:
        # Nodes keep `1.10` and `no` as they are written, and no tag is acted on.
        node = yaml.compose(source, yaml.SafeLoader).value[0][1]
    except (yaml.YAMLError, ValueError, OverflowError, RecursionError):
        return None
    is_list = isinstance(node, yaml.SequenceNode)
    nodes = node.value if is_list else [node]
    if not all(isinstance(each, yaml.ScalarNode) for each in nodes):
        return None
    texts = [each.value for each in nodes if each.tag != "tag:yaml.org,2002:null"]
    return texts if is_list else "".join(texts)


def _read_by_line(first: str, below: list[str]) -> str | list[str]:
    """Return the first line and any bullets below it. It takes `title: [WIP] Fix` and `files: [app/[id]/a.tsx]` too."""
    bullets = [row[2:] for row in map(str.lstrip, below) if row.startswith(_BULLETS)]
    bare = _without_comment(first)
    if bare.startswith("[") and bare.endswith("]"):
        entries = [*bare[1:-1].split(","), *bullets]
    elif bullets:
        entries = [first, *bullets]
    else:
        return _unquoted(first)
    return [_unquoted(entry.strip()) for entry in entries if _without_comment(entry) not in _NULLS]


def _unquoted(text: str) -> str:
    """Return one line's text without its quotes or its comment."""
    if (string := _json_string(text)) is not None:
        return string
    if text.startswith("{"):
        return text
    bare = _without_comment(text)
    for each in (text, bare):
        if len(each) > 1 and each.startswith(_QUOTES) and each[-1] == each[0]:
            return each[1:-1]
    return "" if bare in _NULLS else bare


def _without_comment(text: str) -> str:
    return f" {text}".partition(" #")[0].partition("\t#")[0].strip()


def _json_string(text: str) -> str | None:
    try:
        return str(json.loads(text)) if text.startswith('"') else None
    except ValueError:
        return None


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
    if is_word and value not in _NULLS:
        return value
    return json.dumps(value, ensure_ascii=False)
