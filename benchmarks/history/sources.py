"""The histories: where each is published, and what is true of it. The labels are model-labelled, and incomplete."""

import json
from pathlib import Path
from typing import Any, NamedTuple

HERE = Path(__file__).resolve().parent


class HistoryError(Exception):
    """A history cannot be judged. The message is for the user."""


class Source(NamedTuple):
    name: str
    repository: str  # OWNER/NAME on GitHub
    licence: str
    commit: str
    author: int  # 0 is whoever has the most chats in the repository
    events: int  # how many there were when the labels were made


class Instruction(NamedTuple):
    """A standing wish of the user's."""

    name: str
    said: list[int]
    pattern: str  # matches a line that conveys it


class Cause(NamedTuple):
    """Why several commands failed."""

    name: str
    failed: list[int]
    cure: str | None
    pattern: str | None  # matches a line that conveys the cure, if there is one


class Cost(NamedTuple):
    """Effort that an earlier chat's knowledge would have saved."""

    position: int
    calls: int
    turns: int  # of the user's
    pattern: str  # matches a line that conveys the knowledge


class Fact(NamedTuple):
    """What a model wrote for later chats, when it was shown this one."""

    position: int
    text: str
    replaces: str = ""  # the text of an earlier fact


class Labels(NamedTuple):
    """Every number is an event's position."""

    open_failures: list[int]  # checks that were still failing when their chat ended
    unclear_failures: list[int]
    instructions: list[Instruction]
    causes: list[Cause]
    related: dict[str, list[str]]  # for a chat, the earlier ones on the same feature, bug or pull request
    costs: list[Cost]
    facts: list[Fact]


def read_sources() -> dict[str, Source]:
    listed = json.loads((HERE / "sources.json").read_text(encoding="utf-8"))
    return {name: Source(name, **fields) for name, fields in listed.items()}


def read_labels(name: str) -> Labels:
    labels = _read("labels", name)
    return Labels(
        open_failures=[failure["n"] for failure in labels["open_failures"]],
        unclear_failures=labels["unclear_failures"],
        instructions=[Instruction(**fields) for fields in labels["instructions"]],
        causes=[Cause(**fields) for fields in labels["causes"]],
        related=labels["related"],
        costs=[Cost(cost["n"], cost["calls"], cost["turns"], cost["pattern"]) for cost in _read("costs", name)],
        facts=_read_facts(name),
    )


def _read_facts(name: str) -> list[Fact]:
    facts: list[Fact] = []
    for fact in _read("facts", name):
        replaces = facts[fact["replaces"] - 1].text if "replaces" in fact else ""  # the file counts from 1
        facts.append(Fact(fact["n"], fact["text"], replaces))
    return facts


def _read(folder: str, name: str) -> Any:
    return json.loads((HERE / folder / f"{name}.json").read_text(encoding="utf-8"))
