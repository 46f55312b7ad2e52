"""Making text fit to store: valid, free of secrets and of this machine's paths, and of bounded size."""

import re

from memory_bank import places, text
from memory_bank.bank import private_values
from memory_bank.bank.model import Bank
from memory_bank.errors import MemoryBankError
from memory_bank.text import redaction

MAX_TEXT_CHARS = 200_000


def clean(content: str, bank: Bank | None, limit: int | None = None) -> str:
    """Return text that is safe to store: printable, redacted, without local paths, and shortened to about `limit`."""
    content = text.printable(without_blocks(content, limit))
    content = _without_local_paths(content, bank)
    return redaction.redact(content).strip()


def clean_or_refuse(value: str, what: str, bank: Bank | None) -> str:
    """Clean text that someone asked us to store, and refuse it if it is empty or too long. `what` names it then."""
    if len(value) > MAX_TEXT_CHARS:
        raise MemoryBankError(f"the {what} is over the limit of {MAX_TEXT_CHARS:,} characters; shorten or split it")
    cleaned = clean(value, bank)
    if not cleaned:
        raise MemoryBankError(f"the {what} is empty; give some text")
    return cleaned


def without_blocks(content: str, limit: int | None) -> str:
    """Remove colours, private text and keys. Past `limit` characters the middle goes, since both ends matter."""
    content = redaction.strip_blocks(text.without_colours(content))
    return private_values.hide(_without_middle(content, limit))


def _without_middle(content: str, limit: int | None) -> str:
    if not limit or len(content) <= limit:
        return content
    # Cut between words: half a token would no longer be recognised.
    head = _without_cut_end(content[: limit // 3])
    tail = _without_cut_start(content[-limit * 2 // 3 :])
    return f"{head}\n[… {len(content) - len(head) - len(tail):,} characters left out …]\n{tail}"


def _without_cut_end(head: str) -> str:
    """Drop the last word, which the cut may have split."""
    if not head[-1].isascii():  # no token, and perhaps a script without spaces
        return head
    last_gap = max(head.rfind("\n"), head.rfind(" "), 0)
    return head[:last_gap]


def _without_cut_start(tail: str) -> str:
    """Drop the first line, or the first two words if there is only one line."""
    if not tail[0].isascii():
        return tail
    if "\n" in tail:
        return tail.partition("\n")[2]
    after_first_word = tail.partition(" ")[2]
    return after_first_word.partition(" ")[2]


def _without_local_paths(content: str, bank: Bank | None) -> str:
    if bank:
        content = _abbreviate(content, bank.project, as_prefix="", alone=".")
    return _abbreviate(content, places.home(), as_prefix="~/", alone="~")


def _abbreviate(content: str, folder: str, *, as_prefix: str, alone: str) -> str:
    """Replace a folder's path, both where it starts a longer path and where it stands alone."""
    if len(folder) <= 1 or folder not in content:
        return content
    start = rf"(?<![\w.-]){re.escape(folder)}"
    content = re.sub(rf"{start}[/\\](?=[\w.])", as_prefix, content)
    if folder not in content:  # spares compiling the second pattern
        return content
    return re.sub(rf"{start}(?![\w-]|\.\w)", alone, content)
