"""The checks of `mb doctor` on one project: its bank, its policy, and what another tool left in it."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from functools import partial

from memory_bank import files, hosts, places
from memory_bank.bank import log_files, notes, progress, registration, resolver, settings
from memory_bank.bank.log_files import LogFiles
from memory_bank.bank.model import Bank
from memory_bank.capture import journal
from memory_bank.config_edits import steps
from memory_bank.diagnose.finding import Finding
from memory_bank.errors import MemoryBankError
from memory_bank.guard import policy
from memory_bank.guard.policy_file import Rule
from memory_bank.hosts import installers
from memory_bank.install import bundle, hook_entries, installer
from memory_bank.ops import archive_file, catch_up
from memory_bank.text import dates, redaction

_LOW_SPACE = 1024 * 1024


def bank_health(start: str) -> Iterator[Finding]:
    bank = resolver.resolve(start)
    if bank is None:
        yield from _no_bank(start)
        return
    yield Finding("ok", "bank", f"{bank.path} ({bank.storage}, {bank.layout.name} layout): {bank.why}")
    if bank.moved_from:
        relink = partial(registration.relink, bank.project, bank.moved_from, places.current_agent())
        yield Finding("note", "bank", "the registry has the project's old path; `mb doctor --fix` relinks it", relink)
    bank.require_known_format()
    if bank.awaits_init:
        yield Finding("note", "bank", "it is only read; `mb init` turns recording on")
        return
    yield from _writability(bank)
    yield from _pages(bank)
    yield from _recording(bank)
    yield from _log(bank)
    yield from _backup(bank)


def policy_health(start: str) -> Iterator[Finding]:
    in_force = policy.load(resolver.resolve(start), resolver.project_root(start))
    for problem in in_force.problems + policy.denial_problems(in_force.bank):
        yield Finding("problem", "policy", problem)
    gated_rules: list[Rule] = []
    for source in in_force.sources:
        gated_rules += filter(_needs_gates, source.rules)
        if source.loosens and not source.is_trusted:
            yield Finding("note", "policy", f"what {source.path} allows counts only after `mb policy trust`")
    denied = [
        Rule(instruction.id, token, "deny") for instruction, token in policy.instruction_denials(in_force.bank, [])
    ]
    gated_rules += filter(_needs_gates, denied)
    if not gated_rules or steps.load_ledger().guard:
        return
    rule = gated_rules[0]
    for agent in filter(hook_entries.guard_events, installer.installed_agents()):
        host = hosts.get(agent).title
        message = f"in {host}, {rule.mode} {rule.token} needs the gates to hold fully; run `mb install --guard`"
        yield Finding("problem", "policy", redaction.redact(message))


def leftovers(start: str) -> Iterator[Finding]:
    """Name the project's files that still have skill-memory-bank's hooks. They may be committed, so they stay."""
    project = resolver.project_root(start)
    for agent in places.HOOKED_AGENTS:
        for path in installers.get(agent).predecessor_files(project):
            message = f"{path} still has {installers.PREDECESSOR}'s hooks; remove its tagged entries"
            yield Finding("problem", "leftovers", message)


def _no_bank(start: str) -> Iterator[Finding]:
    yield Finding("note", "bank", f"none for {start}, so chats get only the rules; `mb init` makes one")
    for former in registration.likely_former_roots(resolver.project_root(start), places.current_agent())[:3]:
        command = f"mb doctor --relink {bundle.quoted(former)}"
        yield Finding("note", "bank", f"a global bank was left behind by {former}; if this is that project: {command}")


def _writability(bank: Bank) -> Iterator[Finding]:
    nearest_private = next(filter(os.path.isdir, files.ancestors(bank.private)))
    for folder in filter(os.path.isdir, (bank.path, nearest_private)):
        try:
            with tempfile.TemporaryFile(dir=folder, buffering=0) as probe:
                probe.write(b"probe")
        except OSError as error:
            cause = "it is read-only, or another user owns it"
            if shutil.disk_usage(folder).free < _LOW_SPACE:
                cause = "the disk is full"
            message = f"cannot write to {folder}: {cause} ({error.strerror}), so work goes unrecorded"
            yield Finding("problem", "bank", message)
            return


def _pages(bank: Bank) -> Iterator[Finding]:
    layout = bank.layout
    problems: list[str] = []
    for name in dict.fromkeys((*layout.status, *layout.tasks, *layout.roadmap, *layout.decisions, layout.log)):
        try:
            if name == layout.log:
                progress.read(bank, problems)
            else:
                bank.read(name, problems)
        except (MemoryBankError, OSError) as error:
            problems.append(str(error))
    list(notes.readable(bank, notes.list_files(bank), problems))  # reading a note reports what is wrong with it
    for problem in problems:
        yield Finding("problem", "bank", problem)


def _recording(bank: Bank) -> Iterator[Finding]:
    for key, (default, *_) in settings.CHOICES.items():
        value, source = settings.effective(key, bank.config)
        if value != default:
            yield Finding("note", "bank", f"{key} is {value} (from {source})")
    if bank.setting("auto_capture") == "auto" and not progress.hooks_may_append(bank):
        message = f"chats are remembered, but hooks leave {bank.layout.log} alone until you run `mb init`"
        yield Finding("note", "bank", message)
    if waiting := journal.pending_keys(bank):
        message = f"journals waiting to be merged into records: {len(waiting)}"
        yield Finding("ok", "bank", message, partial(catch_up.all_chats, bank))


def _log(bank: Bank) -> Iterator[Finding]:
    name = bank.layout.log
    try:
        log = LogFiles(bank)
    except MemoryBankError:  # `_pages` has named it
        return
    is_tracked = log.repository is not None and log_files.is_tracked(log.own)
    if log.is_private and is_tracked:
        message = (
            f"this branch tracks {name}, but your log is private, so new entries go to {bank.cite(log.held)}; "
            "`mb init --private-log` converts the branch, and `mb init --share-log` shares your new entries"
        )
        yield Finding("note", "log", message)
    elif log.is_private:
        yield Finding("ok", "log", f"{bank.cite(log.shown())} is private: git does not see it")
    elif is_tracked:
        message = (
            f"git tracks {name}, so its entries are shared, and each new one can block a checkout or a pull; "
            "`mb init --private-log` keeps new entries out of git and loses none"
        )
        yield Finding("note", "log", message)
    if os.path.exists(log.deferred):
        yield Finding("ok", "log", f"entries are waiting for {name}; a chat adds them once git is done with the bank")


def _backup(bank: Bank) -> Iterator[Finding]:
    """Say where the private memory lives, and whether there is a copy of it."""
    yield Finding("ok", "backup", f"private memory lives in {bank.private}, {_what_it_goes_with(bank)}")
    yield _copy(bank)


def _what_it_goes_with(bank: Bank) -> str:
    if files.is_within(bank.private, bank.path):
        return "and goes with the bank's folder: git has no copy of it"
    goes = "inside .git, and goes with it: no push or clone carries it, and deleting this clone deletes it"
    if bank.repository and bank.repository.origin_url():
        return f"{goes}, except that your next clone on this machine gets the instructions and facts back"
    return goes


def _copy(bank: Bank) -> Finding:
    how = "`mb export FILE` keeps a copy, and `mb import FILE` merges that into any clone"
    last = archive_file.load_last_export(bank)
    if last is None:
        return Finding("note", "backup", f"never exported from here; {how}")
    when = f"last exported {dates.minute(last.time)} to {last.path}"
    if not os.path.exists(last.path):
        return Finding("note", "backup", f"{when}, which is no longer there; {how}")
    return Finding("ok", "backup", f"{when}; {how}")


def _needs_gates(rule: Rule) -> bool:
    """Return True if a rule can be enforced only by the asking hooks that `mb install --guard` adds."""
    return rule.mode != "allow" and rule.token.kind in ("Read", "Mcp")
