"""The sentences of a message that its sender typed: no pastes, plans or code.

No host marks a paste, so its shape must tell. In doubt, text is not the user's.
"""

import re
import unicodedata
from collections.abc import Iterator

from memory_bank.capture import prompts

_LONGEST_TYPED = 2000  # characters of a message outside its blocks; of a longer one, only the opening line was typed
_LONGEST_OPENING = 600
_LONGEST_SENTENCE = 600
_LETTERS_A_WORD = 1.5  # in scripts without spaces

_BLOCK = re.compile(
    r"""(?sx)
      (?P<fence> `{3,} | ~{3,} | "{3} ) .*? (?: (?P=fence) | \Z )
    | < (?P<tag> [A-Za-z][\w-]{0,40} ) (?: [ ][^<>\n]{0,200} )? > (?= [ ]*\n ) .*? (?: </(?P=tag)> | \Z )
    | < (?P<inline> [A-Za-z][\w-]{0,40} ) (?: [ ][^<>\n]{0,200} )? > [^\n]{0,2000}? </(?P=inline)>
    """
)
_BULLET = re.compile(r"(?:[-*•]|\d{1,2}[.)])\s+(?:\[[ xX]\]\s+)?")
# A line that a program or a document's author wrote.
_MACHINE_LINE = re.compile(
    r"""(?x)
      ^ (?: \#{1,6}[ ] | [$❯⏺●⎿│├└┌╭|{}] | // | /\* | <[!/] | @@ | [-=+_*]{3} | diff[ ]-- | Traceback )
    | ^ \[ (?! Image | Pasted | REDACTED )                      # [server] listening
    | ^ (?: \w*(?:Error|Exception) | (?i: error | warning | fatal | from | subject ) ) :
    | ^ (?: npm[ ])? (?: ERROR | ERR | WARN | WARNING | INFO | DEBUG | FAIL | FAILED ) \b
    | ^ .{0,24} \d\d:\d\d:\d\d                                  # a log's time
    | ^ (?: at[ ] .* | \S+ ) :\d+ (?: :\d+ \)? $ | : )          # a stack frame, or a compiler's message
    | ^ (?: def | class | func | function | fn ) [ ] [\w.]+ [ ]? [(:{<]
    | ^ (?: (?: const | let | var ) [ ] )? [\w.]+ [ ] :?= [ ]   # total = 0
    | (?: [{}] | \); ) $
    """
)
_SOURCES = """
    says | said | wrote | writes | reads | shows | showing | got | getting | prints | printed | pasted? | feedback
    | comments? | review | errors? | warnings? | output | logs? | e-?mail | message | readme | issues? | ticket | page
    | article | text | report | response | transcript
"""
# What announces a paste: "the README says: …", or "here is the review that I was sent:" at the end of a line.
_LEAD_IN = re.compile(
    rf"""(?ix)
      \b (?: {_SOURCES} ) [ ]? : (?= \s )
    | \b (?: {_SOURCES} | summari[sz]e | translate | (?: look[ ]at | about | fix | check | read ) [ ]this )
      \b [^.:!?]{{0,60}} : $
    """
)
_OWN_WORDS = re.compile(r"(?i)\b(?:i|we|my|our) (?:\w+ )?$")  # "as I said: …" announces no paste
_OWN_HEADING = re.compile(
    r"(?i)\b(?:rules?|remember|always|never|now on|future|conventions?|prefer\w*|things?|also|notes?|questions?)\b"
)
_NEGATION = re.compile(r"(?i)\b(?:never|not|no|avoid|stop|dont)\b|n['’]t\b")
# A quotation, inside which no sentence ends, or else a sentence's end.
_QUOTE_OR_END = re.compile(
    r"""(?x)
      "[^"]*" | “[^“”]*” | «[^«»]*» | 「[^「」]*」 | `[^`]*`
    | (?P<end> (?<!\be\.g) (?<!\bi\.e) (?<!\bvs) (?<!\betc) (?<!\.) (?: \. | [!?।؟]+ ) (?= \s ) | [。！？]+ )
    """
)
_QUOTE_MARKS = re.compile("['\"`‘’‚“”„«»‹›ʼ]")
_NO_LETTER = re.compile(r"[^\w\s]|_")


def typed_in(message: str) -> list[str]:
    """Each on one line, in order."""
    message = prompts.without_command(prompts.typed(message))
    if prompts.is_plan(message):
        return []
    found: list[str] = []
    for line in _with_negations(_unwrapped(_typed_lines(message))):
        found += filter(_is_prose, split(line))
    return found


