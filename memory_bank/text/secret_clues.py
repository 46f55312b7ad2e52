"""The two questions behind redaction: does a name say secret, and does a value look like one?

Every hook asks the first, so that part compiles no pattern.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Literal

    # A person chooses a password, and a machine makes a token. A key is a secret only if its value looks like one.
    Kind = Literal["password", "token", "key"]
else:
    Kind = str

# These also count at the end of a word: PGPASSWORD, Datenbankpasswort.
_PASSWORD_ENDINGS = (
    "password", "passwd", "passphrase", "passcode", "passwort", "kennwort", "wachtwoord", "lösenord", "passord",
    "adgangskode", "salasana", "mnemonic", "dbpass", "storepass", "keypass", "requirepass", "sshpass", "masterauth",
    "rootpw", "bindpw", "dbpw", "dbpwd", "adminpass", "rootpass", "userpass",
)  # fmt: skip
_TOKEN_ENDINGS = ("secret", "token", "apikey", "accesskey", "secretkey", "privatekey", "authkey", "appkey")
_PASSWORD_WORDS = (
    "pass", "pwd", "pw", "pswd", "psk", "contraseña", "contrasena", "clave", "senha", "mdp", "hasło", "haslo", "heslo",
    "jelszó", "şifre", "şifrem", "şifresi", "sifre", "parola", "пароль", "пароля", "паролем",
)  # fmt: skip
_TOKEN_WORDS = (
    "credential",
    "credentials",
    "creds",
    "dockerconfigjson",
    "secreto",
    "segredo",
    "jeton",
    "токен",
    "секрет",
)
_KEY_WORDS = (
    "key",
    "keys",
    "auth",
    "authorization",
    "salt",
    "pepper",
    "pin",
    "bearer",
    "chave",
    "clé",
    "schlüssel",
    "ключ",
)
# Phrases, and words of scripts in which a word has no edge to look for.
_PHRASES: dict[str, Kind] = {
    **dict.fromkeys(("mot de passe", "palavra-passe", "kata sandi", "mật khẩu", "seed phrase"), "password"),
    **dict.fromkeys(("recovery phrase", "backup phrase", "recovery code", "backup code"), "password"),
    **dict.fromkeys(("パスワード", "暗証番号", "密码", "密碼", "口令", "비밀번호", "암호", "패스워드"), "password"),
    **dict.fromkeys(("كلمة المرور", "كلمة السر", "رمز عبور", "סיסמה", "पासवर्ड", "รหัสผ่าน", "κωδικός"), "password"),
    **dict.fromkeys(("トークン", "シークレット", "秘密鍵", "密钥", "秘钥", "密鑰", "金鑰", "令牌", "토큰"), "token"),
    **dict.fromkeys(
        ("apiキー", "api キー", "アクセスキー", "api 키", "api키", "clé api", "clé d'api", "chave de api", "ключ api"),
        "token",
    ),
}
# Each of the words above holds one of these, and no text without one is read further.
_STEMS = (
    "pass", "pw", "pswd", "psk", "secret", "token", "key", "auth", "cred", "salt", "pepper", "pin", "bearer",
    "mnemonic", "dockerconfigjson", "kennwort", "wachtwoord", "lösenord", "adgangskode", "salasana", "contrase",
    "clave", "senha", "mdp", "hasło", "haslo", "heslo", "jelszó", "şifre", "sifre", "parola", "segredo", "jeton",
    "chave", "clé", "schlüssel", "парол", "токен", "секрет", "ключ",
)  # fmt: skip

NAME_CLUES = frozenset((*_STEMS, *_PHRASES))
_REMEMBERED_CHARS = 2_000_000

# Before "key", these make it a secret: API_KEY.
_SECRET_KEYS = frozenset({
    "api", "access", "secret", "private", "account", "auth", "client", "master", "signing", "encryption", "license",
    "service", "subscription", "app", "jwt", "hmac", "admin", "shared",
})  # fmt: skip
# Before a telling word, these make it something else: SORT_KEY, max_token, use_password.
_NOT_SECRET_PREFIXES = frozenset({
    "public", "pub", "publishable", "sort", "partition", "primary", "foreign", "cache", "idempotency", "row", "object",
    "max", "min", "num", "is", "has", "use", "show", "hide", "allow", "page", "next", "cancellation",
    "first", "second", "unexpected", "eos", "bos", "pad", "forgot", "invalid", "missing", "bad",
})  # fmt: skip
# After one, these say that the value is only about the secret: PASSWORD_FILE.
_METADATA = frozenset({
    "file", "path", "dir", "url", "uri", "endpoint", "host", "name", "names", "id", "ids", "arn", "ref", "env", "var",
    "type", "kind", "length", "len", "size", "min", "max", "count", "limit", "usage", "budget", "ttl", "expiry",
    "expires", "expiration", "timeout", "lifetime", "at", "label", "placeholder", "hint", "prompt", "field", "input",
    "error", "message", "policy", "regex", "pattern", "prefix", "header", "provider", "method", "mode", "format",
    "algorithm", "encoder", "enabled", "required", "stdin", "rate", "version", "user", "username", "helper", "store",
    "strength", "subject", "title", "text", "form", "button", "column", "hasher", "hashers", "validator", "strategy",
    "source", "scope", "reset", "authentication", "rounds", "go", "py", "js", "ts", "tsx", "rs", "md", "json", "txt",
    "re", "regexp", "fingerprint", "thumbprint",
})  # fmt: skip
# After one, these change nothing: TOKEN_PROD.
_VARIANTS = frozenset({
    "prod", "production", "dev", "development", "staging", "test", "live", "local", "old", "new", "value", "base",
    "string", "data", "v",
})  # fmt: skip

_LETTERS = "abcdefghijklmnopqrstuvwxyzáàâãäçéèêíñóôõöúüłşıабвгдеёжзийклмнопрстуфхцчшщъыьэюя"
_NAME_CHARACTERS = _LETTERS + "0123456789_.-"
_LONGEST = 80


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
_ORDINARY_TEXT = """
    true false none null nil undefined yes no on off str string int bool boolean bytes any number text object unknown
    required optional read write inherit include omit same-origin await new async function lambda return not the and
    for from with that this here there your what when then flag option value empty blank wrong incorrect correct right
    invalid valid bad good weak strong short long fine okay secure insecure safe unsafe set unset reset sent hidden
    shown visible different same identical default missing gone lost stale old known forgotten case-sensitive
    mandatory necessary present absent available plaintext public private below above redacted bearer basic todo
    important sensitive simple random unique temporary ready done out now too also still never always only
    instead broken bcrypt scrypt test dummy fake example sample
