"""How a note refers to code: by anchors, and by the paths and names in its prose."""

import os
import posixpath
import re
import zlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from memory_bank import files
from memory_bank.bank import notes
from memory_bank.bank.model import Bank
from memory_bank.bank.notes import Note
from memory_bank.errors import MemoryBankError
from memory_bank.text import markdown
from memory_bank.text.markdown import Line, Section

# A note's front matter holds each as `PATH[::SYMBOL]`, followed by ` @FINGERPRINT.CHECKSUM` if it has a fingerprint.

FILES_KEY = "files"
# Paths that a note mentions on purpose, although they are gone.
KNOWN_GONE_KEY = "known_gone"


# The project's files and history say which mentions are real. Only prose that says how things are can go stale.
# Hooks load this module, so its patterns are compiled when first used.

_BARE_NAMES = ("Makefile", "Dockerfile", "Justfile", "Procfile", "Gemfile", "Rakefile", "Jenkinsfile")
_EDGES = "`'\"()[]{}<>*,;!?|“”‘’«»（）、。「」："
_SEPARATED = dict.fromkeys(map(ord, _EDGES + "=→—–"), " ")
_LONGEST_PATH = 300

_SHORTEST_NAME = 4
_WORD = r"[A-Za-z0-9_]+"
# OrderService, getTotal, HTTPClient, get_total, MAX_SIZE; but not Order, HTTP or APIs.
_UNLIKE_A_WORD = r"[a-z0-9][A-Z]|[A-Z]{2}[a-z]{2}|[A-Za-z0-9]_+[A-Za-z0-9]"
# `Order`, `Order.total` or `total()`, where the backticks or the brackets say that it is code.
_WHOLE_SPAN = r"(?a)[@<]?(?:([A-Z][a-z]\w*)(?:(?:\.|::|#)\w+)*>?|(?:\w+\.)*(\w+)\(.*\))"
_PATH_OR_URL = r"://|/.*\.[A-Za-z]|^\W*[a-z_.-]*/"

_ENDING_VERBS = (
    *("deleted", "removed", "dropped", "retired", "renamed", "replaced", "superseded", "eliminated", "inlined"),
    *("obsoleted", "scrapped", "abandoned", "moved", "migrated", "merged", "split", "folded", "consolidated"),
    *("ripped", "got rid", "took out", "taken out", "switched"),
)
_ENDED = f"(?:{'|'.join(map(re.escape, _ENDING_VERBS))})"
_ADVERBS = r"(?:(?:\w+ly|also|since|now|then|later|just|already|all|both|long)\s){0,2}"
_REVISION = r"(?:(?:pr\s|commit\s)?(?:\w*\#\d+|[0-9a-f]{7,40})|v\d[\d.]*|\d{4}-\d\d[\d-]*)(?![\w-]|\.\d)"
_TELLS_HISTORY = rf"""(?x)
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
"""
# Every match above holds one of these. Most sentences have none, and this finds that out far sooner.
_HISTORY_CUES = (
    *_ENDING_VERBS,
    *("former", "defunct", "obsolete", "late `", "old ", "gone", "no longer", "there is no", "exist any", "original"),
    *("historically", "previous", "used to", "is now", "became", "replaces", "supersedes", "(was", "was `", "were `"),
    *("until ", "before ", "prior to "),
    *("удал", "переименова", "замени", "убра", "раньше", "削除", "廃止", "删除", "移除", "废弃"),
)
# "`Cart` was slow" and "OrderService had a cache", but not "asks whether `Cart` was saved".
_NAME_IN_THE_PAST = r"(?:`|(?:[a-z][A-Z]|\w[_.]\w)\w{0,80}+)\s(?:was|were|had)\b"
_CONDITION = r"(?i)\b(?:if|whether|when|unless|once|after|that|which)\b"
# "- The cache: OBSOLETE since May. It keeps…" is history to the end of the item.
_OBSOLETE_LABEL = r"(?:^[^\w`]*|[:—–(\[]\s?\**)(?:OBSOLETE|SUPERSEDED|RETIRED|REMOVED|MOOT|HISTORICAL)\b"
# A page's name or a heading, in lower case and with only its words.
_ABOUT_THE_PAST = r"""(?x)
    .*\b(?:retros?|retrospectives?|post\ ?mortems?|change\ ?log|release\ notes|incident\ report)\b.*
  | (?:(?:project|version|revision|change|migration)\ )?history
  | (?:what\ (?:was|we)\ |(?:files?|code|classes)\ )?(?:removed|deleted|renamed)(?:\ (?:files?|code|classes|in\b.*))?
  | historical\b.* | what\ (?:was\ |we\ )?changed
"""
# Pages that set the old names beside the new. As a heading, "Upgrading" is more often a procedure.
_ABOUT_RELEASES = r"news|upgrading|upgrade|.*\b(?:migration|upgrade) guides?"
_SENTENCE_END = r"(?<=[.!?;])(?<!e\.g\.)(?<!i\.e\.)(?<!\d\.)\s+|(?<=。)"
_STARTS_BLOCK = r"\s*(?:[-*+•]\s|\d+[.)]\s|\|)"


