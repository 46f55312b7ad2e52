"""Which of a stage's boxes its agent left undone.

The agent is asked to say so in a fixed form. Its prose is read as well, and doubt leaves a box open: a missing tick
costs the user a glance, and a false one hides work.
"""

import re
from collections.abc import Sequence
from itertools import pairwise

from memory_bank.bank import tasks
from memory_bank.text import markdown

LABEL = "Open boxes"

# Open boxes: 2, 3    **Open boxes:** none
_DECLARATION = re.compile(rf"(?im)(?:^|(?<=[.!] ))[ \t>*_`#-]{{0,8}}{LABEL}[*_`]{{0,3}} ?[:：](.*)$")
_NONE = re.compile(r"(?i)\W*(none|nothing|n/a|\[\])\W*(?:$|[-–—(,.;] ?all\b)")
_NUMBERS = r"\d{1,4}\b(?:(?:, and |, ?| and | & | ?[-–] ?| )#?\d{1,4}\b){0,200}"
_ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth")
_BOX = r"(?:(?:check)?box(?:es)?|items?|tasks?|points?|steps?|criteri(?:on|a)|requirements?|bullets?)"
_BY_NUMBER = re.compile(rf"(?:\b{_BOX} #?|#)({_NUMBERS})")
_ORDINAL = rf"\b(?:{'|'.join(_ORDINALS)}|last|final)\b"
_BY_ORDINAL = re.compile(rf"{_ORDINAL}(?=(?:(?:,| and)(?: the)? {_ORDINAL}){{0,9}} (?:checklist )?(?:{_BOX}|one)\b)")
_FINISHED = r"(?:done|finished|completed?|implemented|addressed|started|attempted)"

# Words that admit to unfinished work, whatever it is.
_ADMISSION = re.compile(
    rf"""
      \bnot\ (?:yet\ |been\ |fully\ ){{0,3}}{_FINISHED}\b                   # not yet done
    | \b(?:did|have|has)\ not\ (?:yet\ )?(?:do|finish|complete|implement|manage|get\ to|got\ to|have\ time)\b
    | \b(?:i|we)\ (?:could\ not|cannot|(?:was|were|am)\ (?:unable|not\ able))\b(?!\ (?:find|see)\ any)
    | ^(?:could\ not|unable\ to)\b | \bcould\ not\ be\ {_FINISHED}
    | \b(?:i|we)\ (?:have\ )?(?:skipped|deferred|postponed|omitted|left\ out)\b
    | \b(?:unfinished|unimplemented|undone|ran\ out\ of\ time)\b
    | \b(?:remains?|still|left|stays?)\ (?:open|to\ do|to\ be\ done|outstanding|unchecked|unticked)\b
    | \bonly\ part(?:ly|ially)\b | \bfor\ (?:later|a\ follow-?up)\b | ^(?:todo|remaining|outstanding|skipped):
    """,
    re.VERBOSE,
)
# Words that admit to it only beside a box: "I did not touch other files" is about none.
_DOUBT = re.compile(
    r"""
      \b(?:did|could|have|has|was|were)\ not\b | \bnot\ (?:yet|\w+ed|written|run|built)\b
    | \b(?:skipp(?:ed|ing)|deferred|postponed|omitted|pending|outstanding|incomplete|untested|blocked|todo|stubbed)\b
    | \b(?:except|apart\ from|other\ than|all\ but|everything\ but|unable\ to|out\ of\ scope|yet\ to|partially)\b
    | \bstill\ (?:needs?|missing|has\ to|have\ to|fails?)\b | \b(?:is|are)\ (?:missing|open)\b | \bremains?\b\W*$
    | \b(?:i|we)\ (?:have\ )?left\b | ^left\b | \byou\ will\ (?:need|have)\ to\b | ❌
    | \b(?:untouched|not\ possible)\b | \bno\b.{0,40}\byet\b
    """,
    re.VERBOSE,
)
_POINTS_BACK = re.compile(r"\b(?:it|that|them|that one|that part)(?: out| yet| for \w+)?\W*$")  # so I left it out
_ALL_IS_WELL = re.compile(r"\b(?:nothing|none|no\ \w+)\ (?:\w+\ ){0,2}(?:left|remains?|skipped|undone|unfinished)\b")
_HEADING_OF_UNDONE = re.compile(
    rf"(?:what is |still )?(?:not (?:yet )?{_FINISHED}|remaining|outstanding|skipped|deferred|to ?do|left(?: to do)?)"
    rf"(?: work| {_BOX})?"
)
_OPEN_MARKS = tuple(mark for mark, meaning in tasks.MARKS.items() if meaning.state != "done")
_CLAUSE_END = re.compile(r"(?<=[.!?;])\s|,? (?<!all )(?<!everything )(?:but|however|although|though)\b,?|(?= except\b)")
_COMMON_WORDS = frozenset(
    """the and for with that this from into are was were has have had not did does could all any each its can but
    when then than also still yet done add added make made new use update updated write wrote written implement
    implemented must should will stage box item task skipped left""".split()  # noqa: SIM905
)


