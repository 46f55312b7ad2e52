"""Driving a stage's agent over the Agent Client Protocol, across turns, crashes and runs."""

import asyncio
import logging
import os
import sys
from contextlib import AsyncExitStack, suppress
from typing import Literal

from acp import PROTOCOL_VERSION, RequestError
from acp.connection import Connection

from memory_bank import places, text
from memory_bank.hosts import acp as dialects
from memory_bank.hosts.acp import Message, object_at, objects_at, text_at
from memory_bank.run import bank_files, dispatch, worktrees
from memory_bank.run.acp_client import Client
from memory_bank.run.model import Agent, Job, Mode, RunError, TurnError

# If our hooks do fire in the agent, they still guard, but neither record nor brief a second time.
_QUIET_HOOKS = {"MB_SESSION_CAPTURE": "off", "MB_AUTO_CAPTURE": "off", "MB_AUTOLOAD_CONTEXT": "off"}
_PASSED_TO_SERVER = ("HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME", "MB_CONFIG_DIR", "MB_STATE_DIR", "MB_AGENT")
_LAUNCHER = "import sys; sys.path.insert(0, sys.argv.pop(1)); import memory_bank.__main__"
_MIN_START_SECONDS = 10
_MAX_START_SECONDS = 120
# Agents start one by one until one has opened a session, since a program's first run may set up shared files.
_STARTING = asyncio.Lock()
_ONE_HAS_OPENED = asyncio.Event()
_LOGIN_REQUIRED = RequestError.auth_required().code

# The SDK logs tracebacks for a broken connection, which we report in a line.
logging.getLogger("acp").addHandler(logging.NullHandler())

# What agents call each of our modes, best first. None of them is a mode that skips asking for permission.
_MODE_NAMES: dict[Mode, tuple[str, ...]] = {
    "agent": ("agent", "build", "default", "code"),
    "plan": ("plan",),
    "ask": ("ask", "plan"),
}


