"""Work grows with what changed, and a record's spoilt bookkeeping costs no text. Work is counted, never timed."""

import json
import random
import time
from pathlib import Path

import pytest

from memory_bank.bank import resolver
from memory_bank.chats import journal, records
from memory_bank.chats.journal import Entry
from memory_bank.ops import catch_up, forget, recall, show
from memory_bank.search import index, vocabulary
from memory_bank.text import markdown
from support.machine import stored_bytes


@pytest.fixture
def bank(project, monkeypatch):
    for name, value in project.machine.env.items():
        monkeypatch.setenv(name, value)
    return resolver.require(str(project.path))


def counted(monkeypatch, owner, name):
    """A list that gets the arguments of each call."""
    calls, real = [], getattr(owner, name)

    def counting(*arguments, **options):
        calls.append(arguments)
        return real(*arguments, **options)

    monkeypatch.setattr(owner, name, counting)
    return calls


def say(bank, key, text, *, ago=0):
    origin = journal.Origin(key, "cursor", "main")
    journal.append(bank, origin, [Entry("prompt", text, time=time.time() - ago, id=text)])


def test_open_chats_are_merged_without_a_listing_or_a_catalog_for_each(bank, monkeypatch):
    for number in range(150):
        say(bank, f"chat-{number}", f"Fix the rounding of invoice {number}", ago=150 - number)
    listings = counted(monkeypatch, records, "merged_journals")
    updates = counted(monkeypatch, records, "update_catalog")
    catch_up.all_chats(bank)
    assert len(listings) <= 3 and len(updates) <= 2
    assert len(records.keys(bank)) == 150 and not journal.pending_keys(bank)
    assert [row.key for row in records.load_catalog(bank)[:2]] == ["chat-149", "chat-148"]


def test_journals_stay_until_the_catalog_lists_their_chats(bank, monkeypatch):
    def refuse(*_):
        raise OSError("no space left")

    say(bank, "one", "Fix the rounding of invoices")
    with monkeypatch.context() as patch:
        patch.setattr(records, "update_catalog", refuse)
        catch_up.if_possible(bank)
    assert journal.pending_keys(bank) == ["one"]
    catch_up.all_chats(bank)
    assert len(records.load(bank, "one").entries) == 1 and not journal.pending_keys(bank)


def entry(number):
    return f"\n## 2026-01-02 10:00 k{number}\n\n### Auto-capture\n- Goal: walrus{number} <!-- mb:k{number}:1 -->\n"


def index_log(bank, entries, name="progress.md"):
    """What the index then holds, without its row numbers."""

    def content(opened):
        opened.refresh()
        queries = (
            "SELECT id, line, title, session_id, packed FROM documents JOIN passages USING (row)",
            "SELECT * FROM vocabulary",
            "SELECT * FROM totals",
        )
        return [sorted(opened.database.execute(query)) for query in queries]

    Path(bank.path, name).write_text("# Progress\n" + "".join(entries))
    return index.on_disk(bank, content, timeout=1)


@pytest.mark.parametrize("name", ["progress.md", "progress-archive.md"])
def test_only_the_entries_that_another_branch_changed_are_indexed(bank, monkeypatch, name):
    entries = [entry(number) for number in range(200)]
    index_log(bank, entries, name)
    analysed = counted(monkeypatch, vocabulary.Analyser, "lines")
    index_log(bank, [entry(500), *entries[5:100], entry(501), *entries[100:]], name)
    assert len(analysed) == 2


def test_a_chat_that_goes_on_is_analysed_from_where_it_stopped(bank, monkeypatch):
    for number in range(100):
        say(bank, "one", f"Fix the rounding of invoice {number}")
    index_log(bank, [])
    analysed = counted(monkeypatch, vocabulary.Analyser, "lines")
    say(bank, "one", "Now the walrus")
    index_log(bank, [])
    assert [texts for _, texts in analysed] == [["Fix the rounding of invoice 99", "Now the walrus"]]


