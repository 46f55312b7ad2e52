"""Cures by another command: nearly the same as the one that failed, soon after it, and with no edit between."""

import re
from collections.abc import Sequence
from itertools import product, takewhile

from memory_bank.capture import outcomes, programs
from memory_bank.capture.entries import CHANGES, COMMANDS, NO_ERROR_SHOWN, Entry
from memory_bank.capture.programs import Call
from memory_bank.fixes.cure import Cure, shapes
from memory_bank.fixes.failed import OVERRIDES, QUIET_FLAGS, Failed, plain_words

_TRIES = 3  # commands after a failure among which its replacement stands
_MOST_CHANGED_WORDS = 4
_COMPLAINT_CHARS = 400


def find(failed: Failed, later: Sequence[Entry]) -> Cure | None:
    """Return the replacement that differs least from the command that failed."""
    found: list[Cure] = []
    for entry in _tries(failed, later)[:_TRIES]:
        if not _got_further(failed, entry):
            continue
        run = outcomes.judge(entry)
        if failed.rerun_in(run):
            break
        for bad, good in product(failed.suspects, run.calls):
            if cure := _correction(failed, bad, good, entry) or _other_form(failed, bad, good, entry):
                found.append(cure)
    return min(found, key=lambda cure: len(cure.dropped) + len(cure.added), default=None)


def _correction(failed: Failed, bad: Call, good: Call, worked: Entry) -> Cure | None:
    """Return the cure if `good` is `bad` with another flag, variable, sub-command or program."""
    dropped, added = _words_only_in(bad, good), _words_only_in(good, bad)
    if not _is_small_change(dropped, added) or not _corrects(failed, bad, good, dropped):
        return None
    return failed.cure(bad, [good.step.text], worked)._replace(kind="replacement", dropped=dropped, added=added)


def _other_form(failed: Failed, bad: Call, good: Call, worked: Entry) -> Cure | None:
    """Return the cure if `good` asks the same program for the same thing, in another form."""
    if _purpose(bad) != _purpose(good) or bad.is_check or bad.program in programs.READERS or not failed.key:
        return None
    dropped, added = _shapes_only_in(bad, good), _shapes_only_in(good, bad)
    if not dropped or not _is_small_change(dropped, added):
        return None
    if not _keeps_every_name(bad, worked) and not _drops_the_cause(failed, dropped, added):
        return None
    return failed.cure(bad, [worked.text], worked)._replace(kind="replacement", dropped=dropped, added=added)


def _got_further(failed: Failed, entry: Entry) -> bool:
    """Return True if a later line worked, or ran a check that could not start before, whatever that then found."""
    run = outcomes.judge(entry)
    if run.verdict == "passed" or entry.detail == NO_ERROR_SHOWN:
        return True
    return bool(run.failing_checks) and failed.never_started


def _tries(failed: Failed, entries: Sequence[Entry]) -> list[Entry]:
    """Return the commands before the next edit, without those that only look around with other programs."""
    suspects = {call.program for call in failed.suspects}
    tries = []
    for entry in takewhile(lambda entry: entry.kind not in CHANGES, entries):
        calls = programs.calls(entry.text) if entry.kind in COMMANDS else []
        if any(call.role != "look" or call.program in suspects for call in calls):
            tries.append(entry)
    return tries


def _is_subject(word: str) -> bool:
    """A path, a number or a quoted text: what a command is run on, and not how."""
    if word.startswith("-") or programs.is_assignment(word):
        return False
    return any(sign in word for sign in "/.'\"$") or word.isdecimal()


def _words_only_in(call: Call, other: Call) -> list[str]:
    others = plain_words(other)
    return [word for word in plain_words(call) if word not in others and not _is_subject(word)]


def _shapes_only_in(call: Call, other: Call) -> list[str]:
    others = shapes(other.step.words)
    return [word for word in shapes(plain_words(call)) if word not in others]


def _purpose(call: Call) -> tuple[str, ...]:
    """Return a call's folder, role, program and sub-commands."""
    return (call.folder, call.role, call.program, *takewhile(str.isalpha, call.arguments))


def _keeps_every_name(bad: Call, worked: Entry) -> bool:
    """Return True if each part of the failed call's paths and addresses is still in the line that worked."""
    subjects = " ".join(word for word in bad.arguments if _is_subject(word) and shapes([word]))
    names = set(re.findall(r"\w+", subjects))
    return bool(names) and names <= set(re.findall(r"\w+", worked.text))


def _drops_the_cause(failed: Failed, dropped: list[str], added: list[str]) -> bool:
    """Return True if the error names each word that is gone, and no file merely took another's place."""
    named = {word.strip("'\"`:,.-") for word in failed.output[:_COMPLAINT_CHARS].split()} - {""}
    is_swap = bool(added) and not all(word.startswith("-") for word in dropped)
    return not is_swap and all(word.strip("-") in named for word in dropped)


def _is_small_change(dropped: list[str], added: list[str]) -> bool:
    return 0 < len(dropped) + len(added) <= _MOST_CHANGED_WORDS and OVERRIDES.isdisjoint(added)


def _corrects(failed: Failed, bad: Call, good: Call, dropped: list[str]) -> bool:
    """Whether `good` does what `bad` was meant to do."""
    has_same_purpose = bad.role == good.role or (bad.is_check and good.is_check)
    if bad.folder != good.folder or not has_same_purpose:
        return False
    if failed.run.failing_checks:
        return _runs_the_same_check(bad, good)
    if failed.is_bad_usage:
        return _answers_complaint(failed.output, bad, good, dropped)
    # What is left is the same command with a flag or a variable added.
    if dropped or bad.program != good.program or bad.program in programs.READERS:
        return False
    return _operands_of(bad) == _operands_of(good) - set(_words_only_in(good, bad)) and (
        failed.never_started or bool(failed.key)
    )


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
    complaint = output[:_COMPLAINT_CHARS]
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
