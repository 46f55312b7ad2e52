"""`mb mcp`: the everyday commands as MCP tools, served on stdio or over HTTP."""

import os
from collections.abc import Awaitable, Callable, Sequence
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

from memory_bank import errors, hosts, places, text
from memory_bank.bank import resolver
from memory_bank.bank.instruction_files import Scope
from memory_bank.bank.model import Bank
from memory_bank.brief import compose
from memory_bank.errors import MemoryBankError
from memory_bank.guard import policy
from memory_bank.install.mcp_entries import SERVER_NAME
from memory_bank.mcp import loopback
from memory_bank.ops import catch_up, check, current, done, recall, remember, show, why, work_items
from memory_bank.search import querying
from memory_bank.stale import fingerprint
from memory_bank.text import frame

_INSTRUCTIONS = (
    "Project memory across chats. Call `context` if this chat has no Memory Bank brief, and `recall` before redoing "
    "what an earlier chat may have settled. Pass the workspace's absolute path as `project`."
)
_READS = types.ToolAnnotations(read_only_hint=True, open_world_hint=False)
_ADDS = types.ToolAnnotations(read_only_hint=False, destructive_hint=False, open_world_hint=False)

MAX_RESULT_BYTES = 16_000
_CUT_NOTICE_BYTES = 200
_LEAD = "Memory Bank."
_ROOTS_SECONDS = 3

Project = Annotated[str, Field(description="The project's absolute path")]
Limit = Annotated[int, Field(ge=1, le=50)]
Texts = list[str] | str


def build_server(default_project: str) -> MCPServer:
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
    assert by_name.keys() == set(places.MCP_TOOLS), "the tools here and in places.MCP_TOOLS differ"

    server = MCPServer(SERVER_NAME, version=places.version(), instructions=_INSTRUCTIONS, log_level="WARNING")
    for name in places.MCP_TOOLS:
        function, annotations = by_name[name]
        server.add_tool(function, name, annotations=annotations, structured_output=False)
    return server


def serve(project: str, port: int | None) -> None:
    # A server outlives the chat that started it, so these would name the wrong one.
    for variable in hosts.chat_variables():
        os.environ.pop(variable, None)
    server = build_server(project)
    if port is None:
        server.run()
    else:
        anyio.run(loopback.serve, server.streamable_http_app(), port)


class Tools:
    """Holds the MCP tools, a method each. Its name, signature and docstring become the schema that the model reads."""

    def __init__(self, default_project: str) -> None:
        self._default_project = default_project

    async def context_tool(self, ctx: Context, project: Project = "") -> str:
        """The brief: where work stopped, status, open tasks, decisions."""

        def work(bank: Bank) -> str:
            catch_up.if_possible(bank)
            return compose.compose(bank, warnings=policy.broken_file_warnings(bank))

        return await self._run(ctx, project, work)

    async def recall_tool(
        self,
        ctx: Context,
        query: str,
        limit: Limit = 5,
        project: Project = "",
        kind: Annotated[Texts, Field(description=f"Only these: {', '.join(querying.KINDS)}")] = "",
        since: Annotated[str, Field(description="Only from then on, such as 2026-03-05, yesterday or 7d")] = "",
        branch: Annotated[str, Field(description="Only this git branch's chats")] = "",
    ) -> str:
        """Search facts, notes, pages and past chats by keywords."""

        def work(bank: Bank) -> str:
            only = querying.parse_filters(_as_list(kind), since, branch)
            hits = recall.recall(bank, query, limit=limit, only=only)
            return _frame_result(recall.format_hits(hits, only))

        return await self._run(ctx, project, work)

    async def show_tool(
        self, ctx: Context, id: str, offset: Annotated[int, Field(ge=0)] = 0, project: Project = ""
    ) -> str:
        """One chat, fact, note or section whole, by an id from recall."""

        def work(bank: Bank) -> str:
            shown = show.show(bank, id)
            return _frame_result(str(shown), offset=offset, hint="call again with offset {next_offset}")

        return await self._run(ctx, project, work)

    async def why_tool(self, ctx: Context, path: str, limit: Limit = 20, project: Project = "") -> str:
        """The chats, decisions and commits behind a folder, PATH, PATH:LINE or PATH:10-40."""

        def work(bank: Bank) -> str:
            story = why.why(bank, path, limit=limit)
            return _frame_result(str(story))

        return await self._run(ctx, project, work)

    async def check_tool(self, ctx: Context, project: Project = "") -> str:
        """List memories whose code has changed, moved or gone."""

        def work(bank: Bank) -> str:
            result = check.check(bank, with_names=True)
            return _frame_result(str(result), hint="run `mb check` for them")

        return await self._run(ctx, project, work)

    async def note_tool(
        self,
        ctx: Context,
        title: str,
        body: str,
        kind: Literal["note", "decision", "lesson"] | None = None,
        file: Annotated[Texts, Field(description="The code that it is about, as PATH or PATH::SYMBOL")] = "",
        supersedes: Annotated[
            str, Field(description="The note that it replaces, whose kind and file it inherits")
        ] = "",
        project: Project = "",
    ) -> str:
        """Keep one decision, lesson or fact for later chats."""

        def work(bank: Bank) -> str:
            lost: list[str] = []
            targets = _as_list(file)
            written = remember.add_note(
                bank, title, body, kind=kind, targets=targets, supersedes=supersedes, warn=lost.append
            )
            warnings = [f"Warning: {each}." for each in [*lost, *fingerprint.warnings(bank, written)]]
            return " ".join([f"Kept as {written.id}.", *warnings])

        return await self._run(ctx, project, work)

    async def remember_tool(
        self,
        ctx: Context,
        text: Annotated[str, Field(description="The rule or fact, in one sentence")],
        said: Annotated[str, Field(description="Four or more words of the user's own sentence, as typed")] = "",
        team: Annotated[bool, Field(description="Keep it for everyone, in a tracked file")] = False,
        file: Annotated[Texts, Field(description="Tell it only when these paths are touched")] = "",
        deny: Annotated[Texts, Field(description="Calls to refuse, such as Shell(pip)")] = "",
        supersedes: Annotated[str, Field(description="The id of the one that it replaces")] = "",
        project: Project = "",
        fact: Annotated[bool, Field(description="You learnt it; it is no wish of the user's")] = False,
    ) -> str:
        """Keep a lasting wish or correction of the user's, or a fact, for later chats."""
        scope: Scope = "team" if team else "here"
        request = remember.Request(text, scope, said, _as_list(file), _as_list(deny), supersedes, fact)

        def work(bank: Bank) -> str:
            return _frame_result(str(remember.remember(bank, request, may_loosen=False)))

        return await self._run(ctx, project, work)

    async def task_tool(
        self,
        ctx: Context,
        action: Literal["add", "done", "list"] = "list",
        text: Annotated[str, Field(description="The new task, or the id or words of the finished one")] = "",
        project: Project = "",
    ) -> str:
        """Add, finish or list tasks."""

        def work(bank: Bank) -> str:
            if action == "list":
                rows = work_items.task_rows(bank)
                return _frame_result(work_items.format_tasks(rows), hint="the checklist has them")
            if action == "add":
                return f"Added {work_items.add_task(bank, text)}."
            finished = work_items.finish_task(bank, text)
            return f"Done: {finished.id}."

        return await self._run(ctx, project, work)

    async def done_tool(
        self,
        ctx: Context,
        summary: str,
        next: str = "",
        decision: Texts = "",
        lesson: Texts = "",
        project: Project = "",
    ) -> str:
        """Store a summary of this chat, the next step, and what it decided and learnt."""

        def work(bank: Bank) -> str:
            result = done.done(bank, summary, next_step=next, decisions=_as_list(decision), lessons=_as_list(lesson))
            return _frame_result(str(result))

        return await self._run(ctx, project, work)

    async def _run(self, ctx: Context, project: str, work: Callable[[Bank], str]) -> str:
        """Do a tool's blocking work in a thread, on the bank that the call is about."""
        roots = [] if project else await _client_roots(ctx)

        def work_on_bank() -> str:
            return work(bank_for_call(project, roots, self._default_project))

        try:
            return await anyio.to_thread.run_sync(work_on_bank)
        except (errors.MemoryBankError, OSError) as error:
            message = frame.safe(errors.explain(error))
            raise ToolError(text.clip(message, 1000)) from None


