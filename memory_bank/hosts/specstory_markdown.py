"""Parsing a SpecStory file into turns, and its tool calls into entries. Reasoning and output are left out.

The format escapes nothing, so a prompt or a tool's output may quote the very lines that give the file its shape.
Code fences and the turns' times tell a quotation from the real thing.
"""

import html
import re
from collections.abc import Iterator
from typing import NamedTuple

from memory_bank.chats.journal import NO_OUTPUT, Entry, Kind
from memory_bank.hosts import claude_code
from memory_bank.hosts.base import mapping, parse_time, string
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
_TOOL_NAMES: dict[Kind, str] = {
    "ran": """bash shell execute exec_command exec_shell shell_command run_command run_shell_command run_terminal_cmd
        run_terminal_command run_in_terminal""",
    "read": "read readfile read_file view_file",
    "edit": """write edit multiedit notebookedit create strreplace multistrreplace search_replace edit_file write_file
        replace apply_patch applypatch write_to_file replace_file_content create_file replace_string_in_file""",
    "delete": "delete delete_file",
}
_TOOL_KINDS = {name: kind for kind, names in _TOOL_NAMES.items() for name in names.split()}
_PATCH_KINDS: dict[str, Kind] = {"Add": "edit", "Update": "edit", "Delete": "delete"}
_TOOL_NAME = re.compile(r'data-tool-name="([^"]*)"|Tool use: \*\*([^*]+)\*\*')
_TITLE = re.compile(r"\A\s*Tool use: \*\*[^*]+\*\*(?: •)?")
_LABELLED_PATH = re.compile(r"^(?:(?:Read|Edit|Delete) file:|Apply patch for|File:|Path:) (.+)", re.MULTILINE)
_PATCHED_PATH = re.compile(r"^\*\*(Add|Update|Delete): `(.+)`\*\*$", re.MULTILINE)
_PATH_IN_RESULT = re.compile(r"File created successfully at: (.+)|The file (.+?) has been (?:updated|overwritten)")
_PATH_KEYS = ("file_path", "path", "target_file", "relativeWorkspacePath")
_FAILURES = ("<tool_use_error>", "The user doesn't want to", "Permission for this tool use was denied")
_FAILURE_LINE = re.compile(r"^\*\*(?:Error:|Apply failed)\*\*|^Status: \*\*(?:error|cancelled|rejected)", re.MULTILINE)
_HOSTS_REASON = "The user wants to clarify these questions"
_RULE = "\n\n---\n\n"
_FILE_KINDS: dict[str, Kind] = {"Read": "read", "Edit": "edit", "Delete": "delete", "Deleted": "delete"}
# Example: `Read file: src/a.ts`, alone or as the summary of a `<details>` block.
_FILE_STEP = re.compile(r"(?:<details>\s*<summary>)?(Read|Edit|Deleted?) file: ([^\n]+?)(?:</summary>|\Z)")
_COMMAND_STEP = re.compile(r"(?s)```bash\n(.*?)\n```(\Z|\s+```)")
# What Cursor shows in place of a call that fetched a rule or went wrong.
_OTHER_STEP = re.compile(
    r"""(?x)
    \#\#\#[ ]Rule:[ ] | Cancelled\Z | Model[ ]provided[ ]invalid[ ]arguments | Tool[ ]call[ ]timed[ ]out
    | Could[ ]not[ ] (?: resolve[ ]URI: | find[ ]file[ ]' )"""
)
_NAMED_CALL = re.compile(r"(?m)^(?=Tool use: \*\*)")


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
    """Return the first time in a text, or 0. `zone` is for a time that names none; by default it is local."""
    found = _TIME.search(text)
    if not found:
        return 0.0
    day, hour, minute, second, own_zone = found.groups()
    return parse_time(f"{day}T{hour}:{minute}:{second or '00'}{own_zone or zone}")


def stamp_in(text: str) -> str:
    """Return the first time in a text as it is written, which no reader's zone changes."""
    found = _TIME.search(text)
    return found[0] if found else ""


def is_header(line: str) -> bool:
    return _HEADER.fullmatch(line) is not None


def _fence_after(line: str, fence: str) -> str:
    """Return the fence that is open after this line. SpecStory's own are backticks at the start of a line."""
    return markdown.fence_after(line, fence) if _FENCE.fullmatch(line) else fence


