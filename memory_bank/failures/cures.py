"""Finds what got a chat past an error, and looks that cure up when another chat meets the same error."""

import os
import re
import sqlite3
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import lru_cache
from itertools import product, takewhile
from typing import NamedTuple, TypeVar

from memory_bank import state_file, text
from memory_bank.bank.model import Bank
from memory_bank.chats import command_lines, declared, journal, outcomes, summaries
from memory_bank.chats.command_lines import Call
from memory_bank.chats.journal import CHANGES, COMMANDS, NO_ERROR_SHOWN, Entry, Kind
from memory_bank.failures import tables
from memory_bank.failures.tables import Cure, command_step, word_shapes
from memory_bank.text import dates

T = TypeVar("T")

_JOURNALS_READ = 3

_LOOKAHEAD = 30  # entries; a pass that comes later has too many possible reasons

QUIET_FLAGS = frozenset(("-q", "-qq", "-v", "-vv", "-x", "-s", "--quiet", "--verbose", "-count=1", "time"))
# These silence a safeguard. Whoever allowed one did so for that once.
OVERRIDES = frozenset(("--force", "--force-with-lease", "--no-verify", "--insecure", "--admin", "sudo", "HUSKY=0"))

# What differs between two runs of one error.
_VARYING = r"""(?x)
    (?<!\S) \S++\ ->\ \S++ (?=\ \()                                                        # two branches of a push
  | (?P<temporary> (?:/private)? (?:/tmp|/var/folders|/var/tmp|[A-Z]:\\\S*?\\Temp) [/\\] [^\s'":,)\]]* )
  | (?P<folders> (?<![\w.]) (?:file://|~|[A-Z]:|[\w.@+-]++)? (?:[/\\][\w.@+-]++(?=[/\\]))* [/\\] (?=[\w.@+-]) )
  | \d{4}-\d\d-\d\d (?:[T\ ]\d\d[:_]\d\d[:_]\d\d[\d.,_]*Z?)? | \d\d?:\d\d:\d\d[\d.,]*      # dates and times
  | \b\d[\d.]*+\ ?(?:ms|s|secs?|seconds)\b                                                 # durations
  | 0x[0-9a-fA-F]* | \b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b | \b(?=[a-f]*\d)[0-9a-f]{7,64}\b
  | \b(?:\d{1,3}\.){3}\d{1,3}\b (?:['"]?,\ ?\d+)?                                          # addresses
  | (?i:\b(?:pid|process|port|line|column|col|thread|goroutine|seed|not\ ok)\b) [\ :=\#'"(]{0,3} \d+
  | (?<='\ )\(\d+\)                                                                        # thread 'main' (4312)
  | (?<=\S):\d+ | \[\d+\] | \(\d+,\d+\) | ^\d+\ (?=\|)                                     # places in a file
"""

_TRIES = 3  # commands after a failure among which its replacement stands
_MOST_CHANGED_WORDS = 4
_COMPLAINT_CHARS = 400

_MOST_STEPS = 3
_SHORT_ANSWER_CHARS = 400
_VERBS: dict[Kind, str] = {"edit": "edited", "delete": "deleted"}
_GIT_REPAIRS = ("pull", "fetch", "merge", "rebase", "submodule", "read-tree", "update-index", "gc", "prune", "lfs")
_OTHER_CODE = ("stash", "checkout", "switch", "restore", "reset", "revert", "clean")  # git then tests something else


class CuredFailure(NamedTuple):
    """A cure, with the failure that it was learnt from."""

    failure: Entry
    cure: Cure


