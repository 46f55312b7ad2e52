"""Secrets that only their name gives away, as in `DB_PASSWORD=hunter2`, `--token abc123` or "the password is …".

`secret_names` says whether a name is telling, and `literals` whether a value is one. Each reader here knows one way in
which the two stand together. It looks a bounded distance from the name, so time stays linear.
"""

import re
from collections.abc import Iterator

from memory_bank.hints import NamedTuple
from memory_bank.text import literals, secret_names
from memory_bank.text.literals import GENERATED, MIXED, WORD
from memory_bank.text.secret_names import Name

_REACH = 120
_TRAILING = ",;.:)]}\\"

# What an unquoted value is made of. It ends where a script without spaces goes on.
_BARE = r"""(?: [!#-&(-;=-\[\]-_a-~\xa1-\u052f] | <(?!/) | \\(?![nr"']) | (?<=\w)["'`](?=\w) )"""
_VALUE = rf"""(?x)
    (?P<wrapper> (?: new[ ] )? [\w.:\[\]]{{1,40}}+ \( (?=b?\\?["']) | \[ \s{{0,40}}+ (?=\\?["']) )?
    (?: (?: [bruL@]{{1,2}} )? (?P<quote> \\" | "{{3}} | '{{3}} | ["'`] )
        (?P<quoted> (?: (?!(?P=quote)) (?: \\. | [^\\\n] ) ){{0,400}}+ ) (?P=quote)
      | [“„«‘「] (?P<cited> [^\n“”»’」]{{1,200}}+ ) [“”»’」]
      | \\?["'`]? (?P<bare> {_BARE}{{1,200}}+ ) )
"""
# What is between the name and the value in `"apiKey": `, `password[] = ` and `token: &str = `.
_SIGN = r"""(?x)
    (?: \\?["'`] | [*\]\[] ){0,3}+
    (?: :[ ]?[&A-Za-z][\w\[\]<>.|?'\ ]{0,30}? (?=[ ]=[ ]) | [ ](?:string|String) (?=[ ]=) | :str(?==) )?
    [ \t]{0,40}+ (?P<sign> [:?]= | => | <- | [!=]==? (?=[ ]?["']) | [=＝](?!=) | :(?!:) | ： ) (?: \*\*(?=\s) )?
    [ \t\u3000]{0,40}+ (?: !!\w{1,9}[ ] )?
    (?P<below> (?P<block> [|>][+-]? )? \r?\n (?: \s | ```\w*+ ){0,60}+ )?
"""
# `"NAME", `, `NAME || `, `setName(` or only a space.
_ARGUMENT = r"""(?x)
      \\?["'] ,\s{0,40}+ (?: default\w{0,6} [ ]?[=:][ ]? )? (?=b?\\?["'])
    | ["']?[)\]]? [ ] (?P<fallback> \|\| | \?\? | \?: | or | \{ ) [ ] (?=["'])
    | \)? \.? (?: unwrap_or | orElse | fill | type )? \( (?=["'])
    | ["']? [ \t]{1,40}+ (?: --body[ ] | -b[ ] | \|[ ]++ )?
"""
# From a name to the field that holds its value, within one object.
_VALUE_FIELD = r"""(?x)
    (?: ["'] | </\w++> | ,?\r?\n | ,[ ] | [ ](?=--) ) (?: (?!\b(?:name|key)\b) [^}] ){0,100}?
    (?: (?: [Vv]alue | \bdefault ) \\?["']? [ ]{0,20}+ [:=>] [ ]{0,20}+ | --value[ =] | --secret-string[ =] | <string> )
"""
_FIELD_BEFORE = r"""[Vv]alue["']? ?[:=] ?(?=["']?[^\s"']++["']?,?\s++["']?\w{0,12}(?:[Nn]ame|[Kk]ey)["']? ?[:=] ?["']?$)"""
_NAMING_FIELD = r"""(?i)(?:name|key|variable|id)\\?["']?\s{0,9}[:=> ]\s{0,9}\\?["']?[\w/:]*+$"""
_ELEMENT = r"""(?:["']?(?: [\w:]++="[^"\n]{0,120}+")*+)>\s{0,40}+(?:<!\[CDATA\[)?([^<\n]{1,4000}?)(?:\]\]>)?\s{0,40}+</"""
# The word or sign that leads to the value in a sentence.
_LINK = r"""(?x)
      (?: \s (?: is | was | to | be | as | es | é | è | est | ist | lautet | är | er | jest | adalah | là | это | [—–=/-] | -> )
        | 's ) :? \s (?: now\s | still\s | just\s )?
    | :\s | [：は是为為는은] \s?
"""
_CALLED_SO = r"(?<!\S)(?=\S++ (?:is|as) (?:the|my|our|your|a) (?:\w++ ){0,2}$)"
_NEXT_PARAMETER = r"[&;,][A-Za-z_]{2,30}+(?:=|$)"


