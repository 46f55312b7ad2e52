"""Whether the account of an earlier chat would only repeat this chat's brief."""

from memory_bank.bank.model import Bank
from memory_bank.capture import told

_KNOWN_SHARE = 0.5  # the two cut a long answer in different places, and label it differently
_PHRASE_WORDS = 3


def last_brief(bank: Bank, key: str) -> str:
    """Compaction drops a brief, and brings the next."""
    for injection in reversed(told.of_chat(bank, key)):
        if injection.source == "brief" and not injection.subagent:
            return injection.text
    return ""


def is_known(account: str, brief: str) -> bool:
    """A reversal bears repeating: the prompt may propose just what was taken back."""
    if _share_repeated(_words(account), _words(brief)) < _KNOWN_SHARE:
        return False
    from memory_bank.capture import ending

    return not ending.mentions_reversal(account)


def _share_repeated(words: list[str], earlier: list[str]) -> float:
    """The share of the words that stand in a phrase which the earlier text has too."""
    earlier_phrases = set(_phrases(earlier))
    repeated: set[int] = set()
    for start, phrase in enumerate(_phrases(words)):
        if phrase in earlier_phrases:
            repeated.update(range(start, start + _PHRASE_WORDS))
    return len(repeated) / max(len(words), 1)


def _phrases(words: list[str]) -> list[tuple[str, ...]]:
    starts = range(len(words) - _PHRASE_WORDS + 1)
    return [tuple(words[start : start + _PHRASE_WORDS]) for start in starts]


def _words(said: str) -> list[str]:
    return [word.strip("“”.,") for word in said.split()]
