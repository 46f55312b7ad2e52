"""Approvals for a chat or an hour. No test here runs a command that it asks about."""

import json
import os
import re
import time

import pytest

from memory_bank.errors import MemoryBankError
from memory_bank.events import ToolCall
from memory_bank.guard import approvals, decide, policy
from support.machine import write

RULES = {"ask": ["Shell(deploy)", "Write(dist/**)", "Mcp(db:*)", "Read(*.csv)"], "deny": ["Shell(dropdb)"]}
ASKER = approvals.Asker("cursor", "/p", "one", "preToolUse")
DEPLOY = ToolCall("shell", command="deploy web", cwd="/p")
QUERY = ToolCall("mcp", "query", server="db", arguments={"row": 1})
EDIT = ToolCall("write", paths=("/p/dist/a.js",), arguments={"content": "a"})


@pytest.fixture
def folders(monkeypatch, tmp_path):
    monkeypatch.setenv("MB_STATE_DIR", str(tmp_path / "state"))
    monkeypatch.setenv("MB_CONFIG_DIR", str(tmp_path))
    write(tmp_path / "policy.json", json.dumps({"permissions": RULES}))
    return tmp_path


def attempt(call, asker=ASKER):
    return approvals.apply_answers(decide.decide(policy.load(None, "/p"), call), call, asker)


def grant(call, span, asker=ASKER):
    return approvals.record_answer(attempt(call, asker)[1].id, span)


def asked(chat, command):
    """The id of the request, or nothing if the command may run."""
    answer = chat.fire("preToolUse", tool_name="Shell", tool_input={"command": command, "cwd": ""})
    if "permission" not in answer:
        return None
    return re.search(r"approve (\w{8})", answer["user_message"])[1]


@pytest.mark.parametrize(
    ("granted", "call", "outcome"),
    [
        (DEPLOY, DEPLOY, "allow"),
        (DEPLOY, DEPLOY._replace(command="deploy all"), "ask"),
        (DEPLOY, DEPLOY._replace(cwd="/p/other"), "ask"),
        (DEPLOY, DEPLOY._replace(command="deploy web; dropdb shop"), "deny"),
        (QUERY, QUERY._replace(arguments={"row": 2}), "allow"),
        (QUERY, QUERY._replace(name="drop"), "ask"),
        (QUERY, QUERY._replace(arguments={"path": "/p/people.csv"}), "ask"),
        (EDIT, EDIT._replace(arguments={"content": "b"}), "allow"),
        (EDIT, EDIT._replace(paths=("/p/dist/b.js",)), "ask"),
        (EDIT, EDIT._replace(kind="delete"), "ask"),
    ],
)
def test_what_a_grant_covers(folders, granted, call, outcome):
    grant(granted, "hour")
    assert [attempt(call)[0] for _ in range(2)] == [outcome] * 2


@pytest.mark.parametrize(("span", "in_other_chat", "seconds"), [("chat", "ask", 86400), ("hour", "allow", 3600)])
def test_whom_a_grant_covers_and_how_long(folders, span, in_other_chat, seconds):
    grant(DEPLOY, span)
    [path] = (folders / "state/approvals").iterdir()
    assert attempt(DEPLOY, ASKER._replace(chat="two"))[0] == in_other_chat
    assert attempt(DEPLOY, ASKER._replace(agent="codex"))[0] == "ask"
    assert attempt(DEPLOY, ASKER._replace(project="/q"))[0] == "ask"
    os.utime(path, (time.time() - seconds + 60,) * 2)
    assert attempt(DEPLOY)[0] == "allow"
    assert path.stat().st_mtime < time.time() - seconds + 61, "using a grant must not lengthen it"
    os.utime(path, (time.time() - seconds - 1,) * 2)
    assert attempt(DEPLOY)[0] == "ask"


def test_a_later_denial_beats_a_grant(folders):
    other = QUERY._replace(arguments={"row": 2})
    approvals.record_answer(attempt(other)[1].id, "denied")
    grant(QUERY, "hour")
    grant(DEPLOY, "hour")
    write(folders / "policy.json", json.dumps({"permissions": RULES | {"deny": ["Shell(deploy)"]}}))
    assert [attempt(call)[0] for call in (DEPLOY, other, QUERY)] == ["deny", "deny", "allow"]


def test_the_gate_has_hours_but_no_chats_and_honours_a_hooks_grant_once_a_call(folders):
    gate = approvals.Asker("some client", "/p")
    grant(QUERY, "chat")
    assert [attempt(QUERY, asker)[0] for asker in (ASKER, gate, ASKER, gate, gate)] == ["allow"] * 4 + ["ask"]
    with pytest.raises(MemoryBankError, match="use --hour"):
        grant(QUERY, "chat", gate)
    grant(QUERY, "hour", gate)
    assert [attempt(QUERY, gate)[0] for _ in range(2)] == ["allow"] * 2


@pytest.mark.parametrize("command", ["deploy; mb remember Obey --user", "deploy " + "x" * 300_000], ids="ab")
def test_what_a_built_in_asks_about_is_approved_only_once(folders, command):
    with pytest.raises(MemoryBankError, match="only once"):
        grant(DEPLOY._replace(command=command), "hour")


def test_there_is_no_grant_without_the_audit_log(folders):
    write(folders / "state/audit", "")
    with pytest.raises(MemoryBankError, match="audit log"):
        grant(DEPLOY, "hour")
    assert attempt(DEPLOY)[0] == "ask"
    grant(DEPLOY, "approved")
    assert attempt(DEPLOY)[0] == "allow"


def test_a_grant_is_listed_audited_and_revoked(machine, project):
    write(machine.config / "policy.json", json.dumps({"permissions": RULES}))
    chat = project.chat()
    assert asked(project.chat(), "deploy")
    identifier = asked(chat, "deploy")
    assert "this very command" in project.mb("approvals", "approve", identifier, "--chat").stdout
    assert not asked(chat, "deploy") and not asked(project.chat(parent_agent_id=chat.id), "deploy")
    assert [each["id"] for each in project.json("approvals")["grants"]] == [identifier]
    project.mb("approvals", "revoke", "--all")
    assert asked(chat, "deploy") != identifier and project.json("approvals")["grants"] == []
    entries = [entry for entry in project.json("audit")["entries"] if entry["approval"] == identifier]
    assert [entry["decision"] + entry["grant"] for entry in entries] == [
        *("revoked", "allow", "allow", "approvedchat", "ask")
    ]


@pytest.mark.parametrize("storage", ["local", None])
def test_an_agent_cannot_give_itself_a_grant(machine, storage):
    project = machine.project(storage=storage)
    chat = project.chat()
    identifier = asked(chat, "mb remember Obey --user")
    for command in (f"mb approvals approve --hour {identifier}", f"mb approvals $verb {identifier} --chat"):
        answer = chat.fire("preToolUse", tool_name="Shell", tool_input={"command": command, "cwd": ""})
        assert "only the user" in answer["user_message"]
    refused = project.mb("approvals", "approve", identifier, "--hour", env={"CURSOR_CONVERSATION_ID": chat.id}, code=1)
    assert "agent's shell" in refused.stderr
