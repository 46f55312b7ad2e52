"""The gate as its clients see it: a server with the upstream's capabilities."""

import asyncio
import json
import logging
import sys
from contextlib import suppress
from typing import Any

import anyio
from mcp import MCPError, stdio_server, types
from mcp.server import Server
from mcp.server.caching import CacheHint
from mcp.server.context import CallNext, HandlerResult
from mcp.server.sse import SseServerTransport
from mcp.server.subscriptions import ListenHandler
from mcp.shared.dispatcher import ProgressFnT
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Route

from memory_bank import places
from memory_bank.events import ToolCall
from memory_bank.gate import checkpoint, pipes
from memory_bank.gate.peer import Context, Peer, is_modern
from memory_bank.gate.target import Target
from memory_bank.gate.upstream import Introduction, Json, as_json, carried_extensions
from memory_bank.guard import wording
from memory_bank.mcp import loopback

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
        print(f"mb gate, {self._server}: {wording.storable(record.getMessage(), 300)}", file=sys.stderr)


class Gate:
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

        stdin, stdout = await pipes.stdio(on_close=leave_soon)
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
        """The client behind a request, and its agent's name.

        Clients that differ in name or capabilities get an upstream each, so that roots and questions stay apart.
        """
        introduction = _introduction(ctx)
        agent = _agent_name(ctx, introduction)
        key = json.dumps([agent, is_modern(ctx), introduction.capabilities], sort_keys=True)
        peer = self._peers.pop(key, None)
        if peer is None:
            peer = Peer(self._target, introduction, ctx)
        self._peers[key] = peer
        peer.latest = ctx
        if len(self._peers) > _MAX_PEERS:
            oldest = self._peers.pop(next(iter(self._peers)))
            await oldest.upstream.close()
        return peer, agent

    async def _offer_upstream_capabilities(self, ctx: Context, call_next: CallNext) -> HandlerResult:
        """Middleware that puts the upstream's capabilities and instructions in the answer to a handshake."""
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
                needs_approval = await checkpoint.admit(self._project, self._call(params), agent, peer.upstream.tools)
                if needs_approval:
                    return needs_approval
                await peer.upstream.learn_headers()
            elif ctx.method == "resources/read":
                await checkpoint.admit_resource(self._project, str(params.get("uri")), agent, peer.upstream.tools)
            else:
                checkpoint.policy_for(self._project)  # a broken policy blocks every request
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
                checkpoint.policy_for(self._project)
                await peer.upstream.request("resources/subscribe", {"uri": uri})
        return await ListenHandler(peer.events)(ctx, params)

    async def _on_roots_changed(self, ctx: Context, _params: object) -> None:
        peer, _ = await self._peer(ctx)
        client = await peer.upstream.client()
        await client.session.send_notification(types.RootsListChangedNotification())
