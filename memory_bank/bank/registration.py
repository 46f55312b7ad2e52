"""Writing to a registry: new global banks, and relinking those of moved projects."""

import json
import os
import re
from typing import Any, NamedTuple

from memory_bank import files, git
from memory_bank.bank import layouts, registry, resolver
from memory_bank.errors import MemoryBankError
from memory_bank.text import redaction


class Orphan(NamedTuple):
    """A global bank whose project is no longer where it was."""

    agent: str
    root: str
    remote: str


def project_id(root: str) -> str:
    """Return the id that skill-memory-bank gives a project, so that the two tools agree."""
    import hashlib  # slow to load, and hooks register nothing

    slug = re.sub(r"[^a-z0-9.-]", "", os.path.basename(root).lower().replace(" ", "-"))
    slug = re.sub(r"-+", "-", slug).strip(".") or "project"
    key = root
    if origin := _origin(root):
        key += f"|{origin}"
    return f"{slug}-{hashlib.sha256(os.fsencode(key)).hexdigest()[:12]}"


def register(root: str, agent: str, *, moved_from: str | None = None) -> str:
    """Add a project to a registry, and return its bank's path. With `moved_from`, it keeps the bank it had there."""
    registry_file = registry.path_of(agent)
    with files.locked(registry_file + ".lock"):
        document = registry.load(agent)
        previous = document["projects"].pop(moved_from or root, None)
        entry = _new_entry(root, agent, previous)
        document["projects"][root] = entry
        _validate(document, registry_file)
        path: str = entry["bank_path"]
        os.makedirs(path, exist_ok=True)
        files.write_atomic(registry_file, json.dumps(document, indent=2, sort_keys=True) + "\n")
    _write_pointer(root)
    return path


def orphans(first_agent: str) -> list[Orphan]:
    """Return the global banks whose projects are no longer at their registered paths."""
    found = []
    for agent in registry.agents(first_agent):
        for root, entry in registry.load(agent)["projects"].items():
            if not os.path.exists(root) and os.path.isdir(registry.bank_path(entry) or ""):
                found.append(Orphan(agent, root, _remote_of(entry)))
    return found


def likely_former_roots(root: str, first_agent: str) -> list[str]:
    """Return the paths that this project may have moved from, those with its remote or its name first."""
    origin = redaction.redact(_origin(root))
    alike = []
    others = []
    for orphan in orphans(first_agent):
        has_same_name = os.path.basename(orphan.root) == os.path.basename(root)
        if has_same_name or (origin and orphan.remote == origin):
            alike.append(orphan.root)
        else:
            others.append(orphan.root)
    return alike + others


def relink(root: str, former: str, first_agent: str) -> str:
    """Give a project the global bank that was registered at its former path, and return the bank's path."""
    for orphan in orphans(first_agent):
        if orphan.root in (former, os.path.realpath(former)):
            return register(root, orphan.agent, moved_from=orphan.root)
    raise MemoryBankError(f"no global bank was left behind by a project at {former}; `mb doctor` lists those that were")


def _origin(root: str) -> str:
    """Return the remote's URL if `root` is the top of a main checkout, and otherwise ""."""
    repository = git.find(root)
    if repository is None or repository.git_dir != os.path.join(root, ".git"):
        return ""
    return repository.origin_url()


def _new_entry(root: str, agent: str, previous: object) -> dict[str, Any]:
    """Return a project's registry entry, which keeps the bank and the other keys of its previous one."""
    identifier = project_id(root)
    entry = {"agent": agent, "project_id": identifier}
    if isinstance(previous, dict):
        entry.update(previous)
    new_bank = os.path.join(os.path.dirname(registry.path_of(agent)), "projects", identifier, layouts.NATIVE_FOLDER)
    entry["bank_path"] = registry.bank_path(previous) or new_bank
    if origin := _origin(root):
        entry["remote"] = redaction.redact(origin)
    return entry


def _validate(document: dict[str, Any], registry_file: str) -> None:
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


def _remote_of(entry: object) -> str:
    if isinstance(entry, dict):
        return str(entry.get("remote", ""))
    return ""
