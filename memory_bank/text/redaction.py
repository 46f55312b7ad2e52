"""Taking secrets out of text before it is written or injected.

A secret is known by its shape (`_TOKENS`), its place (`_PLACES`) or its name (see `named_secrets`).

Compiling a pattern costs a hook more than running it, so each rule names the substrings without which it cannot
match. Every pattern starts at a literal or a word's edge and repeats possessively or boundedly: time stays linear.
"""

import re
from collections.abc import Iterator
from functools import lru_cache

from memory_bank.text import one_line, printable, secret_clues

MARK = "[REDACTED]"
VERSION = 3  # raise it, and the number in `state_file.INDEX_FILE`, when the rules find more

_Rule = tuple[tuple[str, ...], str]  # the substrings of which a match has at least one, and the pattern

_TAIL = r"[A-Za-z0-9_-]"
_EDGE = r"(?<![A-Za-z0-9])"
_LONG_RUN = r"(?=[\w+/=.-]{0,60}\d)[\w+/=-]{20,}+(?:\.[\w+/=-]++)*+"
# Docker, Supabase, Sentry, Atlassian, Perplexity, Doppler, Postman, Grafana, PlanetScale, Tailscale, Notion, Figma,
# New Relic, Pulumi, RubyGems, Netlify, Brevo, LangSmith, Pinecone, NVIDIA, Tavily, 1Password, Shopify and Vault
_PREFIXES = (
    "dckr_pat_", "dckr_oat_", "sb_secret_", "sntrys_", "sntryu_", "ATATT3", "ATCTT3", "pplx-", "dp.st.", "dp.pt.",
    "PMAK-", "glsa_", "glc_", "pscale_tkn_", "pscale_pw_", "tskey-", "ntn_", "figd_", "NRAK-", "pul-", "rubygems_",
    "nfp_", "xkeysib-", "lsv2_", "pcsk_", "nvapi-", "tvly-", "ops_eyJ", "shpca_", "shppa_", "hvb.",
)  # fmt: skip
# Tokens with a telling prefix. Their substrings are looked for in this very letter case.
_TOKENS: tuple[_Rule, ...] = (
    # AWS
    (("AKIA", "ASIA", "ABIA", "ACCA", "A3T"), rf"{_EDGE}(?:AKIA|ASIA|ABIA|ACCA|A3T[A-Z0-9])[A-Z0-9]{{16}}\b"),
    # GitHub
    (("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"), r"(?:gh[pousr]|github_pat)_\w{20,}+"),
    # GitLab
    (
        (
            "glpat-", "gldt-", "glft-", "glsoat-", "glrt-", "glcbt-", "glimt-", "glptt-", "glagent-", "gloas-",
            "GR1348941",
        ),
        rf"(?:gl(?:pat|dt|ft|soat|rt|cbt|imt|ptt|agent|oas)-|GR1348941){_TAIL}{{16,}}+",
    ),
    # Slack
    (("xox", "xapp-"), rf"(?:xox[a-z]|xapp)-{_TAIL}{{10,}}+"),
    # Slack and Discord webhooks
    (("hooks.slack.com/", "/api/webhooks/"), r"(?:hooks\.slack\.com/services|/api/webhooks/\d{6,24})/[\w/-]{16,}+"),
    # OpenAI and Anthropic; a branch such as sk-1234-fix-rounding has only short words
    (("sk-",), rf"{_EDGE}sk-(?=ant-[a-z]{{3,5}}\d|[\w-]{{0,80}}?[A-Za-z0-9]{{16}}){_TAIL}{{20,}}+"),
    # Stripe
    (("k_live_", "k_test_", "whsec_"), r"(?:[sr]k_(?:live|test)|whsec)_[A-Za-z0-9]{12,}+"),
    # Google
    (("AIza", "ya29.", "GOCSPX-"), rf"(?:AIza|ya29\.|GOCSPX-){_TAIL}{{20,}}+"),
    # npm, Hugging Face, Groq, Replicate and xAI
    (("npm_", "hf_", "gsk_", "r8_", "xai-"), rf"{_EDGE}(?:npm_|hf_|gsk_|r8_|xai-)[A-Za-z0-9]{{30,}}+"),
    # PyPI, DigitalOcean, Shopify, Linear, Square, Vault, Supabase and age
    (
        ("pypi-Ag", "_v1_", "shpat_", "shpss_", "lin_api_", "sq0csp-", "sq0atp-", "hvs.", "sbp_", "AGE-SECRET-KEY-"),
        r"(?:pypi-Ag|do[opr]_v1_|shp(?:at|ss)_|lin_api_|sq0(?:csp|atp)-|hvs\.|sbp_|AGE-SECRET-KEY-)[\w\\-]{20,}+",
    ),
    # Databricks
    (("dapi",), rf"{_EDGE}dapi[0-9a-f]{{32,}}+(?:-\d)?"),
    # Others whose prefix is followed by one long run, which has a digit
    (_PREFIXES, rf"{_EDGE}(?:{'|'.join(map(re.escape, _PREFIXES))}){_LONG_RUN}"),
    # SendGrid
    (("SG.",), rf"{_EDGE}SG\.{_TAIL}{{16,64}}+\.{_TAIL}{{16,}}+"),
    # JSON web tokens
    (("eyJ",), rf"(?<![\w-])eyJ{_TAIL}{{8,}}+=?=?\.{_TAIL}{{8,}}+=?=?(?:\.{_TAIL}*+)?"),
    # Artifactory
    (("AKC",), rf"{_EDGE}AKC[A-Za-z0-9]{{20,}}+"),
    # Mailchimp
    (("-us1", "-us2", "-us3", "-us4", "-us5", "-us6", "-us7", "-us8", "-us9"), r"\b[0-9a-z]{32}-us\d{1,2}\b"),
)  # fmt: skip
# These have no telling prefix, but only a long word with no slash can be one.
_SHAPES = r"""(?x)
      \b (?:AC|SK) [0-9a-z]{32} \b                         # Twilio
    | (?<!\d) \d{8,10} : [\w-]{35} (?![\w-])               # Telegram
    | \b [MNO][\w-]{23,25} \. [\w-]{6} \. [\w-]{27,}+      # Discord
"""
_SHORTEST_SHAPE = 34
_RUNS = bytes(b" "[0] if byte in b" \n/" else b"x"[0] for byte in range(256))  # turns each word into a run of x
_MOST_PASSES = 4

