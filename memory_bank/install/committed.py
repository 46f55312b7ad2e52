"""`mb install --project`: the hooks, and whatever else a host needs, for a team to commit."""

import os
from collections.abc import Sequence
from dataclasses import replace

from memory_bank import files, hosts, places
from memory_bank.config_edits.json_edit import Document
from memory_bank.config_edits.ledger import EditRecord
from memory_bank.config_edits.steps import Edit, Step
from memory_bank.errors import MemoryBankError
from memory_bank.hosts import installers
from memory_bank.install import hook_commands, hook_table

_EMPTY_FILES: tuple[object, ...] = ({}, {"version": 1, "hooks": {}})


def steps(project: str, agents: Sequence[str], *, guard: bool) -> list[Step]:
    """Return the steps of `mb install --project`, which writes the files that a team commits."""
    if project == os.path.realpath(places.home()):
        raise MemoryBankError("your home folder is not a project; run this in the project's folder")
    found: list[Step] = [_hooks(project, agent, guard=guard) for agent in agents]
    for agent in agents:
        found += installers.get(agent).project_steps(project)
    return found


def _hooks(project: str, agent: str, *, guard: bool) -> Edit:
    """Return the step for a project's hooks file. Undoing it removes a file that is left empty."""
    path = files.unlinked(hosts.project_hooks_file(agent, project))
    gates = hook_table.guard_events(agent)
    if gates and not guard:  # a teammate who runs this without --guard does not take the guard away from the team
        wired = installers.get(agent).wired(path)
        gates = [event for event in gates if event in wired]
    edit = hook_table.step(agent, path, hook_commands.committed, gates)

    def take_out(path: str, text: str, record: EditRecord) -> str | None:
        rest = edit.take_out(path, text, record)
        if rest is None or rest == text or record.found:
            return rest
        if Document(rest, path).data in _EMPTY_FILES:
            return None
        return rest

    return replace(edit, take_out=take_out)
