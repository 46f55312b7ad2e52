"""`mb doctor`: check that memory works on this machine and in this project, and say why if it does not."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from typing import Literal, NamedTuple

from memory_bank import files, hosts, places, user_handlers
from memory_bank.bank import known_banks, notes, progress_log, resolver, settings
from memory_bank.bank.model import Bank
from memory_bank.bank.progress_log import LogFiles
from memory_bank.chats import health, journal
from memory_bank.config_edits.steps import load_ledger
from memory_bank.diagnose import scripted_host
from memory_bank.errors import MemoryBankError
from memory_bank.events import EVENT_NAMES
from memory_bank.guard import bash, policy
from memory_bank.guard.denials import denial_problems
from memory_bank.guard.policy_file import Rule
from memory_bank.hosts import cursor, installers
from memory_bank.install import bundle, installer
from memory_bank.ops import archive_file, catch_up, status
from memory_bank.search import vocabulary
from memory_bank.text import dates, redaction
from memory_bank.user_handlers import launch

_ERROR_DAYS = 7
_ERRORS_SHOWN = 8
_USUAL_EVENTS = ("sessionStart", "beforeSubmitPrompt", "postToolUse", "stop", "sessionEnd")


class Finding(NamedTuple):
    """One line of `mb doctor`."""

    level: Literal["ok", "note", "problem"]
    topic: str
    message: str
    fix: Callable[[], object] | None = None  # only what is safe to do unasked


Check = Callable[[], Iterator[Finding]]


def examine(start: str) -> list[Finding]:
    """Run every check for the project around `start`, and return what they find."""
    findings: list[Finding] = []
    for topic, check in _checks(start):
        try:
            for finding in check():
                findings.append(finding)
        except (MemoryBankError, OSError) as error:
            findings.append(Finding("problem", topic, str(error)))
    return findings


def fix(start: str) -> list[Finding]:
    """Apply the safe fixes, and examine again."""
    results = []
    for finding in examine(start):
        if not finding.fix:
            continue
        try:
            finding.fix()
        except (MemoryBankError, OSError) as error:
            results.append(Finding("problem", finding.topic, f"could not be fixed: {error}"))
        else:
            results.append(Finding("ok", "mended", finding.message))  # scripts know this topic by its name
    return results + examine(start)


def _checks(start: str) -> list[tuple[str, Check]]:
    """Return every check, with the topic under which its own failure is reported."""
    return [
        ("install", _check_bundles),
        *(("hooks", partial(_check_hooks, agent)) for agent in places.HOOKED_AGENTS),
        ("guard", _check_guard),
        ("handlers", _check_handlers),
        ("search", _check_search),
        ("events", _check_event_arrivals),
        ("bank", partial(_check_bank, start)),
        ("policy", partial(_check_policy, start)),
        ("leftovers", partial(_check_leftovers, start)),
        ("errors", partial(_check_error_log, start)),
    ]


# Checks of this machine


def _check_bundles() -> Iterator[Finding]:
    for agent in _agents_to_check():
        if fault := _installation_fault(agent):
            reinstall = partial(installer.install, [agent])
            yield Finding("problem", "install", f"{agent}: {fault}; run `mb install`", reinstall)
            continue
        yield Finding("ok", "install", f"{agent}: version {places.version()} in {places.bundle_dir(agent)}")
        for note in installer.advice(agent):
            yield Finding("note", "install", note)
    places.current_agent()  # raises if MB_AGENT names no host


def _check_hooks(agent: str) -> Iterator[Finding]:
    """Play one chat through the installed hooks, and see whether the next is told of it."""
    if agent not in _agents_to_check():
        return
    with scripted_host.in_scratch_project(agent) as host:
        host.new_chat()
        host.fire("sessionStart")
        host.fire("beforeSubmitPrompt", prompt="Check the lighthouse lamp")
        host.edit("lamp.txt", "lit\n")
        host.shell("make lamp")
        host.shell("make check", error="error: no oil")
        host.fire("preCompact")
        host.answer("The lamp is lit.")
        host.fire("sessionEnd")
        host.new_chat()
        told = host.fire("sessionStart")
        errors = "; ".join(host.errors())
    if errors or not all(fact in told for fact in ("lighthouse", "lamp.txt", "no oil")):
        message = f"{agent}: on a scratch project, one chat was not told of the last: {errors[-300:]}"
        yield Finding("problem", "hooks", message)
    else:
        yield Finding("ok", "hooks", f"{agent}: on a scratch project, the hooks told one chat what the last one did")


def _check_guard() -> Iterator[Finding]:
    for fault in filter(None, (health.changed_python(), health.unwritable_state())):
        yield Finding("problem", "guard", fault)
    try:
        bash.analyse_bash("true", "")
    except Exception as error:
        message = f"the shell parser fails, so only plain commands are checked: {error}; run `./install.sh` again"
        yield Finding("problem", "guard", message)


def _check_handlers() -> Iterator[Finding]:
    for result in launch.run(user_handlers.paths()):
        for fault in result.faults:
            yield Finding("problem", "handlers", fault)
        if result.events:
            yield Finding("ok", "handlers", f"{result.path}: {', '.join(result.events)}")
        elif not result.faults:
            yield Finding("note", "handlers", f"{result.path} has no function marked with @on")


def _check_event_arrivals() -> Iterator[Finding]:
    """Say when each event last arrived, by the name that it has in the host's own settings."""
    for agent in _agents_to_check():
        names = hosts.get(agent).native_names
        if agent == cursor.HOST.name:
            names = {event: event for event in EVENT_NAMES}
        arrivals = health.deliveries(agent)
        for event in sorted(arrivals.keys() & names, key=arrivals.__getitem__, reverse=True):
            yield Finding("ok", "events", f"{agent}: {names[event]} last arrived {dates.minute(arrivals[event])}")
        if never := [names[event] for event in _USUAL_EVENTS if event in names and event not in arrivals]:
            yield Finding("note", "events", f"{agent}: never seen in a project with a bank: {', '.join(never)}")


