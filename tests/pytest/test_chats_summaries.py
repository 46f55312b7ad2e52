"""What a later chat is told of how an earlier one ended."""

import pytest


@pytest.mark.parametrize(
    ("prompt", "answer", "is_reversal"),
    [
        ("add a rollback command", "Added `rollback`.", False),
        ("Implement undo for the editor", "Done.", False),
        ("Add a button to revert a rate", "The revert button is in.", False),
        ("Rollback fails on empty tables", "Fixed.", False),
        ("Undo is slow on long lists", "Fixed.", False),
        ("Mail the owners of abandoned carts", "Done.", False),
        ("添加回滚命令", "Done.", False),
        ("Revert that, the rates go stale", "Done.", True),
        ("Hmm, can you roll it back?", "Done.", True),
        ("I want to undo the last change", "Done.", True),
        ("The rates go stale with this", "**Reverted** the cache.", True),
        ("Нет, откати это", "Done.", True),
    ],
)
def test_only_taking_work_back_is_a_reversal(project, prompt, answer, is_reversal):
    chat = project.chat().work("Cache the exchange rates in Redis", "rates.py", "The exchange rates are cached.")
    chat.work(prompt, "rates.py", answer)
    chat.work("Now describe the service in the readme", "README.md", "It is described.").end()
    told = project.chat().prompt("Did we cache the exchange rates in Redis before?")
    assert "It is described" in told
    assert ("Later asked" in told) == is_reversal
