"""Secrets that only their name gives away, as in `DB_PASSWORD=hunter2`, `--token abc123` or "the password is …"."""

import re

from memory_bank.hints import NamedTuple

_QUOTES = "\"'`"
_TRAILING_PUNCTUATION = ",;.)}"

# api_key_prod = "value"
_ASSIGNMENT = r"""(?ix)
    (?P<name>
        pass(?:word|wd|phrase) | (?<![a-z])(?:pass|pwd) | (?<=_)auth | secret | token | credentials? | пароль
        | (?:api|access|secret|private|account|auth|client|master|signing|encryption|license|service) [_ -]? key
        | (?<=_)key
    )
    (?: [_-] (?:base|value|prod|dev|test|\d{1,3}) )?
    (?P<sign>
        \\? ["'`*\]]{0,2} [ \t]{0,40}+ (?: :[ ]?str[ ]?= | := | => | =(?!=) | :(?!:) ) \*{0,2} [ \t]{0,40}+
        | [ ]is:?[ ]
        | [ ]
    )
    (?=(?P<value>  # not consumed: it may hold the next name
        \\" [^"\n]{1,400}+ "
        | " (?:[^"\\\n]|\\.){1,400}+ "
        | ' [^'\n]{1,400}+ '
        | ` [^`\n]{1,400}+ `
        | ["']? [^\s"'`]{1,80}+
    ))
"""
# getenv(name) or headers[
_CALL_OR_INDEX = r"[A-Za-z_.]+[(\[](?:[\w.]*+[,()\]]|[\w.]*+$)"
_CODE_PREFIXES = ("os.", "self.", "process.env", "settings.", "config.", "env.")
_PLACEHOLDER_PREFIXES = ("${", "$(", "{", "<", "***")
_NOT_A_VALUE = frozenset({
    "true", "false", "none", "null", "nil", "undefined", "yes", "no",
    "str", "string", "int", "bool", "bytes", "any", "number", "required", "optional",
})  # fmt: skip


class _Assignment(NamedTuple):
    name: str  # the telling part, in lower case: `password`
    word: str  # all of the word up to there, as written: `DB_PASSWORD`
    sign: str  # empty if only a space follows the name
    value: str  # without quotes
    is_quoted: bool
    is_alone_on_line: bool

    @property
    def has_digit(self) -> bool:
        return any(map(str.isdigit, self.value)) and not self.value[0].isspace()

    @property
    def is_unlike_a_word(self) -> bool:
        return len(self.value) >= 6 and (self.has_digit or any(symbol in self.value for symbol in "!@#%^&*+"))


def mask(text: str, mark: str) -> str:
    """Put `mark` in place of each secret value."""
    kept = []
    position = 0
    for match in re.finditer(_ASSIGNMENT, text):
        if match.start() < position:
            continue
        assignment = _read(match)
        if _is_placeholder(assignment.value, mark) or _is_code(assignment) or not _is_secret(assignment):
            continue
        start, end = _value_span(match)
        kept.append(text[position:start] + mark)
        position = end
    return "".join(kept) + text[position:]


def _is_quoted(value: str) -> bool:
    return len(value) > 2 and value[-1] in _QUOTES


def _read(match: re.Match[str]) -> _Assignment:
    text = match.string
    before = text[max(0, match.start() - 40) : match.start()]
    word = match["name"]
    if before and not before[-1].isspace():
        word = before.split()[-1] + word
    starts_line = " " not in before.rpartition("\n")[2].strip(" \t-*")
    ends_line = text[match.end("value") : match.end("value") + 1] in ("", "\n", "\r")
    return _Assignment(
        name=match["name"].lower(),
        word=word,
        sign=match["sign"].strip(),
        value=match["value"].strip("\\" + _QUOTES).rstrip(_TRAILING_PUNCTUATION),
        is_quoted=_is_quoted(match["value"]),
        is_alone_on_line=starts_line and ends_line,
    )


def _value_span(match: re.Match[str]) -> tuple[int, int]:
    """What is inside the quotes, or else the whole word, which may be longer than the pattern looks."""
    text = match.string
    start, end = match.span("value")
    if _is_quoted(match["value"]):
        quote_width = 2 if text[start] == "\\" else 1
        return start + quote_width, end - quote_width
    while end < len(text) and not text[end].isspace() and text[end] not in _QUOTES:
        end += 1
    return start, start + len(text[start:end].rstrip(_TRAILING_PUNCTUATION))


def _is_placeholder(value: str, mark: str) -> bool:
    """A type, a variable, or a value that is masked already: `token: str`, `key=$KEY`."""
    if not any(map(str.isalnum, value)) or value.lower() in _NOT_A_VALUE:
        return True
    if value.startswith((mark[:-1], *_PLACEHOLDER_PREFIXES)):
        return True
    return value[0] == "$" and value[1:].isidentifier() and value.isupper()


def _is_code(assignment: _Assignment) -> bool:
    value = assignment.value
    if assignment.is_quoted:
        return False
    if value.startswith(_CODE_PREFIXES):
        return True
    return ("(" in value or "[" in value) and re.match(_CALL_OR_INDEX, value) is not None


def _is_secret(assignment: _Assignment) -> bool:
    """Tell `password: hunter2` from "the token is expired"."""
    if assignment.name == "key":
        return _is_secret_key(assignment)
    if _is_other_pass_or_pwd(assignment):
        return False
    if not assignment.sign:
        return _is_secret_without_sign(assignment)
    if assignment.sign.startswith("is"):
        return assignment.is_unlike_a_word
    if "=" in assignment.sign or assignment.is_quoted or assignment.is_unlike_a_word:
        return True
    # `password: swordfish` stands alone on its line, or has a variable's name; prose goes on.
    return assignment.is_alone_on_line or "_" in assignment.word


def _is_secret_key(assignment: _Assignment) -> bool:
    """`sort_key=name` and `cache_key="user:1"` are not secrets; `STRIPE_KEY=…` is."""
    if assignment.sign in ("", "is"):
        return False
    if assignment.word.isupper() and len(assignment.value) >= 8:
        return True
    return assignment.has_digit and len(assignment.value) >= 20


def _is_other_pass_or_pwd(assignment: _Assignment) -> bool:
    """A test runner's `PASS: test_1`, or a shell's `PWD=/srv`."""
    if assignment.name not in ("pass", "pwd") or assignment.word.lower() != assignment.name:
        return False
    return assignment.value.startswith("/") or "=" not in assignment.sign


def _is_secret_without_sign(assignment: _Assignment) -> bool:
    value = assignment.value
    if assignment.word.startswith("--") and not value.startswith("-"):  # --token abc
        return True
    if "_" in assignment.word and assignment.has_digit and len(value) >= 16 and "." not in value:
        return True  # set aws_secret_access_key …
    if assignment.name not in ("password", "пароль") or assignment.is_quoted:
        return False
    return assignment.is_unlike_a_word and value[0].isalpha()
