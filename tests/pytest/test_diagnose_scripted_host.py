"""`mb demo`, which plays two chats through the installed hooks."""

import pytest

from support.machine import REPO

START, TESTS, REFUSED = "$ docker compose up -d postgres", "$ pytest -q", "Connection refused"


def chats(machine):
    first, _, second = machine.mb("demo").stdout.partition("Chat 2 opens")
    return first, second


def test_a_fact_from_the_first_chat_spares_the_second_a_wrong_step(machine):
    first, second = chats(machine)
    assert "scripted" in first and first.index(TESTS) < first.index(REFUSED) < first.index(START)
    assert "Tests need Postgres" in second.partition("## Facts")[2].partition("\n\n")[0]
    assert REFUSED not in second and second.index(START) < second.index(TESTS)

    shown = (REPO / "README.md").read_text().partition("```text\n")[2].partition("```")[0]
    pieces = [piece.strip() for line in shown.splitlines() for piece in line.split("…")]
    assert len(pieces) > 10 and [piece for piece in pieces if piece not in f"{first}Chat 2 opens{second}"] == []


@pytest.mark.slow
def test_a_second_chat_that_is_told_no_fact_takes_the_wrong_step(machine):
    (machine.bundle / "hooks/sessionStart.py").write_text("print('{}')\n")
    _, second = chats(machine)
    assert second.index(REFUSED) < second.index(START)