class _Value(NamedTuple):
    start: int
    end: int
    text: str
    is_quoted: bool


_Reading = tuple[_Value | None, int]  # a value, and how much it must look like a secret in that place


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
    for reader in (_assigned, _element, _separate_field, _argument, _in_sentence):
        for value, least in reader(text, name):
            if value is None:
                continue
            if value.text.startswith(mark[:-1]):
                return None
            if literals.likeness(value.text, is_quoted=value.is_quoted) >= max(least, _least_for(name, value)):
                return value
    return None


def _least_for(name: Name, value: _Value) -> int:
    """What the name itself asks of a value, wherever it stands."""
    last_word = secret_names.words(name.text)[-1:]
    if last_word == ["pin"] and value.text.isdigit() and len(value.text) >= 4:
        return WORD
    if name.kind == "key":
        return MIXED if name.text.isupper() and "_" in name.text else GENERATED
    if name.text in ("PASS", "pass", "Pass") and not value.is_quoted:  # also a test runner's word
        return MIXED
    if _is_about_secrets(name, value):
        return MIXED
    return WORD


def _is_about_secrets(name: Name, value: _Value) -> bool:
    """Whether the value is a name, a label or a message: `token=access_token`, `"password": "Enter a password"`."""
    if name.text.isupper():
        return value.text == name.text
    if name.kind == "token" and (" " in value.text or value.text.isdigit()):
        return True
    if value.is_quoted and value.text.islower() and " " not in value.text:
        return value.text == name.text.lower()
    return any(secret_names.says_secret(word) for word in secret_names.words(value.text))


def _value_at(text: str, place: int) -> _Value | None:
    match = re.compile(_VALUE).match(text, place)
    if not match:
        return None
    if match["bare"] is None:
        group = "cited" if match["cited"] else "quoted"
        value = _Value(*match.span(group), match[group], is_quoted=True)
        if value.text.startswith((" ", ", ", ")", ";")):  # the quote closed a string: `"token=" + token + "`
            return None
        if match["wrapper"] and literals.likeness(value.text, is_quoted=True) < MIXED:  # `headers.get("token")`
            return None
        return value
    bare = match["bare"]
    if following := re.search(_NEXT_PARAMETER, bare):
        is_in_list = following[0].endswith("=") or text.startswith(" Id=", match.end())
        bare = bare[: following.start()] if is_in_list else bare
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
    """A value may be longer than what was read to judge it."""
    if value.is_quoted or len(value.text) < 190:
        return value.end
    rest = re.compile(f"(?x){_BARE}*+").match(text, value.end)
    return rest.end() if rest else value.end


def _before(text: str, name: Name) -> str:
    return text[max(name.start - _REACH, 0) : name.start]


def _rest_of_line(text: str, place: int) -> str:
    return text[place : place + 2 * _REACH].partition("\n")[0].partition(" #")[0].rstrip()


def _assigned(text: str, name: Name) -> Iterator[_Reading]:
    """`DB_PASSWORD=…`, `"token": "…"`"""
    sign = re.compile(_SIGN).match(text, name.end)
    value = _value_at(text, sign.end()) if sign else None
    if not sign or not value or (name.text == "PASS" and sign["sign"] == ":"):
        return
    if sign["below"]:
        if sign["block"]:
            yield value, WORD
        elif not _rest_of_line(text, value.end).strip("\"'`,") and "=" not in value.text.rstrip("="):
            yield value, MIXED
    elif value.is_quoted:
        yield value, WORD
    elif _is_setting(text, name, sign[0], value):
        yield _whole_phrase(text, name, value), WORD
    else:
        yield value, MIXED


def _is_setting(text: str, name: Name, sign: str, value: _Value) -> bool:
    """Whether a plain word is the value here. In code it would be a variable, and in prose the next word."""
    rest = _rest_of_line(text, value.end)
    if rest.startswith((",", ")")) or value.text.startswith("-"):
        return False
    if sign in ("=", "：") or _takes_phrase(name):
        return True
    lead = _before(text, name).rpartition("\n")[2].strip(" \t-*>")
    if name.kind == "password" and ":" in sign and ":=" not in sign:
        return not rest.strip(".") and not literals.is_grammar(value.text)
    if lead or rest or name.text.startswith(("self.", "this.")):
        return False
    return name.kind == "password" or name.text.isupper() or (":" in sign and "_" in name.text)


