"""The agent program: how it is started, and what it is given."""

import os
import shlex
import shutil
import sys
from dataclasses import dataclass

from memory_bank import places
from memory_bank.errors import MemoryBankError
from memory_bank.hosts import acp
from memory_bank.hosts.acp import Message
from memory_bank.run.headless import calls
from memory_bank.run.job import Job

DEFAULT_COMMAND = acp.default_command()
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
        words = _split(command)
        if not words:
            raise ValueError("it is empty")
        agent = cls(words, model)
        if not sandbox:
            return agent
        flag = agent.dialect.sandbox_flag
        if not flag:
            others = " and ".join(dialect.title for dialect in acp.dialects() if dialect.sandbox_flag)
            raise ValueError(f"--sandbox is an option of {others}; put this agent's own option in its command")
        return cls((words[0], flag, sandbox, *words[1:]), model)

    @property
    def name(self) -> str:
        return os.path.splitext(os.path.basename(self.words[0]))[0]

    @property
    def dialect(self) -> acp.Dialect:
        return acp.for_program(self.name)

    def command(self) -> list[str]:
        """With the program found from here, since it starts in a worktree."""
        program = shutil.which(os.path.expanduser(self.words[0]))
        if not program:
            raise MemoryBankError(f"`{self.words[0]}` was not found; {self.dialect.install_advice()}")
        return [os.path.abspath(program), *self.words[1:]]

    def login_advice(self, offered: acp.Dialect) -> str:
        """`offered` is the dialect of the agent's login methods. It decides when the program's name is unknown."""
        dialect = self.dialect
        if dialect is acp.PLAIN:
            dialect = offered
        return dialect.login_advice(self.words[0], self.name)


def _split(command: str) -> tuple[str, ...]:
    if os.name == "nt":  # a backslash there is part of a path
        return tuple(word.strip('"') for word in shlex.split(command, posix=False))
    return tuple(shlex.split(command))


def environment(job: Job) -> dict[str, str]:
    """Every stage shares the user's bank, not the copy that its worktree may hold."""
    return {"MB_PATH": job.run.bank.path, "PWD": job.folder, **_QUIET_HOOKS}


def mcp_server(job: Job) -> Message:
    """How the agent is to start our MCP server."""
    passed = {name: os.environ[name] for name in _PASSED_TO_SERVER if name in os.environ}
    passed |= {"MB_PATH": job.run.bank.path, "MB_SESSION_CAPTURE": "off"}
    return {
        "name": calls.SERVER,
        "command": sys.executable,
        "args": ["-P", "-c", _LAUNCHER, os.path.dirname(places.PACKAGE), "mcp", "--project", job.folder],
        "env": [{"name": name, "value": value} for name, value in passed.items()],
    }
