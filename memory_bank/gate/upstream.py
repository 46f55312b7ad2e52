"""One connection to the upstream, made when it is needed and again after it dies."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

import anyio
from mcp import Client, MCPError, types
from mcp.shared.dispatcher import ProgressFnT
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError
from pydantic import TypeAdapter, ValidationError

from memory_bank.errors import MemoryBankError
from memory_bank.gate.target import Target

Json = dict[str, Any]

TOOLS_SECONDS = 60
_START_SECONDS = 45
_MOST_PAGES = 1000
_MOST_ROUNDS = 20
_RAW: TypeAdapter[Any] = TypeAdapter(Json)
_Request = types.Request[Json, str]


def as_json(model: Any) -> Json:
    return dict(model.model_dump(by_alias=True, mode="json", exclude_none=True)) if model else {}


class Upstream:
    def __init__(
        self,
        target: Target,
        introduction: Json,
        ask: Callable[[str, Json], Awaitable[Json]],
        notify: Callable[[Any], Awaitable[None]],
    ) -> None:
        """`introduction` has the client's `capabilities` and `clientInfo`. `ask` and `notify` reach that client."""
        self._target, self._introduction, self._ask, self._notify = target, introduction, ask, notify
        self._keeper: asyncio.Task[None] | None = None
        self._ready: asyncio.Future[Client | str] | None = None
        self._tools: tuple[float, Json] | None = None

    def failure(self, cause: str) -> MCPError:
        return MCPError(types.INTERNAL_ERROR, f"The MCP server {self._target.name} is not working: {cause}.")

    async def client(self) -> Client:
        if self._ready is None or self._keeper is None or self._keeper.done():
            self._ready, self._tools = asyncio.get_running_loop().create_future(), None
            self._keeper = asyncio.create_task(self._keep(self._ready))
        if isinstance(client := await asyncio.shield(self._ready), str):
            raise self.failure(client)
        return client

    async def _keep(self, ready: asyncio.Future[Client | str]) -> None:
        """The SDK's transports must be left by the task that entered them."""
        cause = ""
        with suppress(TimeoutError):
            async with asyncio.timeout(min(self._target.timeout, _START_SECONDS)) as clock:
                # The handshake first: only under it do all of a server's notifications and requests come unasked.
                for transport, mode in (
                    (each, mode) for each in self._target.transports for mode in ("legacy", "auto")
                ):
                    try:
                        async with Client(self._target.open(transport), mode=mode, **self._options()) as client:
                            clock.reschedule(None)
                            ready.set_result(client)
                            await anyio.sleep_forever()
                    except Exception as error:
                        cause = cause or self._target.cause(error)
                        if ready.done() or isinstance(error, MemoryBankError):
                            break
        if not ready.done():
            ready.set_result(f"it could not be started or reached ({cause or 'it did not answer in time'})")

    def _options(self) -> Json:
        def relay(method: str, answer: Any) -> Callable[..., Awaitable[Any]]:
            async def callback(_: object, params: Any = None) -> Any:
                return TypeAdapter(answer).validate_python(await self._ask(method, as_json(params)))

            return callback

        offered = types.ClientCapabilities.model_validate(self._introduction.get("capabilities") or {})
        sampled = types.CreateMessageResult | types.CreateMessageResultWithTools
        info = self._introduction.get("clientInfo")
        return {
            "cache": None,
            "message_handler": self._on_message,
            "client_info": types.Implementation.model_validate(info) if info else None,
            "list_roots_callback": offered.roots and relay("roots/list", types.ListRootsResult),
            "elicitation_callback": offered.elicitation and relay("elicitation/create", types.ElicitResult),
            "elicitation_capabilities": offered.elicitation,
            "sampling_callback": offered.sampling and relay("sampling/createMessage", sampled),
            "sampling_capabilities": offered.sampling,
        }

    async def _on_message(self, message: Any) -> None:
        if isinstance(message, types.ToolListChangedNotification):
            self._tools = None
        if not isinstance(message, Exception | types.ProgressNotification):
            await self._notify(message)

    async def request(self, method: str, params: Json, on_progress: ProgressFnT | None = None) -> Json:
        """Where a server of the newer protocol answers with questions, they are asked and the request repeated."""
        session, keeper = (await self.client()).session, self._keeper
        answers: Json = {}
        for _ in range(_MOST_ROUNDS):
            try:
                request = _Request(method=method, params=params | answers)
                result: Json = await session.send_request(request, _RAW, progress_callback=on_progress)
            except (ConnectionClosedError, SessionNotFoundError):
                if keeper is self._keeper:
                    await self.close()
                raise self.failure("it exited or closed the connection; the next call starts afresh") from None
            except ValidationError:
                raise self.failure(f"its answer to {method} is not valid MCP") from None
            if result.get("resultType") != "input_required":
                return result
            asked = (result.get("inputRequests") or {}).items()
            answers = {"inputResponses": {key: await self._ask(q["method"], q.get("params", {})) for key, q in asked}}
            answers |= {key: result[key] for key in result.keys() & {"requestState"}}
        raise self.failure("it keeps asking for input")

    async def tools(self) -> Json:
        """Every page, as one."""
        await self.client()
        if self._tools and time.monotonic() - self._tools[0] < TOOLS_SECONDS:
            return self._tools[1]
        listing = page = await self.request("tools/list", {})
        for _ in range(_MOST_PAGES):
            if not (cursor := page.pop("nextCursor", None)):
                self._tools = (time.monotonic(), listing)
                return listing
            page = await self.request("tools/list", {"cursor": cursor})
            listing["tools"] += page["tools"]
        raise self.failure(f"its list of tools has over {_MOST_PAGES:,} pages")

    async def close(self) -> None:
        keeper, self._keeper = self._keeper, None
        if keeper:
            keeper.cancel()
            await asyncio.wait([keeper])
