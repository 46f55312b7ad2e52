"""The moment that a person means by "since …"."""

import calendar
import re
from datetime import datetime, timedelta

from memory_bank.errors import MemoryBankError
from memory_bank.text import dates

EXAMPLES = "2026-03-05, '5 March', yesterday, monday, 7d or '2 weeks ago'"
_MOST_CHARS = 100
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_SECONDS = {"seconds": 1, "minutes": 60, "hours": 3600, "days": 86400, "weeks": 7 * 86400}
_MONTHS = {"months": 1, "years": 12}
_ABBREVIATIONS = {"hr": "hours", "wk": "weeks", "yr": "years", "mins": "minutes", "hrs": "hours"}
_NUMBERS = {"a": 1, "an": 1, "last": 1, "past": 1, "one": 1, "two": 2, "three": 3, "four": 4, "five": 5, "six": 6}
# 7d, 2 weeks ago, 2.weeks.ago, the last 3 days, a month ago, last week
_SPAN = r"""(?x)
    (?:the[ ])? (?:(?:last|past)[ ])?
    (?: (?P<digits>\d{1,6}) [ .]? | (?P<word>[a-z]+) [ ] )
    (?P<unit>[a-z]+) (?:[ .]ago)?
"""
# 5 march, 5th of march, march 5, mar 2026, last march
_MONTH = r"""(?x)
    (?:last[ ])? (?: (?P<before>\d\d?) (?:st|nd|rd|th)? [ ] (?:of[ ])? )? (?P<month>[a-z]+) \.?
    (?: [ ] (?P<after>\d\d?) (?:st|nd|rd|th)? )? (?: ,? [ ] (?P<year>\d{4}) )?
"""


def parse(typed: str, now: datetime | None = None) -> float:
    """In seconds since the epoch. A day, month or year stands for its start, in local time."""
    now = now or datetime.now()
    words = " ".join(typed[:_MOST_CHARS].lower().split())
    try:
        for reader in (_named_day, _span, _month, _numeric):
            if moment := reader(words, now):
                return moment.timestamp()
    except (ValueError, OverflowError, OSError):  # such as 30 February
        pass
    raise MemoryBankError(f"{typed[:_MOST_CHARS]!r} is not a date; give one such as {EXAMPLES}")


def _named_day(words: str, now: datetime) -> datetime | None:
    today = datetime(now.year, now.month, now.day)
    named = {
        "today": today,
        "yesterday": today - timedelta(days=1),
        "this week": today - timedelta(days=today.weekday()),
        "this month": today.replace(day=1),
        "this year": today.replace(month=1, day=1),
    }
    if words in named:
        return named[words]
    name = words.removeprefix("last ")
    for number, weekday in enumerate(_WEEKDAYS):
        if len(name) >= 3 and weekday.startswith(name):
            days_back = (today.weekday() - number) % 7
            if not days_back and name != words:
                days_back = 7
            return today - timedelta(days=days_back)
    return None


def _span(words: str, now: datetime) -> datetime | None:
    match = re.fullmatch(_SPAN, words)
    if not match or (match["word"] and match["word"] not in _NUMBERS):
        return None
    count = int(match["digits"] or _NUMBERS[match["word"]])
    start = _ABBREVIATIONS.get(match["unit"], match["unit"])
    for unit, seconds in _SECONDS.items():  # before months, so that `m` is minutes
        if unit.startswith(start):
            return datetime.fromtimestamp(now.timestamp() - count * seconds)
    for unit, months in _MONTHS.items():
        if unit.startswith(start):
            return _months_before(now, count * months)
    return None


def _months_before(now: datetime, count: int) -> datetime:
    year, months_past = divmod(now.year * 12 + now.month - 1 - count, 12)
    month = months_past + 1
    _, days = calendar.monthrange(year, month)
    return now.replace(year=year, month=month, day=min(now.day, days))


def _month(words: str, now: datetime) -> datetime | None:
    """With no year, the last such day."""
    match = re.fullmatch(_MONTH, words)
    if not match or not (month := dates.month_number(match["month"])):
        return None
    day = int(match["before"] or match["after"] or 1)
    if match["year"]:
        return datetime(int(match["year"]), month, day)
    if (month, day) > (now.month, now.day):
        return datetime(now.year - 1, month, day)
    return datetime(now.year, month, day)


def _numeric(words: str, _now: datetime) -> datetime | None:
    if match := re.fullmatch(r"((?:19|20)\d\d)(?:[-/](\d\d?))?", words):
        return datetime(int(match[1]), int(match[2] or 1), 1)
    try:
        return datetime.fromisoformat(words.upper())
    except ValueError:
        stamp = dates.find(words)
    return datetime(*stamp) if stamp else None
