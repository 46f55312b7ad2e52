"""`mb recall --kind --since --branch`."""

import sqlite3
from contextlib import closing
from datetime import datetime

import pytest

from memory_bank.bank import resolver
from memory_bank.errors import MemoryBankError
from memory_bank.ops import recall
from memory_bank.search import index, querying
from memory_bank.text import dates
from support.mcp import talk, text_of

NOW = datetime(2026, 3, 31, 12)  # a Tuesday
MEANT = {
    "2026-03-05": ("2026-03-05", "2026/3/5", "5.3.2026", "5 March", "March 5th", "5th of mar", "Mar 5, 2026"),
    "2026-03-05 09:30": ("2026-03-05 09:30", "2026-03-05T09:30:00"),
    "2026-03-01": ("2026-03", "march", "March 2026", "this month"),
    "2025-12-24": ("24 Dec", "12/24/2025"),
    "2026-01-01": ("2026", "this year"),
    "2026-03-31": ("today", "Tuesday"),
    "2026-03-30": (" Yesterday", "mon", "last monday", "this week"),
    "2026-03-24": ("last tuesday",),
    "2026-03-31 11:30": ("30m", "30 minutes ago", "30 mins"),
    "2026-03-30 12:00": ("1d", "24h", "a day ago", "1.day.ago", "the last 24 hours"),
    "2026-02-28 12:00": ("1mo", "last month", "one month ago"),
    "2024-03-31 12:00": ("2y", "two years ago"),
}


@pytest.mark.parametrize(("typed", "meant"), [(typed, meant) for meant in MEANT for typed in MEANT[meant]])
def test_dates_are_read_as_people_type_them(typed, meant):
    assert dates.parse_since(typed, NOW) == datetime.fromisoformat(meant).timestamp()


@pytest.mark.parametrize("typed", ["", "soon", "2026-02-30", "31 April", "2026-13", "7", "-3d", "999999y", "5 cats"])
def test_what_is_no_date_is_refused(typed):
    with pytest.raises(MemoryBankError, match="is not a date"):
        dates.parse_since(typed, NOW)


@pytest.mark.parametrize("query", ["kiwi", "kiwi mango", '"kiwi"', "kiwi in January 2020"])
def test_filters_come_before_the_cut(project, monkeypatch, query):
    monkeypatch.setattr(querying, "_MOST_POSTINGS", 160)
    weak = "Many other words stand around one kiwi in this longer text."
    (project.bank / "notes").mkdir(exist_ok=True)
    (project.bank / "notes/2024-05-01_10-00_weak.md").write_text(f"---\ntype: lesson\n---\n# Weak\n\n{weak}\n")
    for number in range(150):
        (project.bank / f"notes/2020-01-01_10-00_n{number}.md").write_text("# Kiwi mango\n\nKiwi kiwi mango.\n")

    def titles(*kinds, **others):
        found = recall.recall(resolver.resolve(str(project.path)), query, only=querying.parse_filters(kinds, **others))
        return [hit.title for hit in found]

    assert "Weak" not in titles()
    assert titles("Lessons") == titles("chat,lesson") == titles(since="2024-05-01") == ["Weak"]
    assert titles("note", since="2021") == titles(since="2024-05-02") == titles(branch="it's") == []


def test_a_branch_is_searched_here_and_in_all_projects(project):
    project.commit()
    project.chat().work("Tune the zeppelin engine")
    project.git("checkout", "-b", "feature/air")
    chat = project.chat()
    chat.work("Paint the zeppelin")
    for options in ((), ("--all-projects",)):
        found = project.json("recall", "zeppelin engine", "--branch", "feature/air", "--since", "1h", *options)
        assert [hit["id"] for hit in found["results"]] == [chat.id]
    assert "Nothing found of kind plan" in project.mb("recall", "zeppelin", "--kind", "plan").stdout
    assert "use one of chat" in project.mb("recall", "zeppelin", "--kind", "poem", code=1).stderr


def test_records_that_are_near_in_meaning_are_filtered_before_the_cut_too(project, monkeypatch):
    numpy = pytest.importorskip("numpy")

    class Model:
        name = "two directions"

        def embed(self, texts):
            return numpy.array([[0.6, 0.8] if "Far" in text else [1.0, 0.0] for text in texts])

    monkeypatch.setattr("memory_bank.search.semantic.Model", Model)
    (project.bank / "notes").mkdir(exist_ok=True)
    (project.bank / "notes/2024-05-01_10-00_far.md").write_text("# Far\n")
    for number in range(70):
        (project.bank / f"notes/2020-01-01_10-00_n{number}.md").write_text("# Near\n")
    bank = resolver.resolve(str(project.path))
    assert [
        hit.title for hit in recall.recall(bank, "zzz", semantic=True, only=querying.parse_filters(since="2024"))
    ] == ["Far"]

    def count_vectors():
        with closing(sqlite3.connect(index.file_path(bank))) as database:
            return database.execute("SELECT count(*) FROM vectors").fetchone()[0]

    assert count_vectors() == 2
    project.mb("forget", "2024-05-01_10-00_far")
    recall.recall(bank, "zzz", semantic=True)
    assert count_vectors() == 1


def test_the_mcp_tool_filters_too(machine, project):
    project.mb("note", "Kiwi ripens", "--body", "Slowly.", "--kind", "lesson")
    project.mb("note", "Kiwi is green", "--body", "Inside.")

    async def conversation(client):
        arguments = {"query": "kiwi", "kind": "lesson", "since": "yesterday", "project": str(project.path)}
        return text_of(await client.call_tool("recall", arguments))

    found = talk(machine, ["mcp"], conversation)
    assert "Kiwi ripens" in found and "green" not in found
