"""Writing to a registry: new global banks, and relinking those of moved projects."""

import hashlib
import json
import os
import re
from typing import Any, NamedTuple

import pydantic

from memory_bank import files, git
from memory_bank.bank import layouts, registry, resolver
from memory_bank.errors import MemoryBankError
from memory_bank.text import redaction


class _Entry(pydantic.BaseModel):
    bank_path: str


class _Registry(pydantic.BaseModel):
    projects: dict[str, _Entry | str]


class Orphan(NamedTuple):
    """A global bank whose project is no longer where it was."""

    agent: str
    root: str
    remote: str


def _origin(root: str) -> str:
    """The remote's URL, if `root` is the top of a main checkout."""
    repository = git.find(root)
    if repository is None or repository.git_dir != os.path.join(root, ".git"):
        return ""
    return repository.origin_url()


def project_id(root: str) -> str:
    """The id that skill-memory-bank would give, so that the two tools agree."""
    slug = re.sub(r"[^a-z0-9.-]", "", os.path.basename(root).lower().replace(" ", "-"))
    slug = re.sub(r"-+", "-", slug).strip(".") or "project"
    key = root
    if origin := _origin(root):
        key += f"|{origin}"
    return f"{slug}-{hashlib.sha256(os.fsencode(key)).hexdigest()[:12]}"


def register(root: str, agent: str, *, moved_from: str | None = None) -> str:
    """Enter a project, or give it the bank that it had at an earlier path. Returns the bank's path."""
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


def _new_entry(root: str, agent: str, previous: object) -> dict[str, Any]:
    """A project's entry, which keeps the bank and the other keys of its previous one."""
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
    try:
        _Registry.model_validate(document)
    except pydantic.ValidationError as error:
        project = error.errors()[0]["loc"][1]
        raise MemoryBankError(f"{registry_file}: the entry for {project} has no bank_path; fix it") from None


def _write_pointer(root: str) -> None:
    repository = resolver.repository_of(root)
    if repository is None:
        return
    pointer = resolver.pointer_file(repository, root)
    files.make_private_dir(os.path.dirname(pointer))
    files.write_atomic(pointer, os.fsencode(root), mode=files.PRIVATE_FILE)


def orphans(first_agent: str) -> list[Orphan]:
    found = []
    for agent in registry.agents(first_agent):
        for root, entry in registry.load(agent)["projects"].items():
            if not os.path.exists(root) and os.path.isdir(registry.bank_path(entry) or ""):
                found.append(Orphan(agent, root, _remote_of(entry)))
    return found


def _remote_of(entry: object) -> str:
    if isinstance(entry, dict):
        return str(entry.get("remote", ""))
    return ""


def likely_former_roots(root: str, first_agent: str) -> list[str]:
    """Orphans that may be this project's, those with its remote or its name first."""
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
    for orphan in orphans(first_agent):
        if orphan.root in (former, os.path.realpath(former)):
            return register(root, orphan.agent, moved_from=orphan.root)
    raise MemoryBankError(f"no global bank was left behind by a project at {former}; `mb doctor` lists those that were")