def declaration(given: Sequence[int | str], boxes: Sequence[str]) -> str:
    """The line that says the same as a list of numbers, or of boxes' words."""
    indexes: set[int] = set()
    for each in given:
        indexes |= _in_declaration(boxes, str(each))
    return f"{LABEL}: {', '.join(str(index + 1) for index in sorted(indexes)) or 'none'}"


def without_declaration(said: str) -> str:
    return _DECLARATION.sub("", said).strip()


def left_open(boxes: Sequence[str], said: str, earlier: Sequence[str] = ()) -> list[str]:
    """The boxes not to tick. Those that an `earlier` turn left open stay so until the agent declares otherwise."""
    declared = [value.strip() for value in _DECLARATION.findall(said)]
    named, is_vague = _in_prose(boxes, without_declaration(said), is_declared=bool(declared))
    if declared:
        named |= _in_declaration(boxes, declared[-1])
    elif is_vague:
        return list(boxes)
    else:
        named |= {index for index, box in enumerate(boxes) if box in earlier}
    return [box for index, box in enumerate(boxes) if index in named]


def _in_declaration(boxes: Sequence[str], value: str) -> set[int]:
    """One that cannot be understood leaves every box open."""
    if _NONE.match(value):
        return set()
    if value in boxes:
        return {boxes.index(value)}
    every = set(range(len(boxes)))
    if re.match(r"(?i)\W*(?:box(?:es)? )?#?\d", value):
        without_reasons = re.sub(r"\([^()]*\)", "", value)
        named = _numbered(without_reasons)
    else:
        named = _named(boxes, _normal(value))
    if named and named <= every:
        return named
    return every


def _in_prose(boxes: Sequence[str], said: str, *, is_declared: bool) -> tuple[set[int], bool]:
    """The boxes that the prose calls undone, and whether it also admits to something that fits no box."""
    named: set[int] = set()
    is_vague = False
    wording = _normal(" ".join(boxes))
    clauses = [("", False), *_clauses(said)]
    for (previous, _), (clause, is_listed) in pairwise(clauses):
        is_admitted = is_listed or _has_cue(_ADMISSION, clause, wording)
        if not is_admitted and (is_declared or not _has_cue(_DOUBT, clause, wording)):
            continue
        found = _named(boxes, clause)
        if not found and _POINTS_BACK.search(clause):
            found = _named(boxes, previous)
        named |= found
        if not found and (is_admitted or re.search(rf"\b{_BOX}\b", clause)):
            is_vague = True
    return named, is_vague


def _has_cue(cues: re.Pattern[str], clause: str, wording: str) -> bool:
    """A box's own words are no cue: "Skipped rows are logged" may be just what was asked for."""
    if _ALL_IS_WELL.search(clause) or _NONE.match(clause.partition(":")[2]):
        return False
    for cue in cues.finditer(clause):
        with_next_word = " ".join([cue[0], *re.findall(r"\w+", clause[cue.end() : cue.end() + 40])[:1]])
        if with_next_word not in wording:
            return True
    return False


def _clauses(said: str) -> list[tuple[str, bool]]:
    """Each clause, and whether it has an empty box or is listed under a heading such as "Not done"."""
    found = []
    is_under_heading = False
    for row in filter(str.strip, said.split("\n")):
        line = _normal(markdown.plain(row))
        is_item = markdown.without_bullet(row) != row.strip()
        if _HEADING_OF_UNDONE.fullmatch(line.strip("#:_ ")):
            is_under_heading = True
            continue
        if line.startswith(_OPEN_MARKS) or (is_under_heading and is_item and not _NONE.match(line)):
            found.append((line, True))
            continue
        is_under_heading = False
        found += [(clause.strip(), False) for clause in _CLAUSE_END.split(line)]
    return found


def _normal(content: str) -> str:
    content = content.lower().replace("’", "'").replace("can't", "cannot").replace("won't", "will not")
    return content.replace("n't", " not").replace("'ve", " have").replace("'ll", " will").replace("'m", " am")


def _named(boxes: Sequence[str], clause: str) -> set[int]:
    """By number or place, and by words. Of boxes that share the clause's words, those that share the most."""
    named: set[int] = set()
    for numbers in _BY_NUMBER.findall(clause):
        named |= _numbered(numbers)
    for word in _BY_ORDINAL.findall(clause):
        named.add(_ORDINALS.index(word) if word in _ORDINALS else len(boxes) - 1)
    named &= set(range(len(boxes)))
    if named:
        return named

    words = _stems(clause)
    shared = [words & _stems(_normal(box)) for box in boxes]
    distinct = {frozenset(each) for each in shared}
    return {index for index, own in enumerate(shared) if own and not any(own < other for other in distinct)}


def _numbered(content: str) -> set[int]:
    """The indexes that `2, 4-6` stands for."""
    found: set[int] = set()
    for first, last in re.findall(r"\b(\d{1,4})(?: ?[-–] ?(\d{1,4}))?\b", content)[:500]:
        found.update(range(int(first) - 1, int(last or first)))
    return found


def _stems(content: str) -> set[str]:
    words = set(re.findall(r"[^\W_]{3,}", content)) - _COMMON_WORDS
    return {re.sub(r"^doc(?:s|ument.*)$", "doc", word).removesuffix("s")[:5] for word in words}