class Anchor(NamedTuple):
    path: str  # relative to the project
    symbol: str = ""
    fingerprint: str = ""  # its method's name and a hash; without it, only a move or a deletion counts
    checksum: str = ""  # the whole file's checksum, which a hook can afford

    @property
    def target(self) -> str:
        return f"{self.path}::{self.symbol}" if self.symbol else self.path

    def __str__(self) -> str:
        if not self.fingerprint:
            return self.target
        return f"{self.target} @{self.fingerprint}.{self.checksum}"


def parse_anchor(item: str) -> Anchor:
    """Return the anchor that an item of a note's `files` field stands for."""
    target, fingerprint, checksum = _split_hashes(item)
    path, _, symbol = target.strip(" `").partition("::")
    path = path.strip().replace("\\", "/").removeprefix("./").rstrip("/")
    return Anchor(path, symbol.strip(), fingerprint, checksum)


def anchors_in_note(note: Note) -> list[Anchor]:
    """Return a note's anchors, without those that point out of the project."""
    listed = note.fields.get(FILES_KEY, "")
    if isinstance(listed, str):
        listed = listed.split(",")
    return [anchor for anchor in map(parse_anchor, listed) if is_local(anchor.path)]


def paths_accounted_for(note: Note) -> set[str]:
    """Return the paths that need no verdict in a note's text, since it anchors them or lists them as gone."""
    return {*markdown.field_list(note.fields, KNOWN_GONE_KEY), *(anchor.path for anchor in anchors_in_note(note))}


def paths_of_note(note: Note) -> list[str]:
    """Return the paths that a note is about: those of its anchors, and those that its text names.

    An anchor may be a folder, so each is listed again with a closing slash.
    """
    anchored = [each.path for each in anchors_in_note(note)]
    as_folders = [f"{path}/" for path in anchored]
    return [*anchored, *as_folders, *paths_in(note.body)]


def read_references(bank: Bank, name: str) -> tuple[list[str], list[str]]:
    """Read a note's file, and return the ids that it supersedes and its paths. A retired note has no paths."""
    try:
        note = notes.load(bank, name)
    except (MemoryBankError, OSError):  # `mb check` names it
        return [], []
    return list(note.supersedes), [] if note.is_retired else paths_of_note(note)


def is_local(path: str) -> bool:
    """Return True if the path is relative, printable and has no `..` in it."""
    if os.path.isabs(path) or os.path.splitdrive(path)[0] or path.startswith("/"):  # Windows also has `C:x` and `/x`
        return False
    return bool(path) and path.isprintable() and ".." not in path.replace(os.sep, "/").split("/")


def exists(bank: Bank, path: str) -> bool:
    return os.path.exists(os.path.join(bank.project, path))


def read_file(bank: Bank, path: str) -> bytes | None:
    """Return a project file with LF endings, or None for a folder, a missing file or a link out of the project."""
    real = os.path.realpath(os.path.join(bank.project, path))
    if not files.is_within(real, bank.project) or not os.path.isfile(real):
        return None
    return with_plain_endings(files.read_bytes(real) or b"")


def with_plain_endings(data: bytes) -> bytes:
    """Return the bytes with LF line endings and no BOM."""
    return data.replace(b"\r\n", b"\n").removeprefix(b"\xef\xbb\xbf")


def checksum(data: bytes) -> str:
    return f"{zlib.crc32(data):08x}"


def _split_hashes(item: str) -> tuple[str, str, str]:
    """Split `a.py @3f9c0b1d22e4.8d01c7aa` into target, fingerprint and checksum. Any other ` @` is part of the path."""
    target, separator, hashes = item.rpartition(" @")
    fingerprint, _, checksum = hashes.strip().lower().partition(".")
    if separator and fingerprint.isalnum() and checksum.isalnum() and len(checksum) == 8:
        return target, fingerprint, checksum
    return item, "", ""


def paths_in(content: str) -> list[str]:
    """Return what may be paths in the text: in order, each once, without a line number, symbol or fragment."""
    if "." not in content and "/" not in content and "file" not in content:
        return []
    words = []
    for number, span in enumerate(content.split("`")):
        # In backticks a path may hold spaces and brackets, as in `app/(shop)/[id].tsx`.
        in_backticks = number % 2 == 1
        if in_backticks and "/" in span and "\n" not in span and "://" not in span:
            words.append(span.strip())
        for word in span.split():
            if _may_hold_path(word):
                words += _split_word(word)
    paths = [path for path in map(_as_path, words) if path]
    return list(dict.fromkeys(paths))


