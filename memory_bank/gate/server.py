"""The gate as its clients see it: a server with the upstream's capabilities."""

import asyncio
import json
import logging
import sys
from contextlib import suppress
from typing import Any

from mcp import MCPError, stdio_server, types
from mcp.server import Server
from mcp.server.caching import CacheHint
from mcp.server.context import CallNext, HandlerResult
from mcp.server.sse import SseServerTransport
from mcp.server.subscriptions import ListenHandler
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Route

from memory_bank import places
from memory_bank.events import ToolCall
from memory_bank.gate import checkpoint, pipes
from memory_bank.gate.peer import Context, Peer, is_modern
from memory_bank.gate.target import Target
from memory_bank.gate.upstream import Json, as_json
from memory_bank.guard import wording
from memory_bank.mcp import loopback

_MOST_PEERS = 16
_CACHEABLE: Any = ("tools/list", "prompts/list", "resources/list", "resources/templates/list", "resources/read")
_OTHERS = ("tools/call", "prompts/get", "resources/subscribe", "resources/unsubscribe", "completion/complete")
_CAPABILITIES = ("tools", "prompts", "resources", "completions", "logging")
# What a newer client says of itself in each request. The upstream has its own connection, and hears it there.
_ENVELOPE = "io.modelcontextprotocol/"
_OWN_META = (*(_ENVELOPE + key for key in ("protocolVersion", "clientInfo", "clientCapabilities")), "progressToken")


def _introduction(ctx: Context) -> Json:
    params = dict(ctx.params or {})
    if is_modern(ctx):
        meta = params.get("_meta", {})
        params = {"capabilities": meta.get(_OWN_META[2]), "clientInfo": meta.get(_OWN_META[1])}
    elif ctx.method == "initialize":
        params = as_json(types.InitializeRequestParams.model_validate(params))
    else:
        params = as_json(ctx.session.client_params)
    return {key: params.get(key) for key in ("capabilities", "clientInfo")}


def _agent(ctx: Context, introduction: Json) -> str:
    header = ctx.request.headers.get("x-agent-id") if ctx.request is not None else None
    return str(header or (introduction["clientInfo"] or {}).get("name") or "unknown")


class _OneLine(logging.Handler):
    """The SDK logs a traceback for such things as a stray line on the upstream's stdout."""

    def __init__(self, server: str) -> None:
        super().__init__(logging.WARNING)
        self._server = server

    def emit(self, record: logging.LogRecord) -> None:
        print(f"mb gate, {self._server}: {wording.storable(record.getMessage(), 300)}", file=sys.stderr)


class Gate:
    def __init__(self, target: Target, project: str) -> None:
        self._target, self._project = target, project
        self._peers: dict[str, Peer] = {}
        self.server: Server[Any] = Server(
            target.name, version=places.version(), cache_hints=dict.fromkeys(_CACHEABLE, CacheHint())
        )
        self.server.middleware = [self._introduce]
        for method in (*_CACHEABLE, *_OTHERS, "logging/setLevel"):
            self.server.add_request_handler(method, types.RequestParams, self._forward)
        self.server.add_request_handler("subscriptions/listen", types.SubscriptionsListenRequestParams, self._listen)
        self.server.add_notification_handler("notifications/roots/list_changed", types.NotificationParams, self._roots)

    async def _peer(self, ctx: Context) -> tuple[Peer, str]:
        """Clients that differ in label or capabilities get an upstream each, so that roots and questions stay apart."""
        introduction = _introduction(ctx)
        agent = _agent(ctx, introduction)
        key = json.dumps([agent, is_modern(ctx), introduction["capabilities"]], sort_keys=True)
        peer = self._peers[key] = self._peers.pop(key) if key in self._peers else Peer(self._target, introduction, ctx)
        peer.latest = ctx
        if len(self._peers) > _MOST_PEERS:
            await self._peers.pop(next(iter(self._peers))).upstream.close()
        return peer, agent

    async def _introduce(self, ctx: Context, call_next: CallNext) -> HandlerResult:
        result = await call_next(ctx)
        if ctx.method not in ("initialize", "server/discover") or not isinstance(result, dict):
            return result
        try:
            client = await (await self._peer(ctx))[0].upstream.client()
        except MCPError as error:  # each call will try again, and bring the cause to the model
            print(error.message, file=sys.stderr)
            return result | {"capabilities": {"tools": {}}}
        offered = as_json(client.server_capabilities)
        result["capabilities"] = {key: offered[key] for key in _CAPABILITIES if key in offered}
        return result | ({"instructions": client.instructions} if client.instructions else {})

    async def _forward(self, ctx: Context, _: object) -> Json:
        (peer, agent), params = await self._peer(ctx), dict(ctx.params or {})
        if is_modern(ctx) and "requestState" in params:
            return await peer.resume(ctx, params)
        params["_meta"] = {key: value for key, value in (params.get("_meta") or {}).items() if key not in _OWN_META}

        async def work(on_progress: Any) -> Json:
            if ctx.method == "tools/call":
                call = ToolCall(
                    "mcp", params["name"], server=self._target.name, arguments=params.get("arguments") or {}
                )
                if held := await checkpoint.admit(self._project, call, agent, peer.upstream.tools):
                    return held
            else:
                checkpoint.policy_for(self._project)
            if ctx.method == "tools/list":
                return await peer.upstream.tools()
            return await peer.upstream.request(ctx.method, params, on_progress)

        return await peer.relay(ctx, work)

    async def _listen(self, ctx: Context, params: types.SubscriptionsListenRequestParams) -> HandlerResult:
        peer, _ = await self._peer(ctx)
        for uri in params.notifications.resource_subscriptions or ():
            with suppress(MCPError):
                checkpoint.policy_for(self._project)
                await peer.upstream.request("resources/subscribe", {"uri": uri})
        return await ListenHandler(peer.events)(ctx, params)

    async def _roots(self, ctx: Context, _: object) -> None:
        client = await (await self._peer(ctx))[0].upstream.client()
        await client.session.send_notification(types.RootsListChangedNotification())

    async def _over_http(self, port: int) -> None:
        sse = SseServerTransport("/messages/")

        async def stream(request: Request) -> Response:
            async with sse.connect_sse(request.scope, request.receive, request._send) as (reader, writer):
                await self.server.run(reader, writer, self.server.create_initialization_options())
            return Response()

        app = self.server.streamable_http_app()
        app.router.routes += [Route("/sse", stream), Mount("/messages", sse.handle_post_message)]
        await loopback.serve(app, port)

    async def serve(self, port: int | None) -> None:
        logging.getLogger("mcp").addHandler(_OneLine(self._target.name))
        try:
            if port is not None:
                return await self._over_http(port)
            async with stdio_server(*await pipes.stdio()) as (reader, writer):
                await self.server.run(reader, writer, self.server.create_initialization_options())
        finally:
            await asyncio.gather(*(peer.upstream.close() for peer in self._peers.values()))
