"""One client of the gate, with its own upstream, and the ways back to it in both generations of the protocol.

An older client can be sent a request at any time. A newer one is asked by a result that says "input required", and
answers by repeating its request; meanwhile the upstream's call waits here.
"""

import asyncio
import secrets
import time
from collections.abc import Awaitable, Callable
from typing import Any

from mcp import MCPError, types
from mcp.server import ServerRequestContext
from mcp.server.subscriptions import InMemorySubscriptionBus
from mcp.shared.dispatcher import ProgressFnT
from mcp.shared.message import ServerMessageMetadata
from mcp.shared.subscriptions import event_from_wire
from mcp.types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import RootModel

from memory_bank.gate.target import Target
from memory_bank.gate.upstream import Json, Upstream, as_json

Context = ServerRequestContext[Any, Any]
Work = Callable[[ProgressFnT | None], Awaitable[Json]]

_USER_SECONDS = 600
_CAN_ASK = ("tools/call", "prompts/get", "resources/read")


def is_modern(ctx: Context) -> bool:
    return ctx.protocol_version in MODERN_PROTOCOL_VERSIONS


class _Exchange:
    """A request on its way through the upstream. `ctx` is the client's latest round of it."""

    def __init__(self, ctx: Context, work: Work) -> None:
        self.ctx, self.heard = ctx, time.monotonic()
        self.task = asyncio.ensure_future(work(self._progress if "progress_token" in (ctx.meta or {}) else None))

    async def _progress(self, progress: float, total: float | None, message: str | None) -> None:
        self.heard = time.monotonic()
        await self.ctx.session.report_progress(progress, total, message)


class Peer:
    def __init__(self, target: Target, introduction: Json, ctx: Context) -> None:
        self.upstream = Upstream(target, introduction, self._ask, self._notify)
        self.events = InMemorySubscriptionBus()
        self.latest = ctx
        self._timeout = target.timeout
        self._waiting: list[_Exchange] = []  # those that the client is waiting for now
        self._parked: dict[str, _Exchange] = {}
        self._questions: dict[str, tuple[Json, asyncio.Future[Json]]] = {}
        self._unsent: list[str] = []
        self._has_unsent = asyncio.Event()
        self._with_user = 0

    async def _ask(self, method: str, params: Json) -> Json:
        ctx = self._waiting[-1].ctx if self._waiting else self.latest
        key, is_for_user = secrets.token_hex(4), method != "roots/list"
        self._with_user += is_for_user
        try:
            async with asyncio.timeout(_USER_SECONDS):
                if not is_modern(ctx):
                    related = ServerMessageMetadata(related_request_id=ctx.request_id if self._waiting else None)
                    request: Any = types.Request[Json, str](method=method, params=params)
                    return (await ctx.session.send_request(request, RootModel[Json], metadata=related)).root
                self._questions[key] = ({"method": method, "params": params}, asyncio.Future())
                self._unsent.append(key)
                self._has_unsent.set()
                return await self._questions[key][1]
        finally:
            self._questions.pop(key, None)
            self._with_user -= is_for_user
            for exchange in self._waiting:
                exchange.heard = time.monotonic()

    async def _notify(self, notification: Any) -> None:
        if not is_modern(self.latest):
            await self.latest.session.send_notification(notification)
        elif event := event_from_wire(notification.method, as_json(notification.params)):
            await self.events.publish(event)

    async def relay(self, ctx: Context, work: Work) -> Json:
        return await self._wait_for(_Exchange(ctx, work))

    async def resume(self, ctx: Context, params: Json) -> Json:
        """The client is back with answers. Nothing else in its request counts, so it cannot change the call."""
        if (exchange := self._parked.pop(params["requestState"], None)) is None:
            raise MCPError(types.INVALID_PARAMS, "This request has expired; make the call again.")
        for key, answer in (params.get("inputResponses") or {}).items():
            if key in self._questions and not self._questions[key][1].done():
                self._questions[key][1].set_result(answer)
        exchange.ctx, exchange.heard = ctx, time.monotonic()
        return await self._wait_for(exchange)

    async def _wait_for(self, exchange: _Exchange) -> Json:
        can_ask = is_modern(exchange.ctx) and exchange.ctx.method in _CAN_ASK
        asked = [asyncio.ensure_future(self._has_unsent.wait())] if can_ask else []
        self._waiting.append(exchange)
        try:
            while not exchange.task.done():
                if can_ask and self._unsent:
                    return self._park(exchange)
                if asked and asked[0].done():  # another request took the questions
                    asked = [asyncio.ensure_future(self._has_unsent.wait())]
                left = self._timeout if self._with_user else exchange.heard + self._timeout - time.monotonic()
                if left <= 0:
                    raise self.upstream.failure(f"it gave no answer for {self._timeout:g} s, so the call was cancelled")
                pending: list[asyncio.Future[Any]] = [exchange.task, *asked]
                await asyncio.wait(pending, timeout=left, return_when=asyncio.FIRST_COMPLETED)
            return exchange.task.result() | ({"resultType": "complete"} if is_modern(exchange.ctx) else {})
        except BaseException:
            exchange.task.cancel()
            raise
        finally:
            self._waiting.remove(exchange)
            for waiter in asked:
                waiter.cancel()

    def _park(self, exchange: _Exchange) -> Json:
        state = secrets.token_hex(16)
        self._parked[state] = exchange
        asyncio.get_running_loop().call_later(_USER_SECONDS, self._abandon, state)
        questions = {key: self._questions[key][0] for key in self._unsent if key in self._questions}
        self._unsent.clear()
        self._has_unsent.clear()
        return {"resultType": "input_required", "inputRequests": questions, "requestState": state}

    def _abandon(self, state: str) -> None:
        if exchange := self._parked.pop(state, None):
            exchange.task.cancel()