def _check_search() -> Iterator[Finding]:
    if not vocabulary.has_fts5():
        yield Finding("problem", "search", vocabulary.NO_FTS5)


def _check_error_log(start: str) -> Iterator[Finding]:
    errors = health.recent_errors(_ERROR_DAYS * 86400, start)
    if not errors:
        yield Finding("ok", "errors", f"no hook errors in the last {_ERROR_DAYS} days")
        return
    for error in errors[:_ERRORS_SHOWN]:
        yield Finding("problem", "errors", f"{dates.minute(error.time)} {error.event}: {error.message}")
    message = "`mb doctor --fix` sets these aside once you have read them"
    yield Finding("note", "errors", message, partial(health.set_errors_aside, start))


def _agents_to_check() -> list[str]:
    return installer.installed_agents() or [places.DEFAULT_AGENT]


def _installation_fault(agent: str) -> str:
    """Return what is wrong with a host's installation, or ""."""
    folder = places.bundle_dir(agent)
    # The bundle itself is replaced by every installation.
    outdated = [done.path for done in installer.install([agent], dry_run=True) if done.path != folder]
    if not bundle.is_ours(folder):
        return f"there is no bundle at {folder}"
    if not os.path.exists(bundle.interpreter(folder)):
        return f"the bundle's interpreter, {bundle.interpreter(folder)}, is gone"
    shipped_hooks = set(os.listdir(f"{places.shipped_dir()}/hooks")) - {"__pycache__"}
    if missing := shipped_hooks.difference(files.names_in(f"{folder}/hooks")):
        return f"the bundle lacks hooks/{min(missing)}"
    version = files.read_text(f"{folder}/VERSION").strip()
    if version != places.version():
        return f"the bundle is version {version}, and this mb is {places.version()}"
    if outdated:
        return f"{outdated[0]} is not as `mb install` leaves it"
    return ""


# Checks of one project


def _check_bank(start: str) -> Iterator[Finding]:
    bank = resolver.resolve(start)
    if bank is None:
        yield from _explain_missing_bank(start)
        return
    yield Finding("ok", "bank", f"{bank.path} ({bank.storage}, {bank.layout.name} layout): {bank.why}")
    if bank.moved_from:
        relink = partial(known_banks.relink, bank.project, bank.moved_from, places.current_agent())
        yield Finding("note", "bank", "the registry has the project's old path; `mb doctor --fix` relinks it", relink)
    bank.require_known_format()
    if bank.awaits_init:
        yield Finding("note", "bank", "it is only read; `mb init` turns recording on")
        return
    if fault := status.write_fault(bank.path) or status.write_fault(bank.private):
        yield Finding("problem", "bank", f"{fault}, so work goes unrecorded")
    yield from _check_pages(bank)
    yield from _check_recording(bank)
    yield from _check_log(bank)
    yield from _check_backup(bank)