_KEY_KIND = r"[A-Z0-9 ]{0,30} PRIVATE[ ]KEY (?:[ ]BLOCK)?"
# From a BEGIN line of a PEM or PGP private key to its END line.
_PRIVATE_KEY = rf"""(?xs)
    -{{4,5}} [ ]? BEGIN[ ] {_KEY_KIND}
    (?:
        (?: (?!BEGIN[ ]) . ){{0,20000}}? END[ ] {_KEY_KIND} [ ]? -{{4,5}}
        # Unclosed, a key still ends where its base64 does, so that prose about the header loses nothing more.
        | [ -]*+
          (?: \s | \\[nr] | ["',>] | (?:Proc-Type|DEK-Info|Version|Comment):[^\n]{{0,200}} | [A-Za-z0-9+/=]{{16,}}+ )*+
    )
"""
_PRIVATE_TAG = r"<(?P<closes>/?)(?i:private)>"
_PUTTY_KEY = r"(?s)PuTTY-User-Key-File-\d.*?(?:Private-MAC: \w+|\Z)"


# Words of which the text must have one, a sign that it must have too, and the pattern. Words and sign are in lower
# case. The last group that matched is the secret.
_Place = tuple[tuple[str, ...], str, str]

_ARGUMENT = r"""(?:"([^"\n]{1,200}+)"|'([^'\n]{1,200}+)'|([^\s"'`|;&-][^\s"'`]{0,400}(?<![;,.)])))"""
_SAME_COMMAND = r"(?: [^\s|;&]{1,200}+| \\\n *+){0,16}?"

