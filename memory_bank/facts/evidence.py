"""What the user typed in a chat, and finding the sentence there that an agent quotes: evidence, though no proof.

Only private records count, since anyone can write a shared one. No host marks a paste, so its shape must tell, and in
doubt text is not the user's.
"""

import os
import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import filterfalse

from memory_bank import files, places, text
from memory_bank.bank import cleaning
from memory_bank.bank.instruction_files import Instruction
from memory_bank.bank.model import Bank
from memory_bank.chats import journal, messages, records
from memory_bank.chats.chat import Chat
from memory_bank.chats.journal import TYPED, Entry
from memory_bank.errors import MemoryBankError
from memory_bank.hosts import transcripts
from memory_bank.text import dates

FEWEST_QUOTED_WORDS = 4
_SENTENCE_BYTES = 2000
_MINUTE = 60  # records keep times to the minute


_MAY_BE_RUNNING = 8  # of the latest chats, though a command has merged their journals


_LONGEST_TYPED = 2000  # characters of a message outside its blocks; of a longer one, only the opening line was typed
_LONGEST_OPENING = 600
_LONGEST_SENTENCE = 600
_LETTERS_A_WORD = 1.5  # in scripts without spaces

# Most commands load this module and few read a quote, so its patterns are compiled when first used.
_BLOCK = r"""(?sx)
      (?P<fence> `{3,} | ~{3,} | "{3} ) .*? (?: (?P=fence) | \Z )
    | < (?P<tag> [A-Za-z][\w-]{0,40} ) (?: [ ][^<>\n]{0,200} )? > (?= [ ]*\n ) .*? (?: </(?P=tag)> | \Z )
    | < (?P<inline> [A-Za-z][\w-]{0,40} ) (?: [ ][^<>\n]{0,200} )? > [^\n]{0,2000}? </(?P=inline)>
"""
_BLOCK_START = '[`~"<]'  # far quicker to look for
_BULLET = r"(?:[-*•]|\d{1,2}[.)])\s+(?:\[[ xX]\]\s+)?"
# A line that a program or a document's author wrote.
_MACHINE_LINE = r"""(?x)
      (?: \#{1,6}[ ] | [$❯⏺●⎿│├└┌╭|{}] | // | /\* | <[!/] | @@ | [-=+_*]{3} | diff[ ]-- | Traceback )
    | \[ (?! Image | Pasted | REDACTED )                        # [server] listening
    | (?: \w*(?:Error|Exception) | (?i: error | warning | fatal | from | subject ) ) :
    | (?: npm[ ])? (?: ERROR | ERR | WARN | WARNING | INFO | DEBUG | FAIL | FAILED ) \b
    | .{0,24} \d\d:\d\d:\d\d                                    # a log's time
    | (?: at[ ] .* | \S+ ) :\d+ (?: :\d+ \)? $ | : )            # a stack frame, or a compiler's message
    | (?: def | class | func | function | fn ) [ ] [\w.]+ [ ]? [(:{<]
    | (?: (?: const | let | var ) [ ] )? [\w.]+ [ ] :?= [ ]     # total = 0
    | .*+ (?: (?<= [{}] ) | (?<= \); ) )
"""
_PASTE_SOURCES = """
    says | said | wrote | writes | reads | shows | showing | got | getting | prints | printed | pasted? | feedback
    | comments? | review | errors? | warnings? | output | logs? | e-?mail | message | readme | issues? | ticket | page
    | article | text | report | response | transcript
"""
# What announces a paste: "the README says: …", or "here is the review that I was sent:" at the end of a line.
_LEAD_IN = rf"""(?ix)
      \b (?: {_PASTE_SOURCES} ) [ ]? : (?= \s )
    | \b (?: {_PASTE_SOURCES} | summari[sz]e | translate | (?: look[ ]at | about | fix | check | read ) [ ]this )
      \b [^.:!?]{{0,60}} : $
"""
_OWN_WORDS = r"(?i)\b(?:i|we|my|our) (?:\w+ )?$"  # "as I said: …" announces no paste
_OWN_HEADING = (
    r"(?i)\b(?:rules?|remember|always|never|now on|future|conventions?|prefer\w*|things?|also|notes?|questions?)\b"
)
_NEGATION = r"(?i)\b(?:never|not|no|avoid|stop|dont)\b|n['’]t\b"
_END_MARK = "[.!?।؟。！？]"
# A quotation, inside which no sentence ends, or else a sentence's end.
_QUOTE_OR_END = rf"""(?x)
      "[^"]*" | “[^“”]*” | «[^«»]*» | 「[^「」]*」 | `[^`]*`
    | (?= {_END_MARK} )  # spares the looks behind at every other character
      (?P<end> (?<!\be\.g) (?<!\bi\.e) (?<!\bvs) (?<!\betc) (?<!\.) (?: \. | [!?।؟]+ ) (?= \s ) | [。！？]+ )
"""
_QUOTE_MARKS = "['\"`‘’‚“”„«»‹›ʼ]"
_NO_LETTER = r"[^\w\s]|_"


