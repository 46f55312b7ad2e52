"""Where a run stands. It is saved at every step, so that the same command can take it up again."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Literal

from pydantic import BaseModel, Field, ValidationError

from memory_bank import files
from memory_bank.bank.model import Bank
from memory_bank.bank.plan import Plan
from memory_bank.bank.plan_folders import RUNS_FOLDER
from memory_bank.errors import MemoryBankError
from memory_bank.run.pinning import PinnedPolicy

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
ANY_CONTENT = "any"
_LOOK_SECONDS = 0.2  # looking at a claim holds it for a moment, so whoever wants it waits that out


class StageState(BaseModel):
    title: str = ""
    status: Status = "waiting"
    chat_id: str = Field(default_factory=lambda: f"{os.urandom(4).hex()}-stage", pattern=r"^[\w-]+$")
    worktree: str = ""
    is_prepared: bool | None = None  # None until a worktree is begun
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
    format: Literal[1] = 1
    waves: int = 0
    stages: dict[str, StageState] = {}
    policy: PinnedPolicy | None = None  # kept until the run is over, across a chat's calls and a crash

    @property
    def is_under_way(self) -> bool:
        return self.policy is not None


def _path(bank: Bank, plan: Plan) -> str:
    return bank.private_file(RUNS_FOLDER, f"{plan.name}.json")


def _lock_path(bank: Bank, plan: Plan) -> str:
    return bank.private_file(RUNS_FOLDER, f"{plan.name}.lock")


def saved_names(bank: Bank) -> list[str]:
    """The names of the plans that have been run."""
    names = files.names_in(bank.private_file(RUNS_FOLDER))
    return sorted(name.removesuffix(".json") for name in names if name.endswith(".json"))


def load(bank: Bank, plan: Plan) -> RunState:
    try:
        return RunState.model_validate_json(files.read_text(_path(bank, plan)) or "{}")
    except ValidationError:
        raise MemoryBankError(
            f"{_path(bank, plan)} is damaged or from a later release; delete it, and the plan's ticks will stand for it"
        ) from None


def save(bank: Bank, plan: Plan, state: RunState) -> None:
    files.write_atomic(_path(bank, plan), state.model_dump_json(indent=1), mode=files.PRIVATE_FILE)


@contextmanager
def claimed(bank: Bank, plan: Plan) -> Iterator[None]:
    """One run of a plan at a time."""
    with bank.locked():  # refuses a bank that may not be written
        bank.private_dir(RUNS_FOLDER)
    with ExitStack() as stack:
        try:
            stack.enter_context(files.locked(_lock_path(bank, plan), timeout=_LOOK_SECONDS))
        except MemoryBankError:
            raise MemoryBankError(f"{plan.name} is already being run; wait for that run, or stop it") from None
        yield


def is_claimed(bank: Bank, plan: Plan) -> bool:
    """Whether a process is at work on the plan. The system frees the claim of one that was killed."""
    path = _lock_path(bank, plan)
    if not os.path.exists(path):
        return False
    try:
        with files.locked(path, timeout=_LOOK_SECONDS):
            return False
    except MemoryBankError:
        return True
