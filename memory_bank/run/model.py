"""What a run consists of: its options, its saved state, and a job for each stage.

The state is saved at every step, so that the same command can resume the run."""

import asyncio
import json
import os
import shlex
import shutil
import time
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Literal, Protocol

from pydantic import BaseModel, Field, ValidationError

from memory_bank import files
from memory_bank.bank.layouts import RUNS_FOLDER
from memory_bank.bank.model import Bank
from memory_bank.bank.plan import Plan, Stage
from memory_bank.errors import MemoryBankError
from memory_bank.guard import policy
from memory_bank.guard.policy_file import PolicyFile
from memory_bank.hosts import acp
from memory_bank.run.worktrees import Repository, worktree_variables
from memory_bank.text import globs

DEFAULT_AGENT_COMMAND = acp.DEFAULT_COMMAND

Status = Literal[
    "waiting",
    "preparing",
    "working",
    "dispatched",
    "checking",
    "done",
    "partial",
    "answered",
    "failed",
    "conflict",
    "blocked",
]
MERGED = ("done", "partial")  # a partial stage has boxes that are still open
FINISHED = (*MERGED, "answered")
STOPPED = ("failed", "conflict", "blocked")
UNDER_WAY = ("preparing", "working", "checking")
ANY_CONTENT = "any"  # in place of a blob: the user allowed the write itself
_CLAIM_WAIT_SECONDS = 0.2  # `is_plan_claimed` holds the lock for a moment, so a run waits that long for it

Mode = Literal["agent", "plan", "ask"]


class TurnError(Exception):
    """The agent did not finish its turn. It is asked again, unless `is_final`."""

    def __init__(self, problem: str, output: str = "", *, is_final: bool = False) -> None:
        super().__init__(problem)
        self.output = output
        self.is_final = is_final


class RunError(Exception):
    """The whole run must stop, as when the agent is not logged in."""


class Pause(Exception):
    """The stage goes on in a later call of `mb run`."""


@dataclass(frozen=True)
class PathLimits:
    """The paths that a run may touch. These are checks on requests and diffs, not isolation.

    Patterns are relative to the project, or absolute for what lies outside it.
    """

    allowed: tuple[str, ...] = ()
    readonly: tuple[str, ...] = ()
    blocked: tuple[str, ...] = ()

    def objection(self, path: str, project: str, *, is_change: bool) -> str:
        """Return why this path may not be used, or "". A link must pass both by its name and by its target."""
        full = os.path.join(project, path)
        for spelling in dict.fromkeys((os.path.normpath(full), files.real_path(full))):
            if objection := self._objection_to(_project_relative(spelling, project), is_change=is_change):
                return objection
        return ""

    def _objection_to(self, name: str, *, is_change: bool) -> str:
        if pattern := _first_match(name, self.blocked, at_any_depth=True):
            return f"{name} matches --blocked-patterns {pattern}"
        if not is_change:
            return ""
        if pattern := _first_match(name, self.readonly):
            return f"{name} is under --readonly-paths {pattern}"
        if self.allowed and not _first_match(name, self.allowed):
            return f"{name} is outside --allow-paths {', '.join(self.allowed)}"
        return ""

    def describe(self) -> list[str]:
        """Return a line for each kind of limit that is set, for the agent's prompt."""
        labels = {"Change only": self.allowed, "Do not change": self.readonly, "Do not read or change": self.blocked}
        return [f"{label}: {', '.join(patterns)}" for label, patterns in labels.items() if patterns]


@dataclass(frozen=True)
class Options:
    """The options of `mb run` that apply to every stage."""

    jobs: int = 4
    retries: int = 2
    timeout: float = 1800
    check_timeout: float = 600
    mode: Mode = "agent"
    in_chat: bool = False
    limits: PathLimits = field(default_factory=PathLimits)

    @property
    def is_read_only(self) -> bool:
        return self.mode != "agent"


