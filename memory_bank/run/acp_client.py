"""Answering an agent over the Agent Client Protocol: recording its tool calls, and deciding which it may make."""

import os
import re
import shlex
from typing import Any, NamedTuple

from acp import RequestError

from memory_bank import files, places, text
from memory_bank.chats.journal import Entry, Kind
from memory_bank.chats.storing import MAX_MESSAGE_CHARS
from memory_bank.events import ToolCall, ToolKind
from memory_bank.guard import audit, decide, policy, wording
from memory_bank.hosts import acp
from memory_bank.hosts.acp import Ask, Message, object_at, objects_at, text_at
from memory_bank.run import bank_files
from memory_bank.run.model import ANY_CONTENT, Job

_FILE_ENTRY_KINDS: dict[str, Kind] = {"read": "read", "write": "edit", "delete": "delete"}

_CHANGE_KINDS = ("write", "delete")
_PERMISSION_CHOICES = "[y] allow once  [n] deny  [s] allow for this session:"

_TOOL_KINDS: dict[str, ToolKind] = {
    "read": "read",
    "search": "search",
    "edit": "write",
    "move": "write",
    "delete": "delete",
    "execute": "shell",
    "fetch": "fetch",
}
_PATH_KEYS = ("path", "file_path", "filePath", "filepath", "source", "destination", "oldPath", "newPath")
_GLOB_KEYS = ("glob", "glob_pattern", "include", "include_pattern")
# The protocol has no field for an MCP call's server, so it is read from the title, which the agent program writes.
_MCP_TITLES = (
    r"(?P<tool>[\w.-]+) \((?P<server>[\w .-]+) MCP Server\)",  # recall (memory-bank MCP Server)
    r"mcp__(?P<server>[\w.-]+?)__(?P<tool>[\w.-]+)",  # mcp__memory-bank__recall
    r"(?P<server>[\w.-]+)-(?P<tool>[\w.-]+): (?P=tool)",  # memory-bank-recall: recall
    r"(?:MCP: ?)?(?!MCP:)(?P<server>[\w.-]+)(?:: ?|/)(?P<tool>[\w.-]+)",  # MCP: memory-bank/recall
    r"(?!MCP:)(?P<server>[a-zA-Z0-9.-]+)_(?P<tool>[\w.-]+)",  # memory-bank_recall
)


class _Ruling(NamedTuple):
    is_allowed: bool
    rule: str  # what decided it, for the audit log
    instruction: str = ""  # the words of the instruction that denied it


