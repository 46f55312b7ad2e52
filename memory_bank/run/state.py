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

Status = Literal[
    "waiting", "preparing", "working", "dispatched", "checking", "done", "answered", "failed", "conflict", "blocked"
]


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
    summary: str = ""
    problem: str = ""
    output: str = ""  # of the command that failed
    commit: str = ""  # on the run's branch once the stage is done; saved just before that branch moves


class RunState(BaseModel):
    format: Literal[1] = 1
    waves: int = 0
    stages: dict[str, StageState] = {}


def _path(bank: Bank, plan: Plan) -> str:
    return bank.private_file(RUNS_FOLDER, f"{plan.name}.json")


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
        folder = bank.private_dir(RUNS_FOLDER)
    with ExitStack() as stack:
        try:
            stack.enter_context(files.locked(os.path.join(folder, f"{plan.name}.lock"), timeout=0))
        except MemoryBankError:
            raise MemoryBankError(f"{plan.name} is already being run; wait for that run, or stop it") from None
        yield
