"""`mb init`: scaffold a bank, or take up the one that is there. It overwrites nothing."""

import os

from memory_bank import files, places
from memory_bank.bank import layouts, notes, registration, resolver, settings
from memory_bank.bank.model import INITIALISED, SHARES_SESSIONS, Bank
from memory_bank.errors import MemoryBankError
from memory_bank.hints import NamedTuple

_ATTRIBUTES_FILE = ".gitattributes"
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
    else:
        _make_local_folder(root)
    return resolver.require(start, agent)


def _make_local_folder(root: str) -> None:
    path = os.path.join(root, layouts.NATIVE_FOLDER)
    if os.path.lexists(path) and not resolver.local_bank_in(root):
        raise MemoryBankError(
            f"{path} is a file, or a link out of the project; move it away, or name the bank in MB_PATH"
        )
    os.makedirs(path, exist_ok=True)


def _scaffold(bank: Bank, agent: str) -> list[str]:
    """Add what the bank lacks, and return the files that are new."""
    present = {name.lower() for name in files.names_in(bank.path)}
    created = []
    if bank.layout is layouts.NATIVE:
        created += _create_pages(bank, present)
    _add_settings(bank, agent)
    if settings.BANK_FILE not in present:
        created.append(settings.BANK_FILE)
    attributes = files.read_exact(bank.file(_ATTRIBUTES_FILE))
    _add_union_merge(bank, attributes)
    if not attributes:
        created.append(_ATTRIBUTES_FILE)
    return [bank.cite(os.path.join(bank.path, name)) for name in created]


def _create_pages(bank: Bank, present: set[str]) -> list[str]:
    pages = dict(_PAGES)
    if os.path.exists(os.path.join(bank.path, "plan.md")):  # the roadmap's old name
        del pages["roadmap.md"]
    created = []
    for name, content in pages.items():
        if name not in present and files.create(bank.file(name), content, mode=0o666):
            created.append(name)
    for folder in (notes.FOLDER, "plans"):
        os.makedirs(bank.file(folder), exist_ok=True)
    return created


def _add_settings(bank: Bank, agent: str) -> None:
    wanted = {"format": str(settings.FORMAT), "storage_mode": bank.storage}
    if bank.storage == "global":
        wanted["agent"] = agent
        wanted["project_root"] = bank.project
        wanted["project_id"] = os.path.basename(os.path.dirname(bank.path))
    path = bank.file(settings.BANK_FILE)
    stored = settings.parse(files.read_text(path))
    for key, value in wanted.items():
        if key not in stored:
            settings.store(path, key, value)


def _add_union_merge(bank: Bank, attributes: str) -> None:
    """Have git keep both sides' entries when it merges the log."""
    line = f"{os.path.basename(bank.file(bank.layout.log))} merge=union"
    if line in attributes:
        return
    newline = files.newline_of(attributes)
    if attributes and not attributes.endswith("\n"):
        attributes += newline
    bank.write(_ATTRIBUTES_FILE, attributes + line + newline)


def _write_rule(project: str) -> list[str]:
    """An always-on rule survives compaction, and the start context that the IDE drops."""
    path = os.path.join(project, places.RULE_FILE)
    if not files.is_within(os.path.realpath(path), project):
        return []
    os.makedirs(os.path.dirname(path), exist_ok=True)
    if files.create(path, places.adapter_text("cursor/rule.mdc"), mode=0o666):
        return [places.RULE_FILE]
    return []
