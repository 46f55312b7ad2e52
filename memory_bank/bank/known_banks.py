"""The lists of this user's banks: those used on this machine, and the hosts' registries of global banks."""

import json
import os
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from memory_bank import errors, files, git, places
from memory_bank.bank import layouts, resolver
from memory_bank.bank.model import Bank
from memory_bank.errors import MemoryBankError


class _Location(NamedTuple):
    project: str
    bank: str
    storage: str


class _KnownBank(NamedTuple):
    checkouts: list[_Location]  # where one bank may be found, the best first
    removal: str  # how the user takes it off the list


def remember(bank: Bank) -> None:
    """Add a bank to the list of those used on this machine.

    The list has a file for each private folder, so worktrees share one and no lock is needed.
    """
    path = os.path.join(_used_banks_folder(), f"{zlib.crc32(os.fsencode(bank.private)):08x}.json")
    content = json.dumps([place._asdict() for place in _locations_of(bank)]).encode()
    with suppress(OSError, MemoryBankError):  # a sandbox may not write there, and the next chat tries again
        if files.read_bytes(path) != content:
            files.make_private_dir(_used_banks_folder())
            files.write_atomic(path, content, mode=files.PRIVATE_FILE)


def open_all(current: Bank | None, problems: list[str]) -> list[Bank]:
    """Return every known bank once, the current one first. Those that are gone or broken are named in `problems`."""
    found = {current.private: current} if current else {}
    missing: dict[str, str] = {}
    for entry in (*_used_banks(problems), *_registered_banks(problems)):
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


def _used_banks_folder() -> str:
    return os.path.join(places.state_dir(), "banks")


def _locations_of(bank: Bank) -> list[_Location]:
    """Return where a bank can be found. The main checkout comes first, since it outlives a worktree."""
    here = _Location(bank.project, bank.path, bank.storage)
    repository = bank.repository
    if not repository or repository.git_dir == repository.common_dir or not repository.main_root:
        return [here]

    def in_main(path: str) -> str:
        if files.is_within(path, repository.root):
            return f"{repository.main_root}{path.removeprefix(repository.root)}"
        return path

    return [_Location(in_main(bank.project), in_main(bank.path), bank.storage), here]


def _open(entry: _KnownBank) -> Bank | None:
    opened = [
        resolver.open_for_reading(place.bank, place.project, is_global=place.storage == "global")
        for place in entry.checkouts
    ]
    return min(filter(None, opened), key=lambda bank: bank.is_absent, default=None)


def _used_banks(problems: list[str]) -> Iterator[_KnownBank]:
    for name in sorted(files.names_in(_used_banks_folder())):
        if not name.endswith(".json"):
            continue
        path = os.path.join(_used_banks_folder(), name)
        if checkouts := _read_locations(path):
            yield _KnownBank(checkouts, f"delete {path}")
        else:
            problems.append(f"{path} should name a bank, but cannot be read; delete it")


def _read_locations(path: str) -> list[_Location]:
    try:
        checkouts = [_Location(**fields) for fields in json.loads(files.read_text(path))]
        return [place for place in checkouts if _is_path(place.project) and _is_path(place.bank)]
    except (MemoryBankError, OSError, ValueError, TypeError, RecursionError):
        return []


def _is_path(value: str) -> bool:
    return os.path.isabs(value) and "\0" not in value


def _registered_banks(problems: list[str]) -> Iterator[_KnownBank]:
    for agent in places.AGENT_FOLDERS:
        try:
            projects = resolver.load_registry(agent)["projects"]
        except (MemoryBankError, OSError) as error:
            problems.append(errors.explain(error))
            continue
        for project, listed in projects.items():
            if path := resolver.registered_bank_path(listed):
                yield _KnownBank(
                    [_Location(project, path, "global")], f"take it out of {resolver.registry_path(agent)}"
                )


# Writing to the hosts' registries


def project_id(root: str) -> str:
    """Return the id that skill-memory-bank gives a project, so that the two tools agree."""
    slug = re.sub(r"[^a-z0-9.-]", "", os.path.basename(root).lower().replace(" ", "-"))
    slug = re.sub(r"-+", "-", slug).strip(".") or "project"
    key = root
    repository = git.find(root)
    # It counts the remote only at the top of a main checkout.
    if repository and repository.git_dir == os.path.join(root, ".git") and (origin := repository.origin_url()):
        key += f"|{origin}"
    return f"{slug}-{files.sha256(os.fsencode(key))[:12]}"


def register(root: str, agent: str, *, moved_from: str | None = None) -> str:
    """Add a project to a registry, and return its bank's path. With `moved_from`, it keeps the bank it had there."""
    registry_file = resolver.registry_path(agent)
    with files.locked(registry_file + ".lock"):
        document = resolver.load_registry(agent)
        previous = document["projects"].pop(moved_from or root, None)
        entry = _new_registry_entry(root, agent, previous)
        document["projects"][root] = entry
        _validate_registry(document, registry_file)
        path: str = entry["bank_path"]
        os.makedirs(path, exist_ok=True)
        files.write_atomic(registry_file, json.dumps(document, indent=2, sort_keys=True) + "\n")
    _write_pointer(root)
    return path


def orphans(first_agent: str) -> dict[str, str]:
    """Return the paths that projects with global banks have left, each with the agent whose registry has it."""
    found: dict[str, str] = {}
    for agent in resolver.registry_agents(first_agent):
        for root, entry in resolver.load_registry(agent)["projects"].items():
            if not os.path.exists(root) and os.path.isdir(resolver.registered_bank_path(entry) or ""):
                found.setdefault(root, agent)
    return found


def relink(root: str, former: str, first_agent: str) -> str:
    """Give a project the global bank that was registered at its former path, and return the bank's path."""
    for left, agent in orphans(first_agent).items():
        if left in (former, os.path.realpath(former)):
            return register(root, agent, moved_from=left)
    raise MemoryBankError(f"no global bank was left behind by a project at {former}; `mb doctor` lists those that were")


def _new_registry_entry(root: str, agent: str, previous: object) -> dict[str, Any]:
    """Return a project's registry entry, which keeps the bank and the other keys of its previous one."""
    identifier = project_id(root)
    entry = {"agent": agent, "project_id": identifier}
    if isinstance(previous, dict):
        entry.update(previous)
    new_bank = os.path.join(
        os.path.dirname(resolver.registry_path(agent)), "projects", identifier, layouts.NATIVE_FOLDER
    )
    entry["bank_path"] = resolver.registered_bank_path(previous) or new_bank
    return entry


def _validate_registry(document: dict[str, Any], registry_file: str) -> None:
    for project, entry in document["projects"].items():
        path = entry.get("bank_path") if isinstance(entry, dict) else entry
        if not isinstance(path, str):
            raise MemoryBankError(f"{registry_file}: the entry for {project} has no bank_path; fix it")


def _write_pointer(root: str) -> None:
    """Save the project's path inside `.git`, so that its bank is still found after the project moves."""
    repository = resolver.repository_of(root)
    if repository is None:
        return
    pointer = resolver.pointer_file(repository, root)
    files.make_private_dir(os.path.dirname(pointer))
    files.write_atomic(pointer, os.fsencode(root), mode=files.PRIVATE_FILE)
