"""Taking secrets out of text before it is written or injected.

Compiling a pattern costs a hook more than running it, so each rule names the substrings without which it cannot
match. Every pattern starts at a literal or a word's edge and repeats possessively or boundedly: time stays linear.
"""

import re
from collections.abc import Iterator

from memory_bank.text import secret_names, secret_places

MARK = "[REDACTED]"
VERSION = 3  # raise it, and the number of the search index, when the rules find more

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


def redact(text: str) -> str:
    if not text:
        return text
    return redact_tokens(strip_blocks(text))


def strip_blocks(text: str) -> str:
    """Secrets that span lines. Run this on the whole text before cutting it."""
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
    """A lone tag inside a line's `code span` is prose about the tag, and reaches no further than that span."""
    before = text[max(tag.start() - 400, 0) : tag.start()].rpartition("\n")[2]
    after = text[tag.end() : tag.end() + 400].partition("\n")[0]
    is_in_code = before.count("`") % 2 == 1 and "```" not in before and "`" in after
    if not is_in_code or ("</private>" in after.lower() and not after.startswith("`")):
        return None
    return tag.end() + after.index("`")


def has_open_private(text: str) -> bool:
    """Whether text added at the end would be hidden."""
    return not strip_private(text + "\nx").endswith("x")


def redact_tokens(text: str) -> str:
    """Secrets other than blocks."""
    # Taking one out can bring another within reach of its name, and a later call must find nothing more.
    for _ in range(_MOST_PASSES):
        redacted = _mask_named(secret_places.mask(_mask_known_shapes(text), MARK))
        if redacted == text:
            break
        text = redacted
    return text


def _mask_known_shapes(text: str) -> str:
    # "task-" and "disk-" are not worth compiling the pattern for "sk-".
    for pattern in _possible_patterns(_TOKENS, text.replace("ask-", " ").replace("isk-", " ")):
        text = re.sub(pattern, MARK, text)
    if _may_have_shape(text):
        text = re.sub(_SHAPES, MARK, text)
    return text


def _mask_named(text: str) -> str:
    names = [name for name in secret_names.find(text) if _may_have_value(text, name)]
    if not names:
        return text
    from memory_bank.text import assignments

    return assignments.mask(text, names, MARK)


def _may_have_value(text: str, name: secret_names.Name) -> bool:
    """False for most prose, such as "all tests pass" or "refresh the token first"."""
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


def _possible_patterns(rules: tuple[_Rule, ...], text: str) -> list[str]:
    patterns = []
    for substrings, pattern in rules:
        for substring in substrings:
            if substring in text:
                patterns.append(pattern)
                break
    return patterns


def _may_have_shape(text: str) -> bool:
    for word in text.replace("/", " ").split():
        # Each shape has a capital or a colon, which the chat ids that fill our own files have not.
        if len(word) >= _SHORTEST_SHAPE and (":" in word or word != word.lower()):
            return True
    return False
