"""The banks that this user has used on this machine: those noted in the state folder, and those in the registries."""

import json
import os
import zlib
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from memory_bank import errors, files, places
from memory_bank.bank import resolver
from memory_bank.bank.model import Bank
from memory_bank.errors import MemoryBankError


class _Place(NamedTuple):
    project: str
    bank: str
    storage: str


class _Entry(NamedTuple):
    checkouts: list[_Place]  # where one bank may be found, the best first
    removal: str  # how the user takes it off the list


def note(bank: Bank) -> None:
    """Add a bank to the list of those used on this machine.

    The list has a file for each private folder, so worktrees share one and no lock is needed.
    """
    path = os.path.join(_folder(), f"{zlib.crc32(os.fsencode(bank.private)):08x}.json")
    content = json.dumps([place._asdict() for place in _places_of(bank)]).encode()
    with suppress(OSError, MemoryBankError):  # a sandbox may not write there, and the next chat tries again
        if files.read_bytes(path) != content:
            files.make_private_dir(_folder())
            files.write_atomic(path, content, mode=files.PRIVATE_FILE)


def banks(current: Bank | None, problems: list[str]) -> list[Bank]:
    """Return every known bank once, the current one first. Those that are gone or broken are named in `problems`."""
    found = {current.private: current} if current else {}
    missing: dict[str, str] = {}
    for entry in (*_noted(problems), *_registered(problems)):
        place = entry.checkouts[0]
        try:
            bank = _open(entry)
        except (MemoryBankError, OSError) as error:
            missing[place.bank] = f"{place.project}: {errors.explain(error)}"
            continue
        if bank is None:
            missing[place.bank] = f"{place.project}: its bank is gone; if that is for good, {entry.removal}"
        elif bank.private not in found or not os.path.isdir(found[bank.private].project):
            found[bank.private] = bank
    problems += missing.values()
    return list(found.values())


def _folder() -> str:
    return os.path.join(places.state_dir(), "banks")


def _places_of(bank: Bank) -> list[_Place]:
    """Return where a bank can be found. The main checkout comes first, since it outlives a worktree."""
    here = _Place(bank.project, bank.path, bank.storage)
    repository = bank.repository
    if not repository or repository.git_dir == repository.common_dir or not repository.main_root:
        return [here]

    def in_main(path: str) -> str:
        if files.is_within(path, repository.root):
            return f"{repository.main_root}{path.removeprefix(repository.root)}"
        return path

    return [_Place(in_main(bank.project), in_main(bank.path), bank.storage), here]


def _open(entry: _Entry) -> Bank | None:
    opened = [
        resolver.for_reading(place.bank, place.project, is_global=place.storage == "global")
        for place in entry.checkouts
    ]
    return min(filter(None, opened), key=lambda bank: bank.is_absent, default=None)


def _noted(problems: list[str]) -> Iterator[_Entry]:
    for name in sorted(files.names_in(_folder())):
        if not name.endswith(".json"):
            continue
        path = os.path.join(_folder(), name)
        if checkouts := _read(path):
            yield _Entry(checkouts, f"delete {path}")
        else:
            problems.append(f"{path} should name a bank, but cannot be read; delete it")


def _read(path: str) -> list[_Place]:
    try:
        checkouts = [_Place(**fields) for fields in json.loads(files.read_text(path))]
        return [place for place in checkouts if _is_path(place.project) and _is_path(place.bank)]
    except (MemoryBankError, OSError, ValueError, TypeError, RecursionError):
        return []


def _is_path(value: str) -> bool:
    return os.path.isabs(value) and "\0" not in value


def _registered(problems: list[str]) -> Iterator[_Entry]:
    from memory_bank.bank import registry

    for agent in places.AGENT_FOLDERS:
        try:
            projects = registry.load(agent)["projects"]
        except (MemoryBankError, OSError) as error:
            problems.append(errors.explain(error))
            continue
        for project, listed in projects.items():
            if path := registry.bank_path(listed):
                yield _Entry([_Place(project, path, "global")], f"take it out of {registry.path_of(agent)}")
