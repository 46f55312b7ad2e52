"""`mb policy test`: a call, from the way that someone writes it on a command line."""

import os

from memory_bank.events import ToolCall
from memory_bank.guard import tokens


def call_of(action: str, folder: str) -> ToolCall:
    """`Read(PATH)`, `Write(PATH)`, `WebFetch(URL)`, `Mcp(SERVER:TOOL)` or `Shell(COMMAND)`; else a bare command."""
    name, _, rest = action.strip().partition("(")
    kind, subject = name.lower(), rest[:-1]
    if kind not in map(str.lower, tokens.KINDS) or not rest.endswith(")"):
        kind, subject = "shell", action
    if kind in ("read", "write"):
        path = os.path.join(folder, os.path.expanduser(subject))
        return ToolCall("read" if kind == "read" else "write", paths=(path,), cwd=folder)
    if kind == "mcp":
        server, _, tool = tokens.parse(action).pattern.partition(":")
        return ToolCall("mcp", tool, server=server)
    return ToolCall("fetch", url=subject) if kind == "webfetch" else ToolCall("shell", command=subject, cwd=folder)
