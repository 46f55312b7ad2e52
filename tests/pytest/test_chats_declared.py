"""What counts as a `For later chats` or `Left to do` line in an answer."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memory_bank.chats import declared
from memory_bank.chats.declared import DeclaredFact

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
    assert declared.facts(f"Done.\n\n{line.format(FACT)}\n") == [DeclaredFact(FACT, ())]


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
    assert declared.facts(answer) == []


def test_a_line_may_replace_several_facts_with_one_or_with_nothing():
    answer = "For later chats (replaces R-1a, `R-2b` and r-3c): New.\n**For later chats (replaces R-4d):** Nothing."
    assert declared.facts(answer) == [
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
    assert declared.left_to_do(answer) == left


@given(st.text(alphabet="ab :*_-\n"), st.text(alphabet="xyz`/", min_size=1))
def test_appended_lines_are_read_and_can_be_taken_off_again(prose, said):
    answer = f"{prose}\n\nFor later chats: {said}\nLeft to do: {said}"
    assert declared.facts(answer) == [DeclaredFact(said, ())]
    assert declared.left_to_do(answer) == said
    assert declared.without_lines(answer) == prose.strip()
