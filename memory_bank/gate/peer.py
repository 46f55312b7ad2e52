"""One client of the gate, with its own upstream, and the ways back to it in both generations of the protocol.

An older client can be sent a request at any time. A newer one is asked by a result that says "input required", and
answers by repeating its request; meanwhile the upstream's call waits here.
"""

import asyncio
import secrets
import time
from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

from mcp import MCPError, types
from mcp.server import ServerRequestContext
from mcp.server.subscriptions import InMemorySubscriptionBus
from mcp.shared.dispatcher import ProgressFnT
from mcp.shared.message import ServerMessageMetadata
from mcp.shared.subscriptions import event_from_wire
from mcp.types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import RootModel

from memory_bank.gate.target import Target
from memory_bank.gate.upstream import Introduction, Json, Upstream, as_json

Context = ServerRequestContext[Any, Any]
Work = Callable[[ProgressFnT | None], Awaitable[Json]]

_USER_SECONDS = 600
_METHODS_THAT_CAN_ASK = ("tools/call", "prompts/get", "resources/read")


def is_modern(ctx: Context) -> bool:
    return ctx.protocol_version in MODERN_PROTOCOL_VERSIONS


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
    def __init__(self, target: Target, introduction: Introduction, ctx: Context) -> None:
        self.upstream = Upstream(target, introduction, self._ask, self._notify)
        self.events = InMemorySubscriptionBus()
        self.latest = ctx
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
        ctx = self._waiting[-1].ctx if self._waiting else self.latest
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
        if not is_modern(self.latest):
            await self.latest.session.send_notification(notification)
            return
        event = event_from_wire(notification.method, as_json(notification.params))
        if event:
            await self.events.publish(event)
