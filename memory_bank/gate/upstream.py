"""One connection to the upstream, made when it is needed and again after it dies."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from itertools import product
from typing import Any, NamedTuple

import anyio
from mcp import Client, MCPError, types
from mcp.client.extension import advertise
from mcp.server import apps
from mcp.shared.dispatcher import ProgressFnT
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError
from mcp.types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import TypeAdapter, ValidationError

from memory_bank.errors import MemoryBankError
from memory_bank.gate.target import Target

Json = dict[str, Any]

TOOLS_SECONDS = 60
_START_SECONDS = 45
_MAX_PAGES = 1000
_MAX_ROUNDS = 20
# The older handshake first: only under it do all of a server's notifications and requests come unasked.
_MODES = ("legacy", "auto")
_RAW: TypeAdapter[Any] = TypeAdapter(Json)
_Request = types.Request[Json, str]


def as_json(model: Any) -> Json:
    if not model:
        return {}
    return dict(model.model_dump(by_alias=True, mode="json", exclude_none=True))


def carried_extensions(capabilities: Json | None) -> Json:
    """MCP Apps needs only tools and resources, which pass through. Other extensions have methods of their own."""
    extensions = (capabilities or {}).get("extensions") or {}
    return {name: settings for name, settings in extensions.items() if name == apps.EXTENSION_ID}


class Introduction(NamedTuple):
    """What a client says of itself. The gate says the same to the upstream."""

    capabilities: Json | None
    client_info: Json | None


class _CachedTools(NamedTuple):
    fetched_at: float
    listing: Json


class Upstream:
    def __init__(
        self,
        target: Target,
        introduction: Introduction,
        ask: Callable[[str, Json], Awaitable[Json]],
        notify: Callable[[Any], Awaitable[None]],
    ) -> None:
        """`ask` and `notify` reach the client that gave the introduction."""
        self._target = target
        self._introduction = introduction
        self._ask = ask
        self._notify = notify
        self._connection: asyncio.Task[None] | None = None
        self._ready: asyncio.Future[Client | str] | None = None  # the client, or why there is none
        self._tools: _CachedTools | None = None
        self._headers_learnt_from: Json | None = None  # a listing

    def failure(self, cause: str) -> MCPError:
        return MCPError(types.INTERNAL_ERROR, f"The MCP server {self._target.name} is not working: {cause}.")

    async def client(self) -> Client:
        """The connected client. Connects first if there is no live connection."""
        if self._ready is None or self._connection is None or self._connection.done():
            self._tools = None
            self._ready = asyncio.get_running_loop().create_future()
            self._connection = asyncio.create_task(self._hold_connection(self._ready))
        client_or_cause = await asyncio.shield(self._ready)
        if isinstance(client_or_cause, str):
            raise self.failure(client_or_cause)
        return client_or_cause

    async def _hold_connection(self, ready: asyncio.Future[Client | str]) -> None:
        """Connect and stay connected, in one task: the SDK's transports must be left by the task that entered them."""
        first_cause = ""
        with suppress(TimeoutError):
            async with asyncio.timeout(min(self._target.timeout, _START_SECONDS)) as deadline:
                for transport, mode in product(self._target.transports, _MODES):
                    try:
                        async with Client(self._target.open(transport), mode=mode, **self._client_options()) as client:
                            deadline.reschedule(None)
                            ready.set_result(client)
                            await anyio.sleep_forever()
                    except Exception as error:
                        first_cause = first_cause or self._target.cause(error)
                        if ready.done() or isinstance(error, MemoryBankError):
                            break
        if not ready.done():
            cause = first_cause or "it did not answer in time"
            ready.set_result(f"it could not be started or reached ({cause})")

    def _client_options(self) -> Json:
        """Options for the SDK's client, so that it offers the upstream only what our own client offers us."""
        offered = types.ClientCapabilities.model_validate(self._introduction.capabilities or {})
        extensions = carried_extensions(self._introduction.capabilities)
        options: Json = {
            "extensions": [advertise(name, settings) for name, settings in extensions.items()],
            "cache": None,
            "message_handler": self._on_message,
            "elicitation_capabilities": offered.elicitation,
            "sampling_capabilities": offered.sampling,
        }
        if self._introduction.client_info:
            options["client_info"] = types.Implementation.model_validate(self._introduction.client_info)
        if offered.roots:
            options["list_roots_callback"] = self._relay("roots/list", types.ListRootsResult)
        if offered.elicitation:
            options["elicitation_callback"] = self._relay("elicitation/create", types.ElicitResult)
        if offered.sampling:
            sample = types.CreateMessageResult | types.CreateMessageResultWithTools
            options["sampling_callback"] = self._relay("sampling/createMessage", sample)
        return options

    def _relay(self, method: str, answer_type: Any) -> Callable[..., Awaitable[Any]]:
        """A callback that passes one kind of request from the upstream on to our client."""

        async def callback(_: object, params: Any = None) -> Any:
            answer = await self._ask(method, as_json(params))
            return TypeAdapter(answer_type).validate_python(answer)

        return callback

    async def _on_message(self, message: Any) -> None:
        if isinstance(message, types.ToolListChangedNotification):
            self._tools = None
        if not isinstance(message, Exception | types.ProgressNotification):
            await self._notify(message)

    async def request(self, method: str, params: Json, on_progress: ProgressFnT | None = None) -> Json:
        """Send a request. Where a server of the newer protocol answers with questions, ask them and send it again."""
        client = await self.client()
        session = client.session
        connection = self._connection
        answers: Json = {}
        for _ in range(_MAX_ROUNDS):
            try:
                request = _Request(method=method, params=params | answers)
                result: Json = await session.send_request(request, _RAW, progress_callback=on_progress)
            except (ConnectionClosedError, SessionNotFoundError):
                if connection is self._connection:  # another request may have reconnected already
                    await self.close()
                raise self.failure("it exited or closed the connection; the next call starts afresh") from None
            except ValidationError:
                raise self.failure(f"its answer to {method} is not valid MCP") from None
            if result.get("resultType") != "input_required":
                return result
            answers = await self._answer_questions(result)
        raise self.failure("it keeps asking for input")

    async def _answer_questions(self, result: Json) -> Json:
        """What to add to a request's params, after a result that says "input required"."""
        questions = result.get("inputRequests") or {}
        responses = {}
        for key, question in questions.items():
            responses[key] = await self._ask(question["method"], question.get("params", {}))
        answers: Json = {"inputResponses": responses}
        if "requestState" in result:
            answers["requestState"] = result["requestState"]
        return answers

    async def tools(self) -> Json:
        """The upstream's list of tools, with all its pages joined."""
        await self.client()  # reconnecting empties the cache
        if self._tools and time.monotonic() - self._tools.fetched_at < TOOLS_SECONDS:
            return self._tools.listing
        listing = await self.request("tools/list", {})
        cursor = listing.pop("nextCursor", None)
        for _ in range(_MAX_PAGES):
            if not cursor:
                self._tools = _CachedTools(time.monotonic(), listing)
                return listing
            page = await self.request("tools/list", {"cursor": cursor})
            listing["tools"] += page["tools"]
            cursor = page.get("nextCursor")
        raise self.failure(f"its list of tools has over {_MAX_PAGES:,} pages")

    async def learn_headers(self) -> None:
        """Have the SDK list the tools itself, since only then does it send `x-mcp-header` arguments as headers."""
        client = await self.client()
        if not self._target.url or client.protocol_version not in MODERN_PROTOCOL_VERSIONS:
            return
        with suppress(MCPError, ValidationError):  # the call may work all the same
            listing = await self.tools()
            if listing is self._headers_learnt_from:
                return
            cursor = None
            for _ in range(_MAX_PAGES):
                page = await client.session.list_tools(params=types.PaginatedRequestParams(cursor=cursor))
                cursor = page.next_cursor
                if not cursor:
                    break
            self._headers_learnt_from = listing

    async def close(self) -> None:
        connection = self._connection
        self._connection = None
        if connection:
            connection.cancel()
            await asyncio.wait([connection])
