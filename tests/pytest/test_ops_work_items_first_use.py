"""What a new user runs into: plain lessons, footers, kinds in search, lost anchors and words meant as verbs."""

import pytest

from memory_bank.bank import resolver
from memory_bank.brief import pages
from memory_bank.cli.common import title_from
from memory_bank.errors import MemoryBankError
from memory_bank.ops import recall, remember, work_items
from memory_bank.search import querying
from memory_bank.stale import judging
from support.systems import use_home

LONG = "Run the migrations before seeding, because the seeds write to tables that only"


@pytest.fixture
def bank(project, monkeypatch):
    use_home(monkeypatch, project.machine.home)
    for name in ("XDG_CONFIG_HOME", "XDG_STATE_HOME"):
        monkeypatch.delenv(name, raising=False)
    return resolver.resolve(str(project.path))


@pytest.mark.parametrize(
    ("page", "lessons"),
    [
        ("# Lessons\n\nRound once.\nQuote glob patterns.\n", ["Quote glob patterns.", "Round once."]),
        ("\ufeffRound once\r\n\r\nSeed last\r\n", ["Seed last", "Round once"]),
        (f"# Lessons\n\n{LONG}\nRails makes.\n", [f"{LONG} Rails makes."]),
        ("# Lessons\n\nKept as we go.\n\n- Round once.\nSeed last.\n", ["Seed last.", "Round once."]),
        ("# Lessons\n\nKept as we go.\n\n## Redis\n\nIt drops keys.\n", ["It drops keys. (Redis)"]),
        ("# Lessons\n\nRecurring mistakes and fixes.\n\nRound once.\n", ["Round once."]),
        ("# Уроки\n\n(что пошло не так)\n", []),
        ("# Lessons\n\nThis file is ours.\n\n> TODO\n\n| a | b |\n\nFor example:\n\nUpdated on 2025-05-02\n", []),
    ],
)
def test_plain_sentences_are_lessons_but_introductions_are_not(project, bank, page, lessons):
    project.write(".memory-bank/lessons.md", page)
    assert pages.Pages(bank, []).decisions()["lessons.md"] == [f"- {lesson}" for lesson in lessons]


@pytest.mark.parametrize(
    ("last", "is_shown"),
    [
        ("Created on 02.05.2025\nUpdated on 02.07.2025", False),
        ("---\n*Last updated: March 9, 2026*", False),
        ("**Last Modified:** 2026-03-09 09:30 UTC", False),
        ("Updated the ledger on 2026-03-09", True),
        ("- Created on 2026-03-09", True),
    ],
)
def test_a_footer_is_not_part_of_the_last_section(bank, last, is_shown):
    parts = pages._current_parts(bank, f"# Context\n\n## Priorities\n\n- Refunds\n\n{last}\n")
    assert [line.text for line in parts[-1].lines] == ["- Refunds", *[last] * is_shown]


@pytest.mark.parametrize(
    ("status", "is_finished"),
    [("✅ Shipped (2026-03-09)", True), ("готово", True), ("abandoned", True), ("done, except the docs", False)],
)
def test_the_brief_and_the_check_agree_on_what_is_finished(project, bank, status, is_finished):
    plan = f"# Plan\n\n**Status:** {status}\n\n- [ ] Split `src/old.py`\n"
    project.write(".memory-bank/plans/split.md", plan)
    is_checked = any(claim.file == "plans/split.md" for claim in judging.claims_in_bank(bank, []))
    is_open = "Split" in pages._current_parts(bank, plan)[-1].lines[-1].text
    assert is_checked == is_open == (not is_finished)


def test_search_takes_the_kinds_that_are_listed(project, bank):
    project.write(".memory-bank/checklist.md", "# Tasks\n\n## Why\n\nKiwi sells\n\n## Now\n\n- [ ] Peel kiwi\n")
    work_items.add_adr(bank, "Store kiwi cold", {})
    work_items.add_idea(bank, "Dry kiwi")

    def found(kind):
        return [
            (hit.kind, hit.title.split()[0]) for hit in recall.recall(bank, "kiwi", only=querying.parse_filters([kind]))
        ]

    assert found("ADRs") == [("page", "ADR-001")]
    assert found("ideas") == [("page", "I-001")]
    assert found("tasks") == [("page", "Now")]
    assert found("failures") == []

    for prompt, error in (("Smooth kiwi sorting", None), ("Broken kiwi sorting", "FAILED test_sort - assert 1 == 2")):
        chat = project.chat()
        chat.prompt(prompt)
        chat.shell("pytest", error=error)
    assert found("failures") == [("chat", "Broken")]


def test_superseding_names_each_anchor_that_it_cannot_keep(project, bank):
    project.write("pay.py", "def total():\n    return 1\n\ndef tax():\n    return 2\n")
    project.write("gone.py", "x = 1\n")
    old = remember.add_note(bank, "Totals", "In cents", targets=["pay.py::total", "pay.py::tax", "gone.py"])
    project.write("pay.py", "def total():\n    return 1\n")
    (project.path / "gone.py").unlink()
    warnings = project.mb("note", "Totals", "--body", "In euros", "--supersedes", old.id).stderr
    assert "gone.py is gone" in warnings and "pay.py::tax cannot be anchored" in warnings
    assert "::total" not in warnings


@pytest.mark.parametrize(
    ("words", "stored"),
    [
        (["add", "Dark mode"], "Dark mode"),
        (["new", "Dark mode"], "Dark mode"),
        (["add", "dark", "mode"], "add dark mode"),
        (["add", "caching"], "add caching"),
        (["add dark mode"], "add dark mode"),
    ],
)
def test_a_verb_before_a_quoted_title_is_not_stored(words, stored):
    assert title_from(words) == stored


def test_a_task_in_the_wrong_state_is_not_called_unknown(bank):
    identifier = work_items.add_task(bank, "Ship")
    with pytest.raises(MemoryBankError, match="it is open already"):
        work_items.change_task(bank, identifier, "reopen")