def _check_policy(start: str) -> Iterator[Finding]:
    in_force = policy.load(resolver.resolve(start), resolver.project_root(start))
    for problem in in_force.problems + denial_problems(in_force.bank):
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
    if not gated_rules or load_ledger().guard:
        return
    rule = gated_rules[0]
    for agent in filter(installer.guard_events, installer.installed_agents()):
        host = hosts.get(agent).title
        message = f"in {host}, {rule.mode} {rule.token} needs the gates to hold fully; run `mb install --guard`"
        yield Finding("problem", "policy", redaction.redact(message))


def _check_leftovers(start: str) -> Iterator[Finding]:
    """Name the project's files that still have skill-memory-bank's hooks. They may be committed, so they stay."""
    project = resolver.project_root(start)
    for agent in places.HOOKED_AGENTS:
        for path in installers.get(agent).predecessor_files(project):
            message = f"{path} still has {installers.PREDECESSOR}'s hooks; remove its tagged entries"
            yield Finding("problem", "leftovers", message)


def _explain_missing_bank(start: str) -> Iterator[Finding]:
    yield Finding("note", "bank", f"none for {start}, so chats get only the rules; `mb init` makes one")
    for former in known_banks.orphans(places.current_agent()):
        command = f"mb doctor --relink {bundle.quoted(former)}"
        yield Finding("note", "bank", f"a global bank was left behind by {former}; if this is that project: {command}")


def _check_pages(bank: Bank) -> Iterator[Finding]:
    layout = bank.layout
    problems: list[str] = []
    for name in dict.fromkeys((*layout.status, *layout.tasks, *layout.roadmap, *layout.decisions, layout.log)):
        try:
            if name == layout.log:
                progress_log.read(bank, problems)
            else:
                bank.read(name, problems)
        except (MemoryBankError, OSError) as error:
            problems.append(str(error))
    list(notes.readable(bank, notes.list_files(bank), problems))  # reading a note reports what is wrong with it
    for problem in problems:
        yield Finding("problem", "bank", problem)


def _check_recording(bank: Bank) -> Iterator[Finding]:
    for key, (default, *_) in settings.CHOICES.items():
        value, source = settings.effective(key, bank.config)
        if value != default:
            yield Finding("note", "bank", f"{key} is {value} (from {source})")
    if bank.setting("auto_capture") == "auto" and not progress_log.hooks_may_append(bank):
        message = f"chats are remembered, but hooks leave {bank.layout.log} alone until you run `mb init`"
        yield Finding("note", "bank", message)
    if waiting := journal.pending_keys(bank):
        message = f"journals waiting to be merged into records: {len(waiting)}"
        yield Finding("ok", "bank", message, partial(catch_up.all_chats, bank))


def _check_log(bank: Bank) -> Iterator[Finding]:
    name = bank.layout.log
    try:
        log = LogFiles(bank)
    except MemoryBankError:  # `_check_pages` has named it
        return
    is_tracked = log.repository is not None and progress_log.is_tracked(log.own)
    if log.is_private and is_tracked:
        message = (
            f"this branch tracks {name}, but your log is private, so new entries go to {bank.cite(log.held)}; "
            "`mb init --private-log` converts the branch, and `mb init --share-log` shares your new entries"
        )
        yield Finding("note", "log", message)
    elif log.is_private:
        yield Finding("ok", "log", f"{bank.cite(log.path_to_show())} is private: git does not see it")
    elif is_tracked:
        message = (
            f"git tracks {name}, so its entries are shared, and each new one can block a checkout or a pull; "
            "`mb init --private-log` keeps new entries out of git and loses none"
        )
        yield Finding("note", "log", message)
    if os.path.exists(log.deferred):
        yield Finding("ok", "log", f"entries are waiting for {name}; a chat adds them once git is done with the bank")


def _check_backup(bank: Bank) -> Iterator[Finding]:
    """Say where the private memory lives, and whether there is a copy of it."""
    yield Finding("ok", "backup", f"private memory lives in {bank.private}, {_when_private_memory_is_lost(bank)}")
    yield _last_export_finding(bank)


def _when_private_memory_is_lost(bank: Bank) -> str:
    if files.is_within(bank.private, bank.path):
        return "and goes with the bank's folder: git has no copy of it"
    goes = "inside .git, and goes with it: no push or clone carries it, and deleting this clone deletes it"
    if bank.repository and bank.repository.origin_url():
        return f"{goes}, except that a new clone of the same origin on this machine gets the instructions and facts"
    return goes


def _last_export_finding(bank: Bank) -> Finding:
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
