"""`mb told`: what hooks gave a chat is kept as it was sent, pruned and forgotten."""

import random
import time
import zipfile

import pytest

from memory_bank.bank import resolver
from memory_bank.chats import injected
from memory_bank.events import Event, Reply
from memory_bank.hosts.claude_code import HOST as claude_code
from memory_bank.hosts.codex import HOST as codex
from memory_bank.hosts.cursor import HOST as cursor
from memory_bank.runtime.context import Sourced, keep_told, merge_replies
from support.machine import write

TOKEN = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"


def bank_of(project):
    return resolver.resolve(str(project.path))


def injection(text="Hello", *, chat="one", moment=None, **fields):
    return injected.Injection(chat, moment or time.time(), "cursor", "sessionStart", "brief", text, len(text), **fields)


def kept(project):
    return (project.private / "state.sqlite").read_bytes().decode(errors="replace")


def test_a_chat_is_shown_exactly_what_its_hooks_answered(machine, project):
    project.write("pay.py", "x = 1\n")
    project.mb("note", "Totals round half to even", "--body", "The bank does so.", "--file", "pay.py")
    handler = "from memory_bank import Reply, on\n@on('beforeSubmitPrompt')\ndef it(event): return Reply(context=%r)"
    write(machine.config / "handlers/mine.py", handler % f"Deploy with {TOKEN}")
    assert "No chat has been told" in project.mb("told").stdout
    earlier = project.chat()
    earlier.start()
    chat = project.chat()
    brief, at_prompt, at_read = chat.start(), chat.prompt("Paint the shed"), chat.read("pay.py")

    account = project.json("told")
    rows = account["results"]
    assert account["chat"] == chat.id
    assert [(row["source"], row["event"], row["detail"]) for row in rows] == [
        ("brief", "sessionStart", None),
        ("reminder", "beforeSubmitPrompt", None),
        ("handler", "beforeSubmitPrompt", "mine.py"),
        ("file", "postToolUse", "pay.py"),
    ]
    assert (rows[0]["text"], rows[3]["text"], rows[0]["bytes"]) == (brief, at_read, len(brief.encode()))
    assert f"{rows[1]['text']}\n\n{rows[2]['text']}" == at_prompt.replace(TOKEN, "[REDACTED]")
    assert TOKEN in at_prompt and TOKEN not in kept(project)
    assert "your handler (mine.py)" in project.mb("told", chat.id[:8]).stdout
    assert len(project.json("told", earlier.id)["results"]) == 1
    assert "no chat has the id" in project.mb("told", "../nope", code=1).stderr


ASK = Reply("Context", "ask", "Reason")


@pytest.mark.parametrize(
    ("host", "name", "replies", "expected"),
    [
        (claude_code, "preToolUse", [ASK], [("Context", ""), ("Reason", "ask")]),
        (codex, "preToolUse", [ASK], [("Context", ""), ("Reason", "deny")]),
        (cursor, "beforeShellExecution", [ASK], [("Reason", "deny")]),
        (claude_code, "postToolUse", [ASK], [("Context", "")]),
        (claude_code, "beforeSubmitPrompt", [ASK], [("Reason", "deny")]),
        (claude_code, "stop", [ASK], []),
        (cursor, "preToolUse", [Reply("", "ask", "Lost"), Reply("", "deny", "Won")], [("Won", "deny")]),
        (cursor, "postToolUse", [Reply("One"), Reply("x" * 9000), Reply("Two")], [("One", ""), ("Two", "")]),
    ],
)
def test_only_what_the_answer_carried_is_kept(project, host, name, replies, expected):
    bank = bank_of(project)
    sourced = [Sourced(reply, "handler", bank) for reply in replies]
    keep_told(
        bank, Event(name, host.name, "child", parent_id="parent"), sourced, host.render(name, merge_replies(sourced))
    )
    found = injected.of_chat(bank, "parent")
    assert [(each.text, each.decision) for each in found] == expected
    assert all(each.subagent == "child" for each in found)


@pytest.mark.hook_errors
def test_a_failure_to_keep_it_loses_no_answer(machine, project):
    (project.private / "state.sqlite").mkdir()
    assert "MEMORY BANK: ACTIVE" in project.chat().start()
    assert machine.hook_errors()


def test_nothing_is_kept_where_chats_are_not_recorded(project):
    project.mb("config", "session_capture", "off")
    assert project.chat().start()
    assert not injected.keys(bank_of(project)) and "not recorded" in project.mb("told").stdout


def test_any_text_survives_between_torn_lines():
    chance = random.Random(1)
    texts = ["".join(chance.choices('a"\\\n\r\u2028é🙂{', k=chance.randrange(30))) for _ in range(200)]
    rows = [injection(text, moment=number + 1) for number, text in enumerate(texts)]
    torn = ['{"chat": "o', "[1]", "7", '{"time": "x"}', injected.to_text([injection()._replace(text=5)])]
    assert injected.parse("".join(f"{chance.choice(torn)}\n{injected.to_text([row])}" for row in rows), "one") == rows


def test_it_is_pruned_by_age_and_size(project, monkeypatch):
    monkeypatch.setattr(injected, "MAX_CHAT_BYTES", 1000)
    monkeypatch.setattr(injected, "MAX_TOTAL_BYTES", 1500)
    bank = bank_of(project)
    for key, days, count in (("long", 0, 20), ("short", 1, 1), ("crowded-out", 2, 4)):
        moment = time.time() - days * 86400
        injected.append(bank, key, [injection(f"Text {number}", moment=moment) for number in range(count)])
    assert {each.chat for each in injected.since(bank, time.time() - 3600)} == {"long"}
    injected.prune_injections(bank)
    left = injected.of_chat(bank, "long")
    assert injected.keys(bank) == ["long", "short"]
    assert left[-1].text == "Text 19" and 0 < left[0].dropped_before == 20 - len(left)

    bank.state.write(("UPDATE told SET time = 1 WHERE chat = 'short'", ()))
    project.chat().work("Paint the shed")
    assert "short" not in injected.keys(bank) and "long" in injected.keys(bank)


def test_forgetting_reaches_what_other_chats_were_told_and_no_archive_undoes_it(machine, project, tmp_path):
    project.write("pay.py", "x = 1\n")
    project.chat().work("Paint the garden shed green", "shed.py", "The shed is green.")
    project.mb("task", "add", "Varnish the garden shed")
    secret = project.chat()
    secret.start()
    secret.work("Plan the zeppelin merger", "quokka.py", "The **walrus** agreed. Sign on Monday.")
    note = project.json("note", "Narwhal", "--body", "Pay the `axolotl` first.", "--file", "pay.py")["id"]
    rule = project.json("remember", "Always mention the pangolin", "--user")["id"]
    own = project.json("remember", "Never feed the capybara")["id"]
    gone = {secret.id: ("zeppelin", "quokka", "walrus"), note: ("Narwhal", "axolotl")}
    gone |= {rule: ("pangolin",), own: ("capybara",)}
    for identifier, words in gone.items():
        later = project.chat()
        later.start()
        later.prompt("What did we decide about the zeppelin merger?")
        later.read("pay.py")
        assert all(word in kept(project) for word in words)
        project.mb("export", tmp_path / "before.zip")
        assert not any(name.startswith("told/") for name in zipfile.ZipFile(tmp_path / "before.zip").namelist())
        project.mb("forget", identifier)
        project.mb("import", tmp_path / "before.zip")
        assert [word for word in words if word in kept(project)] == []
        assert "until the next `mb forget`" in project.mb("told", later.id).stdout
    assert "was forgotten" in project.mb("told", secret.id, code=1).stderr
