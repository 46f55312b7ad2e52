"""The gate as its clients see it: a server that checks each request against the policy, and relays it upstream."""

import asyncio
import json
import logging
import os
import secrets
import stat
import sys
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from functools import lru_cache
from typing import Any, Literal, NamedTuple

import anyio
from mcp import MCPError, stdio_server, types
from mcp.server import Server, ServerRequestContext
from mcp.server.caching import CacheHint
from mcp.server.context import CallNext, HandlerResult
from mcp.server.sse import SseServerTransport
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler
from mcp.shared.dispatcher import ProgressFnT
from mcp.shared.message import ServerMessageMetadata
from mcp.shared.subscriptions import event_from_wire
from mcp.types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import RootModel
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Route

from memory_bank import errors, places
from memory_bank.bank import resolver
from memory_bank.bank.model import Bank
from memory_bank.events import ToolCall
from memory_bank.gate.upstream import Introduction, Json, Target, Upstream, as_json, carried_extensions
from memory_bank.guard import approvals, audit, decide, policy, wording
from memory_bank.mcp import loopback
from memory_bank.text import frame, host_formats

_MAX_PEERS = 16
_PARTING_SECONDS = 2
_CACHEABLE_METHODS: Any = (
    "tools/list",
    "prompts/list",
    "resources/list",
    "resources/templates/list",
    "resources/read",
)
_FORWARDED_METHODS = (
    *_CACHEABLE_METHODS,
    "tools/call",
    "prompts/get",
    "resources/subscribe",
    "resources/unsubscribe",
    "completion/complete",
    "logging/setLevel",
)
_CAPABILITIES = ("tools", "prompts", "resources", "completions", "logging")

# What a newer client says of itself in each request. The upstream has its own connection, and hears it there.
_META_VERSION = "io.modelcontextprotocol/protocolVersion"
_META_INFO = "io.modelcontextprotocol/clientInfo"
_META_CAPABILITIES = "io.modelcontextprotocol/clientCapabilities"
_META_NOT_FORWARDED = (_META_VERSION, _META_INFO, _META_CAPABILITIES, "progressToken")

BLOCKED = -32003  # in JSON-RPC's range for a server's own errors
APPROVAL_KEY = "memory-bank/approval"

Risk = Literal["low", "medium", "high"]
ListTools = Callable[[], Awaitable[Json]]

Context = ServerRequestContext[Any, Any]
Work = Callable[[ProgressFnT | None], Awaitable[Json]]

_USER_SECONDS = 600
_METHODS_THAT_CAN_ASK = ("tools/call", "prompts/get", "resources/read")

MAX_MESSAGE_BYTES = 256 * 1024 * 1024


class _Question(NamedTuple):
    """A request from the upstream to a newer client."""

    request: Json
    answer: asyncio.Future[Json]


class _Exchange:
    """A request on its way through the upstream. `ctx` is the client's latest round of it."""

    def __init__(self, ctx: Context, work: Work) -> None:
        self.ctx = ctx
        self.last_activity = time.monotonic()
        wants_progress = "progress_token" in (ctx.meta or {})
        self.task = asyncio.ensure_future(work(self._report_progress if wants_progress else None))

    def restart_clock(self) -> None:
        self.last_activity = time.monotonic()

    def result(self) -> Json:
        result = self.task.result()
        if is_modern(self.ctx):
            return result | {"resultType": "complete"}
        return dict(result)  # the upstream's list of tools is cached, so hand out a copy

    async def _report_progress(self, progress: float, total: float | None, message: str | None) -> None:
        self.restart_clock()
        await self.ctx.session.report_progress(progress, total, message)


