"""Fires the hooks that Claude Code's settings name, through the hook server."""

import json
import re
import shlex
import subprocess
from collections.abc import Iterator
from typing import NamedTuple

from benchmarks.history import hook_server
from benchmarks.history.claude_code import Delivery
from benchmarks.history.project import Project


class Command(NamedTuple):
    env: dict[str, str]
    interpreter: str
    argv: list[str]  # from the script on


def _parse(command: str) -> Command:
    """Such as `MB_AGENT=claude-code python -I -S hooks/stop.py`."""
    words = shlex.split(command)
    env = {}
    while re.match(r"[A-Z_]+=", words[0]):
        name, _, value = words.pop(0).partition("=")
        env[name] = value
    script_at = next(at for at, word in enumerate(words) if word.endswith(".py"))
    return Command(env, words[0], words[script_at:])


class Hooks:
    def __init__(self, project: Project) -> None:
        self._root = str(project.root)
        self._wired = json.loads((project.home / ".claude/settings.json").read_text())["hooks"]
        interpreter = next(self._commands("SessionStart")).interpreter
        self._server = subprocess.Popen(
            [interpreter, "-I", "-S", hook_server.__file__],
            env=project.env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def close(self) -> None:
        self._server.communicate()

    def fire(self, delivery: Delivery, common: dict[str, object], now: float) -> str:
        """What the model would be told."""
        payload = json.dumps(common | {"hook_event_name": delivery.hook} | delivery.fields)
        told = []
        for command in self._commands(delivery.hook, delivery.tool):
            output = self._ask(hook_server.Request(command.argv, command.env, self._root, now, payload))
            reply = json.loads(output or "{}").get("hookSpecificOutput", {})
            if context := reply.get("additionalContext"):
                told.append(context)
        return "\n".join(told)

    def _commands(self, hook: str, tool: str = "") -> Iterator[Command]:
        for group in self._wired.get(hook, []):
            matcher = group.get("matcher", "")
            if not tool or matcher == "*" or re.search(matcher, tool):
                for entry in group["hooks"]:
                    yield _parse(entry["command"])

    def _ask(self, request: hook_server.Request) -> str:
        assert self._server.stdin and self._server.stdout
        print(json.dumps(request), file=self._server.stdin, flush=True)
        answer = self._server.stdout.readline()
        if not answer:
            raise RuntimeError("the hook server stopped")
        return str(json.loads(answer))
