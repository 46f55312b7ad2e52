"""How a chat ended, in a few lines of its own words."""

import re
from collections.abc import Sequence
from itertools import groupby

from memory_bank import text
from memory_bank.capture import digest, prompts
from memory_bank.capture.entries import Entry

_REVERSALS = (
    *("revert", "undo ", "undid", "roll back", "rolled back", "rollback", "back out", "backed out", "go back to"),
    *("scrap ", "abandon", "never mind", "take it out", "take that out", "rip it out", "remove it", "remove that"),
    *("откат", "верни", "отмени", "revierte", "deshaz", "rückgängig", "元に戻", "取り消", "撤销", "回滚"),
)
_BOLD = re.compile(
    r"""
    (?P<code> `[^`]+` )                                # `src/**/*.py` keeps its stars
    | (?<![\w/]) \*\* (?P<words> [^*\s/][^*]* ) \*\*   # **Done.**
    """,
    re.VERBOSE,
)
_GAP = "[…]"
_LONGEST_CODE = 100
_SHORTEST_WITH_BOTH_ENDS = 200
_SHORTEST_TELLING_ANSWER = 80
_MOST_EXCHANGES = 30


def gist(answer: str, limit: int) -> str:
    """An answer opens with what was done and closes with what is left."""
    line = text.one_line(_prose(answer) or answer)
    if text.size(line) <= limit or limit < _SHORTEST_WITH_BOTH_ENDS:
        return text.clip(line, limit)
    end = line.encode()[-limit * 2 // 5 :].decode(errors="ignore")
    end = end.partition(". ")[2] or end.partition(" ")[2] or end
    return f"{text.clip(line, limit - text.size(end) - 4).removesuffix('…')} {_GAP} {end}"


def _prose(answer: str) -> str:
    """Tables and long code do not survive being put on one line, and "Here is a summary:" says nothing."""
    kept: list[str] = []
    for position, part in enumerate(answer.split("```")):
        if position % 2:
            code = text.one_line(part.partition("\n")[2])
            kept.append(f"`{code}`" if len(code) <= _LONGEST_CODE else _GAP)
        else:
            kept += filter(None, map(_prose_line, part.split("\n")))
    joined = " ".join(line for line, _ in groupby(kept))
    return "" if joined == _GAP else joined


def _prose_line(row: str) -> str:
    line = _BOLD.sub(lambda found: found["code"] or found["words"], row.strip())
    if line.startswith("|"):
        return _GAP
    if line.startswith("#"):
        title = line.strip("#: ")
        return "" if title.lower().startswith("summary") else f"{title}:"
    if line.endswith(":"):
        line = line.partition("Here's ")[0].partition("Here is ")[0]
    return line if line.strip("-=*_ ") else ""


def account(entries: Sequence[Entry]) -> str:
    """Any reversal, and then the summary or else the last exchange, and the files changed."""
    turns = digest.without_closing_chores(entries)
    if not turns:
        return ""
    *earlier, final = turns
    parts = [_exchange("Later asked", turn, 160) for turn in earlier[1:] if _is_reversal(turn)][-1:]
    done = digest.last(entries, "done")
    if done and not digest.has_work_after_summary(entries):
        parts.append(f"Summary: {text.one_line(done.text, 400)}")
    elif final.prompt and any(turn.request for turn in earlier):
        parts.append(_exchange("Towards the end, asked", final, 360))
    elif final.answer:
        parts.append(f"Ended: {gist(final.answer, 420)}")
    return " ".join([*parts, *_changed(entries)])


def exchanges(entries: Sequence[Entry]) -> list[str]:
    """The answered turns before the last, a line each. A reversal may have undone all that came before it."""
    earlier = digest.without_closing_chores(entries)[:-1]
    lines: list[str] = []
    for turn in earlier:
        if _is_reversal(turn):
            lines.clear()
        elif len(turn.answer) >= _SHORTEST_TELLING_ANSWER and not prompts.is_chore(turn.prompt):
            lines.append(" ".join([_exchange("Asked", turn, 520), *_changed(turn.entries)]))
    return lines[-_MOST_EXCHANGES:]


def _changed(entries: Sequence[Entry]) -> list[str]:
    changed = digest.paths(entries)
    if not changed:
        return []
    more = f" and {len(changed) - 3} more" if len(changed) > 3 else ""
    return [f"Changed: {text.clip(', '.join(changed[:3]), 200)}{more}."]


def _is_reversal(turn: digest.Turn) -> bool:
    opening = f"{turn.prompt[:200]} \n{turn.answer[:60]}".lower()
    return any(sign in opening for sign in _REVERSALS)


def _exchange(label: str, turn: digest.Turn, limit: int) -> str:
    asked = f"{label}: “{text.one_line(turn.request or turn.prompt, 160)}”"
    return f"{asked} → {gist(turn.answer, limit)}" if turn.answer else f"{asked} (no answer recorded)"
