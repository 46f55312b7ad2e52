"""`mb doctor`: is memory working here, and if not, why not."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from typing import Literal, NamedTuple

from memory_bank import files, places
from memory_bank.bank import progress, registration, resolver, settings
from memory_bank.bank.model import Bank
from memory_bank.capture import health, journal
from memory_bank.config_edits import ledger
from memory_bank.diagnose import stand_in
from memory_bank.errors import MemoryBankError
from memory_bank.guard import policy
from memory_bank.install import advice, bundle, installer, predecessor
from memory_bank.ops import catch_up
from memory_bank.text import dates, redaction
from memory_bank.user_handlers import launch, listing

_ERROR_DAYS = 7
_LOW_SPACE = 1024 * 1024


class Finding(NamedTuple):
    level: Literal["ok", "note", "problem"]
    topic: str
    message: str
    fix: Callable[[], object] | None = None  # only what is safe to do unasked


def examine(start: str) -> list[Finding]:
    checks: dict[str, Callable[[], Iterator[Finding]]] = {
        "install": _installation,
        **{f"hooks {agent}": partial(_rehearsal, agent) for agent in places.HOOKED_AGENTS},
        "handlers": _handlers,
        "events": _deliveries,
        "bank": lambda: _bank(start),
        "policy": lambda: _policy(start),
        "leftovers": lambda: _leftovers(start),
        "errors": _errors,
    }
    findings: list[Finding] = []
    for topic, check in checks.items():
        try:
            for finding in check():
                findings.append(finding)
        except (MemoryBankError, OSError) as error:
            findings.append(Finding("problem", topic.partition(" ")[0], str(error)))
    return findings


def mend(start: str) -> list[Finding]:
    """Apply the safe fixes, and examine again."""
    mended = []
    for finding in examine(start):
        if finding.fix:
            try:
                finding.fix()
                mended.append(Finding("ok", "mended", finding.message))
            except (MemoryBankError, OSError) as error:
                mended.append(Finding("problem", finding.topic, f"could not be mended: {error}"))
    return mended + examine(start)


def _agents() -> list[str]:
    return installer.installed() or [places.DEFAULT_AGENT]


def _installation() -> Iterator[Finding]:
    for agent in _agents():
        folder = places.bundle_dir(agent)
        pending = [
            line for line in installer.install([agent], dry_run=True) if not line.startswith(f"{folder}: bundle")
        ]
        if not bundle.is_ours(folder):
            fault = f"there is no bundle at {folder}"
        elif not os.path.exists(bundle.interpreter(folder)):
            fault = f"the bundle's interpreter, {bundle.interpreter(folder)}, is gone"
        elif missing := set(os.listdir(f"{places.shipped_dir()}/hooks")) - {
            "__pycache__",
            *files.names_in(f"{folder}/hooks"),
        }:
            fault = f"the bundle lacks hooks/{min(missing)}"
        elif (version := files.read_text(f"{folder}/VERSION").strip()) != places.version():
            fault = f"the bundle is version {version}, and this mb is {places.version()}"
        elif pending:
            fault = f"{pending[0].rpartition(': ')[0]} is not as `mb install` leaves it"
        else:
            yield Finding("ok", "install", f"{agent}: version {places.version()} in {folder}")
            yield from (Finding("note", "install", note) for note in advice.for_host(agent))
            continue
        yield Finding("problem", "install", f"{agent}: {fault}; run `mb install`", partial(installer.install, [agent]))


def _handlers() -> Iterator[Finding]:
    for result in launch.run(listing.paths()):
        yield from (Finding("problem", "handlers", fault) for fault in result.faults)
        if result.events:
            yield Finding("ok", "handlers", f"{result.path}: {', '.join(result.events)}")
        elif not result.faults:
            yield Finding("note", "handlers", f"{result.path} has no function marked with @on")


def _rehearsal(agent: str) -> Iterator[Finding]:
    if agent not in _agents():
        return
    with stand_in.stage(agent) as stage:
        stage.new_chat()
        stage.fire("sessionStart")
        stage.fire("beforeSubmitPrompt", prompt="Check the lighthouse lamp")
        stage.edit("lamp.txt", "lit\n")
        stage.shell("make lamp")
        stage.shell("make check", error="error: no oil")
        stage.fire("preCompact")
        stage.answer("The lamp is lit.")
        stage.fire("sessionEnd")
        stage.new_chat()
        told = stage.fire("sessionStart")
        errors = "; ".join(stage.errors())
    if errors or not all(fact in told for fact in ("lighthouse", "lamp.txt", "no oil")):
        yield Finding(
            "problem", "hooks", f"{agent}: on a scratch project, one chat was not told of the last: {errors[-300:]}"
        )
    else:
        yield Finding("ok", "hooks", f"{agent}: on a scratch project, the hooks told one chat what the last one did")


def _deliveries() -> Iterator[Finding]:
    for agent in _agents():
        seen = health.deliveries(agent)
        for event, moment in sorted(seen.items(), key=lambda pair: pair[1], reverse=True):
            yield Finding("ok", "events", f"{agent}: {event} last arrived {dates.minute(moment)}")
        usual = ("sessionStart", "beforeSubmitPrompt", "postToolUse", "stop", "sessionEnd")
        if never := [event for event in usual if event not in seen]:
            yield Finding("note", "events", f"{agent}: never seen in a project with a bank: {', '.join(never)}")


def _bank(start: str) -> Iterator[Finding]:
    bank = resolver.resolve(start)
    if bank is None:
        yield Finding("note", "bank", f"none for {start}, so chats get only the rules; `mb init` makes one")
        for former in registration.likely_former_roots(resolver.project_root(start), places.current_agent())[:3]:
            command = f"mb doctor --relink {bundle.quoted(former)}"
            yield Finding(
                "note", "bank", f"a global bank was left behind by {former}; if this is that project: {command}"
            )
        return
    yield Finding("ok", "bank", f"{bank.path} ({bank.storage}, {bank.layout.name} layout): {bank.why}")
    if resolver.MOVED in bank.why:
        former = bank.why.partition(resolver.MOVED)[2]
        yield Finding(
            "note",
            "bank",
            "the registry has the project's old path; `mb doctor --fix` relinks it",
            lambda: registration.relink(bank.project, former, places.current_agent()),
        )
    bank.require_known_format()
    if bank.awaits_init:
        yield Finding("note", "bank", "it is only read; `mb init` turns recording on")
        return
    yield from _writability(bank)
    yield from _contents(bank)


def _writability(bank: Bank) -> Iterator[Finding]:
    for folder in (bank.path, next(filter(os.path.isdir, files.ancestors(bank.private)))):
        try:
            with tempfile.TemporaryFile(dir=folder, buffering=0) as probe:
                probe.write(b"probe")
        except OSError as error:
            cause = "the disk is full" if shutil.disk_usage(folder).free < _LOW_SPACE else "it is read-only"
            yield Finding(
                "problem", "bank", f"cannot write to {folder}: {cause} ({error.strerror}), so work goes unrecorded"
            )
            return


def _contents(bank: Bank) -> Iterator[Finding]:
    layout = bank.layout
    problems: list[str] = []
    for name in dict.fromkeys((*layout.status, *layout.tasks, *layout.roadmap, *layout.decisions, layout.log)):
        try:
            bank.read(name, problems)
        except (MemoryBankError, OSError) as error:
            problems.append(str(error))
    yield from (Finding("problem", "bank", problem) for problem in problems)
    for key, choices in settings.CHOICES.items():
        value, source = settings.effective(key, bank.config)
        if value != choices[0]:
            yield Finding("note", "bank", f"{key} is {value} (from {source})")
    if bank.setting("auto_capture") == "auto" and not progress.hooks_may_append(bank):
        yield Finding(
            "note", "bank", f"chats are remembered, but hooks leave {layout.log} alone until you run `mb init`"
        )
    if waiting := journal.pending_keys(bank):
        yield Finding("ok", "bank", f"journals waiting to be folded: {len(waiting)}", lambda: catch_up.all_chats(bank))


def _policy(start: str) -> Iterator[Finding]:
    in_force = policy.load(resolver.resolve(start), resolver.project_root(start))
    yield from (Finding("problem", "policy", problem) for problem in in_force.problems)
    for source in in_force.sources:
        if source.loosens and not source.is_trusted:
            yield Finding("note", "policy", f"what {source.path} allows counts only after `mb policy trust`")
    rules = (rule for source in in_force.sources for rule in source.rules if rule.mode != "allow")
    gated = [
        rule for rule in rules if rule.token.kind in ("Read", "Mcp") or (rule.token.kind, rule.mode) == ("Shell", "ask")
    ]
    if gated and "cursor" in installer.installed() and not ledger.load().guard:
        message = f"in Cursor, {gated[0].mode} {gated[0].token} needs the gates to hold fully; run `mb install --guard`"
        yield Finding("problem", "policy", redaction.redact(message))


def _leftovers(start: str) -> Iterator[Finding]:
    for path in predecessor.project_leftovers(resolver.project_root(start)):
        yield Finding("problem", "leftovers", f"{path} still has {predecessor.NAME}'s hooks; remove its tagged entries")


def _errors() -> Iterator[Finding]:
    errors = health.recent_errors(_ERROR_DAYS * 86400)
    for error in errors[:8]:
        yield Finding("problem", "errors", f"{dates.minute(error.time)} {error.event}: {error.message}")
    if errors:
        yield Finding(
            "note", "errors", "`mb doctor --fix` sets these aside once you have read them", health.set_errors_aside
        )
    else:
        yield Finding("ok", "errors", f"no hook errors in the last {_ERROR_DAYS} days")