class Session:
    """One stage's agent. It uses the SDK's plain connection, since the typed one refuses a dialect's own methods."""

    def __init__(self, agent: Agent, job: Job) -> None:
        self._job = job
        self._agent = agent
        self._client = Client(job, self._ask_without_timeout if job.run.ask else None)
        self._stack = AsyncExitStack()
        self._connection: Connection | None = None
        self._process: asyncio.subprocess.Process | None = None
        self._stderr: worktrees.OutputTail | None = None
        self._timeout: asyncio.Timeout | None = None
        self._asking = asyncio.Lock()
        self._is_open = False
        self._is_briefed = False
        self._login_methods: list[str] = []

    async def take_turn(self) -> str:
        timeout = self._job.run.options.timeout
        self._job.state.is_dispatched = False  # if a chat began this stage, we take it over
        self._job.set_status("working")
        try:
            if not self._is_open:
                await self._open_in_turn(min(max(timeout, _MIN_START_SECONDS), _MAX_START_SECONDS))
            return await self._prompt(timeout)
        except (TimeoutError, ConnectionError, RequestError) as error:
            raise await self._failure(error) from None

    async def _open_in_turn(self, timeout: float) -> None:
        async with _STARTING:
            if not _ONE_HAS_OPENED.is_set():
                await asyncio.wait_for(self._open(), timeout)
                _ONE_HAS_OPENED.set()
                return
        await asyncio.wait_for(self._open(), timeout)

    async def _prompt(self, timeout: float) -> str:
        job = self._job
        prompt = await asyncio.to_thread(
            dispatch.follow_up_prompt if self._is_briefed else dispatch.opening_prompt, job
        )
        bank_files.record_request(job)
        self._client.begin_turn()
        try:
            async with asyncio.timeout(timeout) as self._timeout:
                request = {"sessionId": job.state.session_id, "prompt": [{"type": "text", "text": prompt}]}
                reason = text_at(await self._send("session/prompt", request), "stopReason")
        except (TimeoutError, asyncio.CancelledError):
            await self._cancel()
            raise
        finally:
            self._timeout = None
            said = self._client.end_turn()
        self._is_briefed = True
        if reason != "end_turn":
            raise TurnError(f"the agent stopped early ({reason or 'no reason given'})", said)
        return said

    async def _cancel(self) -> None:
        """Ask the agent to stop, and give it a moment to end its tools, which may be in process groups of their own."""
        assert self._connection
        with suppress(TimeoutError, ConnectionError):
            async with asyncio.timeout(1):
                await self._connection.send_notification("session/cancel", {"sessionId": self._job.state.session_id})
                await asyncio.sleep(0.3)

    async def _ask_without_timeout(self, question: str) -> str:
        """Ask the user. The turn's clock stops meanwhile, and starts afresh with the answer."""
        assert self._job.run.ask
        async with self._asking:
            self._set_deadline(None)
            try:
                return await self._job.run.ask(question)
            finally:
                self._set_deadline(asyncio.get_running_loop().time() + self._job.run.options.timeout)

    def _set_deadline(self, deadline: float | None) -> None:
        if self._timeout and not self._timeout.expired():
            self._timeout.reschedule(deadline)

    async def _send(self, method: str, message: Message) -> Message:
        assert self._connection
        reply = await self._connection.send_request(method, message)
        return reply if isinstance(reply, dict) else {}

    async def _start(self) -> None:
        job = self._job
        # The agent must use the user's bank, not the copy that its worktree may hold.
        env = {**job.variables, **_QUIET_HOOKS, "MB_PATH": job.run.bank.path, "PWD": job.folder}
        try:
            spawning = worktrees.spawn(self._agent.command(), job.folder, env)
            process = self._process = await self._stack.enter_async_context(spawning)
        except OSError as error:
            raise RunError(f"`{self._agent.words[0]}` could not be started ({error.strerror}); check it") from None
        assert process.stdin and process.stdout
        self._stderr = worktrees.OutputTail(process.stderr)
        connection = self._connection = Connection(self._client.handle, process.stdin, process.stdout)
        self._stack.push_async_callback(connection.close)

        async def hang_up_on_exit() -> None:
            await worktrees.wait_for_exit(process)
            await asyncio.sleep(0.5)  # for its last words; a child that it left behind may hold the pipe open
            await connection.close()

        self._stack.callback(asyncio.create_task(hang_up_on_exit()).cancel)

    async def _open(self) -> None:
        """Start the agent, log in, open the stage's session, and choose its mode and model."""
        job = self._job
        await self._start()
        about = await self._initialize()
        job.state.agent = self._client.agent = text_at(object_at(about, "agentInfo"), "name") or self._agent.name
        await self._authenticate(about)
        can_load = bool(object_at(about, "agentCapabilities").get("loadSession"))
        session = await self._load_or_start_session(can_load=can_load)
        await self._choose(session, "mode", _MODE_NAMES[job.run.options.mode])
        if self._agent.model:
            await self._choose(session, "model", (self._agent.model,))
        self._is_open = True

    async def _choose(self, session: Message, subject: Literal["mode", "model"], wanted: tuple[str, ...]) -> None:
        """Choose the first of these modes or models that the session offers, or warn that none could be chosen."""
        run = self._job.run
        option, offered = _read_offer(session, subject)
        value = _offered_value(offered, wanted)
        if not value:
            if offered or wanted != _MODE_NAMES["agent"]:  # an agent with no modes is always in agent mode
                others = ", ".join(list(offered)[:12]) or "none"
                run.warn(f"the agent does not offer the {subject} {wanted[0]} (it offers {others}); using its default")
            return
        request = {"sessionId": self._job.state.session_id}
        try:
            if option:
                await self._send("session/set_config_option", request | {"configId": option, "value": value})
            else:
                await self._send(f"session/set_{subject}", request | {f"{subject}Id": value})
        except RequestError as error:
            run.warn(f"the agent refused the {subject} {value} ({error}); using its default")

    async def _initialize(self) -> Message:
        """Greet the agent, and return what it says about itself."""
        greeting = {
            "protocolVersion": PROTOCOL_VERSION,
            "clientCapabilities": {"fs": {"readTextFile": False, "writeTextFile": False}, "terminal": False},
            "clientInfo": {"name": "memory-bank", "version": places.version()},
        }
        about = await self._send("initialize", greeting)
        version = about.get("protocolVersion", PROTOCOL_VERSION)
        if version != PROTOCOL_VERSION:
            raise RunError(f"the agent speaks ACP {str(version)[:20]}, not {PROTOCOL_VERSION}; use a release that does")
        return about

    async def _authenticate(self, about: Message) -> None:
        self._login_methods = [text_at(method, "id") for method in objects_at(about, "authMethods")]
        if dialects.CURSOR_LOGIN not in self._login_methods:
            return
        try:
            await self._send("authenticate", {"methodId": dialects.CURSOR_LOGIN})
        except RequestError as error:
            raise RequestError(_LOGIN_REQUIRED, str(error)) from None

    async def _load_or_start_session(self, *, can_load: bool) -> Message:
        """Load the stage's earlier session, or else start one."""
        job = self._job
        state = job.state
        request = {"cwd": job.folder, "mcpServers": [_mcp_server(job)]}
        if state.session_id and can_load:
            try:
                return await self._send("session/load", {"sessionId": state.session_id, **request})
            except RequestError as error:
                job.run.warn(f"{job.label}: its session could not be loaded ({error}), so a new one starts")
        session = await self._send("session/new", request)
        if not text_at(session, "sessionId"):
            raise RequestError(0, "its answer to session/new has no sessionId")
        state.session_id = session["sessionId"]
        job.run.save()
        return session

    async def _failure(self, error: Exception) -> Exception:
        """End the agent, and return the error that says what went wrong."""
        was_open = self._is_open
        code = None
        if isinstance(error, ConnectionError) and self._process:
            with suppress(TimeoutError):
                code = await asyncio.wait_for(worktrees.wait_for_exit(self._process), 1)
        await self.aclose()
        output = await self._stderr.text() if self._stderr else ""
        advice = dialects.login_advice(self._agent.words[0], self._agent.name, self._login_methods)

        if isinstance(error, RequestError):
            detail = text.one_line(f"{error} {text_at(error.data, 'details', 'message')}", 300)
            if error.code == _LOGIN_REQUIRED or (not was_open and dialects.says_logged_out(detail)):
                return RunError(f"the agent is not logged in ({bank_files.clean(self._job, detail)}); {advice}")
            return TurnError(f"the agent answered with an error ({detail})", output)
        if not was_open and dialects.says_logged_out(output):
            return RunError(f"the agent is not logged in; {advice}")
        if isinstance(error, TimeoutError):
            if was_open:
                seconds = self._job.run.options.timeout
                problem = f"the agent timed out after {seconds:g} s; raise --timeout if it needs more"
            else:
                problem = f"the agent opened no session in time; check that its command speaks ACP, or {advice}"
            return TurnError(problem, output, is_final=True)
        if code is None:
            return TurnError("the agent hung up", output)
        return TurnError(f"the agent exited with code {code}", output)

    async def aclose(self) -> None:
        self._is_open = False
        self._is_briefed = False
        await self._stack.aclose()


