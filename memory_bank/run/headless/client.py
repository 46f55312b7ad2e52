"""Our side of a session: taking the agent's updates into the record, and answering its requests."""

from typing import Any

from acp import RequestError

from memory_bank.capture.entries import Entry, Kind
from memory_bank.capture.storing import MAX_MESSAGE_CHARS
from memory_bank.hosts import acp
from memory_bank.hosts.acp import Ask, Message, object_at, objects_at, text_at
from memory_bank.run import memory
from memory_bank.run.headless import calls
from memory_bank.run.headless.permissions import Permissions
from memory_bank.run.job import Job

_FILE_KINDS: dict[str, Kind] = {"read": "read", "write": "edit", "delete": "delete"}


class Client:
    def __init__(self, job: Job, ask: Ask | None) -> None:
        self._job = job
        self._ask = ask
        self._permissions = Permissions(job, ask)
        self.agent = "acp"
        self._is_in_turn = False  # loading a session replays it, and that is in the record already
        self._calls: dict[str, Message] = {}
        self._closed: set[str] = set()
        self._said = ""
        self._plan = ""
        self._is_commentary = False  # a tool call followed what was said, so the next words replace it

    def begin_turn(self) -> None:
        self._is_in_turn = True
        self._said = ""
        self._plan = ""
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
                self._update(object_at(message, "update"))
            return {}
        if method == "session/request_permission":
            return {"outcome": await self._permission(message)}
        return {"outcome": await self._extension(method.removeprefix("_"), message, is_notification=is_notification)}

    async def _extension(self, method: str, message: Message, *, is_notification: bool) -> Message | None:
        dialect = acp.for_method(method)
        plan = dialect.plan_in(method, message)
        if plan is not None:
            self._plan = plan
        if is_notification:
            return None
        outcome = await dialect.answer(method, message, self._job.label, self._ask)
        if outcome is None:
            raise RequestError.method_not_found(method)
        return outcome

    def _update(self, update: Message) -> None:
        kind = text_at(update, "sessionUpdate")
        if kind == "agent_message_chunk":
            self._add_words(text_at(object_at(update, "content"), "text"))
        elif kind == "tool_call":
            self._is_commentary = True
            self._follow_call(update)
        elif kind == "tool_call_update":
            self._follow_call(update)

    def _add_words(self, chunk: str) -> None:
        if self._is_commentary:
            self._said = ""
            self._is_commentary = False
        if len(self._said) < MAX_MESSAGE_CHARS:
            self._said += chunk

    def _follow_call(self, update: Message) -> None:
        described = self._describe(update)
        self._job.activity = text_at(described, "title")
        if text_at(update, "status") in ("completed", "failed"):
            self._close(described)

    def _describe(self, update: Message) -> Message:
        """An update or a request carries only what has changed since the call began."""
        identifier = text_at(update, "toolCallId")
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
            outcome = _outcome(code, has_failed=has_failed)
            memory.record(self._job, Entry(outcome, call.command, calls.output_of(described)))
        elif call.kind in _FILE_KINDS and not has_failed:
            memory.record(self._job, *(Entry(_FILE_KINDS[call.kind], path) for path in call.paths))

    async def _permission(self, request: Message) -> Message:
        call = calls.tool_call(self._describe(object_at(request, "toolCall")), self._job.folder)
        is_allowed = await self._permissions.allows(call, self.agent)
        if not is_allowed:
            self._closed.add(call.id)  # it did not run, so it did not fail
        # Never "always": the agent would keep that in its own settings, and stop asking us.
        wanted = "allow_once" if is_allowed else "reject_once"
        for option in objects_at(request, "options"):
            if wanted in (text_at(option, "kind"), text_at(option, "optionId").replace("-", "_")):
                return {"outcome": "selected", "optionId": text_at(option, "optionId")}
        return {"outcome": "cancelled"}


def _outcome(exit_code: int | None, *, has_failed: bool) -> Kind:
    if has_failed:
        return "failed"
    if exit_code is None:
        return "ran"
    return "passed"
