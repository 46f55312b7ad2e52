"""`mb mcp`: building the MCP server, and serving it on stdio or over HTTP."""

import os
from collections.abc import Awaitable, Callable

import anyio
from mcp import types
from mcp.server import MCPServer

from memory_bank import hosts, places
from memory_bank.install.mcp_entry import NAME
from memory_bank.mcp import loopback
from memory_bank.mcp.tools import Tools
from memory_bank.ops import mcp_tools

_INSTRUCTIONS = (
    "Project memory across chats. Call `context` if this chat has no Memory Bank brief, and `recall` before redoing "
    "what an earlier chat may have settled. Pass the workspace's absolute path as `project`."
)
_READS = types.ToolAnnotations(read_only_hint=True, open_world_hint=False)
_ADDS = types.ToolAnnotations(read_only_hint=False, destructive_hint=False, open_world_hint=False)


def build(default_project: str) -> MCPServer:
    tools = Tools(default_project)
    by_name: dict[str, tuple[Callable[..., Awaitable[str]], types.ToolAnnotations]] = {
        "context": (tools.context_tool, _READS),
        "recall": (tools.recall_tool, _READS),
        "show": (tools.show_tool, _READS),
        "why": (tools.why_tool, _READS),
        "check": (tools.check_tool, _READS),
        "note": (tools.note_tool, _ADDS),
        "remember": (tools.remember_tool, _ADDS),
        "task": (tools.task_tool, _ADDS),
        "done": (tools.done_tool, _ADDS),
    }
    assert by_name.keys() == set(mcp_tools.NAMES), "the tools here and in mcp_tools.NAMES differ"

    server = MCPServer(NAME, version=places.version(), instructions=_INSTRUCTIONS, log_level="WARNING")
    for name in mcp_tools.NAMES:
        function, annotations = by_name[name]
        server.add_tool(function, name, annotations=annotations, structured_output=False)
    return server


def serve(project: str, port: int | None) -> None:
    # A server outlives the chat that started it, so these would name the wrong one.
    for variable in hosts.chat_variables():
        os.environ.pop(variable, None)
    server = build(project)
    if port is None:
        server.run()
    else:
        anyio.run(loopback.serve, server.streamable_http_app(), port)