def find_in_project(bank: Bank | None, quote: str, later_than: Sequence[Instruction] = ()) -> str:
    """Return what `find_in_chat` finds in the latest of this project's chats that has the quote, or ""."""
    if bank is None:
        return ""
    quote = cleaning.clean(quote, bank)
    keys = private_chat_keys(bank)
    running = running_keys(bank, keys)
    for key in keys:
        try:
            if key not in running and not _may_hold(bank, key, quote):
                continue
            chat = load_chat(bank, key, is_running=key in running)
        except (MemoryBankError, OSError):  # `mb show` on it says why
            continue
        if found := find_in_chat(chat, quote, later_than):
            return found
    return ""


def find_in_chat(chat: Chat, quote: str, later_than: Sequence[Instruction] = ()) -> str:
    """Return the whole of the latest sentence that the user typed in a chat and that holds the quote, or "".

    A quote of several sentences gives them all, if one message holds them all.
    """
    parts = _split_sentences(" ".join(quote.split()))
    for message in filter(chat.is_typed_here, reversed(user_messages(chat))):
        if not all(_is_later(message, instruction) for instruction in later_than):
            break
        found = _sentences_holding(message.text, parts)
        if found and _is_long_enough(parts, found):
            return text.one_line(found, _SENTENCE_BYTES)
    return ""


def private_chat_keys(bank: Bank) -> list[str]:
    """Return the keys of the private chats, the latest first."""
    written = {}
    for key in records.keys(bank):
        with suppress(FileNotFoundError):
            written[key] = os.path.getmtime(records.path_of(bank, key))
    recorded = sorted(written, key=lambda key: (written[key], key), reverse=True)
    forgotten = bank.forgotten_keys()
    return [key for key in dict.fromkeys([*journal.pending_keys(bank), *recorded]) if key not in forgotten]


def running_keys(bank: Bank, latest_first: list[str]) -> set[str]:
    """Return the keys of the chats whose records may not hold everything yet."""
    return {*journal.pending_keys(bank), *latest_first[:_MAY_BE_RUNNING]}


def load_chat(bank: Bank, key: str, *, is_running: bool) -> Chat:
    """Load a chat. A running one comes with what was typed seconds ago, which only its transcript may have."""
    if not is_running:
        return records.load(bank, key)
    chat = records.load_current(bank, key)
    transcripts.add_missed_turns(bank, chat)
    transcripts.add_missed_replies(bank, chat)
    return chat


def user_messages(chat: Chat) -> list[Entry]:
    """Return a chat's prompts and replies, without those that a program sent in the user's name."""
    is_automatic = chat.host not in places.HOOKED_AGENTS and "imported" not in chat.state  # as a plan's run is
    if is_automatic or chat.is_scripted or chat.state.get("delegated"):
        return []
    return [entry for entry in chat.entries if entry.kind in TYPED and not chat.is_follow_up(entry)]


def typed_sentences(message: str) -> list[str]:
    """Return the sentences of a message that its sender typed, each on one line: no pastes, plans or code."""
    message = messages.without_command(messages.typed_text(message))
    if messages.is_plan(message):
        return []
    found: list[str] = []
    for line in _with_negations(_unwrapped(_typed_lines(message))):
        found += filter(_is_prose, _split_sentences(line))
    return found


def words(sentence: str) -> list[str]:
    """Return the words of a sentence, folded and without punctuation. In a script without spaces each letter is one."""
    plain = _folded(sentence)
    if plain.isascii():
        return re.sub(_NO_LETTER, " ", plain).split()
    return "".join(map(_char_for_word_split, plain)).split()


def word_count(sentence: str) -> float:
    """Return how many words a sentence has. A path or a hyphenated name is one."""
    spaced = sentence if sentence.isascii() else "".join(filterfalse(messages.is_unspaced_letter, sentence))
    return len(re.sub(_NO_LETTER, "", spaced).split()) + (len(sentence) - len(spaced)) / _LETTERS_A_WORD


def _is_later(message: Entry, instruction: Instruction) -> bool:
    """Return True if a message was typed after an instruction was saved, and is not the one that it quotes."""
    if instruction.said and _padded_words(instruction.said) in _padded_words(message.text):
        return False
    return message.time >= dates.epoch(instruction.time) // _MINUTE * _MINUTE


def _is_long_enough(parts: list[str], found: str) -> bool:
    """Return True if a quote has several words, or is a whole sentence that is more than "yes, do it"."""
    if any(word_count(part) >= FEWEST_QUOTED_WORDS for part in parts):
        return True
    return _padded_words(" ".join(parts)) == _padded_words(found) and bool(messages.requested_work(found))


def _may_hold(bank: Bank, key: str, quote: str) -> bool:
    """Return False if a chat's record lacks a word of the quote. This is quick, and parses nothing."""
    record = _folded(files.read_exact(records.path_of(bank, key), records.MAX_RECORD_BYTES))
    return all(word in record for word in words(quote))


