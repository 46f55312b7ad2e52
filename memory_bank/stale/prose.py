"""Finding the paths and code names that prose mentions, apart from prose that recounts the past."""

import posixpath
import re
from collections.abc import Iterator, Sequence

from memory_bank.text.markdown import Line, Section

_BARE_NAMES = ("Makefile", "Dockerfile", "Justfile", "Procfile", "Gemfile", "Rakefile", "Jenkinsfile")
_EDGES = "`'\"()[]{}<>*,;!?|“”‘’«»（）、。「」："
_SEPARATED = dict.fromkeys(map(ord, _EDGES + "=→—–"), " ")
_LONGEST_PATH = 300


def paths_in(content: str) -> list[str]:
    """In order, each once, without a line number, symbol or fragment."""
    if "." not in content and "/" not in content and "file" not in content:
        return []
    words = []
    for number, span in enumerate(content.split("`")):
        # In backticks a path may hold spaces and brackets, as in `app/(shop)/[id].tsx`.
        in_backticks = number % 2 == 1
        if in_backticks and "/" in span and "\n" not in span and "://" not in span:
            words.append(span.strip())
        for word in span.split():
            if "://" not in word and ("." in word or "/" in word or "\\" in word or "file" in word):
                words += _split_word(word)
    paths = [path for path in map(_as_path, words) if path]
    return list(dict.fromkeys(paths))


def _split_word(word: str) -> list[str]:
    pieces = word.translate(_SEPARATED).split()
    if not word.isascii():  # Japanese and Chinese put no space around a path
        pieces += re.findall(r"[A-Za-z0-9_./-]+", word)
    return pieces


def _as_path(word: str) -> str:
    """The word as a relative path, or "" if it cannot be one."""
    path = word.replace("\\", "/").partition(":")[0].partition("#")[0].rstrip(".").removeprefix("@")
    if len(path) > _LONGEST_PATH or path.startswith(("/", "~", "-", "$")) or not path.isprintable():
        return ""
    if not path.strip("./"):
        return ""
    if "/" in path or path in _BARE_NAMES or _has_extension(path):
        return posixpath.normpath(path)
    return ""


def _has_extension(name: str) -> bool:
    """`app.py` has one, and `3.11` has not."""
    _, dot, extension = name.rpartition(".")
    return bool(dot) and extension[:1].isalpha()


_SHORTEST_NAME = 4
_WORD = re.compile(r"[A-Za-z0-9_]+")
# OrderService, getTotal, HTTPClient, get_total, MAX_SIZE; but not Order, HTTP or APIs.
_UNLIKE_A_WORD = re.compile(r"[a-z0-9][A-Z]|[A-Z]{2}[a-z]{2}|[A-Za-z0-9]_+[A-Za-z0-9]")
# `Order`, `Order.total` or `total()`, where the backticks or the brackets say that it is code.
_WHOLE_SPAN = re.compile(r"[@<]?(?:([A-Z][a-z]\w*)(?:(?:\.|::|#)\w+)*>?|(?:\w+\.)*(\w+)\(.*\))", re.ASCII)
_PATH_OR_URL = re.compile(r"://|/.*\.[A-Za-z]|^\W*[a-z_.-]*/")


def code_names_in(row: str) -> list[str]:
    """In order, each once. The parts of a path or a URL are left out."""
    found = []
    for number, span in enumerate(row.split("`")):
        in_backticks = number % 2 == 1
        if in_backticks and (whole := _WHOLE_SPAN.fullmatch(span[:300])):
            found.append(whole[1] or whole[2])
        for chunk in span.split():
            if "/" not in chunk or not _PATH_OR_URL.search(chunk[:300]):
                found += [word for word in _WORD.findall(chunk) if _UNLIKE_A_WORD.search(word)]
    return [name for name in dict.fromkeys(found) if len(name) >= _SHORTEST_NAME and not name[0].isdigit()]


