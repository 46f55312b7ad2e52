"""One value of front matter: a YAML scalar, or a list of them.

Every scalar is text, and null is "". What is not valid YAML is read a line at a time, as its author most likely
meant it. Mappings, anchors, aliases and tags are not interpreted.
"""

import json
import re

Value = str | list[str]

NULL_WORDS = ("null", "Null", "NULL")
_NULLS = ("", "~", *NULL_WORDS)
_QUOTES = ('"', "'")
_BULLETS = ("- ", "* ")

_GAP = r"(?: \s++ (?:\#[^\n]*+)? )*+"  # white space and comments
_QUOTED = r""" "(?:[^"\\]|\\.)*+" | '(?:[^']|'')*+' """
# 'it''s'  # a comment
_QUOTED_VALUE = rf"(?xs) (?P<quoted>{_QUOTED}) {_GAP}"
# Each of the two halves of: a.py, "b, c.py"]
_FLOW_ITEM = rf"""(?xs)
    {_GAP}
    (?P<item> {_QUOTED} | (?: [^\s,\[\]{{}}] | \s++(?!\#) )*+ )
    {_GAP}
    (?P<end> [,\]] )
"""
_ESCAPE_OR_SPACE = r"""(?x)
      \\ (?P<code> x[0-9a-fA-F]{2} | u[0-9a-fA-F]{4} | U00[0-9a-fA-F]{6} )
    | \\ \n (?P<joined> [ \t\n]*+ )
    | \\ (?P<letter> . )
    | [ \t\n]++
"""
_ESCAPES = {
    "0": "\0", "a": "\a", "b": "\b", "t": "\t", "\t": "\t", "n": "\n", "v": "\v", "f": "\f", "r": "\r", "e": "\x1b",
    " ": " ", '"': '"', "/": "/", "\\": "\\", "N": "\x85", "_": "\xa0", "L": "\u2028", "P": "\u2029",
}  # fmt: skip


def read(first: str, rest: list[str]) -> Value:
    """The value of a key, from what follows its colon and the lines below it."""
    text = first.strip()
    # A short cut for the lines of session records, which are read by the thousand.
    if not rest and text.isalnum() and text not in NULL_WORDS:
        return text
    if not rest and text.startswith('"') and (string := _json_string(text)):
        return string
    rows = _from_first_content([first, *rest])
    if not rows:
        return ""
    starts_below = _is_empty(first)
    if starts_below and _is_item(rows[0]):
        return _block_list(rows)
    try:
        if starts_below and (not _is_indented(rows[0]) or _is_nested_key(rows[0])):
            raise ValueError("not this key's text")
        if rows[0].lstrip().startswith("["):
            return _flow_list("\n".join(rows).strip())
        return _scalar(rows, margin=0)
    except ValueError:
        return _loose_value(first, rest)


def _is_empty(row: str) -> bool:
    return row.lstrip()[:1] in ("", "#")


def _from_first_content(rows: list[str]) -> list[str]:
    for index, row in enumerate(rows):
        if not _is_empty(row):
            return rows[index:]
    return []


def _indent(row: str) -> int:
    return len(row) - len(row.lstrip(" "))


def _is_indented(row: str) -> bool:
    return row[:1].isspace()


def _is_item(row: str) -> bool:
    return row.lstrip().startswith(_BULLETS) or row.strip() == "-"


def _is_nested_key(row: str) -> bool:
    text = _without_comment(row)
    return not text.startswith((*_QUOTES, "[")) and _has_key(text)


def _has_key(text: str) -> bool:
    return ": " in text or text.endswith(":")


def _without_comment(row: str) -> str:
    return row.strip().partition(" #")[0].partition("\t#")[0].rstrip()


def _block_list(rows: list[str]) -> list[str]:
    """`- item` lines. Null items are left out."""
    margin = _indent(rows[0])
    items: list[list[str]] = []
    for row in rows:
        if _is_item(row) and (_indent(row) <= margin or row.lstrip().startswith("*")):
            items.append([row.lstrip()[2:]])
        else:
            items[-1].append(row)
    values = []
    for item in items:
        values += _item_values(_from_first_content(item), margin)
    return values


def _item_values(rows: list[str], margin: int) -> list[str]:
    if not rows:
        return []
    try:
        value = _scalar(rows, margin)
    except ValueError:
        return [_loose_scalar(rows[0]), *_loose_items(rows[1:])]
    if not value and _without_comment(rows[0]) in _NULLS:
        return []
    return [value]


def _flow_list(text: str) -> list[str]:
    """`[a, "b"]`, on one line or several. Null items are left out."""
    pattern = re.compile(_FLOW_ITEM)
    values = []
    position = 1
    while match := pattern.match(text, position):
        item = match["item"].strip()
        if item.startswith(_QUOTES):
            values.append(_quoted(item))
        elif item not in _NULLS:
            values.append(_unwrapped(item))
        position = match.end()
        if match["end"] == "]":
            if _from_first_content(text[position:].split("\n")):
                break
            return values
    raise ValueError("not a flat list")


