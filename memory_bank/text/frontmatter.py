"""The flat subset of YAML that front matter uses: scalars and lists. Hooks cannot afford a YAML library."""

import json
from collections.abc import Mapping

from memory_bank import files

Fields = dict[str, str | list[str]]


def _span(lines: list[str]) -> tuple[int, int] | None:
    """Indexes of the two `---` lines."""
    start = next((number for number, line in enumerate(lines) if line.strip("\ufeff \t\r")), 0)
    if lines[start].strip("\ufeff \t\r") != "---":
        return None
    for end in range(start + 1, len(lines)):
        if lines[end].rstrip() in ("---", "..."):
            inner = [line for line in lines[start + 1 : end] if line.strip()]
            return (start, end) if not inner or any(_key(line) for line in inner) else None
    return None


def _key(line: str) -> str:
    key, colon, _ = line.partition(":")
    key = key.rstrip().lower().replace("-", "_")
    return key if colon and key.isidentifier() and not line.startswith("-") else ""


def _scalar(value: str) -> str:
    value = value.strip()
    if len(value) > 1 and value[0] == value[-1] == '"':
        try:
            return str(json.loads(value))
        except ValueError:
            return value[1:-1]
    if len(value) > 1 and value[0] == value[-1] == "'":
        return value[1:-1].replace("''", "'")
    return value if value.startswith("{") else value.partition(" #")[0].rstrip()


def split(text: str) -> tuple[Fields, str]:
    """The fields, with keys in lower case, and the body."""
    if not text[:200].lstrip("\ufeff \t\r\n").startswith("---"):
        return {}, text
    lines = text.split("\n", 2000)
    span = _span(lines)
    if span is None:
        return {}, text
    fields: Fields = {}
    key = ""
    for line in lines[span[0] + 1 : span[1]]:
        if found := _key(line):
            key, value = found, line.partition(":")[2].strip()
            is_list = value.startswith("[") and value.endswith("]")
            fields[key] = (
                [_scalar(item) for item in value[1:-1].split(",") if item.strip()] if is_list else _scalar(value)
            )
        elif key and line.lstrip().startswith(("- ", "* ")):
            fields[key] = [*items(fields, key), _scalar(line.lstrip()[2:])]
    return fields, "\n".join(lines[span[1] + 1 :])


def scalar(fields: Fields, key: str) -> str:
    value = fields.get(key, "")
    return value if isinstance(value, str) else ", ".join(value)


def items(fields: Fields, key: str) -> list[str]:
    value = fields.get(key, "")
    return value if isinstance(value, list) else [value] if value else []


def _quoted(value: str) -> str:
    is_plain = value[:1].isalnum() and all(char.isalnum() or char in "_-./" for char in value)
    return value if is_plain else json.dumps(value, ensure_ascii=False)


def _render(key: str, value: str | list[str]) -> list[str]:
    if isinstance(value, str):
        return [f"{key}: {_quoted(value)}"]
    return [f"{key}:", *(f"  - {_quoted(item)}" for item in value)] if value else [f"{key}: []"]


def update(text: str, changes: Mapping[str, str | list[str] | None]) -> str:
    """Set keys, or drop those given None, and keep every other byte. There is never a second block."""
    bom = "\ufeff" if text.startswith("\ufeff") else ""
    ending = files.newline_of(text)[:-1]
    lines = text.removeprefix(bom).split("\n", 2000)
    span = _span(lines)
    if span is None:
        lines, span = [f"---{ending}", f"---{ending}", *lines], (0, 1)
    pending = dict(changes)
    block: list[str] = []
    is_replaced = False
    for line in lines[span[0] + 1 : span[1]]:
        if key := _key(line):
            is_replaced = key in changes
            if (value := pending.pop(key, None)) is not None:
                block += (row + ending for row in _render(key, value))
        if not is_replaced or line.startswith("#"):
            block.append(line)
    block += (row + ending for key, value in pending.items() if value is not None for row in _render(key, value))
    return bom + "\n".join([*lines[: span[0] + 1], *block, *lines[span[1] :]])
