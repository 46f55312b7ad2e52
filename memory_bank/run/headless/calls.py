"""A tool call as an agent describes it, turned into the form that the policy and the record know."""

import os
import re
import shlex

from memory_bank.events import ToolCall, ToolKind
from memory_bank.run.headless.wire import Message, part, parts, word

SERVER = "memory-bank"
_KINDS: dict[str, ToolKind] = {
    "read": "read",
    "search": "search",
    "edit": "write",
    "move": "write",
    "delete": "delete",
    "execute": "shell",
    "fetch": "fetch",
}
_PATH_KEYS = ("path", "file_path", "filePath", "filepath", "source", "destination", "oldPath", "newPath")
# The protocol has no field for an MCP call's server, so it is read from the title, which the agent program writes.
_MCP_TITLES = (
    r"(?P<tool>[\w.-]+) \((?P<server>[\w .-]+) MCP Server\)",
    r"mcp__(?P<server>[\w.-]+?)__(?P<tool>[\w.-]+)",
    r"(?P<server>[\w.-]+)-(?P<tool>[\w.-]+): (?P=tool)",
    r"(?:MCP: ?)?(?!MCP:)(?P<server>[\w.-]+)(?:: ?|/)(?P<tool>[\w.-]+)",
    r"(?!MCP:)(?P<server>[a-zA-Z0-9.-]+)_(?P<tool>[\w.-]+)",
)


def tool_call(described: Message, folder: str) -> ToolCall:
    kind, title = _KINDS.get(word(described, "kind"), "other"), word(described, "title")
    given = part(described, "rawInput")
    call = ToolCall(kind, name=title, id=word(described, "toolCallId"), cwd=folder, arguments=given)
    if named_tool := part(part(part(described, "_meta"), "gemini-cli"), "mcp"):
        return call._replace(kind="mcp", server=word(named_tool, "server_name"), name=word(named_tool, "tool_name"))
    if kind == "shell":
        return _shell(call, given)
    if kind == "fetch":
        link = re.search(r"https?://[^\s\"'`]+", f"{word(given, 'url', 'prompt')} {title}")
        return call._replace(url=link[0] if link else "")
    if kind == "other":
        return _mcp(call, given) or call
    named = [word(item, "path") for item in (*parts(described, "locations"), *parts(described, "content"))]
    named += [word(given, key) for key in _PATH_KEYS]
    if not any(named) and (quoted := re.fullmatch(r"\w+ `([^`]+)`", title)):
        named = [quoted[1]]
    paths = (os.path.join(folder, os.path.expanduser(path)) for path in named if path and "\0" not in path)
    return call._replace(paths=tuple(dict.fromkeys(paths)))


def _shell(call: ToolCall, given: Message) -> ToolCall:
    listed = given.get("command")
    command = shlex.join(map(str, listed)) if isinstance(listed, list) else word(given, "command", "cmd")
    if not command:
        is_quoted = len(call.name) > 2 and call.name[0] == call.name[-1] == "`"
        command = call.name[1:-1].replace("\\`", "`") if is_quoted else call.name
    folder = word(given, "cwd", "workdir", "dir_path", "working_directory").replace("\0", "")
    return call._replace(command=command.replace("\0", ""), cwd=os.path.normpath(os.path.join(call.cwd, folder)))


def _mcp(call: ToolCall, given: Message) -> ToolCall | None:
    for pattern in _MCP_TITLES:
        if match := re.fullmatch(pattern, call.name[:300]):
            return call._replace(kind="mcp", server=match["server"], name=match["tool"])
    if call.name.startswith("MCP"):
        name = word(given, "toolName", "tool") or call.name.partition(":")[2].strip()
        return call._replace(kind="mcp", server=word(given, "providerIdentifier", "serverName", "server"), name=name)
    return None


def output_of(described: Message) -> str:
    raw = described.get("rawOutput")
    texts = [word(part(item, "content"), "text") for item in parts(described, "content")]
    others = [raw] if isinstance(raw, str) else [word(raw, key) for key in ("output", "stdout", "stderr", "error")]
    return "\n".join(filter(None, texts)) or "\n".join(filter(None, others))


def exit_code_of(described: Message) -> int | None:
    raw = part(described, "rawOutput")
    codes = (raw.get("exitCode"), raw.get("exit_code"), part(raw, "metadata").get("exit"))
    return next((code for code in codes if isinstance(code, int)), None)
