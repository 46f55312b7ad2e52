"""Which text is taken for a secret, and which is left alone."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from memory_bank.text import secret_clues
from memory_bank.text.redaction import MARK, redact
from support.pasted_secrets import FORMS, HARMLESS, MISSED, filled, leaks, lines

CASES = [case for form in lines(FORMS) for case in filled(form)]


@pytest.mark.parametrize("form", lines(FORMS))
def test_a_pasted_secret_goes_whole(form):
    for text, secret in filled(form):
        assert not leaks(secret, redact(text))
        assert not leaks(secret, redact(f"Here it is.\r\n{text}\r\nPlease look."))


@pytest.mark.parametrize("text", lines(HARMLESS))
def test_a_look_alike_stays(text):
    assert redact(text) == text


@pytest.mark.parametrize("form", lines(MISSED))
def test_what_the_manual_calls_missed_is_missed(form):
    ((text, secret),) = filled(form)
    assert secret in redact(text)


@pytest.mark.parametrize(
    "form",
    [
        "Server=db;Password={};Encrypt=true",
        "https://example.invalid/?access_token={}&page=2",
        '{{"name": "API_TOKEN", "value": "{}"}}',
        "İİİ the password for the box is {}, so try again.",
        "パスワードは{}です",
        "run --token {} --yes",
        "Le mot de passe est « {} », merci",
    ],
)
def test_only_the_secret_goes(form):
    assert redact(form.format("k9Vq2mZp")) == form.format(MARK)


def test_a_value_of_any_length_goes_whole():
    assert redact(f"client-key-data: {'Qm7xT2vL' * 900}\nuser: bob") == f"client-key-data: {MARK}\nuser: bob"
    assert redact(f'token = "{"Qm7xT2vL" * 900}"') == f'token = "{MARK}"'


PIECES = st.sampled_from([*(text for text, _ in CASES), *lines(HARMLESS), *" \n\"'=:,(", " is ", "password", MARK])


@given(st.lists(PIECES, max_size=8), st.sampled_from(["", " ", "\n"]))
def test_redacting_again_changes_nothing(pieces, between):
    once = redact(between.join(pieces))
    assert redact(once) == once


@pytest.mark.parametrize(
    "text",
    [
        "All tests pass, and 12 passed before. Re-use the task-runner at https://example.invalid/docs.",
        "The key point is to refresh the token before auth starts.",
        "git commit -m 'Count max_tokens by author' && mkdir -p build",
    ],
)
def test_ordinary_text_compiles_no_pattern(text, monkeypatch):
    with monkeypatch.context() as patched:
        patched.setattr(re, "_compile", None)
        redacted = redact(text)
    assert redacted == text


def test_every_telling_word_is_looked_for():
    tables = [words for name, words in vars(secret_clues).items() if name.endswith(("_WORDS", "_ENDINGS"))]
    assert tables
    for words in tables:
        for word in words:
            assert redact(f"{word}=9c41e07bd35a48f2a6d1") == f"{word}={MARK}"


@pytest.mark.parametrize("prefix", ["dckr_pat_", "sb_secret_", "sntrys_", "ATATT3", "dapi", "pplx-"])
def test_a_token_is_known_by_its_prefix(prefix):
    assert redact(f"try {prefix}{'9c41e07b' * 4} now") == f"try {MARK} now"


def test_the_command_after_a_password_stays():
    assert redact("PGPASSWORD=marzipan psql shop") == f"PGPASSWORD={MARK} psql shop"


def test_a_key_that_is_an_argument_goes():
    key = "9c41e07b" * 4
    assert redact(f'Client("AC{key}", "{key}")') == f'Client("{MARK}", "{MARK}")'
    assert redact(f'Account.from_key("0x{key * 2}")') == f'Account.from_key("{MARK}")'
