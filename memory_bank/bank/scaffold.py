"""`mb init`: create a bank or adopt the one that is there, and make its log private or shared."""

import os
from typing import NamedTuple

from memory_bank import files, git, places
from memory_bank.bank import known_banks, layouts, log_format, notes, progress_log, resolver, settings
from memory_bank.bank.model import INITIALISED, SHARES_LOG, SHARES_SESSIONS, Bank
from memory_bank.bank.progress_log import LogFiles
from memory_bank.errors import MemoryBankError

_ATTRIBUTES_FILE = ".gitattributes"
# Only pages that a command writes to. Branches must share a page's first lines for git to merge their additions.
_PAGES = {
    "checklist.md": "# Checklist\n\n<!-- One task a line. `mb task add` writes here. -->\n",
    "backlog.md": "# Backlog\n\n## Ideas\n\n## ADR\n",
}


class InitResult(NamedTuple):
    bank: Bank
    created: list[str]
    staged: list[str]  # for the commit that makes a tracked log private


def init(
    start: str,
    *,
    storage: str | None = None,
    agent: str | None = None,
    share_sessions: bool = False,
    share_log: bool | None = None,
) -> InitResult:
    """Create or adopt the bank for a folder, and add the files that it lacks. Nothing is overwritten.

    With `share_log` unset, a new local bank gets a private log, and any other keeps what it has.
    """
    agent = agent or resolver.default_registry_agent()
    if storage == "global":
        _refuse_log_choice(share_log)
    bank = _find_or_make(start, storage, agent)
    if bank.storage == "global":
        _refuse_log_choice(share_log)
    bank.require_known_format()
    bank.require_present()
    bank.private_dir()
    with files.locked(bank.private_file("lock")):
        present = files.names_in(bank.path)
        staged = _set_log_sharing(bank, share_log)
        _scaffold(bank, agent)
        if staged:
            git.run(bank.path, "add", "--force", "--", _ATTRIBUTES_FILE)
            staged.append(bank.file(_ATTRIBUTES_FILE))
        files.create(bank.private_file(INITIALISED))
        if share_sessions:
            files.create(bank.private_file(SHARES_SESSIONS))
        created = _new_files(bank, present)
    if bank.storage == "local":
        created += _write_rule(bank.project)
    if bank.is_adopted:
        bank.back_up_settings()  # or the private folder would pass for that of a `.memory-bank/` that git has put away
    return InitResult(resolver.require(start, agent), created, [bank.cite(path) for path in staged])


def _refuse_log_choice(share_log: bool | None) -> None:
    if share_log is not None:
        raise MemoryBankError("a global bank is outside git, so its log is private; drop --share-log or --private-log")


def _set_log_sharing(bank: Bank, share_log: bool | None) -> list[str]:
    """Make the log shared or private, as asked or by default. Return the files that this staged."""
    if bank.storage == "global":
        return []
    if share_log:
        _make_log_shared(bank)
        return []
    if share_log is False or _is_private_by_default(bank):
        return _make_log_private(bank)
    return []


def _is_private_by_default(bank: Bank) -> bool:
    """Return True if the bank has never had a log, or its log is private already."""
    log = LogFiles(bank)
    if progress_log.is_tracked(log.own):
        return False
    if log.is_private:
        return True
    return not (os.path.exists(log.own) or "format" in bank.config)


def _new_files(bank: Bank, present: list[str]) -> list[str]:
    paths = [os.path.join(bank.path, name) for name in files.names_in(bank.path) if name not in present]
    return [bank.cite(path) for path in sorted(paths) if os.path.isfile(path)]


def _find_or_make(start: str, storage: str | None, agent: str) -> Bank:
    if chosen := os.environ.get("MB_PATH"):
        os.makedirs(os.path.join(start, os.path.expanduser(chosen)), exist_ok=True)
    bank = resolver.resolve(start, agent)
    if bank and storage == "global" and bank.awaits_init and layouts.fallback_folder(bank.path):
        bank = None  # a global bank comes before it
    if bank:
        if storage and storage != bank.storage:
            raise MemoryBankError(
                f"this project already has a {bank.storage} bank at {bank.path}; move it away to start a {storage} one"
            )
        return bank
    root = resolver.project_root(start)
    if storage == "global":
        known_banks.register(root, agent)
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


def _scaffold(bank: Bank, agent: str) -> None:
    """Add what the bank lacks."""
    log = LogFiles(bank)
    if log.is_private:
        log.target()  # which makes or restores its file
    elif bank.layout is layouts.NATIVE:
        files.create(log.own, progress_log.EMPTY_LOG, mode=log.new_file_mode)
    if bank.layout is layouts.NATIVE:
        _create_pages(bank)
    _add_settings(bank, agent)
    merged = [bank.layout.checklist, "backlog.md"]
    if not log.is_private:
        merged.insert(0, bank.layout.log)
    if os.path.exists(log.archive):
        merged.append(bank.layout.log_archive)
    for name in merged:
        _add_union_merge(bank, name)


