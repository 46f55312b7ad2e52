"""`mb init`: scaffold a bank, or take up the one that is there. It overwrites nothing."""

import os
from typing import NamedTuple

from memory_bank import files, places
from memory_bank.bank import layouts, notes, registration, resolver, settings
from memory_bank.bank.model import INITIALISED, SHARES_SESSIONS, Bank
from memory_bank.errors import MemoryBankError

_PAGES = {
    "status.md": "# Status\n\n**Current phase:** —\n**Focus:** —\n**Blockers:** —\n",
    "checklist.md": "# Checklist\n\n<!-- One task a line. `mb task add` writes here. -->\n",
    "roadmap.md": "# Roadmap\n\n## Current focus\n\n## Next up\n\n## Deferred\n",
    "backlog.md": "# Backlog\n\n## Ideas\n\n## ADR\n",
    "lessons.md": "# Lessons\n",
    "research.md": "# Research\n",
    "progress.md": "# Progress\n\n<!-- Append-only: add entries at the end, each under a new `## date` line. -->\n",
}


class Result(NamedTuple):
    bank: Bank
    created: list[str]


def init(start: str, *, storage: str | None = None, agent: str | None = None, share_sessions: bool = False) -> Result:
    agent = agent or places.current_agent()
    bank = _find_or_make(start, storage, agent)
    bank.require_known_format()
    bank.private_dir()
    with files.locked(bank.private_file("lock")):
        created = _scaffold(bank, agent)
        files.create(bank.private_file(INITIALISED))
        if share_sessions:
            files.create(bank.private_file(SHARES_SESSIONS))
    if bank.storage == "local":
        created += _write_rule(bank.project)
    return Result(resolver.require(start, agent), created)


def _find_or_make(start: str, storage: str | None, agent: str) -> Bank:
    if chosen := os.environ.get("MB_PATH"):
        os.makedirs(os.path.join(start, os.path.expanduser(chosen)), exist_ok=True)
    if bank := resolver.resolve(start, agent):
        if storage and storage != bank.storage:
            raise MemoryBankError(
                f"this project already has a {bank.storage} bank at {bank.path}; move it away to start a {storage} one"
            )
        return bank
    root = resolver.project_root(start)
    if storage == "global":
        registration.register(root, agent)
    elif os.path.lexists(path := os.path.join(root, layouts.NATIVE_FOLDER)) and not resolver.local_bank_in(root):
        raise MemoryBankError(
            f"{path} is a file, or a link out of the project; move it away, or name the bank in MB_PATH"
        )
    else:
        os.makedirs(path, exist_ok=True)
    return resolver.require(start, agent)


def _scaffold(bank: Bank, agent: str) -> list[str]:
    pages = dict(_PAGES) if bank.layout is layouts.NATIVE else {}
    if os.path.exists(os.path.join(bank.path, "plan.md")):  # the roadmap's old name
        pages.pop("roadmap.md", None)
    present = {name.lower() for name in files.names_in(bank.path)}
    created = [name for name in pages if name not in present and files.create(bank.file(name), pages[name], mode=0o666)]
    if pages:
        for folder in (notes.FOLDER, "plans"):
            os.makedirs(bank.file(folder), exist_ok=True)
    wanted = {"format": str(settings.FORMAT), "storage_mode": bank.storage}
    if bank.storage == "global":
        wanted |= {
            "agent": agent,
            "project_root": bank.project,
            "project_id": os.path.basename(os.path.dirname(bank.path)),
        }
    stored = settings.parse(files.read_text(bank.file(settings.BANK_FILE)))
    for key in (key for key in wanted if key not in stored):
        settings.store(bank.file(settings.BANK_FILE), key, wanted[key])
    created += [] if settings.BANK_FILE in present else [settings.BANK_FILE]
    attributes, line = (
        files.read_exact(bank.file(".gitattributes")),
        f"{os.path.basename(bank.file(bank.layout.log))} merge=union",
    )
    if line not in attributes:
        newline = files.newline_of(attributes)
        bank.write(
            ".gitattributes", attributes + (newline if attributes[-1:] not in ("", "\n") else "") + line + newline
        )
        created += [] if attributes else [".gitattributes"]
    return [bank.cite(os.path.join(bank.path, name)) for name in created]


def _write_rule(project: str) -> list[str]:
    """An always-on rule survives compaction, and the start context that the IDE drops."""
    path = os.path.join(project, places.RULE_FILE)
    if not files.is_within(os.path.realpath(path), project):
        return []
    os.makedirs(os.path.dirname(path), exist_ok=True)
    return [places.RULE_FILE] if files.create(path, places.adapter_text("cursor/rule.mdc"), mode=0o666) else []
