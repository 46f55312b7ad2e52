"""What installing for Cursor consists of."""

import json
import os
from functools import partial

from memory_bank import files, places
from memory_bank.install import bundle, cursor_hooks, predecessor
from memory_bank.install.steps import Edit, MoveAside, Step

AGENT = "cursor"


def hooks_file() -> str:
    return os.path.join(places.agent_dir(AGENT), "hooks.json")


def wanted_hooks(*, guard: bool) -> dict[str, cursor_hooks.Hook]:
    table = json.loads(files.read_text(os.path.join(places.shipped_dir(), "adapters", AGENT, "hooks.json")))
    return {
        event: {"command": bundle.hook_command(AGENT, event), **options, cursor_hooks.OWNED: True}
        for event, options in (table["always"] | (table["guard"] if guard else {})).items()
    }


def steps(*, guard: bool) -> list[Step]:
    """The bundle comes before the hooks that run it."""
    skill = bundle.CommandSkill(AGENT)
    return [
        MoveAside(places.bundle_dir(AGENT), "the earlier bundle", lambda path: not bundle.is_ours(path)),
        bundle.Bundle(AGENT),
        MoveAside(skill.key, "another skill called mb", lambda path: not bundle.is_our_skill(path)),
        skill,
        Edit("hooks", hooks_file(), partial(cursor_hooks.put_in, wanted_hooks(guard=guard)), cursor_hooks.take_out),
        predecessor.command(AGENT),
        predecessor.rule_block(),
        predecessor.claude_hooks(),
    ]