_ENDING_VERBS = (
    *("deleted", "removed", "dropped", "retired", "renamed", "replaced", "superseded", "eliminated", "inlined"),
    *("obsoleted", "scrapped", "abandoned", "moved", "migrated", "merged", "split", "folded", "consolidated"),
    *("ripped", "got rid", "took out", "taken out", "switched"),
)
_ENDED = f"(?:{'|'.join(map(re.escape, _ENDING_VERBS))})"
_ADVERBS = r"(?:(?:\w+ly|also|since|now|then|later|just|already|all|both|long)\s){0,2}"
_REVISION = r"(?:(?:pr\s|commit\s)?(?:\w*\#\d+|[0-9a-f]{7,40})|v\d[\d.]*|\d{4}-\d\d[\d-]*)(?![\w-]|\.\d)"
_TELLS_HISTORY = re.compile(
    rf"""
      (?<!that\s)(?<!which\s)\b(?:we|i|they|we've|i've|was|were|been|got|has|have|had)\s{_ADVERBS}{_ENDED}\b
    | (?:^[\W\d]*|[:(—–]\s?|\s-\s){_ADVERBS}(?!split){_ENDED}\b     # Removed a.py; a.py (deleted); May 3: dropped a.py
    | (?:,|\band)\s{_ADVERBS}(?:deleted|removed|dropped|renamed|replaced)\s(?:`|\w+\.\w|the\b)
    | \|\s?(?:deleted|removed|renamed|replaced)\b                   # a table's cell
    | (?:\#\d+|\b[0-9a-f]{{7,40}}|\bv?\d+\.\d+|\bcommit|\brefactor|\brewrite|\brelease)\)?\s{_ENDED}\b
    | \b{_ENDED}\s(?:in|since|on)\s(?:v?\d|\#|pr\b|commit\b|favou?r\b)
    | (?<!\bis\s)(?<!\bare\s)(?<!\bbe\s)\b(?:renamed|moved|migrated)\sfrom\s`      # `Basket`, renamed from `Cart`
    | \b(?:until|before|prior\sto)\s{_REVISION}(?!\s(?:is|gets|has|lands|ships)\b)  # Until #12 this called `Cart`
      .{{0,120}}\b(?:\w+ed|was|were|had)\b
    | \b(?:deleted|removed|former|defunct|obsolete|late|old)\s`     # the old `Cart`
    | \b(?:is|are)\s(?:now\s|long\s)?gone\b
    | \bno\slonger\s(?:exists?|used?|needed|have|has|there|present|in\b)
    | \bthere\sis\sno\s(?:longer|more|`)
    | \bdoes(?:\snot|n't)\sexist\sany
    | \b(?:formerly|originally|historically|previously(?!\s\w+ed\s[a-z]))\b
    | \bused\sto\s(?:be|live|have)\b | (?:\b(?:we|i|it)|`)\sused\sto\b
    | `\s(?:is\snow|became|replaces|replaced|supersedes)\s(?:called\s|the\s)?`
    | \(was:?\s | \b(?:was|were)\s`
    | \bthe\s(?:former|(?:original|previous|old)\s(?:implementation|design|version|code|approach))\b
    | \bудал(?:ил[аи]?|[её]н[аоы]?)\b | \b(?:переименова|замени|убра)(?:л[аи]?|н[аоы]?)\b | \bраньше\b
    | (?:削除|廃止)(?:し(?:まし)?た|され(?:まし)?た|済) | 已(?:删除|移除|废弃) | (?:删除|移除)了
    """,
    re.VERBOSE,
)
# Every match above holds one of these. Most sentences have none, and this finds that out far sooner.
_HISTORY_CUES = (
    *_ENDING_VERBS,
    *("former", "defunct", "obsolete", "late `", "old ", "gone", "no longer", "there is no", "exist any", "original"),
    *("historically", "previous", "used to", "is now", "became", "replaces", "supersedes", "(was", "was `", "were `"),
    *("until ", "before ", "prior to "),
    *("удал", "переименова", "замени", "убра", "раньше", "削除", "廃止", "删除", "移除", "废弃"),
)
# "`Cart` was slow" and "OrderService had a cache", but not "asks whether `Cart` was saved".
_NAME_IN_THE_PAST = re.compile(r"(?:`|(?:[a-z][A-Z]|\w[_.]\w)\w{0,80}+)\s(?:was|were|had)\b")
_CONDITION = re.compile(r"\b(?:if|whether|when|unless|once|after|that|which)\b", re.IGNORECASE)
# "- The cache: OBSOLETE since May. It keeps…" is history to the end of the item.
_OBSOLETE_LABEL = re.compile(r"(?:^[^\w`]*|[:—–(\[]\s?\**)(?:OBSOLETE|SUPERSEDED|RETIRED|REMOVED|MOOT|HISTORICAL)\b")
# A page's name or a heading, in lower case and with only its words.
_ABOUT_THE_PAST = re.compile(
    r"""
      .*\b(?:retros?|retrospectives?|post\ ?mortems?|change\ ?log|release\ notes|incident\ report)\b.*
    | (?:(?:project|version|revision|change|migration)\ )?history
    | (?:what\ (?:was|we)\ |(?:files?|code|classes)\ )?(?:removed|deleted|renamed)(?:\ (?:files?|code|classes|in\b.*))?
    | historical\b.* | what\ (?:was\ |we\ )?changed
    """,
    re.VERBOSE,
)
# Pages that set the old names beside the new. As a heading, "Upgrading" is more often a procedure.
_ABOUT_RELEASES = re.compile(r"news|upgrading|upgrade|.*\b(?:migration|upgrade) guides?")
_SENTENCE_END = re.compile(r"(?<=[.!?;])(?<!e\.g\.)(?<!i\.e\.)(?<!\d\.)\s+|(?<=。)")
_STARTS_BLOCK = re.compile(r"\s*(?:[-*+•]\s|\d+[.)]\s|\|)")


