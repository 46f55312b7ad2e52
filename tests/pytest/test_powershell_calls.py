"""The lines of PowerShell that start our hooks on Windows."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memory_bank.text import powershell


@pytest.mark.parametrize(
    ("words", "line"),
    [
        ([r"C:\Zoë Smith\python.exe", "-I"], r"& 'C:\Zoë Smith\python.exe' -I"),
        ([r"C:\O'Neil\$a`b;c"], r"& 'C:\O''Neil\$a`b;c'"),
        ([r"C:\O’Neil"], r"& 'C:\O’’Neil'"),
    ],
)
def test_a_path_stays_text(words, line):
    assert powershell.call(words) == line


@given(st.lists(st.text("a-I '’$`&;\\ë\n", min_size=1), min_size=1))
def test_a_call_reads_back(words):
    assert powershell.words_of(powershell.call(words)) == words


@pytest.mark.parametrize("line", ["'python.exe' -I", "& 'python.exe'; exit 1", "& python.exe", ""])
def test_another_line_has_no_words(line):
    assert powershell.words_of(line) == []
