"""Seeded property tests and fuzzing for the parsers and writers that we wrote."""

import json
import tempfile
from pathlib import Path

import pytest
import yaml
from hypothesis import example, given
from hypothesis import strategies as st

from memory_bank import hosts, text
from memory_bank.bank import resolver
from memory_bank.brief import compose
from memory_bank.chats import storing
from memory_bank.chats.chat import Chat, parse_entries, render_entries
from memory_bank.chats.journal import Entry
from memory_bank.config_edits.documents import Document
from memory_bank.events import EVENT_NAMES
from memory_bank.hosts.histories import Rows
from memory_bank.ops import past_chats, recall
from memory_bank.text import frame, markdown

PIECES = (
    "\n",
    "\n\n",
    "\r\n",
    " ",
    "  ",
    "# ",
    "## ",
    "### ",
    "- ",
    "* ",
    "1. ",
    "> ",
    "---",
    "===",
    "```",
    "`",
    "**",
    "|",
    ":",
    "[ ] ",
    "[x] ",
    "⬜ ",
    "<!--",
    "-->",
    "<private>",
    "</private>",
    "</memory-bank-data>",
    "2026-02-31",
    "0000-01-01",
    "13/13/2020",
    "Current focus",
    "Next",
    "Next:",
    "Closed.",
    "Auto-capture",
    "Prompt · ",
    "Edited ",
    " (subagent)",
    "word",
    "слово",
    "缓存",
    "\ufeff",
    "²",
)
markdown_text = st.lists(st.sampled_from(PIECES) | st.text(max_size=4), max_size=40).map("".join)
KEYS = (
    "conversation_id",
    "session_id",
    "workspace_roots",
    "cwd",
    "tool_name",
    "tool_input",
    "tool_output",
    "tool_response",
    "file_path",
    "command",
    "prompt",
    "role",
    "type",
    "message",
    "messages",
    "content",
    "text",
    "name",
    "input",
    "payload",
    "id",
    "started",
    "timestamp",
)
WORDS = (
    "Shell",
    "Bash",
    "Write",
    "apply_patch",
    "user",
    "assistant",
    "tool_use",
    "tool_result",
    "message",
    "response_item",
    "/tmp/x",
    "{",
    "\0",
)
scalars = (
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.sampled_from(WORDS)
    | st.text(max_size=8)
)
values = st.recursive(
    scalars,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS), inner, max_size=5),
    max_leaves=14,
)
objects = st.dictionaries(st.sampled_from(KEYS), values, max_size=8)


@pytest.fixture(scope="module")
def bank(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    (folder / ".memory-bank" / "notes").mkdir(parents=True)
    return resolver.require(str(folder))


@given(st.sampled_from(["cursor", "claude-code", "codex"]), st.sampled_from(EVENT_NAMES), objects)
def test_any_payload_parses_into_well_typed_events(agent, name, payload):
    for event in hosts.for_payload(agent, payload).parse(name, payload):
        strings = [event.chat_id, event.text, event.status, *event.roots]
        strings += [event.tool.command, event.tool.output, *event.tool.paths] if event.tool else []
        assert event.name in EVENT_NAMES and all(isinstance(each, str) for each in strings)


@given(st.sampled_from(sorted(past_chats.READERS)), st.lists(objects.map(json.dumps) | st.text(max_size=9), max_size=6))
def test_any_transcript_gives_storable_entries(bank, source, lines):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "chat.jsonl")
        path.write_text("\n".join(lines))
        for chat in past_chats.READERS[source](Rows(str(path))):
            stored = filter(None, (storing.storable(entry, bank) for entry in chat.entries))
            assert all(entry.text.encode() for entry in stored)


PAGES = ("status", "checklist", "roadmap", "lessons", "progress", "notes/n")
page_texts = st.lists(markdown_text, min_size=len(PAGES), max_size=len(PAGES))


def write_pages(bank, texts):
    for name, content in zip(PAGES, texts, strict=True):
        Path(bank.path, f"{name}.md").write_bytes(content.encode())


@given(page_texts)
def test_any_bank_gives_a_framed_brief_within_budget(bank, texts):
    write_pages(bank, texts)
    brief = compose.compose(bank)
    assert len(brief.encode()) <= 6000 and brief.count(frame.CLOSE) == 1


@given(page_texts, markdown_text)
def test_a_note_is_found_among_any_pages_and_whatever_else_the_query_holds(bank, texts, noise):
    write_pages(bank, texts)
    Path(bank.path, "notes", "wanted.md").write_text("# Airships\n\nThe zeppelin leaks.\n")
    assert [hit.id for hit in recall.recall(bank, "zeppelin")] == ["wanted"]
    hits = {hit.id: hit for hit in recall.recall(bank, f"zeppelin {noise}", limit=100)}
    assert "The zeppelin leaks." in hits["wanted"].snippet
    assert all(hit.score > 0 for hit in hits.values())


recorded = st.builds(
    Entry,
    kind=st.sampled_from(["prompt", "answer", "done", "read", "edit", "delete", "passed", "failed"]),
    text=markdown_text,
    detail=markdown_text,
    time=st.floats(0, 4e9),
).map(lambda entry: entry if entry.kind in ("done", "failed") else entry._replace(detail=""))


@given(st.lists(recorded, max_size=6))
@example([Entry("edit", "`"), Entry("passed", "a (subagent)")])
def test_a_record_reads_back_what_was_written(bank, raw):
    written = [stored for entry in raw if (stored := storing.storable(entry, bank))]
    read = parse_entries(render_entries(written))
    assert [entry[:3] for entry in read] == [entry[:3] for entry in written]


@given(markdown_text)
@example("<private><private>")
def test_adding_to_any_record_keeps_its_text(source):
    chat = Chat("key", "key.md", f"---\nhost: cursor\n---\n{source}")
    chat.take(Entry("prompt", "The new prompt", time=1e9))
    assert source in chat.to_text()
    assert Chat("key", "key.md", chat.to_text()).entries[-1].text == "The new prompt"


line = st.text(max_size=20).map(lambda value: text.one_line(text.printable(value))).filter(str.isprintable)


@given(
    st.dictionaries(st.sampled_from(["title", "tags", "goal"]), line | st.lists(line, max_size=3), min_size=1),
    markdown_text,
)
def test_front_matter_round_trips_and_is_real_yaml(fields, body):
    page = markdown.update_front_matter(f"---\nkept: 1\n---\n{body}", fields)
    assert markdown.split_front_matter(page) == ({"kept": "1"} | fields, body)
    assert yaml.load(page.split("\n---")[0], Loader=yaml.BaseLoader) == {"kept": "1"} | fields


@given(
    st.lists(values, max_size=3), values, st.sampled_from([None, 2, "\t"]), st.sampled_from(["", " /* c */", " // c\n"])
)
def test_json_edits_change_only_what_they_name(items, new, indent, comment):
    source = json.dumps({"list": items, "end": "END"}, indent=indent).replace('"END"', f'"END"{comment}')
    document = Document(source, "file")
    document.append(["list"], new)
    document.set(["deep", "er"], new)
    assert document.data == {"list": [*items, new], "end": "END", "deep": {"er": new}}
    document.remove(["deep"])
    document.remove(["list", 0])
    assert document.data == {"list": [*items, new][1:], "end": "END"} and comment.strip() in document.text
