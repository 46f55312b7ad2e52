"""Taking secrets out of text before it is written or injected.

Compiling a pattern costs a hook more than running it, so each rule names the substrings without which it cannot
match. Every pattern starts at a literal or a word's edge and repeats possessively or boundedly: time stays linear.
"""

import re

MARK = "[REDACTED]"

_TAIL = r"[A-Za-z0-9_-]"
_EDGE = r"(?<![A-Za-z0-9])"
_TOKENS: tuple[tuple[tuple[str, ...], str], ...] = (
    (("akia", "asia", "abia", "acca", "a3t"), rf"{_EDGE}(?:AKIA|ASIA|ABIA|ACCA|A3T[A-Z0-9])[A-Z0-9]{{16}}\b"),
    (("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"), r"(?:gh[pousr]|github_pat)_\w{20,}+"),
    (
        (
            "glpat-",
            "gldt-",
            "glft-",
            "glsoat-",
            "glrt-",
            "glcbt-",
            "glimt-",
            "glptt-",
            "glagent-",
            "gloas-",
            "gr1348941",
        ),
        rf"(?:gl(?:pat|dt|ft|soat|rt|cbt|imt|ptt|agent|oas)-|GR1348941){_TAIL}{{16,}}+",
    ),
    (("xox", "xapp-"), rf"(?:xox[a-z]|xapp)-{_TAIL}{{10,}}+"),
    (("hooks.slack.com/", "/api/webhooks/"), r"(?:hooks\.slack\.com/services|/api/webhooks/\d{6,24})/[\w/-]{16,}+"),
    (("sk-",), rf"{_EDGE}sk-(?=[\w-]{{0,60}}[A-Z0-9]|[a-z]{{20}}){_TAIL}{{20,}}+"),
    (("k_live_", "k_test_", "whsec_"), r"(?:[sr]k_(?:live|test)|whsec)_[A-Za-z0-9]{12,}+"),
    (("aiza", "ya29.", "gocspx-"), rf"(?:AIza|ya29\.|GOCSPX-){_TAIL}{{20,}}+"),
    (("npm_", "hf_", "gsk_", "r8_", "xai-"), rf"{_EDGE}(?:npm_|hf_|gsk_|r8_|xai-)[A-Za-z0-9]{{30,}}+"),
    (
        ("pypi-ag", "_v1_", "shpat_", "shpss_", "lin_api_", "sq0csp-", "sq0atp-", "hvs.", "sbp_", "age-secret-key-"),
        r"(?:pypi-Ag|do[opr]_v1_|shp(?:at|ss)_|lin_api_|sq0(?:csp|atp)-|hvs\.|sbp_|AGE-SECRET-KEY-)[\w\\-]{20,}+",
    ),
    (("sg.",), rf"{_EDGE}SG\.{_TAIL}{{16,64}}+\.{_TAIL}{{16,}}+"),
    (("eyj",), rf"(?<![\w-])eyJ{_TAIL}{{8,}}+=?=?\.{_TAIL}{{8,}}+=?=?(?:\.{_TAIL}*+)?"),
    (("akc",), rf"{_EDGE}AKC[A-Za-z0-9]{{20,}}+"),
    (("-us",), r"\b[0-9a-z]{32}-us\d{1,2}\b"),
)
# These have no telling prefix, but only a long word with no slash can be one: Twilio, Telegram and Discord.
_SHAPES = (
    r"\b(?:AC|SK)[0-9a-z]{32}\b"
    r"|(?<!\d)\d{8,10}:[\w-]{35}(?![\w-])"
    r"|\b[MNO][\w-]{23,25}\.[\w-]{6}\.[\w-]{27,}+"
)
# Group 1 is the secret.
_IN_CONTEXT: tuple[tuple[tuple[str, ...], str], ...] = (
    (("://",), r"://[^\s/:@]{0,256}+:(?!\d{1,5}[/?#])([^\s\"'`]{1,256})@(?=[\w\[])"),
    (("://",), r"://(?=[^\s/:@]{0,40}\d)([\w-]{20,256}+)@"),
    (("authorization",), r"(?i)authorization[\"']?[ \t]{0,9}[:=][ \t\"']{0,9}[a-z]{3,10} ([\w.~+/=-]{6,}+)"),
    (("bearer ",), r"(?i)\bbearer (?=[\w.~+/-]{0,40}\d)([\w.~+/=-]{12,}+)"),
    (("cookie:",), r"(?i)cookie: ?([\w.-]{1,80}+=[^\n\"']{6,}+)"),
    (("curl ",), r"\s(?:-u ?|--user[ =])[\"']?[^\s:]{1,80}+:([^\s\"'$][^\s\"']*+)"),
    (("mysql", "mariadb"), r"\b(?:mysql|mariadb)[^\n]{0,200}? -p(\S{3,}(?<!;))"),
    (("sshpass", " login ", "redis-cli"), r"\b(?:sshpass| login [^\n]{0,120}?) ?-p ?([^\s$-]\S*+)"),
    (("redis-cli",), r"\bredis-cli[^\n]{0,120}? -a ([^\s$]\S*+)"),
    (("password '", "identified by '"), r"(?i)(?:password|identified by) '([^'\n]{1,200}+)'"),
    (("</",), r"(?i)<[\w:.-]{0,40}?(?:password|passphrase|secret|token|api[_-]?key)>([^<\n]{1,400}+)</"),
    (
        ("--password-stdin", "--with-token"),
        r"\b(?:echo|printf)(?: -n| ['\"]?%s['\"]?)? ['\"]?([^\s$'\"][^\s'\"]*+)['\"]? *\|",
    ),
    (("sig=", "signature="), r"(?i)[?&-](?:sig|signature)=([\w%+/=-]{16,}+)"),
)
_SECRET_WORDS = ("pass", "pwd", "secret", "token", "key", "credential", "_auth", "пароль")
_ASSIGNMENT = (
    r"(?i)(?P<name>pass(?:word|wd|phrase)|(?<![a-z])(?:pass|pwd)|(?<=_)auth|secret|token|credentials?|пароль"
    r"|(?:api|access|secret|private|account|auth|client|master|signing|encryption|license|service)[_ -]?key|(?<=_)key)"
    r"(?:[_-](?:base|value|prod|dev|test|\d{1,3}))?"
    r"(?P<sign>\\?[\"'`*\]]{0,2}[ \t]{0,40}+(?::[ ]?str[ ]?=|:=|=>|=(?!=)|:(?!:))\*{0,2}[ \t]{0,40}+| is:? |[ ])"
    r"(?=(?P<value>\\\"[^\"\n]{1,400}+\"|\"(?:[^\"\\\n]|\\.){1,400}+\""
    r"|'[^'\n]{1,400}+'|`[^`\n]{1,400}+`|[\"']?[^\s\"'`]{1,80}+))"
)
_NOT_A_VALUE = frozenset(
    [
        "true",
        "false",
        "none",
        "null",
        "nil",
        "undefined",
        "str",
        "string",
        "int",
        "bool",
        "bytes",
        "any",
        "number",
        "required",
        "optional",
        "yes",
        "no",
    ]
)


