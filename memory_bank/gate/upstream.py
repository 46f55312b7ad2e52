"""The MCP server behind the gate: connecting to it, and putting its entry in mcp.json behind the gate."""

import asyncio
import os
import re
import shutil
import ssl
import sys
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from itertools import product
from typing import Any, Literal, NamedTuple

import anyio
import httpx2
from mcp import Client, MCPError, StdioServerParameters, stdio_client, types
from mcp.client.extension import advertise
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.server import apps
from mcp.shared.dispatcher import ProgressFnT
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError
from mcp.types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import TypeAdapter, ValidationError

from memory_bank import files, git
from memory_bank.config_edits.steps import load_ledger
from memory_bank.errors import MemoryBankError
from memory_bank.install import installer, mcp_entries
from memory_bank.mcp import loopback

NEEDS_OAUTH = "the gate cannot do an OAuth login; give the server a key in a header, or leave it unwrapped"
_WATCHDOG = os.path.join(os.path.dirname(__file__), "watchdog.py")
_HTTP_TIMEOUT = httpx2.Timeout(30, read=None)  # the gate has its own clock for answers

# ${TOKEN}, ${env:TOKEN} or ${TOKEN:-none}
_VARIABLE = re.compile(
    r"""
    \$\{
        (?:env:)?
        (?P<name>\w+)
        (?: :- (?P<default>[^}]*) )?
    \}
    """,
    re.VERBOSE,
)

Transport = Literal["stdio", "http", "sse"]

Json = dict[str, Any]

TOOLS_CACHE_SECONDS = 60
_START_SECONDS = 45
_MAX_PAGES = 1000
_MAX_ROUNDS = 20
# The older handshake first: only under it do all of a server's notifications and requests come unasked.
_MODES = ("legacy", "auto")
_RAW: TypeAdapter[Any] = TypeAdapter(Json)
_Request = types.Request[Json, str]


class Introduction(NamedTuple):
    """What a client says of itself. The gate says the same to the upstream."""

    capabilities: Json | None
    client_info: Json | None


class _CachedTools(NamedTuple):
    fetched_at: float
    listing: Json


def expand_headers(headers: Iterable[str], by_variable: Iterable[str]) -> dict[str, str]:
    """Return HTTP headers by name, from `Name: text with ${VAR}` and from `Name=VAR`."""
    lines = list(headers)
    for pair in by_variable:
        name, _, variable = pair.partition("=")
        lines.append(name + ": ${" + variable + "}")
    return dict(_parse_header(line) for line in lines)


def _parse_header(line: str) -> tuple[str, str]:
    name, colon, value = line.partition(":")
    name = name.strip()
    value = _VARIABLE.sub(_variable_value, value).strip()
    if colon and re.fullmatch(r"[\w-]+", name) and value.isascii() and value.isprintable():
        return name, value
    raise MemoryBankError("a header should be 'Name: value', in ASCII and on one line; correct it")


def _variable_value(match: re.Match[str]) -> str:
    value = os.environ.get(match["name"]) or match["default"]
    if value is None:
        raise MemoryBankError(f"a header needs the variable {match['name']}, which is not set; set it")
    return value


@dataclass
class Target:
    """An upstream server, given by either a command or a URL."""

    name: str
    command: tuple[str, ...] = ()
    url: str = ""
    transport: Literal["auto", "http", "sse"] = "auto"
    headers: dict[str, str] = field(default_factory=dict, repr=False)
    timeout: float = 120
    verify: ssl.SSLContext | bool = True
    _last_status: int = 0

    @property
    def transports(self) -> tuple[Transport, ...]:
        """Return the transports to try, in order."""
        if self.command:
            return ("stdio",)
        if self.transport != "auto":
            return (self.transport,)
        if httpx2.URL(self.url).path.rstrip("/").endswith("/sse"):
            return ("sse", "http")
        return ("http", "sse")

    @asynccontextmanager
    async def open(self, transport: Transport) -> AsyncIterator[Any]:
        if transport == "http":
            async with self._http_client() as client, streamable_http_client(self.url, http_client=client) as streams:
                yield streams
        elif transport == "sse":
            async with sse_client(self.url, httpx_client_factory=self._http_client) as streams:
                yield streams
        else:
            async with stdio_client(self._process()) as streams:
                yield streams

    def describe_failure(self, error: BaseException) -> str:
        """Return why connecting failed, in words that are safe to show."""
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if self._last_status in (401, 403):
            return f"it answered {self._last_status}, so the headers are wrong or it wants OAuth; {NEEDS_OAUTH}"
        if isinstance(error, TimeoutError):
            return "it did not answer in time"
        if self._last_status >= 400:  # an HTTP error's own text has the URL, which may hold a key
            return f"it answered {self._last_status}"
        return str(error) or type(error).__name__

    def _http_client(self, *_: Any, **__: Any) -> httpx2.AsyncClient:
        async def note_status(response: httpx2.Response) -> None:
            self._last_status = response.status_code

        hooks = {"response": [note_status]}
        return httpx2.AsyncClient(headers=self.headers, timeout=_HTTP_TIMEOUT, verify=self.verify, event_hooks=hooks)

    def _process(self) -> StdioServerParameters:
        if not shutil.which(self.command[0]):
            raise MemoryBankError(f"{self.command[0]} was not found; install it, or give its full path")
        command = list(self.command)
        if os.name != "nt":
            command = [sys.executable, "-I", "-S", _WATCHDOG, *command]
        env = {name: value for name, value in os.environ.items() if name != loopback.KEY_VARIABLE}
        return StdioServerParameters(command=command[0], args=command[1:], env=env)


