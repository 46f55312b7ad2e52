"""What counts as the user's words in a prompt, and as a `For later chats` or `Left to do` line in an answer."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memory_bank.chats import messages
from memory_bank.chats.messages import DeclaredFact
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


FACT = "Build with `make -C src/**`; plain `make` skips the_lib."


@pytest.mark.parametrize(
    "line",
    [
        "For later chats: {}",
        "for later chats:{}",
        "FOR LATER CHATS:   {}  \r",
        "- For later chats: {}",
        "2. **For later chats:** {}",
        "• **For later chats**: {}",
        "**For later chats: {}**",
        "_For later chats:_ {}",
        "### For later chats: {}",
        "**For later chats:**\n\n- {}",
        "## For later chats\n* {}",
        "```sh\nmake\n```\nFor later chats: {}",
        "It prints:\n\n```\nok\n```\n\nFor later chats: {}",
    ],
)
def test_a_fact_is_read_however_it_is_dressed(line):
    assert messages.declared_facts(f"Done.\n\n{line.format(FACT)}\n") == [DeclaredFact(FACT, ())]


@pytest.mark.parametrize(
    "answer",
    [
        "```\nFor later chats: x is y\n```",
        "~~~md\nFor later chats: x is y\n~~~",
        "````\n```\nFor later chats: x is y\n```\n````",
        "- ```\n  For later chats: x is y\n  ```",
        "> For later chats: x is y",
        "- > For later chats: x is y",
        "    For later chats: x is y",
        "`For later chats: x is y`",
        '"For later chats: x is y"',
        "| For later chats: x is y |",
        "The file ends with For later chats: x is y",
        "NOTES.md says:\n\nFor later chats: x is y",
        "Its output was:\nok\nFor later chats: x is y",
        "For later chats: nothing",
        "For later chats: none.",
        "For later chats we should think again",
    ],
)
def test_a_line_that_is_quoted_or_empty_is_no_fact(answer):
    assert messages.declared_facts(answer) == []


def test_a_line_may_replace_several_facts_with_one_or_with_nothing():
    answer = "For later chats (replaces R-1a, `R-2b` and r-3c): New.\n**For later chats (replaces R-4d):** Nothing."
    assert messages.declared_facts(answer) == [
        DeclaredFact("New.", ("R-1a", "R-2b", "r-3c")),
        DeclaredFact("", ("R-4d",)),
    ]


@pytest.mark.parametrize(
    ("answer", "left"),
    [
        ("All done.", None),
        ("Left to do: the refunds", "the refunds"),
        ("**Left to do:**\n- refunds\n- docs\n\nThanks.\n- other", "refunds; docs"),
        ("left to do: Nothing.", ""),
        ("Left to do: nothing (it is merged)", ""),
        ("Left to do: nothing but the docs", "nothing but the docs"),
        ("Left to do: none of the refunds are tested", "none of the refunds are tested"),
        ("> Left to do: the refunds", None),
    ],
)
def test_what_is_left_to_do(answer, left):
    assert messages.left_to_do(answer) == left


@given(st.text(alphabet="ab :*_-\n"), st.text(alphabet="xyz`/", min_size=1))
def test_appended_lines_are_read_and_can_be_taken_off_again(prose, said):
    answer = f"{prose}\n\nFor later chats: {said}\nLeft to do: {said}"
    assert messages.declared_facts(answer) == [DeclaredFact(said, ())]
    assert messages.left_to_do(answer) == said
    assert messages.without_declared_lines(answer) == prose.strip()
