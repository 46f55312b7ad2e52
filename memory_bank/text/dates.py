"""Dates as people spell them, and putting dated things newest first."""

import re
import time
from collections.abc import Callable, Sequence
from typing import TypeVar

Stamp = tuple[int, int, int, int, int]
T = TypeVar("T")

MONTHS = (
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
)
_ISO = r"(?<!\d)(\d{4})[-/.年](\d\d?)[-/.月](\d\d?)(?!\d)(?:[ T_,]{1,2}(\d\d?)[:-]?(\d\d))?"
_NUMERIC = r"(?<![\d.])(\d\d?)([/.-])(\d\d?)\2(\d{4})(?!\d)(?:[ ,]{1,2}(\d\d?):(\d\d))?"
_DAY = r"(\d\d?)(?:st|nd|rd|th)?"
_WORDED = rf"(?i)\b(?:{_DAY}[ .-]{{1,2}}([a-z]{{3,9}})|([a-z]{{3,9}})\.? {_DAY})[ ,.-]{{1,2}}(\d{{4}})\b"


def month_number(word: str) -> int:
    word = word.lower()
    return next((number for number, name in enumerate(MONTHS, 1) if len(word) > 2 and name.startswith(word)), 0)


def _has_year(text: str) -> bool:
    """A cheap test that spares most text the compiling of three patterns."""
    return ("20" in text or "19" in text) and sum(map(str.isdigit, text[:400])) > 4


def find(text: str, *, day_first: bool = True) -> Stamp | None:
    """The first date in a text. `day_first` settles only what the date itself leaves open, such as 01/02/2026."""
    if not _has_year(text):
        return None
    if match := re.search(_ISO, text):
        year, month, day, hour, minute = (int(part or 0) for part in match.groups())
    elif match := re.search(_NUMERIC, text):
        day, month, year, hour, minute = (int(match[group] or 0) for group in (1, 3, 4, 5, 6))
        if month > 12 or (day <= 12 and not day_first and match[2] != "."):
            day, month = month, day
    elif match := re.search(_WORDED, text):
        day, month, year = int(match[1] or match[4]), month_number(match[2] or match[3]), int(match[5])
        hour = minute = 0
    else:
        return None
    return (year, month, day, hour, minute) if 1 <= month <= 12 and 1 <= day <= 31 else None


def find_all(texts: Sequence[str]) -> list[Stamp | None]:
    """A date for each text. One that can only be month first shows how the others are meant."""
    others = (text for text in texts if _has_year(text) and not re.search(_ISO, text))
    month_first = any((match := re.search(_NUMERIC, text)) and int(match[3]) > 12 for text in others)
    return [find(text, day_first=not month_first) for text in texts]


def newest_first(things: Sequence[T], text_of: Callable[[T], str]) -> list[T]:
    """The dated things only. Ties follow the direction in which the list runs."""
    stamps = find_all([text_of(thing) for thing in things])
    dated = [(stamp, thing) for stamp, thing in zip(stamps, things, strict=True) if stamp]
    if dated and dated[0][0] <= dated[-1][0]:
        dated.reverse()
    # By time only where every entry of the day has one.
    untimed = {stamp[:3] for stamp, _ in dated if stamp[3:] == (0, 0)}
    dated.sort(key=lambda pair: pair[0][:3] if pair[0][:3] in untimed else pair[0], reverse=True)
    return [thing for _, thing in dated]


def epoch(text: str) -> float:
    """The first date in a text as local time, or 0."""
    stamp = find(text)
    return time.mktime((*stamp, 0, 0, 0, -1)) if stamp and stamp[0] >= 1971 else 0.0


def day(moment: float | None = None) -> str:
    return time.strftime("%Y-%m-%d", time.localtime(moment))


def minute(moment: float | None = None) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(moment))
