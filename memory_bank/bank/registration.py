"""Writing to a registry: new global banks, and relinking those of moved projects."""

import hashlib
import json
import os
import re
from contextlib import AbstractContextManager

import pydantic

from memory_bank import files, git
from memory_bank.bank import layouts, registry, resolver
from memory_bank.errors import MemoryBankError
from memory_bank.text import redaction


class _Entry(pydantic.BaseModel):
    bank_path: str


class _Registry(pydantic.BaseModel):
    projects: dict[str, _Entry | str]


def _origin(root: str) -> str:
    repository = git.find(root)
    return repository.origin_url() if repository and repository.git_dir == os.path.join(root, ".git") else ""


def project_id(root: str) -> str:
    """The id that skill-memory-bank would give, so that the two tools agree."""
    slug = re.sub(r"[^a-z0-9.-]", "", os.path.basename(root).lower().replace(" ", "-"))
    slug = re.sub(r"-+", "-", slug).strip(".") or "project"
    key = "|".join(filter(None, (root, _origin(root))))
    return f"{slug}-{hashlib.sha256(os.fsencode(key)).hexdigest()[:12]}"


def _locked(agent: str) -> AbstractContextManager[None]:
    return files.locked(registry.path_of(agent) + ".lock")


def register(root: str, agent: str, *, moved_from: str | None = None) -> str:
    """Enter a project, or give it the bank that it had at an earlier path. Returns the bank's path."""
    with _locked(agent):
        document = registry.load(agent)
        projects = document["projects"]
        entry = projects.pop(moved_from or root, None)
        identifier = project_id(root)
        fresh = os.path.join(os.path.dirname(registry.path_of(agent)), "projects", identifier, layouts.NATIVE_FOLDER)
        path = registry.bank_path(entry) or fresh
        kept = entry if isinstance(entry, dict) else {}
        projects[root] = {"agent": agent, "project_id": identifier, **kept, "bank_path": path}
        if origin := _origin(root):
            projects[root]["remote"] = redaction.redact(origin)
        try:
            _Registry.model_validate(document)
        except pydantic.ValidationError as error:
            place = error.errors()[0]["loc"][1]
            raise MemoryBankError(
                f"{registry.path_of(agent)}: the entry for {place} has no bank_path; mend it"
            ) from None
        os.makedirs(path, exist_ok=True)
        files.write_atomic(registry.path_of(agent), json.dumps(document, indent=2, sort_keys=True) + "\n")
    if repository := git.find(root):
        pointer = resolver.pointer_file(repository, root)
        files.make_private_dir(os.path.dirname(pointer))
        files.write_atomic(pointer, os.fsencode(root), mode=files.PRIVATE_FILE)
    return path


def orphans(first_agent: str) -> list[tuple[str, str, str]]:
    """Agent, former root and remote of each global bank whose project is no longer where it was."""
    return [
        (agent, root, str(entry.get("remote", "")) if isinstance(entry, dict) else "")
        for agent in registry.agents(first_agent)
        for root, entry in registry.load(agent)["projects"].items()
        if not os.path.exists(root) and os.path.isdir(registry.bank_path(entry) or "")
    ]


def likely_former_roots(root: str, first_agent: str) -> list[str]:
    """Orphans that may be this project's, those with its remote or its name first."""
    origin = redaction.redact(_origin(root))

    def is_unlike(orphan: tuple[str, str, str]) -> bool:
        return not (os.path.basename(orphan[1]) == os.path.basename(root) or (origin and orphan[2] == origin))

    return [former for _, former, _ in sorted(orphans(first_agent), key=is_unlike)]


def relink(root: str, former: str, first_agent: str) -> str:
    for agent, orphan, _ in orphans(first_agent):
        if orphan in (former, os.path.realpath(former)):
            return register(root, agent, moved_from=orphan)
    raise MemoryBankError(f"no global bank was left behind by a project at {former}; `mb doctor` lists those that were")
