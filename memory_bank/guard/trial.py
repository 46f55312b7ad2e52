"""`mb policy test`: a call, from the way that someone writes it on a command line."""

import os

from memory_bank.events import ToolCall
from memory_bank.text import host_formats


def call_of(action: str, folder: str) -> ToolCall:
    """`Read(PATH)`, `Write(PATH)`, `WebFetch(URL)`, `Mcp(SERVER:TOOL)` or `Shell(COMMAND)`; else a bare command."""
    bare_command = ToolCall("shell", command=action, cwd=folder)
    name, _, rest = action.strip().partition("(")
    if not rest.endswith(")"):
        return bare_command

    kind = name.lower()
    subject = rest.removesuffix(")")
    if kind == "shell":
        return ToolCall("shell", command=subject, cwd=folder)
    if kind == "read":
        return ToolCall("read", paths=(_absolute(subject, folder),), cwd=folder)
    if kind == "write":
        return ToolCall("write", paths=(_absolute(subject, folder),), cwd=folder)
    if kind == "webfetch":
        return ToolCall("fetch", url=subject)
    if kind == "mcp":
        server, _, tool = host_formats.parse_token(action).pattern.partition(":")
        return ToolCall("mcp", tool, server=server)
    return bare_command


def _absolute(path: str, folder: str) -> str:
    return os.path.join(folder, os.path.expanduser(path))
