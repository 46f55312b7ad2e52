"""The brief's lines from evidence. They are kept in a small file, so that the brief opens no index."""

import json
import time
from collections.abc import Sequence
from typing import NamedTuple

from memory_bank import files
from memory_bank.bank.model import Bank
from memory_bank.errors import MemoryBankError

FILE = "workarounds.json"


class Line(NamedTuple):
    text: str
    branch: str = ""  # the only one on which it is told
    until: float = 0.0  # when it is too old to tell


def load(bank: Bank) -> list[str]:
    """Return the lines that hold now, on this branch."""
    try:
        lines = [Line(*row) for row in json.loads(files.read_text(bank.private_file(FILE)) or "[]")]
        now = time.time()
        told = [str(line.text) for line in lines if line.branch in ("", bank.branch) and not 0 < line.until < now]
    except (ValueError, TypeError, MemoryBankError):  # the next `stop` writes it again
        told = []
    if origin := _owner_and_name(bank.repository.origin_url() if bank.repository else ""):
        told.append(f"- `origin` is {origin}.")
    return told


def save(bank: Bank, lines: Sequence[Line]) -> None:
    path = bank.private_file(FILE)
    if not lines:
        files.remove(path)
    elif (content := json.dumps(lines)).encode() != files.read_bytes(path):
        files.write_atomic(path, content, mode=files.PRIVATE_FILE)


def _owner_and_name(url: str) -> str:
    """Return `acme/shop` for a hosted repository's address, and "" for a folder. Credentials come before the host."""
    scheme, has_scheme, rest = url.strip('"').partition("://")
    place = (rest or scheme).rpartition("@")[2].partition("?")[0].partition("#")[0]
    host, _, path = place.partition("/" if has_scheme else ":")
    path = path.strip("/").removesuffix(".git")
    is_plain = all(char.isalnum() or char in "/._-~" for char in path)
    return path if len(host) > 1 and "/" not in host and "/" in path and is_plain else ""
