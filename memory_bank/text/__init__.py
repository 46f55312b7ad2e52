"""Plain text: making it printable, measuring and clipping it. The modules beside this one read its formats."""

import re

# For `str.translate`: control characters go, but for tabs and line breaks, and Unicode's line breaks become ours.
_CONTROLS = dict.fromkeys([*range(9), 11, 12, *range(14, 32), 127]) | dict.fromkeys((0x85, 0x2028, 0x2029), "\n")


def without_colours(text: str) -> str:
    """Return the text without a terminal's escape sequences."""
    if "\x1b" not in text:
        return text
    return re.sub(r"\x1b\[[0-?]*+[ -/]*+[@-~]", "", text)


def slug(title: str) -> str:
    """Return a title as lower-case words with hyphens, for a file's name."""
    hyphenated = re.sub(r"[\W_]+", "-", title.lower()).strip("-")
    return hyphenated[:48].strip("-")


def printable(text: str) -> str:
    """Return the text as valid UTF-8, with LF endings and no control characters."""
    if text.replace("\n", "").replace("\t", "").isprintable():
        return text
    try:
        text.encode()
    except UnicodeEncodeError:  # half a surrogate pair, which JSON allows and UTF-8 does not
        text = re.sub("[\ud800-\udfff]", "\ufffd", text)
    return text.replace("\r\n", "\n").replace("\r", "\n").translate(_CONTROLS)


def one_line(text: str, limit: int | None = None) -> str:
    """Collapse white space, and clip to `limit` UTF-8 bytes."""
    line = " ".join(text.split())
    if limit:
        return clip(line, limit)
    return line


def clip(text: str, limit: int) -> str:
    """Return at most `limit` UTF-8 bytes, with "…" for the rest. The cut is between words if that loses little."""
    data = text[: limit + 1].encode()
    if len(data) <= limit:
        return text
    kept = data[: max(limit - size("…"), 0)].decode(errors="ignore")
    space = kept.rfind(" ")
    if space > len(kept) * 0.8:
        kept = kept[:space]
    return kept.rstrip() + "…"


def size(text: str) -> int:
    """Return the text's length in UTF-8 bytes."""
    return len(text.encode())


def count(number: int, noun: str) -> str:
    """Return a number with its noun, as in "1 chat" or "1,200 chats"."""
    if number == 1:
        return f"{number:,} {noun}"
    return f"{number:,} {noun}s"
