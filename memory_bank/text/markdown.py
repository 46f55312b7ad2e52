"""A loose, fast reading of hand-written Markdown: sections, front matter, status lines and merge conflicts."""

import json
import re
from collections.abc import Mapping
from typing import NamedTuple

from memory_bank import files
from memory_bank.text import dates

_BULLETS = "-*+•–—◦·"
_UNDERLINE_LEVELS = {"=": 1, "-": 2}
# [text](target)
_LINK = r"\[([^\[\]]{0,300}+)\]\([^()\s]{0,500}+\)"


Fields = dict[str, str | list[str]]

_BOM = "\ufeff"
_MOST_FRONT_MATTER_LINES = 2000
_NULLS = ("", "~", "null", "Null", "NULL")
_QUOTES = ('"', "'")
_YAML_BULLETS = ("- ", "* ")


_STATUS_LABELS = ("status", "state", "статус", "ステータス", "状態", "状态", "estado", "statut", "상태")
_FINISHED = (
    "done", "complete", "completed", "finished", "closed", "shipped", "archived", "superseded", "cancelled", "canceled",
    "abandoned", "готово", "выполнено", "завершено", "завершён", "完了", "已完成", "completado", "terminé", "erledigt",
    "완료",
)  # fmt: skip
_LABEL_CHARS = 40


_OPENING = "<<<<<<<"
_BASE = "|||||||"
_DIVIDER = "======="
_CLOSING = ">>>>>>>"


class Line(NamedTuple):
    number: int
    text: str


class Section(NamedTuple):
    level: int  # 0 for the text above the first heading
    title: str
    number: int
    parents: tuple[str, ...]
    lines: list[Line]  # not blank, and outside comments


def sections(text: str, *, keep_code: bool = False) -> list[Section]:
    """Return the page's sections, from the untitled one at the top. Fenced code is left out unless asked for."""
    body = without_front_matter(text)
    first_number = text.count("\n", 0, len(text) - len(body)) + 1
    rows = without_comments(body).replace("\u00a0", " ").split("\n")
    _remove_page_fence(rows)
    outline = _Outline(first_number)
    fence = ""
    for number, row in enumerate(rows, first_number):
        if not row.strip():
            continue
        if not fence and row.startswith("- "):  # most rows
            outline.add_line(number, row)
            continue
        previous, fence = fence, fence_after(row, fence)
        if not previous and not fence:
            outline.read(number, row)
        elif previous and fence and keep_code:
            outline.add_line(number, row)
    return outline.sections


class _Outline:
    """The sections of a page, as far as it has been read."""

    def __init__(self, first_number: int) -> None:
        self.sections = [Section(0, "", first_number, (), [])]
        self._open: list[Section] = []  # the last heading and those that it is under

    def read(self, number: int, row: str) -> None:
        """Take a row that is neither blank nor code."""
        stripped = row.strip()
        if _is_rule(stripped):
            self._read_rule(number, stripped[0])
        elif heading := _heading(stripped):
            level, title = heading
            self._start_section(level, title, number)
        else:
            self.add_line(number, row)

    def add_line(self, number: int, row: str) -> None:
        self.sections[-1].lines.append(Line(number, row.rstrip()))

    def _read_rule(self, number: int, character: str) -> None:
        """`===` or `---` makes a heading of the text straight above it."""
        lines = self.sections[-1].lines
        if character not in _UNDERLINE_LEVELS or not lines:
            return
        above = lines[-1]
        if above.number == number - 1 and not is_item(above.text):
            lines.pop()
            self._start_section(_UNDERLINE_LEVELS[character], above.text, above.number)

    def _start_section(self, level: int, title: str, number: int) -> None:
        while self._open and self._open[-1].level >= level:
            self._open.pop()
        parents = tuple(section.title for section in self._open)
        section = Section(level, title.strip(), number, parents, [])
        self.sections.append(section)
        self._open.append(section)


def fence_after(row: str, fence: str = "") -> str:
    """Return the backticks or tildes of the code block that is open after this row, or "" if none is.

    `fence` is those of the block that was open before it.
    """
    row = row.strip()
    if not row.startswith(("```", "~~~")):
        return fence
    language = row.lstrip(row[0])
    if fence:
        return "" if row.startswith(fence) and not language else fence
    return "" if "```" in language else row.removesuffix(language)