class FailedCommand:
    """A failed command line, with the calls of which one is to blame."""

    def __init__(self, entry: Entry) -> None:
        self.output = entry.detail
        self.run = outcomes.judge(entry)
        self.never_started = outcomes.never_started(entry)
        self.suspects = _suspects(self.run, self.output)

    @property
    def key(self) -> str:
        """Return what is the same whenever this program fails for this cause, or "" if there is nothing to learn."""
        if self.run.verdict != "failed" or not self.suspects or not outcomes.cause_lines(self.output):
            return ""
        suspect = self.suspects[-1]
        if suspect.program in command_lines.READERS and not self.is_bad_usage:  # such as a file that is not there
            return ""
        return f"{suspect.program} {error_signature(self.output)[-1]}"

    @property
    def is_bad_usage(self) -> bool:
        return any(map(outcomes.says_bad_usage, self.output.split("\n")[:4]))

    def rerun_in(self, run: outcomes.Run) -> Call | None:
        """Return the call that failed, if another line runs it again."""
        if not self.suspects:
            return None
        suspect = self.suspects[-1]
        for call in run.calls:
            if call.folder == suspect.folder and plain_words(call) == plain_words(suspect):
                return suspect
        return None

    def cure(self, call: Call, steps: list[str], worked: Entry) -> Cure:
        """Return a cure for one of this line's calls."""
        return Cure(
            kind="command",
            causes=error_signature(self.output),
            error=text.one_line(outcomes.main_cause(self.output), 140),
            program=call.program,
            folder=call.folder,
            failed=call.step.text,
            steps=steps,
            time=worked.time,
        )


def best_cure(bank: Bank, failure: Entry, own_key: str) -> Cure | None:
    """Return the best cure that another chat found for this failure. This never waits for the index, nor builds it."""
    causes = error_signature(failure.detail)
    if not causes:
        return None
    calls = command_lines.calls(failure.text)
    fitting = []
    for cure in [
        *_query_index(bank, lambda database: tables.cures_for_causes(database, causes)),
        *_cures_in_journals(bank, own_key),
    ]:
        if cure.chat != own_key and cure.applies_to(calls, causes) and not _is_forgotten(bank, cure):
            fitting.append(cure)
    return tables.most_used_cure(fitting) if fitting else None


def was_met_before(bank: Bank, failure: Entry, own_key: str) -> bool:
    """Return True if the same program failed for the same cause in another chat."""
    key = FailedCommand(failure).key
    chats = _query_index(bank, lambda database: tables.chats_that_met(database, key)) if key else []
    return any(chat != own_key for chat in chats)


def find_cures(entries: Sequence[Entry]) -> Iterator[CuredFailure]:
    """Yield each failure of a chat that it got past, with the cure."""
    entries = [entry for entry in entries if entry.kind != "read"]
    for position, entry in enumerate(entries):
        if entry.kind != "failed":
            continue
        later = entries[position + 1 : position + 1 + _LOOKAHEAD]
        cure = _cure_for(entry, later)
        if cure and cure.causes:
            yield CuredFailure(entry, cure)


def plain_words(call: Call) -> list[str]:
    """Return a call's words without flags such as `-v`. A look keeps them, since to `grep -v` they matter."""
    if call.role == "look":
        return list(call.step.words)
    return [word for word in call.step.words if word not in QUIET_FLAGS]


def error_signature(output: str) -> list[str]:
    """Return a checksum for each line that names a cause, whatever its times, pids, ports, lines and folders."""
    lines = outcomes.cause_lines(output) or outcomes.last_lines(output)
    return [_checksum(_without_varying_parts(line)) for line in lines]


def _is_forgotten(bank: Bank, cure: Cure) -> bool:
    from memory_bank.chats import records  # slow to load, and most failures have no cure

    return records.is_forgotten(bank, cure.chat)


def _query_index(bank: Bank, query: Callable[[sqlite3.Connection], list[T]]) -> list[T]:
    path = bank.private_file(state_file.INDEX_FILE)
    if not os.path.exists(path):
        return []

    try:
        with closing(sqlite3.connect(path, timeout=0.1)) as database:
            return query(database)
    except (sqlite3.DatabaseError, ValueError, TypeError):  # the next `stop` rebuilds it
        return []


def _cures_in_journals(bank: Bank, own_key: str) -> Iterator[Cure]:
    """Yield the cures of chats that never reached `stop`."""
    others = [key for key in journal.pending_keys(bank) if key != own_key]
    for key in others[:_JOURNALS_READ]:
        if not journal.read(journal.path_of(bank, key)).may_hold("failed"):
            continue
        from memory_bank.chats import records

        for cured in find_cures(records.load_current(bank, key).entries):
            yield cured.cure._replace(chat=key)