_YAML_DATA = r"(?m)(?P<head>^(?P<indent> *+)(?:data|stringData): *+\r?\n)(?P<values>(?:(?P=indent) [^\n]*+\n?)++)"
_YAML_VALUE = r"(?m)^( ++(?:[\w.-]++: ++)?+)(?![|>][+-]?\r?$|[\w.-]++:\r?$|[\"']?(?:\{\{|\$\{|<)|#)[^\r\n]++"
_JSON_DATA = r'(?P<head>"(?:data|stringData)\\?": ?\{)(?P<values>[^{}]*+)'
_JSON_VALUE = r'(": ?\\?")(?:[^"\\]|\\[^"])++'


def _after_flag(flag: str, *programs: str) -> _Place:
    """Return the rule for a secret that follows this flag of one of these programs."""
    return (programs, f" {flag.lower()}", rf"(?<![\w-])(?:{'|'.join(programs)}){_SAME_COMMAND} {flag}[ =]?{_ARGUMENT}")


_PLACES = (
    # postgres://user:SECRET@host, where the user may be an address
    (("://",), "@", r"://[^\s/:]{0,256}+:(?!\d{1,5}[/?])([^\s\"'`]{1,256})@(?=[\w\[])"),
    # The same in a mistyped URL, with one slash
    ((":/",), "@", r"\w:/[\w.-]{1,80}+:([^\s\"'`@/]{1,256}+)@\w"),
    # user@example.com:SECRET at the end of a line; after git@ or in a copy comes a path
    (
        ("sasl", "smtp", "imap", "login", "cred", "account"),
        "@",
        r"(?m)(?<![^\s\"'])(?!git@)[\w.+-]{1,64}+@[\w-]{1,63}+\.[a-z.]{2,63}+:(?!\d++\r?$)([^\s/~.:]{8,200}+)\r?$",
    ),
    # https://SECRET@host
    (("://",), "@", r"://(?=[^\s/:@]{0,40}\d)([\w-]{20,256}+)@"),
    # user:SECRET@tcp(host)
    (("@tcp(",), ":", r"\w:([^\s:]{1,200})@tcp\("),
    # jdbc:oracle:thin:user/SECRET@host
    (("jdbc:oracle:", "sqlplus "), "@", r"(?:thin:|oci:|sqlplus )\w{1,80}+/([^\s@]{1,200}+)@"),
    # https://host/file?sig=SECRET
    (("sig=", "signature="), "", r"(?i)[?&-](?:sig|signature)=([\w%+/=-]{16,}+)"),
    # https://host/callback?code=SECRET
    (
        ("key=", "code=", "sid=", "session=", "sessionid=", "ticket="),
        "",
        r"(?i)[?&;](?:key|code|sid|j?session(?:id)?|ticket)=(?=[\w%.~+/-]{0,60}\d)([\w%.~+/=-]{12,}+)",
    ),
    # -Dsonar.login=SECRET
    (("sonar.login",), "", rf"sonar\.login ?[=:] ?{_ARGUMENT}"),
    # kubectl create secret generic db --from-literal=name=SECRET
    (("create secret ",), "--from-literal", rf"--from-literal[= ][\"']?[\w.-]{{1,80}}+={_ARGUMENT}"),
    # curl -b name=SECRET; with no equals sign it is a file
    (
        ("curl ",),
        "=",
        r"""\s(?:-b ?|--cookie[ =])(?:["'][\w.-]{1,80}+=([^\n"']++)|[\w.-]{1,80}+=([^\s"']++))""",
    ),
    # パスワード：SECRET, in kana alone up to the line's end
    (("パスワード",), "", r"(?m)パスワード[:：] ?([ぁ-ヿ]{6,}+)(?<!ください)(?<!ません)(?<![でま]す)\r?$"),
    # Authorization: Basic SECRET
    (
        ("authorization",),
        "",
        r"(?i)authorization[\"']?[ \t]{0,9}[:=,][ \t\"']{0,9}(?:basic|bearer|token|bot|api-?key) ([\w.~+/=-]{6,}+)",
    ),
    # Bearer SECRET
    (("bearer ",), "", r"(?i)\bbearer (?=[\w.~+/-]{0,40}\d)([\w.~+/=-]{12,}+)"),
    # Cookie: SECRET
    (("cookie:",), "=", r"(?i)cookie: ?([\w.-]{1,80}+=[^\n\"']{6,}+)"),
    # curl -u user:SECRET
    (("curl ",), "-u", r"\s(?:-u ?|--user[ =])[\"']?[^\s:]{1,80}+:([^\s\"'$][^\s\"']*+)"),
    # mysql -pSECRET; after a space comes the database
    (("mysql", "mariadb"), " -p", rf"\b(?:mysql|mariadb)\w{{0,9}}+{_SAME_COMMAND} -p(?!\d++:\d){_ARGUMENT}"),
    (("sshpass",), " -p", rf"\bsshpass -p ?{_ARGUMENT}"),
    _after_flag("-p", "docker login", "podman login", "registry login", "az login", "oc login", "cf login"),
    _after_flag("-p", "mongosh", "mongodump", "mongorestore", "cqlsh"),
    _after_flag("-P", "sqlcmd", "zip", "unzip", "mosquitto_pub", "mosquitto_sub", "ipmitool"),
    _after_flag("-w", "ldapsearch", "ldapadd", "ldapmodify", "add-generic-password"),
    _after_flag("-a", "redis-cli"),
    # smbclient -U user%SECRET
    (("smbclient", "rpcclient"), "%", r"-U ?[\"']?[^\s%]{1,80}+%([^\s\"']{1,200}+)"),
    # DriverManager.getConnection(url, "user", "SECRET")
    (("getconnection(",), ",", r'getConnection\([^,;]{1,200}+,[^,;]{1,80}+,\s{0,40}+"([^"\n]{1,200}+)"'),
    # Client("an id that was masked for its shape", "SECRET")
    (("[redacted]",), ",", r"""\(\s{0,40}+["']\[REDACTED\]["'],\s{0,40}+["']([A-Za-z0-9+/=]{24,}+)["']"""),
    # new Wallet("0xSECRET")
    (
        ("wallet(", "from_key(", "keytoaccount("),
        "",
        r"""(?:Wallet|from_key|KeyToAccount)\(\s{0,40}+["']((?:0x)?[0-9a-fA-F]{64})["']""",
    ),
    # net use Z: share /user:bob SECRET
    (("net use ",), "/user:", rf"net use [^\n]{{0,200}}?/(?i:user):\S{{1,80}}+ (?![/*]){_ARGUMENT}"),
    # username bob secret 0 SECRET, in a router's configuration
    (
        ("username ", "enable "),
        "",
        r"(?m)^ *+(?:enable|username \S{1,80}+(?: privilege \d++)?) (?:secret|password) \d (\S++)",
    ),
    # if sudo asks, type SECRET, where it has a letter and a digit
    (
        ("asks", "prompt"),
        "sudo",
        r"\bsudo (?:asks|prompts)[^\n.]{0,40}? (?:type|enter|use) (?=\S{0,40}\d)(?=\S{0,40}[a-z])(?=\S{6})" + _ARGUMENT,
    ),
    # htpasswd -b file user SECRET
    (("htpasswd -",), "", rf"htpasswd -[A-Zac-z]{{0,4}}b[A-Za-z]{{0,4}} \S{{1,200}}+ \S{{1,80}}+ {_ARGUMENT}"),
    # rabbitmqctl add_user bob SECRET
    (("rabbitmqctl ",), "", rf"rabbitmqctl (?:add_user|change_password|authenticate_user) \S{{1,80}}+ {_ARGUMENT}"),
    # gh secret set NAME --body SECRET
    _after_flag("--body", "gh secret set"),
    _after_flag("-b", "gh secret set"),
    # aws configure set aws_secret_access_key SECRET
    (("configure set ",), "aws_se", rf"configure set \S{{0,80}}?aws_se(?:cret_access_key|ssion_token) {_ARGUMENT}"),
    # host:5432:database:user:SECRET, a line of .pgpass
    (
        (":5432:", ":5433:", ":6432:"),
        "",
        r"(?<![^\s\"'`])[\w.*-]{1,200}+:(?:543[23]|6432)(?::[A-Za-z_*][\w.-]{0,80}+){2}:([^\s\"'`]{1,200}+)",
    ),
    # log in with admin / SECRET, where it has a letter and a digit
    (
        ("log in ", "login ", "sign in "),
        " / ",
        r"(?i)\b(?:log ?in|sign in) (?:with|as|using|is) [\w.@+-]{1,80}+ / (?=\S{0,40}\d)(?=\S{0,40}[a-z])(?=\S{8})"
        + _ARGUMENT,
    ),
    (("vault login ",), "", r"vault login (?=[\w.-]{0,40}\d)([\w.=-]{8,}+)"),
    (("convertto-securestring",), "", r"(?i)ConvertTo-SecureString (?:-String )?[\"']([^\"'\n]{1,200}+)"),
    # echo SECRET | docker login --password-stdin
    (
        ("--password-stdin", "--with-token", "sudo -s", "chpasswd", "passwd --stdin", "secret set", "secret put"),
        "|",
        rf"\b(?:echo|printf)(?: -n| ['\"]?%s(?:\\n)?['\"]?)? {_ARGUMENT} *+\|(?=[^\n|]{{0,200}}?"
        r"(?:--password-stdin|--with-token|sudo -S|chpasswd|passwd --stdin|secret set|secret put))",
    ),
    (("--password-stdin", "--with-token"), "<<<", rf"(?:-stdin|-token)[^\n<]{{0,120}}+<<< ?{_ARGUMENT}"),
    # CREATE USER bob IDENTIFIED BY 'SECRET'
    (
        ("password '", "identified "),
        "'",
        r"(?i)(?:(?:with|encrypted|login) password|identified(?: with \w{1,40})? by) '([^'\n]{1,200}+)'",
    ),
    # auth=("user", "SECRET"), login("user", "SECRET")
    (
        ("auth=(", "auth(", "login(", "credential(", "credentials(", "authenticate("),
        ",",
        r"(?i)(?:auth=?|login|credentials?|authenticate)\([\"'][^\"'\s]{1,80}+[\"'], ?[\"']([^\"'\s]{1,200}+)[\"']\)",
    ),
)

