"""Each hook's time, in floors, and its memory, on banks of 1,000 and 10,000 sessions with 200 instructions."""

import argparse
import json
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks import harness
from benchmarks.harness import Machine, Run, Verdict
from memory_bank.bank.instruction_format import Instruction, render

LIMITS = {
    "sessionStart": 4,
    "beforeSubmitPrompt": 4.5,
    "preToolUse": 2.8,
    "postToolUseFailure": 2.8,
    "afterFileEdit": 2.8,
    "postToolUse": 2.8,
    "afterAgentResponse": 2.8,
    "preCompact": 2.8,
    "stop": 5.5,
    "sessionEnd": 5.5,
}
RECALL_LIMIT = 10
# These are held to the limit of `mb recall`.
_LISTS = ("chats", "notes", "notes --stale", "instructions", "tasks", "ideas", "adrs", "plans", "failures")
REPORTS = ("status", *(f"list {kind}" for kind in _LISTS))
INSTRUCTIONS = 200


class Chats:
    """Whole chats, an event at a time in the order of `LIMITS`, each chat asking about a different earlier one."""

    def __init__(self, machine: Machine, project: Path, openings: list[str]) -> None:
        self.machine = machine
        self.project = project
        self.openings = openings
        self.prose = harness.Prose(3)
        self.chat_id = ""
        self.prompts = 0
        self.recalled = 0

    def fields(self, event: str) -> dict[str, Any]:
        file = str(self.project / "src/app.py")
        shell = {"tool_name": "Shell", "tool_input": {"command": "pytest -q"}}
        by_event: dict[str, dict[str, Any]] = {
            "beforeSubmitPrompt": {"prompt": self.prose.random.choice(self.openings)},
            "preToolUse": shell,
            "postToolUseFailure": shell
            | {"error_message": f"FAILED tests/test_app.py::test_{self.prose.words(1)}\n1 failed"},
            "afterFileEdit": {"file_path": file, "edits": []},
            "postToolUse": {"tool_name": "Write", "tool_input": {"file_path": file, "content": self.prose.words(300)}},
            "afterAgentResponse": {"text": self.prose.words(70)},
        }
        return by_event.get(event, {})

    def fire(self, event: str) -> Run:
        if event == "sessionStart":
            self.chat_id = harness.new_id()
        run = self.machine.fire(event, self.project, self.chat_id, **self.fields(event))
        if event == "beforeSubmitPrompt":
            self.prompts += 1
            if "may bear on" in run.output:
                self.recalled += 1
        return run

    def mb(self, *arguments: str) -> Run:
        """Through the bundle's launcher, as an agent runs it."""
        launcher = str(self.machine.home / ".cursor/skills/memory-bank/scripts/mb")
        return self.machine.run([launcher, *arguments], self.project)

    def search(self) -> Run:
        run = self.mb("recall", "--json", self.prose.words(6))
        assert json.loads(run.output)["results"]
        return run

    def peak_megabytes(self) -> float:
        chat_id = harness.new_id()
        return max(
            self.machine.peak_megabytes(
                ["/bin/sh", "-c", self.machine.hook_command(event)],
                self.project,
                harness.payload(event, self.project, chat_id, **self.fields(event)),
            )
            for event in LIMITS
        )


def _chats(machine: Machine, storage: str, sessions: int) -> Chats:
    project = machine.project(f"{storage}-{sessions}", storage)
    openings = harness.fill_bank(machine, project, sessions)
    _add_instructions(machine, project)
    return Chats(machine, project, openings)


def _add_instructions(machine: Machine, project: Path) -> None:
    """A tenth are the team's. Of each ten of the user's, one is about a folder and one denies a command."""
    prose = harness.Prose(4)
    bank = Path(json.loads(machine.mb(project, "context", "--json").output)["bank"])
    private = bank / ".private" if (bank / ".private").is_dir() else project / ".git/memory-bank"
    (bank / "instructions").mkdir(exist_ok=True)
    own = []
    for number in range(INSTRUCTIONS):
        rule = Instruction(f"R-{number:08x}", "here", prose.words(10), time="2026-01-31 09:30:05")
        if number % 10 == 0:
            (bank / "instructions" / f"{rule.id}.md").write_text(render(rule))
            continue
        if number % 10 == 1:
            rule = rule._replace(files=(f"lib/part{number}/",))
        if number % 10 == 2:
            rule = rule._replace(deny=(f"Shell(tool{number})",))
        own.append(render(rule._replace(said=prose.words(15))))
    (private / "instructions.md").write_text("".join(own))


def _cases(banks: dict[str, Chats]) -> dict[str, Callable[[], Run]]:
    cases: dict[str, Callable[[], Run]] = {}
    for name, chats in banks.items():
        for event in LIMITS:
            cases[f"{event} {name}"] = partial(chats.fire, event)
        if name.endswith("10,000"):
            cases[f"recall {name}"] = chats.search
        if name == "10,000":
            cases |= {f"{command} {name}": partial(chats.mb, *command.split()) for command in REPORTS}
    return cases


def _judge(found: dict[str, float], verdict: Verdict) -> None:
    for event, limit in LIMITS.items():
        small = found[f"{event} 1,000"]
        verdict.at_most(f"{event}, 1,000 sessions", small, limit, "x")
        verdict.at_most(f"{event}, 10,000 sessions", found[f"{event} 10,000"], round(small * 1.5, 2), "x")
    verdict.at_most("sessionStart, global bank", found["sessionStart global"], LIMITS["sessionStart"], "x")
    verdict.at_most("mb recall, 10,000 sessions", found["recall 10,000"], RECALL_LIMIT, "x")
    for command in REPORTS:
        verdict.at_most(f"mb {command}, 10,000 sessions", found[f"{command} 10,000"], RECALL_LIMIT, "x")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=25)
    parser.add_argument("--before", type=Path, metavar="CHECKOUT", help="time another checkout too, in the same rounds")
    options = parser.parse_args()
    verdict = Verdict()
    with ExitStack() as stack:
        machine = stack.enter_context(harness.machine())
        banks = {
            "1,000": _chats(machine, "local", 1_000),
            "10,000": _chats(machine, "local", 10_000),
            "global": _chats(machine, "global", 1_000),
        }
        if options.before:
            other = stack.enter_context(harness.machine(options.before.resolve()))
            banks["before 1,000"] = _chats(other, "local", 1_000)
            banks["before 10,000"] = _chats(other, "local", 10_000)
        floor, found = machine.against_floor(_cases(banks), options.rounds)
        print(f"floor {floor * 1000:.1f} ms; medians of {options.rounds} rounds")
        _judge(found, verdict)
        verdict.at_most("largest hook's memory, 10,000 sessions", banks["10,000"].peak_megabytes(), 60, " MB")
        for name, chats in banks.items():
            chats.machine.require_no_hook_errors()
            print(f"{name}: {chats.recalled} of {chats.prompts} prompts were given a memory")
        for case, multiple in found.items():
            if " before " in case:
                print(f"{case:58} {multiple:7.2f}x")
    verdict.exit()


if __name__ == "__main__":
    main()