def _cure_for(failure: Entry, later: Sequence[Entry]) -> Cure | None:

    failed = FailedCommand(failure)
    if failed.run.verdict != "failed":
        return None
    return _find_replacement(failed, later) or _find_repair(failed, later)


def _suspects(run: outcomes.Run, output: str) -> list[Call]:
    """Return the calls of which one failed."""
    if run.failing_checks:
        return run.failing_checks
    named_in_output = [call for call in run.calls if f"\n{call.program}: " in f"\n{output}"]
    doing_something = [call for call in run.calls if call.program not in command_lines.READERS]
    return named_in_output or doing_something or run.calls[:1]


@lru_cache(maxsize=4096)
def _without_varying_parts(line: str) -> str:
    """Return a line without what varies, as `error: db.py# took #` for `error: src/db.py:4 took 31ms`."""
    if line.endswith("..."):  # pytest cuts its summary to the terminal's width; the whole stands on another line
        line = line.partition(" - ")[0]
    line = re.sub(_VARYING, _placeholder, line[:300]).strip("=_- ")
    return " ".join(line.split())[:160]


def _placeholder(match: re.Match[str]) -> str:
    """Return "#" for a part that varies between runs, but drop folders, and keep a temporary file's chosen name."""
    if match["folders"]:
        return ""
    if match["temporary"]:
        name = match["temporary"].replace("\\", "/").rpartition("/")[2]
        if _is_chosen_name(name):
            return name
    return "#"


def _is_chosen_name(name: str) -> bool:
    """Return True for a name such as `db.py`, and False for a generated one such as `tmpa8x2.py`."""
    stem, _, suffix = name.partition(".")
    if stem.startswith("tmp") or not stem.islower():
        return False
    return stem.replace("_", "").replace("-", "").isalpha() and suffix.isalpha()


def _checksum(line: str) -> str:
    data = line.encode(errors="replace")
    return f"{zlib.crc32(data):08x}{zlib.adler32(data):08x}"


def _find_replacement(failed: FailedCommand, later: Sequence[Entry]) -> Cure | None:
    """Return the cure by a nearly equal command that worked soon after, with no edit between."""
    found: list[Cure] = []
    for entry in _next_commands(failed, later)[:_TRIES]:
        if not _got_further(failed, entry):
            continue
        run = outcomes.judge(entry)
        if failed.rerun_in(run):
            break
        for bad, good in product(failed.suspects, run.calls):
            if cure := _correction(failed, bad, good, entry) or _other_form(failed, bad, good, entry):
                found.append(cure)
    return min(found, key=lambda cure: len(cure.dropped) + len(cure.added), default=None)


def _correction(failed: FailedCommand, bad: Call, good: Call, worked: Entry) -> Cure | None:
    """Return the cure if `good` is `bad` with another flag, variable, sub-command or program."""
    dropped, added = _words_only_in(bad, good), _words_only_in(good, bad)
    if not _is_small_change(dropped, added) or not _corrects(failed, bad, good, dropped):
        return None
    return failed.cure(bad, [good.step.text], worked)._replace(kind="replacement", dropped=dropped, added=added)


def _other_form(failed: FailedCommand, bad: Call, good: Call, worked: Entry) -> Cure | None:
    """Return the cure if `good` asks the same program for the same thing, in another form."""
    if (
        _call_purpose(bad) != _call_purpose(good)
        or bad.is_check
        or bad.program in command_lines.READERS
        or not failed.key
    ):
        return None
    dropped, added = _shapes_only_in(bad, good), _shapes_only_in(good, bad)
    if not dropped or not _is_small_change(dropped, added):
        return None
    if not _keeps_every_name(bad, worked) and not _drops_the_cause(failed, dropped, added):
        return None
    return failed.cure(bad, [worked.text], worked)._replace(kind="replacement", dropped=dropped, added=added)