def is_history_page(name: str) -> bool:
    """`retros/sprint-4.md`, `2026-03-postmortem.md` and `UPGRADING.md` are such names."""
    titles = [_plain_title(part) for part in posixpath.splitext(name)[0].split("/")]
    return any(map(_ABOUT_THE_PAST.fullmatch, titles)) or bool(_ABOUT_RELEASES.fullmatch(titles[-1]))


def is_history_section(section: Section) -> bool:
    return any(_ABOUT_THE_PAST.fullmatch(_plain_title(title)) for title in (*section.parents, section.title))


def _plain_title(title: str) -> str:
    return " ".join(re.findall(r"[^\W\d_]+", title.lower())[:20])


def lines_without_history(lines: Sequence[Line]) -> Iterator[Line]:
    """What is left of each line without the sentences and items that tell history, and the lists they introduce."""
    lead_in: Line | None = None
    for block in _blocks(lines):
        if lead_in and _is_listed_under(block[0], lead_in):
            continue
        lead_in = None
        if _OBSOLETE_LABEL.search(block[0].text):
            continue
        kept: dict[int, list[str]] = {}
        for sentence in _sentences(block):
            words = _sentence_text(sentence)
            if not _tells_history(words):
                for part in sentence:
                    kept.setdefault(part.number, []).append(part.text)
            elif words.endswith(":"):
                lead_in = block[0]
        yield from (Line(number, " ".join(parts)) for number, parts in kept.items())


def text_without_history(content: str) -> str:
    """`without_history` for a piece of text."""
    lines = [Line(number, row) for number, row in enumerate(content.split("\n"), 1) if row.strip()]
    return "\n".join(line.text for line in lines_without_history(lines))


def _sentence_text(sentence: list[Line]) -> str:
    """Without emphasis, and with single spaces."""
    return " ".join(" ".join(part.text for part in sentence).replace("*", "").split())


def _tells_history(words: str) -> bool:
    lowered = words.lower()
    if any(cue in lowered for cue in _HISTORY_CUES) and _TELLS_HISTORY.search(lowered):
        return True
    return _puts_a_name_in_the_past(words)


def _puts_a_name_in_the_past(words: str) -> bool:
    if not any(verb in words for verb in (" was", " were", " had")):
        return False
    found = _NAME_IN_THE_PAST.search(words)
    return found is not None and not _CONDITION.search(words, 0, found.start())


def _is_listed_under(line: Line, lead_in: Line) -> bool:
    if not _STARTS_BLOCK.match(line.text):
        return False
    return not _STARTS_BLOCK.match(lead_in.text) or _indent(line) > _indent(lead_in)


def _indent(line: Line) -> int:
    return len(line.text) - len(line.text.lstrip())


def _blocks(lines: Sequence[Line]) -> list[list[Line]]:
    """Paragraphs, list items and table rows."""
    blocks: list[list[Line]] = []
    for line in lines:
        if blocks and _continues(blocks[-1][-1], line):
            blocks[-1].append(line)
        else:
            blocks.append([line])
    return blocks


def _continues(above: Line, line: Line) -> bool:
    """A capital letter more often starts a line of its own than continues a wrapped one."""
    if line.number != above.number + 1 or _STARTS_BLOCK.match(line.text):
        return False
    return not line.text.strip()[:1].isupper()


def _sentences(block: list[Line]) -> list[list[Line]]:
    """Each as its parts, one for each line that it runs over."""
    sentences: list[list[Line]] = [[]]
    for line in block:
        first, *others = _SENTENCE_END.split(line.text + " ")
        sentences[-1].append(Line(line.number, first))
        sentences += [[Line(line.number, other)] if other.strip() else [] for other in others]
    return sentences
