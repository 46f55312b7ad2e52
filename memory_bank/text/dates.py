"""Dates as people spell them: finding them in text, sorting by them, and reading "since …"."""

import re
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from typing import TypeVar

from memory_bank.errors import MemoryBankError

Stamp = tuple[int, int, int, int, int]  # year, month, day, hour, minute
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
# 2026-01-31, 2026/1/31 9:30, 2026-01-31_09-30, 2026年1月31日
_ISO = r"""(?x)
    (?<!\d) (\d{4}) [-/.年] (\d\d?) [-/.月] (\d\d?) (?!\d)
    (?: [ T_,]{1,2} (\d\d?) [:-]? (\d\d) )?
"""
# 31.01.2026, 1/31/2026 9:30
_NUMERIC = r"""(?x)
    (?<![\d.]) (?P<first>\d\d?) (?P<separator>[/.-]) (?P<second>\d\d?) (?P=separator) (?P<year>\d{4}) (?!\d)
    (?: [ ,]{1,2} (?P<hour>\d\d?) : (?P<minute>\d\d) )?
"""
# 31st January 2026, Jan. 31, 2026
_WORDED = r"""(?ix)
    \b (?:
        (?P<day_before>\d\d?) (?:st|nd|rd|th)? [ .-]{1,2} (?P<month_after>[a-z]{3,9})
        | (?P<month_before>[a-z]{3,9}) \.? [ ] (?P<day_after>\d\d?) (?:st|nd|rd|th)?
    )
    [ ,.-]{1,2} (?P<year>\d{4}) \b
"""
_DIGITS_AS_ZEROS = str.maketrans("123456789", "000000000")


SINCE_EXAMPLES = "2026-03-05, '5 March', yesterday, monday, 7d or '2 weeks ago'"
_MOST_TYPED_CHARS = 100
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_SECONDS_PER_UNIT = {"seconds": 1, "minutes": 60, "hours": 3600, "days": 86400, "weeks": 7 * 86400}
_MONTHS_PER_UNIT = {"months": 1, "years": 12}
_ABBREVIATIONS = {"hr": "hours", "wk": "weeks", "yr": "years", "mins": "minutes", "hrs": "hours"}
_NUMBERS = {"a": 1, "an": 1, "last": 1, "past": 1, "one": 1, "two": 2, "three": 3, "four": 4, "five": 5, "six": 6}
# 7d, 2 weeks ago, 2.weeks.ago, the last 3 days, a month ago, last week
_SPAN = r"""(?x)
    (?:the[ ])? (?:(?:last|past)[ ])?
    (?: (?P<digits>\d{1,6}) [ .]? | (?P<word>[a-z]+) [ ] )
    (?P<unit>[a-z]+) (?:[ .]ago)?
"""
# 5 march, 5th of march, march 5, mar 2026, last march
_MONTH_AND_DAY = r"""(?x)
    (?:last[ ])? (?: (?P<before>\d\d?) (?:st|nd|rd|th)? [ ] (?:of[ ])? )? (?P<month>[a-z]+) \.?
    (?: [ ] (?P<after>\d\d?) (?:st|nd|rd|th)? )? (?: ,? [ ] (?P<year>\d{4}) )?
"""


def month_number(word: str) -> int:
    """Return 1 to 12 for a month's English name or its first three letters or more, and otherwise 0."""
    word = word.lower()
    if len(word) < 3:
        return 0
    for number, name in enumerate(MONTHS, 1):
        if name.startswith(word):
            return number
    return 0


def find(text: str, *, day_first: bool = True) -> Stamp | None:
    """Return the first date in a text. `day_first` decides only what the date leaves open, as in 01/02/2026."""
    if not _has_year(text):
        return None
    stamp = _iso(text) or _numeric(text, day_first=day_first) or _find_date_with_month_name(text)
    if stamp is None:
        return None
    _, month, day, _, _ = stamp
    if 1 <= month <= 12 and 1 <= day <= 31:
        return stamp
    return None


def _has_year(text: str) -> bool:
    """Return True if the text may hold a year. This spares most text the compiling of three patterns."""
    if "20" not in text and "19" not in text:
        return False
    digits = list(filter(str.isdigit, text[:400]))
    return len(digits) > 4


def _iso(text: str) -> Stamp | None:
    # The dates that we write ourselves need no pattern, and a hook seldom meets another.
    shape = text[:16].translate(_DIGITS_AS_ZEROS)
    if shape in ("0000-00-00 00:00", "0000-00-00_00-00"):
        return int(text[:4]), int(text[5:7]), int(text[8:10]), int(text[11:13]), int(text[14:16])
    if shape == "0000-00-00":
        return int(text[:4]), int(text[5:7]), int(text[8:10]), 0, 0
    match = re.search(_ISO, text)
    if not match:
        return None
    year, month, day, hour, minute = map(int, match.groups("0"))
    return year, month, day, hour, minute


def _numeric(text: str, *, day_first: bool) -> Stamp | None:
    match = re.search(_NUMERIC, text)
    if not match:
        return None
    day = int(match["first"])
    month = int(match["second"])
    may_be_month_first = day <= 12 and match["separator"] != "."
    if month > 12 or (may_be_month_first and not day_first):
        day, month = month, day
    return int(match["year"]), month, day, int(match["hour"] or 0), int(match["minute"] or 0)