def _is_rule(row: str) -> bool:
    return row[0] in "=-_*" and len(row) >= 3 and not row.strip(row[0])


def _heading(row: str) -> tuple[int, str] | None:
    """Return the level and title of `## Title`, or of `##Title`. `#title` is a tag."""
    if row[0] != "#":
        return None
    title = row.lstrip("#")
    level = len(row) - len(title)
    if level > 6 or not title:
        return None
    if level == 1 and not title[0].isspace():
        return None
    return level, title.strip().removesuffix(" " + "#" * level)


def without_comments(text: str) -> str:
    """Return the text without its HTML comments. Lines keep their numbers."""
    kept = []
    position = 0
    while (start := text.find("<!--", position)) >= 0:
        end = text.find("-->", start)
        if end < 0:
            break
        kept.append(text[position:start])
        if text.endswith("`", 0, start):  # prose about comments
            kept.append("<!--")
            position = start + len("<!--")
        else:
            kept.append("\n" * text.count("\n", start, end))
            position = end + len("-->")
    return "".join(kept) + text[position:]


def _remove_page_fence(rows: list[str]) -> None:
    """Blank the rows of a ```markdown fence around the whole page, as models sometimes save one."""
    filled = [index for index, row in enumerate(rows[:6]) if row.strip()]
    for opening in filled[:2]:
        if rows[opening].strip().lower() not in ("```markdown", "```md"):
            continue
        last = max(index for index, row in enumerate(rows) if row.strip())
        if rows[last].strip() == "```":
            rows[opening] = ""
            rows[last] = ""


def is_item(row: str) -> bool:
    """Return True if the row starts with a bullet or a list's number."""
    return without_bullet(row) != row.strip()


def without_bullet(row: str) -> str:
    """Return a row's text after `- `, `•`, `1. ` or the like."""
    row = row.strip()
    if not row:
        return row
    if row[0] == "•" or (row[0] in _BULLETS and row[1:2].isspace()):
        return row[1:].lstrip()
    if row[0].isdigit():
        marker, *rest = row.split(None, 1)
        if rest and marker[-1] in ".)" and marker[:-1].isdigit() and len(marker) < 5:
            return rest[0]
    return row


def indent_of(row: str) -> int:
    """Return a row's indent in columns, with a tab as four."""
    row = row.expandtabs(4)
    return len(row) - len(row.lstrip())


def plain(row: str) -> str:
    """Return a line without its bullet, bold marks and link targets."""
    row = without_bullet(row.strip().lstrip(">")).replace("**", "")
    if "](" in row:
        row = re.sub(_LINK, r"\1", row)
    return " ".join(row.split())


def split_front_matter(text: str) -> tuple[Fields, str]:
    """Return the fields, with keys in lower case, and the body. Null is "", and is left out of lists.

    PyYAML is slow to import, so only the rare forms go to it. What is not valid YAML is read a line at a time, as its
    author most likely meant it.
    """
    block, rest = _block_and_body(text)
    entries = _field_lines([line.removesuffix("\r") for line in block])
    return {key: _field_value(lines[0].partition(":")[2], lines[1:]) for key, lines in entries if key}, rest


def without_front_matter(text: str) -> str:
    """Return the text after the front matter, without the work of reading the fields."""
    return _block_and_body(text)[1]


def field_text(fields: Fields, key: str) -> str:
    """Return a field as one string, without the line break that ends a `>` or `|` block."""
    return ", ".join(field_list(fields, key))


def field_list(fields: Fields, key: str) -> list[str]:
    """Return a field as a list, without the line break that ends a `>` or `|` block."""
    value = fields.get(key)
    if not value:
        return []
    if isinstance(value, str):
        value = [value]
    return [item.rstrip("\n") for item in value]


