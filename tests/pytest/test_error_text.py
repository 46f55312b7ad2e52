"""Which lines of a failure's output name its cause."""

import pytest

from memory_bank.chats import outcomes


@pytest.mark.parametrize(
    ("output", "causes"),
    [
        pytest.param("", [], id="no output"),
        pytest.param("starting\n  fatal: bad object  \ndone", ["fatal: bad object"], id="a word for a fault"),
        pytest.param("E   1 != 2", ["E   1 != 2"], id="pytest's mark"),
        pytest.param("cart.go:3:1: x is unused", ["cart.go:3:1: x is unused"], id="a place in a file"),
        pytest.param("[vet] a.go:3:1: x is unused", ["[vet] a.go:3:1: x is unused"], id="a place after a prefix"),
        pytest.param("warning: unknown key", [], id="a warning"),
        pytest.param("at fail (a.js:1)\nraise ValueError\nhint: cannot", [], id="frames, source and advice"),
        pytest.param("12 | throw new Error()", [], id="quoted source"),
        pytest.param("[lint] $ check --fail-fast", [], id="an echoed command"),
        pytest.param("Specs: 2 failed, 7 passed", [], id="a tally"),
        pytest.param("make: *** [test] Error 1", [], id="a closing line"),
        pytest.param("error: a\nerror: a", ["error: a"], id="a repeat"),
        pytest.param("Errors:\na\nb\nc\nd", ["Errors:", "a", "b", "c"], id="three lines after a colon"),
        pytest.param("Errors:\na\nat main\nb", ["Errors:", "a"], id="noise ends them"),
        pytest.param("Errors:\n=======\na\n^^^", ["Errors:", "a"], id="rules and carets"),
        pytest.param("× Bad format:\n--\nFound 1 error.", ["× Bad format:"], id="the gap between grep's matches"),
        pytest.param("10:00:01 job failed\nerror: no disk", ["error: no disk"], id="a log beside an error"),
        pytest.param("10:00:01 job failed", ["10:00:01 job failed"], id="a log alone"),
        pytest.param("error: a\n 0 fail\nerror: b", ["error: b"], id="what came before a pass"),
    ],
)
def test_the_causes_in_an_output(output, causes):
    assert outcomes.cause_lines(output) == causes


def test_of_many_causes_the_first_six_and_the_last_eight_are_kept():
    lines = [f"error: number {number}" for number in range(30)]
    assert outcomes.cause_lines("\n".join(lines)) == lines[:6] + lines[-8:]


@pytest.mark.parametrize(
    ("output", "last_words"),
    [
        ("a\nb\nc\nd", ["b", "c", "d"]),
        ("a\n\nexit status 1\nmake: *** [test] Error 1", ["a"]),
        ("a" + "\nat frame" * 6, []),
        ("a\n-----", ["a"]),
    ],
)
def test_the_last_words_leave_out_noise_and_closing_lines(output, last_words):
    assert outcomes.last_lines(output) == last_words


@pytest.mark.parametrize(
    ("output", "headline"),
    [
        pytest.param("E  boom\nFAILED t.py::test_a\n1 failed in 0.1s", "FAILED t.py::test_a", id="the test's name"),
        pytest.param("error: a\nerror: b\nerror: c\n1 failed in 0.1s", "error: b | error: c", id="two causes"),
        pytest.param("collecting\n1 failed in 0.1s", "1 failed in 0.1s", id="the count"),
        pytest.param("something odd", "something odd", id="the last words"),
        pytest.param("error: " + "word " * 20, "error: word word word word word word…", id="clipped"),
    ],
)
def test_the_headline_is_the_most_telling_line(output, headline):
    assert outcomes.error_headline(output, 40) == headline


@pytest.mark.parametrize(
    ("output", "line"),
    [
        ("", ""),
        ("error: a\nerror: b", "error: b"),
        ("error: bad format:\nerror: b", "error: b"),
        ("the lock file is stale; to update it:\n\tpack lock", "the lock file is stale; to update it: pack lock"),
    ],
)
def test_the_last_cause_comes_with_the_line_that_announces_it(output, line):
    assert outcomes.main_cause(output) == line


def test_condensing_keeps_both_ends_and_counts_what_it_leaves_out():
    lines = [f"line {number}" for number in range(40)]
    lines[20] = "error: no disk"
    assert outcomes.condense_output("\n".join(lines)).split("\n") == [
        *lines[:3],
        "[… 17 lines left out …]",
        "error: no disk",
        "[… 14 lines left out …]",
        *lines[-5:],
    ]


def test_a_long_line_is_cut_between_words():
    assert outcomes.condense_output("error: token " + "x" * 400) == "error: token …"
