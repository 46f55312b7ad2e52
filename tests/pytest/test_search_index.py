"""What becomes of the search index when work on it fails."""

import sqlite3
from contextlib import closing
from functools import partial
from pathlib import Path

import pytest

from memory_bank.bank import resolver
from memory_bank.chats import records
from memory_bank.ops import recall
from memory_bank.search import index

CHAT = '{"id": "c1", "started": "2026-01-01", "messages": [{"role": "user", "text": "Why do walrus tusks grow?"}]}'
QUERY = "why do the long walrus tusks keep growing"


@pytest.fixture
def indexed(project, monkeypatch):
    """A bank whose index holds a note and a chat."""
    project.write(".memory-bank/notes/walrus.md", "# Walrus\n\nLong walrus tusks keep growing.")
    project.mb("import", str(project.write("chats.jsonl", CHAT)))
    for name, value in project.machine.env.items():
        monkeypatch.setenv(name, value)
    return resolver.require(str(project.path))


@pytest.mark.parametrize("error", [IndexError, ValueError, TypeError])
@pytest.mark.parametrize(
    "run", [partial(index.on_disk, timeout=1), index.on_disk_or_in_memory], ids=["on_disk", "anywhere"]
)
def test_a_bug_in_a_caller_surfaces_and_the_index_is_kept(indexed, run, error):
    path = Path(index.file_path(indexed))
    before = path.read_bytes()
    calls = []

    def work(opened):
        calls.append(opened)
        raise error("a bug")

    with pytest.raises(error, match="a bug"):
        run(indexed, work)
    assert len(calls) == 1
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    "damage",
    [
        "DELETE FROM totals",
        "DELETE FROM documents",
        "DELETE FROM passages",
        "UPDATE totals SET chats = 'many'",
        "UPDATE documents SET ended = 'late'",
        "UPDATE vocabulary SET documents = -5",
        "INSERT INTO profiles SELECT row, 9, '{' FROM documents",
        "UPDATE passages SET packed = substr(packed, 2)",
        "UPDATE passages SET packed = 'text'",
    ],
)
def test_an_index_with_garbled_rows_is_rebuilt(indexed, damage):
    expected = recall.recall(indexed, QUERY)
    assert {hit.id for hit in expected} == {"walrus", "c1"}
    with closing(sqlite3.connect(index.file_path(indexed))) as database, database:
        database.execute(damage)
    assert recall.recall(indexed, QUERY) == expected


def test_search_notices_a_hand_edit_of_a_record(indexed):
    record = Path(records.path_of(indexed, "c1"))
    record.write_text(record.read_text().replace("walrus", "marmot"))
    assert [hit.id for hit in recall.recall(indexed, "marmot")] == ["c1"]


def test_a_large_import_is_indexed_by_several_processes_as_by_one(indexed, project):
    record = Path(records.path_of(indexed, "c1"))
    record.write_text(record.read_text().replace("tusks", f"tusks ghp_{'a1B2' * 9}"))
    chats = [CHAT.replace("c1", f"k{number}").replace("grow", f"grow {number} metres") for number in range(120)]
    project.mb("import", str(project.write("many.jsonl", "\n".join(chats))))
    found = recall.recall(indexed, QUERY, limit=200)
    assert len(found) == 122 and "a1B2" not in str(found)
    index.discard(indexed)
    assert recall.recall(indexed, QUERY, limit=200) == found
