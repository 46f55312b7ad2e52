"""A tool call as an agent describes it, turned into the form that the policy and the record know."""

import os
import re
import shlex

from memory_bank.events import ToolCall, ToolKind
from memory_bank.hosts import acp
from memory_bank.hosts.acp import Message, object_at, objects_at, text_at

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
_GLOB_KEYS = ("glob", "glob_pattern", "include", "include_pattern")
# The protocol has no field for an MCP call's server, so it is read from the title, which the agent program writes.
_MCP_TITLES = (
    r"(?P<tool>[\w.-]+) \((?P<server>[\w .-]+) MCP Server\)",  # recall (memory-bank MCP Server)
    r"mcp__(?P<server>[\w.-]+?)__(?P<tool>[\w.-]+)",  # mcp__memory-bank__recall
    r"(?P<server>[\w.-]+)-(?P<tool>[\w.-]+): (?P=tool)",  # memory-bank-recall: recall
    r"(?:MCP: ?)?(?!MCP:)(?P<server>[\w.-]+)(?:: ?|/)(?P<tool>[\w.-]+)",  # MCP: memory-bank/recall
    r"(?!MCP:)(?P<server>[a-zA-Z0-9.-]+)_(?P<tool>[\w.-]+)",  # memory-bank_recall
)


def tool_call(described: Message, folder: str) -> ToolCall:
    kind = _KINDS.get(text_at(described, "kind"), "other")
    title = text_at(described, "title")
    given = object_at(described, "rawInput")
    call = ToolCall(kind, name=title, id=text_at(described, "toolCallId"), cwd=folder, arguments=given)
    if declared := acp.declared_mcp_tool(described):
        server, tool = declared
        return call._replace(kind="mcp", server=server, name=tool)
    if kind == "shell":
        return _shell(call, given)
    if kind == "fetch":
        return call._replace(url=_first_url(f"{text_at(given, 'url', 'prompt')} {title}"))
    if kind == "other":
        return _mcp(call, given) or call
    if kind == "search":
        call = call._replace(glob=text_at(given, *_GLOB_KEYS))
    return call._replace(paths=_paths(described, folder))


def _first_url(content: str) -> str:
    link = re.search(r"https?://[^\s\"'`]+", content)
    return link[0] if link else ""


def _paths(described: Message, folder: str) -> tuple[str, ...]:
    named = [text_at(item, "path") for item in objects_at(described, "locations") + objects_at(described, "content")]
    named += [text_at(object_at(described, "rawInput"), key) for key in _PATH_KEYS]
    if not any(named):
        named = [_path_in_title(text_at(described, "title"))]
    paths = [os.path.join(folder, os.path.expanduser(path)) for path in named if path and "\0" not in path]
    return tuple(dict.fromkeys(paths))


def _path_in_title(title: str) -> str:
    quoted = re.fullmatch(r"\w+ `([^`]+)`", title)  # Edit `src/app.py`
    return quoted[1] if quoted else ""


def _shell(call: ToolCall, given: Message) -> ToolCall:
    command = _given_command(given) or _command_in_title(call.name)
    folder = text_at(given, "cwd", "workdir", "dir_path", "working_directory").replace("\0", "")
    return call._replace(command=command.replace("\0", ""), cwd=os.path.normpath(os.path.join(call.cwd, folder)))


def _given_command(given: Message) -> str:
    listed = given.get("command")
    if isinstance(listed, list):
        return shlex.join(map(str, listed))
    return text_at(given, "command", "cmd")


def _command_in_title(title: str) -> str:
    if len(title) > 2 and title.startswith("`") and title.endswith("`"):
        return title[1:-1].replace("\\`", "`")
    return title


def _mcp(call: ToolCall, given: Message) -> ToolCall | None:
    for pattern in _MCP_TITLES:
        if match := re.fullmatch(pattern, call.name[:300]):
            return call._replace(kind="mcp", server=match["server"], name=match["tool"])
    if call.name.startswith("MCP"):
        name = text_at(given, "toolName", "tool") or call.name.partition(":")[2].strip()
        return call._replace(kind="mcp", server=text_at(given, "providerIdentifier", "serverName", "server"), name=name)
    return None


def output_of(described: Message) -> str:
    """The output as the agent shows it, or else its raw form."""
    texts = [text_at(object_at(item, "content"), "text") for item in objects_at(described, "content")]
    if not any(texts):
        raw = described.get("rawOutput")
        if isinstance(raw, str):
            return raw
        texts = [text_at(raw, key) for key in ("output", "stdout", "stderr", "error")]
    return "\n".join(filter(None, texts))


def exit_code_of(described: Message) -> int | None:
    raw = object_at(described, "rawOutput")
    for code in (raw.get("exitCode"), raw.get("exit_code"), object_at(raw, "metadata").get("exit")):
        if isinstance(code, int):
            return code
    return None
