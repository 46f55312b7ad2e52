"""Each hook's time, in floors, and its memory, on banks of 1,000 and 10,000 sessions with facts and instructions."""

import argparse
import json
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks import harness
from benchmarks.harness import Machine, Run, Verdict
from memory_bank.bank.instruction_files import Instruction, render, time_of

LIMITS = {
    "sessionStart": 5.5,
    "beforeSubmitPrompt": 4.5,
    "preToolUse": 3,
    "postToolUseFailure": 3,
    "afterFileEdit": 3,
    "postToolUse": 3,
    "afterAgentResponse": 3,
    "preCompact": 3,
    "stop": 6,
    "sessionEnd": 6,
}
RECALL_LIMIT = 10
# These are held to the limit of `mb recall`.
_LISTS = ("chats", "notes", "notes --stale", "instructions", "tasks", "ideas", "adrs", "plans", "failures")
REPORTS = ("status", *(f"list {kind}" for kind in _LISTS))
INSTRUCTIONS = 200
FACTS = 150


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
        self.facts_written = 0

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

    def read_with_a_fact(self) -> Run:
        """Time the hook after a new chat reads a file that a fact is about."""
        read = {"tool_name": "Read", "tool_input": {"file_path": str(self.project / _file_of(0))}}
        run = self.machine.fire("postToolUse", self.project, self._new_chat(), **read)
        assert _file_of(0) in run.output
        return run

    def answer_with_a_fact(self) -> Run:
        """Time the hook that saves an answer's fact. The `stop` that follows indexes it."""
        self.chat_id = self._new_chat()
        self.facts_written += 1
        fact = _fact(self.prose, self.facts_written)
        answer = f"{self.prose.words(70)}\n\nFor later chats: {fact}"
        run = self.machine.fire("afterAgentResponse", self.project, self.chat_id, text=answer)
        assert fact in (self.project / ".git/memory-bank/instructions.md").read_text()
        return run

    def _new_chat(self) -> str:
        chat_id = harness.new_id()
        self.machine.fire("sessionStart", self.project, chat_id)
        self.machine.fire("beforeSubmitPrompt", self.project, chat_id, prompt=self.prose.words(15))
        return chat_id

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


def _chats(machine: Machine, storage: str, sessions: int, facts: int) -> Chats:
    project = machine.project(harness.new_id(), storage)
    openings = harness.fill_bank(machine, project, sessions)
    bank = Path(json.loads(machine.mb(project, "context", "--json").output)["bank"])
    private = bank / ".private" if (bank / ".private").is_dir() else project / ".git/memory-bank"
    _add_instructions(bank, private)
    add_facts(project, private, facts)
    return Chats(machine, project, openings)


def _fact(prose: harness.Prose, number: int) -> str:
    """Return about 170 characters. Of each three facts, one names a file and one a command."""
    command = f"tool{number % 40} {prose.words(1)} --{prose.words(1)}"
    code = (f"`{_file_of(number)}`", f"`{command}`", prose.words(3))[number % 3]
    return f"{prose.words(7).capitalize()} {code} {prose.words(13)}."


def _file_of(fact: int) -> str:
    return f"src/area{fact % 20}/module{fact}.py"


def add_facts(project: Path, private: Path, count: int) -> None:
    prose = harness.Prose(5)
    with (private / "instructions.md").open("a") as store:
        for number in range(count):
            text, saved = _fact(prose, number), time_of(1_700_000_000 + number * 3600)
            fact = Instruction(f"R-f{number:07x}", "here", text, time=saved, is_fact=True, chat=harness.new_id())
            if _file_of(number) in text:
                file = project / _file_of(number)
                file.parent.mkdir(parents=True, exist_ok=True)
                file.touch()
                fact = fact._replace(mentions=(_file_of(number),))
            store.write(render(fact))


def _add_instructions(bank: Path, private: Path) -> None:
    """A tenth are the team's. Of each ten of the user's, one is about a folder and one denies a command."""
    prose = harness.Prose(4)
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
        if name == "learning":  # a bank of their own, or every other case would come after a new fact
            cases["postToolUse, telling a fact"] = chats.read_with_a_fact
            cases["afterAgentResponse, saving a fact"] = chats.answer_with_a_fact
            cases["stop, after a new fact"] = partial(chats.fire, "stop")
            cases["sessionStart, after a new fact"] = partial(chats.fire, "sessionStart")
            cases["preToolUse, after a new fact"] = partial(chats.fire, "preToolUse")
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
    for case in (each for each in found if each.endswith(" fact")):
        verdict.at_most(case, found[case], LIMITS[case.partition(",")[0]], "x")
    verdict.at_most("sessionStart, global bank", found["sessionStart global"], LIMITS["sessionStart"], "x")
    verdict.at_most("mb recall, 10,000 sessions", found["recall 10,000"], RECALL_LIMIT, "x")
    for command in REPORTS:
        verdict.at_most(f"mb {command}, 10,000 sessions", found[f"{command} 10,000"], RECALL_LIMIT, "x")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=25)
    parser.add_argument("--before", type=Path, metavar="CHECKOUT", help="time another checkout too, with no facts")
    parser.add_argument("--facts", type=int, default=FACTS, help="in each bank; try 2000 (default: %(default)s)")
    options = parser.parse_args()
    verdict = Verdict()
    with ExitStack() as stack:
        machine = stack.enter_context(harness.machine())
        banks = {
            "1,000": _chats(machine, "local", 1_000, options.facts),
            "10,000": _chats(machine, "local", 10_000, options.facts),
            "learning": _chats(machine, "local", 1_000, options.facts),
            "global": _chats(machine, "global", 1_000, options.facts),
        }
        if options.before:
            other = stack.enter_context(harness.machine(options.before.resolve()))
            banks["before 1,000"] = _chats(other, "local", 1_000, facts=0)
            banks["before 10,000"] = _chats(other, "local", 10_000, facts=0)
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
