"""A failure's output: the lines of it that name the cause."""

from itertools import pairwise

from memory_bank import text
from memory_bank.capture import runners

_SIGNS = (
    *("error", "fail", "fatal", "exception", "panic", "assert", "expected", "received", "undefined", "conflict"),
    *("cannot", "can't", "could not", "couldn't", "unable", "not found", "no such", "invalid", "denied", "refused"),
    *("rejected", "not ok", "timed out", "missing", "unknown", "illegal", "unrecognized"),
)
_STARTS = ("E ", "! ", "✗", "✖", "×", "●")
# In lower case. Stack frames, quoted source, echoed commands and advice: they say nothing of the cause.
_NOISE = (
    *("at ", 'file "', "> ", "$ ", "def ", "assert ", "raise ", "throw ", "if err", "return ", "exit code", "[… "),
    *("hint:", "note:", "help:", "usage:", "[notice]", "# ", "ℹ ", "=== run", "--- pass", "for more information"),
    *("npm err! a complete log", "npm error a complete log", "failures:", "exit status", "command failed with"),
    *("error: failed to push some refs", "× some errors were", "× some warnings were", "husky - "),
)
_FIRST, _LAST, _LINE_CHARS = 6, 8, 300


def causes(output: str) -> list[str]:
    """The first and the last lines that name a fault. Never a runner's closing line, which every failure shares."""
    lines = _lines(output)
    return list(dict.fromkeys(lines[index] for index in _naming_a_fault(lines)))


def last_words(output: str) -> list[str]:
    """For an output in which no line is known to name a fault."""
    return [line for line in _lines(output)[-6:] if not _is_noise(line) and not runners.closing(line)][-3:]


def headline(output: str, limit: int) -> str:
    """The names of the tests that failed, or else the causes, or else the runner's count."""
    said = [each for each in runners.read(output) if each.summary.result == "failed"]
    named = [each.line for each in said if each.summary.scope == "cause"]
    counts = [each.line for each in said if each.summary.scope != "cause"]
    return text.one_line(" | ".join((named or causes(output) or counts or last_words(output))[-2:]), limit)


def condense(output: str) -> str:
    """A long output's two ends, and between them the lines that name a fault or give a runner's summary."""
    lines = _lines(output)
    summaries = {each.line for each in runners.read(output)}
    every = range(len(lines))
    last_summaries = {lines[index]: index for index in every if lines[index] in summaries}
    kept = sorted({*every[:3], *_naming_a_fault(lines), *last_summaries.values(), *every[-5:]})
    rows = []
    for before, index in pairwise([-1, *kept]):
        if index - before > 1:
            rows.append(f"[… {index - before - 1:,} lines left out …]")
        rows.append(_shortened(lines[index]))
    return "\n".join(rows)


def _shortened(line: str) -> str:
    # Cut between words: half a token would no longer be recognised as a secret.
    return line if len(line) <= _LINE_CHARS else line[:_LINE_CHARS].rpartition(" ")[0] + " …"


def _lines(output: str) -> list[str]:
    return [line for row in output.split("\n") if (line := row.strip())]


def _naming_a_fault(lines: list[str]) -> list[int]:
    """Tests that pass log errors too, so a log's lines count only where there is nothing else."""
    found = _with_fault(lines)
    found = [index for index in found if not _is_logged(lines[index])] or found
    return found[:_FIRST] + found[_FIRST:][-_LAST:]


def _with_fault(lines: list[str]) -> list[int]:
    """A line that ends in a colon brings the next three. What came before a runner's "all passed" is no cause."""
    found: list[int] = []
    following = 0
    for index, whole in enumerate(lines):
        line = whole[:_LINE_CHARS]
        names_fault = _names_a_fault(line)
        if not names_fault and not following:
            continue
        closing = runners.closing(line)
        if closing and closing.result == "passed" and closing.scope == "closing":
            found.clear()
        if closing or _is_noise(line) or _is_tally(line):
            following = 0
            continue
        found.append(index)
        following = 3 if names_fault and line.endswith((":", "|-")) else max(following - 1, 0)
    return found


def _is_logged(line: str) -> bool:
    """It starts with a date or a time."""
    start = line.lstrip("[")[:8]
    return start[:2].isdecimal() and sum(char in ":/-" for char in start) == 2


def _names_a_fault(line: str) -> bool:
    lowered = line.lower()
    if "warning:" in lowered:
        return False
    return line.startswith(_STARTS) or _is_diagnostic(line) or any(sign in lowered for sign in _SIGNS)


def _is_diagnostic(line: str) -> bool:
    """As in `cart.go:3:1: x is unused`, also after a task runner's prefix."""
    for word in line.split(None, 2)[:2]:
        path, *numbers = word.removesuffix(":").split(":")
        if "." in path and len(numbers) == 2 and all(number.isdecimal() for number in numbers):
            return True
    return False


def _is_noise(line: str) -> bool:
    is_quoted_source = line.lstrip("0123456789 ").startswith(("|", "│")) or "│" in line[:12]
    return is_quoted_source or line.lower().startswith(_NOISE) or "] $ " in line[:40]


def _is_tally(line: str) -> bool:
    words = line.lower().replace(",", " ").split()
    counted = ("failed", "fail", "passed", "failing", "error", "errors", "problems", "expect()")
    return any(first.isdecimal() and second in counted for first, second in pairwise(words[:4]))