def _find_date_with_month_name(text: str) -> Stamp | None:
    match = re.search(_WORDED, text)
    if not match:
        return None
    month = month_number(match["month_after"] or match["month_before"])
    day = int(match["day_before"] or match["day_after"])
    return int(match["year"]), month, day, 0, 0


def find_all(texts: Sequence[str]) -> list[Stamp | None]:
    """Return each text's date. If one can only be month first, all are read that way."""
    day_first = not any(map(_must_be_month_first, texts))
    return [find(text, day_first=day_first) for text in texts]


def _must_be_month_first(text: str) -> bool:
    if not _has_year(text) or _iso(text):
        return False
    match = re.search(_NUMERIC, text)
    return match is not None and int(match["second"]) > 12


def newest_first(things: Sequence[T], text_of: Callable[[T], str]) -> list[T]:
    """Return the things that have a date, newest first. Ties follow the direction in which the list runs."""
    stamps = find_all([text_of(thing) for thing in things])
    dated = [(stamp, thing) for stamp, thing in zip(stamps, things, strict=True) if stamp]
    if dated and dated[0][0] <= dated[-1][0]:  # the list runs from old to new
        dated.reverse()
    untimed_days = {stamp[:3] for stamp, _ in dated if stamp[3:] == (0, 0)}

    def moment(pair: tuple[Stamp, T]) -> tuple[int, ...]:
        """Return the key to sort by, which has the time only if every entry of that day has one."""
        stamp, _ = pair
        if stamp[:3] in untimed_days:
            return stamp[:3]
        return stamp

    dated.sort(key=moment, reverse=True)
    return [thing for _, thing in dated]


def epoch(text: str) -> float:
    """Return the first date in a text as seconds since the epoch, read as local time, or 0."""
    if len(text) == len("2026-03-05 14:30") and text[:2] == "20" and text[4::3] == "-- :":
        with suppress(ValueError):  # a record has such a time in every heading
            return time.mktime(datetime.fromisoformat(text).timetuple())
    stamp = find(text)
    if stamp is None or stamp[0] < 1971:
        return 0.0
    return time.mktime((*stamp, 0, 0, 0, -1))


def day(moment: float | None = None) -> str:
    """Format a moment, by default now, as `2026-03-05` in local time."""
    return time.strftime("%Y-%m-%d", time.localtime(moment))


def minute(moment: float | None = None) -> str:
    """Format a moment, by default now, as `2026-03-05 14:30` in local time."""
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(moment))


def parse_since(typed: str, now: datetime | None = None) -> float:
    """Return the moment that "since …" means, in seconds since the epoch. A day, month or year means its start."""
    now = now or datetime.now()
    words = " ".join(typed[:_MOST_TYPED_CHARS].lower().split())
    try:
        for reader in (_since_named_day, _since_span, _since_month, _since_date):
            if moment := reader(words, now):
                return moment.timestamp()
    except (ValueError, OverflowError, OSError):  # such as 30 February
        pass
    raise MemoryBankError(f"{typed[:_MOST_TYPED_CHARS]!r} is not a date; give one such as {SINCE_EXAMPLES}")


def _since_named_day(words: str, now: datetime) -> datetime | None:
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


def _since_span(words: str, now: datetime) -> datetime | None:
    match = re.fullmatch(_SPAN, words)
    if not match or (match["word"] and match["word"] not in _NUMBERS):
        return None
    count = int(match["digits"] or _NUMBERS[match["word"]])
    start = _ABBREVIATIONS.get(match["unit"], match["unit"])
    for unit, seconds in _SECONDS_PER_UNIT.items():  # before months, so that `m` is minutes
        if unit.startswith(start):
            return datetime.fromtimestamp(now.timestamp() - count * seconds)
    for unit, months in _MONTHS_PER_UNIT.items():
        if unit.startswith(start):
            return _months_before(now, count * months)
    return None


def _months_before(now: datetime, count: int) -> datetime:
    year, months_past = divmod(now.year * 12 + now.month - 1 - count, 12)
    month = months_past + 1
    last_day = datetime(year + month // 12, month % 12 + 1, 1) - timedelta(days=1)
    return now.replace(year=year, month=month, day=min(now.day, last_day.day))


def _since_month(words: str, now: datetime) -> datetime | None:
    """Read a date with a month's name. With no year, it is the last such day."""
    match = re.fullmatch(_MONTH_AND_DAY, words)
    if not match or not (month := month_number(match["month"])):
        return None
    day = int(match["before"] or match["after"] or 1)
    if match["year"]:
        return datetime(int(match["year"]), month, day)
    if (month, day) > (now.month, now.day):
        return datetime(now.year - 1, month, day)
    return datetime(now.year, month, day)


def _since_date(words: str, _now: datetime) -> datetime | None:
    if match := re.fullmatch(r"((?:19|20)\d\d)(?:[-/](\d\d?))?", words):
        return datetime(int(match[1]), int(match[2] or 1), 1)
    try:
        return datetime.fromisoformat(words.upper())
    except ValueError:
        stamp = find(words)
    return datetime(*stamp) if stamp else None
