"""Finding the sentence of the user's that an agent quotes. This is evidence that the user said it, and no proof."""

from collections.abc import Sequence

from memory_bank import files, text
from memory_bank.bank import cleaning
from memory_bank.bank.instruction_format import Instruction
from memory_bank.bank.model import Bank
from memory_bank.capture import prompts, records
from memory_bank.capture.chat import Chat
from memory_bank.capture.entries import Entry
from memory_bank.errors import MemoryBankError
from memory_bank.instructions import own_words, sentences
from memory_bank.text import dates

FEWEST_WORDS = 4
_SENTENCE_BYTES = 2000
_MINUTE = 60  # records keep times to the minute


def sentence_of(bank: Bank | None, quote: str, later_than: Sequence[Instruction] = ()) -> str:
    """Return what `sentence_in` finds in the latest of this project's chats that has the quote, or ""."""
    if bank is None:
        return ""
    quote = cleaning.clean(quote, bank)
    keys = own_words.keys(bank)
    running = own_words.running_keys(bank, keys)
    for key in keys:
        try:
            if key not in running and not _may_hold(bank, key, quote):
                continue
            chat = own_words.load(bank, key, is_running=key in running)
        except (MemoryBankError, OSError):  # `mb show` on it says why
            continue
        if found := sentence_in(chat, quote, later_than):
            return found
    return ""


def sentence_in(chat: Chat, quote: str, later_than: Sequence[Instruction] = ()) -> str:
    """Return the whole of the latest sentence that the user typed in a chat and that holds the quote, or "".

    A quote of several sentences gives them all, if one message holds them all.
    """
    parts = sentences.split(" ".join(quote.split()))
    for message in filter(chat.is_witnessed, reversed(own_words.messages(chat))):
        if not all(_is_later(message, instruction) for instruction in later_than):
            break
        found = _sentences_holding(message.text, parts)
        if found and _is_enough(parts, found):
            return text.one_line(found, _SENTENCE_BYTES)
    return ""


def _is_later(message: Entry, instruction: Instruction) -> bool:
    if instruction.said and _spaced(instruction.said) in _spaced(message.text):
        return False
    return message.time >= dates.epoch(instruction.time) // _MINUTE * _MINUTE


def _is_enough(parts: list[str], found: str) -> bool:
    """A short quote could be cut out of anything, so it must be a whole sentence, and more than "yes, do it"."""
    if any(sentences.word_count(part) >= FEWEST_WORDS for part in parts):
        return True
    return _spaced(" ".join(parts)) == _spaced(found) and bool(prompts.request(found))


def _may_hold(bank: Bank, key: str, quote: str) -> bool:
    """A quick test that parses nothing."""
    record = sentences.folded(files.read_exact(records.path_of(bank, key), records.MAX_RECORD_BYTES))
    return all(word in record for word in sentences.words(quote))


def _sentences_holding(message: str, parts: list[str]) -> str:
    typed = {_spaced(sentence): sentence for sentence in sentences.typed_in(message)}
    found = []
    for part in filter(str.strip, map(_spaced, parts)):
        holder = next((sentence for words, sentence in typed.items() if part in words), None)
        if holder is None:
            return ""
        found.append(holder)
    return " ".join(dict.fromkeys(found))


def _spaced(sentence: str) -> str:
    """Return its words with a space at each end, so that only whole words match."""
    return f" {' '.join(sentences.words(sentence))} "