class Peer:
    """One client of the gate, with its own upstream, and the ways back to it in both generations of the protocol.

    An older client can be sent a request at any time. A newer one is asked by a result that says "input required", and
    answers by repeating its request; meanwhile the upstream's call waits here.
    """

    def __init__(self, target: Target, introduction: Introduction, ctx: Context) -> None:
        self.upstream = Upstream(target, introduction, self._ask, self._notify)
        self.events = InMemorySubscriptionBus()
        self.latest_ctx = ctx
        self._timeout = target.timeout
        self._waiting: list[_Exchange] = []  # those that the client is waiting for now
        self._parked: dict[str, _Exchange] = {}  # those that wait for the client's answers, by `requestState`
        self._questions: dict[str, _Question] = {}
        self._unsent: list[str] = []  # keys of the questions that the client has not seen yet
        self._has_unsent = asyncio.Event()
        self._questions_for_user = 0

    async def relay(self, ctx: Context, work: Work) -> Json:
        """Start a request, and return its result or the questions that it raised."""
        return await self._wait_for(_Exchange(ctx, work))

    async def resume(self, ctx: Context, params: Json) -> Json:
        """Continue a request with the client's answers. Nothing else in `params` counts, so the call cannot change."""
        exchange = self._parked.pop(params["requestState"], None)
        if exchange is None:
            raise MCPError(types.INVALID_PARAMS, "This request has expired; make the call again.")
        answers = params.get("inputResponses") or {}
        for key, answer in answers.items():
            question = self._questions.get(key)
            if question and not question.answer.done():
                question.answer.set_result(answer)
        exchange.ctx = ctx
        exchange.restart_clock()
        return await self._wait_for(exchange)

    async def _wait_for(self, exchange: _Exchange) -> Json:
        can_ask = is_modern(exchange.ctx) and exchange.ctx.method in _METHODS_THAT_CAN_ASK
        self._waiting.append(exchange)
        try:
            while not exchange.task.done():
                if can_ask and self._unsent:
                    return self._park(exchange)
                await self._wait_for_change(exchange, can_ask=can_ask)
            return exchange.result()
        except BaseException:
            exchange.task.cancel()
            raise
        finally:
            self._waiting.remove(exchange)

    async def _wait_for_change(self, exchange: _Exchange, *, can_ask: bool) -> None:
        """Sleep until the request ends, a question comes or the time is up. Raises if it is up already."""
        seconds = self._seconds_left(exchange)
        if seconds <= 0:
            raise self.upstream.failure(f"it gave no answer for {self._timeout:g} s, so the call was cancelled")
        if not can_ask:
            await asyncio.wait([exchange.task], timeout=seconds)
            return
        question_came = asyncio.ensure_future(self._has_unsent.wait())
        try:
            await asyncio.wait([exchange.task, question_came], timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        finally:
            question_came.cancel()

    def _seconds_left(self, exchange: _Exchange) -> float:
        if self._questions_for_user:  # the time that a person takes is not the upstream's silence
            return self._timeout
        return exchange.last_activity + self._timeout - time.monotonic()

    def _park(self, exchange: _Exchange) -> Json:
        """Set a request aside, and return the result that asks the client its questions."""
        state = secrets.token_hex(16)
        self._parked[state] = exchange
        asyncio.get_running_loop().call_later(_USER_SECONDS, self._abandon, state)
        requests = {key: self._questions[key].request for key in self._unsent if key in self._questions}
        self._unsent.clear()
        self._has_unsent.clear()
        return {"resultType": "input_required", "inputRequests": requests, "requestState": state}

    def _abandon(self, state: str) -> None:
        exchange = self._parked.pop(state, None)
        if exchange:
            exchange.task.cancel()

    async def _ask(self, method: str, params: Json) -> Json:
        """Pass a request from the upstream to the client, and return the answer."""
        ctx = self._waiting[-1].ctx if self._waiting else self.latest_ctx
        is_for_user = method != "roots/list"
        if is_for_user:
            self._questions_for_user += 1
        try:
            async with asyncio.timeout(_USER_SECONDS):
                if is_modern(ctx):
                    return await self._ask_by_result(method, params)
                return await self._ask_by_request(ctx, method, params)
        finally:
            if is_for_user:
                self._questions_for_user -= 1
            for exchange in self._waiting:
                exchange.restart_clock()

    async def _ask_by_request(self, ctx: Context, method: str, params: Json) -> Json:
        related = ServerMessageMetadata(related_request_id=ctx.request_id if self._waiting else None)
        request: Any = types.Request[Json, str](method=method, params=params)
        answer = await ctx.session.send_request(request, RootModel[Json], metadata=related)
        return answer.root

    async def _ask_by_result(self, method: str, params: Json) -> Json:
        """Queue the question for `_park` to send, and wait for `resume` to bring the answer."""
        key = secrets.token_hex(4)
        question = _Question({"method": method, "params": params}, asyncio.Future())
        self._questions[key] = question
        self._unsent.append(key)
        self._has_unsent.set()
        try:
            return await question.answer
        finally:
            self._questions.pop(key, None)

    async def _notify(self, notification: Any) -> None:
        if not is_modern(self.latest_ctx):
            await self.latest_ctx.session.send_notification(notification)
            return
        event = event_from_wire(notification.method, as_json(notification.params))
        if event:
            await self.events.publish(event)


class Gate:
    """The MCP server that clients connect to. It offers the upstream's capabilities as its own."""

    def __init__(self, target: Target, project: str) -> None:
        self._target = target
        self._project = project
        self._peers: dict[str, Peer] = {}  # the least recently used comes first

        cache_hints = dict.fromkeys(_CACHEABLE_METHODS, CacheHint())
        self.server: Server[Any] = Server(target.name, version=places.version(), cache_hints=cache_hints)
        self.server.middleware = [self._offer_upstream_capabilities]
        for method in _FORWARDED_METHODS:
            self.server.add_request_handler(method, types.RequestParams, self._forward)
        self.server.add_request_handler("subscriptions/listen", types.SubscriptionsListenRequestParams, self._listen)
        self.server.add_notification_handler(
            "notifications/roots/list_changed", types.NotificationParams, self._on_roots_changed
        )

    async def serve(self, port: int | None) -> None:
        """Serve over HTTP on that port, or with None on stdio."""
        logging.getLogger("mcp").addHandler(_OneLineLog(self._target.name))
        try:
            if port is None:
                await self._serve_stdio()
            else:
                await self._serve_http(port)
        finally:
            await asyncio.gather(*(peer.upstream.close() for peer in self._peers.values()))

    async def _serve_stdio(self) -> None:
        loop = asyncio.get_running_loop()
        serving = anyio.CancelScope()

        def leave_soon() -> None:
            # The SDK reads nothing during a handshake, so a silent upstream would keep it from noticing.
            serving.deadline = loop.time() + _PARTING_SECONDS

        stdin, stdout = await _open_stdio(on_close=leave_soon)
        with serving:
            async with stdio_server(stdin, stdout) as (reader, writer):
                await self.server.run(reader, writer, self.server.create_initialization_options())

    async def _serve_http(self, port: int) -> None:
        sse = SseServerTransport("/messages/")

        async def stream(request: Request) -> Response:
            async with sse.connect_sse(request.scope, request.receive, request._send) as (reader, writer):
                await self.server.run(reader, writer, self.server.create_initialization_options())
            return Response()

        app = self.server.streamable_http_app()
        app.router.routes += [Route("/sse", stream), Mount("/messages", sse.handle_post_message)]
        await loopback.serve(app, port)

    async def _peer(self, ctx: Context) -> tuple[Peer, str]:
        """Return the client behind a request, and its agent's name.

        Clients that differ in name or capabilities get an upstream each, so that roots and questions stay apart.
        """
        introduction = _introduction(ctx)
        agent = _agent_name(ctx, introduction)
        key = json.dumps([agent, is_modern(ctx), introduction.capabilities], sort_keys=True)
        peer = self._peers.pop(key, None)
        if peer is None:
            peer = Peer(self._target, introduction, ctx)
        self._peers[key] = peer
        peer.latest_ctx = ctx
        if len(self._peers) > _MAX_PEERS:
            oldest = self._peers.pop(next(iter(self._peers)))
            await oldest.upstream.close()
        return peer, agent

    async def _offer_upstream_capabilities(self, ctx: Context, call_next: CallNext) -> HandlerResult:
        """Put the upstream's capabilities and instructions in the answer to a handshake."""
        result = await call_next(ctx)
        if ctx.method not in ("initialize", "server/discover") or not isinstance(result, dict):
            return result
        try:
            peer, _ = await self._peer(ctx)
            client = await peer.upstream.client()
        except MCPError as error:  # each call will try again, and bring the cause to the model
            print(error.message, file=sys.stderr)
            return result | {"capabilities": {"tools": {}}}
        offered = as_json(client.server_capabilities)
        result["capabilities"] = {key: offered[key] for key in _CAPABILITIES if key in offered}
        if extensions := carried_extensions(offered):
            result["capabilities"]["extensions"] = extensions
        if client.instructions:
            return result | {"instructions": client.instructions}
        return result

    async def _forward(self, ctx: Context, _: object) -> Json:
        peer, agent = await self._peer(ctx)
        params = dict(ctx.params or {})
        if is_modern(ctx) and "requestState" in params:
            return await peer.resume(ctx, params)
        meta = params.get("_meta") or {}
        params["_meta"] = {key: value for key, value in meta.items() if key not in _META_NOT_FORWARDED}

        async def work(on_progress: ProgressFnT | None) -> Json:
            if ctx.method == "tools/call":
                needs_approval = await check_call(self._project, self._call(params), agent, peer.upstream.tools)
                if needs_approval:
                    return needs_approval
                await peer.upstream.learn_headers()
            elif ctx.method == "resources/read":
                await check_resource(self._project, str(params.get("uri")), agent, peer.upstream.tools)
            else:
                require_policy(self._project)  # a broken policy blocks every request
            if ctx.method == "tools/list":
                return await peer.upstream.tools()
            return await peer.upstream.request(ctx.method, params, on_progress)

        return await peer.relay(ctx, work)

    def _call(self, params: Json) -> ToolCall:
        return ToolCall("mcp", params["name"], server=self._target.name, arguments=params.get("arguments") or {})

    async def _listen(self, ctx: Context, params: types.SubscriptionsListenRequestParams) -> HandlerResult:
        peer, _ = await self._peer(ctx)
        for uri in params.notifications.resource_subscriptions or ():
            with suppress(MCPError):
                require_policy(self._project)
                await peer.upstream.request("resources/subscribe", {"uri": uri})
        return await ListenHandler(peer.events)(ctx, params)

    async def _on_roots_changed(self, ctx: Context, _params: object) -> None:
        peer, _ = await self._peer(ctx)
        client = await peer.upstream.client()
        await client.session.send_notification(types.RootsListChangedNotification())


def _introduction(ctx: Context) -> Introduction:
    params = dict(ctx.params or {})
    if is_modern(ctx):
        meta = params.get("_meta", {})
        return Introduction(meta.get(_META_CAPABILITIES), meta.get(_META_INFO))
    if ctx.method == "initialize":
        handshake = as_json(types.InitializeRequestParams.model_validate(params))
    else:
        handshake = as_json(ctx.session.client_params)
    return Introduction(handshake.get("capabilities"), handshake.get("clientInfo"))


def _agent_name(ctx: Context, introduction: Introduction) -> str:
    if ctx.request is not None:
        header = ctx.request.headers.get("x-agent-id")
        if header:
            return str(header)
    client_info = introduction.client_info or {}
    return str(client_info.get("name") or "unknown")


class _OneLineLog(logging.Handler):
    """Prints each warning as one line. The SDK logs a traceback for a mere stray line on the upstream's stdout."""

    def __init__(self, server: str) -> None:
        super().__init__(logging.WARNING)
        self._server = server

    def emit(self, record: logging.LogRecord) -> None:
        print(f"mb gate, {self._server}: {wording.redact_and_clip(record.getMessage(), 300)}", file=sys.stderr)


async def check_call(project: str, call: ToolCall, agent: str, list_tools: ListTools) -> Json | None:
    """Return None to forward the call, or the result to give in its place. Raise MCPError to block it."""
    try:
        rules = require_policy(project, call, agent)
        risk = await _risk_of_call(rules, call, list_tools)
        decision = decide.decide(rules, call, agent=agent, risk=risk)
        if decision.fault and decision.mode != "deny":
            raise MCPError(
                BLOCKED, frame.wrap("The gate could not check this call. Tell the user.", decision.fault, 1000)
            )
        outcome, approval = approvals.apply_answers(decision, call, approvals.Asker(agent, rules.project))
        approval_id = approval.id if approval else ""
        audit.record(
            agent=agent,
            action=wording.describe_call(call),
            rule=decision.rule,
            decision=outcome,
            project=rules.project,
            approval=approval_id,
        )
    except (errors.MemoryBankError, OSError) as error:
        message = f"The gate cannot keep its log, so it forwards nothing: {errors.explain(error)}"
        raise MCPError(BLOCKED, message) from None

    if outcome == "allow":
        return None
    reason = (
        wording.approval_message(decision, approval.id, approval.state)
        if approval
        else wording.denial_message(decision)
    )
    if outcome == "deny":
        raise MCPError(BLOCKED, reason)
    return {
        "content": [{"type": "text", "text": reason}],
        "isError": True,
        "_meta": {APPROVAL_KEY: {"id": approval_id, "state": "pending"}},
    }


async def check_resource(project: str, uri: str, agent: str, list_tools: ListTools) -> None:
    """Raise MCPError if the resource may not be read. One that is a file comes under the rules for reading it."""
    path = host_formats.file_uri_path(uri)
    if not path:
        require_policy(project)
        return
    waiting = await check_call(project, ToolCall("read", paths=(path,)), agent, list_tools)
    if waiting:  # a resource has no error result
        raise MCPError(BLOCKED, waiting["content"][0]["text"], waiting["_meta"])


def require_policy(project: str, call: ToolCall | None = None, agent: str = "") -> policy.Policy:
    """Return the project's policy, read for each request so that an edit counts at once. Raises if it is broken."""
    try:
        bank, root = _find_bank(project, int(time.monotonic()))
        rules = policy.load(bank, root)
    except (errors.MemoryBankError, OSError) as error:
        problem = errors.explain(error)
    else:
        if not rules.problems:
            return rules
        problem = rules.problems[0]
        project = rules.project

    if call:
        audit.record(
            agent=agent, action=wording.describe_call(call), rule="broken policy", decision="deny", project=project
        )
    lead = "Memory Bank's policy is broken, so the gate forwards nothing. Tell the user to run `mb policy check`."
    raise MCPError(BLOCKED, frame.wrap(lead, problem, 1000))


@lru_cache(maxsize=1)
def _find_bank(project: str, _second: int) -> tuple[Bank | None, str]:
    """Return the project's bank and root. A bank seldom comes or goes, so calls within one second look for it once."""
    return resolver.resolve(project), resolver.project_root(project)


async def _risk_of_call(rules: policy.Policy, call: ToolCall, list_tools: ListTools) -> Risk:
    """Return the tool's risk: high, unless the upstream says otherwise. It is asked only if some rule depends on it."""
    if not _depends_on_risk(rules):
        return "high"
    listing = await list_tools()
    for tool in listing["tools"]:
        if tool["name"] == call.name:
            return risk_of_tool(tool)
    return "high"


def _depends_on_risk(rules: policy.Policy) -> bool:
    return any(rule.min_risk != "low" for source in rules.sources for rule in source.rules)


def risk_of_tool(tool: Json) -> Risk:
    hints = tool.get("annotations") or {}
    if hints.get("readOnlyHint") is True:
        return "low"
    if hints.get("destructiveHint") is False:
        return "medium"
    return "high"


def is_modern(ctx: Context) -> bool:
    return ctx.protocol_version in MODERN_PROTOCOL_VERSIONS


# Stdio runs on the event loop. The SDK's own goes through threads, which costs more than a whole call to the upstream.
class _StdinProtocol(asyncio.StreamReaderProtocol):
    def __init__(self, reader: asyncio.StreamReader, on_close: Callable[[], None]) -> None:
        super().__init__(reader)
        self._on_close = on_close

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._on_close()


class _StdoutWriter:
    def __init__(self, transport: asyncio.WriteTransport) -> None:
        self._transport = transport

    async def write(self, text: str) -> None:
        self._transport.write(text.encode())

    async def flush(self) -> None:
        while self._transport.get_write_buffer_size() and not self._transport.is_closing():
            await asyncio.sleep(0.001)


async def _decoded_lines(reader: asyncio.StreamReader) -> AsyncIterator[str]:
    async for line in reader:
        yield line.decode(errors="replace")


def _is_pipe_or_socket(descriptor: int) -> bool:
    mode = os.fstat(descriptor).st_mode
    return stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)


async def _open_stdio(on_close: Callable[[], None]) -> tuple[Any, Any]:
    """Return the input and output for `stdio_server`.

    Both are None for files, terminals and Windows, which it handles.
    """
    if os.name == "nt" or not (_is_pipe_or_socket(0) and _is_pipe_or_socket(1)):
        return None, None
    loop = asyncio.get_running_loop()
    reader = asyncio.StreamReader(MAX_MESSAGE_BYTES)
    await loop.connect_read_pipe(lambda: _StdinProtocol(reader, on_close), sys.stdin)
    stdout = open(os.dup(1), "wb")  # noqa: SIM115 - the transport closes it
    transport, _ = await loop.connect_write_pipe(asyncio.Protocol, stdout)
    return _decoded_lines(reader), _StdoutWriter(transport)