def _got_further(failed: FailedCommand, entry: Entry) -> bool:
    """Return True if a later line worked, or ran a check that could not start before, whatever that then found."""
    run = outcomes.judge(entry)
    if run.verdict == "passed" or entry.detail == NO_ERROR_SHOWN:
        return True
    return bool(run.failing_checks) and failed.never_started


def _next_commands(failed: FailedCommand, entries: Sequence[Entry]) -> list[Entry]:
    """Return the commands before the next edit, without those that only look around with other programs."""
    suspects = {call.program for call in failed.suspects}
    tries = []
    for entry in takewhile(lambda entry: entry.kind not in CHANGES, entries):
        calls = command_lines.calls(entry.text) if entry.kind in COMMANDS else []
        if any(call.role != "look" or call.program in suspects for call in calls):
            tries.append(entry)
    return tries


def _is_target(word: str) -> bool:
    """Return True for a path, a number or a quoted text: what a command is run on, and not how."""
    if word.startswith("-") or command_lines.is_assignment(word):
        return False
    return any(sign in word for sign in "/.'\"$") or word.isdecimal()


def _words_only_in(call: Call, other: Call) -> list[str]:
    others = plain_words(other)
    return [word for word in plain_words(call) if word not in others and not _is_target(word)]


def _shapes_only_in(call: Call, other: Call) -> list[str]:
    others = word_shapes(other.step.words)
    return [word for word in word_shapes(plain_words(call)) if word not in others]


def _call_purpose(call: Call) -> tuple[str, ...]:
    """Return a call's folder, role, program and sub-commands."""
    return (call.folder, call.role, call.program, *takewhile(str.isalpha, call.arguments))


def _keeps_every_name(bad: Call, worked: Entry) -> bool:
    """Return True if each part of the failed call's paths and addresses is still in the line that worked."""
    targets = " ".join(word for word in bad.arguments if _is_target(word) and word_shapes([word]))
    names = set(re.findall(r"\w+", targets))
    return bool(names) and names <= set(re.findall(r"\w+", worked.text))


def _drops_the_cause(failed: FailedCommand, dropped: list[str], added: list[str]) -> bool:
    """Return True if the error names each word that is gone, and no file merely took another's place."""
    named = {word.strip("'\"`:,.-") for word in failed.output[:_COMPLAINT_CHARS].split()} - {""}
    is_swap = bool(added) and not all(word.startswith("-") for word in dropped)
    return not is_swap and all(word.strip("-") in named for word in dropped)


def _is_small_change(dropped: list[str], added: list[str]) -> bool:
    return 0 < len(dropped) + len(added) <= _MOST_CHANGED_WORDS and OVERRIDES.isdisjoint(added)


def _corrects(failed: FailedCommand, bad: Call, good: Call, dropped: list[str]) -> bool:
    """Return True if `good` does what `bad` was meant to do."""
    has_same_purpose = bad.role == good.role or (bad.is_check and good.is_check)
    if bad.folder != good.folder or not has_same_purpose:
        return False
    if failed.run.failing_checks:
        return _runs_the_same_check(bad, good)
    if failed.is_bad_usage:
        return _answers_complaint(failed.output, bad, good, dropped)
    # What is left is the same command with a flag or a variable added.
    if dropped or bad.program != good.program or bad.program in command_lines.READERS:
        return False
    return _operands_of(bad) == _operands_of(good) - set(_words_only_in(good, bad)) and (
        failed.never_started or bool(failed.key)
    )


def _operands_of(call: Call) -> set[str]:
    return {operand.removesuffix("...").rstrip("/") for operand in call.operands}


def _runs_the_same_check(bad: Call, good: Call) -> bool:
    """Return True if both check the same. A run that passes with other arguments may have left the fault out."""
    if bad.program != good.program or bad.role == "lint":
        return False
    if bad.role == "build":
        targets = {operand for operand in _operands_of(bad) if _is_target(operand)}
        return bool(targets) and targets <= _operands_of(good)
    return set(bad.arguments) - QUIET_FLAGS == set(good.arguments) - QUIET_FLAGS