def _takes_phrase(name: Name) -> bool:
    return name.text.lower().endswith(("phrase", "mnemonic"))


def _whole_phrase(text: str, name: Name, value: _Value) -> _Value:
    phrase = _rest_of_line(text, value.start)
    if _takes_phrase(name) and phrase.replace(" ", "").isalpha():
        return _Value(value.start, value.start + len(phrase), phrase, is_quoted=False)
    return value


def _element(text: str, name: Name) -> Iterator[_Reading]:
    """`<password>…</password>`, `<string name="api_key">…</string>`"""
    before = _before(text, name)
    is_tag = before.rstrip("abcdefghijklmnopqrstuvwxyz:").endswith("<")
    if not is_tag and not before.endswith(('name="', 'key="')):
        return
    if match := re.compile(_ELEMENT).match(text, name.end, name.end + 4400):
        yield _Value(*match.span(1), match[1], is_quoted=True), WORD


def _separate_field(text: str, name: Name) -> Iterator[_Reading]:
    """`{"name": "API_TOKEN", "value": "…"}`, in either order"""
    before = _before(text, name)
    nearby = (before + text[name.end : name.end + _REACH]).lower()
    if not any(word in nearby for word in ("value", "default", "string")) or not re.search(_NAMING_FIELD, before):
        return
    if field := re.compile(_VALUE_FIELD).match(text, name.end):
        yield _value_at(text, field.end()), WORD
    elif field := re.search(_FIELD_BEFORE, before):
        yield _value_at(text, name.start - len(before) + field.end()), WORD


def _argument(text: str, name: Name) -> Iterator[_Reading]:
    """`--token …`, `getenv("DB_PASSWORD", "…")`, `setPassword("…")`, `requirepass …`"""
    gap = re.compile(_ARGUMENT).match(text, name.end)
    value = _value_at(text, gap.end()) if gap else None
    if not gap or not value or value.text.startswith("-"):
        return
    is_default = _before(text, name).endswith(('("', "('")) and text.startswith(")", value.end + 1)
    is_sure = gap["fallback"] or (is_default and not name.text.isalpha()) or name.text.startswith("set")
    if name.text.startswith("--") or (is_sure and value.is_quoted):
        yield value, WORD
    elif name.text.lower() in ("pass", "pw", "pwd"):
        yield value, MIXED if _before(text, name).endswith(("and ", ", ", "with ")) else GENERATED
    elif name.kind == "password" or (value.is_quoted and not name.text.isalpha()):
        yield value, MIXED
    else:
        yield value, GENERATED


def _in_sentence(text: str, name: Name) -> Iterator[_Reading]:
    """ "The password for the test box is …", "use … as the password" """
    if name.kind == "key" and name.text.lower() not in ("key", "pin", "ключ"):
        return
    is_chosen = name.kind == "password" or name.text.lower().startswith(("cred", "pin"))
    least = MIXED if is_chosen and name.text.lower() != "pass" else GENERATED
    clause = re.split(r"[.!?;,]\s|[\n。(){}|]", text[name.end : name.end + 60], maxsplit=1)[0]
    for link in re.finditer(_LINK, clause):
        value = _value_at(text, name.end + link.end())
        if value and name.kind == "password" and least == MIXED and _is_stated(text, link[0], value):
            yield value, WORD
        yield value, least
    # With no word to lead to it, only a generated value is beyond doubt.
    for gap in re.compile(r"\s++").finditer(text, name.end, name.end + min(len(clause) + 2, 16)):
        value = _value_at(text, gap.end())
        if value and not _rest_of_line(text, value.end) and name.kind != "key":
            yield value, GENERATED
    before = _before(text, name)
    if called := re.search(_CALLED_SO, before):
        yield _value_at(text, name.start - len(before) + called.start()), least


def _is_stated(text: str, link: str, value: _Value) -> bool:
    """Whether even a plain word is the password: it is quoted, or it ends the sentence and is no part of its grammar."""
    if link.strip() in ("は", "是", "는", "은"):
        return value.text.isascii() and value.text.islower()
    if link.strip(": ") != "is":
        return value.is_quoted and link.strip() in ("es", "é", "est", "ist", "lautet")
    if value.is_quoted:
        return True
    ends_sentence = _rest_of_line(text, value.end)[:2] in ("", ".", ". ", ", ")
    return ends_sentence and len(value.text) >= 6 and not literals.is_grammar(value.text)
