"""The `*** Begin Patch` format, in which OpenAI's models edit files."""

from typing import Literal, NamedTuple

BEGIN = "*** Begin Patch"
END = "*** End Patch"
Action = Literal["add", "update", "delete"]
_HEADERS: dict[str, Action] = {"*** Add File": "add", "*** Update File": "update", "*** Delete File": "delete"}
_MOVE = "*** Move to"


class FileChange(NamedTuple):
    action: Action
    path: str  # as the patch spells it
    moved_to: str
    removed: list[str]
    added: list[str]


def parse(patch: str) -> list[FileChange]:
    changes: list[FileChange] = []
    for line in patch.replace("\r\n", "\n").split("\n"):
        if line.startswith(" ") and changes and changes[-1].action == "update":
            continue  # a line of context, whatever it looks like
        header, _, path = line.strip().partition(": ")
        if header in _HEADERS and path:
            changes.append(FileChange(_HEADERS[header], path.strip(), "", [], []))
        elif not changes:
            continue
        elif header == _MOVE:
            changes[-1] = changes[-1]._replace(moved_to=path.strip())
        elif line.startswith("-"):
            changes[-1].removed.append(line[1:])
        elif line.startswith("+"):
            changes[-1].added.append(line[1:])
    return changes


def without_bodies(command: str) -> str:
    """A command with `…` for its patches. One that only mentions their first line, as a search may, is kept."""
    before, _, rest = command.partition(BEGIN)
    if not any(header in rest for header in _HEADERS):
        return command
    _, end, after = rest.rpartition(END)  # the last, since a patch may add these very lines
    return f"{before}…{after}" if end else f"{before}…"


def written_paths(changes: list[FileChange]) -> list[str]:
    return [change.moved_to or change.path for change in changes if change.action != "delete"]


def deleted_paths(changes: list[FileChange]) -> list[str]:
    """A move deletes the old path."""
    return [change.path for change in changes if change.action == "delete" or change.moved_to]
