"""The failures of a chat that are worth listing: its failed checks, and whatever it found a cure for."""

from collections.abc import Iterable, Sequence

from memory_bank import text
from memory_bank.capture.entries import Entry
from memory_bank.fixes.learning import Lesson
from memory_bank.fixes.table import Failure
from memory_bank.text import redaction

_MOST_OF_A_CHAT = 100


def of(entries: Sequence[Entry], lessons: Iterable[Lesson]) -> list[Failure]:
    """In order. A command that fails again before it has passed counts once, as its last failure."""
    if not any(entry.kind == "failed" for entry in entries):
        return []
    from memory_bank.capture import error_text, outcomes

    advice = {id(lesson.failure): lesson.cure.advice for lesson in lessons}
    found: list[Failure] = []
    passed_later: set[tuple[str, str]] = set()
    failed_later: set[tuple[tuple[str, str], ...]] = set()
    for entry in reversed(entries):
        if entry.kind not in ("passed", "failed"):
            continue
        run = outcomes.judge(entry)
        if run.verdict == "passed":
            passed_later.update((call.folder, call.step.text) for call in run.calls)
            failed_later = {checks for checks in failed_later if not passed_later.issuperset(checks)}
            continue
        checks = tuple((call.folder, call.step.text) for call in run.failing_checks)
        fix = advice.get(id(entry), "")
        if not fix and (not checks or checks in failed_later):
            continue
        if not fix and passed_later.issuperset(checks):
            fix = "it passed later in the chat"
        failed_later.add(checks)
        error = error_text.headline(entry.detail, 200)
        found.append(Failure(entry.time, safe(entry.text), safe(error), safe(fix), checks))
        if len(found) == _MOST_OF_A_CHAT:
            break
    return found[::-1]


def safe(words: str) -> str:
    return text.one_line(redaction.redact(text.printable(words)), 500)
