"""What a chat comes to: its goal, its files, what still fails, and what is not yet in the log."""

from collections.abc import Sequence
from functools import lru_cache

from memory_bank.bank import layouts, text
from memory_bank.capture import outcomes
from memory_bank.capture.entries import CHANGES, COMMANDS, Entry

MOST_OPEN_FAILURES = 20  # each pass is compared with them all
_FILLER = frozenset(
    """a again ahead all alright and at awesome back carry continue cool did do done fine for from go going good great
    hello hey hi it just keep last left let lets lgtm looks me next nice no now off ok okay on perfect pick please
    proceed resume retry right s sounds start stopped sure task thank thanks that the then there this try up us was we
    were what whats where with work working y yeah yep yes you
    да дальше давай нет ок привет продолжай продолжи продолжим спасибо хорошо
    继续 好的 続けて はい sigue continúa weiter""".split()  # noqa: SIM905
)
# These fail in the ordinary course of looking around.
_LOOKERS = frozenset(
    ("grep", "rg", "ls", "cat", "find", "which", "test", "[", "diff", "head", "tail", "stat", "pgrep", "pwd", "wc")
)
_QUIET = frozenset(("-q", "-qq", "-v", "-vv", "-x", "-s", "--quiet", "--verbose", "2>&1"))
_OTHER_JOBS = frozenset(("-h", "--help", "--version", "-n", "--dry-run", "-C", "-k", "-t", "--abort"))
_GIT_LOOKS = ("git status", "git diff", "git log", "git show", "git grep", "git blame")


def is_substantive(prompt: str) -> bool:
    """False for a slash command, and for "continue" and its like."""
    first = "".join(prompt.split(None, 1)[:1])
    if first.startswith("/") and "/" not in first[1:] and "." not in first:
        return False
    words = "".join(char if char.isalnum() else " " for char in prompt[:300].lower().replace("[redacted]", "")).split()
    return any(word not in _FILLER for word in words)


def goal(entries: Sequence[Entry]) -> str:
    return next((entry.text for entry in entries if entry.kind == "prompt" and is_substantive(entry.text)), "")


def last(entries: Sequence[Entry], *kinds: str) -> Entry | None:
    return next((entry for entry in reversed(entries) if entry.kind in kinds), None)


def paths(entries: Sequence[Entry], kinds: Sequence[str] = CHANGES) -> list[str]:
    """Each path once, the most recently touched first."""
    return list(dict.fromkeys(entry.text for entry in reversed(entries) if entry.kind in kinds))


def is_work(entry: Entry) -> bool:
    """Keeping the memory is not work on the project."""
    if entry.kind in CHANGES:
        return not entry.text.startswith(layouts.NATIVE_FOLDER + "/")
    return entry.kind in COMMANDS and _program(entry.text) != "mb"


def has_effect(entry: Entry) -> bool:
    """Work other than looking around."""
    if entry.kind not in COMMANDS or not is_work(entry):
        return is_work(entry)
    is_look = _program(entry.text) in _LOOKERS or entry.text.startswith(_GIT_LOOKS)
    return not is_look or any(sign in entry.text.replace("2>", "") for sign in (">", "-delete", "-exec", "xargs"))


def _program(command: str) -> str:
    words = command.partition(" && ")[2].split() if command.startswith("cd ") else command.split()
    return next((word.strip("\"'").rpartition("/")[2] for word in words if "=" not in word), "")


def failing(entries: Sequence[Entry]) -> list[Entry]:
    """Commands that failed when last run, latest first. A wider run that passed later clears a narrower failure."""
    found: dict[str, Entry] = {}
    for entry in entries:
        if entry.kind in COMMANDS and found and _is_mistyped(next(reversed(found.values()))):
            found.popitem()  # it is no news once the chat has moved on
        if entry.kind == "failed" and has_effect(entry):
            found.pop(same := " ".join(_words(entry.text)), None)
            found[same] = entry
            if len(found) > MOST_OPEN_FAILURES:
                del found[next(iter(found))]
        elif entry.kind == "passed":
            found = {command: failure for command, failure in found.items() if not covers(entry.text, command)}
    return list(reversed(found.values()))


def _is_mistyped(failure: Entry) -> bool:
    program = _program(failure.text)
    return any(sign in failure.detail for sign in (f"{program}: command not found", f"{program}: not found"))


@lru_cache(maxsize=256)
def _words(command: str) -> list[str]:
    words = outcomes.bare(command).replace("python3 ", "python ").replace("python -m pytest", "pytest").split()
    return [word for word in words if word not in _QUIET]


def covers(passed: str, failed: str) -> bool:
    """`pytest` covers `pytest -x tests/a.py`; `pytest --version` and `pytest -k other` do not."""
    wide, narrow = _words(passed), _words(failed)
    rest = narrow[len(wide) :]
    only_narrows = all("/" in word or "::" in word or "." in word for word in rest) or rest[:1] in (["-k"], ["-t"])
    is_wider = narrow[: len(wide)] == wide and (not rest or (only_narrows and "test" in passed))
    return is_wider or adds_flags(passed, failed)


def adds_flags(passed: str, failed: str) -> bool:
    """As `gcc m.c -lm` does to `gcc m.c`. A test runner's flag may just leave the failing test out."""
    longer, shorter = _words(passed), _words(failed)
    added = longer[len(shorter) :]
    is_flagged = longer[: len(shorter)] == shorter and "".join(added[:1]).startswith("-")
    return is_flagged and len(shorter) > 1 and "test" not in failed and _OTHER_JOBS.isdisjoint(added)


def error_line(output: str, limit: int) -> str:
    """The lines of a failure's output that say most."""
    lines = [line.strip() for line in output.split("\n") if line.strip()]
    telling = [line for line in lines if line.startswith(("FAIL", "not ok"))]
    telling = telling or [
        line for line in lines if any(word in line.lower() for word in ("error", "fail", "fatal", "undefined"))
    ]
    return text.one_line(" | ".join(telling[:3] or lines[-2:]), limit)


def unlogged(entries: Sequence[Entry]) -> Sequence[Entry]:
    """The stretch of work since the log last heard of this chat; empty if nothing in it is worth an entry."""
    start = max((index + 1 for index, entry in enumerate(entries) if entry.kind in ("logged", "done")), default=0)
    stretch = entries[start:]
    # What trails `mb done` in the same turn, such as a commit, is part of the work that it logged.
    is_new_turn = start == 0 or entries[start - 1].kind == "logged" or last(stretch, "prompt") is not None
    has_work = any(is_work(entry) and (is_new_turn or entry.kind in CHANGES) for entry in stretch)
    return stretch if has_work or goal(stretch) else ()