def code_names_in(row: str) -> list[str]:
    """Return the words that may be names from the code, in order and each once, apart from paths and URLs."""
    found = []
    for number, span in enumerate(row.split("`")):
        in_backticks = number % 2 == 1
        if in_backticks and (whole := re.fullmatch(_WHOLE_SPAN, span[:300])):
            found.append(whole[1] or whole[2])
        for chunk in span.split():
            if chunk.islower() and "_" not in chunk:  # as most words are
                continue
            if "/" not in chunk or not re.search(_PATH_OR_URL, chunk[:300]):
                found += [word for word in re.findall(_WORD, chunk) if re.search(_UNLIKE_A_WORD, word)]
    return [name for name in dict.fromkeys(found) if len(name) >= _SHORTEST_NAME and not name[0].isdigit()]


def is_history_page(name: str) -> bool:
    """Return True for a page about the past, such as `retros/sprint-4.md` or `UPGRADING.md`."""
    titles = [_plain_title(part) for part in posixpath.splitext(name)[0].split("/")]
    is_about_the_past = any(re.fullmatch(_ABOUT_THE_PAST, title) for title in titles)
    return is_about_the_past or bool(re.fullmatch(_ABOUT_RELEASES, titles[-1]))


def is_history_section(section: Section) -> bool:
    """Return True if the section's heading, or one above it, is about the past."""
    return any(re.fullmatch(_ABOUT_THE_PAST, _plain_title(title)) for title in (*section.parents, section.title))


def lines_without_history(lines: Sequence[Line]) -> Iterator[Line]:
    """Yield the lines without the sentences and items that tell history, and the lists that those introduce."""
    lead_in: Line | None = None
    for block in _blocks(lines):
        if lead_in and _is_listed_under(block[0], lead_in):
            continue
        lead_in = None
        if re.search(_OBSOLETE_LABEL, block[0].text):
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
    """Return the text without the sentences and items that tell history."""
    lines = [Line(number, row) for number, row in enumerate(content.split("\n"), 1) if row.strip()]
    return "\n".join(line.text for line in lines_without_history(lines))


def _may_hold_path(word: str) -> bool:
    return "://" not in word and ("." in word or "/" in word or "\\" in word or "file" in word)


def _split_word(word: str) -> list[str]:
    pieces = word.translate(_SEPARATED).split()
    if not word.isascii():  # Japanese and Chinese put no space around a path
        pieces += re.findall(r"[A-Za-z0-9_./-]+", word)
    return pieces


def _as_path(word: str) -> str:
    """Return the word as a relative path, or "" if it cannot be one."""
    path = word.replace("\\", "/").partition(":")[0].partition("#")[0].rstrip(".").removeprefix("@")
    if len(path) > _LONGEST_PATH or path.startswith(("/", "~", "-", "$")) or not path.isprintable():
        return ""
    if not path.strip("./"):
        return ""
    if "/" in path or path in _BARE_NAMES or _has_extension(path):
        return posixpath.normpath(path)
    return ""


def _has_extension(name: str) -> bool:
    """Return True for `app.py`, and False for `3.11`."""
    _, dot, extension = name.rpartition(".")
    return bool(dot) and extension[:1].isalpha()


def _plain_title(title: str) -> str:
    return " ".join(re.findall(r"[^\W\d_]+", title.lower())[:20])


def _sentence_text(sentence: list[Line]) -> str:
    """Join a sentence's parts with single spaces, without emphasis."""
    return " ".join(" ".join(part.text for part in sentence).replace("*", "").split())


def _tells_history(words: str) -> bool:
    lowered = words.lower()
    if any(cue in lowered for cue in _HISTORY_CUES) and re.search(_TELLS_HISTORY, lowered):
        return True
    return _puts_a_name_in_the_past(words)


def _puts_a_name_in_the_past(words: str) -> bool:
    if not any(verb in words for verb in (" was", " were", " had")):
        return False
    found = re.search(_NAME_IN_THE_PAST, words)
    return found is not None and not re.search(_CONDITION, words[: found.start()])


def _is_listed_under(line: Line, lead_in: Line) -> bool:
    if not re.match(_STARTS_BLOCK, line.text):
        return False
    return not re.match(_STARTS_BLOCK, lead_in.text) or _indent(line) > _indent(lead_in)


def _indent(line: Line) -> int:
    return len(line.text) - len(line.text.lstrip())


def _blocks(lines: Sequence[Line]) -> list[list[Line]]:
    """Group lines into paragraphs, list items and table rows."""
    blocks: list[list[Line]] = []
    for line in lines:
        if blocks and _continues(blocks[-1][-1], line):
            blocks[-1].append(line)
        else:
            blocks.append([line])
    return blocks


def _continues(above: Line, line: Line) -> bool:
    """Return True if the line continues the one above. A capital letter more often starts a line of its own."""
    if line.number != above.number + 1 or re.match(_STARTS_BLOCK, line.text):
        return False
    return not line.text.strip()[:1].isupper()


def _sentences(block: list[Line]) -> list[list[Line]]:
    """Split a block into sentences, each with a part for every line that it runs over."""
    sentences: list[list[Line]] = [[]]
    for line in block:
        first, *others = re.split(_SENTENCE_END, line.text + " ")
        sentences[-1].append(Line(line.number, first))
        sentences += [[Line(line.number, other)] if other.strip() else [] for other in others]
    return sentences