def _answers_complaint(output: str, bad: Call, good: Call, dropped: list[str]) -> bool:
    """Return True if the word that the error names is gone, and the rest is alike."""
    complaint = output[:_COMPLAINT_CHARS]
    if not any(_bare_name(word) in complaint for word in dropped):
        return False
    if bad.program != good.program:
        return bool(bad.arguments) and bad.arguments == good.arguments
    if all(word.startswith("-") for word in dropped):
        verbs = [operand for operand in bad.operands[:2] if not _is_target(operand)]
        return verbs == good.operands[: len(verbs)]
    return True


def _bare_name(word: str) -> str:
    """Return `color` for `--color=auto`, as an error would name it."""
    return command_lines.program_name(word).lstrip("-").partition("=")[0]


def _find_repair(failed: FailedCommand, later: Sequence[Entry]) -> Cure | None:
    """Return the cure by a few edits or commands, after which the command that failed passed."""
    between: list[Entry | Call] = []  # edits and calls, in order
    for position, entry in enumerate(later):
        if entry.kind in CHANGES and summaries.is_work(entry):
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
            return _repair_from(failed, rerun, between, later[position:])
    return None


def _calls_before(rerun: Call | None, calls: list[Call]) -> list[Call]:
    if not rerun:
        return calls
    return list(takewhile(lambda call: plain_words(call) != plain_words(rerun), calls))


def _repair_from(failed: FailedCommand, rerun: Call, between: list[Entry | Call], rest: Sequence[Entry]) -> Cure | None:
    """Return the cure that the steps between a failure and its pass make. `rest` starts with the line that passed."""
    calls = [each for each in between if isinstance(each, Call)]
    edited = [each.text for each in between if isinstance(each, Entry)]
    if any(map(_changes_code_unseen, calls)):
        return None
    if edited and rerun.role == "lint":  # a linter says itself which file to edit
        return None
    steps = _repair_steps(failed, between, has_edits=bool(edited))
    if not 0 < len(steps) <= _MOST_STEPS:  # with nothing done it is flaky, and of many steps we cannot tell the one
        return None
    cure = failed.cure(rerun, steps, rest[0])
    if edited:  # the files alone do not say what was wrong
        return cure._replace(kind="edit", explanation=_explanation(rest))
    return cure


def _changes_code_unseen(call: Call) -> bool:
    if call.role == "git":
        return call.verb in _OTHER_CODE
    return call.role == "action" and call.program in command_lines.READERS  # such as `sed -i` or `echo >`


def _repair_steps(failed: FailedCommand, between: list[Entry | Call], *, has_edits: bool) -> list[str]:
    """Return what can have mattered, in words, and each thing once."""
    steps = []
    for done in between:
        if isinstance(done, Entry):
            steps.append(f"{_VERBS[done.kind]} {done.text}")
        elif _can_have_mattered(done, failed, has_edits=has_edits):
            steps.append(command_step(text.clip(done.step.text, 200)))
    return list(dict.fromkeys(steps))


def _can_have_mattered(call: Call, failed: FailedCommand, *, has_edits: bool) -> bool:
    """Return True unless the call is a look, another check, or one that the failed line had run already."""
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
    """Return what the chat said next, if that was short and came before the next prompt."""
    for entry in rest:
        if entry.kind == "prompt":
            break
        if entry.kind in ("answer", "done"):
            said = declared.without_lines(entry.text)
            return text.one_line(said) if len(said) < _SHORT_ANSWER_CHARS else ""
    return ""


def is_real_failure(command: Entry) -> bool:
    """Return True if a command went wrong, and did not merely end with a code other than 0."""
    return outcomes.judge(command).verdict == "failed"


def describe_cure(cure: Cure) -> str:
    """Return when a chat met the error and what got it past, as lines for the data frame."""

    when = f"On {dates.day(cure.time)}, in chat {cure.chat}"
    rows = [f"{when}, `{text.clip(cure.failed, 120)}` failed this way; {cure.advice}."]
    if cure.explanation:
        rows.append(f"It then said: {cure.explanation}")
    return "\n".join(rows)
