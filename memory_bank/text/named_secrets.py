"""Secrets that only their name gives away, as in `DB_PASSWORD=hunter2`, `--token abc123` or "the password is …".

`secret_clues` judges names and values. Each reader here knows one way in which the two stand together. It looks a
bounded distance from the name, so time stays linear.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from memory_bank.text import secret_clues
from memory_bank.text.secret_clues import GENERATED, MIXED, WORD, Name

_REACH = 120
_MOST_LINKS = 3
_NEVER = GENERATED + 1
_TRAILING = ",;.:)]}\\"

# What an unquoted value is made of. It ends where a script without spaces goes on.
_BARE = r"""(?: [!#-&(-;=-\[\]-_a-~\xa1-\xff] | [\u0100-\u052f] | <(?!/) | \\(?![nr"']) | (?<=\w)["'`](?=\w) )"""
_VALUE = rf"""(?x)
    (?P<wrapper> (?: new[ ] )? [\w.:\[\]]{{1,40}}+ \( (?:default=)? (?=b?\\?["']) | [\[(] \s{{0,40}}+ (?=\\?["']) )?
    (?: (?: [bruL@]{{1,2}} )? (?P<quote> \\" | "{{3}} | '{{3}} | ["'`] )
        (?P<quoted> (?: (?!(?P=quote)) (?: \\. | [^\\\n] ) ){{0,400}}+ ) (?P=quote)
      | [“„«‘「] \s? (?P<cited> [^\n“”»’」]{{1,200}}? ) \s? [“”»’」]
      | \\?["'`]? (?P<bare> {_BARE}{{1,200}}+ ) )
"""
# What is between the name and the value in `"apiKey": `, `password[] = ` and `token: &str = `.
_SIGN = r"""(?x)
    (?: \\?["'`] | [*\]\[] ){0,3}+
    (?: :[ ]?[&A-Za-z][\w\[\]<>.|?'\ ]{0,30}? (?=[ ]=[ ]) | [ ](?:string|String) (?=[ ]=) | :str(?==)
      | [ ]\{[ ]get;[ a-z;]{0,20}\} | [ ]\([\w\ -]{1,30}\)(?=:) )?
    [ \t]{0,40}+
    (?P<sign> (?: [:?] | \?\? | \|\| )= | => | <- | [!=]==? (?=[ ]?["']) | [=＝](?!=) | :(?!:) | ： )
    (?: \*\*(?=\s) )?
    [ \t\u3000]{0,40}+ (?: (?: !!\w{1,9} | [|>][+-] )[ ] )?
    (?P<below> (?P<block> [|>][+-]? )? \r?\n (?: \s | ```\w*+ ){0,60}+ )?
"""
# `"NAME", `, `NAME || `, `setName(` or only a space.
_ARGUMENT = r"""(?x)
      \\?["'] ,\s{0,40}+ (?: default\w{0,6} [ ]?[=:][ ]? )? (?=b?\\?["'])
    | ["']?[)\]]? [ ] (?P<fallback> \|\| | \?\? | \?: | or | \{ ) [ ] (?=["'])
    | (?: ["']?\) \. (?: unwrap_or | orElse | fill | type ) )? \( (?=["'])
    | ["']? [ \t]{1,40}+ (?: --body[ ] | -b[ ] | \|[ ]++ )?
"""
# From a name to the field that holds its value, within one object.
_VALUE_FIELD = r"""(?x)
    (?: \\?["'] | </\w++> | ,?\r?\n | ,[ ] | [ ](?=--|value:) ) (?: (?!\b(?:name|key)\b) [^}] ){0,100}?
    (?: (?: [Vv]alue | \bdefault ) \\?["']? [ ]{0,20}+ [:=>] [ ]{0,20}+ | --value[ =] | --secret-string[ =] | <string> )
"""
_FIELD_BEFORE = (
    r"""[Vv]alue["']? ?[:=] ?(?=["']?[^\s"']++["']?,?\s++["']?\w{0,12}(?:[Nn]ame|[Kk]ey)["']? ?[:=] ?["']?$)"""
)
_NAMING_FIELD = r"""(?i)(?:name|key|variable|id)\\?["']?\s{0,9}[:=> ]\s{0,9}\\?["']?[\w/:]*+$"""
_ELEMENT = (
    r"""(?:["']?(?: [\w:]++="[^"\n]{0,120}+")*+)>\s{0,40}+(?:<!\[CDATA\[)?([^<\n]{1,4000}?)(?:\]\]>)?\s{0,40}+</"""
)
# The word or sign that leads to the value in a sentence.
_LINK = r"""(?x)
      (?: \s (?: is | was | to | be | as | es | é | è | est | ist | lautet | är | er | jest | adalah | là | это )
        | \s (?: [—–=/-] | -> )
        | 's | 'est ) :? \s (?: now\s | still\s | just\s )?
    | :\s | [：は是为為는은] \s?
"""
_CALLED_SO = r"(?<!\S)(?=\S++ (?:is|as) (?:the|my|our|your|a) (?:\w++ ){0,2}$)"
_ANNOUNCEMENT = r"[^\n]{1,80}?:[ \t]{0,9}+\r?\n(?:\s|```\w*+){0,20}+"
_USED_AS = r"\b(?i:use|type|enter|try) \W?(?!(?:the|an?|your|my|its|this|that) )(\w++(?: \w++){2,24}?)\W? as \w++ $"
_PHRASE = r"[\w!@#%*'-]++(?: \w[\w!?@#%*'-]*+)++\.?"
# What follows `PGPASSWORD=…` on a command line, and is no part of the password.
_PROGRAMS = frozenset({
    "psql", "pg_dump", "pg_restore", "createdb", "dropdb", "mysql", "mysqldump", "redis-cli", "make", "just", "npm",
    "npx", "pnpm", "yarn", "bun", "node", "python", "python3", "pytest", "uv", "poetry", "go", "cargo", "docker",
    "bundle", "rails", "rake", "mvn", "gradle", "dotnet", "php", "java", "bash", "sh", "git", "gh", "terraform", "mise",
})  # fmt: skip
_NEXT_PARAMETER = r"[&;,][A-Za-z_]{2,30}+(?:=|$)"


class _Value(NamedTuple):
    start: int
    end: int
    text: str
    is_quoted: bool


_Candidate = tuple[_Value | None, int]  # a value, and how much it must look like a secret in that place


def mask(text: str, names: list[Name], mark: str) -> str:
    """Put `mark` in place of the secret value of each name."""
    kept = []
    position = 0
    for name in names:
        if name.start < position:
            continue
        value = _secret_of(text, name, mark)
        if value and value.start >= position:
            kept.append(text[position : value.start] + mark)
            position = _end_of(text, value)
    return "".join(kept) + text[position:]


def _secret_of(text: str, name: Name, mark: str) -> _Value | None:
    """Return the secret value that belongs to a name, by the first reader that finds one."""
    if _is_tool_output(text, name):
        return None
    for reader in (_assigned, _element, _separate_field, _argument, _in_sentence, _announced, _phrase_before):
        for value, least in reader(text, name):
            if value is None:
                continue
            if value.text.startswith(mark[:-1]):
                return None
            grade = secret_clues.grade(_literal_text(text, name, value), may_be_code=_may_be_code(text, name, value))
            if grade >= least and grade >= _least_grade(name, value):
                return value
    return None


def _is_tool_output(text: str, name: Name) -> bool:
    """Return True for a test runner's `PASS:`, and for GnuPG's "using RSA key", which names a public one."""
    if name.text == "PASS":
        return text.startswith(":", name.end)
    return name.text == "key" and _before(text, name).endswith(("using RSA ", "DSA "))


def _literal_text(text: str, name: Name, value: _Value) -> str:
    """Drop the `$` of `PASSWORD='$uperMan'`: in single quotes it starts no variable."""
    is_literal = text[name.end : value.start] == "='" and value.text[1:].isalpha() and not value.text.isupper()
    return value.text.removeprefix("$") if is_literal else value.text


def _may_be_code(text: str, name: Name, value: _Value) -> bool:
    """Return True if the value may be an expression, as in `PASSWORD=settings.password` or `TOKEN=read()`.

    In an env file, `Hello.World` is text.
    """
    if value.is_quoted:
        return False
    is_env_line = name.text.isupper() and value.start == name.end + 1 and text[name.end] == "="
    is_text = is_env_line or (name.text.startswith("--") and secret_clues.is_mixed(value.text))
    return not is_text or any(map(value.text.__contains__, "([")) or bool(secret_clues.secret_kind(value.text))


def _least_grade(name: Name, value: _Value) -> int:
    """Return the lowest grade at which a value of this name is a secret, wherever it stands."""
    if _is_pin(name) and value.text.isdigit() and len(value.text) >= 4:
        return WORD
    if name.kind == "key":
        return _least_grade_for_key(name, value)
    if _is_about_secrets(name, value):
        return MIXED
    return WORD


def _is_pin(name: Name) -> bool:
    return name.text.endswith(("PIN", "_pin"))


def _least_grade_for_key(name: Name, value: _Value) -> int:
    if name.text.isupper() and "_" in name.text:
        return MIXED
    # A cache's key has a hash in it, but starts with words.
    if re.match(r"[a-z]{4,}+[-_.:/][a-z0-9]{1,10}+[-_.:/]", value.text):
        return _NEVER
    return GENERATED


def _is_about_secrets(name: Name, value: _Value) -> bool:
    """Return True for a name, a label or a count: `token=access_token`, `"password": "Enter a password"`."""
    if name.text.isupper() and name.text != "PASS":
        return value.text == name.text
    if name.text.lower() == "pass" and value.text.isdigit():  # a count of tests
        return True
    if name.kind == "token" and (" " in value.text or value.text.isdigit()):
        return True
    if value.is_quoted and value.text.islower() and " " not in value.text:
        return value.text == name.text.lower()
    return any(secret_clues.secret_kind(word) for word in secret_clues.name_words(value.text))


def _value_at(text: str, place: int) -> _Value | None:
    """Read the quoted or bare value that starts at this place."""
    match = re.compile(_VALUE).match(text, place)
    if not match:
        return None
    if match["bare"] is None:
        group = "cited" if match["cited"] else "quoted"
        value = _Value(*match.span(group), match[group], is_quoted=True)
        if value.text.startswith((" ", ", ", ")", ";")):  # the quote closed a string: `"token=" + token + "`
            return None
        if match["wrapper"] and secret_clues.grade(value.text, may_be_code=False) < MIXED:  # `headers.get("token")`
            return None
        return value
    bare = match["bare"]
    if following := re.search(_NEXT_PARAMETER, bare):
        is_in_list = following[0].endswith("=") or text.startswith(" Id=", match.end())
        bare = bare[: following.start()] if is_in_list else bare
    if not bare.endswith(("-...", "_...")):  # sk-ant-...
        bare = _without_trailing(bare)
    return _Value(match.start("bare"), match.start("bare") + len(bare), bare, is_quoted=False)


def _without_trailing(bare: str) -> str:
    """Drop the punctuation of the sentence or the code around a value. A bracket that it opened itself stays."""
    value = bare.rstrip(_TRAILING)
    closing = bare[len(value) : len(value) + 1]
    opening = {")": "(", "]": "[", "}": "{"}.get(closing)
    if opening and opening in value:
        return value + closing
    return value


def _end_of(text: str, value: _Value) -> int:
    """Return where a value really ends, since a long one is judged by its start alone."""
    if value.is_quoted or len(value.text) < 190:
        return value.end
    rest = re.compile(f"(?x){_BARE}*+").match(text, value.end)
    return rest.end() if rest else value.end


def _before(text: str, name: Name) -> str:
    return text[max(name.start - _REACH, 0) : name.start]


def _rest_of_line(text: str, place: int) -> str:
    return text[place : place + 2 * _REACH].partition("\n")[0].partition(" #")[0].rstrip()


def _assigned(text: str, name: Name) -> Iterator[_Candidate]:
    """Read the value in `DB_PASSWORD=…` or `"token": "…"`."""
    sign = re.compile(_SIGN).match(text, name.end)
    if not sign:
        return
    value = _value_at(text, sign.end())
    if not value:
        return
    yield _changed_to(text, value), WORD
    if sign["below"]:
        if sign["block"]:
            yield value, WORD
        elif not _rest_of_line(text, value.end).strip("\"'`,") and "=" not in value.text.rstrip("="):
            yield value, MIXED
    elif value.is_quoted and _is_comparison_or_prose(text, name, sign["sign"]):
        yield value, MIXED
    elif value.is_quoted:
        yield value, WORD
    elif _is_setting(text, name, sign[0], value):
        yield _whole_phrase(text, name, value), WORD
    elif name.text.lower() != "pass" or not _follows_word(text, name) or not value.text[:1].isdigit():
        yield value, MIXED


def _changed_to(text: str, old: _Value) -> _Value | None:
    """Return the new value in a plan's `"old" -> "new"`, unless it is masked already."""
    arrow = re.compile(r'"? (?:->|=>) (?="(?!\[REDACTED))').match(text, old.end)
    return _value_at(text, arrow.end()) if arrow else None


def _is_comparison_or_prose(text: str, name: Name, sign: str) -> bool:
    """Return True for `token == "else"`, and for "the tests pass: `make test`"."""
    if name.text.lower() == "pass":
        return _follows_word(text, name)
    return sign in ("==", "===", "!=", "!==") and name.kind != "password"


def _follows_word(text: str, name: Name) -> bool:
    before = _before(text, name)
    return before.endswith(" ") and before[-2:-1].isalpha() and not before.endswith(("const ", "let ", "var "))


def _is_setting(text: str, name: Name, sign: str, value: _Value) -> bool:
    """Return True if a plain word is the value here. In code it would be a variable, and in prose the next word."""
    rest = _rest_of_line(text, value.end)
    if rest.startswith((",", ")")) or value.text.startswith("-"):
        return False
    if sign in ("=", "：") or _takes_phrase(name):
        return True
    if name.text.lower() == "pass" and _follows_word(text, name):
        return False
    if name.kind == "password" and ":" in sign and ":=" not in sign:
        is_prose = rest.strip(".") and "_" not in name.text
        return not is_prose and not secret_clues.is_inflected(value.text)
    return not rest and _is_config_key(text, name, sign)


def _is_config_key(text: str, name: Name, sign: str) -> bool:
    """Return True if the name starts its line and is spelt as a configuration file's key."""
    lead = _before(text, name).rpartition("\n")[2].strip(" \t-*>")
    if lead or name.text.startswith(("self.", "this.")):
        return False
    return name.kind == "password" or name.text.isupper() or (":" in sign and "_" in name.text)


def _takes_phrase(name: Name) -> bool:
    return name.text.lower().endswith(("phrase", "mnemonic"))


def _whole_phrase(text: str, name: Name, value: _Value) -> _Value:
    """Widen a value to the rest of its line, if it is the first word of a passphrase."""
    phrase = _rest_of_line(text, value.start)
    if (_takes_phrase(name) and phrase.replace(" ", "").isalpha()) or _is_env_phrase(text, name, value, phrase):
        return _Value(value.start, value.start + len(phrase), phrase, is_quoted=False)
    return value


def _is_env_phrase(text: str, name: Name, value: _Value, phrase: str) -> bool:
    """Return True for `PASSWORD=four words like this`, and False where a command follows the value."""
    if name.kind == "key" or text[name.end : value.start] != "=" or not re.fullmatch(_PHRASE, phrase):
        return False
    starts_line = _before(text, name).rpartition("\n")[2].strip(" \t-") in ("", "export")
    is_first_word = value.text.isalpha() and not secret_clues.is_ordinary(value.text)
    if not starts_line and not (is_first_word and name.kind == "password"):
        return False
    return _PROGRAMS.isdisjoint(phrase.split()[1:2]) and secret_clues.grade(value.text, may_be_code=True) < GENERATED


def _element(text: str, name: Name) -> Iterator[_Candidate]:
    """Read the value in `<password>…</password>` or `<string name="api_key">…</string>`."""
    before = _before(text, name)
    is_tag = before.rstrip("abcdefghijklmnopqrstuvwxyz:").endswith("<")
    if not is_tag and not before.endswith(('name="', 'key="')):
        return
    if match := re.compile(_ELEMENT).match(text, name.end, name.end + 4400):
        yield _Value(*match.span(1), match[1], is_quoted=True), WORD


def _separate_field(text: str, name: Name) -> Iterator[_Candidate]:
    """Read the value in `{"name": "API_TOKEN", "value": "…"}`, in either order."""
    before = _before(text, name)
    nearby = (before + text[name.end : name.end + _REACH]).lower()
    if not any(word in nearby for word in ("value", "default", "string")) or not re.search(_NAMING_FIELD, before):
        return
    if field := re.compile(_VALUE_FIELD).match(text, name.end):
        yield _value_at(text, field.end()), WORD
    elif field := re.search(_FIELD_BEFORE, before):
        yield _value_at(text, name.start - len(before) + field.end()), WORD


def _argument(text: str, name: Name) -> Iterator[_Candidate]:
    """Read the value in `--token …`, `getenv("DB_PASSWORD", "…")`, `setPassword("…")` or `requirepass …`."""
    gap = re.compile(_ARGUMENT).match(text, name.end)
    if not gap:
        return
    value = _value_at(text, gap.end())
    if not value or value.text.startswith("-"):
        return
    if gap[0] == "(" and not secret_clues.secret_kind(name.text.rpartition(".")[2]):  # password.strip("…")
        return
    if name.text.startswith("--") or (value.is_quoted and _is_default_or_setter(text, name, gap, value)):
        yield value, WORD
    elif name.text.lower() in ("pass", "pw", "pwd"):
        if name.text.lower() != "pass" or _names_user(text, name):
            yield value, MIXED
    elif name.kind == "password" or (value.is_quoted and not name.text.isalpha()):
        yield value, MIXED
    else:
        yield value, GENERATED


def _is_default_or_setter(text: str, name: Name, gap: re.Match[str], value: _Value) -> bool:
    """Return True for `getenv("DB_PASSWORD", "…")`, `PASSWORD || "…"` and `setPassword("…")`."""
    is_default = _before(text, name).endswith(('("', "('")) and text.startswith(")", value.end + 1)
    return bool(gap["fallback"] or (is_default and not name.text.isalpha()) or name.text.startswith("set"))


def _names_user(text: str, name: Name) -> bool:
    """Return True if a login is named just before. Only then is "pass" in prose a password."""
    last_words = _before(text, name).lower().split()[-4:]
    return any(word.strip(":") in ("user", "username", "login") for word in last_words)


def _in_sentence(text: str, name: Name) -> Iterator[_Candidate]:
    """Read the value in "the password for the test box is …" or "use … as the password"."""
    least = _least_grade_in_sentence(text, name)
    clause = re.split(r"[.!?;]\s|,\s(?!c'est)|[\n。(){}|]", text[name.end : name.end + 60], maxsplit=1)[0]
    next_word = clause.strip().partition(" ")[0].rstrip(":")
    if least == _NEVER or secret_clues.is_metadata_word(next_word):
        return
    for link in list(re.finditer(_LINK, clause))[:_MOST_LINKS]:
        value = _value_at(text, name.end + link.end())
        if value and least == MIXED and _is_plain_password(text, name, link[0].strip(), value):
            yield _whole_phrase(text, name, value), WORD
        yield value, least
    # With no word to lead to it, a value must end its line: "пароль от сервера …".
    for gap in re.compile(r"\s++").finditer(text, name.end, name.end + min(len(clause) + 2, 20)):
        value = _value_at(text, gap.end())
        if value and not _rest_of_line(text, value.end) and name.kind != "key":
            yield value, GENERATED if name.text.isascii() else least
    before = _before(text, name)
    if (" is " in before or " as " in before) and (called := re.search(_CALLED_SO, before)):
        yield _value_at(text, name.start - len(before) + called.start()), least


def _announced(text: str, name: Name) -> Iterator[_Candidate]:
    """Read a value that stands alone below a line which names it and ends with a colon."""
    least = _least_grade_in_sentence(text, name)
    if least == _NEVER or not text.startswith((" ", ".", ","), name.end):
        return
    lead = re.compile(_ANNOUNCEMENT).match(text, name.end)
    if not lead or secret_clues.is_metadata_word(lead[0].split()[0].rstrip(":")):
        return
    value = _value_at(text, lead.end())
    if not value:
        return
    phrase = _whole_phrase(text, name, value)
    if phrase.text.count(" ") >= 3 and phrase.text.islower():
        yield phrase, WORD
    elif not _rest_of_line(text, value.end).strip("\"'`") and not re.search(r"=[^=]|\w[:/]\w++[:/.]", value.text):
        yield value, least


def _phrase_before(text: str, name: Name) -> Iterator[_Candidate]:
    """Read the words in "use … as the passphrase"."""
    before = _before(text, name)
    if _takes_phrase(name) and (match := re.search(_USED_AS, before)):
        start = name.start - len(before)
        yield _Value(start + match.start(1), start + match.end(1), match[1], is_quoted=True), WORD


def _least_grade_in_sentence(text: str, name: Name) -> int:
    word = name.text.lower()
    if word == "pass" and not _names_user(text, name):
        return _NEVER
    if name.kind == "password" or word.startswith("cred") or _is_pin(name):
        return MIXED
    if name.kind == "token" or word in ("key", "ключ"):
        return GENERATED
    return _NEVER


def _is_plain_password(text: str, name: Name, link: str, value: _Value) -> bool:
    """Return True if even a plain word is the password here, and not the next word of the sentence."""
    if name.kind != "password":
        return value.text.isdigit()
    if link in ("は", "是", "는", "은"):
        return value.text.isascii() and value.text.islower()
    if value.is_quoted:
        return link.rstrip(":") in ("is", "es", "é", "est", "ist", "lautet")
    # Only English has a list of ordinary words. "The password for X is" hardly goes on with one.
    has_owner = text.startswith((" for ", " de ", " do ", " du ", " für ", " от "), name.end)
    if len(value.text) < 6 or secret_clues.is_inflected(value.text):
        return False
    rest = _rest_of_line(text, value.end)
    if link == ":":
        return has_owner and not rest
    if link.rstrip(":") != "is":
        return False
    is_named = has_owner or name.end + len(" is ") + link.count(":") == value.start
    return is_named and (rest[:2] in ("", ".", ". ", ", ") or rest.startswith(" and ") or _takes_phrase(name))
