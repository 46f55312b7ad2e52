"""Gemini CLI's tools: what a call of each one touches."""

import os
from collections.abc import Mapping
from typing import Any

from memory_bank.events import ToolCall, ToolKind
from memory_bank.hosts.payloads import native_path, sequence, string

_KINDS: dict[str, ToolKind] = {
    "run_shell_command": "shell",
    "read_file": "read",
    "read_mcp_resource": "read",
    "write_file": "write",
    "replace": "write",
    "read_many_files": "search",
    "grep_search": "search",
    "search_file_content": "search",  # grep_search, in earlier releases
    "glob": "search",
    "list_directory": "search",
    "web_fetch": "fetch",
    "invoke_agent": "task",
}
_MCP_PREFIX = "mcp_"


def calls(name: str, arguments: Mapping[str, Any], root: str, mcp: Mapping[str, Any]) -> list[ToolCall]:
    """At least one. A tool that takes several globs or addresses gives a call for each."""
    call = ToolCall(_KINDS.get(name, "other"), name, cwd=root, arguments=arguments)
    if mcp or name.startswith(_MCP_PREFIX):
        return [_of_server(call, mcp)]
    if call.kind == "shell":
        folder = _absolute(string(arguments, "dir_path", "directory"), root) or root
        return [call._replace(command=string(arguments, "command"), cwd=folder)]
    if call.kind == "fetch":
        return [call._replace(url=url) for url in _addresses(arguments)] or [call]
    if name == "read_many_files":
        globs = [each for each in sequence(arguments.get("include")) if isinstance(each, str)]
        return [call._replace(glob=each) for each in globs] or [call]
    if path := _absolute(_named_path(arguments), root):
        call = call._replace(paths=(path,))
    if name == "glob":
        return [call._replace(glob=string(arguments, "pattern"), lists_names=True)]
    return [call._replace(glob=string(arguments, "include_pattern", "include"), lists_names=name == "list_directory")]


def _of_server(call: ToolCall, mcp: Mapping[str, Any]) -> ToolCall:
    """The name is `mcp_SERVER_TOOL`, and either part may hold `_`, so the payload's own word counts first."""
    server, _, tool = call.name.removeprefix(_MCP_PREFIX).partition("_")
    return call._replace(kind="mcp", server=string(mcp, "server_name") or server, name=string(mcp, "tool_name") or tool)


def _addresses(arguments: Mapping[str, Any]) -> list[str]:
    """`web_fetch` takes them anywhere in a sentence."""
    words = f"{string(arguments, 'url')} {string(arguments, 'prompt')}".split()
    return list(dict.fromkeys(word for word in words if word.lower().startswith(("http://", "https://"))))


def _named_path(arguments: Mapping[str, Any]) -> str:
    if uri := string(arguments, "uri"):  # of an MCP resource
        from memory_bank.text import file_uris

        return file_uris.path_of(uri)
    return string(arguments, "file_path", "dir_path", "absolute_path", "path")


def _absolute(path: str, root: str) -> str:
    """As Gemini CLI finds it: it decodes `%20`, and drops an `@` that names no file or folder."""
    path = path.replace("\0", "")
    if path.startswith("@") and not os.path.exists(os.path.join(root, path.replace("\\", "/").partition("/")[0])):
        path = path[1:].lstrip("/\\")
    if "%" in path:
        from urllib.parse import unquote

        path = unquote(path)
    return native_path(path, root)
