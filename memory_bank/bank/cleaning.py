"""Making text fit to store: valid, free of secrets and of this machine's paths, and of bounded size."""

import re

from memory_bank import places, text
from memory_bank.bank.model import Bank
from memory_bank.text import redaction


def clean(content: str, bank: Bank, limit: int | None = None) -> str:
    return redaction.redact(_without_local_paths(text.printable(without_blocks(content, limit)), bank)).strip()


def without_blocks(content: str, limit: int | None) -> str:
    """No colours, private blocks or keys. Past `limit` characters the middle goes, since both ends matter."""
    content = redaction.strip_blocks(text.without_colours(content))
    if not limit or len(content) <= limit:
        return content
    # Cut between words: half a token would no longer be recognised.
    head, tail = content[: limit // 3], content[-limit * 2 // 3 :]
    head = head[: max(head.rfind("\n"), head.rfind(" "), 0)] if head[-1].isascii() else head
    tail = "".join(tail.split("\n", 1)[1:] or tail.split(" ", 2)[2:]) if tail[0].isascii() else tail
    return f"{head}\n[… {len(content) - len(head) - len(tail):,} characters left out …]\n{tail}"


def _without_local_paths(content: str, bank: Bank) -> str:
    for folder, inside, itself in ((bank.project, "", "."), (places.home(), "~/", "~")):
        if len(folder) > 1 and folder in content:
            edge = rf"(?<![\w.-]){re.escape(folder)}"
            content = re.sub(rf"{edge}(?![\w-]|\.\w)", itself, re.sub(rf"{edge}[/\\](?=[\w.])", inside, content))
    return content