def _create_pages(bank: Bank) -> None:
    present = {name.lower() for name in files.names_in(bank.path)}
    for name, content in _PAGES.items():
        if name not in present:
            files.create(bank.file(name), content, mode=0o666)
    for folder in (notes.FOLDER, layouts.PLANS_FOLDER):
        os.makedirs(bank.file(folder), exist_ok=True)


def _add_settings(bank: Bank, agent: str) -> None:
    wanted = {"format": str(settings.FORMAT), "storage_mode": bank.storage}
    if bank.storage == "global":
        wanted["agent"] = agent
        wanted["project_root"] = bank.project
        wanted["project_id"] = os.path.basename(os.path.dirname(bank.path))
    elif bank.path.endswith(os.sep + layouts.DOCS_FOLDER) and os.path.basename(bank.project) != "docs":
        wanted[settings.FOLDER_KEY] = layouts.DOCS_FOLDER.replace(os.sep, "/")
    path = bank.file(settings.BANK_FILE)
    stored = settings.parse(files.read_text(path))
    for key, value in wanted.items():
        if key not in stored:
            settings.store(path, key, value)


def _add_union_merge(bank: Bank, name: str) -> None:
    """Have git keep both sides' lines when it merges a file, unless the user has chosen how it is merged."""
    name = os.path.basename(bank.file(name))
    attributes = files.read_exact(bank.file(_ATTRIBUTES_FILE))
    for row in attributes.lstrip("\ufeff").splitlines():
        if row.lstrip("/").split()[:1] == [name] and "merge" in row:
            return
    line = f"{name} merge=union"
    newline = files.newline_of(attributes)
    if attributes and not attributes.endswith("\n"):
        attributes += newline
    bank.write(_ATTRIBUTES_FILE, attributes + line + newline)


def _write_rule(project: str) -> list[str]:
    """Write Cursor's always-on rule, which survives compaction and the IDE dropping the start context.

    Return its path in a list, which is empty if the rule was there already or cannot be placed.
    """
    path = os.path.join(project, places.RULE_FILE)
    if not files.is_within(os.path.realpath(path), project):
        return []
    os.makedirs(os.path.dirname(path), exist_ok=True)
    if files.create(path, places.adapter_text("cursor/rule.mdc"), mode=0o666):
        return [places.RULE_FILE]
    return []


# Making the log private or shared. The caller holds the bank's lock.


def _make_log_private(bank: Bank) -> list[str]:
    """Keep the log out of git from now on, and return the files that this staged.

    Git deletes a file from every clone that pulls its removal. So what was committed stays, under another name.
    Git takes that for a rename, and merges the entries of older branches into it.
    """
    log = LogFiles(bank)
    is_tracked = progress_log.is_tracked(log.own)
    if is_tracked:
        _require_git_idle(log)
    if not log.is_private and os.path.exists(log.own):
        log.keep_copy_of(log.own)
    staged = []
    if is_tracked:
        staged = _untrack_log(bank, log)
    progress_log.add_to_gitignore(bank)
    files.remove(bank.private_file(SHARES_LOG))
    if staged:
        git.run(bank.path, "add", "--force", "--", progress_log.IGNORE_FILE)
    return staged


def _make_log_shared(bank: Bank) -> None:
    """Let git see the log. Entries that were written in private stay in the private folder, and are still read."""
    files.create(bank.private_file(SHARES_LOG))
    log = LogFiles(bank)
    if not log.is_private:
        progress_log.stop_ignoring(bank)
        return
    for path in log.parts():
        if path not in (log.held, log.archive):
            log.merge(log.held, log_format.read_exact(path))
    for path in {log.file, log.own}:
        if path and not progress_log.is_tracked(path):
            files.remove(path)
    progress_log.stop_ignoring(bank)
    files.remove(log.copy)


def _require_git_idle(log: LogFiles) -> None:
    if log.is_git_busy:
        raise MemoryBankError("git is in a rebase, merge, cherry-pick or bisect; finish it, then run this again")


def _untrack_log(bank: Bank, log: LogFiles) -> list[str]:
    """Stage the log's removal, with its committed entries in the archive. Return the files that changed."""
    name = os.path.relpath(log.own, bank.path)
    committed = git.run(bank.path, "cat-file", "blob", f"HEAD:./{name}", codes=(0, 128)).data.decode(errors="replace")
    if log.is_private and os.path.exists(log.own):  # an older branch, whose file may have uncommitted entries
        log.merge(log.held, log_format.read_exact(log.own))
        files.remove(log.own)
    git.run(bank.path, "--literal-pathspecs", "rm", "--cached", "--force", "--quiet", "--", name)
    if not committed:
        return [log.own, bank.file(progress_log.IGNORE_FILE)]
    files.write_atomic(
        log.archive, progress_log.join_logs([log_format.read_exact(log.archive) or committed, committed])
    )
    git.run(bank.path, "--literal-pathspecs", "add", "--force", "--", log.archive)
    return [log.own, log.archive, bank.file(progress_log.IGNORE_FILE)]
