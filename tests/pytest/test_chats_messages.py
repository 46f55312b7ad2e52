"""What counts as the user's words in a prompt."""

import pytest

from memory_bank.chats import messages
from support.cursor_transcript import answered, asked, transcript

BUILD = "Implement the plan as specified, it is attached for your reference. Do NOT touch the plan."
COMMIT = "Execute the selected diff-tab commit action."


@pytest.fixture
def project(bare_machine):
    return bare_machine.project()


def imported(project, *chats):
    for number, rows in enumerate(chats):
        transcript(project.machine.home / ".cursor", project.path, f"chat-{number}", *rows)
    project.mb("import")


def learnt(project):
    return [row["text"] for row in project.json("learn")["sentences"]]


@pytest.mark.parametrize(
    "sent",
    [
        COMMIT,
        "Execute the selected diff-tab create branch action.",
        "Briefly inform the user about the task result and go on.",
        "Start multitasking",
        "You are the forked subagent; carry on with the task.",
        "<timestamp>Friday</timestamp>\n<user_query>The above subagent result is already shown.</user_query>",
        "Issue reproduced, please proceed.",
        "The issue has been fixed. Please clean up the instrumentation.",
        "Your previous response was interrupted. Carry on from there.",
        BUILD,
        "Tool loaded.",
        "<system_instruction>\nWork inside this workspace.\n</system_instruction>",
        "[Image #1] [Image #2]",
        "[Image: source: /tmp/shot one.png]",
        '<in-app-browser-context source="ui">\nOne tab is open.\n</in-app-browser-context>',
        "# Overview\n\nGenerate 0 to 3 hyperpersonalized suggestions for this project",
    ],
)
def test_a_hosts_prompt_asks_for_nothing(sent):
    assert (messages.requested_work(sent), messages.task_command(sent)) == ("", "")
    assert messages.without_command(messages.typed_text(sent)) == ""


@pytest.mark.parametrize(
    ("before", "words"),
    [
        ("", "Start multitasking support in the scheduler"),
        ("", "The issue has been fixed upstream, so drop our patch"),
        ("", "Use the ledger.\n\nImplement the plan as specified in docs/plan.md"),
        ("[Image #1] ", "Make the header match [Image #2] in colour"),
        ("<system_instruction>Be brief.</system_instruction>\n", "Round the totals"),
        ("<in-app-browser-context>A tab</in-app-browser-context>\n## My request for Codex:\n", "Round the totals"),
    ],
)
def test_the_users_words_beside_or_like_a_hosts_are_kept(before, words):
    assert messages.requested_work(before + words) == words


def test_cursors_buttons_leave_the_plans_title_and_the_works_answer(machine):
    project = machine.project()
    chat = project.chat()
    chat.prompt(f"Split the billing module\n\n{BUILD}")
    chat.edit("billing.py")
    chat.fire("afterAgentResponse", text="Billing is in two parts.")
    chat.prompt(COMMIT)
    chat.fire("afterAgentResponse", text="A RECEIPT. " * 30)
    chat.end()
    brief = project.chat().start()
    assert "Goal: Split the billing module\n" in brief and "Billing is in two parts." in brief
    assert not any(words in brief for words in ("diff-tab", "as specified", "RECEIPT"))
    assert learnt(project) == []
    project.mb("remember", "Leave plans alone", "--said", "Do NOT touch the plan")
    assert "Leave plans alone" not in project.chat().start().partition("<memory-bank-data>")[0]


@pytest.mark.parametrize("error", ["API Error: 401", 'API Error: 500 {"type":"error"}', "Prompt is too long"])
def test_a_hosts_error_is_no_answer(project, error):
    imported(project, [asked("Round the totals"), answered("They round up."), answered(error)])
    assert "Last answer: They round up." in project.mb("context").stdout
    assert error not in project.records()["chat-0"]


def test_an_unknown_prompt_that_cursor_wraps_in_its_own_way_is_left_out(project):
    own = {"role": "user", "message": {"content": [{"type": "text", "text": "<user_query>Never wait.</user_query>"}]}}
    imported(project, [asked("Round the totals"), answered("Done."), own], [own])
    assert ["Never wait" in project.records()[key] for key in ("chat-0", "chat-1")] == [False, True]


@pytest.mark.parametrize("wish", ["Always open pull requests as drafts.", "open pull requests as drafts"])
def test_an_unknown_button_ranks_below_wishes_and_a_repeated_wish_leads(project, wish):
    button, once = "Apply the highlighted review suggestion.", "Keep money in cents"
    chats = [[asked(f"Task {number}"), asked(button), asked(wish)] for number in range(8)]
    imported(project, *chats, [asked("Task 9"), asked(once)])
    assert learnt(project) == [wish, once, button]
