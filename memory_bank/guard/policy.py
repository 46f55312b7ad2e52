"""The policy in force for a project: the user's file, the bank's, and the denials of instructions and built-ins."""

import os
from contextlib import suppress

from memory_bank import files, places
from memory_bank.bank import layouts
from memory_bank.errors import MemoryBankError
from memory_bank.guard import BUILTINS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from memory_bank.bank.model import Bank
    from memory_bank.guard.policy_file import Owner, PolicyFile

FILE = "policy.json"
MAX_POLICY_BYTES = 1024 * 1024


class Policy:
    """The files that apply, with the user's first, and the names of the built-in denials that are on."""

    def __init__(self, bank: "Bank | None", project: str, sources: "list[PolicyFile]") -> None:
        self.bank = bank
        self.project = project
        self.sources = sources
        self.problems = [problem for source in sources for problem in source.problems]
        self.builtins: list[str] = []
        if bank or sources:
            self.builtins = _builtins_in_force(sources)
        # The user's instructions reach every project, so they are guarded even where no other built-in holds.
        self.guards_instructions = "self-approval" in self.builtins or not (bank or sources)
        self.denials = _denials(bank)  # the kind and pattern of each token that an instruction denies


def _denials(bank: "Bank | None") -> list[tuple[str, str]]:
    stamps = _instruction_stamps(bank)
    if not stamps:
        return []

    from memory_bank.guard import denials

    return denials.cached(bank, stamps)


def _instruction_stamps(bank: "Bank | None") -> list[int]:
    """Numbers that change with any file of instructions. There are none if there is no such file."""
    paths = [layouts.user_instructions()]
    if bank:
        paths.append(os.path.join(bank.private, layouts.INSTRUCTIONS_FILE))
        folder = os.path.join(bank.path, layouts.INSTRUCTIONS_FOLDER)
        with suppress(OSError):
            paths += [f"{folder}/{name}" for name in os.listdir(folder)]
    stamps: list[int] = []
    for path in paths:
        try:
            info = os.stat(path)
        except OSError:
            continue
        stamps += (info.st_ino, info.st_size, info.st_mtime_ns, info.st_ctime_ns)
    return stamps


def _builtins_in_force(sources: "list[PolicyFile]") -> list[str]:
    switches: dict[str, bool] = {}
    for source in reversed(sources):  # the user's word comes last, so that a denial which they turn on stays on
        if source.may_loosen:
            switches.update(source.builtins)
    return [name for name in BUILTINS if switches.get(name, True)]


def user_file() -> str:
    return os.path.join(places.config_dir(), FILE)


def load(bank: "Bank | None", project: str) -> Policy:
    """Never raises for a file's fault: that goes into `problems`. Relative paths in rules start at the project."""
    if bank:
        project = bank.project
    elif project:
        project = os.path.realpath(project)
    return Policy(bank, project, _sources(bank))


def _sources(bank: "Bank | None") -> "list[PolicyFile]":
    found = [_read(user_file(), "user"), _read_bank_file(bank) if bank else None]
    return [source for source in found if source]


def broken_lines(bank: "Bank | None") -> list[str]:
    """For the brief: a line for each broken file."""
    return [
        f"The policy is broken, so not all of it is enforced (`mb policy check`): {source.problems[0]}"
        for source in _sources(bank)
        if source.problems
    ]


def _read_bank_file(bank: "Bank") -> "PolicyFile | None":
    try:
        path = bank.file(FILE)
    except (MemoryBankError, OSError) as error:
        return _unreadable(os.path.join(bank.path, FILE), "bank", str(error))

    source = _read(path, "bank")
    if source and source.loosens:
        from memory_bank.guard import trust

        source.is_trusted = trust.holds(bank, source.text)
    return source


def _read(path: str, owner: "Owner") -> "PolicyFile | None":
    if not os.path.lexists(path):
        return None

    from memory_bank.guard import policy_file

    try:
        if os.path.getsize(path) > MAX_POLICY_BYTES:
            raise MemoryBankError(f"{path} is over the limit of {MAX_POLICY_BYTES // 1024**2} MiB; shorten it")
        return policy_file.parsed(path, owner, files.read_text(path))
    except (MemoryBankError, OSError) as error:
        return _unreadable(path, owner, str(error))


def _unreadable(path: str, owner: "Owner", problem: str) -> "PolicyFile":
    from memory_bank.guard.policy_file import PolicyFile

    source = PolicyFile(path, owner)
    source.problems.append(problem)
    return source
