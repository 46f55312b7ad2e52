"""Sums up a chat: its goal, its files, how it ended, and what is not yet in the log."""

import re
from collections.abc import Sequence
from itertools import accumulate, groupby
from typing import NamedTuple

from memory_bank import text
from memory_bank.bank import layouts
from memory_bank.chats import command_lines, declared, messages
from memory_bank.chats.journal import CHANGES, COMMANDS, Entry, Kind

_ERRAND_FILES = 2
_LONGEST_ASIDE = 200  # characters of an answer

# The verb opens a clause. Elsewhere, as in "add a rollback command", it names a feature.
_REVERSAL = r"""(?xm)
    (?: ^ | [.,;:!?—]\ | [。，] | 请 | \b(?:please|let['’]?s|just|now|then|ok|okay|actually|you|we|i|i['’]ve|should)[ ]
      | \b(?:want|need|have)\ to[ ] )
    (?: (?: revert(?:ed|ing)? | undo | undid | roll(?:ed)?\ (?:it\ |that\ )?back | rollback\ (?:the|that|this|it|to)
          | back(?:ed)?\ out | go\ back\ to | scrap | abandon(?:ed)? | never\ mind
          | (?:take|rip)\ (?:it|that)\ out | remove\ (?:it|that)
        ) (?![\w(/-]) (?!\ (?:is|does|doesn|fails|button|command)\b)
      | откати | верни | отмени | revierte | deshaz | 撤销 | 回滚
    )
    | rückgängig | 元に戻して | 取り消して  # these verbs come last
"""
# That pattern is slow, and ASCII text matches it only with one of these.
_REVERSAL_CLUES = ("revert", "und", "back", "scrap", "abandon", "mind", " out", "remove", "revierte", "deshaz")
_BOLD = r"""(?x)
    (?P<code> `[^`]+` )                                # `src/**/*.py` keeps its stars
    | (?<![\w/]) \*\* (?P<words> [^*\s/][^*]* ) \*\*   # **Done.**
"""
_SENTENCE_END = r"(?<=\D[.!?]) "  # not the number of a list's item
_GAP = "[…]"
_LONGEST_CODE = 100
_SHORTEST_WITH_BOTH_ENDS = 200
_FILES_NAMED = 3
_ENDING_ENTRIES = 3_000  # what came before these is no part of how a chat ended


class Turn(NamedTuple):
    """A prompt, and what followed it up to the next."""

    prompt: str  # as typed; "" for what came before the first
    entries: list[Entry]

    @property
    def request(self) -> str:
        """Return the work that the prompt asks for. A bare slash command, such as `/review`, asks for work too."""
        return messages.requested_work(self.prompt) or messages.task_command(self.prompt)

    @property
    def answer(self) -> str:
        """Return the turn's last answer, without its `For later chats` and `Left to do` lines."""
        for entry in reversed(self.entries):
            is_answer = entry.kind == "answer" and not messages.is_hosts_answer(entry.text)
            if is_answer and (words := declared.without_lines(entry.text)):
                return words
        return ""


def turns(entries: Sequence[Entry]) -> list[Turn]:
    """Split a chat into turns. A host's own message, which earlier releases recorded as a prompt, starts none."""
    found = [Turn("", [])]
    for entry in entries:
        if entry.kind != "prompt":
            found[-1].entries.append(entry)
        elif prompt := messages.typed_text(entry.text):
            found.append(Turn(prompt, []))
    return [turn for turn in found if turn.prompt or turn.entries]


def without_closing_chores(entries: Sequence[Entry]) -> list[Turn]:
    """Return the turns up to the last that was more than "commit and push" or "thanks"."""
    found = turns(entries)
    while len(found) > 1 and _is_aside(found[-1]):
        found.pop()
    return found


def goal(entries: Sequence[Entry]) -> str:
    """Return the first real request. If it follows a bare slash command that got an answer, both are given."""
    command = ""
    answered_command = ""
    for entry in entries:
        if entry.kind == "answer" or entry.kind in CHANGES:
            answered_command = answered_command or command
        if entry.kind != "prompt":
            continue
        request = messages.requested_work(entry.text)
        if messages.is_reply(request):
            request = ""
        if request and answered_command:
            return f"{answered_command}, then: {request}"
        if request:
            return request
        command = messages.task_command(entry.text)
    return answered_command


def current_task(entries: Sequence[Entry]) -> str:
    """Return the chat's latest task, unless that was a small errand after a much larger one."""
    in_hand, size = "", 0
    for request, changed in _tasks(entries):
        if len(changed) * 2 >= size or len(changed) > _ERRAND_FILES:
            in_hand, size = request, len(changed)
    return in_hand