@dataclass(frozen=True)
class Agent:
    """The agent program that a headless run starts, with its arguments and the model to ask for."""

    words: tuple[str, ...]
    model: str = ""

    @classmethod
    def parse(cls, command: str, *, model: str, sandbox: str | None) -> "Agent":
        """Build an agent from the options of `mb run`. Raise ValueError for bad usage."""
        words = _split_command(command)
        if not words:
            raise ValueError("it is empty")
        agent = cls(words, model)
        if not sandbox:
            return agent
        if agent.name not in acp.CURSOR_PROGRAMS:
            raise ValueError("--sandbox is an option of Cursor's CLI; put this agent's own option in its command")
        return cls((words[0], "--sandbox", sandbox, *words[1:]), model)

    @property
    def name(self) -> str:
        return os.path.splitext(os.path.basename(self.words[0]))[0]

    def command(self) -> list[str]:
        """Return the command with the program's absolute path, since it is started in a worktree."""
        program = shutil.which(os.path.expanduser(self.words[0]))
        if not program:
            raise MemoryBankError(f"`{self.words[0]}` was not found; {acp.install_advice(self.name)}")
        return [os.path.abspath(program), *self.words[1:]]


class PinnedFile(BaseModel):
    path: str
    owner: Literal["user", "bank"]
    text: str
    is_trusted: bool


class PinnedPolicy(BaseModel):
    """The policy as it stood when a run began. It is saved with the run's state, so that no stage can loosen it."""

    files: list[PinnedFile] = []
    denials: list[str] = []  # the Write tokens of standing instructions


class StageState(BaseModel):
    """What is saved of one stage."""

    title: str = ""
    status: Status = "waiting"
    chat_id: str = Field(default_factory=lambda: f"{os.urandom(4).hex()}-stage", pattern=r"^[\w-]+$")
    worktree: str = ""
    is_prepared: bool | None = None  # Setup has passed in the worktree; None while there is no worktree
    attempts: int = 0
    session_id: str = ""  # the agent's own, for loading it again
    is_dispatched: bool = False  # handed to a chat's subagent, whose artifact is yet to be read
    is_submitted: bool = False  # the agent has said that it is finished
    agent: str = ""  # its name, for the policy's rules; a chat's is not known
    summary: str = ""
    first_summary: str = ""  # later turns tend to tell only of their fix
    boxes: list[str] | None = None  # those that the agent was shown, in the order of their numbers
    open_boxes: list[str] = []
    approved: dict[str, str] = {}  # the blob, or ANY_CONTENT, that the user allowed at each path
    problem: str = ""
    output: str = ""  # of the command that failed
    commit: str = ""  # on the run's branch once the stage is done; saved just before that branch moves


class RunState(BaseModel):
    """What is saved of one plan's run."""

    format: Literal[1] = 1
    waves: int = 0
    stages: dict[str, StageState] = {}
    policy: PinnedPolicy | None = None  # kept until the run is over, across a chat's calls and a crash

    @property
    def is_under_way(self) -> bool:
        return self.policy is not None


@dataclass(eq=False)
class Run:
    """One plan being carried out."""

    repository: Repository
    plan: Plan
    state: RunState
    options: Options
    warn: Callable[[str], None]
    on_change: Callable[["Job"], None]
    ask: Callable[[str], Awaitable[str]] | None = None  # None if nobody is at the terminal
    jobs: list["Job"] = field(default_factory=list)
    merging: asyncio.Lock = field(default_factory=asyncio.Lock)

    @property
    def bank(self) -> Bank:
        return self.repository.bank

    def save(self) -> None:
        content = self.state.model_dump_json(indent=1)
        files.write_atomic(state_path(self.bank, self.plan.name), content, mode=files.PRIVATE_FILE)


@dataclass(eq=False)
class Job:
    """One stage of a run."""

    run: Run
    stage: Stage
    state: StageState
    folder: str = ""  # the project, within the stage's worktree
    is_ready: bool = False  # its worktree is prepared, and it waits to be handed to a chat's subagent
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
        return worktree_variables(self.run.repository.root, self.state.worktree)

    @property
    def boxes(self) -> list[str]:
        """Return the open boxes as the agent was shown them. The plan may have been edited since."""
        if self.state.boxes is None:
            return [item.text for item in self.stage.open_items]
        return self.state.boxes

    @property
    def seconds(self) -> float:
        if not self.started:
            return 0.0
        return (self.ended or time.monotonic()) - self.started

    def set_status(self, status: Status) -> None:
        """Change the stage's status, save the run and tell the terminal."""
        self.state.status = status
        self.activity = ""
        self.run.save()
        self.run.on_change(self)