class Reader:
    """Splits a file's lines into turns."""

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
                fence = _fence_after(line, fence)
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
        """Return True if the next fence closes this one. If it does not, this one was left open."""
        self._next_fence = max(self._next_fence, self._position)
        while self._next_fence < len(self._lines):
            line = self._lines[self._next_fence]
            if line.startswith(fence):
                return not _fence_after(line, fence)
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
            fence = _fence_after(line, fence)
            if line.startswith(_TOOL_OPENING):
                quoted_calls += 1
            elif line in _TOOL_CLOSINGS:
                if self._ends_tool(quoted_calls, fence):
                    return "\n".join(self._lines[start : self._position - 1])
                quoted_calls = max(quoted_calls - 1, 0)
        return "\n".join(self._lines[start:])

    def _ends_tool(self, quoted_calls: int, fence: str) -> bool:
        """Return True if a closing tag is real. Older versions fence any output, so an open fence is no proof."""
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
    """Return the lines as one part, without the rules that stand between turns and their parts."""
    text = "\n".join(line for line in lines if not line.startswith("<!-- message-id: ")).strip()
    text = f"\n{text}\n".removeprefix("\n---\n").removesuffix("\n---\n").strip()
    return Part("" if text == "---" else text)


class _Call(NamedTuple):
    summary: str  # what follows the tool's name
    lead: str  # the text before the first code block
    language: str  # of that block
    block: str
    result: str  # the last code block
    body: str


def tool_entries(rendered: str) -> list[Entry]:
    """Return the files, commands and typed replies in one tool call, as SpecStory renders it."""
    named = _TOOL_NAME.search(rendered.partition("\n")[0])
    name = (named[1] or named[2] or "").lower().removesuffix("_v2") if named else ""
    call = _parse_call(rendered)
    kind = _TOOL_KINDS.get(name)
    if kind == "ran":
        return [*_command_entries(call), *_refusal_reason(call)]
    if name == "askuserquestion":
        return _question_replies(call) or _refusal_reason(call)
    if not kind or call.result.startswith(_FAILURES) or _FAILURE_LINE.search(call.lead):
        return _refusal_reason(call)
    if patched := _PATCHED_PATH.findall(call.body) if "patch" in name else []:
        return [Entry(_PATCH_KINDS[verb], path) for verb, path in patched]
    path = _path(call)
    return [Entry(kind, path)] if path else []


def _parse_call(rendered: str) -> _Call:
    before, closing, body = rendered.partition("</summary>")
    summary = before.partition("<summary>")[2]
    if not closing or rendered.startswith("Tool use:"):  # before there were tags
        summary, body = "", _TITLE.sub("", rendered)
    lead, opening, rest = f"\n{body}".partition("\n```")
    first_line, _, rest = rest.partition("\n")
    fence = _fence_after(f"```{first_line}", "") if opening else "```"
    block = f"\n{rest}".partition(f"\n{fence}")[0].strip("\n")
    return _Call(_TITLE.sub("", summary).strip(), lead.strip(), first_line.strip("` "), block, _last_block(body), body)


def _last_block(body: str) -> str:
    """Return the last code block. It is found from the end, since a written file may have fences in it."""
    before_closing = body.rpartition("\n```")[0]
    return f"\n{before_closing}".rpartition("\n```")[2].partition("\n")[2].strip()


def _command_entries(call: _Call) -> list[Entry]:
    command = _command(call)
    if not command or call.result.startswith("<tool_use_error>"):  # the host never started it
        return []
    if call.result.startswith(_FAILURES):
        return [Entry("ran", command, NO_OUTPUT)]
    return [Entry("ran", command)]


def _command(call: _Call) -> str:
    if call.summary.startswith("Run command: "):
        return html.unescape(call.summary.removeprefix("Run command: "))
    if listed := _argument(call, "command", "cmd"):
        # Codex's list of arguments, as Go prints it: `[bash -lc go vet ./...]`
        return re.sub(r"(?s)\A\[\S*sh -l?c (.*)\]\Z", r"\1", listed)
    if inline := _code_span(call.summary):
        return inline
    if inline := next(filter(None, map(_code_span, reversed(call.lead.split("\n")))), ""):
        return inline
    return call.block if call.language in ("bash", "sh", "shell", "powershell") else ""


def _code_span(line: str) -> str:
    line = line.strip()
    return line[1:-1] if line.startswith("`") and line.endswith("`") else ""


