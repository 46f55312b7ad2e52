"""A failure's output: the lines of it that say what went wrong, and whether two outputs are the same error."""

import re
import zlib
from itertools import pairwise

_SIGNS = (
    *("error", "fail", "fatal", "exception", "panic", "assert", "expected", "received", "undefined", "conflict"),
    *("cannot", "can't", "could not", "couldn't", "unable", "not found", "no such", "invalid", "denied", "refused"),
    *("rejected", "not ok", "timed out", "missing", "unknown"),
)
_STARTS = ("E ", "! ", "✗", "✖", "×", "●")
# Stack frames, quoted source, tallies and advice: they vary between runs of one error, or say nothing of it.
_NOISE = ("at ", 'File "', "> ", "def ", "assert ", "raise ", "throw ", "exit code", "hint:", "[notice]", "# ", "ℹ ")
_FIRST, _LAST, _LINE_CHARS = 6, 8, 300
_VARYING = (
    r"(?P<temporary>(?:/private)?(?:/tmp|/var/folders|/var/tmp|[A-Z]:\\\S*?\\Temp)[/\\][^\s'\":,)\]]*)"
    r"|(?P<folders>(?<![\w.])(?:file://|~|[A-Z]:)?(?:[/\\][\w.@+-]++(?=[/\\]))+[/\\])"
    r"|\d{4}-\d\d-\d\d(?:[T ]\d\d[:_]\d\d[:_]\d\d[\d.,_]*Z?)?|\d\d?:\d\d:\d\d[\d.,]*"
    r"|\b\d[\d.]*+ ?(?:ms|s|secs?|seconds)\b|0x[0-9a-fA-F]*|\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b"
    r"|\b(?=[a-f]*\d)[0-9a-f]{7,64}\b|\b(?:\d{1,3}\.){3}\d{1,3}\b(?:['\"]?, ?\d+)?"
    r"|(?i:\b(?:pid|process|port|line|column|col|thread|not ok)\b)[ :=#'\"(]{0,3}\d+"
    r"|(?<=\S):\d+|\[\d+\]|\(\d+,\d+\)|^\d+ (?=\|)"
)


def _telling(lines: list[str]) -> list[int]:
    """Indexes of the first and the last lines that name a fault. A line that ends in a colon brings the next three."""
    found: dict[int, None] = {}
    following = 0
    for index, line in enumerate(lines):
        lowered = line[:_LINE_CHARS].lower()
        if line.startswith(_NOISE) or lowered.startswith(_NOISE) or _is_tally(lowered):
            following = 0
        elif line.startswith(_STARTS) or (any(sign in lowered for sign in _SIGNS) and "warning:" not in lowered):
            found[index], following = None, 3 if line.endswith((":", "|-")) else max(following - 1, 0)
        elif following:
            found[index], following = None, following - 1
    indexes = list(found)
    return indexes[:_FIRST] + indexes[_FIRST:][-_LAST:]


def _is_tally(line: str) -> bool:
    words = line.replace(",", " ").split()
    counted = ("failed", "passed", "failing", "error", "errors", "problems")
    return any(first.isdecimal() and second in counted for first, second in pairwise(words[:4]))


def _lines(output: str) -> list[str]:
    return [line for row in output.split("\n") if (line := row.strip())]


def condense(output: str) -> str:
    """A long output's two ends, and the telling lines between them."""
    lines = _lines(output)
    kept = sorted({*range(len(lines))[:3], *_telling(lines), *range(len(lines))[-5:]})
    rows = []
    for before, index in pairwise([-1, *kept]):
        rows += [f"[… {index - before - 1:,} lines left out …]"] * (index - before > 1)
        line = lines[index]
        # Cut between words: half a token would no longer be recognised as a secret.
        rows.append(line if len(line) <= _LINE_CHARS else line[:_LINE_CHARS].rpartition(" ")[0] + " …")
    return "\n".join(rows)


def _steady(match: re.Match[str]) -> str:
    name = re.split(r"[/\\]", match["temporary"] or "")[-1]
    stem, _, suffix = name.partition(".")
    is_chosen = stem.replace("_", "").replace("-", "").isalpha() and stem.islower() and not stem.startswith("tmp")
    return name if is_chosen and suffix.isalpha() else "" if match["folders"] else "#"


def signature(command: str, output: str) -> str:
    """The same for one error whatever its times, pids, ports, addresses, lines and temporary paths; "" for none."""
    lines = _lines(output)
    telling = [lines[index] for index in _telling(lines)]
    if not telling and not (telling := [line for line in lines if not line.lower().startswith("exit code")][-3:]):
        return ""
    steady = set() if _telling(lines) else {command}
    for line in telling:
        # pytest cuts its summary to the terminal's width; the whole message stands on another line.
        line = line.partition(" - ")[0] if line.endswith("...") else line
        steady.add(" ".join(re.sub(_VARYING, _steady, line[:_LINE_CHARS]).strip("=_- ").split())[:160])
    data = "\n".join(sorted(steady)).encode(errors="replace")
    return f"{zlib.crc32(data):08x}{zlib.adler32(data):08x}"
