"""Our side of a session: taking the agent's updates into the record, and answering its requests."""

from typing import Any

from acp import RequestError

from memory_bank.capture.entries import Entry
from memory_bank.capture.storing import MAX_MESSAGE_CHARS
from memory_bank.run import memory
from memory_bank.run.headless import calls, cursor
from memory_bank.run.headless.permissions import Ask, Permissions
from memory_bank.run.headless.wire import Message, part, parts, word
from memory_bank.run.job import Job

_FILE_KINDS = {"read": "read", "write": "edit", "delete": "delete"}


class Client:
    def __init__(self, job: Job, ask: Ask | None) -> None:
        self._job, self._ask = job, ask
        self._permissions = Permissions(job, ask)
        self.agent = "acp"
        self._is_in_turn = False  # loading a session replays it, and that is in the record already
        self._calls: dict[str, Message] = {}
        self._closed: set[str] = set()
        self._said = self._plan = ""
        self._is_fresh = False

    def begin_turn(self) -> None:
        self._is_in_turn, self._said, self._plan = True, "", ""
        self._closed.clear()

    def end_turn(self) -> str:
        """What the agent said last, with any plan that it drew up."""
        self._is_in_turn = False
        said = f"{self._plan}\n\n{self._said}".strip()
        memory.record(self._job, Entry("answer", said))
        return said

    async def handle(self, method: str, message: Any, is_notification: bool) -> Message | None:
        if method == "session/update":
            if self._is_in_turn:
                self._update(part(message, "update"))
            return {}
        if method == "session/request_permission":
            return {"outcome": await self._permission(message)}
        method = method.removeprefix("_")
        if method == "cursor/create_plan":
            self._plan = word(message, "plan", "overview")
        outcome = await cursor.answer(method, message, self._job.label, None if is_notification else self._ask)
        if outcome is None and not is_notification:
            raise RequestError.method_not_found(method)
        return {"outcome": outcome}

    def _update(self, update: Message) -> None:
        kind = word(update, "sessionUpdate")
        if kind == "agent_message_chunk":
            said = "" if self._is_fresh else self._said
            self._said = said + word(part(update, "content"), "text") if len(said) < MAX_MESSAGE_CHARS else said
            self._is_fresh = False
        elif kind in ("tool_call", "tool_call_update"):
            self._is_fresh |= kind == "tool_call"  # what comes before a tool call is commentary
            described = self._describe(update)
            self._job.activity = word(described, "title")
            if word(update, "status") in ("completed", "failed"):
                self._close(described)

    def _describe(self, update: Message) -> Message:
        """An update or a request carries only what has changed since the call began."""
        identifier = word(update, "toolCallId")
        known = self._calls.get(identifier, {})
        described = known | {key: value for key, value in update.items() if value not in (None, {}, [])}
        if identifier:
            self._calls[identifier] = described
        return described

    def _close(self, described: Message) -> None:
        call = calls.tool_call(described, self._job.folder)
        self._calls.pop(call.id, None)
        if call.id in self._closed:
            return
        self._closed.add(call.id)
        code = calls.exit_code_of(described)
        has_failed = described["status"] == "failed" or bool(code)
        if call.kind == "shell":
            outcome = "failed" if has_failed else "ran" if code is None else "passed"
            memory.record(self._job, Entry(outcome, call.command, calls.output_of(described)))
        elif call.kind in _FILE_KINDS and not has_failed:
            memory.record(self._job, *(Entry(_FILE_KINDS[call.kind], path) for path in call.paths))

    async def _permission(self, request: Message) -> Message:
        call = calls.tool_call(self._describe(part(request, "toolCall")), self._job.folder)
        is_allowed = await self._permissions.allows(call, self.agent)
        if not is_allowed:
            self._closed.add(call.id)  # it did not run, so it did not fail
        # Never "always": the agent would keep that in its own settings, and stop asking us.
        wanted = "allow_once" if is_allowed else "reject_once"
        for option in parts(request, "options"):
            if wanted in (word(option, "kind"), word(option, "optionId").replace("-", "_")):
                return {"outcome": "selected", "optionId": word(option, "optionId")}
        return {"outcome": "cancelled"}
