"""Making text fit to store: valid, of bounded size, and free of secrets, private values and this machine's paths."""

import json
import os
import re
import time
from collections.abc import Iterator
from contextlib import suppress

from memory_bank import files, places, text
from memory_bank.bank.model import Bank
from memory_bank.errors import MemoryBankError
from memory_bank.text import redaction, secret_clues

MAX_TEXT_CHARS = 200_000

# A value's length, a one-byte checksum of its start that spares most hashing, a salt, and its digest.
ValueHash = tuple[int, int, str, str]

_DAY = 86400
_KEPT_DAYS = 30
_MIN_VALUE_CHARS = 3
# Anywhere but inside a word, unless that starts with a flag or an escape: `-pVALUE`, `\nVALUE`, `%20VALUE`.
_VALUE_START = r"(?:(?<![A-Za-z0-9])|(?![A-Za-z0-9])|(?<=[-\\][A-Za-z])|(?<=%[0-9A-F]{2}))\S"
_QUOTES = "\"'`“”‘’"


def clean(content: str, bank: Bank | None, limit: int | None = None) -> str:
    """Return text that is safe to store: printable, redacted, without local paths, and shortened to about `limit`."""
    content = text.printable(strip_and_shorten(content, limit))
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


def strip_and_shorten(content: str, limit: int | None) -> str:
    """Remove colours, private text and keys. Past `limit` characters the middle goes, since both ends matter."""
    content = redaction.strip_blocks(text.without_colours(content))
    return hide_private_values(_without_middle(content, limit))


def _without_middle(content: str, limit: int | None) -> str:
    if not limit or len(content) <= limit:
        return content
    # Cut between words: half a token would no longer be recognised.
    head = _without_cut_end(content[: limit // 3])
    tail = _without_cut_start(content[-limit * 2 // 3 :])
    return f"{head}\n[… {len(content) - len(head) - len(tail):,} characters left out …]\n{tail}"


def _without_cut_end(head: str) -> str:
    """Drop the last word, which the cut may have split, unless the text ends in a character that is not ASCII."""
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


# Private values
#
# What the user puts in `<private>` stays hidden when the agent repeats it without the tags. Each hook is a new process,
# so a chat's values are kept, as salted hashes. Commands, MCP calls and some subagents do not say which chat they
# serve, so the values of every chat with a prompt in the last day are hidden in all that is stored.


def private_values_folder() -> str:
    """Return the folder that has a file of hashes for each chat with private values."""
    return os.path.join(places.state_dir(), "private-values")


def remember_private_values(key: str, prompt: str) -> None:
    """Keep the hashes of a prompt's private values, and renew the chat's earlier ones."""
    path = os.path.join(private_values_folder(), key)
    if values := _private_values_in(prompt):
        known = _read_hashes(path)  # a transcript's prompts are read again at every stop
        hashes = [_hash(value) for value in values if hide_private_values(value, known) != redaction.MARK]
        files.make_private_dir(private_values_folder())
        files.append(path, "".join(f"\n{json.dumps(each)}" for each in hashes).encode())
    with suppress(FileNotFoundError):
        os.utime(path)
    for other, age in _hash_file_ages():
        if age > _KEPT_DAYS * _DAY:
            files.remove(other)


def private_value_hashes(prompt: str) -> list[ValueHash]:
    """Return a hash of each value in a prompt's private blocks."""
    return list(map(_hash, _private_values_in(prompt)))


def redact_all(content: str) -> str:
    """Return the text without secrets, and without the private values of recent chats."""
    return redaction.redact(hide_private_values(content))


def hide_private_values(content: str, hashes: list[ValueHash] | None = None) -> str:
    """Replace the values that have these hashes, or by default those of recent chats, in any letter case."""
    if hashes is None:
        hashes = [each for path, age in _hash_file_ages() if age < _DAY for each in _read_hashes(path)]
    if not hashes:
        return content
    by_opening: dict[int, list[ValueHash]] = {}
    for each in hashes:
        by_opening.setdefault(each[1], []).append(each)
    kept = []
    position = 0
    for match in re.finditer(_VALUE_START, content):
        start = match.start()
        for length, _, salt, digest in by_opening.get(_prefix_checksum(content[start : start + _MIN_VALUE_CHARS]), ()):
            end = start + length
            if end <= position or _splits_word(content, end) or _digest(salt, content[start:end]) != digest:
                continue
            if start >= position:  # else it overlaps the last one, whose mark stands for both
                kept.append(content[position:start] + redaction.MARK)
            position = end
    return "".join(kept) + content[position:]


def _private_values_in(prompt: str) -> set[str]:
    return {value for block in redaction.private_blocks(prompt) for value in _values_in_block(block)}


def _hash(value: str) -> ValueHash:
    salt = os.urandom(8).hex()
    return len(value), _prefix_checksum(value), salt, _digest(salt, value)


def _splits_word(content: str, place: int) -> bool:
    around = content[place - 1 : place + 1]
    return len(around) == 2 and around.isascii() and around.isalpha()


def _values_in_block(block: str) -> set[str]:
    """Return a block's lines and its words that look like values, also as a URL, JSON or a shell spells them."""
    from urllib.parse import quote

    found = {line.strip().strip(_QUOTES) for line in block.splitlines()}
    without_secrets = set(_words(redaction.redact(block)))
    found.update(word for word in _words(block) if _looks_like_value(word) or word not in without_secrets)
    found = {value for value in found if len(value) >= _MIN_VALUE_CHARS and not secret_clues.is_ordinary(value)}
    return {
        spelling
        for value in found
        for spelling in (
            value,
            quote(value, "", errors="replace"),
            json.dumps(value)[1:-1],
            value.replace("'", "'\\''"),
        )
    }


def _looks_like_value(word: str) -> bool:
    is_address = len(word) >= 8 and word.count(".") + word.count("/") >= 2
    return is_address or secret_clues.is_mixed(word)


def _words(block: str) -> Iterator[str]:
    for separators in (r"\s", r"\s=:,;\"'`", r"\s=:,;\"'`/@&?"):
        for word in re.findall(f"[^{separators}]+", block):
            yield word.strip(f"{_QUOTES}.,:;()[]")


def _prefix_checksum(value: str) -> int:
    """Return a one-byte checksum of a value's first characters."""
    return int.from_bytes(value[:_MIN_VALUE_CHARS].lower().encode(errors="replace")) % 251


def _digest(salt: str, value: str) -> str:
    return files.sha256(f"{salt}{value.lower()}".encode(errors="replace"))[:12]


def _read_hashes(path: str) -> list[ValueHash]:
    hashes = []
    for line in files.read_text(path).split("\n"):
        with suppress(ValueError, TypeError):  # an empty or torn line
            length, opening, salt, digest = json.loads(line)
            hashes.append((length, opening, salt, digest))
    return hashes


def _hash_file_ages() -> Iterator[tuple[str, float]]:
    """Yield each chat's file, with the seconds since that chat's last prompt."""
    folder = private_values_folder()
    if not os.access(folder, os.F_OK):  # as is usual; this is asked for every text, and an exception is slow
        return
    with suppress(OSError), os.scandir(folder) as listing:
        for each in listing:
            with suppress(FileNotFoundError):
                yield each.path, time.time() - each.stat().st_mtime