def topic_texts(entries: Sequence[Entry]) -> list[str]:
    """Return the texts that show what a chat is about: all that was said in it, then the files that it changed."""
    said = []
    for entry in entries:
        if entry.kind == "prompt":
            said.append(messages.typed_text(entry.text))
        elif entry.kind == "answer":
            said.append(declared.without_lines(entry.text))
        elif entry.kind in ("done", "text"):
            said.append(f"{entry.text}\n{entry.detail}")
    return [*said, ", ".join(touched_paths(entries))]


def last_entry(entries: Sequence[Entry], *kinds: Kind) -> Entry | None:
    position = position_after(entries, *kinds)
    return entries[position - 1] if position else None


def position_after(entries: Sequence[Entry], *kinds: Kind) -> int:
    """Return the index that follows the last entry of these kinds, or 0 if there is none."""
    for index in reversed(range(len(entries))):
        if entries[index].kind in kinds:
            return index + 1
    return 0


def touched_paths(entries: Sequence[Entry], kinds: Sequence[Kind] = CHANGES) -> list[str]:
    """Return each path once, the most recently touched first."""
    return list(dict.fromkeys(entry.text for entry in reversed(entries) if entry.kind in kinds))


def changes_project(entries: Sequence[Entry]) -> bool:
    """Return True if a file outside the bank was edited or deleted."""
    return any(is_work(entry) for entry in entries if entry.kind in CHANGES)


def is_work(entry: Entry) -> bool:
    """Return True for a change or a command, other than keeping the memory."""
    return _does_more_than(entry, "memory")


def has_effect(entry: Entry) -> bool:
    """Return True for work other than looking around."""
    return _does_more_than(entry, "memory", "look")


def advances_work(entry: Entry) -> bool:
    """Return True for work other than looking around and committing what was done before."""
    return _does_more_than(entry, "memory", "look", "git", "commit")


def has_work_after_summary(entries: Sequence[Entry]) -> bool:
    """Return True if work followed the last `mb done`, and so may have undone its summary and next step."""
    return bool(unlogged_entries([entry for entry in entries if entry.kind != "logged"]))


def unlogged_entries(entries: Sequence[Entry]) -> Sequence[Entry]:
    """Return the entries since the chat was last logged, or none if they are not worth logging."""
    start = position_after(entries, "logged", "done")
    stretch = entries[start:]
    if changes_project(stretch) or goal(stretch):
        return stretch
    # What trails `mb done` in the same turn, such as a commit, is part of the work that it logged.
    follows_summary = start > 0 and entries[start - 1].kind == "done"
    if follows_summary and not last_entry(stretch, "prompt"):
        return ()
    if any(map(is_work, stretch)):
        return stretch
    return ()