def _argument(call: _Call, *keys: str) -> str:
    """Return an argument of a tool that SpecStory has no special form for. It lists them, or shows them as JSON."""
    for key in keys:
        if listed := re.search(rf"(?ms)^- {key}: `(.*?)`$", call.lead):
            return listed[1]
    return string(mapping(call.block), *keys) if call.language == "json" and "Result" not in call.lead else ""


def _path(call: _Call) -> str:
    if labelled := _LABELLED_PATH.match(html.unescape(call.summary)) or _LABELLED_PATH.search(call.lead):
        return labelled[1].strip("` ")
    if reported := _PATH_IN_RESULT.match(call.result) or _PATH_IN_RESULT.match(call.block):
        return (reported[1] or reported[2]).partition(" (file state is current")[0]
    if quoted := re.match(r"`([^`\n]+)`", call.summary or call.lead):
        return quoted[1]
    return _argument(call, *_PATH_KEYS)


def _refusal_reason(call: _Call) -> list[Entry]:
    """Return the reason that the user typed when refusing the call."""
    replies = claude_code.replies_in_result(
        {"type": "user"}, {"type": "tool_result", "is_error": True, "content": call.result}
    )
    return [reply for reply in replies if not reply.text.startswith(_HOSTS_REASON)]


def _question_replies(call: _Call) -> list[Entry]:
    """Return the answer to the agent's question. With several, the file does not say which was answered."""
    asked, _, answer = call.body.partition("\n**Answer:** ")
    questions = re.findall(r"(?m)^\*\*(.+)\*\*$", asked)
    if len(questions) != 1:
        return []
    options = [{"label": label} for label in re.findall(r"(?m)^- \*\*(.+?)\*\*", asked)]
    answer = re.split(r'" (?:selected preview|user notes):', answer)[0]
    result = {"questions": [{"question": questions[0], "options": options}], "answers": {questions[0]: answer}}
    return claude_code.question_replies(result, "")


def untagged_entries(prose: str) -> Iterator[Entry]:
    """Yield the entries of an agent's turn in a format without `<tool-use>` tags, where `---` divides steps."""
    said, *calls = _NAMED_CALL.split(prose)
    words: list[str] = []
    for step in _steps(said):
        if not _is_tool(step):
            words.append(step)
            continue
        if words:
            yield Entry("answer", _RULE.join(words))
            words = []
        yield from _step_entries(step)
    if words:
        yield Entry("answer", _RULE.join(words))
    for call in calls:
        yield from tool_entries(call)


def _steps(prose: str) -> Iterator[str]:
    """Yield the steps of a turn. A `---` inside a tool's output does not end that step."""
    pieces: list[str] = []
    fences = 0
    for piece in re.split(r"\n\n---(?=\n\n)", f"\n\n{prose}\n\n"):
        piece = piece.strip()
        if pieces and pieces[-1].endswith("```") and _opens_tool(piece):  # the output had an odd fence of its own
            yield _RULE.join(pieces)
            pieces, fences = [], 0
        if not piece:
            continue
        pieces.append(piece)
        fences += len(re.findall(r"(?m)^```", piece))
        if _is_whole(pieces[0], piece, fences):
            yield _RULE.join(pieces)
            pieces, fences = [], 0
    if pieces:
        yield _RULE.join(pieces)


def _opens_tool(piece: str) -> bool:
    return piece.startswith(("```bash\n", "```diff\n", "<details>", "Read file: "))


def _is_whole(first: str, last: str, fences: int) -> bool:
    if first.startswith("<details>"):
        return "</details>" in last
    return not first.startswith("```") or fences % 2 == 0


def _is_tool(step: str) -> bool:
    """Return True if a step is a tool call. Bare code is an edit, of a file that this format does not name."""
    if step.startswith("```"):
        return step.endswith("```") or step.startswith("```diff\n") or _COMMAND_STEP.match(step) is not None
    return step.startswith("<details>") or bool(_FILE_STEP.match(step) or _OTHER_STEP.match(step))


def _step_entries(step: str) -> Iterator[Entry]:
    if file := _FILE_STEP.match(step):
        yield Entry(_FILE_KINDS[file[1]], html.unescape(file[2]).strip("` "))
    elif command := _COMMAND_STEP.match(step):
        has_output = bool(command[2])
        yield Entry("ran", command[1], "" if has_output else NO_OUTPUT)
