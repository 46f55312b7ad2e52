"""What `mb run` asks of an agent's dialect."""

import asyncio

import pytest

from memory_bank.hosts import acp
from memory_bank.run.model import Agent


@pytest.mark.parametrize(
    ("command", "offered", "advice"),
    [
        ("agent acp", [], "run `agent login`, or set CURSOR_API_KEY"),
        ("/opt/cursor-agent acp", [], "run `cursor-agent login`, or set CURSOR_API_KEY"),
        ("./wrapper.sh", ["cursor_login"], "run `agent login`, or set CURSOR_API_KEY"),
        ("bin/other acp", ["oauth", ""], "run `bin/other` once by hand and log in"),
    ],
)
def test_login_advice_follows_the_program_and_then_its_login_methods(command, offered, advice):
    agent = Agent.parse(command, model="", sandbox=None)
    assert acp.login_advice(agent.words[0], agent.name, offered) == advice


@pytest.mark.parametrize(
    ("output", "expected"),
    [("Error: Not logged in", True), ("Please run 'Agent Login' first", True), ("disk full", False), ("", False)],
)
def test_a_missing_login_is_known_by_its_words(output, expected):
    assert acp.says_logged_out(output) is expected


@pytest.mark.parametrize(
    ("allows_several", "typed", "chosen"),
    [(False, "2, 1", ["b"]), (True, "2, 1", ["b", "a"]), (True, "9 1", ["a"]), (True, "", None)],
)
def test_a_question_is_answered_by_number(allows_several, typed, chosen):
    async def ask(question):
        return typed

    method = "cursor/ask_question"
    question = {"id": "q", "allowMultiple": allows_several, "options": [{"id": "a"}, {"id": "b"}]}
    outcome = asyncio.run(acp.answer(method, {"questions": [question]}, "stage 1", ask))
    if chosen:
        assert outcome["answers"] == [{"questionId": "q", "selectedOptionIds": chosen}]
    else:
        assert outcome["outcome"] == "skipped"


def test_an_unknown_extension_has_no_answer():
    assert asyncio.run(acp.answer("other/ask", {}, "stage 1", None)) is None


def test_sandbox_is_refused_for_an_agent_without_that_option():
    with pytest.raises(ValueError, match="--sandbox is an option of Cursor"):
        Agent.parse("gemini --acp", model="", sandbox="enabled")