def update_front_matter(text: str, changes: Mapping[str, str | list[str] | None]) -> str:
    """Set keys, or drop those given None, and keep every other byte. There is never a second block."""
    bom = _BOM if text.startswith(_BOM) else ""
    carriage_return = files.newline_of(text).removesuffix("\n")
    lines = text.removeprefix(bom).split("\n", _MOST_FRONT_MATTER_LINES)
    span = _front_matter_span(lines)
    if span is None:
        lines = [f"---{carriage_return}", f"---{carriage_return}", *lines]
        span = (0, 1)
    start, end = span
    pending = dict(changes)
    block = []
    for key, old_lines in _field_lines(lines[start + 1 : end]):
        if key not in changes:
            block += old_lines
            continue
        block += [row + carriage_return for row in _render_field(key, pending.pop(key, None))]
        block += [line for line in old_lines if line.startswith("#")]
    for key, value in pending.items():
        block += [row + carriage_return for row in _render_field(key, value)]
    return bom + "\n".join([*lines[: start + 1], *block, *lines[end:]])


def _block_and_body(text: str) -> tuple[list[str], str]:
    if not text[:200].lstrip(f"{_BOM} \t\r\n").startswith("---"):
        return [], text
    lines = text.split("\n", _MOST_FRONT_MATTER_LINES)
    span = _front_matter_span(lines)
    if span is None:
        return [], text
    start, end = span
    return lines[start + 1 : end], "\n".join(lines[end + 1 :])


def _front_matter_span(lines: list[str]) -> tuple[int, int] | None:
    """Return the indexes of the two `---` lines."""
    padding = f"{_BOM} \t\r"
    start = next((number for number, line in enumerate(lines) if line.strip(padding)), 0)
    if lines[start].strip(padding) != "---":
        return None
    for end in range(start + 1, len(lines)):
        if lines[end].rstrip() not in ("---", "..."):
            continue
        block = lines[start + 1 : end]
        if not any(map(_field_key, block)) and any(map(str.strip, block)):  # prose between two rules
            return None
        return start, end
    return None


def _field_lines(block: list[str]) -> list[tuple[str, list[str]]]:
    """Return each key with all the lines of its value. The key is "" for lines that are not ours to read."""
    entries: list[tuple[str, list[str]]] = []
    for line in block:
        key = _field_key(line)
        if key or not entries or _has_other_key(line):
            entries.append((key, [line]))
        else:
            entries[-1][1].append(line)
    return entries


def _field_key(line: str) -> str:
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


def _field_value(first: str, below: list[str]) -> str | list[str]:
    """Return a key's value, from what follows its colon and the lines below it."""
    if not any(below) and (string := _json_string(first.strip())) is not None:  # as we write most values
        return string
    if _needs_yaml(first.strip(), below) and (value := _read_as_yaml(first, below)) is not None:
        return value
    return _read_by_line(first.strip(), below)


def _needs_yaml(first: str, below: list[str]) -> bool:
    """Return False for one plain line, `[a, b]`, and a list with a plain item on each line."""
    rows = [row.lstrip() for row in below if row.strip()]
    if rows:
        return bool(first) or not all(row.startswith("- ") and _is_plain_yaml(row[2:].strip()) for row in rows)
    if first.startswith("["):
        return any(sign in first for sign in "\"'#")
    return not _is_plain_yaml(first)


def _is_plain_yaml(text: str) -> bool:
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
    bullets = [row[2:] for row in map(str.lstrip, below) if row.startswith(_YAML_BULLETS)]
    bare = _without_yaml_comment(first)
    if bare.startswith("[") and bare.endswith("]"):
        entries = [*bare[1:-1].split(","), *bullets]
    elif bullets:
        entries = [first, *bullets]
    else:
        return _unquoted(first)
    return [_unquoted(entry.strip()) for entry in entries if _without_yaml_comment(entry) not in _NULLS]


def _unquoted(text: str) -> str:
    """Return one line's text without its quotes or its comment."""
    if (string := _json_string(text)) is not None:
        return string
    if text.startswith("{"):
        return text
    bare = _without_yaml_comment(text)
    for each in (text, bare):
        if len(each) > 1 and each.startswith(_QUOTES) and each[-1] == each[0]:
            return each[1:-1]
    return "" if bare in _NULLS else bare