class Client:
    """Our side of a session: it records the agent's updates and answers its requests."""

    def __init__(self, job: Job, ask: Ask | None) -> None:
        self._job = job
        self._ask = ask
        self._permissions = _Permissions(job, ask)
        self.agent = "acp"
        self._is_in_turn = False  # loading a session replays it, and that is in the record already
        self._calls: dict[str, Message] = {}
        self._ended_calls: set[str] = set()
        self._said = ""
        self._plan = ""
        self._is_commentary = False  # a tool call followed what was said, so the next words replace it

    def begin_turn(self) -> None:
        self._is_in_turn = True
        self._said = ""
        self._plan = ""
        self._ended_calls.clear()

    def end_turn(self) -> str:
        """Record and return what the agent said last, with any plan that it drew up."""
        self._is_in_turn = False
        said = f"{self._plan}\n\n{self._said}".strip()
        bank_files.record(self._job, Entry("answer", said))
        return said

    async def handle(self, method: str, message: Any, is_notification: bool) -> Message | None:
        """Handle one request or notification from the agent."""
        if method == "session/update":
            if self._is_in_turn:
                self._take_update(object_at(message, "update"))
            return {}
        if method == "session/request_permission":
            return {"outcome": await self._answer_permission(message)}
        outcome = await self._answer_extension(method.removeprefix("_"), message, is_notification=is_notification)
        return {"outcome": outcome}

    async def _answer_extension(self, method: str, message: Message, *, is_notification: bool) -> Message | None:
        """Answer a method of the agent's own dialect, and keep any plan that it carries."""
        if method == acp.CURSOR_PLAN:
            self._plan = text_at(message, "plan", "overview")
        if is_notification:
            return None
        outcome = await acp.answer(method, message, self._job.label, self._ask)
        if outcome is None:
            raise RequestError.method_not_found(method)
        return outcome

    def _take_update(self, update: Message) -> None:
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
        described = self._merge_update(update)
        self._job.activity = text_at(described, "title")
        if text_at(update, "status") in ("completed", "failed"):
            self._record_call(described)

    def _merge_update(self, update: Message) -> Message:
        """Return all that is known of a tool call. An update or a request carries only what has changed."""
        identifier = text_at(update, "toolCallId")
        known = self._calls.get(identifier, {})
        described = known | {key: value for key, value in update.items() if value not in (None, {}, [])}
        if identifier:
            self._calls[identifier] = described
        return described

    def _record_call(self, described: Message) -> None:
        """Record a tool call that has ended, once."""
        call = parse_tool_call(described, self._job.folder)
        self._calls.pop(call.id, None)
        if call.id in self._ended_calls:
            return
        self._ended_calls.add(call.id)
        code = _call_exit_code(described)
        has_failed = described["status"] == "failed" or bool(code)
        if call.kind == "shell":
            outcome = _command_entry_kind(code, has_failed=has_failed)
            bank_files.record(self._job, Entry(outcome, call.command, _call_output(described)))
        elif call.kind in _FILE_ENTRY_KINDS and not has_failed:
            bank_files.record(self._job, *(Entry(_FILE_ENTRY_KINDS[call.kind], path) for path in call.paths))

    async def _answer_permission(self, request: Message) -> Message:
        call = parse_tool_call(self._merge_update(object_at(request, "toolCall")), self._job.folder)
        is_allowed = await self._permissions.allows(call, self.agent)
        if not is_allowed:
            self._ended_calls.add(call.id)  # it did not run, so it did not fail
        # Never "always": the agent would keep that in its own settings, and stop asking us.
        wanted = "allow_once" if is_allowed else "reject_once"
        for option in objects_at(request, "options"):
            if wanted in (text_at(option, "kind"), text_at(option, "optionId").replace("-", "_")):
                return {"outcome": "selected", "optionId": text_at(option, "optionId")}
        return {"outcome": "cancelled"}


def _command_entry_kind(exit_code: int | None, *, has_failed: bool) -> Kind:
    if has_failed:
        return "failed"
    if exit_code is None:
        return "ran"
    return "passed"