def redact(text: str) -> str:
    return redact_tokens(strip_blocks(text))


def strip_blocks(text: str) -> str:
    """Secrets that span lines. Run this on the whole text before cutting it."""
    text = strip_private(text)
    if "PRIVATE KEY" in text:
        kind = r"[A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?"
        # Unclosed, a key still ends where its base64 does, so that prose about the header loses nothing more.
        body = r"(?:\s|\\[nr]|[\"',>]|(?:Proc-Type|DEK-Info|Version|Comment):[^\n]{0,200}|[A-Za-z0-9+/=]{16,}+)*+"
        text = re.sub(
            rf"(?s)-{{4,5}} ?BEGIN {kind}(?:(?:(?!BEGIN ).){{0,20000}}?END {kind} ?-{{4,5}}|[ -]*+{body})", MARK, text
        )
    if "PuTTY-User-Key-File" in text:
        text = re.sub(r"(?s)PuTTY-User-Key-File-\d.*?(?:Private-MAC: \w+|\Z)", MARK, text)
    return text


def strip_private(text: str, *, keep_lines: bool = False) -> str:
    """Replace `<private>` blocks, which may nest. An unclosed one runs to the end."""
    if "<p" not in text and "<P" not in text:
        return text
    kept: list[str] = []
    depth = position = 0
    for tag in re.finditer(r"<(/?)(?i:private)>", text):
        if tag.start() < position:
            continue
        if not depth and not tag[1] and (end := _end_of_mention(text, tag)):
            kept.append(text[position : tag.start()] + (tag[0] if end == tag.end() else MARK))
            position = end
            continue
        if not tag[1]:
            if not depth:
                kept.append(text[position : tag.start()] + MARK)
                position = tag.start()
            depth += 1
        elif depth:
            depth -= 1
            if not depth:
                kept.append("\n" * text.count("\n", position, tag.end()) if keep_lines else "")
                position = tag.end()
    return "".join(kept) + ("" if depth else text[position:])


def has_open_private(text: str) -> bool:
    return not strip_private(text + "\nx").endswith("x")


