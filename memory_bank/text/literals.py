"""Redaction's second question: is a value a literal, and not code or an ordinary word?"""

import re

from memory_bank.text import secret_names

# How much a value looks like a secret. The less sure its name and place are, the more it takes.
NOTHING = 0  # code, a placeholder, a path, or a word such as "true" or "wrong"
WORD = 1  # swordfish
MIXED = 2  # winter2031
GENERATED = 3  # 9c41e07bd35a48f2a6d1

_PLACEHOLDER = r"""(?x)
      \$[{(] | \$[A-Za-z_][A-Za-z_:]*+(?:$|[/.\\]) | \$[A-Z0-9_]++$ | %\( | %\w++%$ | %[a-z](?:$|\W) | \#\{
    | \{\{ | \{[\w.\[\]()]*+(?:\}|$) | <[^>]*+> | <[A-Za-z_-]++$ | \[[A-Za-z\ _-]++\]?$ | \*\*\*
    | (?: .{0,3} | .*[_-] ) (?:\.\.\.|…) $
    | (?i: your[\W_] | (?:[a-z]{1,8}[_-])*+x{3,}+$ | .*[_-]here$ )
"""
_LOCATION = r"""(?x)
      [a-z]{2,12}:// | (?:~|\.\.?)/ | /[a-z_.-]++(?:/|$) | [A-Z]:\\ | [\w.+-]++@[a-z-]++\.[a-z.]++$
    | [\w./-]+\.(?:json|ya?ml|toml|txt|md|env|pem|key|py|go|[jt]sx?|rs|sh|rb|java)(?::\d++)*+$
    | [A-Z_]++=/[a-z]++/
    | [a-z_.-]++(?:/(?:[a-z_.-]++|v?\d++))++/?$
"""
# get(name), tokens[0], Option<String>, user.token, &str
_CODE = r"""(?x)
    [&*!(\[\]]*+
    (?: [A-Za-z_][\w.:?!]*+ [(\[<{] (?! \w*+ [)\]>}] \w ) [\w.,:*&\[\]<>()"'{}=/$-]*+ $
      | [A-Za-z_$]\w*+ (?: (?:\??\.|::|->) [A-Za-z_]\w*+ )++ [!?]?$ )
    | [&*(:] [A-Za-z_]++ $
"""
# Digits that belong to a term, a version, a date or a measure.
_TECHNICAL = r"""(?x)
      (?<![a-z0-9])
      (?: base(?:32|64) | sha-?\d{1,3} | md5 | oauth2? | utf-?\d\d? | argon2(?:id)? | pbkdf2 | aes-?\d{3} | [hre]s256
        | ed25519 | x509 | u?int\d\d? | [uif](?:32|64) | auth0 | 2fa | s3 | ec2 | k8s | e2e | i18n | 1password
        | v\d{1,2} | v?\d++(?:[./]\d++)++[a-z]{0,2} | \d{4}-\d\d-\d\d
        | \d{1,4}-?(?:bits?|bytes?|chars?|characters?|digits?) )
      (?![a-z0-9])
"""
_VERSION_RANGE = r"(?:[~^=<>]{1,2} ?\d{1,3}(?:\.[\dx*]{1,3}){0,2}|v?\d{1,3}\.\d{1,3}\.\d{1,3})(?:-[a-z]++[.\d]*+)?"
_NUMBERED = r"(?i)(?:issue|step|line|pr|bug|ticket|phase|stage|port)?[#_-]\d{1,5}"
_ORDINARY = """
    true false none null nil undefined yes no on off str string int bool boolean bytes any number text object unknown
    required optional read write inherit include omit same-origin await new async function lambda return not the and
    for from with that this here there your what when then flag option value empty blank wrong incorrect correct right
    invalid valid bad good weak strong short long fine okay secure insecure safe unsafe set unset reset sent hidden
    shown visible different same identical default missing gone lost stale old known forgotten case-sensitive
    mandatory necessary present absent available plaintext public private below above redacted bearer basic todo
    important sensitive simple random unique temporary ready done out now too also still never always only
    instead broken bcrypt scrypt test dummy fake example sample
"""
_ORDINARY_WORDS = frozenset(_ORDINARY.split())


def likeness(value: str, *, may_be_code: bool) -> int:
    """How much a value looks like a secret: one of the four grades above."""
    if is_ordinary(value) or re.fullmatch(_VERSION_RANGE, value):
        return NOTHING
    if is_placeholder(value) or re.match(_LOCATION, value):
        return NOTHING
    if _is_generated(value):
        return GENERATED
    if may_be_code and re.match(_CODE, value):
        return NOTHING
    return MIXED if is_mixed(value) else WORD


def is_ordinary(value: str) -> bool:
    """Return True for bare punctuation, and for a word such as "true" or "wrong"."""
    return not any(map(str.isalnum, value)) or value.lower() in _ORDINARY_WORDS


def is_placeholder(value: str) -> bool:
    """Whether it only stands for a secret: `$TOKEN`, `<your key>`, `API_KEY`."""
    return re.match(_PLACEHOLDER, value) is not None or _is_variable(value)


def is_grammar(word: str) -> bool:
    """Whether a word has an ending that makes it part of its sentence: "the password is hashed"."""
    return word.endswith(("ed", "ing", "ly", "able", "ible", "ive", "less", "ful"))


def _is_variable(value: str) -> bool:
    """OPENAI_API_KEY is where a secret is kept."""
    return value.isupper() and "_" in value and value.isidentifier() and secret_names.says_secret(value) is not None


def _is_generated(value: str) -> bool:
    """Whether it has a long run in which letters, capitals and digits alternate as they do in no name."""
    if len(value) < 12 or " " in value or "(" in value:
        return False
    vowels = sum(map(value.lower().count, "aeiouy"))
    if value.isalpha() and len(value) >= 16 and vowels * 6 < len(value):  # nobody could say it
        return True
    runs = re.findall(r"\d+|[A-Z]?[a-z]+|[A-Z]", value)
    if len(runs) < 6 or sum(map(len, runs)) > len(runs) * 3.3:
        return False
    return value.isalnum() or any(map(str.isdigit, value))


def is_mixed(value: str) -> bool:
    """Return True if a word has digits or symbols that belong to no term, version or date."""
    if len(value) < 6 or " " in value or re.fullmatch(_NUMBERED, value):
        return False
    rest = re.sub(_TECHNICAL, "", value.lower())
    return any(map(str.isdigit, rest)) or any(symbol in rest.strip("*!") for symbol in "!@#$%^&*+")
