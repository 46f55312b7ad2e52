"""Plain text: making it printable, measuring and clipping it. The modules beside this one read its formats."""

import re

_CONTROLS = dict.fromkeys([*range(9), 11, 12, *range(14, 32), 127]) | dict.fromkeys((0x85, 0x2028, 0x2029), "\n")


def without_colours(text: str) -> str:
    return re.sub(r"\x1b\[[0-?]*+[ -/]*+[@-~]", "", text) if "\x1b" in text else text


def slug(title: str) -> str:
    return re.sub(r"[\W_]+", "-", title.lower()).strip("-")[:48].strip("-")


def printable(text: str) -> str:
    if not text.isascii():
        try:
            text.encode()
        except UnicodeEncodeError:  # half a surrogate pair, which JSON allows and UTF-8 does not
            text = re.sub("[\ud800-\udfff]", "\ufffd", text)
    return text.replace("\r\n", "\n").replace("\r", "\n").translate(_CONTROLS)


def one_line(text: str, limit: int | None = None) -> str:
    """Collapse white space, and clip to `limit` UTF-8 bytes."""
    return clip(" ".join(text.split()), limit) if limit else " ".join(text.split())


def clip(text: str, limit: int) -> str:
    data = text[: limit + 1].encode()
    if len(data) <= limit:
        return text
    kept = data[: max(limit - 3, 0)].decode(errors="ignore")
    space = kept.rfind(" ")
    return (kept[:space] if space > len(kept) * 0.8 else kept).rstrip() + "…"


def size(text: str) -> int:
    return len(text.encode())


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