def _as_list(value: Texts) -> list[str]:
    if not isinstance(value, str):
        return value
    return [value] if value else []


def _frame_result(content: str, *, offset: int = 0, hint: str = "ask for less") -> str:
    """Return as much of the content as fits, from `offset` on, framed as data. `hint` says how to get the rest."""
    content = frame.safe(content)
    room = frame.room(_LEAD, MAX_RESULT_BYTES) - _CUT_NOTICE_BYTES
    part = content[offset : offset + room].encode()[:room].decode(errors="ignore")
    framed = frame.wrap(_LEAD, part, MAX_RESULT_BYTES)

    next_offset = offset + len(part)
    left_out = len(content) - next_offset
    if left_out <= 0:
        return framed
    return f"{framed}\n{left_out:,} more characters were left out; {hint.format(next_offset=next_offset)}."


async def _client_roots(ctx: Context) -> list[str]:
    """Return the client's workspace folders.

    Only clients of the older protocol can be asked; newer ones start us there.
    """
    session = ctx.request_context.session
    if not (session.can_send_request and session.client_capabilities and session.client_capabilities.roots):
        return []
    related = ServerMessageMetadata(related_request_id=ctx.request_context.request_id)
    try:
        listed = await session.send_request(types.ListRootsRequest(), types.ListRootsResult, _ROOTS_SECONDS, related)
    except MCPError:
        return []
    return [url2pathname(urlparse(str(root.uri)).path) for root in listed.roots]


# Cursor starts a user's server in the home folder, and calls name no chat, so the project must be found by hints.
def bank_for_call(argument: str, roots: Sequence[str], option: str) -> Bank:
    """Return a call's bank, from its `project` argument, the client's roots or the server's `--project` option."""
    if argument:
        argument = os.path.expanduser(argument)
        _check_folder(argument)
    folders = _candidate_folders(argument, roots, option)
    for folder in folders:
        bank = current.find(folder)
        if bank:
            return bank
    raise resolver.not_found(folders[0])


def _check_folder(path: str) -> None:
    if not os.path.isabs(path):
        raise MemoryBankError(f"project is {path[:200]!r}; give the project's absolute path")
    if not path.isprintable() or not os.path.isdir(path):
        raise MemoryBankError(f"{path[:200]!r} is not a folder; give the project's absolute path")


def _candidate_folders(argument: str, roots: Sequence[str], option: str) -> list[str]:
    """Return the folders to look in.

    The first hint given decides, so that nothing is written to another project's bank.
    """
    cwd = os.getcwd()
    if argument:
        return [argument]
    if any(roots):
        return [root for root in roots if root]
    if places.is_expanded(option):
        return [option]
    workspaces = os.environ.get("WORKSPACE_FOLDER_PATHS", "").split(",")
    if any(workspaces):
        return [folder for folder in workspaces if folder]
    if os.path.realpath(cwd) not in (os.path.realpath(places.home()), os.path.realpath(os.sep)):
        return [cwd]
    raise MemoryBankError("the project is not known; call again with its absolute path as `project`")
