"""A SpecStory file as turns, each made of prose and tool calls. Reasoning is left out.

The format escapes nothing, so a prompt or a tool's output may quote the very lines that give the file its shape.
Code fences and the turns' times tell a quotation from the real thing.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from memory_bank.hosts.imported import moment
from memory_bank.text import markdown

# Example: `_**Agent - sidechain (some-model 2026-01-16 16:48:38Z)**_`
_HEADER = re.compile(
    r"""(?x)
    _\*\* (?P<role> User | Agent | Assistant )
    (?P<sidechain> [ ]-[ ]sidechain )?
    (?: [ ]\( (?P<about> .{0,200} ) \) )?
    \*\*_ [ \t]*"""
)
_TIME = re.compile(r"(\d{4}-\d\d-\d\d)[ T_](\d\d)[:-](\d\d)(?:[:-](\d\d)(?:\.\d+)?)?(Z|[+-]\d\d:?\d\d)?")
_FENCE = re.compile(r"`{3,}[^`]*")
_TOOL_OPENING = "<tool-use "
_TOOL_CLOSINGS = ("</details></tool-use>", "</tool-use>")
_LINES_TO_NEXT_TURN = 6


class Part(NamedTuple):
    text: str
    is_tool: bool = False


class Turn(NamedTuple):
    is_user: bool
    is_sidechain: bool  # a subagent's
    about: str  # the model and the time, as far as they are given
    time: float
    parts: list[Part]


def time_in(text: str, zone: str = "") -> float:
    """The first time in a text, or 0. `zone` is for one that names none; by default it is local."""
    found = _TIME.search(text)
    if not found:
        return 0.0
    day, hour, minute, second, own_zone = found.groups()
    return moment(f"{day}T{hour}:{minute}:{second or '00'}{own_zone or zone}")


def stamp_in(text: str) -> str:
    """The first time in a text as it is written, which no reader's zone changes."""
    found = _TIME.search(text)
    return found[0] if found else ""


def is_header(line: str) -> bool:
    return _HEADER.fullmatch(line) is not None


def fence_after(line: str, fence: str) -> str:
    """Return the fence that is open after this line. SpecStory's own are backticks at the start of a line."""
    return markdown.fence_after(line, fence) if _FENCE.fullmatch(line) else fence


class Reader:
    def __init__(self, lines: list[str]) -> None:
        self._lines = lines
        self._position = next((number for number, line in enumerate(lines) if is_header(line)), len(lines))
        self._time = 0.0
        self._next_fence = 0
        self.preamble = "\n".join(lines[: self._position])

    def turns(self) -> Iterator[Turn]:
        while header := _HEADER.fullmatch(self._line()):
            self._position += 1
            about = header["about"] or ""
            time = time_in(about)
            self._time = time or self._time
            is_user = header["role"] == "User"
            parts = [part for part in self._parts(is_user=is_user) if part.text]
            yield Turn(is_user, bool(header["sidechain"]), about, time, parts)

    def _line(self) -> str:
        return self._lines[self._position] if self._has_more() else ""

    def _has_more(self) -> bool:
        return self._position < len(self._lines)

    def _parts(self, *, is_user: bool) -> Iterator[Part]:
        prose: list[str] = []
        fence = ""
        fences = 0
        while self._has_more() and not self._opens_turn(fence, fences):
            line = self._line()
            # An agent's own fence may be left open, but what follows it must still not pass for an answer.
            is_tool = not is_user and line.startswith(_TOOL_OPENING)
            is_reasoning = not is_user and line.startswith("<think><details" if fence else "<think>")
            if is_tool or is_reasoning:
                yield _prose(prose)
                prose, fence, fences = [], "", 0
            if is_tool:
                yield Part(self._take_tool(), is_tool=True)
            elif is_reasoning:
                self._skip_reasoning()
            else:
                prose.append(line)
                fence = fence_after(line, fence)
                fences += _FENCE.fullmatch(line) is not None
                self._position += 1
        yield _prose(prose)

    def _opens_turn(self, fence: str, fences: int) -> bool:
        line = self._line()
        if not is_header(line):
            return False
        if not fence:
            return True
        if fence == "```" and fences % 2 == 0:  # a block had another inside it, and both were closed
            return True
        time = time_in(line)
        if time and time >= self._time:  # what is quoted was written earlier
            return True
        return not self._is_about_to_close(fence)

    def _is_about_to_close(self, fence: str) -> bool:
        """Whether the next fence closes this one. If it does not, someone forgot to."""
        self._next_fence = max(self._next_fence, self._position)
        while self._next_fence < len(self._lines):
            line = self._lines[self._next_fence]
            if line.startswith(fence):
                return not fence_after(line, fence)
            self._next_fence += 1
        return False

    def _skip_reasoning(self) -> None:
        closing = "</details></think>" if "<details" in self._line() else "</think>"
        while self._has_more():
            line = self._line()
            self._position += 1
            if line.rstrip().endswith(closing):
                return
            if line.strip() == "</think>" and self._lines[self._position - 2].rstrip().endswith("</details>"):
                return

    def _take_tool(self) -> str:
        start = self._position
        quoted_calls = 0
        fence = ""
        self._position += 1
        while self._has_more():
            line = self._line().rstrip()
            self._position += 1
            fence = fence_after(line, fence)
            if line.startswith(_TOOL_OPENING):
                quoted_calls += 1
            elif line in _TOOL_CLOSINGS:
                if self._ends_tool(quoted_calls, fence):
                    return "\n".join(self._lines[start : self._position - 1])
                quoted_calls = max(quoted_calls - 1, 0)
        return "\n".join(self._lines[start:])

    def _ends_tool(self, quoted_calls: int, fence: str) -> bool:
        """Older versions put three backticks around any output, so an open fence alone proves nothing."""
        if not quoted_calls and not fence:
            return True
        following = self._lines[self._position : self._position + _LINES_TO_NEXT_TURN]
        next_header = next(filter(is_header, following), "")
        next_time = time_in(next_header)
        # A subagent's turns follow the call that started it, which is dated by its result.
        if next_time and self._time and " - sidechain" not in next_header:
            return next_time >= self._time
        return not quoted_calls and len(fence) == len("```")


def _prose(lines: list[str]) -> Part:
    """Without the rules that stand between turns and their parts."""
    text = "\n".join(line for line in lines if not line.startswith("<!-- message-id: ")).strip()
    text = f"\n{text}\n".removeprefix("\n---\n").removesuffix("\n---\n").strip()
    return Part("" if text == "---" else text)
