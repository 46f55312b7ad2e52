"""Answering an agent's requests for permission: the run's limits, the policy, then the user or the unattended rule."""

import os
import re
import shlex
from typing import NamedTuple

from memory_bank import files, text
from memory_bank.events import ToolCall
from memory_bank.guard import audit, decide, policy, wording
from memory_bank.hosts.acp import Ask
from memory_bank.ops import mcp_tools
from memory_bank.run import memory
from memory_bank.run.headless import calls
from memory_bank.run.job import Job
from memory_bank.run.state import ANY_CONTENT

_CHANGES = ("write", "delete")
_CHOICES = "[y] allow once  [n] deny  [s] allow for this session:"


class _Ruling(NamedTuple):
    is_allowed: bool
    rule: str  # what decided it, for the audit log
    instruction: str = ""  # the words of the instruction that denied it


class Permissions:
    """One for each session. With no `ask`, nobody is there."""

    def __init__(self, job: Job, ask: Ask | None) -> None:
        self._job = job
        self._ask = ask
        # Read once, from the user's bank: nothing that the agent edits can loosen it.
        self._policy = policy.load(memory.bank_of(job), job.folder)
        self._remembered: set[str] = set()

    async def allows(self, call: ToolCall, agent: str) -> bool:
        action = _action(call)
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
            told = text.one_line(memory.clean(self._job, action), 160)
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
        if ruling.is_allowed and call.kind in _CHANGES:
            self._note_approval(call.paths)
        return ruling

    def _note_approval(self, paths: tuple[str, ...]) -> None:
        """So that the user is not asked again when these files turn up in the diff."""
        state = self._job.state
        for path in filter(self._is_in_worktree, paths):
            name = os.path.relpath(os.path.realpath(path), state.worktree).replace(os.sep, "/")
            state.approved[name] = ANY_CONTENT

    async def _ask_user(self, ask: Ask, question: str, *, identity: str) -> _Ruling:
        if identity in self._remembered:
            return _Ruling(True, "remembered for the session")
        answer = await ask(f"{question}\n{_CHOICES}")
        if answer in ("s", "session"):
            self._remembered.add(identity)
        return _Ruling(answer in ("y", "yes", "s", "session"), "asked at the terminal")

    def _objection(self, call: ToolCall) -> str:
        """Why the run's own options forbid this call, or nothing."""
        options = self._job.run.options
        is_change = call.kind in _CHANGES
        if is_change and options.is_read_only:
            return f"--mode {options.mode}"
        if not options.limits.describe():
            return ""
        for path in self._paths(call):
            if objection := options.limits.objection(path, self._job.folder, is_change=is_change):
                return objection
        return ""

    def _paths(self, call: ToolCall) -> list[str]:
        """Any word of a command may be a path, but the plan's own Verify is trusted."""
        if call.kind != "shell" or self._is_verify(call):
            return list(call.paths)
        unquoted = call.command.replace('"', "").replace("'", "")
        words = re.findall(r"[^\s;|&<>()=`]+", unquoted)
        return [os.path.join(call.cwd, os.path.expanduser(word)) for word in dict.fromkeys(words)]

    def _is_routine(self, call: ToolCall) -> bool:
        if call.kind in _CHANGES:
            return bool(call.paths) and all(map(self._is_in_worktree, call.paths))
        if call.kind == "mcp":
            return call.server == calls.SERVER and call.name in mcp_tools.NAMES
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


def _action(call: ToolCall) -> str:
    if call.paths or call.url or call.kind in ("shell", "mcp"):
        return wording.action(call)
    return f"Tool({call.name})"