class Worker(Protocol):
    """An agent that works on one stage."""

    async def take_turn(self) -> str:
        """Have the agent take one turn at the stage, and return what it said."""

    async def aclose(self) -> None:
        """End the agent."""


def state_path(bank: Bank, plan_name: str) -> str:
    return bank.private_file(RUNS_FOLDER, f"{plan_name}.json")


def load_state(bank: Bank, plan: Plan) -> RunState:
    try:
        return RunState.model_validate_json(files.read_text(state_path(bank, plan.name)) or "{}")
    except ValidationError:
        raise MemoryBankError(
            f"{state_path(bank, plan.name)} is damaged or from a later release; "
            "delete it, and the plan's ticks will stand for it"
        ) from None


@contextmanager
def claim_plan(bank: Bank, plan: Plan) -> Iterator[None]:
    """Hold the plan's lock, so that only one process runs it at a time."""
    with bank.locked():  # refuses a bank that may not be written
        bank.private_dir(RUNS_FOLDER)
    with ExitStack() as stack:
        try:
            stack.enter_context(files.locked(_lock_path(bank, plan), timeout=_CLAIM_WAIT_SECONDS))
        except MemoryBankError:
            raise MemoryBankError(f"{plan.name} is already being run; wait for that run, or stop it") from None
        yield


def is_plan_claimed(bank: Bank, plan: Plan) -> bool:
    """Return True if a process is running the plan. The system frees the lock of one that was killed."""
    try:
        with files.locked(_lock_path(bank, plan), timeout=_CLAIM_WAIT_SECONDS):
            return False
    except MemoryBankError:
        return True


def pin_policy(bank: Bank) -> PinnedPolicy:
    """Return a copy of the policy's files and of the writes that standing instructions deny."""
    pinned = PinnedPolicy()
    for source in policy.load(bank, bank.project).sources:
        file = PinnedFile(path=source.path, owner=source.owner, text=source.text, is_trusted=source.is_trusted)
        pinned.files.append(file)
    pinned.denials = sorted({str(token) for _, token in policy.instruction_denials(bank, []) if token.kind == "Write"})
    return pinned


def restore_policy(bank: Bank, pinned: PinnedPolicy) -> policy.Policy:
    """Rebuild a policy from its pinned copy."""
    sources = []
    for file in pinned.files:
        source = PolicyFile(file.path, file.owner, file.text)
        source.is_trusted = file.is_trusted
        sources.append(source)
    if pinned.denials:  # the guard reads instructions afresh, so these stand as a file of their own
        sources.append(PolicyFile(policy.user_file(), "user", json.dumps({"permissions": {"deny": pinned.denials}})))
    return policy.Policy(bank, bank.project, sources)


def parse_patterns(values: Iterable[str], project: str) -> tuple[str, ...]:
    """Return the patterns in an option that may be repeated or hold commas.

    They are made relative to the project, so that they hold in each worktree too.
    """
    found = []
    for part in filter(str.strip, ",".join(values).split(",")):
        path = os.path.normpath(os.path.expanduser(part.strip()))
        found.append(_project_relative(files.real_path(path) if os.path.isabs(path) else path, project))
    return tuple(found)


def _lock_path(bank: Bank, plan: Plan) -> str:
    return bank.private_file(RUNS_FOLDER, f"{plan.name}.lock")


def _project_relative(path: str, project: str) -> str:
    """Return a path with forward slashes, relative to the project if it lies inside it."""
    if files.is_within(path, project):
        path = os.path.relpath(path, project)
    return path.replace(os.sep, "/")


def _first_match(name: str, candidates: Iterable[str], *, at_any_depth: bool = False) -> str:
    """Return the first pattern that matches the path or a folder above it, or ""."""
    parts = name.split("/")
    prefixes = ["/".join(parts[:end]) for end in range(1, len(parts) + 1)]
    for pattern in candidates:
        if pattern == "." and not os.path.isabs(name):
            return pattern
        names = prefixes
        if at_any_depth and "/" not in pattern:
            names = prefixes + parts
        if any(globs.matches_path(pattern, each) for each in names):
            return pattern
    return ""


def _split_command(command: str) -> tuple[str, ...]:
    if os.name == "nt":  # a backslash there is part of a path
        return tuple(word.strip('"') for word in shlex.split(command, posix=False))
    return tuple(shlex.split(command))