_COLUMN_CLUES = ("pass", "secret", "token", "key")
_TOKEN_CLUES = frozenset(substring.lower() for substrings, _ in _TOKENS for substring in substrings)
_PLACE_CLUES = frozenset(word for words, _, _ in _PLACES for word in words)
# The clues in a text. Each step of a pass asks, and seldom changes the text.
_clues_in = lru_cache(maxsize=1)(secret_clues.ClueFinder(_TOKEN_CLUES | _PLACE_CLUES | secret_clues.NAME_CLUES).find)


def redact(text: str) -> str:
    """Return the text with `[REDACTED]` in place of each secret and each `<private>` block."""
    if not text:
        return text
    return redact_tokens(strip_blocks(text))


def safe_line(words: str, limit: int | None = None) -> str:
    """Return text as one printable line without secrets. A file that was edited by hand may hold anything."""
    return one_line(redact(printable(words)), limit)


def strip_blocks(text: str) -> str:
    """Replace the secrets that span lines. Run this on the whole text before cutting it."""
    text = strip_private(text)
    if "PRIVATE KEY" in text:
        text = re.sub(_PRIVATE_KEY, MARK, text)
    if "PuTTY-User-Key-File" in text:
        text = re.sub(_PUTTY_KEY, MARK, text)
    return text


