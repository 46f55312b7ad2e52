"""The checks of `mb doctor` that hold for every project: bundles, hooks, handlers and logged errors."""

import os
from collections.abc import Iterator
from functools import partial

from memory_bank import files, places
from memory_bank.capture import health
from memory_bank.diagnose import stand_in
from memory_bank.diagnose.finding import Finding
from memory_bank.install import bundle, installer
from memory_bank.search import vocabulary
from memory_bank.text import dates
from memory_bank.user_handlers import launch, listing

_ERROR_DAYS = 7
_ERRORS_SHOWN = 8
_USUAL_EVENTS = ("sessionStart", "beforeSubmitPrompt", "postToolUse", "stop", "sessionEnd")


def bundles() -> Iterator[Finding]:
    for agent in _agents():
        if fault := _installation_fault(agent):
            reinstall = partial(installer.install, [agent])
            yield Finding("problem", "install", f"{agent}: {fault}; run `mb install`", reinstall)
            continue
        yield Finding("ok", "install", f"{agent}: version {places.version()} in {places.bundle_dir(agent)}")
        for note in installer.advice(agent):
            yield Finding("note", "install", note)
    places.current_agent()  # raises if MB_AGENT names no host


def two_chats(agent: str) -> Iterator[Finding]:
    """Play one chat through the installed hooks, and see whether the next is told of it."""
    if agent not in _agents():
        return
    with stand_in.playing(agent) as host:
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


def guard() -> Iterator[Finding]:
    for fault in filter(None, (health.changed_python(), health.unwritable_state())):
        yield Finding("problem", "guard", fault)
    try:
        from memory_bank.guard import bash

        bash.analyse_bash("true", "")
    except Exception as error:
        message = f"the shell parser fails, so only plain commands are checked: {error}; run `./install.sh` again"
        yield Finding("problem", "guard", message)


def handlers() -> Iterator[Finding]:
    for result in launch.run(listing.paths()):
        for fault in result.faults:
            yield Finding("problem", "handlers", fault)
        if result.events:
            yield Finding("ok", "handlers", f"{result.path}: {', '.join(result.events)}")
        elif not result.faults:
            yield Finding("note", "handlers", f"{result.path} has no function marked with @on")


def deliveries() -> Iterator[Finding]:
    for agent in _agents():
        arrivals = health.deliveries(agent)
        for event in sorted(arrivals, key=arrivals.__getitem__, reverse=True):
            yield Finding("ok", "events", f"{agent}: {event} last arrived {dates.minute(arrivals[event])}")
        if never := [event for event in _USUAL_EVENTS if event not in arrivals]:
            yield Finding("note", "events", f"{agent}: never seen in a project with a bank: {', '.join(never)}")


def search() -> Iterator[Finding]:
    if not vocabulary.has_fts5():
        yield Finding("problem", "search", vocabulary.NO_FTS5)


def logged_errors(start: str) -> Iterator[Finding]:
    errors = health.recent_errors(_ERROR_DAYS * 86400, start)
    if not errors:
        yield Finding("ok", "errors", f"no hook errors in the last {_ERROR_DAYS} days")
        return
    for error in errors[:_ERRORS_SHOWN]:
        yield Finding("problem", "errors", f"{dates.minute(error.time)} {error.event}: {error.message}")
    message = "`mb doctor --fix` sets these aside once you have read them"
    yield Finding("note", "errors", message, partial(health.set_errors_aside, start))


def _agents() -> list[str]:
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
