"""A handler's `ask` is never left to Cursor. No test here runs the command that it asks about."""

import json
import re

import pytest

from support.machine import write

HANDLER = """from memory_bank import Reply, on
@on('beforeShellExecution')
def ask(event): return Reply(decision='ask', reason='Deploys need a nod')
"""


@pytest.fixture
def chat(machine, project):
    write(machine.config / "handlers" / "mine.py", HANDLER)
    project.mb("install", "--guard")
    return project.chat()


def attempt(chat, command="deploy web"):
    return chat.fire("beforeShellExecution", command=command, cwd="")


def request_id(answer):
    assert answer["permission"] == "deny"
    return re.search(r"approve (\w{8})", answer["agent_message"])[1]


def test_the_call_waits_for_an_approval_that_is_good_once(project, chat):
    answer = attempt(chat)
    assert "handler:mine.py: Deploys need a nod" in answer["agent_message"]
    project.mb("approvals", "approve", request_id(answer))
    assert "permission" not in attempt(chat)
    assert request_id(attempt(chat)) != request_id(answer)


def test_a_grant_covers_that_command_in_that_chat(project, chat):
    project.mb("approvals", "approve", request_id(attempt(chat)), "--chat")
    assert "permission" not in attempt(chat)
    assert "permission" not in attempt(chat)
    assert request_id(attempt(chat, "deploy all"))
    assert request_id(attempt(project.chat()))


def test_one_approval_answers_the_policy_too_and_a_denial_offers_none(project, chat):
    write(
        project.bank / "policy.json", json.dumps({"permissions": {"ask": ["Shell(deploy)"], "deny": ["Shell(dropdb)"]}})
    )
    project.mb("approvals", "approve", request_id(attempt(chat)))
    assert "permission" not in attempt(chat)
    assert "blocked this call" in attempt(chat, "dropdb shop")["agent_message"]
