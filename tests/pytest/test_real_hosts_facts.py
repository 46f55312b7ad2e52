"""Facts in the four pinned clients, against a scripted model: from one chat's answer to the next chat's request."""

import shutil

import pytest

from support.clients import ClaudeCode, Codex, Copilot, Gemini
from support.mock_model import Call, FindTools, MockModel, Say, Shell

pytestmark = pytest.mark.clients
FACT = "Tests need Postgres: start it with `make db` first."
DELEGATE, TASK = "Delegate the listing", "List it"
COPILOT_TASK = {"name": "lister", "description": "Look", "agent_type": "general-purpose", "mode": "sync"}
DELEGATING = {
    "claude-code": [Call("Agent", {"description": "Look", "prompt": TASK, "run_in_background": False})],
    "codex": [FindTools("spawn_agent"), Call("spawn_agent", {"message": TASK}, "multi_agent_v1"), Shell("sleep 5")],
    "gemini": [Call("invoke_agent", {"agent_name": "generalist", "prompt": TASK})],
    "copilot": [Call("task", COPILOT_TASK | {"prompt": TASK})],
}


@pytest.fixture(params=[ClaudeCode, Codex, Gemini, Copilot], ids=lambda client: client.agent)
def host(request, machine, tmp_path):
    """A function that gives the client for a model."""
    machine.mb("install", "--agent", request.param.agent)
    cache = tmp_path / "copilot-cache"
    extra = [cache] if request.param is Copilot else []
    yield lambda model: request.param(machine, model, *extra)
    shutil.rmtree(cache, ignore_errors=True)


def facts_in(request):
    return request.text.partition("## Facts")[2].partition("</memory-bank-data>")[0]


def test_a_line_reaches_the_next_chat_and_its_subagent_and_git_sees_nothing(project, host):
    project.commit()
    with MockModel() as model:
        client = host(model)
        first = client.run(project.path, "Fix the rounding of totals", Say(f"Fixed.\n\nFor later chats: {FACT}"))
    assert "`For later chats: FACT`" in first.requests[0].text and FACT not in first.told

    steps = list(DELEGATING[client.agent])

    def respond(request):
        if DELEGATE in request.text:
            return steps.pop(0) if steps else Say("Done.")
        return (
            Call("complete_task", {"result": {"response": "Listed."}}) if client.agent == "gemini" else Say("Listed.")
        )

    with MockModel(respond=respond) as model:
        second = host(model).run(project.path, DELEGATE)

    assert FACT in facts_in(second.requests[0]) and second.requests[0].text.count(FACT) == 1
    subagent = next(request for request in second.requests if DELEGATE not in request.text)
    assert TASK in subagent.text and "`For later chats: FACT`" not in subagent.text
    # Gemini CLI has no hook for a subagent's start, and its calls look like the parent's.
    assert subagent.text.count(FACT) == (0 if client.agent == "gemini" else 1)
    assert project.git("status", "--porcelain") == ""
