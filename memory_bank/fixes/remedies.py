"""Cures by steps: the command that failed passed later, after a few edits or commands that can have mattered."""

from collections.abc import Sequence
from itertools import takewhile

from memory_bank import text
from memory_bank.capture import declared, digest, outcomes, programs
from memory_bank.capture.entries import CHANGES, COMMANDS, Entry, Kind
from memory_bank.capture.programs import Call
from memory_bank.fixes.cure import Cure, ran_step
from memory_bank.fixes.failed import OVERRIDES, Failed, plain_words

_MOST_STEPS = 3
_SHORT_ANSWER_CHARS = 400
_VERBS: dict[Kind, str] = {"edit": "edited", "delete": "deleted"}
_GIT_REPAIRS = ("pull", "fetch", "merge", "rebase", "submodule", "read-tree", "update-index", "gc", "prune", "lfs")
_OTHER_CODE = ("stash", "checkout", "switch", "restore", "reset", "revert", "clean")  # git then tests something else


def find(failed: Failed, later: Sequence[Entry]) -> Cure | None:
    between: list[Entry | Call] = []  # edits and calls, in order
    for position, entry in enumerate(later):
        if entry.kind in CHANGES and digest.is_work(entry):
            between.append(entry)
        if entry.kind not in COMMANDS:
            continue
        run = outcomes.judge(entry)
        rerun = failed.rerun_in(run)
        if rerun and run.verdict == "failed":  # what was tried so far did not help; this failure gets its own turn
            return None
        if run.verdict != "failed":
            between += _calls_before(rerun, run.calls)
        if rerun and run.verdict == "passed":
            return _cure_from(failed, rerun, between, later[position:])
    return None


def _calls_before(rerun: Call | None, calls: list[Call]) -> list[Call]:
    if not rerun:
        return calls
    return list(takewhile(lambda call: plain_words(call) != plain_words(rerun), calls))


def _cure_from(failed: Failed, rerun: Call, between: list[Entry | Call], rest: Sequence[Entry]) -> Cure | None:
    """`rest` starts with the line that passed."""
    calls = [each for each in between if isinstance(each, Call)]
    edited = [each.text for each in between if isinstance(each, Entry)]
    if any(map(_changes_code_unseen, calls)):
        return None
    if edited and rerun.role == "lint":  # a linter says itself which file to edit
        return None
    steps = _steps(failed, between, has_edits=bool(edited))
    if not 0 < len(steps) <= _MOST_STEPS:  # with nothing done it is flaky, and of many steps we cannot tell the one
        return None
    cure = failed.cure(rerun, steps, rest[0])
    if edited:  # the files alone do not say what was wrong
        return cure._replace(kind="edit", explanation=_explanation(rest))
    return cure


def _changes_code_unseen(call: Call) -> bool:
    if call.role == "git":
        return call.verb in _OTHER_CODE
    return call.role == "action" and call.program in programs.READERS  # such as `sed -i` or `echo >`


def _steps(failed: Failed, between: list[Entry | Call], *, has_edits: bool) -> list[str]:
    """What can have mattered, in words, and each thing once."""
    steps = []
    for done in between:
        if isinstance(done, Entry):
            steps.append(f"{_VERBS[done.kind]} {done.text}")
        elif _can_have_mattered(done, failed, has_edits=has_edits):
            steps.append(ran_step(text.clip(done.step.text, 200)))
    return list(dict.fromkeys(steps))


def _can_have_mattered(call: Call, failed: Failed, *, has_edits: bool) -> bool:
    """Not so a look, another check, or what the failed line had run already."""
    if any(earlier.step.words == call.step.words for earlier in failed.run.calls):
        return False
    if not OVERRIDES.isdisjoint(call.step.words):
        return False
    if call.fixes_code or call.role == "build":  # after an edit these are routine
        return not has_edits
    if call.role == "git":
        return call.verb in _GIT_REPAIRS
    return call.role == "action"


def _explanation(rest: Sequence[Entry]) -> str:
    """What the chat said next, if that was short and came before the next prompt."""
    for entry in rest:
        if entry.kind == "prompt":
            break
        if entry.kind in ("answer", "done"):
            said = declared.without_lines(entry.text)
            return text.one_line(said) if len(said) < _SHORT_ANSWER_CHARS else ""
    return ""
