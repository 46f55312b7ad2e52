"""The engineering rules: the user's own if they wrote some, else the ones that we ship."""

import os

from memory_bank import files, places, text
from memory_bank.facts import telling
from memory_bank.text import frame

ABSENT = "[MEMORY BANK: ABSENT]"


def user_file() -> str:
    return os.path.join(places.config_dir(), "rules.md")


def load(limit: int) -> str:
    """An empty file of the user's means no rules."""
    if not os.path.exists(user_file()):
        return places.adapter_text("rules.md").strip()
    rules = frame.safe(files.read_text(user_file())).strip()
    if text.size(rules) <= limit:
        return rules
    rest = f"\n(Read the rest of the rules in {user_file()}.)"
    return text.clip(rules, limit - text.size(rest)) + rest


def without_bank() -> str:
    lead = f"{ABSENT} This project has no memory, and nothing is recorded. Create one (`/mb init`) only if asked."
    problems: list[str] = []
    instructions = telling.at_start(None, problems)
    warnings = [f"Tell the user: {text.one_line(frame.safe(problem), 200)}" for problem in problems[:1]]
    told = telling.message(telling.lines(lead, telling.SAVE_FOR_USER, *warnings), instructions)
    return f"{told}\n\n{load(5000)}".strip()
