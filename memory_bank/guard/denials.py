"""The `deny` tokens of standing instructions. They stand apart from the policy files, so that no rule can outrank them.

Reading every instruction would cost each tool call too much. So their tokens are cached, and the instructions
themselves are read only once a token has matched. The cache holds none of their text.
"""

import json
import os
from contextlib import suppress

from memory_bank import files, places
from memory_bank.errors import MemoryBankError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from memory_bank.bank.instruction_files import Instruction
    from memory_bank.bank.model import Bank
    from memory_bank.text.host_formats import Token

_CACHE_FORMAT = 1


def cache_folder() -> str:
    """Not the private folder: that may arrive with a clone, and a project need not have one."""
    return os.path.join(places.state_dir(), "instruction-denials")


def cached(bank: "Bank | None", stamps: list[int]) -> list[tuple[str, str]]:
    """The kind and pattern of each token in force. `stamps` change whenever a file of instructions does."""
    owner = bank.path if bank else ""
    # Any short name will do, since the file says whose it is. A real checksum would cost an import.
    path = os.path.join(cache_folder(), f"{hash(int.from_bytes(os.fsencode(owner))):x}.json")
    key = [_CACHE_FORMAT, owner, hash(tuple(stamps))]
    with suppress(MemoryBankError, OSError, ValueError, TypeError):
        saved_key, saved = json.loads(files.read_text(path))
        if saved_key == key:
            return [(kind, pattern) for kind, pattern in saved]

    found: list[tuple[str, str]] = [(token.kind, token.pattern) for _, token in in_force(bank, [])]
    with suppress(OSError):  # without a cache, calls are only slower
        files.make_private_dir(cache_folder())
        files.write_atomic(path, json.dumps([key, found]), mode=files.PRIVATE_FILE)
    return found


def problems(bank: "Bank | None") -> list[str]:
    """Why some denial may not be enforced, fit to be shown."""
    from memory_bank.guard import wording

    found: list[str] = []
    in_force(bank, found)
    return [wording.storable(problem, 500) for problem in found]


def in_force(bank: "Bank | None", problems: list[str]) -> "list[tuple[Instruction, Token]]":
    """Each token with its instruction, the user's own first. One that a hand edit broke is named in `problems`."""
    from memory_bank.bank import instruction_files
    from memory_bank.text import host_formats

    found = []
    for instruction in instruction_files.in_force(bank, problems):
        for written in instruction.deny:
            try:
                found.append((instruction, host_formats.parse_token(written)))
            except MemoryBankError as error:
                problems.append(f"a denial of instruction {instruction.id} is not enforced: {error}")
    return sorted(found, key=lambda pair: not pair[0].is_users_own)
