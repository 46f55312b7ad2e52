"""Which chat is about to run `mb done`. Its `preToolUse` says so, and the call finds that by its own words.

A chat has at most one announcement, which lasts until the call runs or fails, or the turn ends. Words are kept as
short checksums, which tell two calls apart and give no text away.
"""

import json
import re
import time
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress

from memory_bank.bank.model import Bank
from memory_bank.capture import journal
from memory_bank.events import ToolCall, Value
from memory_bank.store import StoreError

# An approval can wait for hours, but only the call's own words prove that it did.
_KEPT_SECONDS = 12 * 3600
_UNPROVEN_SECONDS = 30 * 60
_SHARE_THAT_PROVES = 0.8
# Examples: `mb done`, `"/opt/my tools/mb" --json done`, `python -m memory_bank done`, `$MB done`
_CALL = r"""(?ix)
    (?<![\w.-]) (?: mb (?:\.exe|\.cmd)? | memory_bank )
    [\s"'\\}]+ (?: -[\w-]* [\s"'\\]+ )* done\b
"""
# Examples: `--summary "$(cat notes)"`, `--summary -`
_INDIRECT_SUMMARY = r"""--summary[\s=]+["']?(?:[$`]|-(?!\w))"""


class Announcement(Value):
    """A chat's notice that it is about to run `mb done`. The state file stores these fields by position."""

    def __init__(
        self, chat_id: str, project: str, time: float, words: list[int], is_mcp: bool, is_indirect: bool
    ) -> None:
        self.chat_id = chat_id
        self.project = project
        self.time = time
        self.words = words  # as short checksums, which tell two calls apart and give no text away
        self.is_mcp = is_mcp
        self.is_indirect = is_indirect  # the summary is not in the command


def is_done_call(tool: ToolCall) -> bool:
    if tool.kind == "mcp":
        return tool.name == "done"
    return bool(re.search(_CALL, tool.command))


def announce(bank: Bank, chat_id: str, tool: ToolCall) -> None:
    is_mcp = tool.kind == "mcp"
    said = tool.command
    if is_mcp:
        said = " ".join(str(value) for value in tool.arguments.values())
    is_indirect = bool(re.search(_INDIRECT_SUMMARY, tool.command))
    announcement = Announcement(chat_id, bank.project, time.time(), sorted(_words(said)), is_mcp, is_indirect)
    saved = json.dumps(list(vars(announcement).values()))
    bank.state.write(("REPLACE INTO announced VALUES (?, ?)", (journal.chat_key(chat_id), saved)))


def withdraw(bank: Bank, key: str) -> None:
    """Note that the chat is no longer about to run `mb done`."""
    with suppress(StoreError):  # the announcement then lapses with time
        bank.state.delete("announced", "chat = ?", key)


def _words(said: str) -> set[int]:
    return {zlib.crc32(word.encode()) & 0xFFFF for word in re.findall(r"\w+", said.replace("\\n", " "))}


def caller(bank: Bank, summary: str, other_texts: Sequence[str], named_by_shell: Sequence[str]) -> str:
    """The id of the chat that makes this call, or "" if nothing says. The texts are as given, not yet cleaned.

    A shell knows its own chat. An MCP server outlives chats, so what it inherited gives way to an announcement.
    """
    standing = sorted(_standing(bank), key=lambda each: each.time, reverse=True)
    proven = _with_these_words(standing, summary, other_texts)
    if named_by_shell:
        found = [each for each in proven if each.is_mcp or each.chat_id in named_by_shell]
        found += [each for each in standing if each.chat_id in named_by_shell]
    else:
        found = proven or _plausible(bank, standing)
    chat_ids = [*(each.chat_id for each in found), *named_by_shell]
    if not chat_ids:
        return ""
    withdraw(bank, journal.chat_key(chat_ids[0]))
    return chat_ids[0]


def _standing(bank: Bank) -> Iterator[Announcement]:
    with suppress(StoreError, ValueError, TypeError):  # busy, or damaged
        for (saved,) in bank.state.read("SELECT announcement FROM announced"):
            announcement = Announcement(*json.loads(saved))
            if _age(announcement) < _KEPT_SECONDS:
                yield announcement


def _age(announcement: Announcement) -> float:
    return abs(time.time() - announcement.time)


def _with_these_words(standing: list[Announcement], summary: str, other_texts: Sequence[str]) -> list[Announcement]:
    """Those that hold the summary, the closest to the whole call first."""
    wanted = _words(summary)
    whole = _words(" ".join([summary, *other_texts]))
    least = max(len(wanted) * _SHARE_THAT_PROVES, 1)
    holding = [each for each in standing if len(wanted.intersection(each.words)) >= least]
    return sorted(holding, key=lambda each: (len(whole.difference(each.words)), len(set(each.words) - whole)))


def _plausible(bank: Bank, standing: list[Announcement]) -> list[Announcement]:
    """Recent ones from this checkout. The summary came from a file or a pipe, or else the user edited the command."""
    recent = [each for each in standing if each.project == bank.project and _age(each) < _UNPROVEN_SECONDS]
    return sorted(recent, key=lambda each: not each.is_indirect)
