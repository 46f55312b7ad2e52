"""How a chat ended, in a few lines of its own words."""

import re
from collections.abc import Sequence
from itertools import accumulate, groupby

from memory_bank import text
from memory_bank.capture import digest
from memory_bank.capture.entries import Entry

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
_BOLD = r"""(?x)
    (?P<code> `[^`]+` )                                # `src/**/*.py` keeps its stars
    | (?<![\w/]) \*\* (?P<words> [^*\s/][^*]* ) \*\*   # **Done.**
"""
_SENTENCE_END = r"(?<=\D[.!?]) "  # not the number of a list's item
_GAP = "[…]"
_LONGEST_CODE = 100
_SHORTEST_WITH_BOTH_ENDS = 200
_FILES_NAMED = 3


def gist(answer: str, limit: int) -> str:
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
    closing = _fitting(sentences[:0:-1], limit // 2)[::-1] or sentences[-1:]
    end = text.clip(" ".join(closing), limit // 2)
    room = limit - text.size(f" {_GAP} {end}")
    opening = _fitting(sentences[: -len(closing)], room)
    while opening and opening[-1].endswith(":"):  # it introduces what was cut
        opening.pop()
    start = " ".join(opening)
    if text.size(start) < room // 3:  # "Done." alone says nothing
        start = text.clip(line, room).removesuffix("…")
    return f"{start} {_GAP} {end}"


def _fitting(sentences: Sequence[str], limit: int) -> list[str]:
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


def account(entries: Sequence[Entry]) -> str:
    """Any reversal, and then the summary or else the last exchange, and the files changed."""
    turns = digest.without_closing_chores(entries)
    if not turns:
        return ""
    *earlier, final = turns
    parts = []
    reversals = [turn for turn in earlier[1:] if _is_reversal(turn)]
    if reversals:
        parts.append(_exchange("Later asked", reversals[-1], 160))
    done = digest.last(entries, "done")
    if done and not digest.has_work_after_summary(entries):
        parts.append(f"Summary: {text.one_line(done.text, 400)}")
    elif final.prompt and any(turn.request for turn in earlier):
        parts.append(_exchange("Towards the end, asked", final, 360))
    elif final.answer:
        parts.append(f"Ended: {gist(final.answer, 420)}")
    if changed := _changed(entries):
        parts.append(changed)
    return " ".join(parts)


def _changed(entries: Sequence[Entry]) -> str:
    changed = digest.paths(entries)
    if not changed:
        return ""
    listed = text.clip(", ".join(changed[:_FILES_NAMED]), 200)
    if len(changed) > _FILES_NAMED:
        listed += f" and {len(changed) - _FILES_NAMED} more"
    return f"Changed: {listed}."


def _is_reversal(turn: digest.Turn) -> bool:
    """Return True if the user asked to take earlier work back, or the answer starts by saying that it was."""
    return bool(re.search(_REVERSAL, f"{turn.prompt[:200]}\n{turn.answer[:60]}".lower().replace("*", "")))


def _exchange(label: str, turn: digest.Turn, limit: int) -> str:
    asked = f"{label}: “{text.one_line(turn.request or turn.prompt, 160)}”"
    if not turn.answer:
        return f"{asked} (no answer recorded)"
    return f"{asked} → {gist(turn.answer, limit)}"