@pytest.mark.parametrize("huge", [vocabulary.HUGE, 20])
def test_a_chat_that_grows_or_is_edited_is_found_as_if_indexed_from_nothing(bank, monkeypatch, huge):
    monkeypatch.setattr(vocabulary, "HUGE", huge)
    chance = random.Random(2)
    words = ["walrus", "otter", "seal", "tusks", "retryCount", "größe", "the"]
    say(bank, "other", "Feed the otter")
    for turn in range(16):
        said = " ".join(chance.choices(words, k=4))
        say(bank, "one", f"{said} turn{turn}")
        journal.append(bank, journal.Origin("one", "cursor", "main"), [Entry("ran", f"echo {chance.choice(words)}")])
        catch_up.all_chats(bank)
        if turn % 3 == 2:
            record = Path(records.path_of(bank, "one"))
            edited = record.read_text(encoding="utf-8").replace(chance.choice(words), f"ghp_{'a1B2' * 9}", 1)
            record.write_text(edited, encoding="utf-8")
        updated = index_log(bank, []), recall.recall(bank, f"{said} turn{turn}")
        assert "one" in [hit.id for hit in updated[1]] and "a1b2" not in str(updated).lower()
        if turn % 4 == 3:
            index.discard(bank)
            assert updated == (index_log(bank, []), recall.recall(bank, f"{said} turn{turn}"))


def test_a_log_that_keeps_changing_is_indexed_as_if_from_nothing(bank):
    chance = random.Random(1)
    pieces = [*map(entry, range(12)), "<private>\n", "</private>\n", "\n### 2026-01-03 By hand\n- seal\n", "- otter\n"]
    for _ in range(25):
        entries = chance.choices(pieces, k=chance.randint(0, 20))
        updated = index_log(bank, entries)
        index.discard(bank)
        assert updated == index_log(bank, entries)


@pytest.mark.parametrize("with_log", [False, True])
@pytest.mark.parametrize("is_indexed", [False, True])
def test_forgetting_indexes_no_entry_again(bank, monkeypatch, with_log, is_indexed):
    index_log(bank, map(entry, range(200)))
    if not is_indexed:
        index.discard(bank)
    say(bank, "k77", "Fix the rounding of invoices")
    analysed = counted(monkeypatch, vocabulary.Analyser, "lines")
    forget.forget(bank, "k77", with_log=with_log)
    assert not analysed
    assert b"walrus77" not in stored_bytes(Path(index.file_path(bank)))


WRONG_VALUES = [None, True, -1, 1e400, 10**30, "soon", "a\0b", [], [[1]], {"a": "b"}, {"a": [None]}]
STATE_KEYS = ["journals", "seen", "transcript", "imported", "witnessed", "heard", "replies", "follow_ups", "updated"]


@pytest.mark.parametrize("key", STATE_KEYS)
def test_a_state_of_the_wrong_type_is_repaired_and_no_text_is_lost(bank, key):
    for number, value in enumerate(WRONG_VALUES):
        chat = f"chat-{number}"
        say(bank, chat, "Fix the rounding of invoices")
        catch_up.all_chats(bank)
        path = Path(records.path_of(bank, chat))
        state = records.load(bank, chat).state | {key: value, "mine": [1]}
        path.write_text(markdown.update_front_matter(path.read_text(), {"capture": json.dumps(state)}))
        assert "Fix the rounding" in show.show(bank, chat).text

        say(bank, chat, "Now export them")
        late = [Entry("reply", "Use cents", time=time.time()), Entry("stop", "follow-up", time=time.time())]
        journal.append(bank, journal.Origin(chat, "cursor", "main"), late)
        catch_up.all_chats(bank)
        saved = records.load(bank, chat)
        assert [each.text for each in saved.entries] == ["Fix the rounding of invoices", "Now export them", "Use cents"]
        assert saved.state["mine"] == [1]
        assert isinstance(saved.state.get("imported", 0) + saved.state.get("heard", 0), int)
