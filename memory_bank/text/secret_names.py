"""Redaction's first question: does a name say secret? Every hook asks it, so it compiles no pattern."""

from __future__ import annotations

from collections.abc import Iterator

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Literal

    Kind = Literal["password", "token", "key"]
else:
    Kind = str

# A person chooses a password, and a machine makes a token. A key, as in `SORT_KEY`, is a secret only if it looks it.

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

# Before "key", these make it a secret: API_KEY.
_SECRET_KEYS = frozenset({
    "api", "access", "secret", "private", "account", "auth", "client", "master", "signing", "encryption", "license",
    "service", "subscription", "app", "jwt", "hmac", "admin", "shared",
})  # fmt: skip
# Before a telling word, these make it something else: SORT_KEY, max_token, use_password.
_OTHER_THINGS = frozenset({
    "public", "pub", "publishable", "sort", "partition", "primary", "foreign", "cache", "idempotency", "row", "object",
    "max", "min", "num", "is", "has", "use", "show", "hide", "allow", "page", "next", "cancellation",
    "first", "second", "unexpected", "eos", "bos", "pad", "forgot", "invalid", "missing", "bad",
})  # fmt: skip
# After one, these say that the value is only about the secret: PASSWORD_FILE.
_ABOUT = frozenset({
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


class Name:
    def __init__(self, start: int, end: int, text: str, kind: Kind) -> None:
        self.start = start
        self.end = end
        self.text = text
        self.kind = kind


def find(text: str) -> list[Name]:
    """The names that say secret, in order."""
    lowered = text.replace("İ", "I").lower()  # the one letter that would grow, and shift every position
    found = []
    for phrase in filter(lowered.__contains__, _PHRASES):
        found += [Name(start, start + len(phrase), phrase, _PHRASES[phrase]) for start in _places(phrase, lowered)]
    for start, end in _candidates(lowered):
        name = text[start:end]
        if kind := says_secret(name, text[max(start - 16, 0) : start]):
            found.append(Name(start, end, name, kind))
    return sorted(found, key=lambda name: (name.start, name.end))


def says_secret(name: str, before: str = "") -> Kind | None:
    """By the last telling word in a name, and the words beside it. `before` has the "API " of "API key"."""
    if name.islower() and before.endswith("/etc/"):
        return None
    parts = words(name)
    if len(parts) == 1 and before.endswith(" ") and parts[0] == "key":
        parts = words(before)[-1:] + parts
    for position in reversed(range(len(parts))):
        if kind := _kind_of(parts[position]):
            return _in_company(kind, parts[:position], parts[position + 1 :])
    return None


def words(name: str) -> list[str]:
    """`dbPassword2`, `DB_PASSWORD` and `--db-password` are all "db" and "password"."""
    spaced = []
    for previous, letter, following in zip(" " + name, name, name[1:] + " ", strict=False):
        if letter.isupper() and (previous.islower() or following.islower()):
            spaced.append(" ")
        spaced.append(letter if letter.isalpha() else " ")
    return "".join(spaced).lower().split()


def is_about(word: str) -> bool:
    """Whether a word after a name turns from the secret to something about it: "the password prompt"."""
    return word in _ABOUT


def _kind_of(word: str) -> Kind | None:
    if word in _PASSWORD_WORDS or word.endswith(_PASSWORD_ENDINGS):
        return "password"
    if word in _TOKEN_WORDS or word.endswith(_TOKEN_ENDINGS):
        return "token"
    if word in _KEY_WORDS:
        return "key"
    return None


def _in_company(kind: Kind, before: list[str], after: list[str]) -> Kind | None:
    if _ABOUT.intersection(after[-1:]) or _OTHER_THINGS.intersection(before[-1:]):
        return None
    if kind == "key" and _SECRET_KEYS.intersection(before[-1:]):
        kind = "token"
    if kind == "token" and not _VARIANTS.issuperset(after):
        return "key"  # TOKEN_READONLY may be one, and TOKEN_STRATEGY is not
    return kind


def _places(part: str, text: str) -> Iterator[int]:
    place = text.find(part)
    while place >= 0:
        yield place
        place = text.find(part, place + len(part))


def _candidates(lowered: str) -> Iterator[tuple[int, int]]:
    """Where each name that holds a stem starts and ends."""
    end = 0
    for place in sorted(place for stem in _STEMS if stem in lowered for place in _places(stem, lowered)):
        if place < end:
            continue
        before = lowered[max(place - _LONGEST, end) : place]
        after = lowered[place : place + _LONGEST]
        start = place - len(before) + len(before.rstrip(_NAME_CHARACTERS))
        end = place + len(after) - len(after.lstrip(_NAME_CHARACTERS))
        yield start, start + len(lowered[start:end].rstrip(".-"))