def strip_private(text: str, *, keep_lines: bool = False) -> str:
    """Replace `<private>` blocks, which may nest. An unclosed one runs to the end."""
    kept = []
    position = 0
    for start, end in _private_spans(text):
        kept.append(text[position:start] + MARK)
        if end is None:
            return "".join(kept)
        if keep_lines:
            kept.append("\n" * text.count("\n", start, end))
        position = end
    return "".join(kept) + text[position:]


def private_blocks(text: str) -> list[str]:
    """Return what each `<private>` block holds, with a line break for each tag."""
    return [re.sub(_PRIVATE_TAG, "\n", text[start:end]) for start, end in _private_spans(text)]


def unclosed_tag_problems(name: str, whole: str, without_private: str) -> list[str]:
    """Return a warning, in a list, if a `<private>` tag is never closed and so hides the rest of a file."""
    if not without_private.endswith(MARK) or not has_open_private(whole):
        return []
    line = without_private.count("\n") + 1
    return [f"{name} has an unclosed private tag on line {line}, which hides the rest; close it"]


def has_open_private(text: str) -> bool:
    """Return True if the text ends inside a `<private>` block, which would hide what is added to it."""
    return not strip_private(text + "\nx").endswith("x")


def _private_spans(text: str) -> Iterator[tuple[int, int | None]]:
    """Yield where each block starts and ends. An unclosed one has no end."""
    if "<p" not in text and "<P" not in text:
        return
    position = 0
    tags = re.finditer(_PRIVATE_TAG, text)
    for tag in tags:
        if tag["closes"] or tag.start() < position:
            continue
        end = _end_of_mention(text, tag) or _end_of_block(tags)
        if end != tag.end():
            yield tag.start(), end
        position = end or len(text)


