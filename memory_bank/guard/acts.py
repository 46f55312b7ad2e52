"""The single things that a tool call does, which rules are matched against."""

from typing import Literal

from memory_bank.events import ToolCall
from memory_bank.guard import arguments, matching

ActKind = Literal["Shell", "Read", "Write", "WebFetch", "Mcp", ""]
How = Literal["", "read", "edit", "append", "replace", "move", "remove", "download"]


class Act:
    """One command, use of a file, fetch or MCP call.

    `kind` is that of the tokens which can match it, or "" for something that cannot be known before it runs.
    """

    def __init__(
        self,
        kind: ActKind,
        words: tuple[str, ...],
        *,
        how: How = "",
        folder: str = "",
        is_implied: bool = False,
        with_contents: bool = False,
    ) -> None:
        self.kind = kind
        self.words = words  # a command's words, a path's spellings, a host, or a server and its tool
        self.how = how  # what is done to a file; for a command, "download" if it runs one
        self.folder = folder  # where a command runs
        self.is_implied = is_implied  # by a command's arguments, so allowing the command allows this too
        self.with_contents = with_contents  # everything under the path is touched too

    def __str__(self) -> str:
        if self.kind == "Shell":
            subject = " ".join(self.words)
        elif self.kind == "Mcp":
            subject = ":".join(self.words)
        else:
            subject = self.words[0]
        if not self.kind:
            return arguments.shown(subject)
        return arguments.shown(f"{self.kind}({subject})")

    def is_covered_by(self, kind: str, pattern: str, project: str, *, widely: bool, is_last_check: bool) -> bool:
        """Whether a token matches. One that restricts is read `widely`."""
        if kind != self.kind:
            return False
        if kind == "Shell":
            from memory_bank.guard import command_match

            return command_match.covers(pattern, self.words, widely=widely)
        if kind == "WebFetch":
            return matching.covers_host(pattern, self.words[0], widely=widely)
        if kind == "Mcp":
            server, tool = self.words
            if_unnamed = _covers_unnamed_server(pattern, widely=widely, is_last_check=is_last_check)
            return matching.covers_tool(pattern, server, tool, if_unnamed=if_unnamed)
        return matching.covers_path(pattern, project, self.words, widely=widely, with_contents=self.with_contents)


def _covers_unnamed_server(pattern: str, *, widely: bool, is_last_check: bool) -> bool:
    if not is_last_check:  # a later check knows the server, so take the lenient reading here
        return not widely
    # Mcp(db:drop_*) may well mean this drop_table; Mcp(db:*) must not stop every tool of every server.
    _, tool_pattern = matching.server_and_tool(pattern)
    return widely and bool(tool_pattern.strip("*"))


def of_tool(call: ToolCall) -> list[Act]:
    """The acts of any call but a shell command."""
    if call.kind == "mcp":
        return [Act("Mcp", (call.server, call.name))]
    if call.kind == "fetch":
        return [Act("WebFetch", (matching.host_of(call.url),))]
    if call.kind in ("read", "search"):
        return [Act("Read", matching.spellings(path)) for path in call.paths]
    if call.kind == "write":
        return [Act("Write", matching.spellings(path), how="edit") for path in call.paths]
    if call.kind == "delete":
        return [
            Act("Write", matching.spellings(path, follow=False), how="remove", with_contents=True)
            for path in call.paths
        ]
    return []


def of_mcp_arguments(call: ToolCall, project: str) -> list[Act]:
    """The files and hosts that an MCP call names. Allowing the tool allows them, unless a rule restricts one."""
    from memory_bank.guard import mcp_files

    found = []
    for use, path, with_contents in mcp_files.named_in(call, call.cwd or project):
        kind: ActKind = "Read" if use == "read" else "Write"
        spellings = matching.spellings(path, follow=use not in ("remove", "move"))
        found.append(Act(kind, spellings, how=use, is_implied=True, with_contents=with_contents))
    hosts = dict.fromkeys(map(matching.host_of, mcp_files.addresses_in(call)))
    return found + [Act("WebFetch", (host,), is_implied=True) for host in hosts]


def of_glob(call: ToolCall, project: str, patterns: list[str]) -> list[Act]:
    """The reads that a search's glob asks for. `patterns` are those of the rules that restrict reading."""
    from memory_bank.guard import search_files

    paths = search_files.named_in(call, project, patterns)
    return [Act("Read", matching.spellings(path)) for path in paths]
