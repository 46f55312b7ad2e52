"""The search for the substrings without which no rule of redaction can match."""

from hypothesis import given
from hypothesis import strategies as st

from memory_bank.text import secret_clues

CLUES = ("ab", "b c", "abc ", "é-", "c a b")


@given(st.lists(st.text("abcABÉé- \n", max_size=20), max_size=8))
def test_remembering_words_hides_no_clue_and_invents_none(texts):
    finder = secret_clues.ClueFinder(CLUES)
    for text in texts * 2:
        assert finder.find(text) == {clue for clue in CLUES if clue in text.lower()}


def test_clues_are_found_after_the_memory_has_filled():
    finder = secret_clues.ClueFinder(CLUES)
    for filler in ("x", "y", "z"):
        assert finder.find(f"cab {filler * 1_500_000}") == {"ab"}
