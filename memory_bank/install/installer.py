"""Running the steps. All are checked before any is taken, so a refusal changes nothing."""

import os
from collections.abc import Iterable, Sequence

from memory_bank import files, places
from memory_bank.install import cursor, ledger
from memory_bank.install.steps import Step

_HOSTS = {cursor.AGENT: cursor.steps}


def _steps(agents: Iterable[str], *, guard: bool) -> list[Step]:
    return list({step.key: step for agent in _HOSTS if agent in agents for step in _HOSTS[agent](guard=guard)}.values())


def _lock_file() -> str:
    return os.path.join(places.state_dir(), "install.lock")


def install(agents: Sequence[str] = (), *, guard: bool = False, dry_run: bool = False) -> list[str]:
    """Returns what changed, or would. An upgrade keeps the guard if it was on."""
    agents = agents or [places.DEFAULT_AGENT]
    record = ledger.load()
    steps = _steps(agents, guard=guard or record.guard)
    planned = [line for step in steps for line in step.apply(record, dry_run=True)]
    if dry_run:
        return planned
    with files.locked(_lock_file(), timeout=120):
        record = ledger.load()
        record.agents, record.guard = sorted({*record.agents, *agents}), guard or record.guard
        record.save()
        return [line for step in steps for line in step.apply(record, dry_run=False)]


def uninstall(*, dry_run: bool = False) -> list[str]:
    steps = _steps(_HOSTS, guard=True)[::-1]
    planned = [line for step in steps for line in step.revert(ledger.load(), dry_run=True)]
    if dry_run:
        return planned
    with files.locked(_lock_file(), timeout=120):
        record = ledger.load()
        done = [line for step in steps for line in step.revert(record, dry_run=False)]
        record.remove_empty_folders()
        files.remove(ledger.path())
    return done
