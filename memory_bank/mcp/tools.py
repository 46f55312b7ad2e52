"""The everyday commands as MCP tools."""

from collections.abc import Callable
from typing import Annotated, Literal
from urllib.parse import urlparse
from urllib.request import url2pathname

import anyio
from mcp import MCPError, types
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError
from mcp.shared.message import ServerMessageMetadata
from pydantic import Field

from memory_bank import errors, text
from memory_bank.anchors import fingerprint
from memory_bank.bank.instruction_format import Scope
from memory_bank.bank.model import Bank
from memory_bank.brief import compose
from memory_bank.guard import policy
from memory_bank.mcp import projects
from memory_bank.ops import catch_up, check, done, lists, note, recall, remember, show, why
from memory_bank.search import querying
from memory_bank.text import frame

MAX_RESULT_BYTES = 16_000
_CUT_NOTICE_BYTES = 200
_LEAD = "Memory Bank."
_ROOTS_SECONDS = 3

Project = Annotated[str, Field(description="The project's absolute path")]
Limit = Annotated[int, Field(ge=1, le=50)]
Texts = list[str] | str


class Tools:
    """One method a tool. Its name, signature and docstring become the schema that the model reads."""

    def __init__(self, default_project: str) -> None:
        self._default_project = default_project

    async def context_tool(self, ctx: Context, project: Project = "") -> str:
        """The brief: where work stopped, status, open tasks, decisions."""

        def work(bank: Bank) -> str:
            catch_up.if_possible(bank)
            return compose.compose(bank, warnings=policy.broken_lines(bank))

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
            return _quoted(recall.as_text(hits, only))

        return await self._run(ctx, project, work)

    async def show_tool(
        self, ctx: Context, id: str, offset: Annotated[int, Field(ge=0)] = 0, project: Project = ""
    ) -> str:
        """One chat, fact, note or section whole, by an id from recall."""

        def work(bank: Bank) -> str:
            shown = show.show(bank, id)
            return _quoted(str(shown), offset=offset, hint="call again with offset {next_offset}")

        return await self._run(ctx, project, work)

    async def why_tool(self, ctx: Context, path: str, limit: Limit = 20, project: Project = "") -> str:
        """The chats, decisions and commits behind a folder, PATH, PATH:LINE or PATH:10-40."""

        def work(bank: Bank) -> str:
            story = why.why(bank, path, limit=limit)
            return _quoted(str(story))

        return await self._run(ctx, project, work)

    async def check_tool(self, ctx: Context, project: Project = "") -> str:
        """List memories whose code has changed, moved or gone."""

        def work(bank: Bank) -> str:
            result = check.check(bank, with_names=True)
            return _quoted(str(result), hint="run `mb check` for them")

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
            written = note.add(bank, title, body, kind=kind, targets=targets, supersedes=supersedes, warn=lost.append)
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
            return _quoted(str(remember.remember(bank, request, may_loosen=False)))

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
                rows = lists.task_rows(bank)
                return _quoted(lists.as_text(rows), hint="the checklist has them")
            if action == "add":
                return f"Added {lists.add_task(bank, text)}."
            finished = lists.finish_task(bank, text)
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
            return _quoted(str(result))

        return await self._run(ctx, project, work)

    async def _run(self, ctx: Context, project: str, work: Callable[[Bank], str]) -> str:
        """Do a tool's blocking work in a thread, on the bank that the call is about."""
        roots = [] if project else await _client_roots(ctx)

        def work_on_bank() -> str:
            return work(projects.bank_for(project, roots, self._default_project))

        try:
            return await anyio.to_thread.run_sync(work_on_bank)
        except (errors.MemoryBankError, OSError) as error:
            message = frame.safe(errors.explain(error))
            raise ToolError(text.clip(message, 1000)) from None


def _as_list(value: Texts) -> list[str]:
    if not isinstance(value, str):
        return value
    return [value] if value else []


def _quoted(content: str, *, offset: int = 0, hint: str = "ask for less") -> str:
    """As much of the content as fits, from `offset` on, framed as data. `hint` says how to get the rest."""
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
    """The client's workspace folders. Only clients of the older protocol can be asked; newer ones start us there."""
    session = ctx.request_context.session
    if not (session.can_send_request and session.client_capabilities and session.client_capabilities.roots):
        return []
    related = ServerMessageMetadata(related_request_id=ctx.request_context.request_id)
    try:
        listed = await session.send_request(types.ListRootsRequest(), types.ListRootsResult, _ROOTS_SECONDS, related)
    except MCPError:
        return []
    return [url2pathname(urlparse(str(root.uri)).path) for root in listed.roots]
