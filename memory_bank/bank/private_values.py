"""Hiding what the user put in `<private>` when the agent repeats it without the tags.

Each hook is a new process, so a chat's values are kept, as salted hashes. A command, an MCP call and some subagents do
not say which chat they serve, so the values of all chats with a prompt in the last day apply to all that is stored.
"""

import json
import os
import re
import time
from collections.abc import Iterator
from contextlib import suppress

from memory_bank import files, places
from memory_bank.text import redaction

# A value's length, a one-byte checksum of its start that spares most hashing, a salt, and its digest.
Hash = tuple[int, int, str, str]

_DAY = 86400
_KEPT_DAYS = 30
_SHORTEST = 3
# Anywhere but inside a word, unless that starts with a flag or an escape: `-pVALUE`, `\nVALUE`, `%20VALUE`.
_START = r"(?:(?<![A-Za-z0-9])|(?![A-Za-z0-9])|(?<=[-\\][A-Za-z])|(?<=%[0-9A-F]{2}))\S"
_QUOTES = "\"'`“”‘’"


def folder() -> str:
    return os.path.join(places.state_dir(), "private-values")


def note_prompt(key: str, prompt: str) -> None:
    """Keep the hashes of a prompt's private values, and renew the chat's earlier ones."""
    path = os.path.join(folder(), key)
    if values := _values_in(prompt):
        known = _read(path)  # a transcript's prompts are read again at every stop
        hashes = [_hash(value) for value in values if hide(value, known) != redaction.MARK]
        files.make_private_dir(folder())
        files.append(path, "".join(f"\n{json.dumps(each)}" for each in hashes).encode())
    with suppress(FileNotFoundError):
        os.utime(path)
    for other, age in _ages():
        if age > _KEPT_DAYS * _DAY:
            files.remove(other)


def hashes_in(prompt: str) -> list[Hash]:
    """Return a hash of each value in a prompt's private blocks."""
    return list(map(_hash, _values_in(prompt)))


def hide(content: str, hashes: list[Hash] | None = None) -> str:
    """Replace the values that have these hashes, or by default those of recent chats, in any letter case."""
    if hashes is None:
        hashes = [each for path, age in _ages() if age < _DAY for each in _read(path)]
    if not hashes:
        return content
    by_opening: dict[int, list[Hash]] = {}
    for each in hashes:
        by_opening.setdefault(each[1], []).append(each)
    kept = []
    position = 0
    for match in re.finditer(_START, content):
        start = match.start()
        for length, _, salt, digest in by_opening.get(_opening(content[start : start + _SHORTEST]), ()):
            end = start + length
            if end <= position or _splits_word(content, end) or _digest(salt, content[start:end]) != digest:
                continue
            if start >= position:  # else it overlaps the last one, whose mark stands for both
                kept.append(content[position:start] + redaction.MARK)
            position = end
    return "".join(kept) + content[position:]


def _values_in(prompt: str) -> set[str]:
    return {value for block in redaction.private_blocks(prompt) for value in _values(block)}


def _hash(value: str) -> Hash:
    salt = os.urandom(8).hex()
    return len(value), _opening(value), salt, _digest(salt, value)


def _splits_word(content: str, place: int) -> bool:
    around = content[place - 1 : place + 1]
    return len(around) == 2 and around.isascii() and around.isalpha()


def _values(block: str) -> set[str]:
    """Return a block's lines and its words that look like values, also as a URL, JSON or a shell spells them."""
    from urllib.parse import quote

    from memory_bank.text import secret_clues

    found = {line.strip().strip(_QUOTES) for line in block.splitlines()}
    without_secrets = set(_words(redaction.redact(block)))
    found.update(word for word in _words(block) if _looks_like_value(word) or word not in without_secrets)
    found = {value for value in found if len(value) >= _SHORTEST and not secret_clues.is_ordinary(value)}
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
    from memory_bank.text import secret_clues

    is_address = len(word) >= 8 and word.count(".") + word.count("/") >= 2
    return is_address or secret_clues.is_mixed(word)


def _words(block: str) -> Iterator[str]:
    for separators in (r"\s", r"\s=:,;\"'`", r"\s=:,;\"'`/@&?"):
        for word in re.findall(f"[^{separators}]+", block):
            yield word.strip(f"{_QUOTES}.,:;()[]")


def _opening(value: str) -> int:
    """Return a one-byte checksum of a value's first characters."""
    return int.from_bytes(value[:_SHORTEST].lower().encode(errors="replace")) % 251


def _digest(salt: str, value: str) -> str:
    import hashlib  # slow to load, and most hooks hash nothing

    return hashlib.sha256(f"{salt}{value.lower()}".encode(errors="replace")).hexdigest()[:12]


def _read(path: str) -> list[Hash]:
    hashes = []
    for line in files.read_text(path).split("\n"):
        with suppress(ValueError, TypeError):  # an empty or torn line
            length, opening, salt, digest = json.loads(line)
            hashes.append((length, opening, salt, digest))
    return hashes


def _ages() -> Iterator[tuple[str, float]]:
    """Yield each chat's file, with the seconds since that chat's last prompt."""
    with suppress(OSError), os.scandir(folder()) as listing:  # usually there is no such folder
        for each in listing:
            with suppress(FileNotFoundError):
                yield each.path, time.time() - each.stat().st_mtime
