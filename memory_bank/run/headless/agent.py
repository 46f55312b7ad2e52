"""The agent program: how it is started, and what it is given."""

import os
import shlex
import shutil
from dataclasses import dataclass

from memory_bank.errors import MemoryBankError
from memory_bank.hosts import acp

DEFAULT_COMMAND = acp.default_command()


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