"""
_ORDINARY = frozenset(_ORDINARY_TEXT.split())


class Name:
    """A name that says secret, and where it stands in a text."""

    def __init__(self, start: int, end: int, text: str, kind: Kind) -> None:
        self.start = start
        self.end = end
        self.text = text
        self.kind = kind


class ClueFinder:
    """Finds which of some lower-case substrings a text holds. Texts repeat their words, so each is searched once."""

    def __init__(self, clues: Iterable[str]) -> None:
        self._by_part: dict[str, list[str]] = {}  # a clue of several words is looked for by its longest
        for clue in clues:
            self._by_part.setdefault(max(clue.split(), key=len), []).append(clue)
        self._forget()

    def _forget(self) -> None:
        # The words that were searched, and the parts in those that have any. One value, since threads share it.
        self._memory: tuple[set[str], dict[str, list[str]]] = set(), {}
        self._size = 0

    def find(self, text: str) -> set[str]:
        if self._size > _REMEMBERED_CHARS:
            self._forget()
        searched, telling = self._memory
        lowered = _lowered(text)
        words = set(lowered.split())
        if new := words - searched:
            telling.update(self._parts_by_word(new))
            searched.update(new)
        parts = {part for word in words if word in telling for part in telling[word]}
        return {clue for part in parts for clue in self._by_part[part] if clue in lowered}

    def _parts_by_word(self, words: set[str]) -> dict[str, list[str]]:
        joined = " ".join(words)
        self._size += len(joined)
        found: dict[str, list[str]] = {}
        for part in [part for part in self._by_part if part in joined]:
            for word in words:
                if part in word:
                    found.setdefault(word, []).append(part)
        return found


def find_names(text: str, clues: frozenset[str] = NAME_CLUES) -> list[Name]:
    """Return the names in a text that say secret, in order. Only those with one of the `clues` are looked for."""
    lowered = _lowered(text)
    found = []
    for phrase in clues.intersection(_PHRASES):
        found += [
            Name(start, start + len(phrase), phrase, _PHRASES[phrase]) for start in _positions_of(phrase, lowered)
        ]
    for start, end in _candidates(lowered, clues.difference(_PHRASES)):
        name = text[start:end]
        if kind := secret_kind(name, text[max(start - 16, 0) : start]):
            found.append(Name(start, end, name, kind))
    return sorted(found, key=lambda name: (name.start, name.end))


def secret_kind(name: str, before: str = "") -> Kind | None:
    """Return the kind of secret that a name stands for, or None.

    The last telling word in the name decides, with the words beside it. `before` is the text in front of the name, such
    as the "API " of "API key".
    """
    if name.islower() and before.endswith("/etc/"):
        return None
    parts = name_words(name)
    if len(parts) == 1 and before.endswith(" ") and parts[0] == "key":
        parts = name_words(before)[-1:] + parts
    for position in reversed(range(len(parts))):
        if kind := _kind_of(parts[position]):
            return _kind_in_context(kind, parts[:position], parts[position + 1 :])
    return None


def name_words(name: str) -> list[str]:
    """Split a name into words: `dbPassword2`, `DB_PASSWORD` and `--db-password` all give "db" and "password"."""
    spaced = []
    for previous, letter, following in zip(" " + name, name, name[1:] + " ", strict=False):
        if letter.isupper() and (previous.islower() or following.islower()):
            spaced.append(" ")
        spaced.append(letter if letter.isalpha() else " ")
    return "".join(spaced).lower().split()


def is_metadata_word(word: str) -> bool:
    """Return True if this word after a name makes it something about the secret, as in "password prompt"."""
    return word in _METADATA


def _kind_of(word: str) -> Kind | None:
    if word in _PASSWORD_WORDS or word.endswith(_PASSWORD_ENDINGS):
        return "password"
    if word in _TOKEN_WORDS or word.endswith(_TOKEN_ENDINGS):
        return "token"
    if word in _KEY_WORDS:
        return "key"
    return None


def _kind_in_context(kind: Kind, before: list[str], after: list[str]) -> Kind | None:
    """Return a telling word's kind as the words before and after it change it, or None if they rule it out."""
    if _METADATA.intersection(after[-1:]) or _NOT_SECRET_PREFIXES.intersection(before[-1:]):
        return None
    if kind == "key" and _SECRET_KEYS.intersection(before[-1:]):
        kind = "token"
    if kind == "token" and not _VARIANTS.issuperset(after):
        return "key"  # TOKEN_READONLY may be one, and TOKEN_STRATEGY is not
    return kind


