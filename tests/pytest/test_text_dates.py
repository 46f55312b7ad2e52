"""Finding dates in text, and sorting by them."""

import time

import pytest

from memory_bank.text import dates


@pytest.mark.parametrize(
    ("text", "stamp"),
    [
        ("2026-01-31", (2026, 1, 31, 0, 0)),
        ("2026-01-31 09:30 chat", (2026, 1, 31, 9, 30)),
        ("2026-01-31_09-30_title", (2026, 1, 31, 9, 30)),
        ("2026-01-31_0930", (2026, 1, 31, 9, 30)),
        ("at 2026-01-31T09:30:59Z", (2026, 1, 31, 9, 30)),
        ("2026/1/5 9:30", (2026, 1, 5, 9, 30)),
        ("2026年1月5日", (2026, 1, 5, 0, 0)),
        ("01/02/2026", (2026, 2, 1, 0, 0)),
        ("01/31/2026, 9:30", (2026, 1, 31, 9, 30)),
        ("31.01.2026", (2026, 1, 31, 0, 0)),
        ("31st January 2026", (2026, 1, 31, 0, 0)),
        ("Sept. 3, 2026", (2026, 9, 3, 0, 0)),
        ("3 May 2025, then 2026-01-31", (2026, 1, 31, 0, 0)),
        ("2026-13-01", None),
        ("2026-01-32 09:30", None),
        ("12026-01-31", None),
        ("version 1.2.3.2026", None),
        ("3 bugs 2026", None),
        ("May 2026", None),
        ("", None),
    ],
)
def test_find_date(text, stamp):
    assert dates.find(text) == stamp


@pytest.mark.parametrize(
    ("texts", "months"),
    [
        (["01/02/2026", "03/04/2026"], [2, 4]),
        (["01/02/2026", "03/14/2026"], [1, 3]),
        (["01.02.2026", "03/14/2026"], [2, 3]),
        (["13/02/2026", "03/14/2026"], [2, 3]),
    ],
)
def test_one_month_first_date_decides_the_open_ones(texts, months):
    assert [stamp[1] for stamp in dates.find_all(texts)] == months


@pytest.mark.parametrize(
    ("texts", "order"),
    [
        (["2026-01-01", "undated", "2026-01-02"], [2, 0]),
        (["2026-01-01", "2026-01-02 a", "2026-01-02 b"], [2, 1, 0]),
        (["2026-01-02 a", "2026-01-02 b", "2026-01-01"], [0, 1, 2]),
        (["2026-01-01", "2026-01-02 11:00", "2026-01-02 09:00"], [1, 2, 0]),
        (["2026-01-01", "2026-01-02 11:00", "2026-01-02"], [2, 1, 0]),
        ([], []),
    ],
)
def test_newest_first(texts, order):
    assert dates.newest_first(range(len(texts)), texts.__getitem__) == order


@pytest.mark.parametrize(("word", "number"), [("March", 3), ("dec", 12), ("ma", 0), ("marching", 0)])
def test_month_number(word, number):
    assert dates.month_number(word) == number


def test_epoch_reads_what_minute_writes():
    moment = time.mktime((2026, 1, 31, 9, 30, 0, 0, 0, -1))
    assert dates.epoch(dates.minute(moment)) == moment


@pytest.mark.parametrize("text", ["undated", "1969-07-20"])
def test_epoch_is_zero_without_a_usable_date(text):
    assert dates.epoch(text) == 0
