"""Comparing the wording of two instructions. A false match would lose a rule, so one differing word is no match."""

import re
from functools import lru_cache

_FILLER = frozenset(
    ("a", "an", "the", "always", "please", "just", "should", "must", "you", "we", "do", "of", "ever", "всегда")
)
_NEGATIONS = frozenset(("never", "don't", "dont", "no", "not", "instead", "никогда", "не"))
_CONDITIONS = ("for", "in", "on", "when", "if", "before", "after")
_PHRASES = r"(?i)\b(?:make sure (?:to|that)|be sure to|remember to|from now on)\b"
# Marks inside a word stay, since they tell `-f` from `--force` and C from C++.
_EDGES = "\"'`“”‘«»()*!?;:—–。"
_SHARED_TO_BE_RELATED = 0.5


def is_copy(first: str, second: str) -> bool:
    """Return True for the same words in the same order, but for fillers, plurals and a clause moved to the front."""
    lowered = second.lower()
    if not all(word in lowered for word in _plain_words(first)):  # spares comparing thousands word by word
        return False
    return any(reading in _readings(second) for reading in _readings(first))


def fingerprint(rule: str) -> str:
    """Return a text that is the same for a rule and its copies."""
    return " ".join(_readings(rule)[-1])


def is_related(first: str, second: str) -> bool:
    """Return True if two rules are about the same thing: another wording, or a change of mind."""
    ours = set(_words(first)) - {"not"}
    theirs = set(_words(second)) - {"not"}
    shared = ours & theirs
    return len(shared) > 1 and len(shared) >= _SHARED_TO_BE_RELATED * len(ours | theirs)


@lru_cache(maxsize=1)
def _plain_words(rule: str) -> list[str]:
    return [word for word in _words(rule) if word.isalpha() and word != "not"]


def _readings(rule: str) -> list[list[str]]:
    """Return a rule's words as they stand, and with an opening clause last: "For Python, use uv" has both."""
    opening, _, rest = rule.partition(", ")
    if _words(opening)[0] not in _CONDITIONS:
        return [_words(rule)]
    return [_words(rule), _words(f"{rest} {opening}")]


def _words(rule: str) -> list[str]:
    rule = re.sub(_PHRASES, " ", rule.replace("’", "'")).replace("rather than", "not")
    words = [_normalise_word(word) for word in rule.split()]
    return [word for word in words if word] or [rule.lower()]


def _normalise_word(word: str) -> str:
    """Return a word as it is compared: "" for filler, "not" for any negation, and else without case or plural."""
    word = word.lstrip(_EDGES).rstrip(f"{_EDGES}.,")
    if word.startswith("-"):  # letter case counts in a flag
        return word
    word = word.lower()
    if word in _FILLER:
        return ""
    if word in _NEGATIONS:
        return "not"
    if word.isalpha() and len(word) > 2 and word not in ("https", "ftps") and not word.endswith("ss"):
        return word.removesuffix("s")
    return word
