"""A plan's text, line by line: its sections, and fields such as Verify and After with their values."""

import os
import re
from typing import NamedTuple

from memory_bank import text
from memory_bank.bank import plan_headings
from memory_bank.errors import MemoryBankError
from memory_bank.text import markdown

# **Verify:** `make test`, or __After__: 1, 2
_FIELD = re.compile(
    r"""
    (?P<emphasis>[*_]{0,2})
    (?P<name>after|depends[ ]on|verify|setup|status|before)
    [*_]{0,2} \s? [:：] (?P=emphasis)?      # the emphasis may close on either side of the colon
    \s* (?P<value>.*)
    """,
    re.IGNORECASE | re.VERBOSE,
)
_MARKER = re.compile(r"<!--\s*/?mb-(?:stage|task):\s*\w{1,12}\s*-->")  # <!-- mb-stage:2 -->
_RULE = re.compile(r"\s*(?:-{3,}|={3,})\s*")
_NONE = ("none", "nothing", "-", "—", "–", "n/a")


class Field(NamedTuple):
    line: int
    name: str  # in lower case
    value: str


class Source:
    """A plan's text, line by line, from which its sections and fields such as Verify and After are read."""

    def __init__(self, file: str, content: str) -> None:
        self.file = file
        self.front_matter, body = markdown.split_front_matter(content)
        lines_above = content.count("\n", 0, len(content) - len(body))
        self.rows = [""] * lines_above + body.split("\n")  # padded, so that line numbers are the file's

    def error(self, line: int, message: str) -> MemoryBankError:
        return MemoryBankError(f"{self.file}:{line}: {message}")

    def sections(self) -> list[markdown.Section]:
        content = "\n".join(_without_rules(self.rows))
        last = markdown.sections(f"{content}\n\n# end")[-1]
        if last.number <= len(self.rows):  # the added heading was taken for code
            seen = last.lines[-1].number if last.lines else last.number
            raise self.error(seen, "a code fence from here on is never closed, and hides the rest; close it")
        return markdown.sections(content)

    def between(self, first: int, stop: int) -> str:
        """Return the text from line `first` up to line `stop`."""
        return _MARKER.sub("", "\n".join(self.rows[first - 1 : stop - 1])).strip()

    def fields(self, sections: list[markdown.Section]) -> list[Field]:
        found = []
        for section in sections:
            for line in section.lines:
                raw = self.rows[line.number - 1]  # not the section's text: a command may hold `<!--`
                if match := _FIELD.match(markdown.without_bullet(raw.strip().lstrip(">"))):
                    found.append(Field(line.number, match["name"].lower(), match["value"].strip()))
        return found

    def commands(self, field: Field) -> list[str]:
        """Return the command of a Setup or Verify field in a list, which is empty if the field says "none"."""
        if field.value.lower().strip("`. ") in _NONE:
            return []
        command = self._inline_code(field) if field.value else self._fenced_code(field.line)
        if not command or "\0" in command:
            name = field.name.title()
            raise self.error(field.line, f"{name} needs a command in backticks, as in **{name}:** `make`")
        return [command]

    def _inline_code(self, field: Field) -> str:
        opened = field.value.lstrip("`")
        ticks = field.value.removesuffix(opened)
        if not ticks or ticks not in opened:
            return ""
        command, _, rest = opened.partition(ticks)
        if "`" in rest:
            name = field.name.title()
            raise self.error(field.line, f"{name} has more than one piece of code; give each command its own line")
        return command.strip()

    def _fenced_code(self, line: int) -> str:
        """Return the code block that follows this line, as a script that stops at its first failure."""
        script = "\n".join(_leading_block(self.rows[line:])).strip()
        if "\n" in script and os.name == "posix":
            return f"set -e\n{script}"
        return script

    def dependencies(self, field: Field) -> list[str]:
        """Return the ids of the stages that an After field names."""
        value = field.value.partition("<!--")[0].lower().strip("`*_. ")
        without_remarks = re.sub(r"\([^()]*\)", "", value)
        words = re.findall(r"[^\s,;&+#`\[\]]+", without_remarks)
        if len(words) == 1 and words[0] in _NONE:
            return []
        found = _stage_ids(words)
        if not found:
            given = text.one_line(value, 40)
            raise self.error(field.line, f"After has {given!r}; give stage numbers, as in 1, 2, or none")
        return found


def _without_rules(rows: list[str]) -> list[str]:
    """Blank out horizontal rules, since Markdown would read a field just above one as a heading."""
    kept = []
    previous = ""
    for row in rows:
        if _RULE.fullmatch(row) and not plan_headings.read(previous.lstrip("# ")):
            kept.append("")
        else:
            kept.append(row)
        previous = row
    return kept


def _leading_block(rows: list[str]) -> list[str]:
    """Return the rows inside the closed code fence that these rows begin with, after any blank ones."""
    start = next((index for index, row in enumerate(rows) if row.strip()), None)
    if start is None:
        return []
    fence = markdown.fence_after(rows[start])
    if not fence:
        return []
    for end in range(start + 1, len(rows)):
        if not markdown.fence_after(rows[end], fence):
            return rows[start + 1 : end]
    return []


def _stage_ids(words: list[str]) -> list[str]:
    """Return the ids in words such as "stages 1-3 and 5", or none at all if one word is not understood."""
    found: list[str] = []
    for word in words:
        if span := re.fullmatch(r"(\d{1,3})[-–—](\d{1,3})", word):
            first, last = sorted(map(int, span.groups()))
            found += map(str, range(first, last + 1))
        elif re.fullmatch(plan_headings.NUMBER, word):
            found.append(plan_headings.stage_id(word))
        elif word != "and" and word.removesuffix("s") not in plan_headings.KINDS:
            return []
    return found