def shorten_answer(answer: str, limit: int) -> str:
    """Return an answer on one line.

    A long one keeps whole sentences from both ends: it opens with what was done and closes with what is left.
    """
    rows = _prose(answer) or [answer]
    line = text.one_line(" ".join(rows))
    if text.size(line) <= limit or limit < _SHORTEST_WITH_BOTH_ENDS:
        return text.clip(line, limit)
    sentences = [part for row in rows for part in re.split(_SENTENCE_END, text.one_line(row)) if part != _GAP]
    if len(sentences) < 2:
        return text.clip(line, limit)
    closing = _sentences_that_fit(sentences[:0:-1], limit // 2)[::-1] or sentences[-1:]
    end = text.clip(" ".join(closing), limit // 2)
    room = limit - text.size(f" {_GAP} {end}")
    opening = _sentences_that_fit(sentences[: -len(closing)], room)
    while opening and opening[-1].endswith(":"):  # it introduces what was cut
        opening.pop()
    start = " ".join(opening)
    if text.size(start) < room // 3:  # "Done." alone says nothing
        start = text.clip(line, room).removesuffix("…")
    return f"{start} {_GAP} {end}"


def describe_ending(entries: Sequence[Entry]) -> str:
    """Return how a chat ended: any reversal, then its summary or last exchange, then the files that it changed."""
    turns = without_closing_chores(entries[-_ENDING_ENTRIES:])
    if not turns:
        return ""
    *earlier, final = turns
    parts = []
    if reversal := next(filter(_is_reversal, reversed(earlier[1:])), None):
        parts.append(_describe_exchange("Later asked", reversal, 160))
    done = last_entry(entries, "done")
    if done and not has_work_after_summary(entries):
        parts.append(f"Summary: {text.one_line(done.text, 400)}")
    elif final.prompt and any(turn.request for turn in earlier):
        parts.append(_describe_exchange("Towards the end, asked", final, 360))
    elif final.answer:
        parts.append(f"Ended: {shorten_answer(final.answer, 420)}")
    if changed := _describe_changes(entries):
        parts.append(changed)
    return " ".join(parts)


def _is_aside(turn: Turn) -> bool:
    if messages.is_chore(turn.prompt) or _only_commits(turn):
        return True
    if turn.prompt.endswith("?"):  # "are you sure?" may turn the last answer round
        return False
    if turn.request or len(turn.answer) > _LONGEST_ASIDE:
        return False
    return not any(map(advances_work, turn.entries))


def _only_commits(turn: Turn) -> bool:
    """Return True if the turn made a commit and edited nothing, so that its answer is a receipt."""
    if last_entry(turn.entries, *CHANGES):
        return False
    commands = [entry.text for entry in turn.entries if entry.kind in COMMANDS and "commit" in entry.text]
    if not commands:
        return False

    return any(call.role == "commit" for command in commands for call in command_lines.calls(command))


def _tasks(entries: Sequence[Entry]) -> list[tuple[str, set[str]]]:
    """Return the goal, and each request that stands on its own and moved the work to other files, with their files."""
    tasks: list[tuple[str, set[str]]] = [(goal(entries), set())]
    proposed = ""
    for turn in turns(entries):
        if not messages.is_reply(messages.requested_work(turn.prompt)):
            proposed = turn.request if messages.stands_alone(turn.prompt) else ""
        changed = set(touched_paths(turn.entries))
        if not changed:
            continue
        request, its_files = tasks[-1]
        if proposed not in request and its_files.isdisjoint(changed):
            tasks.append((proposed, changed))
        else:
            its_files.update(changed)
        proposed = ""
    return tasks


def _does_more_than(entry: Entry, *roles: command_lines.Role) -> bool:
    if entry.kind in CHANGES:
        return not entry.text.startswith(layouts.NATIVE_FOLDER + "/")
    if entry.kind not in COMMANDS:
        return False

    return any(call.role not in roles for call in command_lines.calls(entry.text))


def _sentences_that_fit(sentences: Sequence[str], limit: int) -> list[str]:
    """Return as many of the first sentences as fit in `limit` bytes."""
    totals = accumulate(text.size(sentence) + 1 for sentence in sentences)
    return [sentence for sentence, total in zip(sentences, totals, strict=True) if total <= limit]


def _prose(answer: str) -> list[str]:
    """Return an answer's rows without its tables and long code, which do not survive being put on one line."""
    kept: list[str] = []
    for position, part in enumerate(answer.split("```")):
        is_fenced = position % 2 == 1
        if is_fenced:
            kept.append(_inline_code(part))
        else:
            kept += [_prose_line(row) for row in part.split("\n")]
    without_repeats = [line for line, _ in groupby(filter(None, kept))]
    return [] if without_repeats == [_GAP] else without_repeats


def _inline_code(block: str) -> str:
    _language, _, body = block.partition("\n")
    code = text.one_line(body)
    if len(code) > _LONGEST_CODE:
        return _GAP
    return f"`{code}`"


def _prose_line(row: str) -> str:
    line = _without_bold(row.strip())
    if line.startswith("|"):
        return _GAP
    if line.startswith("#"):
        title = line.strip("#: ")
        if title.lower().startswith("summary"):
            return ""
        return f"{title}:"
    if line.endswith(":"):  # "Here is a summary:" says nothing
        line = line.partition("Here's ")[0].partition("Here is ")[0]
    if not line.strip("-=*_ "):  # a horizontal rule
        return ""
    return line


def _without_bold(line: str) -> str:
    if "**" not in line:  # spares a hook compiling the pattern
        return line
    return re.sub(_BOLD, lambda found: found["code"] or found["words"], line)


def _describe_changes(entries: Sequence[Entry]) -> str:
    changed = touched_paths(entries)
    if not changed:
        return ""
    listed = text.clip(", ".join(changed[:_FILES_NAMED]), 200)
    if len(changed) > _FILES_NAMED:
        listed += f" and {len(changed) - _FILES_NAMED} more"
    return f"Changed: {listed}."


def _is_reversal(turn: Turn) -> bool:
    """Return True if the user asked to take earlier work back, or the answer starts by saying that it was."""
    said = f"{turn.prompt[:200]}\n{turn.answer[:60]}".lower().replace("*", "")
    may_be = not said.isascii() or any(map(said.__contains__, _REVERSAL_CLUES))
    return may_be and bool(re.search(_REVERSAL, said))


def _describe_exchange(label: str, turn: Turn, limit: int) -> str:
    """Return what a turn asked, and its answer cut to `limit`."""
    asked = f"{label}: “{text.one_line(turn.request or turn.prompt, 160)}”"
    if not turn.answer:
        return f"{asked} (no answer recorded)"
    return f"{asked} → {shorten_answer(turn.answer, limit)}"
