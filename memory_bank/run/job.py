"""What the engine and its executors share."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from typing import Literal, Protocol

from memory_bank.bank.model import Bank
from memory_bank.bank.plan import Plan, Stage
from memory_bank.run import state as states
from memory_bank.run.limits import Limits
from memory_bank.run.processes import Children, worktree_variables
from memory_bank.run.state import RunState, StageState, Status

Mode = Literal["agent", "plan", "ask"]


@dataclass(frozen=True)
class Options:
    jobs: int = 4
    retries: int = 2
    timeout: float = 1800
    check_timeout: float = 600
    mode: Mode = "agent"
    limits: Limits = field(default_factory=Limits)

    @property
    def is_read_only(self) -> bool:
        return self.mode != "agent"


@dataclass(eq=False)
class Run:
    """One plan being carried out."""

    bank: Bank
    plan: Plan
    state: RunState
    options: Options
    warn: Callable[[str], None]
    on_change: Callable[["Job"], None]
    ask: Callable[[str], Awaitable[str]] | None = None  # None if nobody is at the terminal
    jobs: list["Job"] = field(default_factory=list)
    merging: asyncio.Lock = field(default_factory=asyncio.Lock)

    def save(self) -> None:
        states.save(self.bank, self.plan, self.state)


@dataclass(eq=False)
class Job:
    """One stage of a run."""

    run: Run
    stage: Stage
    state: StageState
    folder: str = ""  # the project, within the stage's worktree
    activity: str = ""
    started: float = 0.0
    ended: float = 0.0

    @property
    def label(self) -> str:
        return f"{self.run.plan.name} stage {self.stage.id}"

    @property
    def branch(self) -> str:
        return self.run.plan.stage_branch(self.stage.id)

    @property
    def variables(self) -> dict[str, str]:
        """Return what is added to the environment of the stage's agent and commands."""
        assert self.run.bank.repository
        return worktree_variables(self.run.bank.repository.root, self.state.worktree)

    @property
    def boxes(self) -> list[str]:
        """The open boxes as its agent is shown them. The plan may have been edited since."""
        if self.state.boxes is None:
            return [item.text for item in self.stage.open_items]
        return self.state.boxes

    @property
    def seconds(self) -> float:
        if not self.started:
            return 0.0
        return (self.ended or time.monotonic()) - self.started

    def become(self, status: Status) -> None:
        self.state.status = status
        self.activity = ""
        self.run.save()
        self.run.on_change(self)


class TurnError(Exception):
    """The agent did not finish its turn. It is asked again, unless `is_final`."""

    def __init__(self, problem: str, output: str = "", *, is_final: bool = False) -> None:
        super().__init__(problem)
        self.output = output
        self.is_final = is_final


class RunError(Exception):
    """No stage can get on, as when the agent is not logged in."""


class Pause(Exception):
    """The stage goes on in a later call of `mb run`."""


class Worker(Protocol):
    async def work(self) -> str:
        """Have the agent take one turn at the stage, and return what it said."""


class Executor(Protocol):
    def worktrees_dir(self, bank: Bank) -> str:
        """The folder for new worktrees."""

    def engage(self, job: Job, children: Children) -> AbstractAsyncContextManager[Worker]: ...
