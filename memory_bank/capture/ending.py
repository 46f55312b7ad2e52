"""How a chat ended, in a few lines of its own words."""

from collections.abc import Sequence

from memory_bank.bank import text
from memory_bank.capture import digest
from memory_bank.capture.entries import Entry

_REVERSALS = (
    *("revert", "undo ", "undid", "roll back", "rolled back", "rollback", "back out", "backed out", "go back to"),
    *("scrap ", "abandon", "never mind", "take it out", "take that out", "rip it out", "remove it", "remove that"),
    *("откат", "верни", "отмени", "revierte", "deshaz", "rückgängig", "元に戻", "取り消", "撤销", "回滚"),
)


def gist(answer: str, limit: int) -> str:
    """An answer opens with what was done and closes with what is left. Code and tables do not survive one line."""
    line = text.one_line(_prose(answer) or answer)
    if text.size(line) <= limit:
        return line
    if limit < 200:
        return text.clip(line, limit)
    end = line.encode()[-limit * 2 // 5 :].decode(errors="ignore")
    end = end.partition(". ")[2] or end.partition(" ")[2] or end
    return f"{text.clip(line, limit - text.size(end) - 1)} {end}"


def _prose(answer: str) -> str:
    kept: list[str] = []
    is_code = False
    for row in answer.split("\n"):
        line = row.strip()
        if line.startswith("```"):
            is_code = not is_code
        if is_code or line.startswith(("```", "|")):
            if kept[-1:] != ["[…]"]:
                kept.append("[…]")
        elif line.strip("-=*_ "):
            kept.append(line.lstrip("# ").replace("**", ""))
    return " ".join(kept) if kept != ["[…]"] else ""


def account(entries: Sequence[Entry]) -> str:
    """Any reversal, and then the summary or else the last exchange."""
    turns = digest.without_closing_chores(entries)
    if not turns:
        return ""
    *earlier, final = turns
    parts = [_exchange("Later", turn, 160) for turn in earlier[1:] if _is_reversal(turn)][-1:]
    done = digest.last(entries, "done")
    if done and not digest.has_work_after_summary(entries):
        parts.append(f"Summary: {text.one_line(done.text, 400)}")
    elif final.request and final.request != digest.goal(entries):
        parts.append(_exchange("Last", final, 360))
    elif final.answer:
        parts.append(f"Ended: {gist(final.answer, 420)}")
    return " ".join(parts)


def _is_reversal(turn: digest.Turn) -> bool:
    opening = f"{turn.prompt[:200]} \n{turn.answer[:60]}".lower()
    return any(sign in opening for sign in _REVERSALS)


def _exchange(when: str, turn: digest.Turn, limit: int) -> str:
    asked = f"{when} asked: “{text.one_line(turn.request or turn.prompt, 160)}”"
    return f"{asked} → {gist(turn.answer, limit)}" if turn.answer else f"{asked} (no answer recorded)"
