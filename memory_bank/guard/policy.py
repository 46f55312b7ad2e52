"""The policy in force for a project: the user's file, the bank's file and the built-in denials."""

import os

from memory_bank import files, places
from memory_bank.bank.model import Bank
from memory_bank.errors import MemoryBankError
from memory_bank.guard import trust
from memory_bank.guard.policy_file import BUILTINS, PolicyFile

FILE = "policy.json"
MAX_POLICY_BYTES = 1024 * 1024


class Policy:
    def __init__(self, bank: Bank | None, project: str, sources: list[PolicyFile]) -> None:
        self.bank = bank
        self.project = project
        self.sources = sources
        self.problems = [problem for source in sources for problem in source.problems]
        # The user's word comes last, so that a denial which they turn on stays on.
        switches = {
            name: is_on for source in reversed(sources) for name, is_on in source.builtins.items() if source.may_loosen
        }
        self.builtins = [name for name in BUILTINS if switches.get(name, True)] if bank or sources else []


def user_file() -> str:
    return os.path.join(places.config_dir(), FILE)


def load(bank: Bank | None, project: str) -> Policy:
    """Never raises for a file's fault: that goes into `problems`. Relative paths in rules start at the project."""
    sources = [source for source in (_read(None), _read(bank) if bank else None) if source]
    return Policy(bank, bank.project if bank else os.path.realpath(project) if project else "", sources)


def broken_lines(bank: Bank | None) -> list[str]:
    """For the brief: a line for each broken file."""
    return [
        f"The policy is broken, so not all of it is enforced (`mb policy check`): {source.problems[0]}"
        for source in load(bank, "").sources
        if source.problems
    ]


def _read(bank: Bank | None) -> PolicyFile | None:
    path, owner = (os.path.join(bank.path, FILE), "bank") if bank else (user_file(), "user")
    try:
        path = bank.file(FILE) if bank else path
        if not os.path.lexists(path):
            return None
        if os.path.getsize(path) > MAX_POLICY_BYTES:
            raise MemoryBankError(f"{path} is over the limit of {MAX_POLICY_BYTES // 1024**2} MiB; shorten it")
        source = PolicyFile(path, owner, files.read_text(path))
    except (MemoryBankError, OSError) as error:
        source = PolicyFile(path, owner)
        source.problems.append(str(error))
    if bank and source.loosens:
        source.is_trusted = trust.holds(bank, source.text)
    return source