def _mcp_server(job: Job) -> Message:
    """Return the entry that tells the agent how to start our MCP server."""
    passed = {name: os.environ[name] for name in _PASSED_TO_SERVER if name in os.environ}
    passed |= {"MB_PATH": job.run.bank.path, "MB_SESSION_CAPTURE": "off"}
    return {
        "name": places.MCP_SERVER_NAME,
        "command": sys.executable,
        "args": ["-P", "-c", _LAUNCHER, os.path.dirname(places.PACKAGE), "mcp", "--project", job.folder],
        "env": [{"name": name, "value": value} for name, value in passed.items()],
    }


def _read_offer(session: Message, subject: str) -> tuple[str, dict[str, str]]:
    """Return the id of the config option for the mode or model, and its values with their names.

    An agent that has only the older `modes` and `models` gives no id.
    """
    for option in objects_at(session, "configOptions"):
        if subject in (text_at(option, "category"), text_at(option, "id")):
            items = []
            for entry in objects_at(option, "options"):
                items += objects_at(entry, "options") or [entry]  # a group of values, or one value
            return text_at(option, "id"), {text_at(item, "value"): text_at(item, "name") for item in items}
    items = objects_at(object_at(session, f"{subject}s"), f"available{subject.title()}s")
    return "", {text_at(item, "id", "modelId"): text_at(item, "name") for item in items}


def _offered_value(offered: dict[str, str], wanted: tuple[str, ...]) -> str:
    """Return the value of the first wanted name on offer, or "". It may carry parameters: `gpt-5[effort=high]`."""
    for each in wanted:
        if each in offered:
            return each
        for value, name in offered.items():
            if each.lower() in map(str.lower, (value, name, value.partition("[")[0])):
                return value
    return ""