def ssl_context(bundle: str, project: str) -> ssl.SSLContext | bool:
    """Return what `httpx2` takes as `verify`.

    `bundle` is PEM text or a file of it; without one, the system's are used.
    """
    if not bundle:
        return True
    is_text = "-----BEGIN" in bundle
    path = os.path.join(project, os.path.expanduser(bundle))
    try:
        if is_text:
            return ssl.create_default_context(cadata=bundle)
        return ssl.create_default_context(cafile=path)
    except (OSError, ValueError, TypeError):
        name = "that was given" if is_text else path
        raise MemoryBankError(f"the CA bundle {name} cannot be read; give a file of PEM certificates") from None


def as_json(model: Any) -> Json:
    if not model:
        return {}
    return dict(model.model_dump(by_alias=True, mode="json", exclude_none=True))


def carried_extensions(capabilities: Json | None) -> Json:
    """Return the extensions that work through the gate.

    MCP Apps needs only tools and resources, which pass through. Other extensions have methods of their own.
    """
    extensions = (capabilities or {}).get("extensions") or {}
    return {name: settings for name, settings in extensions.items() if name == apps.EXTENSION_ID}


class Upstream:
    """One connection to the upstream, made when it is needed and again after it dies."""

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
        """Return the connected client. Connects first if there is no live connection."""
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
                        first_cause = first_cause or self._target.describe_failure(error)
                        if ready.done() or isinstance(error, MemoryBankError):
                            break
        if not ready.done():
            cause = first_cause or "it did not answer in time"
            ready.set_result(f"it could not be started or reached ({cause})")

    def _client_options(self) -> Json:
        """Return options for the SDK's client, so that it offers the upstream only what our own client offers us."""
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
        """Return a callback that passes one kind of request from the upstream on to our client."""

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
        """Return what to add to a request's params, after a result that says "input required"."""
        questions = result.get("inputRequests") or {}
        responses = {}
        for key, question in questions.items():
            responses[key] = await self._ask(question["method"], question.get("params", {}))
        answers: Json = {"inputResponses": responses}
        if "requestState" in result:
            answers["requestState"] = result["requestState"]
        return answers

    async def tools(self) -> Json:
        """Return the upstream's list of tools, with all its pages joined."""
        await self.client()  # reconnecting empties the cache
        if self._tools and time.monotonic() - self._tools.fetched_at < TOOLS_CACHE_SECONDS:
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


def wrap(server: str, project: str, file: str | None) -> list[str]:
    path, entry = mcp_entries.find_server(server, project, file)
    agents = installer.installed_agents()
    if not agents:
        raise MemoryBankError("the entry would run the installed mb, and there is none; run `mb install` first")
    if _needs_oauth(entry, project):
        raise MemoryBankError(f"{server} needs OAuth, and {NEEDS_OAUTH}")
    repository = git.find(os.path.realpath(path))
    is_shared = repository is not None and repository.may_track(os.path.realpath(path))
    step = mcp_entries.gate_step(server, path, mcp_entries.gate_launcher(agents[0], path, is_shared=is_shared))
    with files.locked(installer.lock_file()):
        done = step.apply(load_ledger(), dry_run=False)
    return list(map(str, done)) or [f"{server} is behind the gate already"]


def unwrap(server: str, project: str, file: str | None) -> list[str]:
    path, entry = mcp_entries.find_server(server, project, file)
    if not mcp_entries.is_wrapped(entry):
        return [f"{server} is not behind the gate"]
    with files.locked(installer.lock_file()):
        record = load_ledger()
        done = mcp_entries.gate_step(server, path).revert(record, dry_run=False)
        record.save()
    return list(map(str, done))


def _needs_oauth(entry: dict[str, Any], project: str) -> bool:
    """Return True if the entry says that it uses OAuth, or has no headers and its server answers 401."""
    if "auth" in entry or "oauth" in entry:
        return True
    url = entry.get("url")
    bundle = mcp_entries.ca_bundle(entry)
    if not isinstance(url, str) or entry.get("headers") or "${" in url + bundle:
        return False
    verify = ssl_context(bundle, project)
    try:
        with httpx2.stream("POST", url, json={}, timeout=5, verify=verify) as response:
            return response.status_code == 401
    except (httpx2.HTTPError, httpx2.InvalidURL):
        return False
