"""The span of time that a query names."""

import re
import time
from typing import NamedTuple

from memory_bank.text import dates

_HOUR = 3600
DAY = 86400
_FADE = 14 * DAY
# How many days before today each one starts and ends.
_RELATIVE = {"yesterday": (1, 0), "вчера": (1, 0), "last week": (14, 0), "this week": (7, -1)}
_WORDS_BEFORE_A_MONTH = ("in", "during", "of", "since")
_MOST_CHARS = 2000


class Period(NamedTuple):
    start: float
    end: float

    def closeness(self, started: float, ended: float) -> float:
        """1 for a record within the period, fading over the next two weeks: people tell of things afterwards."""
        if not started or ended < self.start - DAY:
            return 0.0
        distance = max(started - self.end + _HOUR, self.start - ended, 0)
        return max(0.0, 1 - distance / _FADE)


def named_in(query: str, latest: float) -> Period | None:
    """A month or day with no year is the last one up to `latest`, the time of the newest record."""
    stamp = dates.find(query)
    if stamp:
        return _day(*stamp[:3])
    lowered = query.lower()
    return _relative_to_today(lowered) or _by_month_name(lowered, latest) or _by_month_number(lowered)


def _relative_to_today(query: str) -> Period | None:
    for phrase, (days_to_start, days_to_end) in _RELATIVE.items():
        if phrase in query:
            today = _midnight(*time.localtime()[:3])
            return Period(today - days_to_start * DAY, today - days_to_end * DAY)
    return None


def _by_month_name(query: str, latest: float) -> Period | None:
    """As in "in march", "march 3rd" and "mar 2025"."""
    if not any(month[:3] in query for month in dates.MONTHS):
        return None
    without_ordinals = re.sub(r"(?<=\d)(?:st|nd|rd|th)\b", "", query[:_MOST_CHARS])
    words = re.findall(r"[a-z]+|\d+", without_ordinals)
    for position, word in enumerate(words):
        month = dates.month_number(word)
        if not month:
            continue
        around = words[max(position - 1, 0) : position + 3]
        year = _year_among(around)
        day = _day_among(around[:3])
        # "May" and "mar" are ordinary words too, so a month needs some sign of being one.
        is_plainly_a_month = word in dates.MONTHS and (day or around[0] in _WORDS_BEFORE_A_MONTH)
        if not year and not is_plainly_a_month:
            continue
        year = year or _last_year_with(month, latest)
        if day:
            return _day(year, month, day)
        return _month(year, month)
    return None


def _by_month_number(query: str) -> Period | None:
    """As in "2025-03"."""
    if "20" not in query:  # spares compiling the pattern
        return None
    match = re.search(r"\b(20\d\d)-(0[1-9]|1[0-2])\b", query)
    if not match:
        return None
    return _month(int(match[1]), int(match[2]))


def _year_among(words: list[str]) -> int | None:
    for word in words:
        if len(word) == 4 and word.startswith(("19", "20")):
            return int(word)
    return None


def _day_among(words: list[str]) -> int | None:
    for word in words:
        if word.isdecimal() and len(word) <= 2 and 1 <= int(word) <= 31:
            return int(word)
    return None


def _last_year_with(month: int, latest: float) -> int:
    newest = time.localtime(latest)
    if month > newest.tm_mon:
        return newest.tm_year - 1
    return newest.tm_year


def _day(year: int, month: int, day: int) -> Period:
    start = _midnight(year, month, day)
    return Period(start, start + DAY)


def _month(year: int, month: int) -> Period:
    if month == 12:
        return Period(_midnight(year, 12), _midnight(year + 1, 1))
    return Period(_midnight(year, month), _midnight(year, month + 1))


def _midnight(year: int, month: int, day: int = 1) -> float:
    return time.mktime((max(year, 1971), month, day, 0, 0, 0, 0, 0, -1))
