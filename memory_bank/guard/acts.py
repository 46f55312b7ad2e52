"""The single things that a tool call does, which rules are matched against."""

from memory_bank.events import ToolCall
from memory_bank.guard import arguments, matching

_TOKEN_KINDS = {"read": "Read", "search": "Read", "write": "Write", "delete": "Write"}


class Act:
    """`kind` is a token's, or "" for something that cannot be known before it runs."""

    def __init__(
        self,
        kind: str,
        words: tuple[str, ...],
        *,
        how: str = "",
        folder: str = "",
        is_implied: bool = False,
        with_contents: bool = False,
    ) -> None:
        self.kind = kind
        self.words = words  # a command's words, a path's spellings, a host, or a server and its tool
        self.how = how  # a write: edit, append, replace, move or remove; a command: download, if it runs one
        self.folder = folder  # where a command runs
        self.is_implied = is_implied  # by a command's arguments, so allowing the command allows this too
        self.with_contents = with_contents

    def __str__(self) -> str:
        subject = {"Shell": " ".join(self.words), "Mcp": ":".join(self.words)}.get(self.kind, self.words[0])
        return arguments.shown(f"{self.kind}({subject})" if self.kind else subject)


def of_tool(call: ToolCall) -> list[Act]:
    """For every kind of call but a shell command."""
    if call.kind == "mcp":
        return [Act("Mcp", (call.server, call.name))]
    if call.kind == "fetch":
        return [Act("WebFetch", (matching.host_of(call.url),))]
    if call.kind not in _TOKEN_KINDS:
        return []
    how = {"write": "edit", "delete": "remove"}.get(call.kind, "")
    return [
        Act(
            _TOKEN_KINDS[call.kind],
            matching.spellings(path, follow=how != "remove"),
            how=how,
            with_contents=how == "remove",
        )
        for path in call.paths
    ]