def _typed_lines(message: str) -> Iterator[str]:
    """Up to where a paste starts, since nothing shows where one ends unless it is in a block."""
    prose = _BLOCK.sub("\n\n>\n\n", message).strip()
    lines = prose.split("\n")
    if len(prose) > _LONGEST_TYPED:
        lines = [_opening(lines[0])]
    for number, raw in enumerate(lines):
        line = raw.strip()
        if _is_set_off(raw):
            yield ""
        elif lead_in := _lead_in(line):
            yield lead_in
            if lead_in != line or not _is_set_off(_following(lines, number)):
                return
        elif _MACHINE_LINE.search(line):
            return
        else:
            yield line
            if line.endswith((":", "：")) and not _opens_own_text(line, _following(lines, number)):
                return


def _following(lines: list[str], number: int) -> str:
    return next(filter(str.strip, lines[number + 1 :]), "")


def _opens_own_text(line: str, following: str) -> bool:
    """What stands below a colon was pasted, unless it is a list or a block, or is announced as a wish."""
    return bool(_OWN_HEADING.search(line) or _BULLET.match(following.lstrip())) or _is_set_off(following)


def _opening(line: str) -> str:
    if len(line) > _LONGEST_OPENING:
        return _lead_in(line[:_LONGEST_OPENING])
    return line


def _is_set_off(line: str) -> bool:
    """Quoted, or indented as code is."""
    content = line.lstrip()
    return content.startswith(">") or (line.startswith(("    ", "\t")) and not _BULLET.match(content))


def _lead_in(line: str) -> str:
    """The line up to where it announces a paste; "" if it announces none."""
    for match in _LEAD_IN.finditer(line):
        before = line[: match.start()]
        is_own = match[0].lower().startswith(("said", "feedback")) and _OWN_WORDS.search(before)
        if not is_own and not _MACHINE_LINE.search(line[: match.end()]):
            return line[: match.end()]
    return ""


def _unwrapped(lines: Iterator[str]) -> list[str]:
    """A line that carries on the sentence above it is joined to that."""
    joined = [""]
    for line in lines:
        is_open = joined[-1][-1:].isalnum() or joined[-1].endswith(",")
        if is_open and line[:1].islower():
            joined[-1] += f" {line}"
        else:
            joined.append(line)
    return [" ".join(line.split()) for line in joined if line]


def _with_negations(lines: list[str]) -> Iterator[str]:
    """Lines without their bullets. An item under "Never do these:" keeps those words, or it would say the opposite."""
    heading = ""
    for line in lines:
        if bullet := _BULLET.match(line):
            yield heading + line[bullet.end() :]
            continue
        last = split(line)[-1]
        heading = f"{last} " if last.endswith(":") and _NEGATION.search(last) else ""
        yield line


def split(line: str) -> list[str]:
    ends = [match.end() for match in _QUOTE_OR_END.finditer(line) if match["end"]]
    pieces = (line[start:end].strip() for start, end in zip([0, *ends], [*ends, len(line)], strict=True))
    return list(filter(None, pieces))


def _is_prose(sentence: str) -> bool:
    if len(sentence) > _LONGEST_SENTENCE or re.fullmatch(r'`[^`]*`|"[^"]*"|“[^”]*”', sentence):
        return False
    return len(_NO_LETTER.findall(sentence)) * 2 < len(sentence) or not sentence.isascii()


def folded(content: str) -> str:
    """The same whatever its case and quote marks."""
    return _QUOTE_MARKS.sub("", unicodedata.normalize("NFKC", content).casefold())


def words(sentence: str) -> list[str]:
    """Folded, and without punctuation. In a script without spaces, each letter stands alone."""
    plain = folded(sentence)
    if plain.isascii():
        return _NO_LETTER.sub(" ", plain).split()
    return "".join(map(_spaced, plain)).split()


def _spaced(char: str) -> str:
    if prompts.is_unspaced_letter(char):
        return f" {char} "
    if char.isalnum() or unicodedata.category(char).startswith("M"):
        return char
    return " "


def word_count(sentence: str) -> float:
    """A path or a hyphenated name is one word."""
    count = 0.0
    for piece in sentence.split():
        unspaced = sum(map(prompts.is_unspaced_letter, piece))
        has_other = any(char.isalnum() and not prompts.is_unspaced_letter(char) for char in piece)
        count += unspaced / _LETTERS_A_WORD + has_other
    return count
