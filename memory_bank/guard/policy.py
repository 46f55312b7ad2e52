"""The policy in force for a project: the user's file, the bank's, and the denials of instructions and built-ins."""

import json
import os
from contextlib import suppress

from memory_bank import files, places
from memory_bank.bank import layouts, resolver
from memory_bank.chats import health
from memory_bank.errors import MemoryBankError
from memory_bank.events import Event, ToolCall
from memory_bank.guard import APPROVALS_FOLDER, BUILTINS, POLICY_FILE, TRUST_FOLDER
from memory_bank.text import host_formats

TYPE_CHECKING = False
if TYPE_CHECKING:
    from memory_bank.bank.instruction_files import Instruction
    from memory_bank.bank.model import Bank
    from memory_bank.guard.policy_file import PolicyFile
    from memory_bank.text.host_formats import Token

_DENIAL_CACHE_FORMAT = 1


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
        self.denials = _denied_tokens(bank)  # the kind and pattern of each token that an instruction denies

    def protected_paths(self) -> list[str]:
        """Return the policy files, and the folders of trust and approvals: only the user may change these."""
        folders = [os.path.join(places.state_dir(), name) for name in (TRUST_FOLDER, APPROVALS_FOLDER)]
        return [user_file(), *folders, *(source.path for source in self.sources)]


def load(bank: "Bank | None", project: str) -> Policy:
    """Return the policy in force. A file's faults go into `problems`, and relative paths start at the project."""
    if bank:
        project = bank.project
    elif project:
        project = os.path.realpath(project)
    return Policy(bank, project, _read_files(bank))


def user_file() -> str:
    return os.path.join(places.config_dir(), POLICY_FILE)


def broken_file_warnings(bank: "Bank | None") -> list[str]:
    """Return a line for the brief about each broken policy file."""
    return [
        f"The policy is broken, so not all of it is enforced (`mb policy check`): {source.problems[0]}"
        for source in _read_files(bank)
        if source.problems
    ]


def instruction_denials(bank: "Bank | None", problems: list[str]) -> "list[tuple[Instruction, Token]]":
    """Return each token with its instruction, the user's own first.

    One that a hand edit broke is named in `problems`.
    """
    from memory_bank.bank import instruction_files

    found = []
    for instruction in instruction_files.in_force(bank, problems):
        for written in instruction.deny:
            try:
                found.append((instruction, host_formats.parse_token(written)))
            except MemoryBankError as error:
                problems.append(f"a denial of instruction {instruction.id} is not enforced: {error}")
    return sorted(found, key=lambda pair: not pair[0].is_users_own)


def denial_cache_folder() -> str:
    """Return the folder of cached tokens.

    It is not in the private folder, which may come with a clone or be missing.
    """
    return os.path.join(places.state_dir(), "instruction-denials")


def _read_files(bank: "Bank | None") -> "list[PolicyFile]":
    """Return the policy files that exist, the user's first."""
    if not (bank and _may_have_file(bank)) and not os.path.lexists(user_file()):
        return []

    from memory_bank.guard import policy_file

    found = [policy_file.read_file(user_file(), "user"), policy_file.read_bank_file(bank) if bank else None]
    return [source for source in found if source]


def _may_have_file(bank: "Bank") -> bool:
    """Return False if the bank has no policy file, in any letter case, nor a copy kept from another branch."""
    try:
        return os.path.lexists(bank.file(POLICY_FILE))
    except (MemoryBankError, OSError):  # reading it says why
        return True


def _denied_tokens(bank: "Bank | None") -> list[tuple[str, str]]:
    """Return the kind and pattern of each token that an instruction denies.

    Reading every instruction would cost each tool call too much. So their tokens are cached, and the instructions
    themselves are read only once a token has matched. The cache holds none of their text.
    """
    stamps = _instruction_stamps(bank)
    if not stamps:
        return []

    owner = bank.path if bank else ""
    # Any short name will do, since the file says whose it is. A real checksum would cost an import.
    path = os.path.join(denial_cache_folder(), f"{hash(int.from_bytes(os.fsencode(owner))):x}.json")
    key = [_DENIAL_CACHE_FORMAT, owner, hash(tuple(stamps))]
    with suppress(MemoryBankError, OSError, ValueError, TypeError):
        saved_key, saved = json.loads(files.read_text(path))
        if saved_key == key:
            return [(kind, pattern) for kind, pattern in saved]

    found: list[tuple[str, str]] = [(token.kind, token.pattern) for _, token in instruction_denials(bank, [])]
    with suppress(OSError):  # without a cache, calls are only slower
        files.make_private_dir(denial_cache_folder())
        files.write_atomic(path, json.dumps([key, found]), mode=files.PRIVATE_FILE)
    return found


def _instruction_stamps(bank: "Bank | None") -> list[int]:
    """Return numbers that change with any file of instructions. There are none if there is no such file."""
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


def in_force(event: Event, call: ToolCall, bank: "Bank | None", place: str) -> list[Policy]:
    """Return the policies for a call that acts in the folder `place`: the workspace's, and those of that project."""
    root = next(
        (each for each in event.roots if files.is_within(place, each)), event.roots[0] if event.roots else place
    )
    banks = {bank.path: bank} if bank else {}
    without_bank = []
    for folder in dict.fromkeys((root, call.cwd)):
        if not folder or (bank and bank.project == folder):
            continue
        if found := _bank_at(folder, event):
            banks.setdefault(found.path, found)
        elif folder == root:
            without_bank.append(load(None, resolver.project_root(root)))
    policies = [load(each, each.project) for each in banks.values()] + without_bank
    return policies or [load(None, "")]


def _bank_at(folder: str, event: Event) -> "Bank | None":
    try:
        return resolver.resolve(folder, may_run_git=False)
    except Exception as error:  # the user's policy still holds
        health.log_error(event.name, error)
        return None