def _scalar(rows: list[str], margin: int) -> str:
    """`margin` is the indent of the key or bullet that the scalar belongs to."""
    opening = rows[0].lstrip()
    if opening.startswith(_QUOTES):
        return _quoted("\n".join(rows).strip())
    if opening.startswith(("|", ">")):
        return _block_scalar(_without_comment(opening), rows[1:], margin)
    if opening.startswith("{"):
        raise ValueError("a mapping")
    return _plain(rows, margin)


def _plain(rows: list[str], margin: int) -> str:
    """Text without quotes, which may go on over indented lines."""
    parts = [_without_comment(rows[0])]
    for row in rows[1:]:
        if row.lstrip().startswith("#"):
            continue
        part = _without_comment(row)
        if part and (_indent(row) <= margin or _has_key(part) or _has_key(parts[0])):
            raise ValueError("not a continuation")
        parts.append(part)
    text = _unwrapped("\n".join(parts).strip())
    return "" if text in _NULLS else text


def _unwrapped(text: str) -> str:
    if "\n" not in text:
        return text
    return re.sub(r"[ \t\n]++", lambda space: _unwrapped_space(space[0]), text)


def _unwrapped_space(space: str) -> str:
    """One line break stands for a space, and each blank line for a line break."""
    breaks = space.count("\n")
    if breaks == 0:
        return space
    if breaks == 1:
        return " "
    return "\n" * (breaks - 1)


def _json_string(text: str) -> str | None:
    """We quote as JSON does, so our own strings are read with no pattern to compile."""
    try:
        return str(json.loads(text))
    except ValueError:
        return None


def _quoted(text: str) -> str:
    if text.startswith('"') and (string := _json_string(text)) is not None:
        return string
    match = re.fullmatch(_QUOTED_VALUE, text)
    if not match:
        raise ValueError("not one quoted string")
    inner = match["quoted"][1:-1]
    if text.startswith("'"):
        return _unwrapped(inner).replace("''", "'")
    unescaped = re.sub(_ESCAPE_OR_SPACE, _unescape, inner)
    return unescaped.encode("utf-16", "surrogatepass").decode("utf-16", "replace")  # joins surrogate pairs


def _unescape(match: re.Match[str]) -> str:
    if match["code"]:
        return chr(int(match["code"][1:], 16))
    if match["joined"] is not None:
        return "\n" * match["joined"].count("\n")
    if match["letter"] is None:
        return _unwrapped_space(match[0])
    if match["letter"] not in _ESCAPES:
        raise ValueError("an unknown escape")
    return _ESCAPES[match["letter"]]


def _block_scalar(header: str, rows: list[str], margin: int) -> str:
    """The lines below `|` or `>`. The header may add their indent, and `-` or `+` for the final line breaks."""
    chomping = header[1:].strip("123456789")
    digit = header[1:].strip("+-")
    if chomping not in ("", "-", "+") or len(digit) > 1:
        raise ValueError("not a block's header")
    if digit:
        indent = margin + int(digit)
    else:
        first_indent = next((_indent(row) for row in rows if row.strip(" ")), 0)
        indent = max(first_indent, margin + 1)
    lines = []
    for row in rows:
        if row[:indent].strip(" "):
            break
        lines.append(row[indent:])
    text = _folded(lines) if header.startswith(">") else "".join(f"{line}\n" for line in lines)
    if chomping == "+":
        return text
    text = text.rstrip("\n")
    if text and chomping != "-":
        text += "\n"
    return text


def _folded(lines: list[str]) -> str:
    """The lines of a `>` block, joined as `_unwrapped` does, except around those that are indented further."""
    parts: list[str] = []
    previous = ""
    blanks = 0
    for line in lines:
        if not line:
            blanks += 1
            continue
        if not previous:
            parts.append("\n" * blanks)
        elif _is_indented(previous) or _is_indented(line):
            parts.append("\n" * (blanks + 1))
        else:
            parts.append("\n" * blanks or " ")
        parts.append(line)
        previous = line
        blanks = 0
    if previous:
        parts.append("\n")
    return "".join(parts) + "\n" * blanks


def _loose_value(first: str, rest: list[str]) -> Value:
    """The first line and any bullets below it, as in `title: [WIP] Fix` or `files: [app/[id]/page.tsx]`."""
    bullets = _loose_items(rest)
    for text in (first.strip(), _without_comment(first)):
        if text.startswith("[") and text.endswith("]"):
            return [_loose_scalar(item) for item in text[1:-1].split(",") if item.strip()] + bullets
    value = _loose_scalar(first)
    if not bullets:
        return value
    if not value:
        return bullets
    return [value, *bullets]


def _loose_items(rows: list[str]) -> list[str]:
    return [_loose_scalar(row.lstrip()[2:]) for row in rows if row.lstrip().startswith(_BULLETS)]


def _loose_scalar(row: str) -> str:
    if _is_empty(row):
        return ""
    whole = row.strip()
    if whole.startswith("{"):
        return whole
    bare = _without_comment(row)
    for text in (whole, bare):
        if len(text) > 1 and text.startswith(_QUOTES) and text[-1] == text[0]:
            return _loose_quoted(text)
    return "" if bare in _NULLS else bare


def _loose_quoted(text: str) -> str:
    try:
        return _quoted(text)
    except ValueError:
        return text[1:-1]