def _without_yaml_comment(text: str) -> str:
    return f" {text}".partition(" #")[0].partition("\t#")[0].strip()


def _json_string(text: str) -> str | None:
    if not text.startswith('"'):
        return None
    if text.find('"', 1) == len(text) - 1 and "\\" not in text and text.isprintable():  # nothing to decode
        return text[1:-1]
    try:
        return str(json.loads(text))
    except ValueError:
        return None


def _render_field(key: str, value: str | list[str] | None) -> list[str]:
    if value is None:
        return []
    if isinstance(value, str):
        return [f"{key}: {_quote_if_needed(value)}"]
    if not value:
        return [f"{key}: []"]
    return [f"{key}:", *(f"  - {_quote_if_needed(item)}" for item in value)]


def _quote_if_needed(value: str) -> str:
    is_word = value[:1].isalnum() and all(char.isalnum() or char in "_-./" for char in value)
    if is_word and value not in _NULLS:
        return value
    return json.dumps(value, ensure_ascii=False)


def status_in(row: str) -> str:
    """Return the value of a row such as `**Status:** done`, or "". An indented one is only about the item above."""
    if indent_of(row) > 1:
        return ""
    name, value = split_label(row)
    return value if name.lower() in _STATUS_LABELS else ""


def split_label(row: str) -> tuple[str, str]:
    """Split `**Label:** value` in two. Both are empty unless the row starts with a short label and a colon."""
    if ":" not in row[:_LABEL_CHARS] and "：" not in row[:_LABEL_CHARS]:
        return "", ""
    name, _, value = plain(row).replace("：", ":").partition(":")
    return name.strip("_* "), value.strip("_* ")


def says_finished(status: str) -> bool:
    """Return True for a status such as `✅ Done (2026-03-09)`, but not `Phase 1 done` or `done, except the docs`."""
    words = _letter_words(status)
    if not words:
        return status.startswith("✅")
    return words[0] in _FINISHED and all(map(_is_part_of_date, words[1:])) and not _is_fraction(status)


def is_at_most_a_date(value: str) -> bool:
    """Return True if the value is empty or says nothing but a date."""
    return all(map(_is_part_of_date, _letter_words(value)))


def _letter_words(value: str) -> list[str]:
    return "".join(char if char.isalpha() else " " for char in value.lower()).split()


def _is_part_of_date(word: str) -> bool:
    return word in ("on", "in", "at", "as", "of", "t", "z", "utc") or bool(dates.month_number(word))


def _is_fraction(status: str) -> bool:
    """Return True for a status such as `60% complete` or `3/5 done`."""
    return status[:1].isdigit() and not status.startswith("100%")


def conflict_line(text: str) -> int:
    """Return the number of the first line that is one of git's conflict markers, or 0."""
    if _OPENING not in text and _CLOSING not in text:
        return 0
    return min(_marker_rows(text.split("\n")), default=-1) + 1


def without_conflict_markers(text: str) -> str:
    """Return both sides of each conflict, without markers or the ancestor's text. Lines keep their numbers."""
    rows = text.split("\n")
    for index in _marker_rows(rows):
        rows[index] = ""
    return "\n".join(rows)


def _marker_rows(rows: list[str]) -> list[int]:
    """Return the indexes of markers and of the ancestor's rows, but not of those in a fenced example."""
    found: list[int] = []
    fence = ""
    last_marker = _CLOSING
    for index, row in enumerate(rows):
        marker = _marker(row.lstrip("\ufeff"))
        if last_marker != _CLOSING:  # each side may open a fence that closes after the conflict
            if marker or last_marker == _BASE:
                found.append(index)
            elif last_marker == _DIVIDER:
                fence = fence_after(row, fence)
            last_marker = marker or last_marker
        elif marker in (_OPENING, _CLOSING) and not fence:
            found.append(index)
            last_marker = marker
        else:
            fence = fence_after(row, fence)
    return found


def _marker(row: str) -> str:
    if row.rstrip() == _DIVIDER:
        return _DIVIDER
    word = row.rstrip().partition(" ")[0]
    return word if word in (_OPENING, _BASE, _CLOSING) else ""
