"""The three dialects of wildcards."""

import pytest

from memory_bank.text import globs


@pytest.mark.parametrize(
    ("pattern", "text", "expected"),
    [
        ("git push*", "git push origin", True),
        ("git", "gitk", False),
        ("src/*.py", "src/deep/a.py", True),
        ("src/**/a.py", "src/a.py", True),
        ("src/*/a.py", "src/a.py", False),
        ("**/a.py", "a.py", False),
        ("a?c", "a/c", True),
        ("a?c", "ac", False),
        ("ab*ba", "aba", False),
        ("[ab]", "a", False),
        ("*", ".env", True),
        ("*a" * 50 + "b", "a" * 5000, False),
    ],
    ids=lambda value: str(value)[:20],
)
def test_token(pattern, text, expected):
    assert globs.matches_token(pattern, text) is expected


@pytest.mark.parametrize(
    ("pattern", "name", "expected"),
    [
        ("*", "a.py", True),
        ("*", ".env", False),
        ("?env", ".env", False),
        (".e*", ".env", True),
        ("[ab].py", "a.py", True),
        ("[^a].py", "a.py", False),
        ("[!a].py", "b.py", True),
    ],
)
def test_shell(pattern, name, expected):
    assert globs.matches_shell(pattern, name) is expected


@pytest.mark.parametrize(
    ("pattern", "path", "expected"),
    [
        ("**/*.pem", "key.pem", True),
        ("src/**/a.py", "src/a.py", True),
        ("src/*", "src/deep/a.py", True),
        ("app/[id]", "app/[id]", True),
        ("app/[id]", "app/i", True),
        ("*.PEM", "key.pem", False),
    ],
)
def test_path(pattern, path, expected):
    assert globs.matches_path(pattern, path) is expected
