"""Running the steps. All are checked before any is taken, so a refusal changes nothing."""

import os
from collections.abc import Collection, Sequence

from memory_bank import files, places
from memory_bank.config_edits import ledger
from memory_bank.config_edits.steps import MoveAside, Step
from memory_bank.hosts import wiring
from memory_bank.install import bundle, committed, gate_entries, hook_table, mcp_entry, predecessor
from memory_bank.user_handlers import launch, listing


def present() -> list[str]:
    """The hosts that have a folder in the user's home, or else Cursor."""
    return [agent for agent in places.HOOKED_AGENTS if os.path.isdir(places.agent_dir(agent))] or [places.DEFAULT_AGENT]


def installed() -> list[str]:
    recorded = ledger.load().agents
    return [agent for agent in places.HOOKED_AGENTS if agent in recorded or wiring.is_installed(agent)]


def _host_steps(agent: str, extra: Collection[str]) -> list[Step]:
    """The bundle comes before the hooks that run it."""
    skill = bundle.CommandSkill(agent)
    return [
        MoveAside(places.bundle_dir(agent), "the earlier bundle", lambda path: not bundle.is_ours(path)),
        bundle.Bundle(agent),
        MoveAside(skill.key, "another skill called mb", lambda path: not bundle.is_our_skill(path)),
        skill,
        *predecessor.steps(agent),
        hook_table.step(agent, wiring.user_file(agent), bundle.hook_command, extra),
        mcp_entry.step(agent),
    ]


def _steps(agents: Collection[str], extra: Collection[str] = ()) -> list[Step]:
    steps = (step for agent in places.HOOKED_AGENTS if agent in agents for step in _host_steps(agent, extra))
    return list({step.key: step for step in steps}.values())


def _extra_events(*, guard: bool) -> set[str]:
    handled = {event for result in launch.run(listing.paths()) for event in result.events or ()}
    return handled | set(hook_table.guard_events(places.DEFAULT_AGENT) if guard else ())


def lock_file() -> str:
    return os.path.join(places.state_dir(), "install.lock")


def install(agents: Sequence[str] = (), *, guard: bool = False, project: str = "", dry_run: bool = False) -> list[str]:
    """Returns what changed, or would. An upgrade keeps the guard if it was on.

    A `project` also gets files to commit: for the agents named, or else for Cursor.
    """
    in_project = list(dict.fromkeys(agents or [places.DEFAULT_AGENT])) if project else []
    agents = agents or [*present(), *in_project]
    plans = {"": _steps(agents, _extra_events(guard=guard or ledger.load().guard))}
    if project:
        plans[project] = committed.steps(project, in_project, guard=guard)
    planned = [
        line for key, steps in plans.items() for step in steps for line in step.apply(ledger.load(key), dry_run=True)
    ]
    if dry_run:
        return planned
    with files.locked(lock_file(), timeout=120):
        records = {key: ledger.load(key) for key in plans}
        own = records[""]
        own.agents, own.guard = sorted({*own.agents, *agents}), guard or own.guard
        own.save()
        return [
            line for key, steps in plans.items() for step in steps for line in step.apply(records[key], dry_run=False)
        ]


def uninstall(*, project: str = "", dry_run: bool = False) -> list[str]:
    """With a `project`, only its committed files; without, everything else."""
    agents = places.HOOKED_AGENTS
    wraps = gate_entries.recorded_steps(ledger.load())
    steps = (committed.steps(project, _wired_in(project), guard=False) if project else [*_steps(agents), *wraps])[::-1]
    planned = [line for step in steps for line in step.revert(ledger.load(project), dry_run=True)]
    if dry_run:
        return planned
    with files.locked(lock_file(), timeout=120):
        record = ledger.load(project)
        done = [line for step in steps for line in step.revert(record, dry_run=False)]
        record.remove_empty_folders()
        files.remove(ledger.path(project))
    return done


def _wired_in(project: str) -> list[str]:
    return [agent for agent in places.HOOKED_AGENTS if wiring.is_in_project(agent, [project])]