def _end_of_block(tags: Iterator[re.Match[str]]) -> int | None:
    """Take tags up to the one that closes the block just opened, and return where it ends."""
    depth = 1
    for tag in tags:
        if tag["closes"]:
            depth -= 1
        else:
            depth += 1
        if depth == 0:
            return tag.end()
    return None


def _end_of_mention(text: str, tag: re.Match[str]) -> int | None:
    """Return the end of the `code span` that a lone tag stands in, or None. Such a tag is only prose."""
    before = text[max(tag.start() - 400, 0) : tag.start()].rpartition("\n")[2]
    after = text[tag.end() : tag.end() + 400].partition("\n")[0]
    is_in_code = before.count("`") % 2 == 1 and "```" not in before and "`" in after
    if not is_in_code or ("</private>" in after.lower() and not after.startswith("`")):
        return None
    return tag.end() + after.index("`")


def redact_tokens(text: str) -> str:
    """Replace every secret other than those that `strip_blocks` takes."""
    # Taking one out can bring another within reach of its name, and a later call must find nothing more.
    for _ in range(_MOST_PASSES):
        redacted = _mask_named(_mask_known_places(_mask_known_shapes(text)))
        if redacted == text:
            break
        text = redacted
    return text


def _mask_known_shapes(text: str) -> str:
    for pattern in _patterns_worth_trying(text):
        text = re.sub(pattern, MARK, text)
    if _may_have_shape(text):
        text = re.sub(_SHAPES, MARK, text)
    return text


def _mask_named(text: str) -> str:
    clues = secret_clues.NAME_CLUES & _clues_in(text)
    names = [name for name in secret_clues.find_names(text, clues) if _may_have_value(text, name)] if clues else []
    if not names:
        return text
    from memory_bank.text import named_secrets  # most text names no secret

    return named_secrets.mask(text, names, MARK)


def _may_have_value(text: str, name: secret_clues.Name) -> bool:
    """Return True if a value may stand near the name, unlike in "all tests pass" or "refresh the token first"."""
    after = text[name.end : name.end + 160]
    if not name.text.isalpha() or after.lstrip(" \t").startswith(tuple("=:：＝\"'`\\*<>[](?|")):
        return True
    if name.text.lower() == "pass":
        return after.startswith(" ") and any(map(_may_be_value, after.split()[:2]))
    if name.kind == "password":
        return True
    nearby = text[max(name.start - 80, 0) : name.start] + " " + after
    return "value" in nearby or any(map(_may_be_value, nearby.split()))


