"""`mb install --project`: hooks and a rule that a team can commit."""

import os
from collections.abc import Sequence
from dataclasses import replace

from memory_bank import files, places
from memory_bank.config_edits.json_edit import Document
from memory_bank.config_edits.ledger import EditRecord
from memory_bank.config_edits.steps import Change, Edit, Step
from memory_bank.errors import MemoryBankError
from memory_bank.hosts import wiring
from memory_bank.install import bundle, hook_table


def steps(project: str, agents: Sequence[str], *, guard: bool) -> list[Step]:
    if project == os.path.realpath(places.home()):
        raise MemoryBankError("your home folder is not a project; run this in the project's folder")
    found: list[Step] = [_hooks(project, agent, guard=guard) for agent in agents]
    return [*found, _rule(project)] if "cursor" in agents else found


def _hooks(project: str, agent: str, *, guard: bool) -> Edit:
    path, gates = files.unlinked(wiring.project_file(agent, project)), hook_table.guard_events(agent)
    # A teammate who runs this without --guard does not take the guard away from the team.
    extra = gates if guard or not gates else [event for event in gates if event in hook_table.wired(agent, path)]
    edit = hook_table.step(agent, path, bundle.committed_command, extra)

    def take_out(path: str, text: str, record: EditRecord) -> str | None:
        rest = edit.take_out(path, text, record)
        if rest is None or rest == text or record.found:
            return rest
        return None if Document(rest, path).data in ({}, {"version": 1, "hooks": {}}) else rest

    return replace(edit, take_out=take_out)


def _rule(project: str) -> Edit:
    """One that was there already stays, since `mb init` writes the same file."""
    return Edit(
        "rule",
        files.unlinked(os.path.join(project, places.RULE_FILE)),
        lambda _, text: Change(text or places.adapter_text("cursor/rule.mdc"), "the rule that fetches the brief"),
        lambda _, text, __: text,
    )
