"""Cures by another command: nearly the same as the one that failed, soon after it, and with no edit between."""

from collections.abc import Sequence
from itertools import product

from memory_bank.capture import error_text, outcomes, programs, runners
from memory_bank.capture.entries import CHANGES, COMMANDS, NO_ERROR_SHOWN, Entry
from memory_bank.capture.programs import Call
from memory_bank.fixes.cure import Cure
from memory_bank.fixes.failed import OVERRIDES, QUIET_FLAGS, Failed, plain_words

_TRIES = 3  # commands after a failure among which its replacement stands
_MOST_CHANGED_WORDS = 4


def find(failed: Failed, later: Sequence[Entry]) -> Cure | None:
    """Of several replacements, the one that differs least."""
    found: list[Cure] = []
    for entry in _commands_before_any_edit(later)[:_TRIES]:
        run = outcomes.judge(entry)
        if run.verdict != "passed" and entry.detail != NO_ERROR_SHOWN:
            continue
        if failed.rerun_in(run):
            break
        for bad, good in product(failed.suspects, run.calls):
            dropped = _words_only_in(bad, good)
            added = _words_only_in(good, bad)
            if _is_small_change(dropped, added) and _corrects(failed, bad, good, dropped):
                cure = failed.cure(bad, [good.step.text], entry)
                found.append(cure._replace(kind="replacement", dropped=dropped, added=added))
    return min(found, key=lambda cure: len(cure.dropped) + len(cure.added), default=None)


def _commands_before_any_edit(entries: Sequence[Entry]) -> list[Entry]:
    commands = []
    for entry in entries:
        if entry.kind in CHANGES:
            break
        if entry.kind in COMMANDS:
            commands.append(entry)
    return commands


def _is_subject(word: str) -> bool:
    """A path, a number or a quoted text: what a command is run on, and not how."""
    if word.startswith("-") or programs.is_assignment(word):
        return False
    return any(sign in word for sign in "/.'\"$") or word.isdecimal()


def _words_only_in(call: Call, other: Call) -> list[str]:
    others = plain_words(other)
    return [word for word in plain_words(call) if word not in others and not _is_subject(word)]


def _is_small_change(dropped: list[str], added: list[str]) -> bool:
    return 0 < len(dropped) + len(added) <= _MOST_CHANGED_WORDS and OVERRIDES.isdisjoint(added)


def _corrects(failed: Failed, bad: Call, good: Call, dropped: list[str]) -> bool:
    """Whether `good` does what `bad` was meant to do."""
    has_same_purpose = bad.role == good.role or (bad.is_check and good.is_check)
    if bad.folder != good.folder or not has_same_purpose:
        return False
    if failed.run.failing_checks:
        return _runs_the_same_check(bad, good)
    opening = failed.output.split("\n")[:4]
    if any(map(runners.says_bad_usage, opening)):
        return _answers_complaint(failed.output, bad, good, dropped)
    # What is left is the same command with a flag or a variable added.
    if dropped or bad.program != good.program or bad.program in programs.READERS:
        return False
    return _operands_of(bad) == _operands_of(good) and bool(error_text.causes(failed.output))


def _operands_of(call: Call) -> set[str]:
    return {operand.removesuffix("...").rstrip("/") for operand in call.operands}


def _runs_the_same_check(bad: Call, good: Call) -> bool:
    """A test or a lint that passes with other arguments may just have left the fault out."""
    if bad.program != good.program or bad.role == "lint":
        return False
    if bad.role == "build":
        subjects = {operand for operand in _operands_of(bad) if _is_subject(operand)}
        return bool(subjects) and subjects <= _operands_of(good)
    return set(bad.arguments) - QUIET_FLAGS == set(good.arguments) - QUIET_FLAGS


def _answers_complaint(output: str, bad: Call, good: Call, dropped: list[str]) -> bool:
    """The word that the error names is gone, and the rest is alike."""
    complaint = output[:400]
    if not any(_bare_name(word) in complaint for word in dropped):
        return False
    if bad.program != good.program:
        return bool(bad.arguments) and bad.arguments == good.arguments
    if all(word.startswith("-") for word in dropped):
        verbs = [operand for operand in bad.operands[:2] if not _is_subject(operand)]
        return verbs == good.operands[: len(verbs)]
    return True


def _bare_name(word: str) -> str:
    """`color` for `--color=auto`, as an error would name it."""
    return programs.name_of(word).lstrip("-").partition("=")[0]
