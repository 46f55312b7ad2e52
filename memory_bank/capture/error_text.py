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
_COUNTED = ("failed", "fail", "passed", "failing", "error", "errors", "problems", "expect()")
_FIRST_CAUSES = 6
_LAST_CAUSES = 8
_LINE_CHARS = 300


def causes(output: str) -> list[str]:
    """The first and the last lines that name a fault. Never a runner's closing line, which every failure shares."""
    lines = _lines(output)
    return list(dict.fromkeys(lines[index] for index in _naming_a_fault(lines)))


def last_words(output: str) -> list[str]:
    """The last lines that say anything, for an output in which no line is known to name a fault."""
    ending = [line for line in _lines(output)[-6:] if not _is_wordless(line)]
    telling = [line for line in ending if not _is_noise(line) and not runners.closing(line)]
    return telling[-3:]


def most_telling(output: str) -> str:
    """The last cause. One that names no fault by itself comes after the line that announces it with a colon."""
    lines = causes(output) or last_words(output)
    if len(lines) > 1 and lines[-2].endswith(":") and not _names_a_fault(lines[-1]):
        return " ".join(lines[-2:])
    return lines[-1] if lines else ""


def headline(output: str, limit: int) -> str:
    """The names of the tests that failed, or else the causes, or else the runner's count."""
    failures = [each for each in runners.read(output) if each.summary.result == "failed"]
    named = [each.line for each in failures if each.summary.scope == "cause"]
    counts = [each.line for each in failures if each.summary.scope != "cause"]
    lines = named or causes(output) or counts or last_words(output)
    return text.one_line(" | ".join(lines[-2:]), limit)


def condense(output: str) -> str:
    """A long output's two ends, and between them the lines that name a fault or give a runner's summary."""
    lines = _lines(output)
    every = range(len(lines))
    kept = {*every[:3], *_naming_a_fault(lines), *_giving_a_summary(lines, output), *every[-5:]}
    rows = []
    for previous, index in pairwise([-1, *sorted(kept)]):
        left_out = index - previous - 1
        if left_out:
            rows.append(f"[… {left_out:,} lines left out …]")
        rows.append(_shortened(lines[index]))
    return "\n".join(rows)


def _giving_a_summary(lines: list[str], output: str) -> list[int]:
    """The last place of each line that is a runner's summary."""
    summaries = {each.line for each in runners.read(output)}
    last_places = {line: index for index, line in enumerate(lines) if line in summaries}
    return list(last_places.values())


def _shortened(line: str) -> str:
    if len(line) <= _LINE_CHARS:
        return line
    # Cut between words: half a token would no longer be recognised as a secret.
    return line[:_LINE_CHARS].rpartition(" ")[0] + " …"


def _lines(output: str) -> list[str]:
    stripped = (row.strip() for row in output.split("\n"))
    return [line for line in stripped if line]


def _naming_a_fault(lines: list[str]) -> list[int]:
    """The places of the first and the last lines that name a fault."""
    found = _with_fault(lines)
    # Tests that pass log errors too, so a log's lines count only where there is nothing else.
    not_logged = [index for index in found if not _is_logged(lines[index])]
    if not_logged:
        found = not_logged
    first, rest = found[:_FIRST_CAUSES], found[_FIRST_CAUSES:]
    return first + rest[-_LAST_CAUSES:]


def _with_fault(lines: list[str]) -> list[int]:
    """A line that ends in a colon brings the next three. What came before a runner's "all passed" is no cause."""
    found: list[int] = []
    following = 0
    for index, whole in enumerate(lines):
        line = whole[:_LINE_CHARS]
        names_fault = _names_a_fault(line)
        if not names_fault and not following:
            continue
        if _is_wordless(line):
            continue
        closing = runners.closing(line)
        if closing and closing.result == "passed" and closing.scope == "closing":
            found.clear()
        if closing or _is_noise(line) or _is_tally(line):
            following = 0
            continue
        found.append(index)
        if names_fault and line.endswith((":", "|-")):
            following = 3
        elif following:
            following -= 1
    return found


def _is_logged(line: str) -> bool:
    """Whether a line starts with a date or a time."""
    start = line.lstrip("[")[:8]
    separators = [char for char in start if char in ":/-"]
    return start[:2].isdecimal() and len(separators) == 2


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
    is_echoed_command = "] $ " in line[:40]
    is_frame = " +0x" in line[-12:] or line.startswith("panic(")  # of a Go stack, where every panic has the same
    return is_quoted_source or is_echoed_command or is_frame or line.lower().startswith(_NOISE)


def _is_wordless(line: str) -> bool:
    """A rule, a row of carets, or the `--` between grep's matches."""
    return not any(map(str.isalnum, line))


def _is_tally(line: str) -> bool:
    """As in `Tests: 2 failed, 7 passed`."""
    words = line.lower().replace(",", " ").split()
    return any(first.isdecimal() and second in _COUNTED for first, second in pairwise(words[:4]))