def _lowered(text: str) -> str:
    return text.replace("İ", "I").lower()  # the one letter that would grow, and shift every position


def _positions_of(part: str, text: str) -> Iterator[int]:
    place = text.find(part)
    while place >= 0:
        yield place
        place = text.find(part, place + len(part))


def _candidates(lowered: str, stems: Iterable[str]) -> Iterator[tuple[int, int]]:
    """Yield where each name that holds a stem starts and ends."""
    end = 0
    for place in sorted(place for stem in stems for place in _positions_of(stem, lowered)):
        if place < end:
            continue
        before = lowered[max(place - _LONGEST, end) : place]
        after = lowered[place : place + _LONGEST]
        start = place - len(before) + len(before.rstrip(_NAME_CHARACTERS))
        end = place + len(after) - len(after.lstrip(_NAME_CHARACTERS))
        yield start, start + len(lowered[start:end].rstrip(".-"))


def grade(value: str, *, may_be_code: bool) -> int:
    """Return how much a value looks like a secret: NOTHING, WORD, MIXED or GENERATED."""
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
    return not any(map(str.isalnum, value)) or value.lower() in _ORDINARY


def is_placeholder(value: str) -> bool:
    """Return True if the value only stands for a secret, as `$TOKEN`, `<your key>` and `API_KEY` do."""
    return re.match(_PLACEHOLDER, value) is not None or _is_variable(value)


def is_inflected(word: str) -> bool:
    """Return True if a word's ending makes it part of its sentence, as in "the password is hashed"."""
    return word.endswith(("ed", "ing", "ly", "able", "ible", "ive", "less", "ful"))


def _is_variable(value: str) -> bool:
    """Return True for the name of a variable that holds a secret, such as OPENAI_API_KEY."""
    return value.isupper() and "_" in value and value.isidentifier() and secret_kind(value) is not None


def _is_generated(value: str) -> bool:
    """Return True if letters, capitals and digits alternate in the value as they do in no name."""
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
