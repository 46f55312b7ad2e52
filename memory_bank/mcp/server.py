"""`mb mcp`: the everyday commands as MCP tools."""

import os
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, Literal
from urllib.parse import urlparse
from urllib.request import url2pathname

import anyio
from mcp import MCPError, types
from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError
from mcp.shared.message import ServerMessageMetadata
from pydantic import Field

from memory_bank import errors, places, text
from memory_bank.bank.model import Bank
from memory_bank.brief import compose
from memory_bank.install.mcp_entry import NAME
from memory_bank.mcp import loopback, projects
from memory_bank.ops import catch_up, check, done, lists, note, recall, show, why
from memory_bank.text import frame

MAX_RESULT_BYTES = 16_000
_ROOTS_SECONDS = 3
_INSTRUCTIONS = (
    "Project memory across chats. Call `context` if this chat has no Memory Bank brief, and `recall` before redoing "
    "what an earlier chat may have settled. Pass the workspace's absolute path as `project`."
)
_READS = types.ToolAnnotations(read_only_hint=True, open_world_hint=False)
_ADDS = types.ToolAnnotations(read_only_hint=False, destructive_hint=False, open_world_hint=False)

Project = Annotated[str, Field(description="The project's absolute path")]
Limit = Annotated[int, Field(ge=1, le=50)]
Texts = list[str] | str


def _listed(value: Texts) -> list[str]:
    return [value] * bool(value) if isinstance(value, str) else value


def _quoted(content: str, offset: int = 0, more: str = "ask for less") -> str:
    room, content = frame.room("Memory Bank.", MAX_RESULT_BYTES) - 200, frame.safe(content)
    part = content[offset : offset + room].encode()[:room].decode(errors="ignore")
    left = len(content) - offset - len(part)
    ending = f"\n{left:,} more characters were left out; {more.format(offset + len(part))}." if left > 0 else ""
    return frame.wrap("Memory Bank.", part, MAX_RESULT_BYTES) + ending


async def _roots(ctx: Context) -> list[str]:
    """Only clients of the older protocol can be asked. The newer ones start us in the project."""
    session = ctx.request_context.session
    if session.can_send_request and session.client_capabilities and session.client_capabilities.roots:
        related = ServerMessageMetadata(related_request_id=ctx.request_context.request_id)
        with suppress(MCPError):
            listed = await session.send_request(
                types.ListRootsRequest(), types.ListRootsResult, _ROOTS_SECONDS, related
            )
            return [url2pathname(urlparse(str(root.uri)).path) for root in listed.roots]
    return []


def build(default_project: str) -> MCPServer:
    server = MCPServer(NAME, version=places.version(), instructions=_INSTRUCTIONS, log_level="WARNING")

    async def run(ctx: Context, project: str, work: Callable[[Bank], str]) -> str:
        roots = [] if project else await _roots(ctx)
        try:
            return await anyio.to_thread.run_sync(lambda: work(projects.bank_for(project, roots, default_project)))
        except (errors.MemoryBankError, OSError) as error:
            raise ToolError(text.clip(frame.safe(errors.explain(error)), 1000)) from None

    @server.tool("context", annotations=_READS, structured_output=False)
    async def context_tool(ctx: Context, project: Project = "") -> str:
        """The brief: where work stopped, status, open tasks, decisions."""

        def work(bank: Bank) -> str:
            catch_up.if_possible(bank)
            return compose.compose(bank)

        return await run(ctx, project, work)

    @server.tool("recall", annotations=_READS, structured_output=False)
    async def recall_tool(ctx: Context, query: str, limit: Limit = 5, project: Project = "") -> str:
        """Search notes, pages and past chats by keywords."""
        return await run(ctx, project, lambda bank: _quoted(recall.as_text(recall.recall(bank, query, limit=limit))))

    @server.tool("show", annotations=_READS, structured_output=False)
    async def show_tool(ctx: Context, id: str, offset: Annotated[int, Field(ge=0)] = 0, project: Project = "") -> str:
        """One chat, note or section whole, by an id from recall."""
        more = "call again with offset {}"
        return await run(ctx, project, lambda bank: _quoted(str(show.show(bank, id)), offset, more))

    @server.tool("why", annotations=_READS, structured_output=False)
    async def why_tool(ctx: Context, path: str, limit: Limit = 20, project: Project = "") -> str:
        """The chats, decisions and commits behind PATH or PATH:LINE."""
        return await run(ctx, project, lambda bank: _quoted(str(why.why(bank, path, limit=limit))))

    @server.tool("check", annotations=_READS, structured_output=False)
    async def check_tool(ctx: Context, project: Project = "") -> str:
        """List memories whose code has changed, moved or gone."""
        return await run(ctx, project, lambda bank: _quoted(str(check.check(bank)), more="run `mb check` for them"))

    @server.tool("note", annotations=_ADDS, structured_output=False)
    async def note_tool(
        ctx: Context,
        title: str,
        body: str,
        kind: Literal["note", "decision", "lesson"] = "note",
        file: Annotated[Texts, Field(description="The code that it is about, as PATH or PATH::SYMBOL")] = "",
        supersedes: Annotated[str, Field(description="The id of the note that it replaces")] = "",
        project: Project = "",
    ) -> str:
        """Keep one decision, lesson or fact for later chats."""

        def work(bank: Bank) -> str:
            return f"Kept as {note.add(bank, title, body, kind=kind, targets=_listed(file), supersedes=supersedes).id}."

        return await run(ctx, project, work)

    @server.tool("task", annotations=_ADDS, structured_output=False)
    async def task_tool(
        ctx: Context,
        action: Literal["add", "done", "list"] = "list",
        text: Annotated[str, Field(description="The new task, or the id or words of the finished one")] = "",
        project: Project = "",
    ) -> str:
        """Add, finish or list tasks."""

        def work(bank: Bank) -> str:
            if action == "list":
                return _quoted(lists.as_text(lists.task_rows(bank)), more="the checklist has them")
            if action == "add":
                return f"Added {lists.add_task(bank, text)}."
            return f"Done: {lists.task_id(lists.finish_task(bank, text))}."

        return await run(ctx, project, work)

    @server.tool("done", annotations=_ADDS, structured_output=False)
    async def done_tool(
        ctx: Context, summary: str, next: str = "", decision: Texts = "", lesson: Texts = "", project: Project = ""
    ) -> str:
        """Store a summary of this chat, the next step, and what it decided and learnt."""
        learnt = {"decisions": _listed(decision), "lessons": _listed(lesson)}
        return await run(ctx, project, lambda bank: _quoted(str(done.done(bank, summary, next_step=next, **learnt))))

    return server


def serve(project: str, port: int | None) -> None:
    # A server outlives the chat that started it, so these would name the wrong one.
    for variable in done.CHAT_VARIABLES:
        os.environ.pop(variable, None)
    server = build(project)
    if port is None:
        server.run()
    else:
        anyio.run(loopback.serve, server.streamable_http_app(), port)
