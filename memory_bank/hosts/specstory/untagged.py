"""An agent's turn in the formats that have no `<tool-use>` tags: its steps stand between rules, `---`."""

import html
import re
from collections.abc import Iterator

from memory_bank.capture.entries import NO_OUTPUT, Entry, Kind
from memory_bank.hosts.specstory import tools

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


def entries(prose: str) -> Iterator[Entry]:
    said, *calls = _NAMED_CALL.split(prose)
    words: list[str] = []
    for step in _steps(said):
        if not _is_tool(step):
            words.append(step)
            continue
        if words:
            yield Entry("answer", _RULE.join(words))
            words = []
        yield from _tool_entries(step)
    if words:
        yield Entry("answer", _RULE.join(words))
    for call in calls:
        yield from tools.entries(call)


def _steps(prose: str) -> Iterator[str]:
    """A rule inside a tool's output does not end that step."""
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
    """Code with no words around it is an edit, of a file that this format does not name."""
    if step.startswith("```"):
        return step.endswith("```") or step.startswith("```diff\n") or _COMMAND_STEP.match(step) is not None
    return step.startswith("<details>") or bool(_FILE_STEP.match(step) or _OTHER_STEP.match(step))


def _tool_entries(step: str) -> Iterator[Entry]:
    if file := _FILE_STEP.match(step):
        yield Entry(_FILE_KINDS[file[1]], html.unescape(file[2]).strip("` "))
    elif command := _COMMAND_STEP.match(step):
        has_output = bool(command[2])
        yield Entry("ran", command[1], "" if has_output else NO_OUTPUT)