def _end_of_mention(text: str, tag: re.Match[str]) -> int:
    """A lone tag inside a line's `code span` is prose about the tag, and reaches no further than that span."""
    before = text[max(tag.start() - 400, 0) : tag.start()].rpartition("\n")[2]
    after = text[tag.end() : tag.end() + 400].partition("\n")[0]
    is_in_code = before.count("`") % 2 == 1 and "```" not in before and "`" in after
    return tag.end() + after.index("`") if is_in_code and "</private>" not in after.lower() else 0


def redact_tokens(text: str) -> str:
    """Secrets that fit on a line."""
    lowered = text.lower()
    for signs, pattern in _TOKENS:
        if any(sign in lowered for sign in signs):
            text = re.sub(pattern, MARK, text)
    if max(map(len, text.replace("/", " ").split()), default=0) >= 34:
        text = re.sub(_SHAPES, MARK, text)
    for signs, pattern in _IN_CONTEXT:
        if any(sign in lowered for sign in signs):
            text = re.sub(pattern, _mask_group, text)
    # Test runners say "passed" in nearly every output; it is not worth a compilation.
    lowered = lowered.replace("passed", "")
    return _redact_assignments(text) if any(word in lowered for word in _SECRET_WORDS) else text


def _mask_group(match: re.Match[str]) -> str:
    if match[1].startswith(("${", "{{")):
        return match[0]
    return match.string[match.start() : match.start(1)] + MARK + match.string[match.end(1) : match.end()]


def _redact_assignments(text: str) -> str:
    kept: list[str] = []
    position = 0
    for match in re.finditer(_ASSIGNMENT, text):
        if match.start() < position or not _is_secret(match):
            continue
        start, end = match.span("value")
        value = match["value"]
        if len(value) > 2 and value[-1] in "\"'`":
            quote = 2 if value[0] == "\\" else 1
            start, end = start + quote, end - quote
        else:
            while end < len(text) and not text[end].isspace() and text[end] not in "\"'`":
                end += 1
            end = start + len(text[start:end].rstrip(",;.)}"))
        kept.append(text[position:start] + MARK)
        position = end
    return "".join(kept) + text[position:]


def _is_secret(match: re.Match[str]) -> bool:
    """Tell `password: hunter2` from `token: str`, `key=$KEY` and "the token is expired"."""
    text, name, sign = match.string, match["name"].lower(), match["sign"].strip()
    is_quoted = len(match["value"]) > 2 and match["value"][-1] in "\"'`"
    value = match["value"].strip("\\\"'`").rstrip(",;.)}")
    if not value or value.lower() in _NOT_A_VALUE or value.startswith((MARK[:-1], "${", "$(", "{", "<", "***")):
        return False
    if (value[0] == "$" and value[1:].isidentifier() and value.isupper()) or not any(map(str.isalnum, value)):
        return False
    is_code = value.startswith(("os.", "self.", "process.env", "settings.", "config.", "env."))
    if not is_quoted and (is_code or re.match(r"[A-Za-z_.]+[(\[](?:[\w.]*+[,()\]]|[\w.]*+$)", value)):
        return False
    has_digit = any(map(str.isdigit, value)) and not value[0].isspace()
    is_odd = len(value) >= 6 and (has_digit or any(mark in value for mark in "!@#%^&*+"))
    before = text[max(0, match.start() - 40) : match.start()]
    word = (before.split() or [""])[-1] + match["name"] if before[-1:].strip() else match["name"]
    if name == "key":  # `sort_key=name` and `cache_key="user:1"` are not secrets, `STRIPE_KEY=…` is
        return sign not in ("", "is") and ((word.isupper() and len(value) >= 8) or (has_digit and len(value) >= 20))
    if name in ("pass", "pwd") and word.lower() == name and (value[0] == "/" or "=" not in sign):
        return False  # a test runner's `PASS: test_1`, a shell's `PWD=/srv`
    if not sign:
        is_flag = word.startswith("--") and value[0] != "-"
        is_setting = (
            "_" in word and has_digit and len(value) >= 16 and "." not in value
        )  # `set aws_secret_access_key …`
        return (
            is_flag
            or is_setting
            or (is_odd and name in ("password", "пароль") and value[0].isalpha() and not is_quoted)
        )
    if sign.startswith("is"):
        return is_odd
    if "=" in sign or is_quoted or is_odd:
        return True
    # `password: swordfish` stands alone on its line, or has a variable's name; prose goes on.
    ends_line = text[match.end("value") : match.end("value") + 1] in ("", "\n", "\r")
    return (ends_line and not before.rpartition("\n")[2].strip(" \t-*").count(" ")) or "_" in word
