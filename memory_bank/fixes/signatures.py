"""Telling whether two failures are the same error."""

import re
import zlib

from memory_bank.capture import error_text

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


def of(output: str) -> list[str]:
    """A checksum for each line that names a cause, in order, whatever its times, pids, ports, lines and folders."""
    lines = error_text.causes(output) or error_text.last_words(output)
    return [_checksum(_steady(line)) for line in lines]


def _steady(line: str) -> str:
    """A line without what varies, as `error: db.py# took #` for `error: src/db.py:4 took 31ms`."""
    if line.endswith("..."):  # pytest cuts its summary to the terminal's width; the whole stands on another line
        line = line.partition(" - ")[0]
    line = re.sub(_VARYING, _placeholder, line[:300]).strip("=_- ")
    return " ".join(line.split())[:160]


def _placeholder(match: re.Match[str]) -> str:
    if match["folders"]:
        return ""
    if match["temporary"]:
        name = match["temporary"].replace("\\", "/").rpartition("/")[2]
        if _is_chosen_name(name):
            return name
    return "#"


def _is_chosen_name(name: str) -> bool:
    """`db.py` is, and a generated name such as `tmpa8x2.py` is not."""
    stem, _, suffix = name.partition(".")
    if stem.startswith("tmp") or not stem.islower():
        return False
    return stem.replace("_", "").replace("-", "").isalpha() and suffix.isalpha()


def _checksum(line: str) -> str:
    data = line.encode(errors="replace")
    return f"{zlib.crc32(data):08x}{zlib.adler32(data):08x}"