def _sentences_holding(message: str, parts: list[str]) -> str:
    """Return the message's typed sentences that hold the parts of a quote, or "" if a part is missing."""
    typed = {_padded_words(sentence): sentence for sentence in typed_sentences(message)}
    found = []
    for part in filter(str.strip, map(_padded_words, parts)):
        holder = next((sentence for words, sentence in typed.items() if part in words), None)
        if holder is None:
            return ""
        found.append(holder)
    return " ".join(dict.fromkeys(found))


def _padded_words(sentence: str) -> str:
    """Return a sentence's words with a space at each end, so that only whole words match."""
    return f" {' '.join(words(sentence))} "


def _typed_lines(message: str) -> Iterator[str]:
    """Yield the lines up to where a paste starts. Nothing shows where one ends, unless it is in a block."""
    prose = (re.sub(_BLOCK, "\n\n>\n\n", message) if re.search(_BLOCK_START, message) else message).strip()
    lines = prose.split("\n")
    if len(prose) > _LONGEST_TYPED:
        lines = [_opening(lines[0])]
    for number, raw in enumerate(lines):
        line = raw.strip()
        if _is_set_off(raw):
            yield ""
        elif lead_in := _lead_in(line):
            yield lead_in
            if lead_in != line or not _is_set_off(_next_nonblank_line(lines, number)):
                return
        elif re.match(_MACHINE_LINE, line):
            return
        else:
            yield line
            if line.endswith((":", "：")) and not _opens_own_text(line, _next_nonblank_line(lines, number)):
                return


def _next_nonblank_line(lines: list[str], number: int) -> str:
    return next(filter(str.strip, lines[number + 1 :]), "")


def _opens_own_text(line: str, following: str) -> bool:
    """Return True if what follows a colon is a list, a block or an announced wish. Anything else was pasted."""
    return bool(re.search(_OWN_HEADING, line) or re.match(_BULLET, following.lstrip())) or _is_set_off(following)


def _opening(line: str) -> str:
    if len(line) > _LONGEST_OPENING:
        return _lead_in(line[:_LONGEST_OPENING])
    return line


def _is_set_off(line: str) -> bool:
    """Return True if a line is quoted, or indented as code is."""
    content = line.lstrip()
    return content.startswith(">") or (line.startswith(("    ", "\t")) and not re.match(_BULLET, content))


def _lead_in(line: str) -> str:
    """Return the line up to where it announces a paste, or "" if it announces none."""
    for match in re.finditer(_LEAD_IN, line) if ":" in line else ():
        before = line[: match.start()]
        is_own = match[0].lower().startswith(("said", "feedback")) and re.search(_OWN_WORDS, before)
        if not is_own and not re.match(_MACHINE_LINE, line[: match.end()]):
            return line[: match.end()]
    return ""


def _unwrapped(lines: Iterator[str]) -> list[str]:
    """Join each line that carries on a sentence to the line above it."""
    joined = [""]
    for line in lines:
        is_open = joined[-1][-1:].isalnum() or joined[-1].endswith(",")
        if is_open and line[:1].islower():
            joined[-1] += f" {line}"
        else:
            joined.append(line)
    return [" ".join(line.split()) for line in joined if line]


def _with_negations(lines: list[str]) -> Iterator[str]:
    """Yield lines without bullets. An item under "Never do these:" keeps those words, which turn its sense."""
    heading = ""
    for line in lines:
        if bullet := re.match(_BULLET, line):
            yield heading + line[bullet.end() :]
            continue
        last = _split_sentences(line)[-1] if line.endswith(":") else ""
        heading = f"{last} " if re.search(_NEGATION, last) else ""
        yield line


def _split_sentences(line: str) -> list[str]:
    matches = re.finditer(_QUOTE_OR_END, line) if re.search(_END_MARK, line) else ()
    ends = [match.end() for match in matches if match["end"]]
    pieces = (line[start:end].strip() for start, end in zip([0, *ends], [*ends, len(line)], strict=True))
    return list(filter(None, pieces))


def _is_prose(sentence: str) -> bool:
    if len(sentence) > _LONGEST_SENTENCE or re.fullmatch(r'`[^`]*`|"[^"]*"|“[^”]*”', sentence):
        return False
    return len(re.findall(_NO_LETTER, sentence)) * 2 < len(sentence) or not sentence.isascii()


def _folded(content: str) -> str:
    """Return a text in one letter case and without quote marks."""
    return re.sub(_QUOTE_MARKS, "", unicodedata.normalize("NFKC", content).casefold())


def _char_for_word_split(char: str) -> str:
    """Return a space for punctuation, and put spaces around a letter of a script that is written without them."""
    if messages.is_unspaced_letter(char):
        return f" {char} "
    if char.isalnum() or unicodedata.category(char).startswith("M"):
        return char
    return " "
