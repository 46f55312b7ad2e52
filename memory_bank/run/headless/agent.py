"""The agent program: how it is started, and what it is given."""

import os
import shlex
import shutil
import sys
from dataclasses import dataclass

from memory_bank import places
from memory_bank.errors import MemoryBankError
from memory_bank.run.headless import calls, cursor
from memory_bank.run.headless.wire import Message
from memory_bank.run.job import Job

DEFAULT_COMMAND = "agent acp"
# If our hooks do fire in the agent, they still guard, but neither record nor brief a second time.
_QUIET_HOOKS = {"MB_SESSION_CAPTURE": "off", "MB_AUTO_CAPTURE": "off", "MB_AUTOLOAD_CONTEXT": "off"}
_PASSED_TO_SERVER = ("HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME", "MB_CONFIG_DIR", "MB_STATE_DIR", "MB_AGENT")
_LAUNCHER = "import sys; sys.path.insert(0, sys.argv.pop(1)); import memory_bank.__main__"


@dataclass(frozen=True)
class Agent:
    words: tuple[str, ...]
    model: str = ""

    @classmethod
    def parse(cls, command: str, *, model: str, sandbox: str | None) -> "Agent":
        """Raises ValueError for bad usage."""
        words = tuple(word.strip('"') for word in shlex.split(command, posix=False)) if os.name == "nt" else None
        agent = cls(words or tuple(shlex.split(command)), model)
        if not agent.words:
            raise ValueError("it is empty")
        if sandbox and not agent.is_cursor:
            raise ValueError("--sandbox is an option of Cursor's CLI; put this agent's own option in its command")
        return cls((agent.words[0], "--sandbox", sandbox, *agent.words[1:]), model) if sandbox else agent

    @property
    def name(self) -> str:
        return os.path.splitext(os.path.basename(self.words[0]))[0]

    @property
    def is_cursor(self) -> bool:
        return self.name in cursor.PROGRAMS

    def command(self) -> list[str]:
        """With the program found from here, since it starts in a worktree."""
        if program := shutil.which(os.path.expanduser(self.words[0])):
            return [os.path.abspath(program), *self.words[1:]]
        mend = (
            "install Cursor's CLI (https://cursor.com/cli) and run `agent login`, or give another --agent-command"
            if self.is_cursor
            else "install it, or correct --agent-command"
        )
        raise MemoryBankError(f"`{self.words[0]}` was not found; {mend}")

    def login_advice(self, *, offers_cursor_login: bool) -> str:
        if self.is_cursor or offers_cursor_login:
            return f"run `{self.name if self.is_cursor else 'agent'} login`, or set CURSOR_API_KEY"
        return f"run `{self.words[0]}` once by hand and log in"


def environment(job: Job) -> dict[str, str]:
    """Every stage shares the user's bank, not the copy that its worktree may hold."""
    return {"MB_PATH": job.run.bank.path, "PWD": job.folder, **_QUIET_HOOKS}


def mcp_server(job: Job) -> Message:
    passed = {name: os.environ[name] for name in _PASSED_TO_SERVER if name in os.environ}
    passed |= {"MB_PATH": job.run.bank.path, "MB_SESSION_CAPTURE": "off"}
    return {
        "name": calls.SERVER,
        "command": sys.executable,
        "args": ["-P", "-c", _LAUNCHER, os.path.dirname(places.PACKAGE), "mcp", "--project", job.folder],
        "env": [{"name": name, "value": value} for name, value in passed.items()],
    }
