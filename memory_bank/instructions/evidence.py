"""Finding the sentence of the user's that an agent quotes. This is evidence that the user said it, and no proof."""

from memory_bank import files
from memory_bank.bank import cleaning
from memory_bank.bank.model import Bank
from memory_bank.capture import records
from memory_bank.errors import MemoryBankError
from memory_bank.instructions import own_words, sentences

FEWEST_WORDS = 4


def sentence_of(bank: Bank | None, quote: str) -> str | None:
    """The whole of the latest sentence that the user typed here and that holds the quote.

    A quote of several sentences gives them all, if one message holds them all.
    """
    if bank is None:
        return None
    parts = sentences.split(" ".join(cleaning.clean(quote, bank).split()))
    if all(sentences.word_count(part) < FEWEST_WORDS for part in parts):
        return None
    wanted = [words for words in map(sentences.words, parts) if words]
    keys = own_words.keys(bank)
    running = own_words.running_keys(bank, keys)
    for key in keys:
        try:
            if key not in running and not _may_hold(bank, key, wanted):
                continue
            chat = own_words.load(bank, key, is_running=key in running)
        except (MemoryBankError, OSError):  # `mb show` on it says why
            continue
        for message in filter(chat.is_witnessed, reversed(own_words.messages(chat))):
            if found := _sentences_holding(message.text, wanted):
                return found
    return None


def _may_hold(bank: Bank, key: str, wanted: list[list[str]]) -> bool:
    """A quick test that parses nothing."""
    record = sentences.folded(files.read_exact(records.path_of(bank, key), records.MAX_RECORD_BYTES))
    return all(word in record for words in wanted for word in words)


def _sentences_holding(message: str, wanted: list[list[str]]) -> str:
    typed = {_spaced(sentences.words(sentence)): sentence for sentence in sentences.typed_in(message)}
    found = []
    for part in map(_spaced, wanted):
        holder = next((sentence for words, sentence in typed.items() if part in words), None)
        if holder is None:
            return ""
        found.append(holder)
    return " ".join(dict.fromkeys(found))


def _spaced(words: list[str]) -> str:
    """With a space at each end, so that only whole words match."""
    return f" {' '.join(words)} "
