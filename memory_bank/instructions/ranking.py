"""Which sayings are likeliest to be standing instructions. No sign is enough alone, so they are added up."""

import math
import re
from collections import defaultdict
from itertools import pairwise

from memory_bank.instructions.sayings import Saying
from memory_bank.search import vocabulary


def _words(listed: str) -> frozenset[str]:
    return frozenset(listed.split())


# Folded, so without apostrophes.
_LASTING = _words(
    """always never remember whenever every convention conventions prefer future rule policy standard standards
    всегда никогда запомни siempre nunca sempre immer niemals toujours jamais"""
)
_CORRECTING = _words(
    """no not dont stop instead rather avoid again already shouldnt should must only without first before please use
    using keep why не нет нельзя вместо снова nicht nein kein statt pas non não"""
)
_OBJECTING_STARTS = _words("no nah nope hmm but wait please dont stop нет не nein non não")
_DESCRIBING_STARTS = _words("what whats how where which when the this it i if so")
_PEOPLE = _words("we lets you our")
_CODE = re.compile(r"\d|\w/\w|[a-z][A-Z]|\w_\w|`")  # a number, a path or a name belongs to one task
_UNSPACED_LASTING = re.compile("总是|永远|始终|每次|以后|记住|必ず|常に|今後|毎回|絶対|항상|절대|앞으로")
_UNSPACED_CORRECTING = re.compile("不要|别|不能|禁止|必须|ないで|ではなく|使って|하지 ?마|말고|대신")
_EMPTY_WORDS = vocabulary.STOP_WORDS | _words("get go im ive lets like make maybe need now ok okay think want yeah yes")
_STEM_CHARS = 5
_USUAL_BYTES = 60
_CANNED_CHATS = 3

# The weight of each sign.
_REPEATED = 1.0
_RECURRING = 0.4
_LASTS = 1.5
_CORRECTS = 1.25
_OBJECTS = 1.0
_ADDRESSES = 0.5
_IN_DIALOG = 0.5
_DESCRIBES = -0.75
_NAMES_CODE = -0.5
_OPENS_CHAT = -0.5
_LENGTH = -1.25
_CROWDED = -0.5


def ranked(sayings: list[Saying]) -> list[Saying]:
    """The likeliest first. Equals keep their order."""
    chats_by_phrase: dict[tuple[str, str], set[str]] = defaultdict(set)
    for saying in sayings:
        chats = set() if _is_canned(saying) else saying.chats
        for phrase in _phrases(saying):
            chats_by_phrase[phrase] |= chats

    def score(saying: Saying) -> float:
        recurrence = max((len(chats_by_phrase[phrase]) for phrase in _phrases(saying)), default=1)
        return _RECURRING * math.log(max(recurrence, 1)) + _wording(saying) + _circumstances(saying)

    return sorted(sayings, key=score, reverse=True)


def _is_canned(saying: Saying) -> bool:
    """Return True if a saying looks like a button's text, whose repeats show no wish.

    That is a whole message, the same to the letter in several chats, with a capital and a full stop and no word of a
    wish. People vary what they type again.
    """
    if len(saying.chats) < _CANNED_CHATS or any(each.message != saying.text for each in saying.occasions):
        return False
    is_typeset = saying.text[0].isupper() and saying.text.endswith(".")
    return is_typeset and (_LASTING | _CORRECTING | _PEOPLE).isdisjoint(saying.words)


def _phrases(saying: Saying) -> set[tuple[str, str]]:
    """Neighbouring words that carry meaning, by which a wish is known when it is put another way."""
    stems = [word.removesuffix("s")[:_STEM_CHARS] for word in saying.words if word not in _EMPTY_WORDS]
    return {(min(pair), max(pair)) for pair in pairwise(stems)}


def _wording(saying: Saying) -> float:
    lasts = not _LASTING.isdisjoint(saying.words) or bool(_UNSPACED_LASTING.search(saying.text))
    corrections = len(_CORRECTING.intersection(saying.words)) + len(_UNSPACED_CORRECTING.findall(saying.text))
    length = math.log(max(len(saying.text) / _USUAL_BYTES, 1))
    start = saying.words[:1]
    total = _CORRECTS * math.sqrt(corrections)
    if lasts:
        total += _LASTS
    if _OBJECTING_STARTS.intersection(start):
        total += _OBJECTS
    if _PEOPLE.intersection(saying.words):
        total += _ADDRESSES
    if _DESCRIBING_STARTS.intersection(start):
        total += _DESCRIBES
    if _CODE.search(saying.text):
        total += _NAMES_CODE
    return total + _LENGTH * length


def _circumstances(saying: Saying) -> float:
    occasions = saying.occasions
    return (
        _REPEATED * math.log(1 if _is_canned(saying) else len(saying.chats))
        + _IN_DIALOG * any(each.is_reply for each in occasions)
        + _OPENS_CHAT * all(each.opens_chat for each in occasions)
        + _CROWDED * math.log(min(each.among for each in occasions))
    )
