"""Running the steps. All are checked before any is taken, so a refusal changes nothing."""

import os
from collections.abc import Collection, Sequence

from memory_bank import files, hosts, places
from memory_bank.config_edits import ledger
from memory_bank.config_edits.ledger import Ledger
from memory_bank.config_edits.steps import Done, MoveAside, Step, joined_by_file
from memory_bank.hosts import wiring
from memory_bank.install import bundle, committed, gate_entries, hook_commands, hook_table, mcp_entry
from memory_bank.user_handlers import launch, listing

_LOCK_SECONDS = 120


def present() -> list[str]:
    """The hosts that have a folder in the user's home, or else the default one."""
    found = [agent for agent in places.HOOKED_AGENTS if os.path.isdir(places.agent_dir(agent))]
    return found or [places.DEFAULT_AGENT]


def installed() -> list[str]:
    recorded = ledger.load().agents
    return [agent for agent in places.HOOKED_AGENTS if agent in recorded or wiring.is_installed(agent)]


def advice(agent: str) -> list[str]:
    """What installing cannot do for the user, for `mb install` and `mb doctor` to pass on."""
    return hosts.install(agent).advice() + mcp_entry.advice(agent)


def lock_file() -> str:
    return os.path.join(places.state_dir(), "install.lock")


def install(agents: Sequence[str] = (), *, guard: bool = False, project: str = "", dry_run: bool = False) -> list[Done]:
    """Returns what changed, or would. An upgrade keeps the guard if it was on.

    A `project` also gets files to commit: for the agents named, or else for the default one.
    """
    project_agents = []
    if project:
        project_agents = list(dict.fromkeys(agents or [places.DEFAULT_AGENT]))
    agents = agents or [*present(), *project_agents]
    guard_is_on = guard or ledger.load().guard
    user_steps = _user_steps(agents, _extra_events(guard=guard_is_on))
    project_steps = committed.steps(project, project_agents, guard=guard) if project else []
    planned = _apply(user_steps, ledger.load(), dry_run=True)
    planned += _apply(project_steps, ledger.load(project), dry_run=True)
    if dry_run:
        return planned
    with files.locked(lock_file(), timeout=_LOCK_SECONDS):
        record = ledger.load()
        record.agents = sorted({*record.agents, *agents})
        record.guard = guard or record.guard
        record.save()
        done = _apply(user_steps, record, dry_run=False)
        return done + _apply(project_steps, ledger.load(project), dry_run=False)


def uninstall(*, project: str = "", dry_run: bool = False) -> list[Done]:
    """With a `project`, only its committed files; without, everything else."""
    if project:
        agents = [agent for agent in places.HOOKED_AGENTS if wiring.is_in_project(agent, [project])]
        steps = committed.steps(project, agents, guard=False)
    else:
        steps = [*_user_steps(places.HOOKED_AGENTS), *gate_entries.recorded_steps(ledger.load())]
    planned = _revert(steps, ledger.load(project), dry_run=True)
    if dry_run:
        return planned
    with files.locked(lock_file(), timeout=_LOCK_SECONDS):
        record = ledger.load(project)
        done = _revert(steps, record, dry_run=False)
        record.remove_empty_folders()
        files.remove(ledger.path(project))
    return done


def _apply(steps: Sequence[Step], record: Ledger, *, dry_run: bool) -> list[Done]:
    return [done for step in steps for done in step.apply(record, dry_run=dry_run)]


def _revert(steps: Sequence[Step], record: Ledger, *, dry_run: bool) -> list[Done]:
    return [done for step in reversed(steps) for done in step.revert(record, dry_run=dry_run)]


def _user_steps(agents: Collection[str], extra_events: Collection[str] = ()) -> list[Step]:
    """A step that two hosts share is taken once."""
    by_key: dict[str, Step] = {}
    for agent in places.HOOKED_AGENTS:
        if agent in agents:
            by_key |= {step.key: step for step in _host_steps(agent, extra_events)}
    return list(by_key.values())


def _host_steps(agent: str, extra_events: Collection[str]) -> list[Step]:
    """The bundle comes before the hooks that run it."""
    skill = bundle.CommandSkill(agent)
    hooks = hook_table.step(agent, wiring.user_file(agent), hook_commands.installed, extra_events)
    return [
        MoveAside(places.bundle_dir(agent), "the earlier bundle", lambda path: not bundle.is_ours(path)),
        bundle.Bundle(agent),
        MoveAside(skill.key, "another skill called mb", lambda path: not bundle.is_our_skill(path)),
        skill,
        *hosts.install(agent).takeover_steps(),
        *joined_by_file(hooks, mcp_entry.step(agent)),
    ]


def _extra_events(*, guard: bool) -> set[str]:
    """Those that the user's handlers or the guard need."""
    events: set[str] = set()
    for result in launch.run(listing.paths()):
        events.update(result.events or ())
    if guard:
        for agent in places.HOOKED_AGENTS:
            events.update(hook_table.guard_events(agent))
    return events