def _may_be_value(word: str) -> bool:
    if word.isalpha():
        return len(word) >= 16
    return len(word) >= 4 and not word.strip(".,:;!?()").replace("-", "").replace("'", "").isalpha()


def _patterns_worth_trying(text: str) -> list[str]:
    if _TOKEN_CLUES.isdisjoint(_clues_in(text)):
        return []
    text = text.replace("ask-", " ").replace("isk-", " ")  # "task-" is not worth compiling the pattern for "sk-"
    return [pattern for substrings, pattern in _TOKENS if any(map(text.__contains__, substrings))]


def _may_have_shape(text: str) -> bool:
    if b"x" * _SHORTEST_SHAPE not in text.encode(errors="replace").translate(_RUNS):  # far quicker than splitting
        return False
    long_words = [word for word in text.replace("/", " ").split() if len(word) >= _SHORTEST_SHAPE]
    # Each shape has a capital or a colon, which the chat ids that fill our own files have not.
    return any(":" in word or word != word.lower() for word in long_words)


def _mask_known_places(text: str) -> str:
    """Mask the secrets that their place gives away: a URL, a header, or a well-known program's arguments."""

    def masked(match: re.Match[str]) -> str:
        group = match.lastindex or 0
        if secret_clues.is_placeholder(match[group]):
            return match[0]
        return match.string[match.start() : match.start(group)] + MARK + match.string[match.end(group) : match.end()]

    clues, lowered = _clues_in(text), text.lower()
    for words, sign, pattern in _PLACES if clues & _PLACE_CLUES else ():
        if not clues.isdisjoint(words) and sign in lowered:
            text = re.sub(pattern, masked, text)
    if "Secret" in text and "kind" in text:
        text = "\n---".join(_mask_kubernetes_secret(document) for document in text.split("\n---"))
    if "\n" in text and not clues.isdisjoint(_COLUMN_CLUES):
        text = "\n".join(_mask_columns(text.split("\n")))
    return text


def _mask_kubernetes_secret(document: str) -> str:
    """Mask every value under a Secret's `data` and `stringData`, in YAML or JSON."""
    if not re.search(r"""kind\\?"?: ?\\?["']?Secret\b""", document):
        return document

    def masked(pattern: str, block: re.Match[str]) -> str:
        return block["head"] + re.sub(pattern, rf"\1{MARK}", block["values"])

    document = re.sub(_YAML_DATA, lambda block: masked(_YAML_VALUE, block), document)
    return re.sub(_JSON_DATA, lambda block: masked(_JSON_VALUE, block), document)


def _mask_columns(lines: list[str]) -> Iterator[str]:
    """Mask the cells under a heading that says secret, in a Markdown table, CSV or TSV."""
    separator, width = "", 0
    columns: list[int] = []
    for line in lines:
        if not columns or line.count(separator) != width:
            separator = max("|\t,", key=line.count)
            width = line.count(separator)
            columns = _secret_columns(line.split(separator)) if width else []
            yield line
            continue
        cells = line.split(separator)
        for column in columns:
            value = cells[column].strip(' \r`"')
            if secret_clues.grade(value, may_be_code=True) >= secret_clues.MIXED:
                cells[column] = cells[column].replace(value, MARK)
        yield separator.join(cells)


def _secret_columns(cells: list[str]) -> list[int]:
    headings = [cell.strip(' \r`"*').replace(" ", "_") for cell in cells]
    if not all(heading.isidentifier() and heading.count("_") < 3 for heading in headings if heading):
        return []
    if not all(headings[1:-1]) or bool(headings[0]) != bool(headings[-1]):  # a line of a list in code ends in a comma
        return []
    kinds = [secret_clues.secret_kind(heading) if heading.lower() != "pass" else None for heading in headings]
    return [column for column, kind in enumerate(kinds) if kind in ("password", "token")]
