"""Answering an agent's requests for permission: the run's limits, the policy, then the user or the unattended rule."""

import os
import re
import shlex
from collections.abc import Awaitable, Callable

from memory_bank import files, text
from memory_bank.events import ToolCall
from memory_bank.guard import audit, decide, policy, wording
from memory_bank.run import memory
from memory_bank.run.headless import calls
from memory_bank.run.job import Job

Ask = Callable[[str], Awaitable[str]]
_CHANGES = ("write", "delete")
_MCP_TOOLS = ("context", "recall", "show", "note", "task", "done", "why", "check")


class Permissions:
    """One for each session. With no `ask`, nobody is there."""

    def __init__(self, job: Job, ask: Ask | None) -> None:
        self._job, self._ask = job, ask
        # Read once, from the user's bank: nothing that the agent edits can loosen it.
        self._policy = policy.load(memory.bank_of(job), job.folder)
        self._remembered: set[str] = set()

    async def allows(self, call: ToolCall, agent: str) -> bool:
        is_named = call.paths or call.url or call.kind in ("shell", "mcp")
        action = wording.action(call) if is_named else f"Tool({call.name})"
        is_allowed, rule = await self._decide(call, action, agent)
        decision = "allow" if is_allowed else "deny"
        audit.record(agent=agent, action=action, rule=rule, decision=decision, project=self._job.run.bank.project)
        if not is_allowed:
            told = text.one_line(memory.clean(self._job, action), 160)
            self._job.run.warn(f"{self._job.label}: denied {told} ({rule})")
        return is_allowed

    async def _decide(self, call: ToolCall, action: str, agent: str) -> tuple[bool, str]:
        if objection := self._objection(call):
            return False, objection
        decision = decide.decide(self._policy, call, agent=agent)
        if decision.mode in ("allow", "deny"):
            return decision.mode == "allow", decision.rule
        if self._ask is None:
            if decision.mode == "ask":
                return False, f"unattended, and {decision.rule} asks"
            return self._is_routine(call), "unattended"
        identity = f"{action} in {call.cwd}"
        if identity in self._remembered:
            return True, "remembered for the session"
        place = f" in {call.cwd}" if call.cwd != self._job.folder else ""
        why = f"\n  {decision.reason}" if decision.mode else ""
        question = "[y] allow once  [n] deny  [s] allow for this session:"
        answer = await self._ask(f"{self._job.label} asks for {action}{place}{why}\n{question}")
        if answer in ("s", "session"):
            self._remembered.add(identity)
        return answer in ("y", "yes", "s", "session"), "asked at the terminal"

    def _objection(self, call: ToolCall) -> str:
        options, folder = self._job.run.options, self._job.folder
        is_change = call.kind in _CHANGES
        if is_change and options.is_read_only:
            return f"--mode {options.mode}"
        if call.kind == "shell" and not self._is_verify(call):
            named = re.findall(r"[^\s;|&<>()=`]+", call.command.replace('"', "").replace("'", ""))
            paths = [os.path.join(call.cwd, os.path.expanduser(name)) for name in dict.fromkeys(named)]
        else:
            paths = list(call.paths)
        found = (options.limits.objection(path, folder, is_change=is_change) for path in paths)
        return next(filter(None, found), "") if options.limits.describe() else ""

    def _is_routine(self, call: ToolCall) -> bool:
        if call.kind in _CHANGES:
            return bool(call.paths) and all(map(self._is_in_worktree, call.paths))
        if call.kind == "mcp":
            return call.server == calls.SERVER and call.name in _MCP_TOOLS
        return call.kind == "shell" and self._is_verify(call)

    def _is_in_worktree(self, path: str) -> bool:
        real, worktree = os.path.realpath(path), self._job.state.worktree
        return files.is_within(real, worktree) and ".git" not in real[len(worktree) :].lower().split(os.sep)

    def _is_verify(self, call: ToolCall) -> bool:
        command, folder = call.command.strip(), self._job.folder
        for spelling in (shlex.quote(folder), f'"{folder}"'):
            command = command.removeprefix(f"cd {spelling} && ")
        return command in self._job.stage.verify and os.path.realpath(call.cwd) == folder
