"""Finding the cures in a chat: this failed, and that worked."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

from memory_bank import text
from memory_bank.capture import digest, error_text, outcomes, programs, runners
from memory_bank.capture.entries import CHANGES, COMMANDS, NO_ERROR_SHOWN, Entry
from memory_bank.capture.programs import Call
from memory_bank.fixes import signatures
from memory_bank.fixes.cure import Cure

_LOOKAHEAD = 30  # entries; a pass that comes later has too many possible reasons
_TRIES = 3  # commands after a failure among which its replacement stands
_MOST_CHANGED_WORDS = 4
_MOST_STEPS = 3
_VERBS = {"edit": "edited", "delete": "deleted"}
_QUIET_FLAGS = frozenset(("-q", "-qq", "-v", "-vv", "-x", "-s", "--quiet", "--verbose", "-count=1", "time"))
# These silence a safeguard. Whoever allowed one did so for that once.
_OVERRIDES = frozenset(("--force", "--force-with-lease", "--no-verify", "--insecure", "--admin", "sudo", "HUSKY=0"))
_GIT_REPAIRS = ("pull", "fetch", "merge", "rebase", "submodule", "read-tree", "update-index", "gc", "prune", "lfs")
_OTHER_CODE = ("stash", "checkout", "switch", "restore", "reset", "revert", "clean")  # git then tests something else


class Failed(NamedTuple):
    entry: Entry
    run: outcomes.Run
    suspects: list[Call]  # one of these steps failed


class Lesson(NamedTuple):
    """A cure, with the failure that it was learnt from."""

    failure: Entry
    cure: Cure


def lessons(entries: Sequence[Entry]) -> Iterator[Lesson]:
    for position, entry in enumerate(entries):
        if entry.kind != "failed" or (run := outcomes.judge(entry)).verdict != "failed":
            continue
        failed = Failed(entry, run, _suspects(entry, run))
        later = entries[position + 1 : position + 1 + _LOOKAHEAD]
        cure = _replacement(failed, later) or _remedy(failed, later)
        if cure and cure.causes:
            yield Lesson(entry, cure)


def _suspects(entry: Entry, run: outcomes.Run) -> list[Call]:
    if run.failing_checks:
        return run.failing_checks
    named = [call for call in run.calls if f"\n{call.program}: " in f"\n{entry.detail}"]
    doers = [call for call in run.calls if call.program not in programs.READERS]
    return named or doers or run.calls[:1]


def _cure(failed: Failed, call: Call, steps: list[str], worked: Entry) -> Cure:
    output = failed.entry.detail
    causes = error_text.causes(output) or error_text.last_words(output)
    return Cure(
        kind="command",
        causes=signatures.of(output),
        error=text.one_line("".join(causes[-1:]), 140),
        program=call.program,
        folder=call.folder,
        failed=call.step.text,
        steps=steps,
        time=worked.time,
    )


def _replacement(failed: Failed, later: Sequence[Entry]) -> Cure | None:
    """Nearly the same command, soon after and with no edit between. Of several, the one that differs least."""
    found: list[Cure] = []
    for entry in [entry for entry in later if entry.kind in (*COMMANDS, *CHANGES)][:_TRIES]:
        if entry.kind in CHANGES:
            break
        run = outcomes.judge(entry)
        if run.verdict != "passed" and entry.detail != NO_ERROR_SHOWN:
            continue
        if _rerun(failed, run):
            break
        for bad, good in product(failed.suspects, run.calls):
            dropped, added = _difference(bad, good), _difference(good, bad)
            if _corrects(failed, bad, good, dropped, added):
                cure = _cure(failed, bad, [good.step.text], entry)
                found.append(cure._replace(kind="replacement", dropped=dropped, added=added))
    return min(found, key=lambda cure: len(cure.dropped) + len(cure.added), default=None)


def _plain_words(call: Call) -> list[str]:
    return [word for word in call.step.words if word not in _QUIET_FLAGS or call.role == "look"]


def _is_subject(word: str) -> bool:
    """A path, a number or a quoted text: what a command is run on, and not how."""
    if word.startswith("-") or programs.is_assignment(word):
        return False
    return any(sign in word for sign in "/.'\"$") or word.isdecimal()


def _difference(call: Call, other: Call) -> list[str]:
    return [word for word in _plain_words(call) if word not in _plain_words(other) and not _is_subject(word)]


def _corrects(failed: Failed, bad: Call, good: Call, dropped: list[str], added: list[str]) -> bool:
    if not 0 < len(dropped) + len(added) <= _MOST_CHANGED_WORDS or not _OVERRIDES.isdisjoint(added):
        return False
    if bad.folder != good.folder or (bad.role != good.role and not (bad.is_check and good.is_check)):
        return False
    if failed.run.failing_checks:
        return _runs_the_same_check(bad, good)
    output = failed.entry.detail
    if any(map(runners.says_bad_usage, output.split("\n")[:4])):
        return _answers_complaint(output, bad, good, dropped)
    if dropped or bad.program != good.program or bad.program in programs.READERS:
        return False
    return _operands_of(bad) == _operands_of(good) and bool(error_text.causes(output))


def _operands_of(call: Call) -> set[str]:
    return {operand.removesuffix("...").rstrip("/") for operand in call.operands}


def _runs_the_same_check(bad: Call, good: Call) -> bool:
    """A test or a lint that passes with other arguments may just have left the fault out."""
    if bad.role == "build":
        subjects = {operand for operand in _operands_of(bad) if _is_subject(operand)}
        return bad.program == good.program and bool(subjects) and subjects <= _operands_of(good)
    same_arguments = set(bad.arguments) - _QUIET_FLAGS == set(good.arguments) - _QUIET_FLAGS
    return bad.role != "lint" and bad.program == good.program and same_arguments


def _answers_complaint(output: str, bad: Call, good: Call, dropped: list[str]) -> bool:
    """The word that the error names is gone, and the rest is alike."""
    complaint = output[:400]
    if not any(programs.name_of(word).lstrip("-").partition("=")[0] in complaint for word in dropped):
        return False
    if bad.program != good.program:
        return bool(bad.arguments) and bad.arguments == good.arguments
    if all(word.startswith("-") for word in dropped):
        verbs = [operand for operand in bad.operands[:2] if not _is_subject(operand)]
        return verbs == good.operands[: len(verbs)]
    return True


def _rerun(failed: Failed, run: outcomes.Run) -> Call | None:
    """The step that failed, if this line runs it again."""
    again = {(call.folder, *_plain_words(call)) for call in run.calls}
    last = failed.suspects[-1:]
    return next((call for call in last if (call.folder, *_plain_words(call)) in again), None)


def _remedy(failed: Failed, later: Sequence[Entry]) -> Cure | None:
    """The same command passed, after a few steps that can have mattered."""
    between: list[Entry | Call] = []
    for position, entry in enumerate(later):
        if entry.kind in CHANGES and digest.is_work(entry):
            between.append(entry)
        if entry.kind not in COMMANDS:
            continue
        run = outcomes.judge(entry)
        rerun = _rerun(failed, run)
        if run.verdict != "failed":
            between += _before(rerun, run.calls)
        if rerun and run.verdict == "passed":
            return _with_steps(failed, rerun, between, later[position:])
        if rerun and run.verdict == "failed":  # what was tried so far did not help; this failure gets its own turn
            return None
    return None


def _before(rerun: Call | None, calls: list[Call]) -> list[Call]:
    if not rerun:
        return calls
    position = next(at for at, call in enumerate(calls) if _plain_words(call) == _plain_words(rerun))
    return calls[:position]


def _with_steps(failed: Failed, rerun: Call, between: list[Entry | Call], rest: Sequence[Entry]) -> Cure | None:
    calls = [each for each in between if isinstance(each, Call)]
    edited = [each.text for each in between if isinstance(each, Entry)]
    if any(map(_changes_code_unseen, calls)) or not _is_about(failed, edited):
        return None
    has_edits = bool(edited)
    steps = list(dict.fromkeys(filter(None, (_step(each, failed, has_edits=has_edits) for each in between))))
    if not 0 < len(steps) <= _MOST_STEPS:  # with nothing done it is flaky, and of many steps we cannot tell the one
        return None
    cure = _cure(failed, rerun, steps, rest[0])
    closing = next((entry for entry in rest if entry.kind in ("answer", "done", "prompt")), None)
    explanation = closing.text if closing and closing.kind != "prompt" and len(closing.text) < 400 else ""
    return cure._replace(kind="edit" if has_edits else "command", explanation=text.one_line(explanation))


def _changes_code_unseen(call: Call) -> bool:
    if call.role == "git":
        return call.verb in _OTHER_CODE
    return call.role == "action" and call.program in programs.READERS  # such as `sed -i` or `echo >`


def _is_about(failed: Failed, edited: list[str]) -> bool:
    """A linter says the same of many files. Unless its message names the file, the next one is another error."""
    if not edited or not any(check.role == "lint" for check in failed.run.failing_checks):
        return True
    causes = " ".join(error_text.causes(failed.entry.detail))
    return all(programs.name_of(path) in causes for path in edited)


def _step(done: Entry | Call, failed: Failed, *, has_edits: bool) -> str:
    """Empty for what cannot have mattered: a look, another check, or what the failed line had run already."""
    if isinstance(done, Entry):
        return f"{_VERBS[done.kind]} {done.text}"
    if any(call.step.words == done.step.words for call in failed.run.calls):
        return ""
    if not _OVERRIDES.isdisjoint(done.step.words):
        return ""
    if done.fixes_code:
        matters = not has_edits
    elif done.role == "git":
        matters = done.verb in _GIT_REPAIRS
    else:
        matters = done.role in ("action", "build") and not (done.role == "build" and has_edits)
    return f"ran `{text.clip(done.step.text, 200)}`" if matters else ""
