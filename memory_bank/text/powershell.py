"""Writing a program's call as a line of PowerShell, and reading such a line back."""

import re
from collections.abc import Iterable

_QUOTES = "'‘’‚‛"  # PowerShell takes any of these for a single quote
_FLAG = "-[A-Za-z]"
_WORD = f"{_FLAG}|'(?:[^{_QUOTES}]|[{_QUOTES}]{{2}})*'"


def quoted(word: str) -> str:
    return "'" + re.sub(f"[{_QUOTES}]", r"\g<0>\g<0>", word) + "'"


def call(words: Iterable[str]) -> str:
    """No word may be empty or hold a double quote: Windows PowerShell 5 drops those on the way to a program."""
    return "& " + " ".join(word if re.fullmatch(_FLAG, word) else quoted(word) for word in words)


def words_of(line: str) -> list[str]:
    """The words that `call` was given. Any other line has none."""
    words = [_unquoted(word) for word in re.findall(_WORD, line)]
    return words if call(words) == line else []


def _unquoted(word: str) -> str:
    if not word.startswith("'"):
        return word
    return re.sub(f"[{_QUOTES}]([{_QUOTES}])", r"\1", word[1:-1])
