"""Every different sentence that the user has typed in a project, with each time that it was said."""

import hashlib
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from memory_bank.bank.model import Bank
from memory_bank.capture.chat import Chat
from memory_bank.errors import MemoryBankError
from memory_bank.instructions import own_words, sentences, unread
from memory_bank.text import frame

_FEWEST_WORDS = 2
_FEWEST_BYTES = 12
_MOST_CHARS = 400


class Occasion(NamedTuple):
    chat: str
    mark: str
    time: float
    is_read: bool
    is_reply: bool
    is_witnessed: bool
    opens_chat: bool  # so it states a task rather than corrects how one was done
    message: str  # the whole of it
    among: int  # how many sentences its message has


@dataclass
class Saying:
    text: str
    words: list[str]
    occasions: list[Occasion] = field(default_factory=list)

    @property
    def chats(self) -> set[str]:
        return {occasion.chat for occasion in self.occasions}

    @property
    def is_unread(self) -> bool:
        return not all(occasion.is_read for occasion in self.occasions)

    @property
    def is_witnessed(self) -> bool:
        return any(occasion.is_witnessed for occasion in self.occasions)


def collect(bank: Bank, problems: list[str]) -> tuple[list[Saying], list[str]]:
    """The sayings, the latest chat's first, and the keys of the chats that were looked through."""
    found: dict[str, Saying] = {}
    keys = own_words.keys(bank)
    running = own_words.running_keys(bank, keys)
    for key in keys:
        try:
            chat = own_words.load(bank, key, is_running=key in running)
            _add_chat(found, chat, unread.read_marks(bank, key))
        except (MemoryBankError, OSError) as error:
            problems.append(str(error))
    return list(found.values()), keys


def _add_chat(found: dict[str, Saying], chat: Chat, read: set[str]) -> None:
    times_said: Counter[str] = Counter()
    for number, message in enumerate(own_words.messages(chat)):
        is_witnessed = chat.is_witnessed(message)
        typed = sentences.typed_in(message.text)
        for sentence in filter(_could_instruct, typed):
            words = sentences.words(sentence)
            checksum = hashlib.blake2b(" ".join(words).encode(errors="replace"), digest_size=8).hexdigest()
            times_said[checksum] += 1
            mark = unread.mark(checksum, times_said[checksum])
            if checksum not in found:
                found[checksum] = Saying(frame.safe(sentence), words)
            occasion = Occasion(
                chat=chat.key,
                mark=mark,
                time=message.time,
                is_read=mark in read,
                is_reply=message.kind == "reply",
                is_witnessed=is_witnessed,
                opens_chat=number == 0,
                message=message.text,
                among=len(typed),
            )
            found[checksum].occasions.append(occasion)


def _could_instruct(sentence: str) -> bool:
    if len(sentence) > _MOST_CHARS or len(sentence.encode(errors="replace")) < _FEWEST_BYTES:
        return False
    return sentences.word_count(sentence) >= _FEWEST_WORDS
