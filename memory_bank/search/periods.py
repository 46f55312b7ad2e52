"""The span of time that a query names."""

import re
import time
from typing import NamedTuple

from memory_bank.text import dates

DAY = 86400


class Period(NamedTuple):
    start: float
    end: float

    def closeness(self, started: float, ended: float) -> float:
        """1 for a record within the period, fading over the next two weeks: people tell of things afterwards."""
        if not started or ended < self.start - DAY:
            return 0.0
        return max(0.0, 1 - max(started - self.end + 3600, self.start - ended, 0) / (14 * DAY))


def _midnight(year: int, month: int, day: int = 1) -> float:
    return time.mktime((max(year, 1971), month, day, 0, 0, 0, 0, 0, -1))


def named_in(query: str, latest: float) -> Period | None:
    """A month or day with no year is the last one up to `latest`, the time of the newest record."""
    if stamp := dates.find(query):
        return Period(_midnight(*stamp[:3]), _midnight(*stamp[:3]) + DAY)
    lowered, today = query.lower(), _midnight(*time.localtime()[:3])
    for phrase, first, last in (("yesterday", 1, 0), ("вчера", 1, 0), ("last week", 14, 0), ("this week", 7, -1)):
        if phrase in lowered:
            return Period(today - first * DAY, today - last * DAY)
    if not any(month[:3] in lowered for month in dates.MONTHS) and "20" not in lowered:
        return None
    words = re.findall(r"[a-z]+|\d+", re.sub(r"(?<=\d)(?:st|nd|rd|th)\b", "", lowered[:2000]))
    for index, word in enumerate(words):
        around = words[max(index - 1, 0) : index + 3]
        year = next((int(near) for near in around if len(near) == 4 and near.startswith(("19", "20"))), 0)
        day = next((int(near) for near in around[:3] if near.isdecimal() and len(near) < 3 and 0 < int(near) < 32), 0)
        is_month = year or (word in dates.MONTHS and (day or around[0] in ("in", "during", "of", "since")))
        if is_month and (month := dates.month_number(word)):
            newest = time.localtime(latest)
            year = year or newest.tm_year - (month > newest.tm_mon)
            start = _midnight(year, month, day or 1)
            return Period(start, start + DAY if day else _midnight(year + month // 12, month % 12 + 1))
    if match := re.search(r"\b(20\d\d)-(0[1-9]|1[0-2])\b", lowered):
        year, month = int(match[1]), int(match[2])
        return Period(_midnight(year, month), _midnight(year + month // 12, month % 12 + 1))
    return None
