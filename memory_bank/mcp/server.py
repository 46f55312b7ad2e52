"""`mb mcp`: the everyday commands as MCP tools, served on stdio or over HTTP."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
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
from memory_bank.errors import MemoryBankError
from memory_bank.guard import policy
from memory_bank.mcp import loopback
from memory_bank.ops import check, current, done, recall, remember, show, status, why, work_items
from memory_bank.search import querying
from memory_bank.stale import fingerprint
from memory_bank.text import frame

_INSTRUCTIONS = (
    "Project memory across chats. Call `context` if this chat has no Memory Bank brief, and `recall` before redoing "
    "what an earlier chat may have settled. Pass the workspace's absolute path as `project`."
)
_READ_ONLY = ("context", "recall", "show", "why", "check")
_READS = types.ToolAnnotations(read_only_hint=True, open_world_hint=False)
_ADDS = types.ToolAnnotations(read_only_hint=False, destructive_hint=False, open_world_hint=False)

MAX_RESULT_BYTES = 16_000
_CUT_NOTICE_BYTES = 200
_LEAD = "Memory Bank."
_ROOTS_SECONDS = 3

Project = Annotated[str, Field(description="The project's absolute path")]
Limit = Annotated[int, Field(ge=1, le=50)]
Texts = list[str] | str


def serve(project: str, port: int | None) -> None:
    # A server outlives the chat that started it, so these would name the wrong one.
    for variable in hosts.chat_variables():
        os.environ.pop(variable, None)
    tools = Tools(project)
    server = MCPServer(
        places.MCP_SERVER_NAME, version=places.version(), instructions=_INSTRUCTIONS, log_level="WARNING"
    )
    for name in places.MCP_TOOLS:
        function = _explaining_errors()(getattr(tools, f"{name}_tool"))
        server.add_tool(function, name, annotations=_READS if name in _READ_ONLY else _ADDS, structured_output=False)
    if port is None:
        server.run()
    else:
        anyio.run(loopback.serve, server.streamable_http_app(), port)


class Tools:
    """Holds the MCP tools, a method each, which the SDK runs in a thread.

    A method's name, signature and docstring become the schema that the model reads.
    """

    def __init__(self, default_project: str) -> None:
        self._default_project = default_project

    def context_tool(self, ctx: Context, project: Project = "") -> str:
        """The brief: where work stopped, status, open tasks, decisions."""
        bank = self._bank(ctx, project)
        return status.next_brief(bank, policy.broken_file_warnings(bank))

    def recall_tool(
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
        bank = self._bank(ctx, project)
        only = querying.parse_filters(_as_list(kind), since, branch)
        hits = recall.recall(bank, query, limit=limit, only=only)
        return _frame_result(recall.format_hits(hits, only))

    def show_tool(self, ctx: Context, id: str, offset: Annotated[int, Field(ge=0)] = 0, project: Project = "") -> str:
        """One chat, fact, note or section whole, by an id from recall."""
        bank = self._bank(ctx, project)
        shown = show.show(bank, id)
        return _frame_result(str(shown), offset=offset, hint="call again with offset {next_offset}")

    def why_tool(self, ctx: Context, path: str, limit: Limit = 20, project: Project = "") -> str:
        """The chats, decisions and commits behind a folder, PATH, PATH:LINE or PATH:10-40."""
        bank = self._bank(ctx, project)
        story = why.why(bank, path, limit=limit)
        return _frame_result(str(story))

    def check_tool(self, ctx: Context, project: Project = "") -> str:
        """List memories whose code has changed, moved or gone."""
        bank = self._bank(ctx, project)
        result = check.check(bank, with_names=True)
        return _frame_result(str(result), hint="run `mb check` for them")

    def note_tool(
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
        bank = self._bank(ctx, project)
        lost: list[str] = []
        targets = _as_list(file)
        written = remember.add_note(
            bank, title, body, kind=kind, targets=targets, supersedes=supersedes, warn=lost.append
        )
        warnings = [f"Warning: {each}." for each in [*lost, *fingerprint.warnings(bank, written)]]
        return " ".join([f"Kept as {written.id}.", *warnings])

    def remember_tool(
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
        bank = self._bank(ctx, project)
        return _frame_result(str(remember.remember(bank, request, may_loosen=False)))

    def task_tool(
        self,
        ctx: Context,
        action: Literal["add", "done", "list"] = "list",
        text: Annotated[str, Field(description="The new task, or the id or words of the finished one")] = "",
        project: Project = "",
    ) -> str:
        """Add, finish or list tasks."""
        bank = self._bank(ctx, project)
        if action == "list":
            rows = work_items.task_rows(bank)
            return _frame_result(work_items.format_tasks(rows), hint="the checklist has them")
        if action == "add":
            return f"Added {work_items.add_task(bank, text)}."
        finished = work_items.finish_task(bank, text)
        return f"Done: {finished.id}."

    def done_tool(
        self,
        ctx: Context,
        summary: str,
        next: str = "",
        decision: Texts = "",
        lesson: Texts = "",
        project: Project = "",
    ) -> str:
        """Store a summary of this chat, the next step, and what it decided and learnt."""
        bank = self._bank(ctx, project)
        result = done.done(bank, summary, next_step=next, decisions=_as_list(decision), lessons=_as_list(lesson))
        return _frame_result(str(result))

    def _bank(self, ctx: Context, project: str) -> Bank:
        """Return the bank that a call is about.

        Cursor starts a user's server in the home folder, and calls name no chat, so the project must be found by hints.
        """
        folders = [_checked_folder(project)] if project else self._hinted_folders(ctx)
        for folder in folders:
            if bank := current.find(folder):
                return bank
        raise resolver.not_found(folders[0])

    def _hinted_folders(self, ctx: Context) -> list[str]:
        """Return the folders to look in. The first hint decides, so nothing is written to another project's bank."""
        if roots := anyio.from_thread.run(_client_roots, ctx):
            return roots
        if places.is_expanded(self._default_project):
            return [self._default_project]
        if workspaces := list(filter(None, os.environ.get("WORKSPACE_FOLDER_PATHS", "").split(","))):
            return workspaces
        if os.path.realpath(os.curdir) in (os.path.realpath(places.home()), os.path.realpath(os.sep)):
            raise MemoryBankError("the project is not known; call again with its absolute path as `project`")
        return [os.getcwd()]


@contextmanager
def _explaining_errors() -> Iterator[None]:
    """Pass an expected failure on to the model. The SDK hides the message of any other."""
    try:
        yield
    except (MemoryBankError, OSError) as error:
        raise ToolError(text.clip(frame.safe(errors.explain(error)), 1000)) from None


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
    return list(filter(None, (url2pathname(urlparse(str(root.uri)).path) for root in listed.roots)))


def _checked_folder(given: str) -> str:
    path = os.path.expanduser(given)
    if not os.path.isabs(path):
        raise MemoryBankError(f"project is {path[:200]!r}; give the project's absolute path")
    if not path.isprintable() or not os.path.isdir(path):
        raise MemoryBankError(f"{path[:200]!r} is not a folder; give the project's absolute path")
    return path