class _Permissions:
    """Decides one session's requests: by the run's limits, then the policy, then the user.

    Without `ask` the run is unattended, and where no rule applies only routine calls are allowed.
    """

    def __init__(self, job: Job, ask: Ask | None) -> None:
        self._job = job
        self._ask = ask
        # Read once, from the user's bank: nothing that the agent edits can loosen it.
        self._policy = policy.load(bank_files.stage_bank(job), job.folder)
        self._remembered: set[str] = set()

    async def allows(self, call: ToolCall, agent: str) -> bool:
        """Return True if the call may run. Audit the decision, and warn of a denial."""
        action = _describe_call(call)
        is_allowed, rule, instruction = await self._decide(call, action, agent)
        decision = "allow" if is_allowed else "deny"
        audit.record(
            agent=agent,
            action=action,
            rule=rule,
            decision=decision,
            project=self._job.run.bank.project,
            chat=self._job.state.chat_id,
        )
        if not is_allowed:
            told = text.one_line(bank_files.clean(self._job, action), 160)
            self._job.run.warn(f"{self._job.label}: denied {told} ({rule}) {instruction}".rstrip())
        return is_allowed

    async def _decide(self, call: ToolCall, action: str, agent: str) -> _Ruling:
        if objection := self._objection(call):
            return _Ruling(False, objection)
        decision = decide.decide(self._policy, call, agent=agent)
        if wording.is_from_instruction(decision):
            return _Ruling(False, decision.rule, decision.reason)
        if decision.mode in ("allow", "deny"):
            return _Ruling(decision.mode == "allow", decision.rule)
        if self._ask is None:
            if decision.mode == "ask":
                return _Ruling(False, f"unattended, and {decision.rule} asks")
            return _Ruling(self._is_routine(call), "unattended")

        question = f"{self._job.label} asks for {action}"
        if call.cwd != self._job.folder:
            question += f" in {call.cwd}"
        if decision.mode:
            question += f"\n  {decision.reason}"
        ruling = await self._ask_user(self._ask, question, identity=f"{action} in {call.cwd}")
        if ruling.is_allowed and call.kind in _CHANGE_KINDS:
            self._note_approval(call.paths)
        return ruling

    def _note_approval(self, paths: tuple[str, ...]) -> None:
        """Remember approved paths, so that the user is not asked again when they turn up in the diff."""
        state = self._job.state
        for path in filter(self._is_in_worktree, paths):
            name = os.path.relpath(os.path.realpath(path), state.worktree).replace(os.sep, "/")
            state.approved[name] = ANY_CONTENT

    async def _ask_user(self, ask: Ask, question: str, *, identity: str) -> _Ruling:
        if identity in self._remembered:
            return _Ruling(True, "remembered for the session")
        answer = await ask(f"{question}\n{_PERMISSION_CHOICES}")
        if answer in ("s", "session"):
            self._remembered.add(identity)
        return _Ruling(answer in ("y", "yes", "s", "session"), "asked at the terminal")

    def _objection(self, call: ToolCall) -> str:
        """Return why the run's own options forbid this call, or ""."""
        options = self._job.run.options
        is_change = call.kind in _CHANGE_KINDS
        if is_change and options.is_read_only:
            return f"--mode {options.mode}"
        if not options.limits.describe():
            return ""
        for path in self._paths(call):
            if objection := options.limits.objection(path, self._job.folder, is_change=is_change):
                return objection
        return ""

    def _paths(self, call: ToolCall) -> list[str]:
        """Return the paths that a call may touch. Any word of a command may be one, unless it is the stage's Verify."""
        if call.kind != "shell" or self._is_verify(call):
            return list(call.paths)
        unquoted = call.command.replace('"', "").replace("'", "")
        words = re.findall(r"[^\s;|&<>()=`]+", unquoted)
        return [os.path.join(call.cwd, os.path.expanduser(word)) for word in dict.fromkeys(words)]

    def _is_routine(self, call: ToolCall) -> bool:
        """Return True for an edit in the worktree, one of our memory tools, or the stage's Verify."""
        if call.kind in _CHANGE_KINDS:
            return bool(call.paths) and all(map(self._is_in_worktree, call.paths))
        if call.kind == "mcp":
            return call.server == places.MCP_SERVER_NAME and call.name in places.MCP_TOOLS
        return call.kind == "shell" and self._is_verify(call)

    def _is_in_worktree(self, path: str) -> bool:
        real = files.real_path(path)
        worktree = self._job.state.worktree
        if not files.is_within(real, worktree):
            return False
        return ".git" not in real[len(worktree) :].lower().split(os.sep)

    def _is_verify(self, call: ToolCall) -> bool:
        command = call.command.strip()
        folder = self._job.folder
        for spelling in (shlex.quote(folder), f'"{folder}"'):
            command = command.removeprefix(f"cd {spelling} && ")
        return command in self._job.stage.verify and os.path.realpath(call.cwd) == folder


def _describe_call(call: ToolCall) -> str:
    if call.paths or call.url or call.kind in ("shell", "mcp"):
        return wording.describe_call(call)
    return f"Tool({call.name})"


