"""Making text fit to store: valid, free of secrets and of this machine's paths, and of bounded size."""

import re

from memory_bank import places
from memory_bank.bank import redaction
from memory_bank.bank.model import Bank

_CONTROLS = dict.fromkeys([*range(9), 11, 12, *range(14, 32), 127]) | dict.fromkeys((0x85, 0x2028, 0x2029), "\n")


def clean(text: str, bank: Bank, limit: int | None = None) -> str:
    return redaction.redact(_without_local_paths(printable(without_blocks(text, limit)), bank)).strip()


def without_blocks(text: str, limit: int | None) -> str:
    """No colours, private blocks or keys. Past `limit` characters the middle goes, since both ends matter."""
    text = redaction.strip_blocks(without_colours(text))
    if not limit or len(text) <= limit:
        return text
    # Cut between words: half a token would no longer be recognised.
    head, tail = text[: limit // 3], text[-limit * 2 // 3 :]
    head = head[: max(head.rfind("\n"), head.rfind(" "), 0)] if head[-1].isascii() else head
    tail = "".join(tail.split("\n", 1)[1:] or tail.split(" ", 2)[2:]) if tail[0].isascii() else tail
    return f"{head}\n[… {len(text) - len(head) - len(tail):,} characters left out …]\n{tail}"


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


def _without_local_paths(text: str, bank: Bank) -> str:
    for folder, inside, itself in ((bank.project, "", "."), (places.home(), "~/", "~")):
        if len(folder) > 1 and folder in text:
            edge = rf"(?<![\w.-]){re.escape(folder)}"
            text = re.sub(rf"{edge}(?![\w-]|\.\w)", itself, re.sub(rf"{edge}[/\\](?=[\w.])", inside, text))
    return text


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
