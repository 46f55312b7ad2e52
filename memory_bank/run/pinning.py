"""The policy as it stood when a run began. It is kept with the run's state, so that no stage can loosen it."""

import json
from typing import Literal

from pydantic import BaseModel

from memory_bank.bank.model import Bank
from memory_bank.guard import denials, policy
from memory_bank.guard.policy_file import PolicyFile


class PinnedFile(BaseModel):
    path: str
    owner: Literal["user", "bank"]
    text: str
    is_trusted: bool


class PinnedPolicy(BaseModel):
    files: list[PinnedFile] = []
    denials: list[str] = []  # the Write tokens of standing instructions


def pin(bank: Bank) -> PinnedPolicy:
    pinned = PinnedPolicy()
    for source in policy.load(bank, bank.project).sources:
        file = PinnedFile(path=source.path, owner=source.owner, text=source.text, is_trusted=source.is_trusted)
        pinned.files.append(file)
    pinned.denials = sorted({str(token) for _, token in denials.in_force(bank, []) if token.kind == "Write"})
    return pinned


def restore(bank: Bank, pinned: PinnedPolicy) -> policy.Policy:
    sources = []
    for file in pinned.files:
        source = PolicyFile(file.path, file.owner, file.text)
        source.is_trusted = file.is_trusted
        sources.append(source)
    if pinned.denials:  # the guard reads instructions afresh, so these stand as a file of their own
        sources.append(PolicyFile(policy.user_file(), "user", json.dumps({"permissions": {"deny": pinned.denials}})))
    return policy.Policy(bank, bank.project, sources)