def parse_tool_call(described: Message, folder: str) -> ToolCall:
    """Turn a tool call as an agent describes it into the form that the policy and the record use."""
    kind = _TOOL_KINDS.get(text_at(described, "kind"), "other")
    title = text_at(described, "title")
    given = object_at(described, "rawInput")
    call = ToolCall(kind, name=title, id=text_at(described, "toolCallId"), cwd=folder, arguments=given)
    if declared := acp.declared_mcp_tool(described):
        server, tool = declared
        return call._replace(kind="mcp", server=server, name=tool)
    if kind == "shell":
        return _as_shell_call(call, given)
    if kind == "fetch":
        return call._replace(url=_first_url(f"{text_at(given, 'url', 'prompt')} {title}"))
    if kind == "other":
        return _as_mcp_call(call, given) or call
    if kind == "search":
        call = call._replace(glob=text_at(given, *_GLOB_KEYS))
    return call._replace(paths=_call_paths(described, folder))


def _first_url(content: str) -> str:
    link = re.search(r"https?://[^\s\"'`]+", content)
    return link[0] if link else ""


def _call_paths(described: Message, folder: str) -> tuple[str, ...]:
    named = [text_at(item, "path") for item in objects_at(described, "locations") + objects_at(described, "content")]
    named += [text_at(object_at(described, "rawInput"), key) for key in _PATH_KEYS]
    if not any(named):
        named = [_path_in_title(text_at(described, "title"))]
    paths = [os.path.join(folder, os.path.expanduser(path)) for path in named if path and "\0" not in path]
    return tuple(dict.fromkeys(paths))


def _path_in_title(title: str) -> str:
    quoted = re.fullmatch(r"\w+ `([^`]+)`", title)  # Edit `src/app.py`
    return quoted[1] if quoted else ""


def _as_shell_call(call: ToolCall, given: Message) -> ToolCall:
    command = _given_command(given) or _command_in_title(call.name)
    folder = text_at(given, "cwd", "workdir", "dir_path", "working_directory").replace("\0", "")
    return call._replace(command=command.replace("\0", ""), cwd=os.path.normpath(os.path.join(call.cwd, folder)))


def _given_command(given: Message) -> str:
    listed = given.get("command")
    if isinstance(listed, list):
        return shlex.join(map(str, listed))
    return text_at(given, "command", "cmd")


def _command_in_title(title: str) -> str:
    if len(title) > 2 and title.startswith("`") and title.endswith("`"):
        return title[1:-1].replace("\\`", "`")
    return title


def _as_mcp_call(call: ToolCall, given: Message) -> ToolCall | None:
    """Return the call as an MCP call if its title shows that it is one, or else None."""
    for pattern in _MCP_TITLES:
        if match := re.fullmatch(pattern, call.name[:300]):
            return call._replace(kind="mcp", server=match["server"], name=match["tool"])
    if call.name.startswith("MCP"):
        name = text_at(given, "toolName", "tool") or call.name.partition(":")[2].strip()
        return call._replace(kind="mcp", server=text_at(given, "providerIdentifier", "serverName", "server"), name=name)
    return None


def _call_output(described: Message) -> str:
    """Return a call's output as the agent shows it, or else its raw form."""
    texts = [text_at(object_at(item, "content"), "text") for item in objects_at(described, "content")]
    if not any(texts):
        raw = described.get("rawOutput")
        if isinstance(raw, str):
            return raw
        texts = [text_at(raw, key) for key in ("output", "stdout", "stderr", "error")]
    return "\n".join(filter(None, texts))


def _call_exit_code(described: Message) -> int | None:
    raw = object_at(described, "rawOutput")
    for code in (raw.get("exitCode"), raw.get("exit_code"), object_at(raw, "metadata").get("exit")):
        if isinstance(code, int):
            return code
    return None
